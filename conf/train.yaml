# `rul train --cfg job` prints the composed configuration.
defaults:
  - common
  - _self_
  - model: bigru_ivbi
  - data: fd001
  - trainer: default
  - optimizer: adamw
  - scheduler: one_cycle
  - callbacks: none
  - logger: tensorboard
  - experiment: null

command: train
seed: 0
horizon: null  # for the ranking metrics, and the default of `rul predict`; if null, about 15% of a typical life
init: null  # a run to fine-tune
allow: null  # packages whose classes that run's model file may import
overwrite: false  # replace a run that is already in `output`
objective: rmse  # the validation metric that a hyperparameter search minimises
