# Stacks the Weibull regression, boosted trees, extra trees and history_rnn, with weights fitted on
# held-out units. It takes the options of trees and history_rnn.
defaults:
  - trees
  - history_rnn
  - _self_

_target_: rul.models.Auto
name: auto
