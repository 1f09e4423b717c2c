"""The text format of C-MAPSS: 26 numbers per line, without a header."""

from pathlib import Path

import numpy as np

from rul.core.errors import InputError
from rul.core.io.delimited import DelimitedRows
from rul.core.io.numbers import NumberParser
from rul.core.io.text import TextFile

SETTINGS = ("setting1", "setting2", "setting3")
SENSORS = (
    *("T2", "T24", "T30", "T50", "P2", "P15", "P30", "Nf", "Nc", "epr", "Ps30", "phi", "NRf", "NRc"),
    *("BPR", "farB", "htBleed", "Nf_dmd", "PCNfR_dmd", "W31", "W32"),
)
COLUMNS = ("unit", "cycle", *SETTINGS, *SENSORS)


def read_values(path: Path, column_count: int = len(COLUMNS)) -> np.ndarray:
    """Return the numbers in `path` with shape (row, `column_count`), in the file's order, without empty lines.

    Raises:
        InputError: The file is empty, a value is missing, or the first two columns are not integers.
    """
    parsers = [NumberParser() for _ in range(column_count)]
    rows = DelimitedRows(TextFile(path, errors="replace"), " ", 0, column_count)
    for block in rows.iter_blocks(range(column_count)):
        for parser, cells in zip(parsers, block, strict=True):
            parser.append_cells(cells)
    values = np.column_stack([parser.values for parser in parsers])
    is_empty = np.isnan(values).all(axis=1)
    if is_empty.all():
        raise InputError(f"{path} contains no numbers.")
    is_invalid = (np.isnan(values).any(axis=1) | (values[:, :2] % 1).any(axis=1)) & ~is_empty
    if is_invalid.any():
        raise InputError(f"{path} is damaged: line {is_invalid.argmax() + 1} is not in the format of C-MAPSS.")
    return values[~is_empty]
