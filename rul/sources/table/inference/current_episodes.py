"""The episode that each machine in service is in, and whether that episode has failed or ended."""

from dataclasses import replace
from itertools import groupby

import numpy as np

from rul.core.array_types import BoolArray
from rul.core.data_quality import DataQualityIssue, Severity
from rul.core.errors import InputError
from rul.core.formatting import format_names
from rul.core.unit_issues import TableIssueCode, report_units
from rul.sources.table.episodes.fleet_builder import FleetBuilder
from rul.sources.table.episodes.segmentation import Episode
from rul.sources.table.events.event_log import Event
from rul.sources.table.machine_histories import MachineHistories
from rul.sources.table.parsing.times import Times, TimeValue, compute_elapsed_time, is_datetime
from rul.sources.table.sorted_rows import SortedRows, format_time, report_units_after_cutoff


def select_current_episodes(
    histories: MachineHistories, as_of: TimeValue | None
) -> tuple[FleetBuilder, list[DataQualityIssue]]:
    """Return the latest episode of each machine or part, and the issues of those episodes.

    An episode that began after the machine's last row gets a copy of that row at age 0. Without `as_of`, a change
    that is dated in the future is taken as scheduled, and is not applied.

    Raises:
        InputError: If no unit has a row since its last change.
    """
    sorted_rows = histories.sorted_rows
    episodes = []
    pending_times = []
    present_times = _estimate_present_times(sorted_rows)
    for (machine, _), group in groupby(histories.episodes, key=lambda episode: (episode.machine, episode.part)):
        history = list(group)
        pending_time = None
        while as_of is None and len(history) > 1:
            change = _get_unobserved_change(history[-1])
            if not change or change.time <= present_times[machine]:
                break
            pending_time = change.time
            history.pop()
        episodes.append(history[-1]._replace(end_event=None))
        pending_times.append(pending_time)
    padded_episodes = [episode._replace(start=min(episode.start, episode.stop - 1)) for episode in episodes]
    builder = replace(FleetBuilder.from_episodes(sorted_rows, padded_episodes, histories.time_unit), episodes=episodes)
    is_empty = find_episodes_without_rows(builder)
    has_failed = is_empty & [episode.follows_failure for episode in episodes]
    if (is_empty & ~has_failed).all():
        raise InputError(f"No unit has readings since its last change: {format_names(builder.fleet.machines)}.")
    ages = builder.fleet.age
    if ages.min() < 0:
        builder = builder.resample_rows(np.arange(len(ages)), ages.clip(min=0))
    issues = report_units(builder.fleet, is_empty & ~has_failed, TableIssueCode.NO_READINGS_SINCE_CHANGE)
    latest_time = sorted_rows.time.max()
    for name, time in zip(builder.fleet.names.tolist(), pending_times, strict=True):
        if time is not None:  # other units with later rows suggest that the change has been made
            severity = Severity.INFO if time > latest_time else Severity.CRITICAL
            issues.append(DataQualityIssue(TableIssueCode.PENDING_CHANGE, severity, name, value=format_time(time)))
    return builder.replace_fleet_fields(failed=has_failed), issues


def find_episodes_without_rows(builder: FleetBuilder) -> BoolArray:
    """Return (units,): the whole machines that have no row since their last logged failure or change."""
    return np.array([not episode.has_rows and not episode.part for episode in builder.episodes])


def select_episodes_at(histories: MachineHistories, as_of: TimeValue) -> FleetBuilder:
    """For dated lifetimes, return the episode that each machine was in at `as_of`, with one row at that date."""
    sorted_rows = histories.sorted_rows
    episode_by_machine = {
        episode.machine: episode._replace(end_event=None)
        for episode in histories.episodes
        if episode.has_rows and episode.start_event and episode.start_event.time <= as_of
    }
    episodes = list(episode_by_machine.values())
    later_names = [name for machine, name in enumerate(sorted_rows.machine_names) if machine not in episode_by_machine]
    histories.notes.extend(report_units_after_cutoff(later_names, len(episodes), as_of))
    builder = FleetBuilder.from_episodes(sorted_rows, episodes, histories.time_unit)
    ages = compute_elapsed_time(np.full(len(episodes), as_of), builder.origin_time, histories.time_unit)
    return builder.resample_rows(builder.fleet.last_row, ages).replace_fleet_fields(end_age=ages)


def check_ages(builder: FleetBuilder, histories: MachineHistories, age_column: str | None) -> list[DataQualityIssue]:
    """Report the units that may be older than their rows show. `age_column` names the usage counter, if any."""
    fleet = builder.fleet
    has_restarted = np.isin(fleet.machines, histories.sorted_rows.restarted_names)
    issues = report_units(fleet, has_restarted, TableIssueCode.COUNTER_RESTART)
    if age_column:
        has_no_origin = np.array([episode.start_event is None for episode in builder.episodes])
        issues += report_units(fleet, has_no_origin, TableIssueCode.MISSING_AGE, column=age_column)
    return issues


def find_retirements(
    builder: FleetBuilder, histories: MachineHistories, unit_column: str, is_flagged: BoolArray, as_of: TimeValue | None
) -> tuple[BoolArray, BoolArray]:
    """Return which units had failed by `as_of`, and which had ended. Both have shape (units,).

    Args:
        builder: The current episodes.
        histories: Their machines.
        unit_column: The table's column of machine names.
        is_flagged: For each row of the table, including those after `as_of`, whether it is marked as failed.
        as_of: The cutoff, if any.
    """
    fleet = builder.fleet
    sorted_rows = histories.sorted_rows
    last_rows = builder.source_rows[fleet.last_row]
    row_flags = np.logical_or.reduceat(is_flagged[sorted_rows.order], sorted_rows.group_starts)
    row_flags[last_rows[find_episodes_without_rows(builder)]] = False  # the row belongs to the previous episode
    end_times = sorted_rows.time[last_rows]
    has_end = np.zeros(len(fleet), bool)
    has_failed = row_flags[last_rows]
    if histories.end_times is not None:
        stated_ends = np.fmax.reduceat(histories.end_times[builder.source_rows], fleet.first_row)
        has_end = stated_ends >= builder.origin_time
        end_times = np.where(has_end, stated_ends, end_times)
        has_failed |= has_end & np.logical_or.reduceat(row_flags[builder.source_rows], fleet.first_row)
    if as_of is None:
        return fleet.failed | has_failed, has_end
    has_happened = end_times <= as_of
    # A flag that is set in all of a unit's rows dates the failure at the last one, which `as_of` may have cut off.
    is_flagged_throughout = np.logical_and.reduceat(row_flags[builder.source_rows], fleet.first_row)
    unit_codes = sorted_rows.table.encode_labels(unit_column)[1]
    later_codes = np.delete(unit_codes, sorted_rows.order)[np.delete(is_flagged, sorted_rows.order)]
    is_flagged_later = np.isin(unit_codes[sorted_rows.source_rows[last_rows]], later_codes)
    has_failed &= has_happened & ~(is_flagged_throughout & is_flagged_later & ~has_end)
    return fleet.failed | has_failed, has_end & has_happened


def _get_unobserved_change(episode: Episode) -> Event | None:
    """Return the change that begins `episode`, if no row follows it."""
    return None if episode.has_rows or episode.follows_failure else episode.start_event


def _estimate_present_times(sorted_rows: SortedRows) -> Times:
    """Return (machines,): the table's latest time. Numbers may be ages, so they end where the next row is due."""
    present_times = np.full(len(sorted_rows.machine_names), sorted_rows.time.max())
    intervals = sorted_rows.time_intervals
    if is_datetime(sorted_rows.time) or not len(intervals):
        return present_times
    return np.minimum(present_times, sorted_rows.time[sorted_rows.machine_bounds[1:] - 1] + np.median(intervals))
