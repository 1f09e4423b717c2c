"""Episodes that a log starts and ends between two readings, so that the table has no row of them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.fleet import AgeOrigin, Fleet
from rul.sources.table.episodes.fleet_builder import FleetBuilder, build_unit_names
from rul.sources.table.episodes.outcomes import get_logged_cause
from rul.sources.table.episodes.segmentation import MAX_REPAIR_STOP_FRACTION, Episode
from rul.sources.table.events.labels import EventType
from rul.sources.table.machine_histories import MachineHistories
from rul.sources.table.parsing.names import get_natural_sort_key
from rul.sources.table.parsing.times import compute_elapsed_time


def add_unobserved_episodes(builder: FleetBuilder, histories: MachineHistories) -> FleetBuilder:
    """Return `builder` with the episodes of `histories` that have no row, but lie between two rows of their machine.

    A unit is at risk from its first row. If only the short episodes were at risk from age 0, early failures would seem
    far too common. So every episode that begins between two rows gets a row at age 0, without readings.
    """
    fleet = builder.fleet
    time = histories.sorted_rows.time
    # The first and last row of each machine that remain; an empty range for a machine that was excluded.
    first_rows = np.full(len(histories.sorted_rows.machine_names), len(time) - 1)
    last_rows = np.zeros_like(first_rows)
    np.minimum.at(first_rows, builder.machine_index, builder.source_rows[fleet.first_row])
    np.maximum.at(last_rows, builder.machine_index, builder.source_rows[fleet.last_row])
    start_times = time[first_rows]
    end_times = time[last_rows]

    def is_unobserved(episode: Episode) -> bool:
        if episode.has_rows or not episode.start_event or not episode.end_event:
            return False
        is_inside = (
            start_times[episode.machine]
            <= episode.start_event.time
            < episode.end_event.time
            <= end_times[episode.machine]
        )
        is_kept = first_rows[episode.machine] < last_rows[episode.machine]
        return bool(is_inside and is_kept and not episode.ends_with_installation)

    new_episodes = _remove_repair_stops(list(filter(is_unobserved, histories.episodes)), fleet)
    if not new_episodes:
        return builder
    histories.notes.append(
        f"Lives that began and ended between two readings, and are used without sensor values: {len(new_episodes):,}, "
        f"of which {sum(episode.failed for episode in new_episodes):,} failed."
    )
    start_units = np.flatnonzero(
        (fleet.age[fleet.first_row] > 0) & (builder.origin_time >= start_times[builder.machine_index])
    )
    return _insert_episodes(builder, new_episodes, start_units, histories.event_log.parts)


def count_unused_failures(builder: FleetBuilder, histories: MachineHistories) -> int:
    """Return how many failures in the logs of the table's machines end no unit of `builder`."""
    logged_count = sum(
        event.event_type is EventType.FAILURE for events in histories.event_log.events.values() for event in events
    )
    return logged_count - int((builder.fleet.failed & [episode.failed for episode in builder.episodes]).sum())


def _remove_repair_stops(episodes: list[Episode], fleet: Fleet) -> list[Episode]:
    """Return `episodes` without those from a failure to a repair, unless the machine must have run again between."""
    durations = _compute_durations(episodes, fleet.time_unit)
    lifetimes = np.r_[fleet.end_age[fleet.failed], durations[np.array([episode.failed for episode in episodes], bool)]]
    max_stop_duration = MAX_REPAIR_STOP_FRACTION * np.median(lifetimes) if len(lifetimes) else np.inf
    return [
        episode
        for episode, duration in zip(episodes, durations, strict=True)
        if not episode.is_failure_to_repair or duration > max_stop_duration
    ]


def _compute_durations(episodes: list[Episode], time_unit: str) -> FloatArray:
    """Return the time from the start event to the end event of each episode, in `time_unit`."""
    times = np.array(
        [
            (episode.start_event.time, episode.end_event.time)
            for episode in episodes
            if episode.start_event and episode.end_event
        ]
    )
    return compute_elapsed_time(times[:, 1], times[:, 0], time_unit) if episodes else np.zeros(0)


def _insert_episodes(
    builder: FleetBuilder, new_episodes: list[Episode], start_units: IntArray, parts: list[str]
) -> FleetBuilder:
    """Return `builder` with a unit for each of `new_episodes`, and a row at age 0 for those and for `start_units`."""
    fleet = builder.fleet
    episodes = [*builder.episodes, *new_episodes]
    machines = np.array([episode.machine for episode in episodes])
    origin_times = np.r_[
        builder.origin_time, [episode.start_event.time for episode in new_episodes if episode.start_event]
    ]
    part_indices = np.array([parts.index(episode.part) if episode.part else 0 for episode in episodes])
    unit_order = np.lexsort((origin_times, part_indices, machines))

    # An added unit copies the static covariates of its machine's preceding unit, or else of the following one.
    originals = pd.Series(np.where(unit_order < len(fleet), unit_order, np.nan))
    originals = originals.groupby(machines[unit_order]).ffill().groupby(machines[unit_order]).bfill()
    templates = originals.to_numpy(np.int64)
    unit_indices = np.argsort(unit_order)
    new_row_units = unit_indices[np.r_[start_units, len(fleet) : len(episodes)]]

    row_units = np.r_[unit_indices[fleet.unit_index], new_row_units]
    ages = np.r_[fleet.age, np.zeros(len(new_row_units))]
    times = np.r_[fleet.time, origin_times[unit_order][new_row_units]]
    row_order = np.lexsort((ages, row_units))
    source_rows = np.r_[np.arange(len(fleet.age)), fleet.first_row[templates[new_row_units]]][row_order]
    readings = fleet.readings[source_rows]
    readings[np.ix_(row_order >= len(fleet.age), ~np.isin(fleet.columns, fleet.static_covariates))] = np.nan

    episodes = [episodes[index] for index in unit_order]
    machine_names = fleet.machines[templates]
    part_names = [episode.part for episode in episodes]
    extended = replace(
        fleet,
        names=build_unit_names(machine_names.tolist(), part_names),
        lengths=np.bincount(row_units),
        end_age=np.r_[fleet.end_age, _compute_durations(new_episodes, fleet.time_unit)][unit_order],
        failed=np.r_[fleet.failed, [episode.failed for episode in new_episodes]][unit_order],
        age=ages[row_order],
        readings=readings,
        timestamps=None if fleet.timestamps is None else times[row_order],
        usage_counter=times[row_order] if fleet.timestamps is None else None,
        machine_names=machine_names,
        age_origin=None
        if fleet.age_origin is None
        else np.r_[fleet.age_origin, [AgeOrigin.KNOWN] * len(new_episodes)][unit_order],
        part_names=np.array(part_names) if parts else None,
    )
    is_ongoing = np.r_[builder.is_ongoing, np.zeros(len(new_episodes), bool)][unit_order]
    causes = {cause: failed[unit_order] for cause, failed in _extend_causes(builder, new_episodes).items()}
    return FleetBuilder(
        extended, builder.source_rows[source_rows], episodes, origin_times[unit_order], is_ongoing, causes
    )


def _extend_causes(builder: FleetBuilder, new_episodes: list[Episode]) -> dict[str, BoolArray]:
    """Return, for each cause, which of the units of `builder` and then of `new_episodes` failed of it."""
    if not builder.failed_by_cause:
        return {}
    added_causes = np.array([get_logged_cause(episode) if episode.failed else "" for episode in new_episodes])
    no_failures = np.zeros(len(builder.fleet), bool)
    causes = sorted({*builder.failed_by_cause, *added_causes.tolist()} - {""}, key=get_natural_sort_key)
    return {cause: np.r_[builder.failed_by_cause.get(cause, no_failures), added_causes == cause] for cause in causes}
