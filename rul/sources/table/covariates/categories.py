"""Encoding of categorical columns, as level indices or as indicator columns.

A level is a distinct value, normalized in case and spacing. Level indices are floats, so that NaN can mean missing.
"""

import numpy as np

from rul.core.array_types import FloatArray, IntArray
from rul.sources.table.parsing import limits
from rul.sources.table.parsing.columns import ParsedColumns
from rul.sources.table.parsing.names import get_natural_sort_key, normalize_category
from rul.sources.table.sorted_rows import SortedRows


def format_indicator_name(column: str, level: str) -> str:
    """Return the name of the fleet's column for one `level` of the table's `column`."""
    return f"{column}={level}"


def is_categorical(table: ParsedColumns, column: str) -> bool:
    """Return whether `column` holds text, or few values of which some are text, such as gears 1, 2 and R."""
    numbers = table.numbers[column]
    if numbers.is_text:
        return True
    return numbers.unparsed_count > 0 and len(table.encode_labels(column)[0]) <= limits.MAX_LEVEL_COUNT


def encode_levels(table: ParsedColumns, column: str, rows: IntArray) -> tuple[list[str], FloatArray]:
    """Return the sorted levels that `column` has in `rows`, and the level index of every row of `table`."""
    texts, codes = table.encode_labels(column)
    normalized_texts = [normalize_category(text) for text in texts]
    present_levels = {normalized_texts[code] for code in np.flatnonzero(np.bincount(codes[rows]))} - {""}
    levels = sorted(present_levels, key=get_natural_sort_key)
    return levels, recode_levels(codes.astype(float), normalized_texts, levels)


def read_levels(sorted_rows: SortedRows, column: str) -> tuple[list[str], FloatArray]:
    """Return the sorted levels of `column`, and the level index of every sorted row."""
    levels, level_indices = encode_levels(sorted_rows.table, column, sorted_rows.order)
    return levels, sorted_rows.aggregate_column(column, level_indices, is_discrete=True)


def select_frequent_levels(levels: list[str], level_indices: FloatArray) -> list[str]:
    """Return the `limits.MAX_LEVEL_COUNT` most frequent levels in `level_indices`, in the order of `levels`."""
    counts = np.bincount(level_indices[~np.isnan(level_indices)].astype(int), minlength=len(levels))
    most_frequent = np.argsort(-counts, kind="stable")[: limits.MAX_LEVEL_COUNT]
    return [levels[index] for index in np.sort(most_frequent) if counts[index]]


def recode_levels(level_indices: FloatArray, levels: list[str], target_levels: list[str]) -> FloatArray:
    """Convert indices in `levels` to indices in `target_levels`. A level that is not among those becomes NaN."""
    target_index = {level: index for index, level in enumerate(target_levels)}
    lookup_table = np.array([*(target_index.get(level, np.nan) for level in levels), np.nan])
    return lookup_table[np.nan_to_num(level_indices, nan=-1).astype(int)]


def build_indicator(level: str, levels: list[str], level_indices: FloatArray) -> FloatArray:
    """Return 1 where `level_indices` refers to `level`, NaN where it is missing, and 0 elsewhere."""
    index = levels.index(level) if level in levels else -1
    return np.where(np.isnan(level_indices), np.nan, level_indices == index)
