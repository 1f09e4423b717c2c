"""Comparison of the units' first rows with those of new units in training, which reveals faults of a whole table."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from rul.core.array_types import BoolArray
from rul.core.fleet import AgeOrigin, Fleet
from rul.predictors.features.preprocessor import Preprocessor
from rul.predictors.validation.sensor_statistics import MAX_NEW_UNIT_AGE, SensorStatistics
from rul.predictors.validation.training_domain import TrainingDomain

# In standard deviations of the training units' first rows.
_SHIFT_Z_THRESHOLD = 2  # of a sensor's median: more than batches of one type of machine differ
_UNIT_DEGRADATION_Z_THRESHOLD = 4  # one unit above it did not begin new
_FLEET_DEGRADATION_Z_THRESHOLD = 2  # many units above it show that the whole table begins in mid-life
_MIN_DEGRADED_FRACTION = 0.15  # "many"; of new units, 2% exceed that threshold
_MIN_UNIT_COUNT = 3  # fewer units cannot show a fault of the table


def flag_initial_readings(domain: TrainingDomain, preprocessor: Preprocessor, fleet: Fleet, first_rows: Fleet) -> Fleet:
    """Return `fleet` with its `shifted_columns`, and with an unknown `age_origin` where a record begins degraded.

    `first_rows` has the first row of each unit of `fleet`, with the columns that `preprocessor` expects.
    """
    statistics = domain.sensor_statistics
    assert statistics is not None
    validated = domain.validate_fleet_sensors(first_rows, preprocessor)
    scaled = preprocessor.scale_readings(validated.readings).masked_fill(validated.flags.is_unavailable, torch.nan)
    is_age_assumed = np.zeros(len(fleet), bool) if fleet.age_origin is None else fleet.age_origin == AgeOrigin.ASSUMED
    is_new = preprocessor.normalize_age(torch.tensor(first_rows.age)) <= MAX_NEW_UNIT_AGE
    new_readings = pd.DataFrame(scaled[is_new].numpy())
    is_shifted = torch.from_numpy(_find_shifted_sensors(statistics, new_readings, bool(is_age_assumed.any())))
    shifted_columns = tuple(first_rows.columns[index] for index in preprocessor.sensor_indices[is_shifted])
    fleet = replace(fleet, shifted_columns=shifted_columns)
    if fleet.age_origin is None:
        return fleet

    scaled[:, is_shifted] = torch.nan
    mean, std = statistics.initial_degradation
    degradation = statistics.compute_degradation_index(scaled, preprocessor.baseline_mean).numpy()
    z_scores = (degradation - mean) / (std + 1e-9)
    degraded_count = (z_scores[is_age_assumed] > _FLEET_DEGRADATION_Z_THRESHOLD).sum()
    is_fleet_degraded = degraded_count >= _MIN_DEGRADED_FRACTION * is_age_assumed.sum() + _MIN_UNIT_COUNT
    is_age_unknown = is_age_assumed & (is_fleet_degraded | (z_scores > _UNIT_DEGRADATION_Z_THRESHOLD))
    return replace(fleet, age_origin=np.where(is_age_unknown, AgeOrigin.UNKNOWN, fleet.age_origin))


def _find_shifted_sensors(statistics: SensorStatistics, scaled: pd.DataFrame, may_be_degraded: bool) -> BoolArray:
    """Return (sensors,). Late entry shifts all sensors as degradation does; another unit of measure shifts only one."""
    unit_counts = scaled.count().to_numpy()
    training_median, training_std = statistics.initial_readings.numpy()
    shift = scaled.median().to_numpy() - training_median
    degradation_range = statistics.degradation_range.numpy()
    is_informative = (np.abs(degradation_range) > training_std) & (unit_counts > 0)
    if may_be_degraded and is_informative.any():
        degradation = np.quantile(shift[is_informative] / degradation_range[is_informative], 0.5, method="lower")
        shift = shift - degradation_range * degradation.clip(0, 1)
    z_threshold = _SHIFT_Z_THRESHOLD + 3 / np.sqrt(unit_counts.clip(min=1))  # plus three standard errors
    return (unit_counts >= _MIN_UNIT_COUNT) & (np.abs(shift) > training_std * z_threshold)
