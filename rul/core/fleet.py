"""`Fleet`, the unit histories that every model reads, and `Dataset`, the output of every source."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.data_quality import DataQualityIssue
from rul.core.errors import InputError

SECONDS_PER_TIME_UNIT = {
    "seconds": 1,
    "minutes": 60,
    "hours": 3600,
    "days": 86_400,
    "weeks": 604_800,
    "months": 2_629_746,  # the mean Gregorian month
}
_STEPS_PER_FOLLOW_UP = 100  # defines the time step of a fleet without repeated readings
_MAX_SAMPLED_ROW_COUNT = 20_000  # bounds the cost of `is_regularly_sampled`
_MIN_CONTINUOUS_CHANGE_FRACTION = 0.9  # a continuous sensor changes in more than this fraction of the rows
_MIN_CONTINUOUS_SENSOR_FRACTION = 0.25  # with this fraction of continuous sensors, rows are measurements
_MAX_EXAMPLE_COUNT = 8  # unit names in an error message
_ROW_FIELDS = ("age", "readings", "timestamps", "usage_counter")  # every other array has an entry for each unit


class AgeOrigin(IntEnum):
    """What is known about the time from which a unit's age is counted."""

    KNOWN = 0
    ASSUMED = 1  # dated records without an installation date: the first row is taken as age 0
    UNKNOWN = 2  # the readings show that the unit was already degraded in its first row
    RENEWED = 3  # the life began with an unlogged repair, which was detected from the readings


@dataclass(frozen=True, eq=False)
class Fleet:
    """Rows of sensor readings, grouped by unit and sorted by age within each unit.

    A unit is one life. A machine that was repaired is a new unit, and so is each of its parts. Each cause of failure
    also has its own unit, which a failure by another cause censors.

    Attributes:
        names: (units,) The unit names.
        lengths: (units,) The row counts, each at least 1.
        end_age: (units,) The age at failure or at censoring.
        failed: (units,) The event indicator: True if `end_age` is a failure, False if it is right-censored.
        age: (rows,) The time since the unit was new, in `time_unit`.
        readings: (rows, columns) The values, NaN where missing.
        columns: The names of the columns of `readings`.
        time_unit: The unit of all ages and durations.
        timestamps: (rows,) The input's times, if those are dates.
        usage_counter: (rows,) The input's times, if those are numbers other than the age.
        machine_names: (units,) The machine of each unit, if a machine has several units.
        age_origin: (units,) The `AgeOrigin` of each unit. None means that all are known.
        shifted_columns: The columns whose distribution in the whole input differs from a model's training data.
        rate_ratio: The degradation rate of the whole input over that of a model's training data, where they differ.
        part_names: (units,) The part or cause of failure, if a machine has several.
        static_covariates: The columns that are known from a unit's first row and, in training data, never change.
        category_levels: The category names of each column that holds category indices.
        is_event_log: Whether all rows come from logs, so that no change between two rows is unobserved.
        ended: (units,) In the input of a prediction, whether the life has ended, with or without a failure.
        counts: (units,) The number of identical machines that each unit stands for. None means 1.
        interval_start: (units,) The last age at which the unit was known to work. A failure occurred after it, and
            at or before `end_age`. It equals `end_age` for an exact failure and for a right-censored unit. None means
            that the input states no intervals.
        failure_bounds: (units, 2) If `end_age` was imputed, the `last_working_age` and `end_age` that were observed.
    """

    names: NDArray[np.str_]
    lengths: IntArray
    end_age: FloatArray
    failed: BoolArray
    age: FloatArray
    readings: FloatArray
    columns: tuple[str, ...]
    time_unit: str = "cycles"
    timestamps: NDArray[np.datetime64] | None = None
    usage_counter: FloatArray | None = None
    machine_names: NDArray[np.str_] | None = None
    age_origin: IntArray | None = None
    shifted_columns: tuple[str, ...] = ()
    rate_ratio: float = 1.0
    part_names: NDArray[np.str_] | None = None
    static_covariates: tuple[str, ...] = ()
    category_levels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    is_event_log: bool = False
    ended: BoolArray | None = None
    counts: IntArray | None = None
    interval_start: FloatArray | None = None
    failure_bounds: FloatArray | None = None

    @classmethod
    def concatenate(cls, fleets: Sequence[Self]) -> Self:
        """Join the units of `fleets`, which must have the same columns and the same kind of time."""
        if any(fleet.counts is not None for fleet in fleets):
            fleets = [replace(fleet, counts=fleet.unit_counts) for fleet in fleets]
        if any(fleet.interval_start is not None for fleet in fleets):
            fleets = [replace(fleet, interval_start=fleet.last_working_age) for fleet in fleets]
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(fleet, name) for fleet in fleets])
            for name in (fleet_field.name for fleet_field in fields(cls))
            if isinstance(getattr(fleets[0], name), np.ndarray)
        }
        return replace(fleets[0], **arrays)

    def __len__(self) -> int:
        """Return the number of units."""
        return len(self.names)

    @property
    def machines(self) -> NDArray[np.str_]:
        """(units,) The name of each unit's machine, as in the input."""
        return self.names if self.machine_names is None else self.machine_names

    @property
    def parts(self) -> NDArray[np.str_]:
        """(units,) The part or cause of failure, or "" if a machine has only one."""
        return np.full(len(self), "") if self.part_names is None else self.part_names

    @property
    def unit_counts(self) -> IntArray:
        """(units,) The number of identical machines that each unit stands for."""
        return np.ones(len(self), np.int64) if self.counts is None else self.counts

    @property
    def last_working_age(self) -> FloatArray:
        """(units,) The last age at which the unit was known to work: `end_age`, unless it is interval-censored."""
        if self.interval_start is None:
            return self.end_age
        return np.where(self.failed, self.interval_start, self.end_age)

    @property
    def is_interval_censored(self) -> BoolArray:
        """(units,) Whether the unit failed at an unknown age between `last_working_age` and `end_age`."""
        return self.last_working_age < self.end_age

    @property
    def is_retired(self) -> BoolArray:
        """(units,) Whether the unit has failed or ended, and so is out of service."""
        return self.failed if self.ended is None else self.failed | self.ended

    @property
    def is_age_unknown(self) -> BoolArray:
        """(units,) Whether the age origin is `UNKNOWN` or `RENEWED`."""
        return np.zeros(len(self), bool) if self.age_origin is None else self.age_origin >= AgeOrigin.UNKNOWN

    @cached_property
    def first_row(self) -> IntArray:
        """(units,) The index of each unit's first row."""
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def last_row(self) -> IntArray:
        """(units,) The index of each unit's last row."""
        return np.cumsum(self.lengths) - 1

    @cached_property
    def unit_index(self) -> IntArray:
        """(rows,) The index of each row's unit."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def row_in_unit(self) -> IntArray:
        """(rows,) The index of each row within its unit, from 0."""
        return np.arange(len(self.age)) - self.first_row[self.unit_index]

    @property
    def remaining_life(self) -> FloatArray:
        """(rows,) The time until `end_age`: exact if the unit failed, and a lower bound if it is censored."""
        return self.end_age[self.unit_index] - self.age

    @property
    def time(self) -> FloatArray | NDArray[np.datetime64]:
        """(rows,) The time as in the input: the timestamp, the usage counter or the age."""
        if self.timestamps is not None:
            return self.timestamps
        return self.age if self.usage_counter is None else self.usage_counter

    @property
    def sensors(self) -> list[str]:
        """The names of the time-varying columns."""
        return [name for name in self.columns if name not in self.static_covariates]

    @property
    def reading_intervals(self) -> FloatArray:
        """(rows - units,) The times between consecutive rows of the same unit."""
        return np.diff(self.age)[self.row_in_unit[1:] > 0]

    @property
    def max_follow_up(self) -> float:
        """The longest time from a unit's first row to its `end_age`."""
        return float((self.end_age - self.age[self.first_row]).max())

    @cached_property
    def time_step(self) -> float:
        """The median reading interval or, without regular sampling, its 10% quantile."""
        intervals = self.reading_intervals
        if not self.sensors or not len(intervals):
            return self.max_follow_up / _STEPS_PER_FOLLOW_UP
        return float(np.quantile(intervals, 0.5 if self.is_regularly_sampled else 0.1, method="lower"))

    @cached_property
    def is_regularly_sampled(self) -> bool:
        """Whether rows are periodic measurements. Otherwise each row records a change and holds until the next."""
        intervals = self.reading_intervals
        if self.is_event_log or not self.sensors or not len(intervals):
            return False
        if intervals @ intervals < 2 * np.median(intervals) * intervals.sum():  # time-weighted mean < 2 * median
            return True
        rows = np.flatnonzero(self.row_in_unit > 0)[:: len(self.age) // _MAX_SAMPLED_ROW_COUNT + 1]
        is_sensor = ~np.isin(self.columns, self.static_covariates)
        changes = np.abs(self.readings[rows] - self.readings[rows - 1])[:, is_sensor]
        is_continuous = (changes > 0).sum(0) > _MIN_CONTINUOUS_CHANGE_FRACTION * (changes >= 0).sum(0)
        return bool(is_continuous.mean() >= _MIN_CONTINUOUS_SENSOR_FRACTION)

    def get_column(self, name: str) -> FloatArray:
        """Return the values (rows,) of the column `name`."""
        return self.readings[:, self.columns.index(name)]

    def get_static_covariate(self, name: str) -> FloatArray:
        """Return the last observed values (units,) of the static covariate `name`, NaN for a unit that has none."""
        values = self.get_column(name)
        rows = np.where(np.isnan(values), self.first_row[self.unit_index], np.arange(len(values)))
        return values[np.maximum.reduceat(rows, self.first_row)]

    def find_units(self, names: Sequence[str]) -> IntArray:
        """Return the indices of the units whose own name or machine name is in `names`, in that order.

        Raises:
            InputError: If a name matches no unit.
        """
        indices = [np.zeros(0, np.int64)]
        for name in names:
            matches = np.flatnonzero((self.names == name) | (self.machines == name))
            if not len(matches):
                examples = ", ".join(self.machines[:_MAX_EXAMPLE_COUNT])
                raise InputError(f'There is no unit "{name}". The first units are: {examples}.')
            indices.append(matches)
        return np.concatenate(indices)

    def find_latest_rows(self, unit_indices: IntArray, ages: NDArray[Any]) -> IntArray:
        """Return for each of `unit_indices` its last row at or before the age in `ages`, or else its first row."""
        # Complex numbers sort lexicographically, so this is a search over (unit, age) pairs.
        rows = np.searchsorted(self.unit_index + 1j * self.age, unit_indices + 1j * ages, "right") - 1
        return np.maximum(rows, self.first_row[unit_indices])

    def to_timedelta(self, durations: NDArray[Any]) -> NDArray[Any]:
        """Convert `durations` in `time_unit`, which must be a calendar unit, to `timedelta64[us]`."""
        return (durations * SECONDS_PER_TIME_UNIT[self.time_unit] * 1e6).round().astype("m8[us]")

    def compute_ages_at(self, time: Any) -> FloatArray:
        """Return the ages (units,) at `time`, a date or a number of the same kind as `Fleet.time`."""
        elapsed_time = time - self.time[self.last_row]
        if self.timestamps is not None:
            elapsed_time = elapsed_time / self.to_timedelta(np.ones(1))
        return self.age[self.last_row] + elapsed_time

    def select_rows(self, row_mask: BoolArray) -> Self:
        """Keep the rows in `row_mask`, and drop units that have none left. `end_age` and `failed` are unchanged."""
        lengths = np.bincount(self.unit_index[row_mask], minlength=len(self))
        return self._take(lengths > 0, row_mask, lengths[lengths > 0])

    def take_units(self, unit_indices: IntArray) -> Self:
        """Return the units at `unit_indices`, in that order. A repeated index gives a copy with the same name."""
        lengths = self.lengths[unit_indices]
        row_offsets = self.first_row[unit_indices] - (np.cumsum(lengths) - lengths)
        return self._take(unit_indices, np.arange(lengths.sum()) + row_offsets.repeat(lengths), lengths)

    def _take(self, units: NDArray[Any], rows: NDArray[Any], lengths: IntArray) -> Self:
        """Index the arrays of the units by `units`, and those of the rows by `rows`."""
        arrays: dict[str, Any] = {
            name: values[rows if name in _ROW_FIELDS else units]
            for name in (fleet_field.name for fleet_field in fields(self))
            if isinstance(values := getattr(self, name), np.ndarray)
        }
        arrays["lengths"] = lengths
        return replace(self, **arrays)

    def select_units(self, selection: ArrayLike) -> Self:
        """Keep the units in `selection`, an array of indices or a mask, in the fleet's own order."""
        unit_mask = np.zeros(len(self), bool)
        unit_mask[np.asarray(selection)] = True
        return self.select_rows(unit_mask[self.unit_index])

    def select_columns(self, columns: Sequence[str]) -> Self:
        """Keep `columns`, in the given order."""
        return replace(
            self,
            readings=self.readings[:, [self.columns.index(name) for name in columns]],
            columns=tuple(columns),
            static_covariates=tuple(name for name in self.static_covariates if name in columns),
            category_levels={name: levels for name, levels in self.category_levels.items() if name in columns},
        )

    def shift_ages(self, offset: float | FloatArray) -> Self:
        """Add `offset`, a number or (units,), to all ages."""
        offsets = np.broadcast_to(offset, len(self))
        return replace(
            self,
            age=self.age + offsets[self.unit_index],
            end_age=self.end_age + offsets,
            interval_start=None if self.interval_start is None else self.interval_start + offsets,
            failure_bounds=None if self.failure_bounds is None else self.failure_bounds + offsets[:, None],
        )

    def censor_at(self, ages: FloatArray) -> Self:
        """Return the fleet as it was known when each unit had reached its age in `ages` (units,)."""
        is_cut = self.end_age > ages
        known_ages = np.where(is_cut, np.minimum(self.last_working_age, ages), self.end_age)
        is_inspected = self.is_interval_censored
        inspection_rows = self.find_latest_rows(np.flatnonzero(is_inspected), self.last_working_age[is_inspected])
        if is_inspected.any() and np.array_equal(self.age[inspection_rows], self.last_working_age[is_inspected]):
            # The rows are the inspections. A failure after the last one is not yet known, so neither is survival.
            known_ages = np.where(is_cut, self.age[self.find_latest_rows(np.arange(len(self)), ages)], known_ages)
        interval_start = None if self.interval_start is None else np.minimum(self.last_working_age, known_ages)
        censored = replace(self, end_age=known_ages, failed=self.failed & ~is_cut, interval_start=interval_start)
        return censored.select_rows(self.age <= ages[self.unit_index])

    def split_lives(self, is_renewed: BoolArray, initial_age: float = 0.0) -> Self:
        """Begin a new life at `initial_age` in each row where `is_renewed` (rows,). The lives keep the unit's name."""
        if not is_renewed.any():
            return self
        first_row = np.flatnonzero(is_renewed | (self.row_in_unit == 0))
        source_unit = self.unit_index[first_row]
        lengths = np.diff(first_row, append=len(is_renewed))
        age = self.age - np.where(is_renewed[first_row], self.age[first_row] - initial_age, 0).repeat(lengths)
        is_latest = np.diff(source_unit, append=len(self)) > 0
        source_origin = AgeOrigin.KNOWN if self.age_origin is None else self.age_origin[source_unit]
        end_age = age[first_row + lengths - 1]
        interval_widths = (self.end_age - self.last_working_age)[source_unit] * is_latest
        interval_start = np.maximum(end_age - interval_widths, age[first_row])
        return replace(
            self,
            names=self.names[source_unit],
            lengths=lengths,
            end_age=end_age,
            failed=self.failed[source_unit] & is_latest,
            age=age,
            usage_counter=self.time.astype(float) if self.timestamps is None else None,
            machine_names=self.machines[source_unit],
            age_origin=np.where(is_renewed[first_row], AgeOrigin.RENEWED, source_origin),
            part_names=_index_optional(self.part_names, source_unit),
            ended=_index_optional(self.ended, source_unit),
            counts=_index_optional(self.counts, source_unit),
            interval_start=None if self.interval_start is None else interval_start,
        )

    def carry_rows_forward(self, rows: IntArray, delays: NDArray[Any]) -> tuple[Self, IntArray]:
        """Insert a later copy of each of `rows` (last observation carried forward).

        Args:
            rows: The indices of the rows to copy.
            delays: The time from each row to its copy, which must not pass the unit's next row. 0 adds no copy.

        Returns:
            The new fleet, and the index in it of each copy, or of the row itself where the delay is 0.
        """
        is_copied = delays > 0
        if not is_copied.any():
            return self, rows
        row_count = len(self.age)
        source_row = np.r_[np.arange(row_count), rows[is_copied]]
        delay = np.r_[np.zeros(row_count), delays[is_copied]]
        order = np.lexsort((delay, source_row))
        source_row = source_row[order]
        delay = delay[order]
        fleet = replace(
            self,
            lengths=np.bincount(self.unit_index[source_row]),
            age=self.age[source_row] + delay,
            readings=self.readings[source_row],
            timestamps=None if self.timestamps is None else self.timestamps[source_row] + self.to_timedelta(delay),
            usage_counter=None if self.usage_counter is None else self.usage_counter[source_row] + delay,
        )
        unsorted_index = np.where(is_copied, row_count + np.cumsum(is_copied) - 1, rows)
        return fleet, np.argsort(order)[unsorted_index]


@dataclass(frozen=True, eq=False)
class Dataset:
    """The result of a source's `load()`.

    Attributes:
        name: The name in reports and in metrics.json.
        fleet: The training units.
        test: The test units, if the publisher of the data defines them.
        simulated: Whether a simulator of this package generated the data, which every result then states.
        notes: Messages on what the reader used, excluded or assumed.
        table_schema: The column roles and formats with which to read a later table in the same way.
        issues: The data-quality issues of individual units in the input of a prediction.
    """

    name: str
    fleet: Fleet
    test: Fleet | None = None
    simulated: bool = False
    notes: list[str] = field(default_factory=list)
    table_schema: dict[str, Any] = field(default_factory=dict)
    issues: list[DataQualityIssue] = field(default_factory=list)

    @cached_property
    def fingerprint(self) -> str:
        """The SHA-256 digest of the loaded values, which is independent of file names and formats."""
        digest = hashlib.sha256()
        for fleet in filter(None, (self.fleet, self.test)):
            labels = [fleet.names.tolist(), fleet.machines.tolist(), fleet.columns, fleet.time_unit]
            digest.update(repr(labels).encode())
            for values in (fleet.lengths, fleet.end_age, fleet.failed, fleet.age, fleet.time, fleet.readings):
                digest.update(np.asarray(values).tobytes())
            for name, optional_values in (("counts", fleet.counts), ("interval_start", fleet.interval_start)):
                if optional_values is not None:
                    digest.update(name.encode() + optional_values.tobytes())
        return digest.hexdigest()

    @property
    def combined_fleet(self) -> Fleet:
        """The training units, followed by the test units."""
        return self.fleet if self.test is None else Fleet.concatenate([self.fleet, self.test])

    def select_latest_lives(self) -> Self:
        """Drop the lives that `Fleet.split_lives` ended."""
        names = self.fleet.names
        is_latest = np.append(names[1:] != names[:-1], True)
        return self if is_latest.all() else replace(self, fleet=self.fleet.select_units(is_latest))


def _index_optional(values: NDArray[Any] | None, index: NDArray[Any]) -> NDArray[Any] | None:
    return None if values is None else values[index]
