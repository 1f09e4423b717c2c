defaults:
  - common
  - rig: custom
  - _self_

command: monitor
input: ???  # directory of recordings or of machines; or ims1 to ims3, femto/Bearing1_1, demo_bearing
changes: null  # bearing replacements, by date, snapshot number or file: [2024-03-01,...] or {drive end:[...]}
date_order: null  # dmy, mdy or ymd, where the dates in the file names do not determine it
workers: null  # process count; if null, all cores
cache: null  # directory of the measurement cache; if null, the user's cache directory
limit: null  # RMS threshold for a remaining life; if null, the start of the rig's ISO zone D
run: null  # a trained bearing model, which adds each bearing's remaining life
failure_level: null  # health index threshold for a forecaster; if null, as fitted in training
allow: null  # packages whose classes the model file may import, such as my_code
