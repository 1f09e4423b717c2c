# @package _global_
# The field's usual protocol: a window of 14 sensors, with neither the unit's age nor its baseline.
model:
  members: 1  # as published figures are of one network
data:
  sensors: [2, 3, 4, 7, 8, 9, 11, 12, 13, 14, 15, 17, 20, 21]
  denoise: false
  context: false
  augment: false
