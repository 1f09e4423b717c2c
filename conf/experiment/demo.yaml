# @package _global_
# `make demo`: auto, on simulated pumps with widely varying lives and early degradation.
defaults:
  - override /model: auto
  - override /data: demo

data:
  spread: 0.5
  bend: 0.5
