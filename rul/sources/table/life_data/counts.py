"""The column `count`: the number of identical machines that a row stands for."""

import numpy as np

from rul.core.array_types import BoolArray, FloatArray
from rul.core.errors import InputError
from rul.sources.table.episodes.fleet_builder import FleetBuilder
from rul.sources.table.parsing import limits
from rul.sources.table.sorted_rows import SortedRows


def is_count(values: FloatArray) -> BoolArray:
    """Return which of `values` are whole numbers from 0 to `limits.MAX_ROW_MACHINE_COUNT`."""
    return (values >= 0) & (values <= limits.MAX_ROW_MACHINE_COUNT) & (values == np.round(values))


def apply_counts(builder: FleetBuilder, sorted_rows: SortedRows, column: str) -> FleetBuilder:
    """Set `Fleet.counts` from each unit's last row of `column`, and drop the units whose count is 0.

    Raises:
        InputError: If a cell is not a count, or all counts are 0.
    """
    table = sorted_rows.table
    values = table.numbers[column].values
    invalid_rows = sorted_rows.order[~is_count(values[sorted_rows.order])]
    if len(invalid_rows):
        problem = f", where a count of units is needed: a whole number from 0 to {limits.MAX_ROW_MACHINE_COUNT:,}."
        raise table.build_error(column, invalid_rows.min(), problem)
    fleet = builder.fleet
    counts = values[sorted_rows.source_rows[builder.source_rows[fleet.last_row]]].astype(np.int64)
    if not counts.any():
        raise InputError(f'{table.reader.name} has no units: every count in "{column}" is 0.')
    if not counts.all():
        sorted_rows.notes.append(f'Rows with 0 in "{column}" were excluded: {np.sum(counts == 0):,}.')
    return builder.replace_fleet_fields(counts=counts).select_rows((counts > 0)[fleet.unit_index])
