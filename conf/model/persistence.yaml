# A baseline of hinn: the last value, with a calibrated interval.
_target_: rul.models.Persistence
name: persistence
