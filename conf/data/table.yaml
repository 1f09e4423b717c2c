# Your own fleet: data.path, data.unit, data.time, and data.failed, data.censored, data.ended, a log or a limit.
defaults:
  - _reading
  - _life

_target_: rul.sources.table.Table
name: table
tasks: [life, signal]

path: null  # a file, a directory or a glob
failed: null  # true if every unit ran to failure; or the column of failure flags, or a list with one for each cause
censored: null  # instead of failed: the column that is true for units that have not failed
cause: null  # the column, in the table or a log, with the cause of each failure
entry: null  # the column of the ages or dates at which observation began (left truncation)
interval_censored: null  # whether a failure happened since the unit's previous row, or else since age 0; if null, inferred
stress: null  # the life-stress relation of each stress column, as in {celsius: arrhenius, volts: power}
use: null  # the value of each stress at the use condition, as in {celsius: 25}
shape: null  # a known Weibull shape, for a Weibayes bound from few failures or none
signal: null  # the column that has a failure threshold, or that a forecaster forecasts
limit: null  # the signal's failure threshold; it defines failure unless a flag or a log does
direction: null  # rising or falling: how the signal crosses the limit at failure; if null, inferred
horizon: null  # of a forecaster, in the table's time unit; if null, about a tenth of a typical life
time_unit: null  # with dates: seconds, minutes, hours, days, weeks or months; with numbers, a label
conditions: []  # columns that are operating conditions; a text column becomes an indicator for each value
ignore: []  # columns to drop
keep: []  # columns to use although they look like target leakage, a clock or an identifier
