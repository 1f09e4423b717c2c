# BiGRU-IVBI with a Transformer as its encoder.
defaults:
  - bigru_ivbi

name: transformer
encoder: transformer
