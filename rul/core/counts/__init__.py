"""Failure counts by date: their history, the calendar effect that it shows, and their predictive distribution."""
