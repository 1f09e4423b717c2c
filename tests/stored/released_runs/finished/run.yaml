command: train
output: finished
seed: 0
horizon: null
init: null
allow: null
overwrite: false
objective: rmse
model:
  _target_: rul.models.HistoryRNN
  name: history_rnn
  hidden: 4
  members: 2
  calibrate: true
  learning_rate: 0.02
  weight_decay: 0.1
data:
  sensors: null
  scaling: standard
  pca: null
  denoise: true
  augment: true
  cap: null
  window: 30
  context: true
  pad: true
  batch_size: null
  validation: 0.2
  test: 0.2
  split_seed: 0
  backtest: null
  top: 20
  unscored: 0
  shown: []
  _target_: rul.sources.simulated_fleet.SimulatedFleet
  name: demo
  tasks:
  - life
  units: 12
  life: 30
  spread: 0.25
  bend: 3.75
  simulation_seed: 0
trainer:
  _target_: pytorch_lightning.Trainer
  max_epochs: 2
  accelerator: cpu
  devices: 1
  strategy: auto
  gradient_clip_val: 1.0
  limit_train_batches: 2
  limit_val_batches: null
  log_every_n_steps: 20
  enable_progress_bar: true
optimizer:
  _target_: torch.optim.AdamW
scheduler:
  _target_: torch.optim.lr_scheduler.OneCycleLR
  pct_start: 0.15
  interval: step
callbacks: {}
logger: {}
overrides:
- data=demo
- data.units=12
- data.life=30
- model=history_rnn
- model.members=2
- model.hidden=4
- logger=none
- trainer.max_epochs=2
- trainer.limit_train_batches=2
- trainer.accelerator=cpu
- output=finished
version: 0.1.0
