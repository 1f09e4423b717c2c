"""A fleet under construction, which still maps its units to episodes and its rows to those of the table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.fleet import AgeOrigin, Fleet
from rul.sources.table.episodes.segmentation import Episode
from rul.sources.table.parsing.times import Times, compute_elapsed_time, is_datetime, shift_times
from rul.sources.table.sorted_rows import SortedRows


@dataclass(frozen=True)
class FleetBuilder:
    """A fleet with one unit for each episode. Every method returns a new builder."""

    fleet: Fleet
    source_rows: IntArray  # (rows,) index in `SortedRows`
    episodes: list[Episode]  # one for each unit
    origin_time: Times  # (units,) the time at which the age is 0
    is_ongoing: BoolArray  # (units,) whether nothing says that the life has ended
    failed_by_cause: Mapping[str, BoolArray] = field(default_factory=dict)  # (units,) each

    @classmethod
    def from_episodes(cls, sorted_rows: SortedRows, episodes: list[Episode], time_unit: str) -> Self:
        """Return a fleet without columns, with ages in `time_unit`. Every one of `episodes` must have a row."""
        times = sorted_rows.time
        has_dates = is_datetime(times)
        machines, starts, stops = np.array([(episode.machine, episode.start, episode.stop) for episode in episodes]).T
        lengths = stops - starts
        rows = _concatenate_ranges(starts, lengths)
        origin_times = times[starts] if has_dates else np.zeros(len(episodes))
        end_times = times[stops - 1]
        for unit, episode in enumerate(episodes):
            if episode.start_event:
                origin_times[unit] = episode.start_event.time
            if episode.end_event and not episode.ends_with_installation:
                end_times[unit] = episode.end_event.time
        machine_names = np.array(sorted_rows.machine_names)[machines]
        parts = [episode.part for episode in episodes]
        names = build_unit_names(machine_names.tolist(), parts)
        age_origin = None
        if has_dates:
            age_origin = np.array(
                [AgeOrigin.KNOWN if episode.start_event else AgeOrigin.ASSUMED for episode in episodes]
            )
        fleet = Fleet(
            names=names,
            lengths=lengths,
            end_age=compute_elapsed_time(end_times, origin_times, time_unit),
            failed=np.array([episode.failed for episode in episodes]),
            age=compute_elapsed_time(times[rows], np.repeat(origin_times, lengths), time_unit),
            readings=np.empty((len(rows), 0)),
            columns=(),
            time_unit=time_unit,
            timestamps=times[rows] if has_dates else None,
            usage_counter=times[rows] if not has_dates and origin_times.any() else None,
            machine_names=machine_names if (names != machine_names).any() else None,
            age_origin=age_origin,
            part_names=np.array(parts) if any(parts) else None,
        )
        return cls(fleet, rows, episodes, origin_times, np.array([episode.end_event is None for episode in episodes]))

    @cached_property
    def machine_index(self) -> IntArray:
        """(units,): the index in `SortedRows.machine_names`."""
        return np.array([episode.machine for episode in self.episodes], np.int64)

    def replace_fleet_fields(self, **fields: Any) -> Self:
        """Replace `fields` of the fleet, which must keep its units and rows."""
        return replace(self, fleet=replace(self.fleet, **fields))

    def select_rows(self, row_mask: BoolArray) -> Self:
        """Keep the rows in `row_mask`, and drop the units that are left without one."""
        if row_mask.all():
            return self
        units = np.unique(self.fleet.unit_index[row_mask])
        return type(self)(
            fleet=self.fleet.select_rows(row_mask),
            source_rows=self.source_rows[row_mask],
            episodes=[self.episodes[unit] for unit in units],
            origin_time=self.origin_time[units],
            is_ongoing=self.is_ongoing[units],
            failed_by_cause={cause: failed[units] for cause, failed in self.failed_by_cause.items()},
        )

    def resample_rows(self, row_indices: IntArray, ages: FloatArray) -> Self:
        """Replace the rows by copies of `row_indices` at `ages`. Every unit must keep at least one row."""
        fleet = self.fleet
        lengths = np.bincount(fleet.unit_index[row_indices])
        delays = ages - fleet.age[row_indices]
        timestamps = None
        if fleet.timestamps is not None:
            timestamps = shift_times(fleet.timestamps[row_indices], delays, fleet.time_unit)
        resampled = replace(
            fleet,
            lengths=lengths,
            end_age=np.maximum(fleet.end_age, ages[np.cumsum(lengths) - 1]),
            age=ages,
            readings=fleet.readings[row_indices],
            timestamps=timestamps,
            usage_counter=None if fleet.usage_counter is None else fleet.usage_counter[row_indices] + delays,
        )
        return replace(self, fleet=resampled, source_rows=self.source_rows[row_indices])


def expand_by_cause(fleet: Fleet, failed_by_cause: Mapping[str, BoolArray]) -> Fleet:
    """Return a unit for each unit of `fleet` and each cause. A failure by another cause censors it."""
    units = np.repeat(np.arange(len(fleet)), len(failed_by_cause))
    causes = list(failed_by_cause) * len(fleet)
    rows = _concatenate_ranges(fleet.first_row[units], fleet.lengths[units])
    failed = np.column_stack(list(failed_by_cause.values())).ravel()
    end_age = fleet.end_age[units]
    interval_start = None
    if fleet.interval_start is not None:  # a failure within an interval censors the other causes at its midpoint
        end_age = np.where(failed, end_age, (fleet.interval_start[units] + end_age) / 2)
        interval_start = np.where(failed, fleet.interval_start[units], end_age)
    expanded = replace(
        fleet,
        names=build_unit_names(fleet.machines[units].tolist(), causes),
        lengths=fleet.lengths[units],
        end_age=end_age,
        failed=failed,
        age=fleet.age[rows],
        readings=fleet.readings[rows],
        timestamps=None if fleet.timestamps is None else fleet.timestamps[rows],
        usage_counter=None if fleet.usage_counter is None else fleet.usage_counter[rows],
        machine_names=fleet.machines[units],
        age_origin=None if fleet.age_origin is None else fleet.age_origin[units],
        part_names=np.array(causes),
        ended=None if fleet.ended is None else fleet.ended[units],
        counts=None if fleet.counts is None else fleet.counts[units],
        interval_start=interval_start,
    )
    return expanded if interval_start is None else expanded.select_rows(expanded.remaining_life >= 0)


def get_last_observed(values: FloatArray, fleet: Fleet) -> FloatArray:
    """Return (units,): each unit's last entry of `values` (rows,) that is not NaN, or NaN if it has none."""
    rows = np.where(np.isnan(values), fleet.first_row[fleet.unit_index], np.arange(len(values)))
    return values[np.maximum.reduceat(rows, fleet.first_row)]


def allocate_readings(row_count: int, column_count: int) -> FloatArray:
    """Return an uninitialized column-major array, whose memory is committed only as each column is filled."""
    return np.empty((row_count, column_count), order="F")


def build_unit_names(machine_names: Sequence[str], parts: Sequence[str]) -> NDArray[np.str_]:
    """Return a unique name for each unit, from the names of its machine and its part, which may be empty."""
    names = pd.Series([f"{name} {part}" if part else name for name, part in zip(machine_names, parts, strict=True)])
    is_repeated = names.duplicated(keep=False)
    if is_repeated.any():
        life_numbers = names.groupby(names).cumcount() + 1
        names = names.mask(is_repeated, names + " (life " + life_numbers.astype(str) + ")")
    return np.array(names.tolist())


def _concatenate_ranges(starts: IntArray, lengths: IntArray) -> IntArray:
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
