# Options of the data sets with several bearings.
defaults:
  - _forecast
  - _life

tasks: [forecast, bearing_life, life]
sensors: [health_index, rms, kurtosis]  # inputs of history_rnn and the Bayesian networks
channel: null  # if null, the channels of each bearing are combined
