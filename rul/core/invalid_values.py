"""Detection of readings that are not measurements: sentinel values, gross outliers and the zeros of a standstill.

The rules use only operators, so that one implementation serves NumPy in the reader, and torch in a model and its
ONNX graph.
"""

from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from rul.core.array_types import FloatArray
from rul.core.fleet import Fleet
from rul.core.formatting import format_names

ArrayOrTensor: TypeAlias = Any  # this package must not import torch

# What loggers write for a missing value: zero, a run of nines, or the end of an integer register, also scaled.
_NINES = [float("9" * digit_count + decimals) for digit_count in range(3, 9) for decimals in ("", ".9", ".99")]
_REGISTER_LIMITS = [limit / scale for limit in (32_767, 32_768, 65_535) for scale in (1, 10, 100)]
SENTINEL_VALUES = np.array(
    [0, -1, -99, -99.9, 255, -999.25, *(sign * value for value in _NINES + _REGISTER_LIMITS for sign in (1, -1))]
)

_OUTLIER_RANGE_MULTIPLE = 15  # of a sensor's range from new to failed; it cannot move so far between two readings
_MAX_SAMPLE_ROW_COUNT = 50_000  # bounds the run time of the fit, and the memory of a chunk
_MIN_CONTINUOUS_VALUE_COUNT = 10  # distinct values; a column with fewer is a setting or a flag
_MIN_ZERO_STATE_FRACTION = 0.1  # zeros in so many rows, or twice as many first rows, are a state such as idle or new
_MAX_COUNTER_RESET_RATIO = 0.1  # decreases for each increase, in a counter that is sometimes reset
_STANDSTILL_FRACTION = 0.1  # of its lowest running value; a sensor reads less on a stopped machine
_MIN_STANDSTILL_SENSOR_COUNT = 2  # one sensor at zero is a dropout
_RANGE_QUANTILES = [0.005, 0.02, 0.25, 0.75, 0.98, 0.995]

# Values for the fields of `PlausibleRange`.
_COUNTER_RANGE = (0, np.inf, -np.inf, np.inf, 0)  # a counter may jump to any value, and saturate its register
_STATIC_RANGE = (-90, np.inf, -np.inf, np.inf, 0)  # a static covariate may be rare, but not -99 or -9999


class PlausibleRange(NamedTuple):
    """What each column reads on a running machine. Every field has shape (columns,)."""

    sentinel_low: ArrayOrTensor  # outside this interval, a sentinel value is invalid
    sentinel_high: ArrayOrTensor
    outlier_low: ArrayOrTensor  # outside this interval, any value is invalid unless the previous reading confirms it
    outlier_high: ArrayOrTensor
    standstill_threshold: ArrayOrTensor  # 0 for a column that may read zero while the machine runs

    @classmethod
    def fit(cls, fleet: Fleet) -> Self:
        """Estimate the ranges, as NumPy arrays, from a sample of the rows of `fleet`, which may hold invalid values."""
        stride = len(fleet.age) // _MAX_SAMPLE_ROW_COUNT + 1
        sample = fleet.readings[::stride]
        later_rows = np.flatnonzero(fleet.row_in_unit > 0)[::stride]
        column_ranges = []
        for sampled_values, values in zip(sample.T, fleet.readings.T, strict=True):
            is_counter = _is_counter(sampled_values, values[later_rows - 1], values[later_rows])
            column_ranges.append(_COUNTER_RANGE if is_counter else _estimate_range(sampled_values))
        fields = np.reshape(column_ranges, (-1, len(cls._fields))).T
        is_static = np.isin(fleet.columns, [*fleet.static_covariates, *fleet.category_levels])
        ranges = cls(*(np.where(is_static, bound, field) for bound, field in zip(_STATIC_RANGE, fields, strict=True)))

        running_rows = sample[~ranges.find_standstill_rows(sample)]
        zero_fraction = (running_rows == 0).sum(0) / len(sample)
        initial_zero_fraction = (fleet.readings[fleet.first_row] == 0).mean(0)
        has_zero_state = np.maximum(zero_fraction, initial_zero_fraction / 2) >= _MIN_ZERO_STATE_FRACTION
        return ranges._replace(
            sentinel_low=np.where(has_zero_state, ranges.sentinel_low.clip(max=0), ranges.sentinel_low),
            sentinel_high=np.where(has_zero_state, ranges.sentinel_high.clip(min=0), ranges.sentinel_high),
        )

    def find_invalid_values(
        self, values: ArrayOrTensor, previous_values: ArrayOrTensor, sentinels: ArrayOrTensor
    ) -> ArrayOrTensor:
        """Return (rows, columns): the sentinel values and gross outliers that do not continue an excursion.

        Args:
            values: (rows, columns).
            previous_values: Each row's predecessor in its unit, or the row itself if it is the first.
            sentinels: `SENTINEL_VALUES`, as the type of `values`.
        """
        is_below = values < self.sentinel_low
        is_above = values > self.sentinel_high
        is_outside = is_below | is_above  # few, so only these are compared with every sentinel
        is_sentinel = is_below & is_above  # all false, in either array library
        follows_sentinel = is_below & is_above
        is_sentinel[is_outside] = (values[is_outside][:, None] == sentinels).any(1)
        follows_sentinel[is_outside] = (previous_values[is_outside][:, None] == sentinels).any(1)
        is_suspect = is_sentinel | (values < self.outlier_low) | (values > self.outlier_high)
        stays_below = is_below & (previous_values < self.sentinel_low)
        stays_above = is_above & (previous_values > self.sentinel_high)
        is_confirmed = (stays_below | stays_above) & (previous_values != values) & ~follows_sentinel
        return is_outside & is_suspect & ~is_confirmed

    def find_standstill_rows(self, values: ArrayOrTensor) -> ArrayOrTensor:
        """Return (rows,): where at least half of the sensors that never read near zero do so in `values`."""
        is_informative = (self.standstill_threshold > 0) & (values == values)  # NaN is unequal to itself
        near_zero_count = (abs(values) < self.standstill_threshold).sum(1)
        return (near_zero_count >= _MIN_STANDSTILL_SENSOR_COUNT) & (2 * near_zero_count >= is_informative.sum(1))


def remove_invalid_values(fleet: Fleet) -> list[str]:
    """Replace the invalid values and standstill readings of `fleet` by NaN, in place, and return notes on them."""
    readings = fleet.readings
    ranges = PlausibleRange.fit(fleet)
    previous_rows = np.arange(len(readings)) - (fleet.row_in_unit > 0)
    chunks = np.array_split(readings, len(readings) // _MAX_SAMPLE_ROW_COUNT + 1)
    is_standstill = np.concatenate([ranges.find_standstill_rows(chunk) for chunk in chunks])
    notes = []
    for index, name in enumerate(fleet.columns):
        values = readings[:, index : index + 1]
        column_range = PlausibleRange(*(field[index] for field in ranges))
        is_invalid = column_range.find_invalid_values(values, values[previous_rows], SENTINEL_VALUES)[:, 0]
        is_invalid &= ~is_standstill
        if is_invalid.any():
            notes.append(
                f'Sentinel values or gross outliers in "{name}" ({format_frequent_values(values[is_invalid, 0])}) '
                f"were treated as missing: {is_invalid.sum():,}."
            )
        is_sensor = name not in fleet.static_covariates and name not in fleet.category_levels
        values[is_invalid | (is_standstill & is_sensor)] = np.nan
    if is_standstill.any():
        notes.append(
            "Rows in which the sensors fall to zero, as on a stopped machine, were treated as missing: "
            f"{is_standstill.sum():,}."
        )
    return notes


def format_frequent_values(values: FloatArray) -> str:
    """Format the three most frequent of `values` for a message."""
    distinct_values, counts = np.unique(values, return_counts=True)
    return format_names((f"{value:.10g}" for value in distinct_values[np.argsort(-counts, kind="stable")]), 3)


def _is_counter(sample: FloatArray, previous_values: FloatArray, next_values: FloatArray) -> bool:
    """Return True for non-negative integers that are mostly zero, or that rarely fall, and then not from a sentinel."""
    observed = sample[~np.isnan(sample) & ~np.isin(sample, SENTINEL_VALUES[SENTINEL_VALUES < 0])]
    if not len(observed) or (observed % 1).any() or observed.min() < 0:
        return False
    is_decrease = (next_values < previous_values) & (next_values >= 0)
    follows_sentinel = np.isin(previous_values, SENTINEL_VALUES[SENTINEL_VALUES > 0])
    is_increasing = is_decrease.sum() < _MAX_COUNTER_RESET_RATIO * (next_values > previous_values).sum()
    stays_saturated = (is_decrease & follows_sentinel).sum() <= follows_sentinel.sum() / 2
    return bool((is_increasing and stays_saturated) or np.mean(observed == 0) > 0.5)


def _estimate_range(sample: FloatArray) -> tuple[float, float, float, float, float]:
    """Return the fields of `PlausibleRange` from distinct values, so that a frequent error value counts once."""
    values, counts = np.unique(sample[~np.isnan(sample)], return_counts=True)
    is_measured = ~np.isin(values, SENTINEL_VALUES)
    measured = values[is_measured]
    if len(measured) < _MIN_CONTINUOUS_VALUE_COUNT:
        levels = values[is_measured | np.isin(values, [0, -1])]
        margin = _OUTLIER_RANGE_MULTIPLE * np.ptp(levels) if len(levels) > 1 else np.inf
        return levels.min(initial=0) - margin, levels.max(initial=0) + margin, -np.inf, np.inf, 0

    quantiles = np.quantile(measured[1:-1], _RANGE_QUANTILES, method="nearest")
    minimum, robust_minimum, lower_quartile, upper_quartile, robust_maximum, maximum = quantiles
    width = robust_maximum - robust_minimum
    min_margin = 3 * np.median(np.diff(measured))  # three steps of a quantized sensor
    low = max(minimum - max((lower_quartile - minimum) / 2, min_margin), robust_minimum - width)
    high = min(maximum + max((maximum - upper_quartile) / 2, min_margin), robust_maximum + width)
    has_dominant_value = counts[is_measured | (values == 0)].max() > counts.sum() / 2
    if has_dominant_value:  # as an error count has, which may jump to any value
        return low, high, -np.inf, np.inf, 0
    outlier_low = 0 if low > width else robust_minimum - _OUTLIER_RANGE_MULTIPLE * width
    outlier_high = robust_maximum + _OUTLIER_RANGE_MULTIPLE * width
    return low, high, outlier_low, outlier_high, _STANDSTILL_FRACTION * max(low, 0)
