# A baseline of hinn on tables: linear extrapolation, with a calibrated interval.
_target_: rul.models.Drift
name: drift
