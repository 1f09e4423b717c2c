"""Abrupt steps in one signal. Each result for a reading depends only on that reading and the unit's earlier ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.fleet import Fleet

MIN_HISTORY_COUNT = 4  # earlier readings needed to estimate the noise
NOISE_MULTIPLE = 6  # for Gaussian noise, 5.5 standard deviations of a step
MIN_STEP_FRACTION = 0.02  # of the margin range; the floor for signals without noise
_RECENT_ROW_COUNT = 12  # short enough to follow noise that grows with wear
_MIN_RELATIVE_CURVATURE = 0.05  # of the step; keeps the logarithm finite on an exact ramp


@dataclass(frozen=True, eq=False)
class SignalSteps:
    """The steps between consecutive readings. Arrays have shape (readings,).

    Attributes:
        readings: The units and ages of the readings.
        margin: Each reading's distance to the threshold, positive on the healthy side, with no missing values.
    """

    readings: Fleet
    margin: FloatArray

    def select_units(self, unit_mask: BoolArray) -> Self:
        """Return the steps of the units in `unit_mask`, so that a slow check can skip the others."""
        row_mask = unit_mask[self.readings.unit_index]
        return type(self)(self.readings.select_rows(row_mask), self.margin[row_mask])

    @cached_property
    def step(self) -> FloatArray:
        return compute_differences(self.margin, self.readings)

    @cached_property
    def noise(self) -> FloatArray:
        """The noise level before each reading."""
        return shift_rows(estimate_noise(self.margin, self.readings), self.readings)

    @cached_property
    def margin_range(self) -> FloatArray:
        """The largest margin that two consecutive readings have had so far, so that a spike does not count."""
        confirmed = np.minimum(abs(self.margin), abs(shift_rows(self.margin, self.readings)))
        confirmed[self.readings.first_row] = 0
        return pd.Series(confirmed).groupby(self.readings.unit_index).cummax().to_numpy()

    @cached_property
    def is_abrupt(self) -> BoolArray:
        """Whether the step is explained neither by noise nor by the previous step."""
        size = np.minimum(abs(self.step), abs(compute_differences(self.step, self.readings)))
        threshold = np.maximum(NOISE_MULTIPLE * self.noise, MIN_STEP_FRACTION * self.margin_range)
        return (size > threshold) & (self.readings.row_in_unit >= MIN_HISTORY_COUNT)


def shift_rows(values: FloatArray, fleet: Fleet, row_count: int = 1) -> FloatArray:
    """Return the value `row_count` rows earlier in the same unit, or else the unit's first."""
    shifted = np.roll(values, row_count)
    early_rows = np.flatnonzero(fleet.row_in_unit < row_count)
    shifted[early_rows] = values[fleet.first_row[fleet.unit_index[early_rows]]]
    return shifted


def compute_differences(values: FloatArray, fleet: Fleet) -> FloatArray:
    """Return each value minus the unit's previous one, which is 0 in a unit's first row."""
    return values - shift_rows(values, fleet)


def sum_cumulatively(values: FloatArray | BoolArray, fleet: Fleet) -> FloatArray:
    """Return the running sum within each unit."""
    total = np.cumsum(values, dtype=float)
    return total - (total - values)[fleet.first_row][fleet.unit_index]


def find_latest(mask: BoolArray, fleet: Fleet) -> IntArray:
    """Return the index of the unit's latest row in `mask` up to each row, or -1."""
    latest = np.maximum.accumulate(np.where(mask, np.arange(len(mask)), -1))
    return np.where(latest >= fleet.first_row[fleet.unit_index], latest, -1)


def count_consecutive(mask: BoolArray, fleet: Fleet) -> IntArray:
    """Return the length of the unit's run of true rows that ends at each row."""
    return np.arange(len(mask)) - np.maximum(find_latest(~mask, fleet), fleet.first_row[fleet.unit_index] - 1)


def estimate_noise(values: FloatArray, fleet: Fleet) -> FloatArray:
    """Return the geometric mean of the second differences, which trends and outliers hardly affect.

    It is the larger of the means over the whole history and over the latest rows, since noise often grows with wear.
    """
    step = compute_differences(values, fleet)
    curvature = np.maximum(abs(compute_differences(step, fleet)), _MIN_RELATIVE_CURVATURE * abs(step))
    is_used = (fleet.row_in_unit >= 2) & (curvature > 0)  # a repeated value may hide noise below its resolution
    count = sum_cumulatively(is_used, fleet)
    log_sum = sum_cumulatively(np.log(curvature, out=np.zeros(len(values)), where=is_used), fleet)
    recent_count = count - shift_rows(count, fleet, _RECENT_ROW_COUNT)
    recent_log_sum = log_sum - shift_rows(log_sum, fleet, _RECENT_ROW_COUNT)
    noise = np.exp(log_sum / count.clip(min=1)) * (count >= MIN_HISTORY_COUNT / 2)
    recent_noise = np.exp(recent_log_sum / recent_count.clip(min=1)) * (recent_count > _RECENT_ROW_COUNT / 2)
    return np.maximum(noise, recent_noise)
