"""Pivoting a historian's long export, which has a row for each unit, time and tag, to a column for each tag."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rul.core.array_types import IntArray
from rul.core.errors import InputError
from rul.sources.table.implied_columns import add_implied_columns, list_implied_columns
from rul.sources.table.options import ReaderOptions
from rul.sources.table.parsing import limits
from rul.sources.table.parsing.columns import ParsedColumns, read_columns
from rul.sources.table.parsing.names import normalize_category, split_words
from rul.sources.table.parsing.reader import FILE_COLUMN, TableReader
from rul.sources.table.sorted_rows import SortedRows

_BLOCK_ROW_COUNT = 500_000  # bounds the memory of the pivoted cells before they are parsed
_MIN_INTERLEAVED_FRACTION = 0.2  # of successive rows whose tags differ; an operating mode changes less often


@dataclass(kw_only=True)
class PivotedTableReader(TableReader):
    """The wide form of a long table. Row numbers and file names in messages are those of the long table."""

    source: TableReader
    source_indices: IntArray  # (rows,) index of each row's first row in `source`
    source_row_count: int  # rows of `source` that have a tag
    tags: list[str]
    unit: str  # the column of units
    metadata_columns: list[str]  # columns of `source` that describe a tag or a single value, and were dropped

    @property
    def row_numbers(self) -> IntArray:
        return self.source.row_numbers[self.source_indices]

    def get_file_name(self, row_index: int | np.integer) -> str:
        return self.source.get_file_name(self.source_indices[row_index])


def pivot_long_table(reader: TableReader, options: ReaderOptions) -> PivotedTableReader:
    """Return `reader` with a column for each value of `options.tag`, filled from `options.value`.

    Rows keep the order of their first appearance. If a tag repeats at one unit and time, or another column differs
    there, the result has several rows for that time, which are merged later like those of any wide table.

    Raises:
        InputError: A key column is missing, a value has no tag, a tag names a column, or the result is too large.
    """
    unit, time, tag, value = _find_key_columns(reader, options)
    other_columns = [name for name in reader.header if name not in (unit, time, tag, value, "")]
    other_columns = [name for name in other_columns if reader.header.count(name) == 1]
    implied_names = list_implied_columns(reader, options)
    raw_columns = [name for name in (unit, time, tag, value, *other_columns) if name not in implied_names]
    table = read_columns(reader, raw_columns, [], None)
    add_implied_columns(table, implied_names, unit, options)
    tags, tag_codes = _read_tags(table, unit, time, tag, value)
    if not tags:
        raise InputError(f"{reader.name} has a header and no rows of data.")
    time_groups = _combine_codes(table.encode_labels(unit)[1], _encode_cells(table.raw[time]))

    row_groups = time_groups
    header = [unit, time]
    for name in other_columns:
        codes = _encode_cells(table.raw[name])
        if "quality" not in split_words(name) and not _is_tag_metadata(codes, tag_codes, time_groups):
            header.append(name)
            row_groups = _combine_codes(row_groups, codes)
    if duplicates := [name for name in tags if name in header]:
        raise InputError(f'"{duplicates[0]}" is both a column of {reader.name} and a tag in "{tag}". Rename one.')
    cell_groups = pd.Series(_combine_codes(row_groups, tag_codes))
    row_indices = _combine_codes(row_groups, cell_groups.groupby(cell_groups).cumcount().to_numpy())
    source_indices = np.flatnonzero(~pd.Series(row_indices).duplicated())
    limits.validate_table_size(reader.name, len(source_indices), len(header) + len(tags))

    def iter_blocks(column_indices: list[int]) -> Iterator[list[pa.Array]]:
        order = np.argsort(row_indices, kind="stable")
        starts = np.arange(0, len(source_indices), _BLOCK_ROW_COUNT)
        for start, source_rows in zip(
            starts, np.split(order, np.searchsorted(row_indices[order], starts[1:])), strict=False
        ):
            first_indices = source_indices[start : start + _BLOCK_ROW_COUNT]
            value_indices = np.full((len(tags) + 1, len(first_indices)), -1, np.int32)  # the last is for no tag
            value_indices[tag_codes[source_rows], row_indices[source_rows] - start] = source_rows
            yield [
                table.raw[header[index]].take(first_indices)
                if index < len(header)
                else _select_cells(table.raw[value], value_indices[index - len(header)])
                for index in column_indices
            ]

    return PivotedTableReader(
        reader.name,
        [*header, *tags],
        iter_blocks,
        separator=reader.separator,
        option_prefix=reader.option_prefix,
        source=reader,
        source_indices=source_indices,
        series_codes=tag_codes[source_indices] + 1,
        source_row_count=int((tag_codes >= 0).sum()),
        tags=tags,
        unit=unit,
        metadata_columns=[name for name in other_columns if name not in header],
    )


def reject_unpivoted_table(sorted_rows: SortedRows) -> None:
    """Raise InputError if the table has the headers of a long table, and its tags alternate within units.

    Tags with timestamps of their own never conflict, so their values would be taken for those of one sensor.
    """
    table = sorted_rows.table
    order = sorted_rows.order
    columns = table.reader.find_long_format_columns()
    if columns is None or columns[1] not in table.numbers:
        return
    tag, value = columns
    table.load_raw_columns([tag])
    tags, tag_codes = table.encode_labels(tag)
    machines = np.repeat(sorted_rows.machine_index, np.diff(sorted_rows.group_starts, append=len(order)))
    is_same_machine = np.diff(machines) == 0
    change_count = np.count_nonzero(np.diff(tag_codes[order])[is_same_machine])
    is_label = len(tags) <= np.sqrt(len(order)) and not any(re.fullmatch(r"-?\d*[.,]\d*[1-9]0*", text) for text in tags)
    if is_label and change_count > _MIN_INTERLEAVED_FRACTION * is_same_machine.sum():
        raise InputError(
            f'"{value}" in {table.reader.name} mixes several series, which "{tag}" names. '
            f"{table.reader.format_long_format_advice()}"
        )


def _find_key_columns(reader: TableReader, options: ReaderOptions) -> list[str]:
    """Return the columns of units, times, tags and values, with the spelling of `reader`."""
    prefix = reader.option_prefix
    if not (options.tag and options.value):
        raise InputError(f"{prefix}tag names the column of tags, and {prefix}value that of their values. Give both.")
    implied_names = list_implied_columns(reader, options)
    if unsupported := [name for name in implied_names if name != FILE_COLUMN]:
        raise InputError(f'{prefix}tag requires columns of units and times, so "{unsupported[0]}" cannot be used.')
    columns = [FILE_COLUMN if implied_names else reader.find_column(options.unit, "unit")]
    columns += [reader.find_column(getattr(options, option), option) for option in ("time", "tag", "value")]
    if len(set(columns)) < len(columns):
        raise InputError(f"{prefix}unit, {prefix}time, {prefix}tag and {prefix}value must name four different columns.")
    return columns


def _read_tags(table: ParsedColumns, unit: str, time: str, tag: str, value: str) -> tuple[list[str], IntArray]:
    """Return the tags, ignoring case and spacing, and each row's index among them: -1 if it has none."""
    texts, codes = table.encode_labels(tag)
    has_content = np.all([_encode_cells(table.raw[name]) >= 0 for name in (unit, value)], axis=0)
    has_content &= pc.is_valid(table.raw[time]).to_numpy(zero_copy_only=False)
    value_counts = np.bincount(codes[has_content], minlength=len(texts))
    spellings: dict[str, str] = {}
    for code, text in enumerate(texts):
        is_repeated_header = text == tag and table.get_text(time, np.argmax(codes == code)) == time
        if text and not is_repeated_header:
            spellings.setdefault(normalize_category(text), " ".join(text.split()))
        if not text and value_counts[code]:
            for index in np.flatnonzero(has_content & (codes == code)):
                if re.search(r"\d", table.get_text(time, index)):  # else a total or a caption, which is skipped later
                    raise table.build_error(tag, index, f'. Every row with a "{value}" needs its tag.')
    indices = {key: index for index, key in enumerate(spellings)}
    return list(spellings.values()), np.array([indices.get(normalize_category(text), -1) for text in texts], np.int64)[
        codes
    ]


def _encode_cells(cells: pa.Array) -> IntArray:
    """Return a code for each cell that is equal for equal cells, and -1 for empty ones."""
    encoded = pc.dictionary_encode(cells)
    codes = encoded.indices.fill_null(-1).to_numpy().astype(np.int64)
    if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
        codes[codes == encoded.dictionary.index("").as_py()] = -1
    return codes


def _combine_codes(first: IntArray, second: IntArray) -> IntArray:
    """Number the distinct pairs from 0, in order of first appearance. Codes may be -1."""
    return pd.factorize(first * (second.max(initial=0) + 2) + second + 1)[0]


def _is_tag_metadata(codes: IntArray, tag_codes: IntArray, time_groups: IntArray) -> bool:
    """Return True if the tag determines the column, like a unit of measure, or it differs within most times."""
    is_filled = (codes >= 0) & (tag_codes >= 0)
    values = pd.Series(codes[is_filled])
    by_tag = values.groupby(tag_codes[is_filled])
    if values.nunique() > 1 and (by_tag.min() == by_tag.max()).all():
        return True
    by_time = values.groupby(time_groups[is_filled], sort=False)
    return bool(2 * (by_time.min() < by_time.max()).sum() > (by_time.size() > 1).sum())


def _select_cells(cells: pa.Array, indices: NDArray[np.int32]) -> pa.Array:
    """Return the cells at `indices`, with a null for each -1."""
    return cells.take(pa.array(indices, mask=indices < 0))
