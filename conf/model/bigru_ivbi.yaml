# The engine paper's model: a bidirectional GRU whose every weight is variational.
_target_: rul.models.BiGRUIVBI
name: bigru_ivbi

encoder: bigru  # or gru, bilstm, lstm, mlp, tcn, transformer, or {_target_: my_code.Net, width: 16}
hidden: 32  # width of the encoder and of the head
layers: 2  # in a TCN, of each block
dropout: 0.0

bayesian: true  # false trains point weights; the ensemble and the calibration then give the uncertainty
rho: 0.25  # weight of the mixture's first Gaussian, as in the paper
mixture: prior  # or posterior, as in the paper's equation 7
means: [0.0, 0.0]  # of the mixture's components
scales: [1.0, 0.1]  # their standard deviations
initial_scale: 0.01  # initial standard deviation of the posterior
kl_weight: 0.02
samples: 16  # weight samples in a prediction, divided among the members

members: null  # ensemble size; if null, the fewest that hold out 80 failures in total
calibrate: true
learning_rate: 0.005  # peak of the schedule
weight_decay: 0.0
