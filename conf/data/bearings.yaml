# Your own bearings: data.path, data.failed and, for raw recordings, data.rig.
defaults:
  - _bearing_fleet

_target_: rul.monitoring.datasets.OwnBearings
name: bearings

path: null  # recordings or a health.csv of one machine, or a directory of such machines
rig: null  # a built-in rig, a YAML file, or a mapping of rig options
date_order: null  # dmy, mdy or ymd, where the dates in the file names do not determine it
failed: false  # true if every bearing failed at its last recording, or the names of those that did
