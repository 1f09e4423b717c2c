# BiGRU-IVBI with a one-way GRU as its encoder.
defaults:
  - bigru_ivbi

name: bgru
encoder: gru
