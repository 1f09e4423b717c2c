# A Weibull regression on age and static covariates. It uses no sensors.
_target_: rul.models.Weibull
name: weibull
