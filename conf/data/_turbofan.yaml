# Options of the four C-MAPSS subsets.
defaults:
  - _life

_target_: rul.sources.cmapss.Cmapss
tasks: [life]
cap: 125
unscored: 30  # fixed, so that all window lengths are scored on the same rows
