"""A scalar measure of how far a unit has degraded, which does not depend on the time that this took."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.fleet import Fleet
from rul.predictors.features.linear_trends import compute_spike_thresholds, remove_spikes

_END_FRACTION = 0.1  # of a failed unit's record: its first rows are healthy, and its last rows are degraded
_WINDOW_FRACTION = 0.25  # of a period, at each of its ends; the change is the difference of the two windows' means
_MIN_CHANGE_Z_SCORE = 1.5  # a sensor's typical change over a life, in standard deviations between the units
_MAX_LIFETIME_CORRELATION = 0.95  # of that change; a sensor with more measures time and not degradation
_MIN_RELATIVE_VARIANCE = 1e-6  # keeps the weight of a noiseless sensor finite
_MIN_OBSERVED_WEIGHT = 0.5  # a row that lacks more of the sensors' weight has no index
_SECOND_DIFFERENCE_MEAN = np.sqrt(12 / np.pi)  # E|x[i] - 2 x[i - 1] + x[i - 2]| for white noise of variance 1


@dataclass(frozen=True)
class DegradationIndex:
    """A weighted least-squares combination of sensors that goes from 0 in a new unit to about 1 at failure.

    The lists have an entry for each sensor.
    """

    baseline_levels: list[float]
    lifetime_changes: list[float]
    weights: list[float]  # they sum to 1
    spike_threshold: float

    @classmethod
    def fit(cls, sensors: Fleet) -> Self | None:
        """Fit to the failed units of `sensors`, or return None if no sensor changes consistently over their lives."""
        failures = sensors.select_units(sensors.failed)
        table = pd.DataFrame(failures.readings)
        progress = failures.row_in_unit / (failures.lengths[failures.unit_index] - 1).clip(min=1)
        healthy, degraded = (
            table[mask].groupby(failures.unit_index[mask]).median()
            for mask in (progress <= _END_FRACTION, progress >= 1 - _END_FRACTION)
        )
        unit_changes = degraded - healthy
        changes = unit_changes.median()
        with np.errstate(divide="ignore", invalid="ignore"):
            is_clock = unit_changes.corrwith(pd.Series(failures.end_age)).abs() > _MAX_LIFETIME_CORRELATION
        is_consistent = (changes.abs() > _MIN_CHANGE_Z_SCORE * unit_changes.std()) & ~is_clock
        if not is_consistent.any():
            return None
        noise_std = table.groupby(failures.unit_index).diff().diff().abs().mean() / _SECOND_DIFFERENCE_MEAN
        relative_variance = (unit_changes.var() + noise_std.fillna(0) ** 2) / changes**2
        weights = (1 / relative_variance.clip(lower=_MIN_RELATIVE_VARIANCE)).where(is_consistent, 0)
        index = cls(
            baseline_levels=healthy.median().fillna(0).tolist(),
            lifetime_changes=changes.where(is_consistent, 1).tolist(),
            weights=(weights / weights.sum()).tolist(),
            spike_threshold=np.inf,
        )
        series, _ = index.compute_series(sensors)
        return replace(index, spike_threshold=float(compute_spike_thresholds(series)[0])) if len(series) else None

    def compute_series(self, sensors: Fleet) -> tuple[Fleet, BoolArray]:
        """Return the rows of `sensors` that have an index, with it as their only column, and the mask of those rows."""
        fractions = (sensors.readings - self.baseline_levels) / self.lifetime_changes
        observed_weight = ~np.isnan(fractions) @ np.array(self.weights)
        has_index = observed_weight >= _MIN_OBSERVED_WEIGHT
        index = np.nan_to_num(fractions) @ self.weights / observed_weight.clip(min=_MIN_OBSERVED_WEIGHT)
        series = replace(sensors, readings=index[:, None], columns=("index",)).select_rows(has_index)
        readings = remove_spikes(series, np.zeros(1), np.array([self.spike_threshold]))
        return replace(series, readings=readings), has_index


class IndexChanges(NamedTuple):
    """The change of the index from each unit's first row to each of its rows. All fields have shape (rows,)."""

    change: FloatArray
    noise_std: FloatArray  # of one reading, from the rows so far
    relative_error: FloatArray  # the standard error of `change` if `noise_std` is 1


def measure_index_changes(series: Fleet) -> IndexChanges:
    """Return the changes of `series`, a result of `DegradationIndex.compute_series`. They use no later row."""
    units = series.unit_index
    roughness = pd.Series(series.readings[:, 0]).groupby(units).diff().diff().abs().fillna(0)
    total_roughness = roughness.groupby(units).cumsum().to_numpy()
    return IndexChanges(
        change=compute_index_change(series, units, series.age[series.first_row][units], series.age),
        noise_std=total_roughness / (series.row_in_unit - 1).clip(min=1) / _SECOND_DIFFERENCE_MEAN,
        relative_error=np.sqrt(2 / (1 + _WINDOW_FRACTION * series.row_in_unit)),
    )


def compute_index_change(series: Fleet, units: IntArray, start_age: FloatArray, end_age: FloatArray) -> FloatArray:
    """Return the change of `series` in each of `units` from `start_age` to `end_age`, which lie within its record.

    The means are integrals of the linearly interpolated readings, so they do not depend on the reading interval.
    """
    index = series.readings[:, 0]
    next_row = np.minimum(np.arange(len(index)) + 1, series.last_row[series.unit_index])
    intervals = series.age[next_row] - series.age
    slopes = (index[next_row] - index) / np.where(intervals > 0, intervals, np.inf)
    areas = intervals * (index + index[next_row]) / 2
    earlier_areas = pd.Series(areas).groupby(series.unit_index).cumsum().to_numpy() - areas

    def integrate_index(age: FloatArray) -> FloatArray:
        rows = series.find_latest_rows(units, age)
        elapsed_time = age - series.age[rows]
        return earlier_areas[rows] + elapsed_time * (index[rows] + slopes[rows] * elapsed_time / 2)

    window = _WINDOW_FRACTION * (end_age - start_age)
    first_area = integrate_index(start_age + window) - integrate_index(start_age)
    last_area = integrate_index(end_age) - integrate_index(end_age - window)
    return (last_area - first_area) / np.where(window > 0, window, np.inf)
