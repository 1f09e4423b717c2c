"""Bearing fault diagnosis from one signal: envelope spectra, features, a classifier and the evidence."""
