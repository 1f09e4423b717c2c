# A baseline of hinn: its LSTM, with a linear head.
_target_: rul.models.LSTM
name: lstm

hidden: 16
examples: 64  # batch size
learning_rate: 0.01  # peak of the schedule
weight_decay: 0.1
