"""Joining a table of static covariates, with one row per machine, to the readings."""

import numpy as np
import pandas as pd
import pyarrow as pa

from rul.core.errors import InputError
from rul.core.formatting import format_names
from rul.core.io.numbers import NumberParser
from rul.sources.table.parsing import limits
from rul.sources.table.parsing.columns import ParsedColumns
from rul.sources.table.parsing.names import match_machine_names


def join_static_table(
    table: ParsedColumns, unit_column: str, static_table: ParsedColumns, key_column: str
) -> list[str]:
    """Add the columns of `static_table` to `table` in place, as a left join of `unit_column` with `key_column`.

    Returns:
        A note on the machines that have no row, or several that differ. Their values are missing.

    Raises:
        InputError: If no machine matches, or more than `limits.MAX_INCONSISTENT_FRACTION` have differing rows.
    """
    machine_names, machine_codes = table.encode_labels(unit_column)
    key_names, key_codes = static_table.encode_labels(key_column)
    static_name = static_table.reader.name
    columns = [column for column in static_table.raw if column != key_column]
    encoded = pd.DataFrame({key_column: key_codes} | {name: static_table.encode_labels(name)[1] for name in columns})
    has_key = np.array([bool(name) for name in key_names], bool)[key_codes]
    encoded = encoded[has_key].drop_duplicates()
    conflicting_codes = encoded[key_column][encoded[key_column].duplicated()].unique()
    if len(conflicting_codes) > limits.MAX_INCONSISTENT_FRACTION * len(key_names):
        raise InputError(
            f'{static_name} has different rows for unit "{key_names[conflicting_codes[0]]}". '
            f"{static_table.reader.option_prefix}attributes takes one row per unit."
        )
    encoded = encoded.drop_duplicates(key_column, keep=False)
    matches = match_machine_names(machine_names, [key_names[code] for code in encoded[key_column]])
    row_by_machine = np.append(encoded.index, -1)[matches]
    if (row_by_machine < 0).all():
        examples = format_names(filter(None, machine_names), 3)
        raise InputError(f'"{key_column}" in {static_name} names none of the units, such as {examples}.')

    static_rows = row_by_machine[machine_codes]
    for column in columns:
        table.raw[column] = static_table.raw[column].take(pa.array(static_rows, mask=static_rows < 0))
        table.origins[column] = (static_table, static_rows)
        if numbers := static_table.numbers.get(column):
            table.numbers[column] = NumberParser(numbers.decimal_mark, numbers.suffix)
            table.numbers[column].append_cells(table.raw[column])
    unmatched_names = [name for name, row in zip(machine_names, row_by_machine, strict=True) if name and row < 0]
    if not unmatched_names:
        return []
    return [f"Units with no row in {static_name}, or with several that differ: {format_names(unmatched_names)}."]
