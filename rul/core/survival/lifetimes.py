"""Observed lifetimes under every design: counts, left truncation, and left, interval and right censoring."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.fleet import Fleet

_LIFETIME_TABLE_ROW_COUNT = 2  # a unit of a lifetime table has a row at its entry and one at its end


@dataclass(frozen=True, eq=False)
class Lifetimes:
    """Observations of the age at failure. Every array has shape (units,).

    Attributes:
        entry_age: The age at which observation began. A unit that failed earlier would not be in the data.
        end_age: The age at right censoring, or at or before which the unit failed.
        failed: The event indicator.
        interval_start: The last age at which the unit was known to work. It equals `end_age` for an exact failure
            and for a right-censored unit, and is 0 for a left-censored failure.
        counts: The number of identical units that each observation stands for.
    """

    entry_age: FloatArray
    end_age: FloatArray
    failed: BoolArray
    interval_start: FloatArray
    counts: IntArray

    @classmethod
    def from_arrays(
        cls,
        end_age: ArrayLike,
        failed: ArrayLike,
        *,
        entry_age: ArrayLike = 0.0,
        interval_start: ArrayLike | None = None,
        counts: ArrayLike = 1,
    ) -> Self:
        """Broadcast the arguments to the shape of `end_age`. Without `interval_start`, all failures are exact."""
        end = np.asarray(end_age, float)
        entry = np.broadcast_to(entry_age, end.shape).astype(float)
        has_failed = np.broadcast_to(failed, end.shape).astype(bool)
        start = end if interval_start is None else np.where(has_failed, np.clip(interval_start, entry, end), end)
        return cls(entry, end, has_failed, start, np.broadcast_to(counts, end.shape).astype(np.int64))

    @classmethod
    def from_fleet(cls, fleet: Fleet) -> Self:
        """Return an observation for each unit of `fleet`, which enters at its first row.

        If the fleet states no intervals, a failure that a periodic reading reports occurred since the previous
        reading, and at most one time step earlier.
        """
        interval_start = fleet.interval_start
        has_histories = fleet.lengths.max(initial=0) > _LIFETIME_TABLE_ROW_COUNT
        if interval_start is None and has_histories and fleet.is_regularly_sampled:
            previous_age = fleet.age[np.maximum(fleet.last_row - 1, fleet.first_row)]
            is_reported_by_reading = fleet.end_age == fleet.age[fleet.last_row]
            earliest_age = np.maximum(previous_age, fleet.end_age - fleet.time_step)
            interval_start = np.where(is_reported_by_reading, earliest_age, fleet.end_age)
        return cls.from_arrays(
            fleet.end_age,
            fleet.failed,
            entry_age=fleet.age[fleet.first_row].clip(min=0),
            interval_start=interval_start,
            counts=fleet.unit_counts,
        )

    def __getitem__(self, index: IntArray | BoolArray) -> Self:
        return type(self)(*(values[index] for values in vars(self).values()))

    @property
    def exposure(self) -> FloatArray:
        """The longest possible time at risk. Only an observation with positive exposure can enter the likelihood."""
        return self.end_age - self.entry_age

    @property
    def is_interval(self) -> BoolArray:
        """Whether the failure is left-censored or interval-censored."""
        return self.interval_start < self.end_age

    @property
    def midpoint_age(self) -> FloatArray:
        """The midpoint of the censoring interval, or else `end_age`."""
        return (self.interval_start + self.end_age) / 2

    @property
    def unit_count(self) -> int:
        return int(self.counts.sum())

    @property
    def failure_count(self) -> int:
        return int(self.counts @ self.failed)

    @property
    def reference_age(self) -> float:
        """The median `midpoint_age` of the failures or, without any, of all units. It centers the log ages of a fit."""
        selected = self.failed if self.failed.any() else slice(None)
        ages = self.midpoint_age[selected]
        return float(np.quantile(ages, 0.5, weights=self.counts[selected], method="inverted_cdf"))

    def compute_log_exposure(self, ages: FloatArray, shape: float) -> float:
        """Return the log of the total of `ages` ** `shape` - entry_age ** `shape`, without overflow."""
        is_exposed = (ages > self.entry_age) & (self.counts > 0)
        if not is_exposed.any():
            return -np.inf
        max_age = ages[is_exposed].max()
        increments = (ages[is_exposed] / max_age) ** shape - (self.entry_age[is_exposed] / max_age) ** shape
        return float(shape * np.log(max_age) + np.log(self.counts[is_exposed] @ increments))
