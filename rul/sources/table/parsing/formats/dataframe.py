"""A pandas DataFrame as a table."""

import re
from collections.abc import Iterator

import pandas as pd
import pyarrow as pa

from rul.core.io.numbers import cast_to_comparable
from rul.sources.table.parsing import limits
from rul.sources.table.parsing.reader import TableReader


def open_dataframe(frame: pd.DataFrame, name: str) -> TableReader:
    """Return a reader of `frame`, which messages call `name`. Named index levels become columns."""
    index_levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
    if index_levels:
        frame = frame.reset_index(index_levels)
    limits.validate_table_size(name, *frame.shape)

    def iter_blocks(column_indices: list[int]) -> Iterator[list[pa.Array]]:
        yield [_to_arrow(frame.iloc[:, index]) for index in column_indices]

    def iter_labelled_rows() -> Iterator[tuple[int, list[str]]]:
        return open_dataframe(frame.reset_index(allow_duplicates=True), name).iter_rows()

    header = [str(column) for column in frame.columns]
    has_row_labels = not pd.api.types.is_integer_dtype(frame.index)
    return TableReader(name, header, iter_blocks, iter_file_rows=iter_labelled_rows if has_row_labels else None)


def format_cell(cell: object) -> str:
    """Return `cell` as text. The float 1.234 gives "1.2340", so it cannot be parsed as the integer 1,234."""
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else re.sub(r"\.\d{3}$", r"\g<0>0", str(cell))
    return str(cell)


def _to_arrow(column: pd.Series) -> pa.Array:
    """A column of mixed types, or of a type that Arrow lacks, becomes text."""
    if column.dtype == object and len(set(map(type, column.dropna().to_numpy()))) > 1:
        column = column.map(format_cell, na_action="ignore")
    try:
        array = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        array = pa.array(column.map(str, na_action="ignore"), from_pandas=True)
    return cast_to_comparable(array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array)
