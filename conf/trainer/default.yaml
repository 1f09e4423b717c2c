# Any other argument of Lightning's Trainer can be added, as in +trainer.precision=32.
_target_: pytorch_lightning.Trainer

max_epochs: null  # if null, the model's default: 12 for a window model, 16 for history_rnn, 8 for a forecaster
accelerator: auto
devices: 1
strategy: auto
gradient_clip_val: 1.0
limit_train_batches: null
limit_val_batches: null
log_every_n_steps: 20
enable_progress_bar: true
