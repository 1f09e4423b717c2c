"""Reading a log: a side table whose entries each have a unit and a time."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from rul.core.array_types import IntArray
from rul.core.errors import InputError
from rul.core.formatting import format_names
from rul.core.io.numbers import DecimalMark
from rul.sources.table.events.labels import EventType, classify_event
from rul.sources.table.options import ReaderOptions
from rul.sources.table.parsing.columns import ParsedColumns, read_columns
from rul.sources.table.parsing.files import TableSource, open_table
from rul.sources.table.parsing.names import (
    get_natural_sort_key,
    match_machine_names,
    normalize_column_name,
    split_words,
)
from rul.sources.table.parsing.reader import TableReader
from rul.sources.table.parsing.times import Times, TimestampParser, TimeValue, is_datetime
from rul.sources.table.sorted_rows import find_data_rows

LOG_OPTIONS = ("events", "failures", "changes", "codes")

# Words that identify a column's role in the header of a side table.
EVENT_TYPE_KEYWORDS = {"event", "type", "kind", "action", "status", "what", "failed", "failure"}
_UNIT_KEYWORDS = {"unit", "machine", "asset", "equipment"}
_TIME_KEYWORDS = {"time", "date", "timestamp", "datetime", "when", "at"}


@dataclass
class LogTable:
    """A parsed log of events, failures, replacements or error codes."""

    option: str  # one of LOG_OPTIONS
    table: ParsedColumns
    unit_column: str
    time_column: str
    rows: IntArray  # (entries,) indices in `table`
    times: Times  # for every row of `table`
    repair_times: Times | None  # for every row of `table`, if it has a repair date beside the failure date
    time_zones: set[str]
    notes: list[str]

    @property
    def other_columns(self) -> list[str]:
        """The columns besides the unit and the time."""
        return [name for name in self.table.raw if name not in (self.unit_column, self.time_column)]

    @property
    def is_date_only(self) -> bool:
        """Whether the entries have no time of day. Parquet files and DataFrames store such a date as midnight."""
        times = self.times[self.rows]
        if not len(times) or not is_datetime(times) or (times != times.astype("datetime64[D]")).any():
            return False
        is_timestamp = pa.types.is_timestamp(self.table.raw[self.time_column].type)
        return is_timestamp or ":" not in self.table.get_text(self.time_column, self.rows[0])

    def truncate_after(self, time: TimeValue) -> None:
        """Drop the entries and repair dates later than `time`, in place."""
        if len(self.rows):
            self.rows = self.rows[self.times[self.rows] <= time]
        if len(self.rows) and self.repair_times is not None:
            self.repair_times[self.repair_times > time] = None

    def match_machines(self, machine_names: list[str]) -> IntArray:
        """Return each entry's index in `machine_names`, or -1. Unmatched entries are reported in `notes`."""
        names, codes = self.table.encode_labels(self.unit_column)
        entry_codes = codes[self.rows]
        machine_index = np.array(match_machine_names(names, machine_names), np.int64)[entry_codes]
        is_unmatched = machine_index < 0
        if is_unmatched.any():
            unmatched_names = sorted({names[code] for code in entry_codes[is_unmatched]}, key=get_natural_sort_key)
            self.notes.append(
                f"Units in {self.table.reader.name} that have no readings: {format_names(unmatched_names)}. "
                f"Their entries were excluded: {is_unmatched.sum():,}."
            )
        return machine_index


def open_side_table(
    option: str, source: TableSource, options: ReaderOptions, option_prefix: str
) -> tuple[TableReader, str]:
    """Open the side table `source`, which was given as `option`, and return its reader and its column of units."""
    is_log = option in LOG_OPTIONS
    named_columns = [options.event_unit or options.unit, options.event_time or options.time, options.event_kind]
    expected_columns = [*filter(None, named_columns), *(EVENT_TYPE_KEYWORDS | _TIME_KEYWORDS if is_log else ())]
    sheet_name = options.event_sheet if option == "events" else None
    reader = open_table(source, expected_columns, sheet_name, options.encoding, option_prefix)
    table_type = "log" if is_log else "table"
    description = "the log" if option == "events" else f"the {table_type} of {option}"
    reader.name = reader.name.replace("the table", description)
    candidates = _find_columns_by_keyword(reader, _UNIT_KEYWORDS)
    unit_column = _resolve_column(
        reader, "event_unit", options.event_unit, options.unit, candidates, option == "events"
    )
    return reader, unit_column


def read_log_table(
    option: str,
    source: TableSource,
    options: ReaderOptions,
    option_prefix: str,
    has_dates: bool | None,
    decimal: DecimalMark | None = None,
) -> LogTable:
    """Read one log.

    Args:
        option: The one of `LOG_OPTIONS` that gave `source`.
        source: A path or a DataFrame.
        options: The column names and the file format.
        option_prefix: Precedes option names in messages.
        has_dates: Whether the readings' times are dates, or None if that is not known yet.
        decimal: The decimal mark of the readings, for numbers that are ambiguous in the log.

    Raises:
        InputError: If the unit or time column is missing, or the type of the times contradicts `has_dates`.
    """
    reader, unit_column = open_side_table(option, source, options, option_prefix)
    time_columns = _find_columns_by_keyword(reader, _TIME_KEYWORDS)
    failure_columns = [name for name in time_columns if classify_event(name, options) is EventType.FAILURE]
    time_column = _resolve_column(
        reader, "event_time", options.event_time, options.time, failure_columns or time_columns, option == "events"
    )
    repair_column = _find_repair_column(time_columns, time_column, options) if time_column in failure_columns else None
    raw_columns = [name for name in reader.header if name and reader.header.count(name) == 1]
    numeric_columns = [time_column, repair_column] if repair_column else [time_column]
    table = read_columns(reader, raw_columns, numeric_columns, options.decimal, decimal)
    serial_dates = options.serial_dates if has_dates is None else has_dates and (options.serial_dates or None)
    parser = TimestampParser(table, options.date_order, serial_dates)
    times = parser.parse_column(time_column)
    rows, notes = find_data_rows(table, unit_column, time_column, times)
    if not len(rows):
        notes = [f"{reader.name} lists no events."]
        return LogTable(option, table, unit_column, time_column, rows, times, None, set(), notes)
    if has_dates is not None and is_datetime(times) != has_dates:
        actual_type = "numbers" if has_dates else "dates"
        expected_type = "dates" if has_dates else "numbers"
        raise InputError(
            f'"{time_column}" in {reader.name} holds {actual_type}, but the readings are timed in {expected_type}.'
        )
    repair_times = None
    if repair_column:
        parsed_times = parser.parse_column(repair_column)
        if parsed_times.dtype == times.dtype:
            repair_times = parsed_times.copy()  # `truncate_after` writes to it
    notes = parser.notes + notes
    return LogTable(option, table, unit_column, time_column, rows, times, repair_times, parser.zones, notes)


def _find_columns_by_keyword(reader: TableReader, keywords: set[str]) -> list[str]:
    unique_names = [name for name in reader.header if reader.header.count(name) == 1]
    return [
        name for name in unique_names if keywords & {*split_words(name), normalize_column_name(name).removesuffix("id")}
    ]


def _find_repair_column(time_columns: list[str], failure_column: str, options: ReaderOptions) -> str | None:
    """Match "repair date" to "failure date", but not "repair time", which beside a date is a duration."""
    time_words = _TIME_KEYWORDS & set(split_words(failure_column))
    for name in time_columns:
        if classify_event(name, options) is EventType.REPAIR and _TIME_KEYWORDS & set(split_words(name)) == time_words:
            return name
    return None


def _resolve_column(
    reader: TableReader,
    option: str,
    requested_name: str | None,
    main_table_name: str | None,
    candidates: list[str],
    is_strict: bool,
) -> str:
    """Return the requested column, or else the one named as in the main table, or else the only candidate.

    One option serves all side tables, so unless `is_strict`, a table need not have the requested column.
    """
    if requested_name and (is_strict or reader.has_column(requested_name)):
        return reader.find_column(requested_name, option)
    if main_table_name and reader.has_column(main_table_name):
        return reader.find_column(main_table_name, option)
    return candidates[0] if len(candidates) == 1 else reader.find_column(requested_name or main_table_name, option)
