"""Normalization, matching and ordering of the names of columns, categories and machines."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from rul.sources.datasets import cmapss_text

_DIGIT_RUN = re.compile(r"(\d{1,30})")
_CMAPSS_COLUMNS_BY_PATTERN = {
    r"(?:unit|engine)(?:id|n[or]|num|number)?|id": ("unit",),
    r"(?:time(?:in)?)?cycles?|time": ("cycle",),
    r"(?:os|op|(?:op|operational|operating)?set(?:ting)?)0?([1-3])": cmapss_text.SETTINGS,
    r"(?:sm?|sensor(?:measure(?:ment)?)?)0?([1-9]|1\d|2[01])": cmapss_text.SENSORS,
}


def split_words(name: str) -> list[str]:
    """Return the runs of letters or of digits in `name`, in lower case. Camel case is split too."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


def normalize_column_name(name: str) -> str:
    """Return `name` without case, spacing and punctuation, or unchanged if nothing else remains."""
    return "".join(split_words(name)) or name


def normalize_category(text: str) -> str:
    """Return `text` without differences of case and spacing, and with "1.0" as "1"."""
    if text.isalnum() and text.isascii():  # the fast path for a column of ids
        return text.lower()
    spaced = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return re.sub(r"^(\d+)[.,]0$", r"\1", spaced.rstrip("."))


def get_natural_sort_key(name: str) -> tuple[list[str | int], str]:
    """Return a key for `name` that sorts P2 before P10."""
    parts: list[Any] = _DIGIT_RUN.split(name.casefold())
    parts[1::2] = map(int, parts[1::2])
    return parts, name


def find_cmapss_column(name: str) -> str | None:
    """Return the C-MAPSS column that `name` commonly denotes, such as T24 for sensor_2, or None."""
    key = normalize_column_name(name)
    for pattern, columns in _CMAPSS_COLUMNS_BY_PATTERN.items():
        if match := re.fullmatch(pattern, key):
            return columns[int(match[1]) - 1 if match.groups() else 0]
    return next((column for column in cmapss_text.COLUMNS if column.casefold().replace("_", "") == key), None)


def sort_columns(columns: Iterable[str]) -> list[str]:
    """Return `columns` in an order that is independent of the file: those of C-MAPSS first, then natural order."""
    index_by_column: dict[str | None, int] = {name: index for index, name in enumerate(cmapss_text.COLUMNS)}
    return sorted(
        columns,
        key=lambda name: (
            index_by_column.get(find_cmapss_column(name), len(index_by_column)),
            get_natural_sort_key(normalize_column_name(name)),
            name,
        ),
    )


def match_columns(name: str, header: Sequence[str], accepts_cmapss_names: bool = False) -> list[str]:
    """Return the names in `header` that match `name`: exactly, else normalized, else as the same C-MAPSS column."""
    matches = [cell for cell in header if cell == name] or [
        cell for cell in header if normalize_column_name(cell) == normalize_column_name(name)
    ]
    cmapss_column = find_cmapss_column(name) if accepts_cmapss_names and not matches else None
    if cmapss_column:
        return [cell for cell in header if find_cmapss_column(cell) == cmapss_column]
    return matches


def match_machine_names(names: Sequence[str], machine_names: Sequence[str]) -> list[int]:
    """Return the index of each of `names` in `machine_names`, or -1 if it has no unique match.

    Without an exact match, differences of case, spacing, leading zeros and a trailing ".0" are ignored.
    """
    index_by_name = {name: index for index, name in enumerate(machine_names) if name}
    index_by_key: dict[tuple[str, ...], int] = {}
    if any(name and name not in index_by_name for name in names):
        for name, index in index_by_name.items():
            key = _normalize_machine_name(name)
            index_by_key[key] = -1 if key in index_by_key else index

    def find_index(name: str) -> int:
        if name in index_by_name:
            return index_by_name[name]
        return index_by_key.get(_normalize_machine_name(name), -1) if name else -1

    return [find_index(name) for name in names]


def _normalize_machine_name(name: str) -> tuple[str, ...]:
    return tuple(word.lstrip("0") for word in split_words(normalize_category(name)))


def has_cmapss_numbering(header: Sequence[str]) -> bool:
    """Return False if `header` numbers its sensors from 0 or beyond 23, so that they are not those of C-MAPSS."""
    return not any(re.fullmatch(r"s(ensor)?(0+|2[4-9]|[3-9]\d)", normalize_column_name(name)) for name in header)
