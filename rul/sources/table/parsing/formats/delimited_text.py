"""Delimited text, compressed or not: CSV, TSV, columns aligned with spaces, and the headerless C-MAPSS files."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from statistics import mode

from rul.core.errors import InputError
from rul.core.io.delimited import DelimitedRows, detect_separator, split_rows
from rul.core.io.text import COMPRESSION_BY_SUFFIX, TextFile
from rul.core.io.validation import reject_nul_characters, validate_file_signature
from rul.sources.datasets import cmapss_text
from rul.sources.table.parsing import limits
from rul.sources.table.parsing.reader import MAX_HEADER_ROW_COUNT, TableReader, find_header_row, score_header

_CMAPSS_LINE = re.compile(rf"\s*\d+([ \t]+[-+.\deE]+){{{len(cmapss_text.COLUMNS) - 1}}}[ \t]*[\r\n]")


def open_delimited_text(path: Path, expected_columns: Sequence[str], encoding: str | None) -> TableReader:
    """Return a reader of `path`, with the separator and header row that best match `expected_columns`.

    Raises:
        InputError: The file is empty, too large, or in a known binary format.
        UnicodeError: The file is not text in `encoding`, or in a default encoding if that is None.
    """
    if path.suffix.lower() not in COMPRESSION_BY_SUFFIX:
        validate_file_signature(path)
    text = TextFile(path, encoding)
    reject_nul_characters(text.head)
    if not text.head.strip():
        raise InputError(f"{path.name} is empty.")
    if _CMAPSS_LINE.match(text.head + "\n"):
        body = DelimitedRows(text, " ", 0, len(cmapss_text.COLUMNS))
        return replace(_build_reader(body, cmapss_text.COLUMNS), accepts_cmapss_names=True)
    return _open_with_header(text, expected_columns)


def _open_with_header(text: TextFile, expected_columns: Sequence[str]) -> TableReader:
    @cache
    def split_from_header(separator: str) -> list[tuple[int, list[str]]]:
        """Return the (line number, cells) of the header and of the first rows below it."""
        rows = list(split_rows(text.head, separator, 2 * MAX_HEADER_ROW_COUNT))
        return rows[find_header_row([row for _, row in rows], expected_columns) :]

    def score_separator(separator: str) -> tuple[int, int]:
        return score_header(split_from_header(separator)[0][1], expected_columns)

    separator = detect_separator(text.head, score_separator)
    header_line_count, header = split_from_header(separator)[0]
    data_rows = [row for _, row in split_from_header(separator)[1:]]
    # The rows may differ from the header by trailing separators. Any other mismatch is reported with its row later.
    column_count = mode([len(row) for row in data_rows if len(row) > 1] or [len(header)])
    if any(header[column_count:]) or any(cell for row in data_rows[:1] for cell in row[len(header) :]):
        column_count = len(header)
    padded_header = (header + [""] * column_count)[:column_count]
    reader = _build_reader(DelimitedRows(text, separator, header_line_count, column_count), padded_header)
    return replace(reader, iter_file_rows=partial(_iter_file_rows, text))


def _iter_file_rows(text: TextFile) -> Iterator[tuple[int, list[str]]]:
    # The header may consist of numbers or dates, so every separator gets the same score for it. Spaces come last.
    separator = detect_separator(text.head, lambda _: (0, 2))
    line_offset = 0
    for chunk in text.iter_chunks(len(text.head)):
        yield from ((line_offset + number, row) for number, row in split_rows(chunk, separator))
        line_offset += chunk.count("\n")


def _build_reader(body: DelimitedRows, header: Sequence[str]) -> TableReader:
    path = body.text.path
    head = body.text.head
    # Half of the row count that the first lines extrapolate to, so that an oversized file fails before it is read.
    min_row_count = path.stat().st_size * head.count("\n") // len(head.encode()) // 2
    limits.validate_table_size(path.name, min_row_count, body.column_count)
    return TableReader(
        path.name,
        list(header),
        body.iter_blocks,
        first_row_number=body.header_line_count + 1,
        separator=body.separator,
        skipped_row_numbers=body.skipped_row_numbers,
    )
