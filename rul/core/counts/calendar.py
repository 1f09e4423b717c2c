"""The calendar of a dated fleet. A date is a float: the time since 1970, in the fleet's time unit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rul.core.array_types import FloatArray, IntArray
from rul.core.fleet import SECONDS_PER_TIME_UNIT, Fleet

_MAX_STEPS_PER_PERIOD = 64
_TARGET_BIN_COUNT = 100  # bins are narrowed, down to the resolution of the dates, until the records have so many
_RELATIVE_TOLERANCE = 1e-14  # of a date; about 20 microseconds, which covers the rounding of sums of dates


@dataclass(frozen=True, eq=False)
class FleetCalendar:
    """Converts between the dates and the ages of `fleet`, which must have timestamps."""

    fleet: Fleet

    @cached_property
    def installation_dates(self) -> FloatArray:
        """(units,) The date at which the age is 0."""
        last_row = self.fleet.last_row
        return self.convert_timestamps(self.fleet.time[last_row]) - self.fleet.age[last_row]

    @cached_property
    def entry_dates(self) -> FloatArray:
        """(units,) The date of the first row."""
        return self.installation_dates + self.fleet.age[self.fleet.first_row]

    @cached_property
    def exit_dates(self) -> FloatArray:
        """(units,) The date of the failure or the censoring."""
        return self.installation_dates + self.fleet.end_age

    @property
    def start(self) -> float:
        return float(self.entry_dates.min())

    @property
    def end(self) -> float:
        return float(self.exit_dates.max())

    @cached_property
    def tolerance(self) -> float:
        """Dates that differ by less are equal."""
        return max(abs(self.start), abs(self.end)) * _RELATIVE_TOLERANCE + 1e-9 * (self.end - self.start)

    def convert_timestamps(self, timestamps: Any) -> FloatArray:
        """Return the dates of `timestamps`."""
        return np.asarray((timestamps - np.datetime64(0, "us")) / self.fleet.to_timedelta(np.ones(())))

    def format_date(self, date: float) -> str:
        """Return `date` in ISO format, without a time at midnight."""
        timestamp = np.datetime64(round(date * SECONDS_PER_TIME_UNIT[self.fleet.time_unit] * 1e3), "ms")
        return str(np.datetime_as_string(timestamp, "auto"))

    def count_units_in_service(self, date: float) -> int:
        """Return the number of machines that were under observation just after `date`."""
        date += self.tolerance
        return int(self.fleet.unit_counts @ ((self.entry_dates <= date) & (date < self.exit_dates)))

    def find_latest_rows(self, unit_indices: IntArray, dates: FloatArray) -> IntArray:
        """Return for each of `unit_indices` its last row at or before its entry of `dates`, or else its first row."""
        return self.fleet.find_latest_rows(unit_indices, dates - self.installation_dates[unit_indices] + self.tolerance)

    def compute_ages(self, unit_indices: IntArray, dates: FloatArray, snaps_to_rows: bool = False) -> FloatArray:
        """Return the ages of `unit_indices` at `dates`. With `snaps_to_rows`, they advance only at rows."""
        ages = dates - self.installation_dates[unit_indices]
        if not snaps_to_rows:
            return ages
        rows = self.find_latest_rows(unit_indices, dates)
        is_after_rows = (rows == self.fleet.last_row[unit_indices]) & (ages > self.fleet.age[rows] + self.tolerance)
        return np.where(is_after_rows, ages, self.fleet.age[rows])

    def choose_bins(self, horizon: float, reading_interval: float) -> tuple[float, int]:
        """Return a bin width, and the number of bins in a period of about `horizon`.

        The width is a multiple of the resolution of the failure dates, as narrower bins would alternate with empty
        ones. `reading_interval` is that of a regularly sampled fleet, and otherwise 0.
        """
        fleet = self.fleet
        day = SECONDS_PER_TIME_UNIT["days"] / SECONDS_PER_TIME_UNIT[fleet.time_unit]
        failure_days = (self.exit_dates[fleet.failed] - self.exit_dates[fleet.failed].min()) / day
        has_whole_days = np.allclose(failure_days, failure_days.round(), rtol=0, atol=1e-4)
        step = max(reading_interval, day * has_whole_days) or horizon / _MAX_STEPS_PER_PERIOD
        if fleet.failure_bounds is not None:
            step *= max(round(np.median(np.diff(fleet.failure_bounds[fleet.failed])) / step), 1)
        step *= np.ceil(horizon / step / _MAX_STEPS_PER_PERIOD - 1e-6).clip(min=1)
        step_count = max(round(horizon / step), 1)
        max_bin_steps = min(max(int((self.end - self.start) / step / _TARGET_BIN_COUNT), 1), step_count)
        bin_steps = max(divisor for divisor in range(1, max_bin_steps + 1) if step_count % divisor == 0)
        return float(bin_steps * step), step_count // bin_steps
