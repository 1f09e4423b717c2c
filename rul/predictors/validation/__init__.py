"""Checks of prediction inputs against the training data.

A rule belongs in `reading_rules`. `sensor_validation` applies it for networks and `column_validation` for the other
models, and `sensor_issues` converts their flags to issues. Checks that need no model are in `sources.table.inference`.
"""
