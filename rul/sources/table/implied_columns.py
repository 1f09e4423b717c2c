"""Unit and time columns that a table lacks: derived from file names, from counter restarts, or from the row order."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rul.core.errors import InputError
from rul.core.io.numbers import NumberParser, cast_to_string
from rul.core.io.text import COMPRESSION_BY_SUFFIX
from rul.sources.table.life_data.column_names import NameRole, classify_name
from rul.sources.table.options import ReaderOptions
from rul.sources.table.parsing.columns import ParsedColumns
from rul.sources.table.parsing.names import match_columns
from rul.sources.table.parsing.reader import (
    FILE_COLUMN,
    RESTART_COLUMN,
    ROW_COLUMN,
    ROW_NAME_PREFIX,
    ROW_NUMBER_COLUMN,
    TableReader,
)
from rul.sources.table.sorted_rows import is_summary_label


def list_implied_columns(reader: TableReader, options: ReaderOptions) -> list[str]:
    """Return the implied columns that `options.unit` and `options.time` request. A real column takes precedence."""
    requested = [name for name in (FILE_COLUMN, RESTART_COLUMN, ROW_COLUMN, ROW_NUMBER_COLUMN) if name == options.unit]
    if options.time == ROW_COLUMN:
        requested.append(ROW_COLUMN)
    names = [name for name in requested if not reader.has_column(name)]
    if RESTART_COLUMN in names and (ROW_COLUMN in names or not options.time):
        prefix = reader.option_prefix
        raise InputError(f"{prefix}unit={RESTART_COLUMN} needs the column that restarts as {prefix}time=...")
    return names


def add_implied_columns(table: ParsedColumns, names: list[str], unit_column: str, options: ReaderOptions) -> None:
    """Add the columns `names`, as returned by `list_implied_columns`, to `table` in place."""
    if FILE_COLUMN in names:
        table.raw[FILE_COLUMN] = _build_file_column(table.reader)
    if RESTART_COLUMN in names:
        table.raw[RESTART_COLUMN] = _build_restart_column(table, table.reader.find_column(options.time))
    if unit_column in names and unit_column in (ROW_COLUMN, ROW_NUMBER_COLUMN):
        table.raw[unit_column] = _build_row_number_column(table, options.count)
    elif ROW_COLUMN in names:
        unit_codes = pd.Series(table.encode_labels(unit_column)[1])
        table.raw[ROW_COLUMN] = pa.array(unit_codes.groupby(unit_codes).cumcount() + 1.0)
        table.numbers[ROW_COLUMN] = NumberParser(".", "")
        table.numbers[ROW_COLUMN].append_cells(table.raw[ROW_COLUMN])


def _build_file_column(reader: TableReader) -> pa.Array:
    """Return each row's file name, without suffixes unless only those distinguish two files."""
    files = reader.files or [reader]
    stems = [_strip_suffixes(Path(file.name)) for file in files]
    names = stems if len(set(stems)) == len(stems) else [file.name for file in files]
    return pa.array(names).take(np.repeat(np.arange(len(files)), [file.row_count for file in files]))


def _build_row_number_column(table: ParsedColumns, count_column: str | None) -> pa.Array:
    """Number the rows from 1, except those that are empty. A row of totals keeps its label, by which it is skipped."""
    is_filled = np.zeros(len(table.row_numbers), bool)
    for column in {*table.raw, *table.numbers}:
        if match_columns(count_column or "", [column]) or classify_name(column) is NameRole.COUNT:
            continue  # its sum may stand alone in the last row
        if column in table.raw:
            texts = pc.utf8_trim_whitespace(cast_to_string(table.raw[column])).fill_null("")
            is_filled |= pc.not_equal(texts, "").to_numpy(zero_copy_only=False)
        else:
            is_filled |= ~np.isnan(table.numbers[column].values)
    names = np.where(is_filled, ROW_NAME_PREFIX + np.cumsum(is_filled).astype(str), "")
    first_column = table.reader.header[0]
    if first_column in table.numbers and table.numbers[first_column].unparsed_count:
        table.load_raw_columns([first_column])
        labels, codes = table.encode_labels(first_column)
        names[np.array(list(map(is_summary_label, labels)))[codes]] = "total"
    return pa.array(names)


def _strip_suffixes(path: Path) -> str:
    if path.suffix.lower() in COMPRESSION_BY_SUFFIX:
        path = path.with_suffix("")
    return str(path.with_suffix(""))


def _build_restart_column(table: ParsedColumns, time_column: str) -> pa.Array:
    """Number the units from 1. A counter that falls by less than half is taken to be out of order, not restarted."""
    if table.numbers[time_column].is_text or pa.types.is_temporal(table.raw[time_column].type):
        raise InputError(
            f'{table.reader.option_prefix}unit={RESTART_COLUMN} needs a counter, and "{time_column}" does not hold '
            "numbers."
        )
    counter = pd.Series(table.numbers[time_column].values).ffill()
    is_restart = counter - counter.min() < (counter.shift() - counter.min()) / 2
    return pa.array(is_restart.cumsum() + 1)
