# The bearing paper's model: an LSTM whose state conditions a flow over the index's future path.
_target_: rul.models.HINN
name: hinn

hidden: 16
blocks: 2  # number of affine coupling blocks
examples: 64  # batch size
learning_rate: 0.01  # peak of the schedule
weight_decay: 0.1
