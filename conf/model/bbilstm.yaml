# BiGRU-IVBI with a bidirectional LSTM as its encoder.
defaults:
  - bigru_ivbi

name: bbilstm
encoder: bilstm
