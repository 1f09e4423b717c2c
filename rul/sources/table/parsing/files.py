"""The entry point for tables: open a file of any format, a directory or glob of such files, or a DataFrame."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from rul.core.errors import InputError
from rul.sources.table.parsing.directories import concatenate_tables, find_table_files
from rul.sources.table.parsing.formats import dataframe, delimited_text, parquet, workbook
from rul.sources.table.parsing.reader import TableReader, translate_read_errors

TableSource: TypeAlias = str | Path | pd.DataFrame


def open_table(
    source: TableSource,
    expected_columns: Sequence[str],
    sheet_name: str | None,
    encoding: str | None,
    option_prefix: str,
) -> TableReader:
    """Find the header of a table, and return a reader of its rows.

    Args:
        source: A file, a directory, a glob pattern or a DataFrame.
        expected_columns: Names that identify the header row, and the sheet of a workbook.
        sheet_name: The sheet of a workbook, or None to select it by its header.
        encoding: The encoding of text, or None for UTF-8, UTF-16 or Windows-1252.
        option_prefix: The prefix of the options that messages name, such as "data.".

    Raises:
        InputError: The source is missing, empty, unreadable or too large.
    """
    if isinstance(source, pd.DataFrame):
        reader = dataframe.open_dataframe(source, "the table")
    elif (path := Path(source).expanduser()).is_file():
        with translate_read_errors(path.name, option_prefix):
            reader = _open_file(path, expected_columns, sheet_name, encoding)
    else:
        reader_by_name = {
            name: open_table(file, expected_columns, sheet_name, encoding, option_prefix)
            for name, file in find_table_files(path).items()
        }
        reader = concatenate_tables(path.name or str(path), reader_by_name)
    reader.option_prefix = option_prefix
    return reader


def _open_file(
    path: Path, expected_columns: Sequence[str], sheet_name: str | None, encoding: str | None
) -> TableReader:
    suffix = path.suffix.lower()
    if suffix in workbook.SUFFIXES:
        return workbook.open_workbook(path, expected_columns, sheet_name)
    if sheet_name:
        raise InputError(f'{path.name} is not a workbook, so it has no sheet "{sheet_name}". Remove the sheet option.')
    if suffix in parquet.SUFFIXES:
        return parquet.open_parquet(path)
    return delimited_text.open_delimited_text(path, expected_columns, encoding)
