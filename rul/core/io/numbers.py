"""Parsing of numeric columns with decimal commas, thousands separators, unit suffixes and missing-value markers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rul.core.array_types import BoolArray

DecimalMark = Literal[".", ","]

_OTHER_MARK: dict[DecimalMark, DecimalMark] = {".": ",", ",": "."}
_NUMBER_PATTERN_BY_MARK: dict[DecimalMark, str] = {
    ".": r"^[+-]?(([1-9]\d{0,2}(,\d{3})+|\d+)(\.\d*)?|\.\d+)([eE][+-]?\d+)?$",
    ",": r"^[+-]?(([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d*)?|,\d+)([eE][+-]?\d+)?$",
}
_PLAIN_NUMBER_PATTERN = r"^-?\d+(\.\d+)?([eE][+-]?\d+)?$"
_MAGNITUDE = r"(\d+[.,]?\d*|[.,]\d+)(e[+\u2212-]?\d+)?"
_ANY_NUMBER = re.compile(rf"[+\u2212\u2013-]?({_MAGNITUDE}|nan|inf)|\({_MAGNITUDE}\)|{_MAGNITUDE}-", re.IGNORECASE)
_NORMALIZATIONS = {
    r"^[\s\"']+|[\s\"\x00]+$": "",  # padding and quotes
    "[\u2212\u2013]": "-",  # typographic minus signs
    r"^\((.+)\)$|^(.*\d)-$": r"-\1\2",  # accounting notation and a trailing minus
    "(\\d)[ '\u2019](\\d{3})[ '\u2019]?": r"\1\2",  # spaces and apostrophes as thousands separators
}
_MISSING_VALUE_PATTERN = (  # spreadsheet errors, and the status words of process historians
    r"(?i)^(\W*|#.*|n/?a|nan|nat|null|none|[+-]?inf(inity)?|missing|no ?data|bad.*|i/o timeout|timeout|error"
    r"|shutdown|offline|(comm|calc|scan) (fail(ed)?|off)|not connect(ed)?|pt created|(over|under) range)$"
)
_NON_NUMERIC_CHARACTER_PATTERN = r"[:/a-df-zA-DF-Z]"
_FORMAT_SAMPLE_SIZE = 1000  # cells
_MAX_EXAMPLE_LENGTH = 40  # characters


@dataclass
class NumberParser:
    """Accumulates the cells of one column as floats, a block at a time. A cell without a finite number becomes NaN.

    Attributes:
        decimal_mark: The column's decimal mark.
        suffix: The unit of measurement that follows every number, such as " bar".
        unparsed_count: The number of cells with text that is neither a number nor a missing-value marker.
        unparsed_example: The first such text.
    """

    decimal_mark: DecimalMark = "."
    suffix: str = ""
    unparsed_count: int = 0
    unparsed_example: str = ""
    _buffer: bytearray = field(default_factory=bytearray)  # avoids the copy that concatenating blocks would take

    @property
    def values(self) -> NDArray[np.float64]:
        return np.frombuffer(self._buffer)

    @property
    def is_text(self) -> bool:
        """Whether unparsed cells outnumber numbers."""
        return self.unparsed_count > 0 and self.unparsed_count > int(np.count_nonzero(~np.isnan(self.values)))

    def append_cells(self, cells: pa.Array) -> None:
        """Parse `cells`, of any Arrow type, and append them to `values`."""
        values = _cast_to_float(cells) if is_numeric(cells) else self._parse_text(cast_to_string(cells))
        self._buffer += np.where(np.isfinite(values), values, np.nan).data

    def _parse_text(self, text: pa.Array) -> NDArray[np.float64]:
        if self.suffix:
            text = pc.replace_substring(text, self.suffix, "")
        with_point = text
        if self.decimal_mark == ",":  # "?" sends cells with a thousands separator to the slow path
            with_point = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
        try:
            return _cast_to_float(with_point)
        except pa.ArrowInvalid:
            with_point = pc.ascii_trim_whitespace(with_point)
        is_plain = pc.match_substring_regex(with_point, _PLAIN_NUMBER_PATTERN)
        values = _cast_to_float(pc.if_else(is_plain, with_point, None)).copy()
        is_irregular = np.isnan(values) & pc.is_valid(text).to_numpy(zero_copy_only=False)
        values[is_irregular] = self._parse_irregular_text(text.filter(is_irregular))
        return values

    def _parse_irregular_text(self, text: pa.Array) -> NDArray[np.float64]:
        """Parse each distinct string once. One that is valid only with the other decimal mark is read with that."""
        encoded = pc.dictionary_encode(text)
        strings = pc.utf8_trim_whitespace(encoded.dictionary)
        string_index = encoded.indices.to_numpy()
        values = np.full(len(strings), np.nan)
        is_candidate = ~_match_pattern(strings, _NON_NUMERIC_CHARACTER_PATTERN)
        if is_candidate.any():
            normalized = _normalize_notation(strings.filter(is_candidate))
            preferred = _parse_with_mark(normalized, self.decimal_mark)
            alternative = _parse_with_mark(normalized, _OTHER_MARK[self.decimal_mark])
            values[is_candidate] = np.where(np.isnan(preferred), alternative, preferred)
        is_unparsed = np.isnan(values) & ~_match_pattern(strings, _MISSING_VALUE_PATTERN)
        self.unparsed_count += int(is_unparsed[string_index].sum())
        if is_unparsed.any() and not self.unparsed_example:
            self.unparsed_example = strings[int(is_unparsed.argmax())].as_py()[:_MAX_EXAMPLE_LENGTH]
        return values[string_index]


@dataclass(frozen=True)
class NumberFormat:
    """The evidence on a column's number format.

    Attributes:
        decimal_marks: Each mark for which some cell is valid with that mark only.
        ambiguous_example: A cell such as 1,234, whose value depends on the mark, or "".
        suffix: The unit of measurement that follows every number, or "".
    """

    decimal_marks: frozenset[DecimalMark] = frozenset()
    ambiguous_example: str = ""
    suffix: str = ""


def detect_number_format(cells: pa.Array) -> NumberFormat:
    """Return the format that the first non-null `cells` of a column show."""
    if is_numeric(cells):
        return NumberFormat()
    text = cast_to_string(cells.drop_null()[:_FORMAT_SAMPLE_SIZE])
    marks: set[DecimalMark] = set()
    suffix = ""
    if pc.all(pc.match_substring_regex(text, _PLAIN_NUMBER_PATTERN)).as_py():  # fast path for the common case
        with_point = text.filter(pc.match_substring(text, "."))
        ambiguous = with_point.filter(pc.match_substring_regex(with_point, _NUMBER_PATTERN_BY_MARK[","]))
        if len(ambiguous) < len(with_point):
            marks.add(".")
    else:
        suffix = _find_common_suffix(text.filter(pc.match_substring_regex(text, r"\d")).to_pylist())
        text = _normalize_notation(pc.replace_substring(text, suffix, "") if suffix else text)
        values = {mark: _parse_with_mark(text, mark) for mark in _OTHER_MARK}
        for mark, other_mark in _OTHER_MARK.items():
            if (np.isnan(values[other_mark]) & ~np.isnan(values[mark])).any():
                marks.add(mark)
        ambiguous = text.filter(np.abs(values["."] - values[","]) > 0)
    return NumberFormat(frozenset(marks), ambiguous[0].as_py() if len(ambiguous) else "", suffix)


def is_number(cell: str) -> bool:
    """Return whether `cell` is a number with either decimal mark and no thousands separator."""
    return bool(_ANY_NUMBER.fullmatch(cell))


def is_numeric(cells: pa.Array) -> bool:
    """Return whether `cells` has an integer, floating-point or decimal type."""
    return pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type)


def cast_to_string(cells: pa.Array) -> pa.Array:
    """Return `cells` as strings, including types that Arrow cannot cast, such as lists and bytes."""
    try:
        return cells.cast(pa.string())
    except pa.ArrowException:
        return _format_cells(cells)


def cast_to_comparable(cells: pa.Array) -> pa.Array:
    """Return `cells`, as strings if Arrow cannot compare values of their type, such as UUIDs."""
    if isinstance(cells.type, pa.BaseExtensionType) or pa.types.is_fixed_size_binary(cells.type):
        return _format_cells(cells)
    return cells


def concatenate_blocks(blocks: Sequence[pa.Array]) -> pa.Array:
    """Join the `blocks` of one column. If non-empty blocks differ in type, as files may, the result is text."""
    blocks = [block.dictionary_decode() if pa.types.is_dictionary(block.type) else block for block in blocks]
    non_empty = [block for block in blocks if block.null_count < len(block)] or blocks[:1]
    if len({block.type for block in non_empty}) > 1:
        return pa.concat_arrays([cast_to_string(block) for block in blocks])
    data_type = non_empty[0].type
    return pa.concat_arrays([block if block.type == data_type else pa.nulls(len(block), data_type) for block in blocks])


def _format_cells(cells: pa.Array) -> pa.Array:
    values = (cell.hex() if isinstance(cell, bytes) else cell for cell in cells.to_pylist())
    return pa.array([None if value is None else str(value) for value in values], pa.string())


def _find_common_suffix(cells: Sequence[str]) -> str:
    """Return the unit of measurement, such as " bar", if every cell ends with it."""
    match = re.fullmatch(r"\W?[\d.,]*\d(\s?[^\d\s.,)\"-]\D{0,7})", cells[0]) if cells else None
    return match[1] if match and all(cell.endswith(match[1]) for cell in cells) else ""


def _normalize_notation(text: pa.Array) -> pa.Array:
    text = pc.utf8_normalize(text, "NFKC")
    for pattern, replacement in _NORMALIZATIONS.items():
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def _parse_with_mark(text: pa.Array, mark: DecimalMark) -> NDArray[np.float64]:
    valid = pc.if_else(pc.match_substring_regex(text, _NUMBER_PATTERN_BY_MARK[mark]), text, None)
    ungrouped = pc.replace_substring(valid, _OTHER_MARK[mark], "")
    return _cast_to_float(pc.replace_substring(ungrouped, ",", "."))


def _cast_to_float(cells: pa.Array) -> NDArray[np.float64]:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _match_pattern(text: pa.Array, pattern: str) -> BoolArray:
    return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)
