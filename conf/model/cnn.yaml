# A baseline of hinn: two convolutions over the window.
defaults:
  - lstm

_target_: rul.models.CNN
name: cnn
