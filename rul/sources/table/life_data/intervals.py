"""Censoring intervals that the table or its options state."""

import numpy as np

from rul.core.array_types import BoolArray, FloatArray
from rul.sources.table.episodes.fleet_builder import FleetBuilder
from rul.sources.table.episodes.lifetime_table import set_follow_up
from rul.sources.table.events.labels import CensoringType, read_censoring_types
from rul.sources.table.life_data.ages import read_row_ages
from rul.sources.table.life_data.entry import start_at_entry
from rul.sources.table.machine_histories import MachineHistories
from rul.sources.table.parsing import limits


def set_interval_starts(builder: FleetBuilder, start_ages: FloatArray) -> FleetBuilder:
    """Set `Fleet.interval_start` of the failed units to `start_ages` (units,), but not before their entry."""
    fleet = builder.fleet
    start_ages = np.where(fleet.failed, start_ages.clip(fleet.age[fleet.first_row], fleet.end_age), fleet.end_age)
    return builder.replace_fleet_fields(interval_start=start_ages if (start_ages < fleet.end_age).any() else None)


def find_previous_ages(builder: FleetBuilder) -> FloatArray:
    """Return (units,): the age of each unit's last row before its end, or 0 if it has none."""
    fleet = builder.fleet
    return np.maximum.reduceat(np.where(fleet.remaining_life > 0, fleet.age, 0), fleet.first_row)


def censor_between_rows(builder: FleetBuilder, has_entry_ages: bool) -> FleetBuilder:
    """Censor each failure to the interval since the unit's previous row, or since age 0 if it has none.

    A first inspection covers the time from age 0, for the units that pass it as for those that fail it. Units whose
    first row is later than any inspection interval entered late, unless such units are also found failed there.
    """
    fleet = builder.fleet
    first_ages = fleet.age[fleet.first_row]
    if first_ages.any() and not has_entry_ages:
        is_found_failed = fleet.failed & (first_ages == fleet.end_age)
        is_late = first_ages > fleet.reading_intervals.max(initial=0)
        if np.sum(is_found_failed & is_late) > limits.MAX_INCONSISTENT_FRACTION * is_late.sum():
            is_late[:] = False
        if is_found_failed.any() or not fleet.sensors:
            builder = start_at_entry(builder, np.where(is_late & ~is_found_failed, first_ages, 0))
    return set_interval_starts(builder, find_previous_ages(builder))


def apply_stated_intervals(
    builder: FleetBuilder, histories: MachineHistories, start_column: str | None, flag_columns: list[str]
) -> FleetBuilder | None:
    """Apply the ages in `start_column`, and labels such as "left censored" in `flag_columns`.

    A failure without a start is left-censored, unless its label says that it is exact.

    Returns:
        The builder with its intervals, or None if the table states none.

    Raises:
        InputError: If an interval ends before its start, or a row labelled as an interval has no start.
    """
    fleet = builder.fleet
    table = histories.sorted_rows.table
    last_rows = histories.sorted_rows.source_rows[builder.source_rows[fleet.last_row]]
    censoring_types = read_censoring_types(table, flag_columns)[last_rows]
    is_left = censoring_types == CensoringType.LEFT
    is_interval = censoring_types == CensoringType.INTERVAL
    if not (start_column or is_left.any() or is_interval.any()):
        return None
    start_ages = np.full(len(fleet), np.nan)
    if start_column:
        start_ages = read_row_ages(builder, histories, start_column)[fleet.last_row]

    def reject_units(is_invalid: BoolArray, column: str, problem: str) -> None:
        if is_invalid.any():
            raise table.build_error(column, last_rows[is_invalid].min(), problem)

    if start_column:
        problem = ", which is after the row's end. data.time names the end of the interval."
        reject_units(start_ages > fleet.end_age, start_column, problem)
        has_open_end = histories.is_open_ended[last_rows]
        reject_units(fleet.failed & has_open_end, start_column, ", and is marked as failed, but has no end age.")
        if fleet.lengths.max() <= 2 and has_open_end.any():  # a register censors at its latest date otherwise
            end_ages = np.where(has_open_end, start_ages, fleet.end_age)
            builder = set_follow_up(builder, np.minimum(fleet.age[fleet.first_row], end_ages), end_ages)
    if flag_columns:
        problem = ", but no start of the interval. Give those in the column that data.interval_start names."
        reject_units(is_interval & np.isnan(start_ages), flag_columns[0], problem)
    is_exact = censoring_types == CensoringType.EXACT
    if is_left.any() or is_interval.any():  # beside these labels, a plain "failed" is exact
        is_exact = ~is_left & ~is_interval
    start_ages = np.where(np.isnan(start_ages) & is_exact, fleet.end_age, np.nan_to_num(start_ages))
    return set_interval_starts(builder, np.where(is_left, 0, start_ages))


def censor_failures_at_zero(builder: FleetBuilder, notes: list[str]) -> FleetBuilder:
    """In a table of lifetimes, left-censor failures at age 0, which have no density, at the lowest positive age."""
    fleet = builder.fleet
    is_at_zero = fleet.failed & (fleet.end_age == 0)
    if not is_at_zero.any() or not fleet.end_age.any():
        return builder
    lowest_age = fleet.end_age[fleet.end_age > 0].min()
    notes.append(f"Rows that fail at age 0 count as failed by {lowest_age:g} {fleet.time_unit}: {is_at_zero.sum():,}.")
    start_ages = fleet.end_age if fleet.interval_start is None else fleet.interval_start
    builder = set_follow_up(builder, fleet.age[fleet.first_row], np.where(is_at_zero, lowest_age, fleet.end_age))
    return set_interval_starts(builder, start_ages)
