defaults:
  - common
  - _self_
  - rig: custom
  - experiment: null

command: index
input: ???  # directory of recordings
date_order: null  # dmy, mdy or ymd, where the dates in the file names do not determine it
index: health_index  # or rms; or, with a unit-norm filter, acycbd_rms or oacycbd_peak
channel: 1  # counted from 1
healthy: 300  # number of baseline snapshots, which set the onset threshold
smoothing: 50  # length of the moving average whose monotonicity is measured, in snapshots
