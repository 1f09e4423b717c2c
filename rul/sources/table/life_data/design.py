"""The steps of training that apply a table's sampling design, as the options state it or the data show it."""

from typing import TypeVar

import numpy as np

from rul.core.errors import InputError
from rul.core.formatting import format_duration
from rul.sources.table.episodes.fleet_builder import FleetBuilder
from rul.sources.table.episodes.lifetime_table import set_follow_up, validate_lifetime_rows
from rul.sources.table.events.labels import read_failure_flags
from rul.sources.table.life_data.age_grid import AgeGrid, find_age_grid
from rul.sources.table.life_data.column_roles import DESCRIPTION_BY_OPTION, infer_column_roles
from rul.sources.table.life_data.entry import read_entry_ages
from rul.sources.table.life_data.inspections import (
    has_inspection_name,
    is_failure_found_at_reading,
    is_failure_rising_with_age,
)
from rul.sources.table.life_data.intervals import (
    apply_stated_intervals,
    censor_between_rows,
    censor_failures_at_zero,
    set_interval_starts,
)
from rul.sources.table.life_data.row_units import reject_histories
from rul.sources.table.machine_histories import MachineHistories
from rul.sources.table.parsing.columns import ParsedColumns
from rul.sources.table.parsing.reader import ROW_NUMBER_COLUMN
from rul.sources.table.training_options import TableOptions

OptionsT = TypeVar("OptionsT", bound=TableOptions)

_OVERRIDE_ADVICE = "If the failure ages are exact, give data.interval_censored=false."


def assign_columns(
    options: OptionsT, column_by_option: dict[str, str], table: ParsedColumns, notes: list[str]
) -> OptionsT:
    """Return `options` with the inferred `column_by_option`, and add a note on each column to `notes`."""
    table.load_raw_columns(list(column_by_option.values()))
    notes += [
        f'"{column}" was read as {DESCRIPTION_BY_OPTION[option]} (data.{option}). If it is not, name it in data.keep '
        "or data.ignore."
        for option, column in column_by_option.items()
    ]
    return options.model_copy(update=column_by_option)


def infer_design_columns(
    builder: FleetBuilder, histories: MachineHistories, options: OptionsT, has_lifetimes: bool
) -> OptionsT:
    """Return `options` with the columns of counts, entry ages and interval starts that the table evidently has.

    Raises:
        InputError: If a column is ambiguous, or a table without a unit column holds histories.
    """
    sorted_rows = histories.sorted_rows
    table = sorted_rows.table
    header = [*table.reader.header, *table.origins]
    open_options = [option for option in DESCRIPTION_BY_OPTION if not getattr(options, option)]
    columns = options.list_unassigned_columns(header)
    column_by_option = infer_column_roles(builder, histories, columns, open_options, has_lifetimes)
    if options.interval_censored is False and (column := column_by_option.get("interval_start")):
        raise InputError(f'data.interval_censored=false contradicts the column "{column}". Name it in data.ignore.')
    options = assign_columns(options, column_by_option, table, histories.notes)
    if options.unit == ROW_NUMBER_COLUMN and not (options.count or options.entry or options.interval_start):
        rows = sorted_rows.source_rows[builder.source_rows]
        reject_histories(table, rows, builder.fleet, options.list_candidate_columns(header))
    return options


def expand_lifetimes(builder: FleetBuilder, histories: MachineHistories, options: TableOptions) -> FleetBuilder:
    """Give each lifetime a row where its follow-up starts, and one at its end."""
    validate_lifetime_rows(builder, histories.sorted_rows, options)
    fleet = builder.fleet
    entry_ages = read_entry_ages(builder, histories, options.entry) if options.entry else np.zeros(len(fleet))
    entry = f'its entry in "{options.entry}"' if options.entry else "age 0"
    histories.notes.append(f"Each unit has one row, so this is a table of lifetimes, each observed from {entry}.")
    return set_follow_up(builder, entry_ages, fleet.end_age)


def apply_intervals(
    builder: FleetBuilder, histories: MachineHistories, options: TableOptions, has_lifetimes: bool
) -> FleetBuilder:
    """Set the interval of each failure whose age is not exact."""
    if stated := apply_stated_intervals(builder, histories, options.interval_start, options.outcome_columns):
        builder = stated
    elif options.interval_censored:
        builder = censor_between_rows(builder, has_entry_ages=bool(options.entry))
    elif options.interval_censored is None and options.needs_failures:
        builder = _infer_intervals(builder, histories, options, has_lifetimes)
    return censor_failures_at_zero(builder, histories.notes) if has_lifetimes else builder


def _infer_intervals(
    builder: FleetBuilder, histories: MachineHistories, options: TableOptions, has_lifetimes: bool
) -> FleetBuilder:
    fleet = builder.fleet
    has_logged_ends = any(episode.has_logged_outcome for episode in builder.episodes)
    if has_lifetimes or (fleet.lengths.max() <= 2 and not fleet.sensors and not has_logged_ends):
        grid = find_age_grid(fleet)
        # On a grid, a flag such as "found cracked" may also be that of periodic inspections.
        flag_columns = [] if grid else options.outcome_columns
        names = [name for name in flag_columns if has_inspection_name(name, is_flag=True)]
        names += [name for name in (options.time, options.ended) if name and has_inspection_name(name, is_flag=False)]
        if names and is_failure_rising_with_age(fleet):
            histories.notes.append(
                f'"{names[-1]}" suggests one inspection of each unit, so a failure happened at some time before it '
                f"(left-censored). {_OVERRIDE_ADVICE}"
            )
            return censor_between_rows(builder, has_entry_ages=True)
        return _apply_grid(builder, grid, histories.notes) if grid else builder
    if has_logged_ends or options.ended or not _is_flag_raised_at_end(builder, histories, options):
        return builder
    if not is_failure_found_at_reading(fleet):
        return builder
    histories.notes.append(
        "Failures fall on the schedule of the rows, so each happened at some time since the unit's previous row "
        f"(interval-censored). {_OVERRIDE_ADVICE}"
    )
    return censor_between_rows(builder, has_entry_ages=bool(options.entry))


def _is_flag_raised_at_end(builder: FleetBuilder, histories: MachineHistories, options: TableOptions) -> bool:
    """Return whether a flag marks the row of each failure. One in all rows says only that the last row preceded it."""
    fleet = builder.fleet
    sorted_rows = histories.sorted_rows
    previous_rows = builder.source_rows[fleet.last_row[fleet.failed & (fleet.lengths > 1)] - 1]
    table_rows = sorted_rows.source_rows[previous_rows]
    is_flagged = [
        read_failure_flags(sorted_rows.table, column, sorted_rows.order, not options.censored)[table_rows] == 1
        for column in options.outcome_columns
    ]
    return bool(is_flagged and len(table_rows) and np.any(is_flagged, axis=0).mean() < 0.5)


def _apply_grid(builder: FleetBuilder, grid: AgeGrid, notes: list[str]) -> FleetBuilder:
    fleet = builder.fleet
    if grid.step is None:
        finding = "Failures fall on a few inspection times, so each happened since the previous one"
    else:
        step = format_duration(float(f"{grid.step:.4g}"), fleet.time_unit)
        side = "after" if grid.is_rounded_down else "before"
        rounding = ", rounded down as those at age 0 show" if grid.is_rounded_down else ""
        finding = f"Failure ages are in steps of {step}{rounding}, so each failure happened in the step {side} its age"
    notes.append(f"{finding} (interval-censored). {_OVERRIDE_ADVICE}")
    if grid.is_rounded_down:
        builder = set_follow_up(builder, fleet.age[fleet.first_row], grid.end_ages)
    return set_interval_starts(builder, grid.start_ages)
