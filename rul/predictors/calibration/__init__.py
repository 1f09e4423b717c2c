"""The owner of predictive uncertainty: every fitted calibration, and every fixed adjustment of an interval."""
