# BiGRU-IVBI with a multilayer perceptron as its encoder.
defaults:
  - bigru_ivbi

name: bmlp
encoder: mlp
