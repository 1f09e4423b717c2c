"""Fitting the preprocessor to training units."""
