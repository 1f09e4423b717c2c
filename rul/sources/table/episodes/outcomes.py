"""Outcomes that columns of the table give: whether each unit failed or was censored, when, and of what cause."""

from dataclasses import replace

import numpy as np

from rul.core.array_types import BoolArray, FloatArray
from rul.core.errors import InputError
from rul.core.formatting import format_names
from rul.sources.table.covariates.categories import read_levels
from rul.sources.table.episodes.fleet_builder import FleetBuilder, get_last_observed
from rul.sources.table.episodes.lifetime_table import is_lifetime_table
from rul.sources.table.episodes.segmentation import Episode
from rul.sources.table.events.labels import EventType, read_failure_flags, validate_flag_name
from rul.sources.table.machine_histories import MachineHistories
from rul.sources.table.parsing import limits
from rul.sources.table.parsing.names import get_natural_sort_key, normalize_category
from rul.sources.table.parsing.times import compute_elapsed_time
from rul.sources.table.sorted_rows import SortedRows

_UNKNOWN_CAUSE = "unknown"


def apply_failure_flags(
    builder: FleetBuilder, histories: MachineHistories, columns: list[str], has_event_logs: bool
) -> FleetBuilder:
    """Mark as failed the units whose last row is true in one of `columns`. Several columns are one cause each.

    If `has_event_logs`, the flags apply only to units whose outcome the log does not give.
    """
    failed_by_cause = {}
    for column in columns:
        flags = _read_row_flags(builder, histories.sorted_rows, column, true_means_failed=True)
        failed_by_cause[column] = _find_failed_units(builder, histories, column, flags, has_event_logs)
    builder = mark_failed(builder, np.any(list(failed_by_cause.values()), axis=0))
    return replace(builder, failed_by_cause=failed_by_cause) if len(failed_by_cause) > 1 else builder


def apply_censored_flag(
    builder: FleetBuilder, histories: MachineHistories, column: str, has_event_logs: bool
) -> FleetBuilder:
    """Mark as failed the units whose last row is not censored according to `column`.

    If `has_event_logs`, the flag applies only to units whose outcome the log does not give.
    """
    fleet = builder.fleet
    flags = _read_row_flags(builder, histories.sorted_rows, column, true_means_failed=False)
    if not (flags == 1).any():  # only censored units are marked, as by "x" among empty cells
        is_marked = np.logical_or.reduceat(flags == 0, fleet.first_row)
        flags[fleet.last_row] = np.where(is_marked, flags[fleet.last_row], 1)
    # A flag that marks the time of censoring is false in all earlier rows. Those rows are not failures.
    censoring_age = np.minimum.reduceat(np.where(flags == 0, fleet.age, np.inf), fleet.first_row)
    is_censored = flags[fleet.last_row] == 0
    flags[is_censored[fleet.unit_index] & (fleet.age < censoring_age[fleet.unit_index])] = 0
    return mark_failed(builder, _find_failed_units(builder, histories, column, flags, has_event_logs))


def mark_failed(builder: FleetBuilder, unit_mask: BoolArray) -> FleetBuilder:
    """Mark the units in `unit_mask` as failed at their last rows."""
    fleet = builder.fleet
    end_age = np.where(unit_mask, fleet.age[fleet.last_row], fleet.end_age)
    fleet = replace(fleet, failed=fleet.failed | unit_mask, end_age=end_age)
    return replace(builder, fleet=fleet, is_ongoing=builder.is_ongoing & ~unit_mask)


def apply_end_times(builder: FleetBuilder, histories: MachineHistories, column: str, is_failure: bool) -> FleetBuilder:
    """End each unit at its time in `histories.end_times`, unless the log ends it earlier, and drop later rows.

    Args:
        builder: The units.
        histories: Their machines, with end times. Contradictory times are recorded as validation errors.
        column: The column from which the end times were parsed.
        is_failure: Whether every end is a failure. Otherwise the failure flags decide.
    """
    assert histories.end_times is not None
    fleet = builder.fleet
    rows = builder.source_rows
    sorted_rows = histories.sorted_rows
    row_end_ages = compute_elapsed_time(
        histories.end_times[rows], builder.origin_time[fleet.unit_index], fleet.time_unit
    )
    stated_end_age = get_last_observed(row_end_ages, fleet)
    problem = 'but unit "{unit}" has another end in a later row. Tell its lives apart with data.installed=...'
    sorted_rows.add_validation_error(rows[np.abs(row_end_ages - stated_end_age[fleet.unit_index]) > 0], column, problem)
    starts_new = [
        not episode.start_event or episode.start_event.event_type is EventType.INSTALLATION
        for episode in builder.episodes
    ]
    problem = 'which is before unit "{unit}" was new.'
    sorted_rows.add_validation_error(rows[fleet.last_row[(stated_end_age < 0) & starts_new]], column, problem)

    lacks_logged_end = np.array(
        [not episode.end_event or episode.ends_with_installation for episode in builder.episodes]
    )
    uses_stated_end = ~np.isnan(stated_end_age) & (lacks_logged_end | (stated_end_age < fleet.end_age))
    failed = np.where(uses_stated_end, (fleet.failed & lacks_logged_end) | is_failure, fleet.failed)
    end_age = np.where(uses_stated_end, stated_end_age, fleet.end_age)
    fleet = replace(fleet, end_age=end_age, failed=failed)
    builder = replace(builder, fleet=fleet, is_ongoing=builder.is_ongoing & ~uses_stated_end)
    if is_lifetime_table(builder):  # its time column may hold the date of the export
        return builder.resample_rows(np.arange(len(rows)), np.minimum(fleet.age, end_age[fleet.unit_index]))
    is_after_end = fleet.remaining_life < 0
    if is_after_end.any() and not histories.event_log.is_log_only:
        names = format_names(fleet.names[np.unique(fleet.unit_index[is_after_end])])
        histories.notes.append(f'Rows after the time in "{column}" were excluded: {is_after_end.sum():,}, of {names}.')
    return builder.select_rows(~is_after_end)


def get_logged_cause(episode: Episode) -> str:
    """Return the cause that the log gives for the end of `episode`, or "unknown"."""
    return (episode.end_event and episode.end_event.part) or _UNKNOWN_CAUSE


def assign_causes(builder: FleetBuilder, sorted_rows: SortedRows, column: str | None) -> FleetBuilder:
    """Fill `failed_by_cause` from the table's `column` or, if that is None, from the log.

    Raises:
        InputError: If there are more than `limits.MAX_LEVEL_COUNT` causes.
    """
    fleet = builder.fleet
    if column:
        levels, level_indices = read_levels(sorted_rows, column)
        label_by_level = {normalize_category(text): text for text in sorted(sorted_rows.table.encode_labels(column)[0])}
        unit_levels = np.nan_to_num(get_last_observed(level_indices[builder.source_rows], fleet), nan=-1).astype(int)
        unit_causes = np.array([*(label_by_level[level] for level in levels), _UNKNOWN_CAUSE])[unit_levels]
    else:
        unit_causes = np.array([get_logged_cause(episode) for episode in builder.episodes])
    causes = sorted(set(unit_causes[fleet.failed].tolist()), key=get_natural_sort_key)
    if len(causes) > limits.MAX_LEVEL_COUNT:
        raise InputError(f"data.cause names {len(causes):,} causes; the limit is {limits.MAX_LEVEL_COUNT}. Group them.")
    return replace(builder, failed_by_cause={cause: fleet.failed & (unit_causes == cause) for cause in causes})


def _read_row_flags(builder: FleetBuilder, sorted_rows: SortedRows, column: str, true_means_failed: bool) -> FloatArray:
    """Return 1 for each row of `builder` that says failed, 0 for one that says censored, and NaN for an empty one."""
    validate_flag_name(sorted_rows.table, column, true_means_failed)
    flags = read_failure_flags(sorted_rows.table, column, sorted_rows.order, true_means_failed)
    return sorted_rows.aggregate_column(column, flags, is_discrete=True)[builder.source_rows]


def _find_failed_units(
    builder: FleetBuilder, histories: MachineHistories, column: str, flags: FloatArray, has_event_logs: bool
) -> BoolArray:
    fleet = builder.fleet
    rows = builder.source_rows
    failed = flags[fleet.last_row] == 1
    if not has_event_logs:
        if histories.end_times is not None:  # the flag need not be in the last row, which may follow the end
            has_ended = np.logical_or.reduceat(~np.isnan(histories.end_times[rows]), fleet.first_row)
            failed |= has_ended & np.logical_or.reduceat(flags == 1, fleet.first_row)
        problem = (
            'but unit "{unit}" is not marked as failed in its last row. '
            "If it was repaired and ran on, give the failures as a log, with data.failures=..."
        )
        histories.sorted_rows.add_validation_error(rows[(flags == 1) & ~failed[fleet.unit_index]], column, problem)
        lacks_outcome = np.isnan(flags[fleet.last_row]) & ~failed & (flags == 0).any()
        problem = 'so it is not known whether unit "{unit}" failed.'
        histories.sorted_rows.add_validation_error(rows[fleet.last_row[lacks_outcome]], column, problem)
    return failed & np.array([not episode.has_logged_outcome for episode in builder.episodes])
