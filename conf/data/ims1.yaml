# IMS test 1, in which bearing 3 (channels 5 and 6) and bearing 4 (7 and 8) failed.
defaults:
  - _forecast

_target_: rul.monitoring.datasets.Ims
name: ims1
tasks: [forecast]
ims_test: 1
channel: 5
