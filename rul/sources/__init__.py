"""Conversion of files and simulators to a `Dataset` or a `Recording`. Nothing here imports torch."""
