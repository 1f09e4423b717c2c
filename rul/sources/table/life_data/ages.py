"""Columns that give an age of each unit, as a number or as a date."""

import numpy as np

from rul.core.array_types import FloatArray
from rul.core.errors import InputError
from rul.sources.table.episodes.fleet_builder import FleetBuilder
from rul.sources.table.machine_histories import MachineHistories
from rul.sources.table.parsing.times import compute_elapsed_time, is_datetime


def read_row_ages(builder: FleetBuilder, histories: MachineHistories, column: str) -> FloatArray:
    """Return (rows,): the age that `column` states in each row of `builder`, NaN for an empty cell.

    Numbers are ages, unless most exceed the unit's end age, as calendar years do beside a year of installation. A time
    before the installation is age 0.

    Raises:
        InputError: If a cell is neither a time nor empty, an age is negative, or only `column` holds dates.
    """
    fleet = builder.fleet
    sorted_rows = histories.sorted_rows
    table = sorted_rows.table
    table_rows = sorted_rows.source_rows[builder.source_rows]
    times = histories.parse_times(column)[table_rows]
    origin_times = builder.origin_time[fleet.unit_index]
    if is_datetime(times):
        if fleet.timestamps is None:
            raise InputError(f'"{column}" holds dates, and the other times are numbers. Give it as an age.')
        return compute_elapsed_time(times, origin_times, fleet.time_unit).clip(min=0)
    if (times < 0).any():
        raise table.build_error(column, table_rows[np.nanargmin(times)], ", but a unit's age counts up from zero.")
    exceeds_end_age = times > fleet.end_age[fleet.unit_index]
    if fleet.timestamps is None and 2 * exceeds_end_age.sum() > np.isfinite(times).sum():
        return (times - origin_times).clip(min=0)
    return times
