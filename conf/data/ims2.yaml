# IMS test 2, in which the outer race of bearing 1 failed.
defaults:
  - _forecast

_target_: rul.monitoring.datasets.Ims
name: ims2
tasks: [forecast]
ims_test: 2
channel: 1
start: 600
refit: 100
