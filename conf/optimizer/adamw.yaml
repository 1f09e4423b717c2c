# An optimizer is given model.learning_rate and model.weight_decay.
_target_: torch.optim.AdamW
