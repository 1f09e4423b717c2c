"""One signal of a table, read at arbitrary times: statistics of its past, and the values that follow an origin."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.fleet import Fleet

MIN_READING_COUNT = 3  # up to an origin; the noise estimate needs a reading with two neighbors
_NOISE_READING_COUNT = 16  # recent readings from which the noise is estimated
_MAX_ACCELERATION = 3.0  # factor by which the rate of an extrapolated signal may change within a horizon
_ROUNDING_TOLERANCE = 1 + 1e-6  # keeps a reading at exactly a lead time from being rounded past it


@dataclass(frozen=True, eq=False)
class IrregularSeries:
    """A fleet whose only column is the signal, without missing values. Origins are its row indices."""

    fleet: Fleet

    @classmethod
    def from_fleet(cls, fleet: Fleet) -> Self:
        """Drop the rows of `fleet` in which the signal is missing."""
        return cls(fleet.select_rows(np.isfinite(fleet.readings[:, 0])))

    @property
    def values(self) -> FloatArray:
        return self.fleet.readings[:, 0]

    @cached_property
    def elapsed_time(self) -> FloatArray:
        """(rows,): the time since the unit's first reading."""
        return self.fleet.age - self.fleet.age[self.fleet.first_row][self.fleet.unit_index]

    @property
    def has_enough_history(self) -> BoolArray:
        """(rows,): whether each row can be an origin."""
        return self.fleet.row_in_unit >= MIN_READING_COUNT - 1

    def select_spaced_origins(self, spacing: float) -> IntArray:
        """Return each unit's first row in every period of length `spacing` but the first.

        Periods with frequent readings thus get no extra weight.
        """
        periods = np.floor(self.elapsed_time / spacing * _ROUNDING_TOLERANCE)
        return np.flatnonzero(self.has_enough_history & (np.diff(periods, prepend=0) > 0))

    def compute_trailing_means(self, origins: IntArray, durations: FloatArray) -> FloatArray:
        """Return the time-weighted mean of the despiked signal over each duration before each origin.

        `durations` is (origins, count), and none may exceed the origin's `elapsed_time`. The result has that shape.
        """
        age = self.fleet.age
        despiked = self._despiked_values
        rows = origins[:, None]
        start_age = age[rows] - durations
        left = np.minimum(self.fleet.find_latest_rows(self.fleet.unit_index[rows], start_age), rows - 1)
        # The despiked value at the origin depends on the next reading, so the raw value takes its place.
        right_value = np.where(left + 1 == rows, self.values[rows], despiked[left + 1])
        offset = start_age - age[left]
        mean_to_start = despiked[left] + (right_value - despiked[left]) * offset / (age[left + 1] - age[left]) / 2
        integral_to_start = self._integral[left] + offset * mean_to_start
        last_trapezoid = (age[rows] - age[rows - 1]) * (despiked[rows - 1] + self.values[rows]) / 2
        integral = self._integral[rows - 1] + last_trapezoid - integral_to_start
        return np.where(durations > 0, integral / np.where(durations > 0, durations, 1), self.values[rows])

    def estimate_noise(self, origins: IntArray) -> FloatArray:
        """Return the mean distance (origins,) of a recent reading from the line between its two neighbors."""
        center_rows = origins[:, None] - np.arange(1, _NOISE_READING_COUNT + 1)
        is_in_unit = center_rows > self.fleet.first_row[self.fleet.unit_index[origins], None]
        rows = np.where(is_in_unit, center_rows, origins[:, None] - 1) + np.arange(-1, 2)[:, None, None]
        t0, t1, t2 = self.fleet.age[rows]
        y0, y1, y2 = self.values[rows]
        return np.abs(y1 - y0 - (y2 - y0) * (t1 - t0) / (t2 - t0)).mean(1, where=is_in_unit)

    def find_future_readings(self, origins: IntArray, lead_times: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the latest reading within each lead time and its actual lead time, both (origins, steps).

        A step without a reading since the previous step has NaN, and its nominal lead time.
        """
        age = self.fleet.age
        origin_rows = origins[:, None]
        target_ages = age[origin_rows] + lead_times * _ROUNDING_TOLERANCE
        rows = self.fleet.find_latest_rows(self.fleet.unit_index[origin_rows], target_ages)
        has_reading = np.diff(rows, prepend=origin_rows) > 0
        actual_lead_times = np.minimum(age[rows] - age[origin_rows], lead_times)
        return np.where(has_reading, self.values[rows], np.nan), np.where(has_reading, actual_lead_times, lead_times)

    def has_follow_up(self, origins: IntArray, lead_time: float) -> BoolArray:
        """Return whether each origin's unit has a reading at least `lead_time` later."""
        last_rows = self.fleet.last_row[self.fleet.unit_index[origins]]
        return (self.elapsed_time[last_rows] - self.elapsed_time[origins]) * _ROUNDING_TOLERANCE >= lead_time

    def build_targets(self, origins: IntArray, lead_times: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Return the values (origins, steps) to train on: interpolated, and extrapolated past the last reading.

        Records end where units fail, so a model trained on survivors alone would never cross the threshold. The last
        segment is therefore reflected through the last reading. It accelerates as it did before, to a random power
        between 0 and 2.
        """
        units = self.fleet.unit_index[origins, None]
        horizon = lead_times[-1]
        target_ages = self.fleet.age[origins, None] + lead_times
        last_age = self.fleet.age[self.fleet.last_row[units]]
        record_length = self.elapsed_time[self.fleet.last_row[units]]
        time_past_end = (target_ages - last_age).clip(min=0)

        segment_length = np.minimum(horizon, record_length / 2)
        last_value = self._interpolate(units, last_age)
        previous_value = self._interpolate(units, last_age - segment_length)
        last_change = last_value - previous_value
        previous_change = previous_value - self._interpolate(units, last_age - 2 * segment_length)
        is_monotonic = last_change * previous_change > 0
        acceleration = np.divide(last_change, previous_change, out=np.ones(last_age.shape), where=is_monotonic)
        acceleration = acceleration.clip(1 / _MAX_ACCELERATION, _MAX_ACCELERATION) ** rng.uniform(0, 2, last_age.shape)

        reflected_change = last_value - self._interpolate(units, last_age - time_past_end)
        reflected_change *= np.maximum(time_past_end / record_length, 1)
        extrapolated_change = reflected_change * acceleration ** (time_past_end / horizon)
        return self._interpolate(units, np.minimum(target_ages, last_age)) + extrapolated_change

    @cached_property
    def _despiked_values(self) -> FloatArray:
        """The median of each reading and its two neighbors, which is known only from the next reading on."""
        fleet = self.fleet
        rows = np.arange(len(self.values))
        previous_rows = np.maximum(rows - 1, fleet.first_row[fleet.unit_index])
        next_rows = np.minimum(rows + 1, fleet.last_row[fleet.unit_index])
        return np.median(self.values[np.stack([previous_rows, rows, next_rows])], 0)

    @cached_property
    def _integral(self) -> FloatArray:
        """The integral of the despiked signal from the unit's first reading to each row."""
        despiked = self._despiked_values
        trapezoids = np.diff(self.fleet.age, prepend=0) * (despiked + np.roll(despiked, 1)) / 2
        return pd.Series(trapezoids * (self.fleet.row_in_unit > 0)).groupby(self.fleet.unit_index).cumsum().to_numpy()

    def _interpolate(self, units: IntArray, ages: FloatArray) -> FloatArray:
        left = np.minimum(self.fleet.find_latest_rows(units, ages), self.fleet.last_row[units] - 1)
        fraction = ((ages - self.fleet.age[left]) / (self.fleet.age[left + 1] - self.fleet.age[left])).clip(0, 1)
        return self.values[left] + fraction * (self.values[left + 1] - self.values[left])


def subsample_rows(rows: IntArray, max_count: int) -> IntArray:
    """Return at most `max_count` evenly spaced elements of `rows`."""
    if len(rows) <= max_count:
        return rows
    return rows[np.linspace(0, len(rows) - 1, max_count).astype(int)]
