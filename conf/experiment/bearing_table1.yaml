# @package _global_
# Table 1 of the bearing paper: its four models, and persistence, on three channels of IMS test 2.
defaults:
  - paper_bearing

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: svm,cnn,lstm,hinn,persistence
      data.channel: 1,2,3
      seed: range(5)
