"""Reports on remaining-life predictions."""
