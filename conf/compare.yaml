defaults:
  - common
  - _self_

command: compare
input: ???  # directory of trainings or evaluations, searched recursively
metrics: null  # such as [last.rmse,validation.crps]; if null, the main ones. matrix.csv shows the first
