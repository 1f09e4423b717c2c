# A scheduler that takes max_lr, total_steps or T_max is given the run's own.
_target_: torch.optim.lr_scheduler.OneCycleLR
pct_start: 0.15
interval: step  # or epoch
