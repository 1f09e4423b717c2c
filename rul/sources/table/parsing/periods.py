"""Labels of periods, as in the rows and columns of a Nevada chart: months, quarters, dates or numbers."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rul.sources.table.options import DateOrder
from rul.sources.table.parsing.names import split_words
from rul.sources.table.parsing.times import Times, parse_dates, parse_serial_dates

MONTHS_PER_YEAR = 12
_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_YEAR_RANGE = range(1900, 2101)
_UNIX_EPOCH_MONTH = 1970 * MONTHS_PER_YEAR
_DATE_PATTERN = r"\d{1,4}[./-]\d\d?[./-]\d|\d[ ./-]*[A-Za-z]{3,9}[ .,/-]+\d\d|[A-Za-z]{3,9}\.? \d\d?,? \d{4}"
_TOTAL_PATTERN = r"\b(totals?|sum|all|overall|average|mean)\b"
_PERIOD_WORD_PATTERN = (
    r"(month|mo|mth|week|wk|year|yr|day|quarter|period|return|failure|claim|lot|shipment)s?|batch|age|mis|[mprwy]"
    r"|in|to|at|after|service|st|nd|rd|th"
)
_MAX_LABEL_WORD_COUNT = 4  # "returns in month 3"; more words are a title or a remark


class PeriodType(Enum):
    """The scale of a period's index."""

    MONTH = auto()  # months since the year 0; a quarter or a year is its first month
    MONTH_OF_YEAR = auto()  # from 0 to 11
    DAY = auto()  # days since 1970
    NUMBER = auto()


class Period(NamedTuple):
    """A position on the scale of `period_type`."""

    period_type: PeriodType
    position: float


def is_total_label(text: str) -> bool:
    """Return whether `text` labels a total, as "Total returns" does."""
    return bool(re.search(_TOTAL_PATTERN, " ".join(split_words(text))))


def parse_periods(labels: Sequence[str], date_order: DateOrder | None) -> list[Period | None]:
    """Return the period of each of `labels`, or None for other text.

    Dates that are all on one day of the month, or all at its end, are months. That also decides the order of day and
    month unless `date_order` does; otherwise the order that parses most dates, in the shortest span, is used.
    """
    labels = list(map(_format_serial_date, labels))
    periods = [_parse_label(label) for label in labels]
    indices = [index for index, label in enumerate(labels) if re.search(_DATE_PATTERN, label)]
    if not indices:
        return periods
    text = pa.array([labels[index] for index in indices])
    orders: list[DateOrder] = [date_order] if date_order else ["dmy", "mdy"]
    dates = max((parse_dates(text, order).astype("M8[D]") for order in orders), key=_score_dates)
    is_monthly = _is_monthly(dates[~np.isnat(dates)])
    for index, date in zip(indices, dates, strict=True):
        if np.isnat(date):
            periods[index] = None
        elif is_monthly:
            periods[index] = Period(PeriodType.MONTH, date.astype("M8[M]").astype(int) + _UNIX_EPOCH_MONTH)
        else:
            periods[index] = Period(PeriodType.DAY, date.astype(int))
    return periods


def _format_serial_date(label: str) -> str:
    """Return a spreadsheet's day number or YYYYMMDD as an ISO date, and any other label unchanged."""
    if not re.fullmatch(r"[0-9]{5}|[0-9]{8}", label):
        return label
    dates = parse_serial_dates(np.array([float(label)]), is_named_date=True)[1]
    return label if dates is None else str(dates[0].astype("M8[D]"))


def _score_dates(dates: Times) -> tuple[int, bool, int]:
    valid_dates = dates[~np.isnat(dates)]
    return len(valid_dates), _is_monthly(valid_dates), -np.ptp(valid_dates.astype(int)) if len(valid_dates) else 0


def _is_monthly(dates: Times) -> bool:
    days_of_month = [day - day.astype("M8[M]") for day in (dates, dates + 1)]  # the day after a month's end is a first
    return any(len(np.unique(days)) == 1 for days in days_of_month)


def _parse_label(label: str) -> Period | None:
    words = split_words(re.sub(r"(?<=\d)[.,]0+$", "", label))
    if is_total_label(label) or len(words) > _MAX_LABEL_WORD_COUNT or "%" in label:
        return None
    numbers = [int(word) for word in words if word.isdecimal() and len(word) <= len("YYYYMM")]
    years = [number for number in numbers if number in _YEAR_RANGE]
    months = [index for word in words for index, name in enumerate(_MONTH_NAMES) if name.startswith(word) and word[2:]]
    if quarter := re.search(r"q\s*([1-4])(?!\d)|(?<!\d)([1-4])q", label, re.IGNORECASE):
        quarter_number = int(quarter[1] or quarter[2])
        months = [3 * (quarter_number - 1)]
        numbers.remove(quarter_number)
    if len(months) == 1 and len(numbers) <= 1:
        if not numbers:
            return Period(PeriodType.MONTH_OF_YEAR, months[0])
        return Period(PeriodType.MONTH, (years[0] if years else 2000 + numbers[0]) * MONTHS_PER_YEAR + months[0])
    if len(numbers) == 1 and numbers[0] // 100 in _YEAR_RANGE:  # YYYYMM
        numbers = list(divmod(numbers[0], 100))
        years = numbers[:1]
    if len(years) == 1 and len(numbers) <= 2:
        number = next((number for number in numbers if number != years[0]), 1)
        if {"w", "wk", "week", "cw", "kw"} & set(words):  # ISO week 1 holds 4 January, and day 4 since 1970 is a Monday
            day = np.datetime64(f"{years[0]}-01-04").astype(int)
            return Period(PeriodType.DAY, day - (day - 4) % 7 + 7 * (number - 1))
        is_month = 1 <= number <= MONTHS_PER_YEAR
        return Period(PeriodType.MONTH, years[0] * MONTHS_PER_YEAR + number - 1) if is_month else None
    if not all(word.isdecimal() or re.fullmatch(_PERIOD_WORD_PATTERN, word) for word in words):
        return None  # such as "sensor 2"
    is_range = len(numbers) == 2 and numbers[0] < numbers[1] and re.search(r"\d\s*(-|to)\s*\d", label)
    return Period(PeriodType.NUMBER, numbers[-1]) if len(numbers) == 1 or is_range else None
