"""Delimited text such as CSV and TSV: detection of the separator, and parsing in blocks of bounded size."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.csv

from rul.core.errors import InputError
from rul.core.io.numbers import is_number
from rul.core.io.text import TextFile

_WHITESPACE = " "  # as a separator, any run of spaces and tabs
_SEPARATORS = (";", "\t", "|", ",", _WHITESPACE)  # in order of precedence
_BLOCK_CHARACTER_COUNT = 1 << 21
_SAMPLE_LINE_COUNT = 16
_NON_DATA_LINE = re.compile(r"\W*|#.*|[^\W\d]+:? [^,;\t|]*")  # a horizontal rule, a comment or a caption


def split_rows(text: str, separator: str, max_line_count: int | None = None) -> Iterator[tuple[int, list[str]]]:
    """Yield (number of its last line, stripped cells) for each row in the first `max_line_count` lines of `text`."""
    lines = io.StringIO(_normalize_spacing(text, separator).decode())
    reader = csv.reader(islice(lines, max_line_count), delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, [cell.strip() for cell in row]) for row in reader)


def detect_separator(head: str, score_header: Callable[[str], tuple[int, int]] = lambda _: (0, 0)) -> str:
    """Return the separator that yields the most expected column names, then header words, then numeric cells.

    Args:
        head: The first lines of the file.
        score_header: Maps a separator to the counts of expected names and of words in the best header under it.
    """
    lines = head.split("\n")
    sample = "\n".join(lines[len(lines) // 2 :][:: len(lines) // (2 * _SAMPLE_LINE_COUNT) + 1]) or head

    def score_separator(separator: str) -> tuple[int, bool, int, float]:
        is_numeric = [is_number(cell) for _, row in split_rows(sample, separator) for cell in row if cell]
        name_count, word_count = score_header(separator)
        occurs_in_data = separator == _WHITESPACE or separator in sample  # and not only in a title line
        numeric_fraction = sum(is_numeric) / max(len(is_numeric), 1) if occurs_in_data else 0
        return name_count, word_count > 1 and separator != _WHITESPACE, word_count, numeric_fraction

    candidates = [separator for separator in _SEPARATORS if separator in head] or [_WHITESPACE]
    return max(candidates, key=score_separator) if len(candidates) > 1 else candidates[0]


@dataclass
class DelimitedRows:
    """The data rows of a delimited file.

    Attributes:
        text: The file.
        separator: The cell separator. A space stands for any run of white space.
        header_line_count: The number of lines before the first data row.
        column_count: The number of cells in each row.
        footer_row_count: The number of final rows that may have another number of cells.
        skipped_row_numbers: The rows, counted from 1, that the latest `iter_blocks` skipped.
    """

    text: TextFile
    separator: str
    header_line_count: int
    column_count: int
    footer_row_count: int = 0
    skipped_row_numbers: list[int] = field(default_factory=list)

    def iter_blocks(self, column_indices: Sequence[int]) -> Iterator[list[pa.Array]]:
        """Yield blocks of rows, each as a string array for each of `column_indices`. An empty cell is null.

        Raises:
            InputError: If a row before the footer has the wrong number of cells and is not a comment or a caption.
        """
        names = [str(index) for index in range(self.column_count)]
        row_offset = self.header_line_count
        invalid_rows: list[tuple[int, pyarrow.csv.InvalidRow]] = []
        self.skipped_row_numbers.clear()

        def on_invalid_row(row: pyarrow.csv.InvalidRow) -> str:
            self.skipped_row_numbers.append(row_offset + row.number)
            if not _NON_DATA_LINE.fullmatch(row.text) or (self.separator == _WHITESPACE and re.search(r"\d", row.text)):
                invalid_rows.append((row_offset + row.number, row))
            return "skip"

        parse_options = pyarrow.csv.ParseOptions(
            delimiter=self.separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=on_invalid_row,
        )
        convert_options = pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            include_columns=[names[index] for index in column_indices],
            null_values=[""],
            strings_can_be_null=True,
        )
        for chunk in self.text.iter_chunks(_BLOCK_CHARACTER_COUNT, self.header_line_count):
            content = _normalize_spacing(chunk, self.separator)
            read_options = pyarrow.csv.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=names)
            previous_skip_count = len(self.skipped_row_numbers)
            block = pyarrow.csv.read_csv(pa.py_buffer(content), read_options, parse_options, convert_options)
            row_offset += len(block) + len(self.skipped_row_numbers) - previous_skip_count
            if invalid_rows and invalid_rows[0][0] <= row_offset - self.footer_row_count:
                row_number, row = invalid_rows[0]
                raise InputError(
                    f"Row {row_number} of {self.text.path.name} has {row.actual_columns} cells where "
                    f"{self.column_count} are expected. It may be truncated, or contain an unquoted separator: "
                    f"{row.text[:80]!r}"
                )
            yield [column.combine_chunks() for column in block.columns]


def _normalize_spacing(lines: str, separator: str) -> bytes:
    """Return `lines` in UTF-8, without the padding that the CSV parsers would misread.

    They recognize an opening quote only as the first character of a cell.
    """
    if separator == _WHITESPACE:
        return _collapse_whitespace(lines)
    padding = " " if separator == "\t" else " \t"
    if '"' in lines and any(f'{character}"' in lines for character in padding):
        boundary = re.escape(separator) + r"\n"
        # Unpadded cells match too, so that their content is skipped. A padded quote alone is a ditto mark.
        opening = rf'(?<![^{boundary}])(?:[{padding}]++(?!"[{boundary}]))?'
        quoted_cell = rf'{opening}("(?:[^"]++|"")*+")(?=[{padding}]*(?![^{boundary}]))'
        lines = re.sub(quoted_cell, itemgetter(1), lines)
    return lines.encode()


def _collapse_whitespace(lines: str) -> bytes:
    """Leave one space between cells and none at the ends of a line. This is several times faster than `str.split`."""
    characters = np.frombuffer(lines.replace("\t", " ").replace("\u00a0", " ").encode(), np.uint8)
    is_redundant = (characters == ord(" ")) & np.append(characters[1:] <= ord(" "), True)
    return characters[~is_redundant].tobytes().replace(b"\n ", b"\n").removeprefix(b" ") or b"\n"
