"""Recordings as delimited text: one column per channel, below an optional title and header."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from rul.core.errors import InputError
from rul.core.io.delimited import DelimitedRows, detect_separator, split_rows
from rul.core.io.numbers import NumberParser, is_number
from rul.core.io.text import TextFile
from rul.sources.recordings.file_content import build_file_content, build_stored_channel, validate_channel_count
from rul.sources.recordings.formats.femto import parse_femto_layout
from rul.sources.recordings.issues import TRUNCATION_ISSUE
from rul.sources.recordings.recording import FileContent
from rul.sources.recordings.signal_units import parse_unit

_Row = list[str]

_HEAD_LINE_COUNT = 1000  # lines in which the header must end
_SAMPLE_ROW_COUNT = 30  # the last numeric rows of those lines, which show the layout of the data
_MAX_FOOTER_ROW_COUNT = 10
_MAX_SPACING_ROW_COUNT = 20  # empty rows that are only formatting; any more are missing samples
_MIN_NUMERIC_FRACTION = 0.05  # of a column's cells, above which it is a channel
_TAIL_BYTES = 4096  # enough for the last line
_UNIT_CELL = re.compile(r"[(\[].*[)\]]|-?|m?[sgv]|sec|rpm|m+/s.{0,2}", re.IGNORECASE)


def read_delimited_text(text: TextFile) -> FileContent:
    """Read the numeric columns of `text`. The separator, the header and the decimal mark are detected.

    Raises:
        InputError: `text` is binary, has no numeric columns, or has an ambiguous decimal mark.
    """
    if "\0" in text.head:
        raise InputError("The file is not text, and its suffix names no other supported format.")
    separator = detect_separator(text.head)
    # The leading empty row gives the first real row a predecessor.
    end_line_numbers, rows = zip((0, []), *split_rows(text.head, separator, _HEAD_LINE_COUNT), strict=True)
    numeric_rows = [row for row in rows if _count_numbers(row)]
    if not numeric_rows:
        raise InputError("The file contains no columns of numbers.")
    sample_rows = sorted(numeric_rows[len(numeric_rows) // 2 :][-_SAMPLE_ROW_COUNT:], key=_count_numbers)
    typical_row = sample_rows[len(sample_rows) // 2]
    if separator == "," and len(typical_row) == 2 and _has_decimal_commas(text.head, sample_rows):
        separator = "\t"
        typical_row = [",".join(typical_row)]
        rows = tuple([",".join(row)] for row in rows)
    column_count = len(typical_row)
    validate_channel_count(column_count)

    data_start = _find_first_data_row(rows, typical_row)
    names, unit_labels = _parse_header(rows[:data_start], column_count)
    has_decimal_commas = any("," in cell for cell in typical_row if is_number(cell))
    body = DelimitedRows(text, separator, end_line_numbers[data_start - 1], column_count, _MAX_FOOTER_ROW_COUNT)
    columns, is_text = _parse_body(body, has_decimal_commas)

    # Dates, comments and empty margins are not channels. A named column without numbers or text is a dead channel.
    is_numeric = np.isfinite(columns).mean(axis=1) > _MIN_NUMERIC_FRACTION
    channel_indices = [
        index
        for index, cell in enumerate(typical_row)
        if is_numeric[index] or is_number(cell) or (names[index] and not (cell and is_text[index]))
    ]
    columns = columns[channel_indices]
    first_values = columns[:, 0][np.isfinite(columns[:, 0])]
    if not any(names) and np.array_equal(first_values, np.arange(len(first_values))):  # the default header of pandas
        columns = columns[:, 1:]
    content = parse_femto_layout(columns, text.path) or build_file_content(
        [
            build_stored_channel(names[index], column, unit_label=unit_labels[index])
            for index, column in zip(channel_indices, columns, strict=True)
        ]
    )
    if _is_truncated(text.path, separator, typical_row):
        return replace(content, issues=(TRUNCATION_ISSUE,))
    return content


def _count_numbers(row: _Row) -> int:
    return sum(map(is_number, row))


def _is_truncated(path: Path, separator: str, typical_row: _Row) -> bool:
    """Return True if the file ends inside a data row: without a line break, and with fewer cells than usual."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        last_line = re.split(r"[\r\n]", file.read().replace(b"\0", b"").decode("latin-1"))[-1]
    cells = [cell for _, row in split_rows(last_line, separator) for cell in row if cell]
    return bool(re.match(r"\s*\"?[-+.\d]", last_line)) and len(cells) < sum(map(bool, typical_row))


def _has_decimal_commas(head: str, sample_rows: Sequence[_Row]) -> bool:
    """Return True if a line such as 12,34 is one number, and False if it is two."""
    if not all(re.fullmatch(r"-?\d+(,\d+(e[+-]?\d+)?)?", ",".join(row), re.IGNORECASE) for row in sample_rows):
        return False
    if re.search(r"^\s*-0,\d|^\s*-?\d+,0\d", head, re.MULTILINE):  # integers have no negative or leading zero
        return True
    if re.search(r"\d,-\d|^[^\d\n,]+\d*,[^\d\n,]+\d*$", head, re.MULTILINE):  # a second sign, or two column names
        return False
    raise InputError("The lines could be two integers or one number with a decimal comma. Add a header line.")


def _find_first_data_row(rows: Sequence[_Row], typical_row: _Row) -> int:
    def mask_numbers(row: _Row) -> list[bool]:
        return [is_number(cell) for cell in row if cell]

    start = next(index for index, row in enumerate(rows) if mask_numbers(row) == mask_numbers(typical_row))
    # Preceding rows with empty cells are data too, so that their missing samples are reported.
    while len(rows[start - 1]) == len(typical_row) and all(mask_numbers(rows[start - 1]) or [False]):
        start -= 1
    return start


def _parse_header(header_rows: Sequence[_Row], column_count: int) -> tuple[_Row, _Row]:
    """Return each column's name and unit, or "". The last header row has the names, or else the units."""
    empty_row = [""] * column_count
    # A row that is mostly numbers is a corrupt first data row.
    text_rows = [
        row for row in header_rows if re.search(r"\w", "".join(row)) and 2 * _count_numbers(row) <= column_count
    ]
    rows = [[" ".join(row).strip()] if column_count == 1 else _strip_comment_marker(row) for row in text_rows[-2:]]
    if not rows or len(rows[-1]) != column_count:
        return empty_row, empty_row
    has_unit_row = all(_UNIT_CELL.fullmatch(cell) or (len(cell) > 1 and parse_unit(cell)) for cell in rows[-1])
    if len(rows) == 2 and len(rows[0]) == column_count and has_unit_row:
        return rows[0], [label.strip("()[]") for label in rows[1]]
    return [" ".join(name.split()) for name in rows[-1]], empty_row


def _strip_comment_marker(row: _Row) -> _Row:
    return row[1:] if row[0] in ("#", "%") else [row[0].lstrip("#% "), *row[1:]]


def _parse_body(body: DelimitedRows, has_decimal_commas: bool) -> tuple[np.ndarray, list[bool]]:
    """Return the (column, row) values, with NaN for non-numeric cells, and which columns are mostly text.

    A footer and a truncated last line are dropped.
    """
    parsers = [NumberParser("," if has_decimal_commas else ".") for _ in range(body.column_count)]
    block_masks = []
    for block in body.iter_blocks(range(body.column_count)):
        for parser, cells in zip(parsers, block, strict=True):
            parser.append_cells(cells)
        block_masks.append(np.any([cells.is_valid().to_numpy(zero_copy_only=False) for cells in block], axis=0))
    columns = np.array([parser.values for parser in parsers])
    has_content = np.concatenate(block_masks)
    is_double_spaced = np.count_nonzero(has_content[1:] == has_content[:-1]) <= _MAX_SPACING_ROW_COUNT
    if is_double_spaced or np.count_nonzero(~has_content) <= _MAX_SPACING_ROW_COUNT:
        columns = columns[:, has_content]
    number_counts = np.isfinite(columns[:, -_MAX_FOOTER_ROW_COUNT:]).sum(axis=0)
    row_count = columns.shape[1] - int(np.argmax(number_counts[::-1] == number_counts.max()))
    return columns[:, :row_count], [parser.is_text for parser in parsers]
