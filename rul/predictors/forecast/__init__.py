"""Probabilistic forecasts of a degradation signal: a bearing's health index, or a column of a table.

`forecaster` samples, calibrates and takes quantiles for every kind of network in `architectures`. `representation`
is its interface to the data, which `health_index` implements for regular series and `signal` for irregular ones.
"""
