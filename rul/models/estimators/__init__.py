"""Estimators that models fit without gradients."""
