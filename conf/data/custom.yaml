# A class of your own, whose load() returns a Dataset. Add its arguments as +data.NAME=...
defaults:
  - _life
  - _forecast

_target_: ???
name: custom
tasks: [life, forecast, bearing_life]
