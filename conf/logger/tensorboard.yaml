# A logger that takes save_dir is given the run's directory.
tensorboard:
  _target_: pytorch_lightning.loggers.TensorBoardLogger
  name: tensorboard
  version: ""
  default_hp_metric: false
