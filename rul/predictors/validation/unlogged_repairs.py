"""Detection of repairs that no log records, from sensors that return from degraded to healthy levels."""

import numpy as np

from rul.core.array_types import BoolArray
from rul.core.fleet import Fleet
from rul.predictors.features.preprocessor import Preprocessor
from rul.predictors.validation.sensor_statistics import compute_recovery_levels
from rul.predictors.validation.training_domain import TrainingDomain

# A repair lowers the degradation index, which goes from 0 to 1, by much more than it ever fell in training.
_MIN_RECOVERY = 0.4
_MIN_RECOVERY_RATIO = 1.5  # to the largest recovery in training
_MAX_RESIDUAL_FRACTION = 1 / 3  # of the index before the repair
_MAX_MISSING_INFORMATION = 0.5  # a row that lacks more of the sensors' information has no index


def detect_unlogged_repairs(domain: TrainingDomain, preprocessor: Preprocessor, fleet: Fleet) -> BoolArray:
    """Return (rows,): whether each row of `fleet`, which has the columns of `preprocessor`, confirms a repair."""
    statistics = domain.sensor_statistics
    assert statistics is not None
    validated = domain.validate_fleet_sensors(fleet, preprocessor)
    is_unusable = validated.flags.is_unavailable | validated.flags.is_degradation_outlier
    scaled = preprocessor.scale_readings(validated.readings).masked_fill(is_unusable, np.nan)
    degradation = statistics.compute_degradation_index(scaled, preprocessor.baseline_mean)
    is_uninformative = scaled.isnan().double() @ statistics.information_weights > _MAX_MISSING_INFORMATION
    before, after = compute_recovery_levels(degradation.masked_fill(is_uninformative, np.nan).numpy(), fleet)
    min_recovery = max(_MIN_RECOVERY, _MIN_RECOVERY_RATIO * statistics.max_recovery)
    return (before - after > min_recovery) & (after < before * _MAX_RESIDUAL_FRACTION)
