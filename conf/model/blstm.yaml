# BiGRU-IVBI with an LSTM as its encoder.
defaults:
  - bigru_ivbi

name: blstm
encoder: lstm
