# Simulated machines whose drive-end bearing wears out, built in.
defaults:
  - _bearing_fleet

_target_: rul.monitoring.datasets.SimulatedBearings
name: demo_bearing
machines: 6
channel: 1
