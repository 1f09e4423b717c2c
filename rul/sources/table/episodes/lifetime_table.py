"""Lifetime tables, which have one row per unit."""

import numpy as np

from rul.core.array_types import FloatArray
from rul.core.errors import InputError
from rul.sources.table.episodes.fleet_builder import FleetBuilder
from rul.sources.table.options import ReaderOptions
from rul.sources.table.parsing import limits
from rul.sources.table.sorted_rows import SortedRows

# A lifetime table may list some units more than once. Read as histories, its other units would have no follow-up.
_MAX_DUPLICATE_ROW_COUNT = 3  # rows of one unit; more look like a history
_MAX_DUPLICATED_FRACTION = 0.4  # of the units, if none has more rows than that


def is_lifetime_table(builder: FleetBuilder) -> bool:
    """Return whether the units of `builder` have one row each, apart from duplicate entries."""
    lengths = builder.fleet.lengths
    has_histories = lengths.max() > _MAX_DUPLICATE_ROW_COUNT
    max_fraction = limits.MAX_INCONSISTENT_FRACTION if has_histories else _MAX_DUPLICATED_FRACTION
    return bool(np.mean(lengths > 1) <= max_fraction)


def validate_lifetime_rows(builder: FleetBuilder, sorted_rows: SortedRows, options: ReaderOptions) -> None:
    """Record a validation error for each unit with more than one row.

    Raises:
        InputError: If the times are dates, and `options` names no column that gives the start of a life.
    """
    fleet = builder.fleet
    unit_column = str(options.unit)
    if fleet.timestamps is not None and not (options.installed or options.age):
        raise InputError(
            f'Every unit in {sorted_rows.table.reader.name} has a single row, and "{options.time}" holds dates. For '
            f'lifetimes, say when each began with data.installed=... Otherwise, does "{unit_column}" name the machines?'
        )
    problem = "as an earlier row has, in a table with one row per unit."
    sorted_rows.add_validation_error(builder.source_rows[fleet.row_in_unit > 0], unit_column, problem)


def set_follow_up(builder: FleetBuilder, entry_ages: FloatArray, end_ages: FloatArray) -> FleetBuilder:
    """Give each lifetime a row at its age in `entry_ages`, and one at its age in `end_ages`. Both are (units,)."""
    is_distinct = np.column_stack([entry_ages < end_ages, np.ones(len(end_ages), bool)]).ravel()
    ages = np.column_stack([entry_ages, end_ages]).ravel()
    rows = np.repeat(builder.fleet.last_row, 2)
    return builder.replace_fleet_fields(end_age=end_ages).resample_rows(rows[is_distinct], ages[is_distinct])
