defaults:
  - common
  - rig: custom
  - _self_

command: diagnose
input: ???  # a recording or a directory of them; or cwru/105, or demo_bearing
filter_length: null  # taps of the deconvolution filter in the report's figures (40), or auto to search
