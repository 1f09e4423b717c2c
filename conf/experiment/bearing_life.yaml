# @package _global_
# The remaining life of bearings, by the model that validated best. Each bearing is left out in turn.
defaults:
  - override /model: wear
  - override /data: femto
