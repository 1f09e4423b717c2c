# @package _global_
# The engine paper's method with nothing added. Its intervals reflect only the uncertainty of the weights.
model:
  calibrate: false
data:
  sensors: [2, 3, 4, 7, 8, 9, 11, 12, 13, 14, 15, 17, 20, 21]
  scaling: minmax
  pca: 7
  denoise: false
  context: false
  pad: false
  augment: false
  validation: 0
