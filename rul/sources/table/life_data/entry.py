"""Left truncation: each unit's first row is at the age from which it was observed."""

import numpy as np

from rul.core.array_types import FloatArray
from rul.core.formatting import format_names
from rul.sources.table.episodes.fleet_builder import FleetBuilder
from rul.sources.table.life_data.ages import read_row_ages
from rul.sources.table.machine_histories import MachineHistories
from rul.sources.table.parsing.times import is_datetime


def drop_units_before_records(builder: FleetBuilder, histories: MachineHistories, column: str) -> FleetBuilder:
    """If `column` holds dates, drop the units that ended before them: a register has only some of those."""
    fleet = builder.fleet
    if fleet.timestamps is None or not is_datetime(histories.parse_times(column)):
        return builder
    ends_early = np.fmin.reduceat(read_row_ages(builder, histories, column), fleet.first_row) > fleet.end_age
    if not ends_early.any() or ends_early.all():
        return builder
    names = format_names(fleet.names[ends_early])
    histories.notes.append(f'Units excluded, which ended before their date in "{column}": {names}.')
    return builder.select_rows(~ends_early[fleet.unit_index])


def read_entry_ages(builder: FleetBuilder, histories: MachineHistories, column: str) -> FloatArray:
    """Return (units,): the lowest age in each unit's cells of `column`, or 0 if they are empty.

    An entry after the unit's end is a validation error. A failure at the entry age itself came within the rounding
    of the ages, so the entry is moved back by half of their resolution.
    """
    fleet = builder.fleet
    entry_ages = np.nan_to_num(np.fmin.reduceat(read_row_ages(builder, histories, column), fleet.first_row))
    late_rows = builder.source_rows[fleet.last_row[entry_ages > fleet.end_age]]
    problem = 'which is after the end of unit "{unit}". Observation must begin before a unit fails or is censored.'
    histories.sorted_rows.add_validation_error(late_rows, column, problem)
    entry_ages = np.minimum(entry_ages, fleet.end_age)
    fails_at_entry = fleet.failed & (entry_ages == fleet.end_age) & (entry_ages > 0)
    if fails_at_entry.any():
        resolution = np.diff(np.unique(np.r_[0, entry_ages, fleet.end_age].astype(np.float32))).min()
        entry_ages[fails_at_entry] -= resolution / 2
        histories.notes.append(
            f'Rows that fail at their age in "{column}", and count as observed for {resolution / 2:.3g} '
            f"{fleet.time_unit}: {fails_at_entry.sum():,}."
        )
    return entry_ages


def start_at_entry(builder: FleetBuilder, entry_ages: FloatArray) -> FleetBuilder:
    """Begin each history at its age in `entry_ages` (units,). A row that is added has no sensor values."""
    fleet = builder.fleet
    entry_rows = fleet.find_latest_rows(np.arange(len(fleet)), entry_ages)
    later_rows = np.flatnonzero(fleet.age > entry_ages[fleet.unit_index])
    rows = np.r_[entry_rows, later_rows]
    ages = np.r_[entry_ages, fleet.age[later_rows]]
    order = np.lexsort((ages, fleet.unit_index[rows]))
    builder = builder.resample_rows(rows[order], ages[order])
    precedes_reading = ages[order] < fleet.age[rows[order]]
    builder.fleet.readings[np.ix_(precedes_reading, np.isin(fleet.columns, fleet.sensors))] = np.nan
    return builder
