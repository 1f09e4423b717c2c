"""Tests of whether a time-varying column is a function of the age or of the remaining life.

A column computed from the remaining life follows it exactly, up to rounding, and so is monotonic within each unit,
unlike a sensor with noise. With noise added, it still differs from most sensors: it separates long lives from short
ones in a unit's first rows.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from rul.core.array_types import BoolArray, FloatArray, IntArray

MAX_EXCEPTION_FRACTION = 0.02  # of the cases that may break a rule, as typing errors do
_COPY_CORRELATION = 1 - 1e-9  # exact, up to floating-point error
_MIN_LINEAR_VALUE_COUNT = 10  # distinct values; fewer fit any line within their rounding
_MAX_CLOCK_SLOPE_VARIATION = 0.02  # coefficient of variation; degradation rates differ more between units
_MAX_COMMON_VALUE_STD = 0.05  # of the mean change over a life, within which units share a first or last value
_MIN_CAPPED_FRACTION = 0.1  # of the rows, at the maximum of a capped remaining life
_MIN_CAPPED_RANGE = 20  # of a capped remaining life; a sensor's few states have a smaller one
_MIN_LOG_INTERVAL_STD = 0.1  # below which rows follow a regular schedule
_MIN_INTERVAL_AUTOCORRELATION = 0.5  # below which rows follow a random schedule
_MIN_SEGMENT_COUNT = 15  # three for each of five units
_MAX_UNEXPLAINED_VARIANCE = 0.15  # of the variance between young units, for the remaining life with noise
_RATE_RATIO_RANGE = (0.5, 2)  # of a unit's change to the fitted change
_MIN_COMMON_RATE_FRACTION = 0.8  # of the units, within that range


@dataclass
class ColumnTrajectory:
    """The observed values of one column in some units. Arrays have shape (rows,), in order of unit and age."""

    unit_index: IntArray
    values: FloatArray
    age: FloatArray
    row_in_unit: FloatArray
    remaining_life: FloatArray
    remaining_row_count: FloatArray

    @property
    def is_copy_of_age(self) -> bool:
        return self._is_monotonic and compute_absolute_correlation(self.values, self.age) > _COPY_CORRELATION

    @property
    def is_time_counter(self) -> bool:
        """Whether it is a clock: linear in time or in rows, with one slope in most units."""
        if self.is_copy_of_age:
            return True
        slopes = self._linear_slopes
        if slopes is None or 2 * len(slopes) < len(self._first_values):
            return False
        return bool(slopes.std() < _MAX_CLOCK_SLOPE_VARIATION * abs(slopes.mean()))

    @property
    def is_function_of_remaining_life(self) -> bool:
        """Whether one monotonic curve serves all units, as for a scaled, capped, rounded or binned remaining life."""
        if not self._is_monotonic:
            return False
        targets = [self.remaining_life]
        if not self._is_sampled_at_levels:
            targets.append(self.remaining_row_count)
        return any(is_monotonic(np.diff(self.values[np.argsort(target, kind="stable")])) for target in targets)

    @property
    def is_countdown(self) -> bool:
        """Whether it ends at one value in every unit, as a fraction of life or a unit's own countdown does."""
        if not self._is_monotonic:
            return False
        first_values = self._first_values
        last_values = self._last_values
        mean_change = np.abs(last_values - first_values).mean()
        if self._linear_slopes is not None and last_values.std() < _MAX_COMMON_VALUE_STD * mean_change:
            return True
        if self._is_sampled_at_levels or len(last_values) < 3 or np.ptp(last_values) != 0:
            return False
        is_capped = (self.values == self.values.max()).mean() > _MIN_CAPPED_FRACTION and not last_values.any()
        has_distinct_starts = first_values.std() > _MAX_COMMON_VALUE_STD * mean_change
        return bool(has_distinct_starts or (is_capped and mean_change > _MIN_CAPPED_RANGE))

    @property
    def is_horizon_label(self) -> bool:
        """Whether it is a binary label that switches at one lead time before every failure, to within a row."""
        if not self._is_monotonic or len(np.unique(self.values)) != 2 or np.ptp(self._last_values):
            return False
        is_switch = self._is_within_unit & (np.diff(self.values) != 0)
        if 2 * is_switch.sum() < len(self._last_values):
            return False
        lead_time_range = self.remaining_life[1:][is_switch].max() - self.remaining_life[:-1][is_switch].min()
        return bool(lead_time_range <= np.median(np.diff(self.age)[self._is_within_unit]))

    @property
    def is_noisy_target(self) -> bool:
        """Whether one curve of the remaining life gives its level in every third of every unit, even the first.

        A sensor shows the degradation so far, which is about the same in all young units, however long they live.
        """
        rows = pd.DataFrame({"unit": self.unit_index, "value": self.values, "remaining_life": self.remaining_life})
        rows["third"] = 3 * rows.groupby("unit").cumcount() // rows.groupby("unit")["value"].transform("size")
        medians = rows.groupby(["third", "unit"]).median()  # robust to a few sentinel values
        if len(medians) < _MIN_SEGMENT_COUNT:
            return False
        levels = medians["value"]
        initial_variance = levels[0].var()
        if not initial_variance or np.ptp(medians["remaining_life"]) == 0:
            return False
        root_life = medians["remaining_life"].clip(lower=0) ** 0.5
        fitted = pd.Series(np.polynomial.Polynomial.fit(root_life, levels, 2)(root_life.to_numpy()), medians.index)
        # With few units, a sensor's level can separate long lives from short ones, but it moves faster in short ones.
        rate_ratios = (levels.unstack().diff().sum() / fitted.unstack().diff().sum()).dropna()
        has_common_rate = rate_ratios.between(*_RATE_RATIO_RANGE).mean() > _MIN_COMMON_RATE_FRACTION
        return bool((levels - fitted).var() < _MAX_UNEXPLAINED_VARIANCE * initial_variance and has_common_rate)

    @cached_property
    def _is_within_unit(self) -> BoolArray:
        """(rows - 1,): whether a row and the next belong to one unit."""
        return np.diff(self.unit_index) == 0

    @cached_property
    def _steps(self) -> FloatArray:
        return np.diff(self.values)[self._is_within_unit]

    @cached_property
    def _is_monotonic(self) -> bool:
        return is_monotonic(self._steps)

    @cached_property
    def _first_values(self) -> FloatArray:
        return pd.Series(self.values).groupby(self.unit_index).first().to_numpy()

    @cached_property
    def _last_values(self) -> FloatArray:
        return pd.Series(self.values).groupby(self.unit_index).last().to_numpy()

    @cached_property
    def _is_sampled_at_levels(self) -> bool:
        """Whether a row was written each time that the column reached a level, as is usual for a crack's length.

        The row count is then no clock: the time between rows follows the degradation rate, whereas a schedule is
        regular or random.
        """
        if not self._is_monotonic:
            return False
        is_row_counter = np.isin(self.values.min(), (0, 1)) and np.isin(self._steps, (-1, 0, 1)).all()
        if is_row_counter:
            return False
        log_intervals = np.log(np.diff(self.age)[self._is_within_unit].clip(min=1e-12))
        if log_intervals.std() <= _MIN_LOG_INTERVAL_STD:
            return False
        return compute_absolute_correlation(log_intervals[1:], log_intervals[:-1]) > _MIN_INTERVAL_AUTOCORRELATION

    @cached_property
    def _linear_slopes(self) -> FloatArray | None:
        """The units' nonzero slopes, if apart from a cap the values are linear in time or in rows."""
        if not self._is_monotonic:
            return None
        levels = np.unique(self.values)
        if len(levels) < _MIN_LINEAR_VALUE_COUNT:
            return None
        is_uncapped = (self.values > levels[0]) & (self.values < levels[-1])
        max_residual_std = np.diff(levels).min() / 3 + 1e-6 * np.ptp(levels)  # rounding gives 0.29 of a step
        unit_index = np.unique(self.unit_index[is_uncapped], return_inverse=True)[1]
        values = _subtract_unit_means(self.values[is_uncapped], unit_index)
        for clock in (self.age,) if self._is_sampled_at_levels else (self.age, self.row_in_unit):
            times = _subtract_unit_means(clock[is_uncapped], unit_index)
            sum_of_squares = np.bincount(unit_index, times * times)
            slopes = np.bincount(unit_index, times * values) / np.where(sum_of_squares > 0, sum_of_squares, 1)
            if (values - slopes[unit_index] * times).std() <= max_residual_std and slopes.any():
                return slopes[slopes != 0]
        return None


def is_monotonic(steps: FloatArray) -> bool:
    """Return whether some of `steps` are nonzero, and those have one sign apart from `MAX_EXCEPTION_FRACTION`."""
    minority_count, majority_count = sorted((np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)))
    return bool(majority_count > 0 and minority_count <= MAX_EXCEPTION_FRACTION * majority_count)


def compute_absolute_correlation(values: FloatArray, reference: FloatArray) -> float:
    """Return |Pearson's r| where `values` is not NaN. It is 0 for a constant input or fewer than three pairs."""
    is_observed = ~np.isnan(values)
    values = values[is_observed]
    reference = reference[is_observed]
    if len(values) < 3 or not np.ptp(values) or not np.ptp(reference):
        return 0.0
    return float(abs(np.corrcoef(values, reference)[0, 1]))


def _subtract_unit_means(values: FloatArray, unit_index: IntArray) -> FloatArray:
    return values - (np.bincount(unit_index, values) / np.bincount(unit_index))[unit_index]
