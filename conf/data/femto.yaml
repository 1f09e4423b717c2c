# FEMTO's six training bearings, and any of its eleven test bearings in the data directory.
defaults:
  - _bearing_fleet

_target_: rul.monitoring.datasets.Femto
name: femto
