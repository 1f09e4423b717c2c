# IMS test 3, in which the outer race of bearing 3 failed.
defaults:
  - _forecast

_target_: rul.monitoring.datasets.Ims
name: ims3
tasks: [forecast]
ims_test: 3
channel: 3
start: 5900  # it was healthy for most of its 6,324 snapshots
