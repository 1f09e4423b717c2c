# An ensemble of causal LSTMs over a unit's whole history, for run-to-failure data.
_target_: rul.models.HistoryRNN
name: history_rnn

hidden: 32
members: 5  # ensemble size; each member holds out different units
calibrate: true
learning_rate: 0.02  # peak of the schedule
weight_decay: 0.1
