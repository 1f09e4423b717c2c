"""Degradation features of a bearing. Each is a log ratio, is 0 on a healthy bearing, and uses no later row."""

import numpy as np
import pandas as pd

from rul.core.array_types import FloatArray
from rul.core.fleet import Fleet

DEGRADATION_FEATURE_NAMES = (
    "RMS over its minimum",
    "RMS over its recent level",
    "health index over its minimum",
    "health index over its recent level",
    "kurtosis",
)
# Window lengths of the rolling medians, which ignore a single impact.
CURRENT_LEVEL_ROW_COUNT = 5
_MINIMUM_LEVEL_ROW_COUNT = 30  # the running minimum of this median is the level after running-in
_RECENT_LEVEL_ROW_COUNT = 100
_KURTOSIS_ROW_COUNT = 15
_GAUSSIAN_KURTOSIS = 3
_MAX_LOG_KURTOSIS_RATIO = 1.5  # kurtosis is heavy-tailed, and would otherwise dominate the other features


def compute_degradation_features(fleet: Fleet) -> FloatArray:
    """Return the features (rows, 5) of a fleet of bearings, in the order of `DEGRADATION_FEATURE_NAMES`."""

    def compute_log_median(column: str, row_count: int) -> pd.Series:
        log_values = pd.Series(np.log(fleet.get_column(column))).groupby(fleet.unit_index)
        return log_values.rolling(row_count, min_periods=1).median().droplevel(0)

    features = []
    for column in ("rms", "health_index"):
        current = compute_log_median(column, CURRENT_LEVEL_ROW_COUNT)
        minimum = compute_log_median(column, _MINIMUM_LEVEL_ROW_COUNT).groupby(fleet.unit_index).cummin()
        features += [current - minimum, current - compute_log_median(column, _RECENT_LEVEL_ROW_COUNT)]
    log_kurtosis_ratio = compute_log_median("kurtosis", _KURTOSIS_ROW_COUNT) - np.log(_GAUSSIAN_KURTOSIS)
    return np.column_stack([*features, log_kurtosis_ratio.clip(upper=_MAX_LOG_KURTOSIS_RATIO)]).clip(min=0)
