"""Predictors of a unit's remaining life."""
