"""Maintenance decisions from predictions: rankings, spares and prognoses of the units in service."""
