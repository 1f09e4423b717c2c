"""Failures, repairs, installations and threshold crossings, read from logs and from columns of the table."""
