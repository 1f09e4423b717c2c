# @package _global_
# Optuna minimises the validation metric `objective`. Its sampler is seeded, so a rerun skips the finished trials.
defaults:
  - override /hydra/sweeper: optuna

hydra:
  mode: MULTIRUN
  sweeper:
    n_trials: 20
    n_jobs: 2  # trials proposed at a time
    sampler:
      seed: 0
    params:
      model.learning_rate: tag(log, interval(0.001, 0.03))
      model.hidden: choice(16, 32, 64)
