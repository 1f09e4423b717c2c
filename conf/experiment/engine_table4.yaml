# @package _global_
# Table 4 of the engine paper: the window's length. All lengths are scored on the same rows.
defaults:
  - paper_engine

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data.window: 20,30,40,50
      seed: range(5)
