"""Metrics of accuracy, calibration and ranking. A new pointwise metric belongs in `scores.METRICS`."""
