# @package _global_
# For `rul index`: the bearing paper's comparison of onset and monotonicity, on every channel of IMS test 2.
# It draws no random number, so it has no seeds.
defaults:
  - override /rig: ims

input: ims2

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      index: rms,acycbd_rms,oacycbd_peak,health_index
      channel: 1,2,3,4
