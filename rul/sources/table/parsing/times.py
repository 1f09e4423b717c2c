"""Parsing of time columns, which contain numbers or dates in any common format, and arithmetic on both."""

import warnings
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from rul.core.array_types import BoolArray, FloatArray
from rul.core.errors import InputError
from rul.core.fleet import SECONDS_PER_TIME_UNIT
from rul.core.io.numbers import cast_to_string
from rul.sources.table.options import DateOrder
from rul.sources.table.parsing.columns import ParsedColumns
from rul.sources.table.parsing.names import split_words

Times = NDArray[Any]  # float64 with NaN, or datetime64[us] with NaT
# A float or an np.datetime64. All times of one table have the same type, which a union cannot express.
TimeValue: TypeAlias = Any

_UNIT_WORDS = {
    "cycles": "cycle cycles",
    "hours": "hour hours hr hrs h",
    "days": "day days d",
    "weeks": "week weeks",
    "months": "month months",
    "years": "year years",
    "minutes": "minute minutes min mins",
    "seconds": "second seconds sec secs s",
    "milliseconds": "milliseconds ms",
    "km": "km kilometres kilometers",
    "miles": "mile miles mileage",
}
_BLOCK_CELL_COUNT = 100_000  # cells per block, because every parser makes copies of its text
_DATE_WORDS = {"date", "datum", "datetime", "timestamp", "stamp", "installed"}
_YEAR_LAST = r"^(?P<first>\d\d?)[./-](?P<second>\d\d?)[./-](?P<year>\d{4}|\d\d)(?:,?[ T]+|$)"
_COMPLETE_DATE = (
    r"^\d{4}[./-]\d\d?[./-]\d|^\d{4}-\d\d$|^\d{8}T|\d[ ./-]*[A-Za-z]{3,9}[ .,/-]+\d\d|[A-Za-z]{3,9}\.? \d\d?\w*,? \d\d"
)
_INVALID_MONTH = r"^\d{4}[./-](1[3-9]|[2-9]\d)[./-]"  # pandas would swap it with the day
_MONTH_STEP = np.timedelta64(SECONDS_PER_TIME_UNIT["months"], "s")
_MIN_MONTH_COUNT = 4  # distinct values that identify YYYYMM; 12% of a counter's values are valid months by chance
_MIN_YYYYMMDD = 19_700_101
_MAX_YYYYMMDD = 21_000_101
_MIN_UNIX_SECONDS = 6e8  # 1989; smaller numbers are more likely counters
_MAX_UNIX_SECONDS = 4e9  # 2096
_SPREADSHEET_UNIX_EPOCH = 25_569  # the day number of 1970-01-01
_MAX_SPREADSHEET_DAY = 73_051  # 2100-01-01
_UPPER_QUANTILE = 0.999  # in place of the maximum, so that a row of totals does not hide dates
_SAMPLE_CELL_COUNT = 100
# The largest unit whose minimum the median step reaches is selected. 20 hours allows for irregular daily readings.
_MIN_STEP_SECONDS_BY_UNIT = {"days": 20 * 3600, "hours": 5 * 60, "minutes": 10, "seconds": 0}
_ZONE_SUFFIX = r":\d\d([.,]\d+)? ?([AP]M )?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)$"
_UTC_SUFFIX = r"(Z|UTC|GMT|[+-]00:?00|[+-]00)$"


@dataclass
class TimestampParser:
    """Parses the time columns of one table, which share an order of day and month.

    Attributes:
        table: The columns, each of which must have been read both raw and as numbers.
        date_order: The user's option, or the order that an earlier column proved.
        serial_dates: Whether numbers encode dates, or None to detect that.
        default_date_order: The order in the training data, for dates that prove none.
        notes: The assumptions made so far, for the user.
        zones: The kinds of time zone seen so far: "none", "UTC" or "other".
    """

    table: ParsedColumns
    date_order: DateOrder | None
    serial_dates: bool | None
    default_date_order: DateOrder | None = None
    notes: list[str] = field(default_factory=list)
    zones: set[str] = field(default_factory=set)

    def parse_column(self, column: str) -> Times:
        """Return `column` as numbers or as dates in UTC, with NaN or NaT for cells that are neither.

        Raises:
            InputError: The column contains durations, mixes times with and without a zone, or has an ambiguous or
                inconsistent order of day and month.
        """
        cells = self.table.raw[column]
        numbers = self.table.numbers[column]
        if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            zone = cells.type.tz if pa.types.is_timestamp(cells.type) else None
            self._record_zone(column, {None: "none", "UTC": "UTC"}.get(zone, "other"))
            return cells.cast(pa.timestamp("us"), safe=False).to_numpy(zero_copy_only=False)
        if pa.types.is_duration(cells.type):
            raise InputError(f'Column "{column}" contains durations. Give them as numbers, such as hours.')
        if numbers.is_text:
            return self._parse_text(column, pc.utf8_trim(cast_to_string(cells), ' "\t\u00a0'))
        return self._parse_numbers(column, numbers.values)

    def _parse_numbers(self, column: str, values: FloatArray) -> Times:
        if self.serial_dates is False or np.isnan(values).all():
            return values
        is_named_date = self.serial_dates or has_date_name(column)
        format_name, dates = parse_serial_dates(values, is_named_date)
        if dates is None and _is_month_column(values, column, is_named_date):
            format_name = "months (YYYYMM), each dated at its middle"
            dates = _parse_months(values)
        if dates is None and self.serial_dates:
            raise InputError(f'The numbers in "{column}" are not Unix times, spreadsheet dates, YYYYMMDD or YYYYMM.')
        if dates is None:
            return values
        self.notes.append(f'The numbers in "{column}" were read as {format_name}.')
        return dates

    def _parse_text(self, column: str, text: pa.Array) -> Times:
        fields = pc.extract_regex(text, _YEAR_LAST).drop_null()
        if len(fields):
            self.date_order = self._infer_date_order(column, text, fields)
        dates = parse_dates(text, self.date_order or "dmy") if len(fields) else _parse_year_first(text)
        valid_text = text.filter(~np.isnat(dates))
        zoned_count = pc.sum(pc.match_substring_regex(valid_text, _ZONE_SUFFIX)).as_py() or 0
        utc_count = pc.sum(pc.match_substring_regex(valid_text, _UTC_SUFFIX)).as_py() or 0
        if 0 < zoned_count < len(valid_text):
            raise InputError(f'Some times in "{column}" have a time zone and some have none. Use one format for all.')
        if zoned_count:
            self._record_zone(column, "UTC" if utc_count == zoned_count else "other")
        else:
            self._record_zone(column, "none")
        return dates

    def _record_zone(self, column: str, zone: str) -> None:
        self.zones.add(zone)
        if zone == "other":
            self.notes.append(f'The times in "{column}" have a time zone, and are given in UTC.')

    def _infer_date_order(self, column: str, text: pa.Array, fields: pa.StructArray) -> DateOrder | None:
        first, second = (fields.field(name).cast(pa.int64()).to_numpy() for name in ("first", "second"))
        year_last_text = text.filter(pc.match_substring_regex(text, _YEAR_LAST))
        evidence_by_order: dict[DateOrder, BoolArray] = {"dmy": first > 12, "mdy": second > 12}
        example_by_order = {
            order: year_last_text[int(rows.argmax())].as_py() for order, rows in evidence_by_order.items() if rows.any()
        }
        location = f'column "{column}" of {self.table.reader.name}'
        if len({*example_by_order, self.date_order} - {None}) > 1:
            examples = " and ".join(f'"{example}" is {order}' for order, example in example_by_order.items())
            expected = f", where {self.date_order} is expected" if self.date_order else ""
            raise InputError(f"The order of day and month varies: in {location}, {examples}{expected}.")
        if example_by_order or self.date_order or (first == second).all():
            return next(iter(example_by_order), self.date_order)
        example = year_last_text[int((first != second).argmax())].as_py()
        if "." in example[:3]:  # locales that use points put the day first
            return "dmy"
        if self.default_date_order:
            # With day and month swapped, consecutive days are months apart, so the true order has the shortest span.
            spans = {order: _compute_date_span(year_last_text, order) for order in evidence_by_order}
            if spans[self.default_date_order] <= min(spans.values()):
                return self.default_date_order
        option = f"{self.table.reader.option_prefix}date_order"
        raise InputError(
            f'"{example}" in {location} may have the day or the month first. Give {option}=dmy or {option}=mdy.'
        )


def parse_dates(text: pa.Array, order: DateOrder) -> Times:
    """Parse dates, with or without a time of day, into datetime64[us] in UTC.

    Args:
        text: The strings. One that is not a valid date gives NaT.
        order: The order of day and month in numeric dates that end with the year, such as 01/02/24.
    """
    return _parse_year_first(_move_year_first(text, order))


def is_datetime(times: Times) -> bool:
    """Return True if `times` are dates, and False if they are numbers."""
    return times.dtype.kind == "M"


def compute_elapsed_time(times: Times, start_times: Times, time_unit: str) -> FloatArray:
    """Return `times` minus `start_times`. Differences of dates are in `time_unit`."""
    return (
        (times - start_times) / np.timedelta64(SECONDS_PER_TIME_UNIT[time_unit], "s")
        if is_datetime(times)
        else times - start_times
    )


def shift_times(times: Times, durations: FloatArray, time_unit: str) -> Times:
    """Return `times` plus `durations`, which are in `time_unit` if `times` are dates."""
    return (
        times + np.round(durations * SECONDS_PER_TIME_UNIT[time_unit] * 1e6).astype("m8[us]")
        if is_datetime(times)
        else times + durations
    )


def has_date_name(column: str) -> bool:
    """Return True if the name `column` contains a word for a date."""
    return bool(_DATE_WORDS & set(split_words(column)))


def is_time_text(texts: list[str]) -> bool:
    """Return True if most of the first `texts` are dates or times of day."""
    sample = pa.array(texts[:_SAMPLE_CELL_COUNT], pa.string())
    is_time = pc.match_substring_regex(sample, rf"^\d\d?:\d\d|{_YEAR_LAST}").to_numpy(zero_copy_only=False)
    return bool(texts) and bool(np.mean(is_time | ~np.isnat(_parse_year_first(sample))) > 0.5)


def find_time_unit(column: str) -> str | None:
    """Return the time unit in the name `column`, such as "hours" for "Run time (h)", or None unless it is unique."""
    units = [unit for unit, words in _UNIT_WORDS.items() if set(words.split()) & set(split_words(column))]
    return units[0] if len(units) == 1 else None


def infer_time_unit(steps: NDArray[np.timedelta64]) -> str:
    """Return the unit for dates with these `steps`: months for YYYYMM, days for daily readings, and so on."""
    if len(steps) and not (steps % _MONTH_STEP).any():
        return "months"
    step = np.median(steps / np.timedelta64(1, "s")) if len(steps) else SECONDS_PER_TIME_UNIT["days"]
    return next(unit for unit, min_step in _MIN_STEP_SECONDS_BY_UNIT.items() if step >= min_step)


def parse_serial_dates(values: FloatArray, is_named_date: bool) -> tuple[str, Times | None]:
    """Return the name of the format and the dates that numbers encode, or None for plain numbers.

    Args:
        values: YYYYMMDD, Unix times in s, ms, us or ns, or a spreadsheet's day numbers.
        is_named_date: Whether the values are known to be dates. Day numbers require it, as they resemble an hour meter.
    """
    low, high = np.nanquantile(values, [0, _UPPER_QUANTILE], method="lower")
    if low >= _MIN_YYYYMMDD and high <= _MAX_YYYYMMDD:
        dates = pd.to_datetime(pd.Series(values).round().astype("Int64").astype(str), format="%Y%m%d", errors="coerce")
        if dates.count() == np.count_nonzero(values % 1 == 0) > 0:
            return "dates (YYYYMMDD)", dates.to_numpy("datetime64[us]")
    for per_second in (1, 1e3, 1e6, 1e9):
        if low >= _MIN_UNIX_SECONDS * per_second and high <= _MAX_UNIX_SECONDS * per_second:
            return "Unix times", np.round(values * (1e6 / per_second)).astype("datetime64[us]")
    if is_named_date and low >= _SPREADSHEET_UNIX_EPOCH and high <= _MAX_SPREADSHEET_DAY:
        seconds = np.round((values - _SPREADSHEET_UNIX_EPOCH) * SECONDS_PER_TIME_UNIT["days"])
        return "a spreadsheet's dates", seconds.astype("datetime64[s]").astype("datetime64[us]")
    return "", None


def _is_month_column(values: FloatArray, column: str, is_named_date: bool) -> bool:
    """Return True if all values are valid YYYYMM, and the column's name or their variety rules out a counter."""
    distinct_values = np.unique(values[~np.isnan(values)])
    years, months = np.divmod(distinct_values, 100)
    if not (np.isin(months, range(1, 13)).all() and years[0] >= 1900 and years[-1] <= 2100):
        return False
    if is_named_date or "month" in column.casefold():
        return True
    has_counter_unit = find_time_unit(column) not in (None, "years")
    return not has_counter_unit and len(distinct_values) >= _MIN_MONTH_COUNT and np.ptp(months) > 0


def _parse_months(values: FloatArray) -> Times:
    """Date each YYYYMM near the middle of its month, on a grid of mean months, so that ages are whole months."""
    years, months = np.divmod(values, 100)
    month_indices = 12 * (years - 1970) + months - 1
    return np.asarray(((month_indices + 0.5) * SECONDS_PER_TIME_UNIT["months"] * 1e6).astype("datetime64[us]"))


def _move_year_first(text: pa.Array, order: DateOrder) -> pa.Array:
    text = pc.replace_substring_regex(text, _YEAR_LAST, r"\3-\2-\1 " if order == "dmy" else r"\3-\1-\2 ")
    for short_year, century in ((r"^([0-6]\d-\d)", "20"), (r"^([7-9]\d-\d)", "19")):
        text = pc.replace_substring_regex(text, short_year, century + r"\1")
    return pc.utf8_rtrim_whitespace(text)


def _compute_date_span(text: pa.Array, order: DateOrder) -> np.timedelta64:
    dates = parse_dates(text, order)
    return np.fmax.reduce(dates) - np.fmin.reduce(dates)


def _parse_year_first(text: pa.Array) -> Times:
    blocks = [_parse_block(text[start : start + _BLOCK_CELL_COUNT]) for start in range(0, len(text), _BLOCK_CELL_COUNT)]
    return np.concatenate(blocks)


def _parse_block(text: pa.Array) -> Times:
    """Try the fastest parser first. Each of the others receives the cells that are still unparsed."""
    is_date = pc.and_not(pc.match_substring_regex(text, _COMPLETE_DATE), pc.match_substring_regex(text, _INVALID_MONTH))
    candidates = pc.if_else(is_date, text, None)
    try:
        return candidates.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        unparsed = pc.replace_substring_regex(candidates, r"(:\d\d),(\d)", r"\1.\2").to_pandas().dropna()
    dates = np.full(len(text), np.datetime64("NaT", "us"))
    for date_format in ("ISO8601", None, "mixed"):
        if unparsed.empty:
            break
        with warnings.catch_warnings(action="ignore"):
            pattern = date_format or guess_datetime_format(unparsed.iloc[0]) or "%d-%b-%y %H:%M:%S"
            parsed = pd.to_datetime(unparsed, format=pattern, utc=True, errors="coerce").dropna()
        dates[parsed.index] = parsed.dt.tz_localize(None).to_numpy("datetime64[us]")
        unparsed = unparsed.drop(parsed.index)
    return dates
