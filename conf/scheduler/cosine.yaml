_target_: torch.optim.lr_scheduler.CosineAnnealingLR
interval: step
