"""Dates in file names. Patterns locate them, and the tables' date parser reads them."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from rul.core.errors import InputError
from rul.sources.table.parsing.times import parse_dates, parse_serial_dates

NameDateOrder = Literal["dmy", "mdy", "ymd"]

_YEAR = r"(?:19|20)\d\d"
_MONTH_PREFIX = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_MONTH_ENDING = "(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
MONTH_NAME = re.compile(f"(?:{_MONTH_PREFIX}){_MONTH_ENDING}")
_SEPARATOR = "[-_. /]"
_OPTIONAL_SEPARATORS = "[-_., /]*"
_CLOCK = (
    r"(?:\D{1,4}?(?P<hour>\d\d?)[-_.:h ](?P<minute>\d\d)(?:[-_.:m ](?P<second>\d\d(?:\.\d+)?))?"
    r"|\D?(?P<packed>\d{4}|\d{6}))?(?!\d)(?:[-_ ]?(?P<meridiem>[ap]m)(?![a-z]))?"
)
_UNIX_TIME = re.compile(r"(?<!\d)\d{10}(?:\d{3}){0,3}(?!\d)")
_SECONDS_PER_YEAR = 31_556_952
# With two digits for the year, a misread day or counter spreads a series over decades.
_MAX_SPAN_SECONDS = 50 * _SECONDS_PER_YEAR
_MAX_PLAUSIBLE_SPAN_SECONDS = 10 * _SECONDS_PER_YEAR
_MAX_PLAUSIBLE_SPAN_RATIO = 10  # to the shortest span of any interpretation


class _DateFormat(NamedTuple):
    pattern: str  # has the groups a, b and c
    templates: dict[NameDateOrder | None, str]  # the day, month and year in each possible order; None is the only one
    resembles_counter: bool = False


_DAY_FIRST = "{a}-{b}-{c}"
_MONTH_FIRST = "{b}-{a}-{c}"
_YEAR_FIRST = "{c}-{b}-{a}"
_YEAR_LAST_ORDERS: dict[NameDateOrder | None, str] = {"dmy": _DAY_FIRST, "mdy": _MONTH_FIRST}
_ALL_ORDERS: dict[NameDateOrder | None, str] = {**_YEAR_LAST_ORDERS, "ymd": _YEAR_FIRST}
_NAMED_MONTH_FIRST = (
    rf"(?<![a-z])(?P<a>{_MONTH_PREFIX}){_MONTH_ENDING}{_OPTIONAL_SEPARATORS}(?P<b>\d\d?)(?:st|nd|rd|th)?"
)
_NAMED_MONTH_SECOND = rf"(?:st|nd|rd|th)?{_OPTIONAL_SEPARATORS}(?P<b>{_MONTH_PREFIX})[a-z]*{_OPTIONAL_SEPARATORS}"
_FULL_YEAR_FORMATS = (
    _DateFormat(rf"(?P<a>{_YEAR}){_SEPARATOR}(?P<b>\d\d?){_SEPARATOR}(?P<c>\d\d?)", {None: _YEAR_FIRST}),
    _DateFormat(rf"(?P<a>{_YEAR})/?(?P<b>\d\d)/?(?P<c>\d\d)", {None: _YEAR_FIRST}),
    _DateFormat(
        rf"(?P<a>{_YEAR}){_OPTIONAL_SEPARATORS}(?P<b>{_MONTH_PREFIX})[a-z]*{_OPTIONAL_SEPARATORS}(?P<c>\d\d?)",
        {None: _YEAR_FIRST},
    ),
    _DateFormat(rf"(?P<a>\d\d?){_NAMED_MONTH_SECOND}(?P<c>{_YEAR})", {None: _DAY_FIRST}),
    _DateFormat(rf"{_NAMED_MONTH_FIRST}{_OPTIONAL_SEPARATORS}(?P<c>{_YEAR})", {None: _MONTH_FIRST}),
    _DateFormat(rf"(?P<a>\d\d?){_SEPARATOR}(?P<b>\d\d?){_SEPARATOR}(?P<c>{_YEAR})", _YEAR_LAST_ORDERS),
    _DateFormat(rf"(?P<a>\d\d)(?P<b>\d\d)(?P<c>{_YEAR})", _YEAR_LAST_ORDERS),
)
_MONTH_FORMATS = (
    _DateFormat(
        rf"(?<![a-z])(?P<b>{_MONTH_PREFIX}){_MONTH_ENDING}{_OPTIONAL_SEPARATORS}(?P<c>{_YEAR})", {None: "1-{b}-{c}"}
    ),
    _DateFormat(
        rf"(?P<c>{_YEAR}){_OPTIONAL_SEPARATORS}(?P<b>{_MONTH_PREFIX}){_MONTH_ENDING}(?![a-z])", {None: "1-{b}-{c}"}
    ),
)
_SHORT_YEAR_FORMATS = (
    _DateFormat(rf"(?P<a>\d\d?){_NAMED_MONTH_SECOND}(?P<c>\d\d)", {"dmy": _DAY_FIRST, "ymd": _YEAR_FIRST}),
    _DateFormat(rf"{_NAMED_MONTH_FIRST}[-_., ]+(?P<c>\d\d)", {None: _MONTH_FIRST}),
    _DateFormat(r"(?P<a>\d\d?)(?P<separator>[-_. ])(?P<b>\d\d?)(?P=separator)(?P<c>\d\d)", _ALL_ORDERS),
    _DateFormat(r"(?P<a>\d\d)(?P<b>\d\d)(?P<c>\d\d)", _ALL_ORDERS, resembles_counter=True),
)


class DateMatch(NamedTuple):
    """A date in a name, at `name[start:end]`."""

    seconds: float  # since 1970
    start: int
    end: int
    is_certain: bool = True  # False if other values of `seconds` are possible, which sort the names alike


_Interpretation = dict[str, DateMatch]  # by name


def find_dates(names: Sequence[str], date_order: NameDateOrder | None = None) -> dict[str, DateMatch]:
    """Return the date of each name that has one. The names may mix formats.

    Args:
        names: File names or relative paths in lower case, without suffixes.
        date_order: The order of day, month and year in dates that do not determine it.

    Raises:
        InputError: If two valid interpretations sort the names differently, or `date_order` contradicts them.
    """
    undated_names = list(dict.fromkeys(names))
    alternatives = []
    parsers: list[Callable[[Sequence[str]], list[_Interpretation]]] = [  # the least ambiguous first
        partial(_find_best_interpretations, formats=_FULL_YEAR_FORMATS, date_order=date_order),
        partial(_find_best_interpretations, formats=_MONTH_FORMATS, date_order=date_order),
        _parse_unix_times,
        partial(_find_best_interpretations, formats=_SHORT_YEAR_FORMATS, date_order=date_order),
    ]
    for parse_names in parsers:
        while interpretations := parse_names(undated_names):
            alternatives.append(interpretations)
            undated_names = [name for name in undated_names if name not in interpretations[0]]

    first, *others = (
        {name: match for part in parts for name, match in part.items()} for parts in product(*alternatives)
    )
    for other in others:
        if _sort_names(other) != _sort_names(first):
            example = next(name for name in first if first[name] != other.get(name))
            raise InputError(
                f'The dates in file names such as "{example}" could have the day or the month first, or the year, '
                "and the order of the recordings depends on it. Give date_order=dmy, mdy or ymd, or rename the files "
                "as in 2024-03-01."
            )
    uncertain_names = {name for other in others for name in first if other[name].seconds != first[name].seconds}
    return first | {name: first[name]._replace(is_certain=False) for name in uncertain_names}


def _sort_names(interpretation: _Interpretation) -> list[str]:
    return sorted(interpretation, key=lambda name: (interpretation[name].seconds, name))


def _find_best_interpretations(
    names: Sequence[str], formats: Sequence[_DateFormat], date_order: NameDateOrder | None
) -> list[_Interpretation]:
    """Return the interpretations by one format that date the most names, with the most distinct dates."""
    candidates = [
        interpretation
        for date_format in formats
        for interpretation in _iter_interpretations(names, date_format, date_order)
    ]
    best_score = max((_score_interpretation(interpretation) for _, interpretation in candidates), default=None)
    candidates = [
        (order, interpretation)
        for order, interpretation in candidates
        if _score_interpretation(interpretation) == best_score
    ]
    if date_order and candidates:
        matching = [interpretation for order, interpretation in candidates if order in (None, date_order)]
        if not matching:
            raise InputError(
                f'File names such as "{next(iter(candidates[0][1]))}" are not all valid dates with '
                f"date_order={date_order}. They are with date_order={candidates[0][0]}."
            )
        return matching
    interpretations = [interpretation for _, interpretation in candidates]
    return _drop_misread_years(interpretations) if formats is _SHORT_YEAR_FORMATS else interpretations


def _score_interpretation(interpretation: _Interpretation) -> tuple[int, int]:
    return len(interpretation), len({match.seconds for match in interpretation.values()})


def _drop_misread_years(interpretations: list[_Interpretation]) -> list[_Interpretation]:
    """Drop interpretations that take a day or a counter for a two-digit year."""
    spans = [_compute_span(interpretation) for interpretation in interpretations]
    max_span = max(_MAX_PLAUSIBLE_SPAN_SECONDS, _MAX_PLAUSIBLE_SPAN_RATIO * min(spans, default=0))
    plausible = [
        interpretation for interpretation, span in zip(interpretations, spans, strict=True) if span <= max_span
    ]
    return [] if all(map(_is_only_year_varying, plausible)) else plausible


def _compute_span(interpretation: _Interpretation) -> float:
    return float(np.ptp([match.seconds for match in interpretation.values()]))


def _is_only_year_varying(interpretation: _Interpretation) -> bool:
    dates = np.array([match.seconds for match in interpretation.values()]).astype("M8[s]").astype(str)
    return len({date[4:] for date in dates}) == 1 < len(set(dates))


def _iter_interpretations(
    names: Sequence[str], date_format: _DateFormat, date_order: NameDateOrder | None
) -> Iterator[tuple[NameDateOrder | None, _Interpretation]]:
    """Yield each order under which all matches of a format are valid dates. If one is not, the digits are no dates."""
    pattern = re.compile(rf"(?<!\d)(?=(?P<date>{date_format.pattern})(?P<clock>{_CLOCK}))")
    matches_by_name = {name: matches for name in names if (matches := list(pattern.finditer(name)))}
    is_certain = bool(date_order) or not date_format.resembles_counter
    # Matches overlap, as in pump_1_12_10_23.
    for match_index in range(max(map(len, matches_by_name.values()), default=0)):
        matches = [row[match_index] for row in matches_by_name.values() if match_index < len(row)]
        for order, template in date_format.templates.items():
            interpretation = _parse_matches(matches, template, "clock", is_certain)
            interpretation = interpretation or _parse_matches(matches, template, "date", is_certain)
            if interpretation and (order is None or _compute_span(interpretation) < _MAX_SPAN_SECONDS):
                yield order, interpretation


def _parse_matches(
    matches: Sequence[re.Match[str]], template: str, last_group: Literal["date", "clock"], is_certain: bool
) -> _Interpretation:
    """Parse the matches up to the end of `last_group`. The result is empty if any is invalid."""
    texts = [template.format_map(match) + (_format_clock(match) if last_group == "clock" else "") for match in matches]
    dates = parse_dates(pa.array(texts, pa.string()), "dmy")
    if np.isnat(dates).any():
        return {}
    return {
        match.string: DateMatch(seconds, match.start(), match.end(last_group), is_certain)
        for match, seconds in zip(matches, (dates.astype(float) / 1e6).tolist(), strict=True)
    }


def _format_clock(match: re.Match[str]) -> str:
    fields = re.findall(r"\d\d", match["packed"]) if match["packed"] else match.group("hour", "minute", "second")
    clock = ":".join(filter(None, fields))
    return f" {clock} {match['meridiem'] or ''}".upper() if clock else ""


def _parse_unix_times(names: Sequence[str]) -> list[_Interpretation]:
    """Return the one interpretation of the names that have a Unix time, or none."""
    matches = [match for name in names if (match := _UNIX_TIME.search(name))]
    dates = parse_serial_dates(np.array([float(match[0]) for match in matches]), False)[1] if matches else None
    if dates is None or not all(match[0].startswith("1") for match in matches):  # from 2001 to 2033
        return []
    times = (dates.astype(float) / 1e6).tolist()
    return [{match.string: DateMatch(time, *match.span()) for match, time in zip(matches, times, strict=True)}]
