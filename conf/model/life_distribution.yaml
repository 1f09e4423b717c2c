# A parametric life distribution, fitted by maximum likelihood. It uses stresses and other static covariates, and no
# sensors. auto and weibull resolve to it on bare lifetimes, and with data.stress or data.shape.
_target_: rul.models.LifeDistribution
name: life_distribution
family: auto  # or weibull, lognormal or exponential; auto takes the Weibull unless the data speaks against it
