"""A discrete-time hazard model of gradient-boosted trees over a Weibull offset. It does not use torch."""
