"""Reading of a table's columns: as raw cells, as parsed numbers, or both."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rul.core.array_types import IntArray
from rul.core.errors import InputError
from rul.core.io.numbers import (
    DecimalMark,
    NumberFormat,
    NumberParser,
    cast_to_string,
    concatenate_blocks,
    detect_number_format,
)
from rul.sources.table.parsing import limits
from rul.sources.table.parsing.reader import TableReader, translate_read_errors

_MAX_QUOTED_LENGTH = 60  # characters of a cell in a message


@dataclass
class ParsedColumns:
    """The columns that were read from a table.

    Attributes:
        reader: The table's reader.
        row_numbers: Each row's number in its file.
        raw: Cells as the file stores them, by column.
        numbers: Cells parsed as numbers, by column.
        decimal: The decimal mark, if the user gave it or the file proves it.
        origins: For each column joined from another table, that table and each row's index in it, or -1.
    """

    reader: TableReader
    row_numbers: IntArray
    raw: dict[str, pa.Array]
    numbers: dict[str, NumberParser]
    decimal: DecimalMark | None = None
    origins: dict[str, tuple["ParsedColumns", IntArray]] = field(default_factory=dict)
    _label_cache: dict[str, tuple[list[str], IntArray]] = field(default_factory=dict)

    def encode_labels(self, column: str) -> tuple[list[str], IntArray]:
        """Return the distinct texts of the raw `column`, with "" for an empty cell, and each row's index among them."""
        if column not in self._label_cache:
            encoded = pc.dictionary_encode(self.raw[column], null_encoding="encode")
            texts = [_clean_text(text or "") for text in cast_to_string(encoded.dictionary).to_pylist()]
            code_by_text = {text: code for code, text in enumerate(dict.fromkeys(texts))}
            codes = np.array([code_by_text[text] for text in texts], np.int64)[encoded.indices.to_numpy()]
            self._label_cache[column] = list(code_by_text), codes
        return self._label_cache[column]

    def get_text(self, column: str, row_index: int | np.integer) -> str:
        """Return the cell of the raw `column` at `row_index`, as text."""
        return _clean_text(cast_to_string(self.raw[column].slice(row_index, 1))[0].as_py() or "")

    def format_location(self, row_index: int | np.integer) -> str:
        """Return the row number and the file of `row_index`, as in "12 of fleet.csv"."""
        return f"{self.row_numbers[row_index]} of {self.reader.get_file_name(row_index)}"

    def build_error(self, column: str, row_index: int | np.integer, message_suffix: str) -> InputError:
        """Return an error that quotes a cell and its location. `message_suffix` begins with its own punctuation."""
        if column in self.origins:
            origin, origin_indices = self.origins[column]
            if origin_indices[row_index] >= 0:
                return origin.build_error(column, origin_indices[row_index], message_suffix)
        text = self.get_text(column, row_index)
        content = f'"{text[:_MAX_QUOTED_LENGTH]}"' if text else "nothing"
        return InputError(f'Row {self.format_location(row_index)} has {content} in "{column}"{message_suffix}')

    def replace_raw_column(self, column: str, cells: pa.Array) -> None:
        """Set the cells of the raw `column`."""
        self.raw[column] = cells
        self._label_cache.pop(column, None)

    def load_raw_columns(self, columns: Sequence[str]) -> None:
        """Add `columns` to `raw` by reading the table again. Keeping all raw cells would double the memory."""
        missing_columns = [name for name in columns if name not in self.raw]
        if missing_columns:
            self.raw |= read_columns(self.reader, missing_columns, [], None).raw


def read_columns(
    reader: TableReader,
    raw_columns: Sequence[str],
    numeric_columns: Sequence[str],
    decimal_mark: DecimalMark | None,
    default_decimal_mark: DecimalMark | None = None,
) -> ParsedColumns:
    """Read columns in one pass over a table.

    Args:
        reader: The table.
        raw_columns: The columns to keep as they are stored.
        numeric_columns: The columns to parse as numbers. A column may be in both.
        decimal_mark: The user's option, or None to detect the mark.
        default_decimal_mark: The mark of an earlier file of the same fleet, for cells that prove none.

    Raises:
        InputError: The table is unreadable or too large, its decimal mark is ambiguous, or two different numeric
            columns have the same name.
    """
    requested_names = {*raw_columns, *numeric_columns}
    indices = [index for index, name in enumerate(reader.header) if name in requested_names]
    names = [reader.header[index] for index in indices]
    raw_blocks: dict[str, list[pa.Array]] = {name: [] for name in raw_columns}
    row_count = 0
    with translate_read_errors(reader.name, reader.option_prefix):
        blocks = reader.iter_blocks(indices)
        first_block = next(blocks, None)
        if first_block is None:
            first_block = [pa.array([], pa.string()) for _ in names]
        formats = [
            detect_number_format(cells) if name in numeric_columns else NumberFormat()
            for name, cells in zip(names, first_block, strict=True)
        ]
        table_marks = frozenset().union(*(number_format.decimal_marks for number_format in formats))
        parsers = []
        for name, number_format in zip(names, formats, strict=True):
            mark = decimal_mark or _select_decimal_mark(reader, name, number_format, table_marks, default_decimal_mark)
            parsers.append(NumberParser(mark, number_format.suffix))
        for block in chain([first_block], blocks):
            row_count += len(block[0])
            limits.validate_table_size(reader.name, row_count, len(reader.header))
            for name, parser, cells in zip(names, parsers, block, strict=True):
                if name in numeric_columns:
                    parser.append_cells(cells)
                if name in raw_blocks:
                    raw_blocks[name].append(cells)
    pa.default_memory_pool().release_unused()
    reader.row_count = row_count
    if decimal_mark is None and len(table_marks) == 1:
        (decimal_mark,) = table_marks
    numeric = [(name, parser) for name, parser in zip(names, parsers, strict=True) if name in numeric_columns]
    return ParsedColumns(
        reader,
        reader.row_numbers,
        {name: concatenate_blocks(arrays) for name, arrays in raw_blocks.items()},
        _deduplicate_columns(reader.name, numeric),
        decimal_mark,
    )


def _select_decimal_mark(
    reader: TableReader,
    column: str,
    number_format: NumberFormat,
    table_marks: frozenset[DecimalMark],
    default_mark: DecimalMark | None,
) -> DecimalMark:
    """The column's cells decide, then the table's. Convention alone never makes a mark a thousands separator."""
    for marks in (number_format.decimal_marks, table_marks):
        if len(marks) == 1:
            return next(iter(marks))
    conventional_mark: DecimalMark = "," if reader.separator == ";" else "."
    if default_mark and reader.separator != ",":
        conventional_mark = default_mark
    example = number_format.ambiguous_example
    if not example or conventional_mark in example:
        return conventional_mark
    prefix = reader.option_prefix
    raise InputError(
        f'"{example}" in column "{column}" of {reader.name} may have decimals or thousands. '
        f"Give the decimal mark: {prefix}decimal=comma or {prefix}decimal=point."
    )


def _deduplicate_columns(table_name: str, columns: Sequence[tuple[str, NumberParser]]) -> dict[str, NumberParser]:
    """A name may repeat, as "Quality" does next to every tag, unless its columns contain different numbers."""
    parser_by_name: dict[str, NumberParser] = {}
    for name, parser in columns:
        previous = parser_by_name.get(name)
        if previous is None or np.isnan(previous.values).all():
            parser_by_name[name] = parser
        elif name and not (
            np.isnan(parser.values).all() or np.array_equal(parser.values, previous.values, equal_nan=True)
        ):
            raise InputError(f'{table_name} has several columns named "{name}". Give each a unique name.')
    return parser_by_name


def _clean_text(text: str) -> str:
    """Remove padding and control characters, and normalize the Unicode form."""
    if text.isascii() and text.isprintable() and text == text.strip():
        return text
    stripped = re.sub(r"[\t\r\n\0\u00a0]+", " ", text).strip()
    is_quoted = text.startswith(' "') and stripped.endswith('"')  # the CSV parser keeps quotes that follow a space
    return unicodedata.normalize("NFC", stripped[1:-1] if is_quoted else stripped)
