# BiGRU-IVBI with a temporal convolutional network as its encoder.
defaults:
  - bigru_ivbi

name: tcn
encoder: tcn
