"""Survival analysis of lifetimes: Weibull models, Kaplan-Meier estimates and cumulative hazard curves."""
