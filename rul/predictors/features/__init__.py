"""Features of unit histories."""
