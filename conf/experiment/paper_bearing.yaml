# @package _global_
# The bearing paper's split: alternate snapshots train and test, so training sees the future. For its table only.
defaults:
  - override /model: hinn
  - override /data: ims2

data:
  split: alternate
  horizon: 2  # the paper forecasts one step, and a coupling block needs two values
  start: ${oc.select:paper.${data.name}.channel${data.channel},null}
  stop: ${oc.select:paper.${data.name}.stop,null}

paper:  # the snapshots that it scores
  ims2: {channel1: 500, channel2: 750, channel3: 650, stop: 980}
