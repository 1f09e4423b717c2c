defaults:
  - common
  - data/_reading@_global_
  - _self_

command: predict
run: null  # a trained model; without one, give unit, time, signal and limit
input: null  # table of units in service; optional for a model trained on logs alone
allow: null  # packages whose classes the model file may import, such as my_code

signal: null  # without a run: the column to extrapolate
limit: null  # without a run: the failure threshold of the signal
direction: null  # without a run: rising or falling, as the signal crosses the limit at failure; if null, inferred
time_unit: null  # without a run: the unit of the lives, if the table has dates

horizon: null  # for the probability of failure, in the model's time unit, or a list; if null, as in training
as_of: null  # the date to predict from; if null, each unit's last row
periods: 4  # number of periods in spares.csv, each as long as the first horizon
earlier: null  # output directory of a previous `rul predict` to compare with
risk: 0.05  # acceptable probability of failure, for act_within and act_by
curves: 60  # number of top-ranked units that the report draws
units: []  # further units to draw
