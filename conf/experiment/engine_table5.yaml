# @package _global_
# Table 5 of the engine paper: the mixture weight.
defaults:
  - paper_engine

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.rho: 0,0.25,0.5,0.75,1
      seed: range(5)
