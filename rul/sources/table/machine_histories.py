"""The steps that training and prediction share: from a parsed table and its logs to each machine's episodes."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from rul.core.array_types import BoolArray, FloatArray
from rul.core.errors import InputError
from rul.core.fleet import SECONDS_PER_TIME_UNIT
from rul.core.formatting import format_names
from rul.sources.table.covariates.error_codes import ErrorCodeLog
from rul.sources.table.episodes.segmentation import Episode, build_episode_per_row, split_into_episodes
from rul.sources.table.events.event_log import EventLog
from rul.sources.table.events.installations import add_installations, add_usage_counter_origins
from rul.sources.table.events.log_table import LogTable
from rul.sources.table.events.parts import find_part_column, read_parts
from rul.sources.table.options import DateOrder, ReaderOptions, TableSchema
from rul.sources.table.parsing.columns import ParsedColumns
from rul.sources.table.parsing.long_format import reject_unpivoted_table
from rul.sources.table.parsing.names import match_columns
from rul.sources.table.parsing.reader import ROW_COLUMN
from rul.sources.table.parsing.table_set import TableSet
from rul.sources.table.parsing.times import (
    Times,
    TimestampParser,
    TimeValue,
    find_time_unit,
    infer_time_unit,
    is_datetime,
)
from rul.sources.table.sorted_rows import SortedRows, format_time, sort_rows

_MAX_END_DATE = np.datetime64("2200-01-01")  # databases write 9999-12-31 for a life that has not ended
_INVALID_TIME_PROBLEM = ", where a time is needed: a number or a date, like the table's other times."


@dataclass
class MachineHistories:
    """The sorted rows, events and episodes of all machines of a table."""

    sorted_rows: SortedRows
    event_log: EventLog
    episodes: list[Episode]  # in order of machine, part and time
    time_unit: str
    end_times: Times | None  # (sorted rows,) the values of the column `ended`
    error_codes: ErrorCodeLog | None
    part_column: str | None  # in the logs
    date_order: DateOrder | None
    is_open_ended: BoolArray  # (table rows,) whether the row has the start of an interval and no end

    @property
    def notes(self) -> list[str]:
        """The mutable list of what was excluded or assumed."""
        return self.sorted_rows.notes

    def parse_times(self, column: str) -> Times:
        """Return `column` as numbers or dates, for each row of the table. Raise InputError for an invalid cell."""
        table = self.sorted_rows.table
        serial_dates = None if is_datetime(self.sorted_rows.time) else False
        times = TimestampParser(table, self.date_order, serial_dates).parse_column(column)
        _reject_invalid_times(table, column, times)
        return times

    def pop_column(self, column: str) -> FloatArray:
        """Return a numeric column for the sorted rows, and remove it from the table so that it is in memory once."""
        numbers = self.sorted_rows.table.numbers.pop(column)
        if numbers.unparsed_count:
            self.notes.append(
                f'Cells of "{column}" with text, such as "{numbers.unparsed_example}", were treated as missing: '
                f"{numbers.unparsed_count:,}."
            )
        return self.sorted_rows.aggregate_column(column, numbers.values)


def read_machine_histories(
    tables: TableSet,
    table: ParsedColumns,
    options: ReaderOptions,
    time_unit: str | None,
    *,
    schema: TableSchema | None = None,
    as_of: TimeValue | None = None,
    all_failures: bool = False,
    cause_column: str | None = None,
    signal: str | None = None,
) -> MachineHistories:
    """Sort the rows of `table`, read the logs, and split each machine's history into episodes.

    Args:
        tables: The main table and its side tables.
        table: The parsed columns of the main table.
        options: Reader options whose column names are spelled as in the header.
        time_unit: The requested unit of ages, or None to infer it.
        schema: For units in service, the trained model's schema. It overrides `time_unit` and `signal`.
        as_of: If given, later rows are dropped.
        all_failures: Whether every entry of an event log without a column of event labels is a failure.
        cause_column: The logs' column of failure causes.
        signal: The column that is compared with a threshold, or forecast.

    Raises:
        InputError: If the times are invalid, or those of the table, its logs and `schema` are incompatible.
    """
    event_log = EventLog(is_log_only=tables.grid_step is not None)
    parser = TimestampParser(table, options.date_order, options.serial_dates, schema.date_order if schema else None)
    time_column = str(options.time or options.installed)
    times = parser.parse_column(time_column)
    is_open_ended = np.zeros(len(times), bool)
    if options.interval_start and options.time:
        times, is_open_ended = _fill_open_ends(parser, time_column, times, options.interval_start)
    has_dates = is_datetime(times)
    parser.serial_dates = has_dates and (options.serial_dates or None)
    installation_times = None
    if options.installed:
        installation_times = parser.parse_column(options.installed) if options.time else times
    end_times = _parse_end_times(parser, table, options.ended, times) if options.ended else None
    if options.interval_start and end_times is not None and not options.time:
        is_open_ended = np.isnan(end_times) & ~np.isnan(parser.parse_column(options.interval_start))
    if schema and not np.isnan(times).all():
        _validate_time_type(table, time_column, has_dates, schema)

    sorted_rows = sort_rows(table, str(options.unit), time_column, times, as_of, is_inference=schema is not None)
    sorted_rows.aggregate = options.aggregate
    if schema and schema.signal:
        signal = next(iter(match_columns(schema.signal, table.reader.header)), None)
    sorted_rows.signal = signal
    if not options.aggregate and (signal or not options.merge):
        reject_unpivoted_table(sorted_rows)
    if not options.time:  # rows stay in order of installation, since two lives of a machine may end at one time
        sorted_rows.time = _fill_end_times(times, end_times, as_of, parser.notes)[sorted_rows.source_rows]
    if schema:
        time_unit = schema.time_unit
    else:
        time_unit = resolve_time_unit(sorted_rows, options, time_unit, tables.option_prefix, event_log.is_log_only)

    logs = tables.read_logs(options, has_dates, table.decimal)
    time_zones = set().union(() if event_log.is_log_only else parser.zones, *(log.time_zones for log in logs))
    if time_zones >= {"none", "other"}:
        raise InputError("Of the readings and the log, only one has a time zone. Give it in both, or in neither.")
    event_tables = [log for log in logs if log.option != "codes"]
    part_column = _add_logged_events(event_log, event_tables, sorted_rows, options, schema, all_failures, cause_column)
    code_table = next((log for log in logs if log.option == "codes"), None)
    error_codes = ErrorCodeLog.from_log_table(code_table, sorted_rows, options.code, schema) if code_table else None

    episodes = None
    if options.age:
        add_usage_counter_origins(event_log, sorted_rows, options.age, time_unit)
    if options.installed and installation_times is not None:
        installation_times = installation_times[sorted_rows.source_rows]
        add_installations(event_log, sorted_rows, options.installed, installation_times)
        if not event_tables:
            episodes = build_episode_per_row(sorted_rows, installation_times)
    episodes = episodes or split_into_episodes(sorted_rows, event_log)
    if event_log.is_log_only:  # the observation grid also has rows from before a machine was installed
        episodes = [episode for episode in episodes if episode.start_event or not episode.ends_with_installation]

    pa.default_memory_pool().release_unused()
    sorted_rows.notes[:0] = tables.notes + parser.notes
    sorted_rows.notes += [note for log in logs for note in log.notes]
    if end_times is not None:
        end_times = np.fmax.reduceat(end_times[sorted_rows.order], sorted_rows.group_starts)
    return MachineHistories(
        sorted_rows,
        event_log,
        episodes,
        time_unit,
        end_times,
        error_codes,
        part_column,
        parser.date_order,
        is_open_ended,
    )


def resolve_time_unit(
    sorted_rows: SortedRows | None,
    options: ReaderOptions,
    requested_unit: str | None,
    option_prefix: str,
    is_log_only: bool = False,
) -> str:
    """Return the unit of ages: `requested_unit`, or else one inferred from a column name or the sampling interval.

    Args:
        sorted_rows: The table's rows. May be None if its times are numbers.
        options: Reader options with resolved column names.
        requested_unit: The value of the option `time_unit`.
        option_prefix: Precedes option names in messages.
        is_log_only: Whether the rows are an observation grid, whose unit defaults to days.

    Raises:
        InputError: If `options.age` is given without dates or without a unit, or dates cannot be counted in the unit.
    """
    if sorted_rows is None or not is_datetime(sorted_rows.time):
        if options.age:
            raise InputError(
                f'{option_prefix}age requires dates, and "{options.time}" holds numbers. Omit one of the two options.'
            )
        default_unit = "rows" if options.time == ROW_COLUMN else "time units"
        return requested_unit or find_time_unit(str(options.time or options.ended)) or default_unit
    valid_units = format_names(SECONDS_PER_TIME_UNIT)
    if options.age:
        requested_unit = requested_unit or find_time_unit(options.age)
        if not requested_unit:
            raise InputError(f'Give the unit of "{options.age}" as {option_prefix}time_unit, one of {valid_units}.')
    if requested_unit is None:
        return "days" if is_log_only else infer_time_unit(sorted_rows.time_intervals)
    time_unit = find_time_unit(requested_unit)
    if time_unit not in SECONDS_PER_TIME_UNIT:
        raise InputError(f"With dates, {option_prefix}time_unit is one of {valid_units}; not {requested_unit}.")
    return time_unit


def _parse_end_times(parser: TimestampParser, table: ParsedColumns, column: str, row_times: Times) -> Times:
    """Parse `column` as the type of `row_times`. Text without digits, such as "running", is a missing value."""
    parser.serial_dates = is_datetime(row_times)
    end_times = parser.parse_column(column)
    is_missing = np.isnan(end_times)
    if not is_missing.all() and is_datetime(end_times) != is_datetime(row_times):
        raise table.build_error(column, is_missing.argmin(), _INVALID_TIME_PROBLEM)
    _reject_invalid_times(table, column, end_times)
    if is_missing.all():
        return np.full(len(row_times), None, row_times.dtype)
    if is_datetime(end_times):
        return np.where(end_times > _MAX_END_DATE, np.datetime64("NaT", "us"), end_times)
    return end_times


def _reject_invalid_times(table: ParsedColumns, column: str, times: Times) -> None:
    """Raise InputError if a cell of `column` has a digit, and is missing in the parsed `times`."""
    if not np.isnan(times).any():
        return
    texts, codes = table.encode_labels(column)
    is_invalid = np.isnan(times) & np.array([any(map(str.isdigit, text)) for text in texts], bool)[codes]
    if is_invalid.any():
        raise table.build_error(column, is_invalid.argmax(), _INVALID_TIME_PROBLEM)


def _fill_open_ends(
    parser: TimestampParser, time_column: str, times: Times, start_column: str
) -> tuple[Times, BoolArray]:
    """Return `times` with the start of the interval where its end is empty, and the mask of those rows."""
    if not np.isnan(times).any():
        return times, np.zeros(len(times), bool)
    _reject_invalid_times(parser.table, time_column, times)
    start_times = parser.parse_column(start_column)
    is_open_ended = np.isnan(times) & ~np.isnan(start_times)
    if np.isnan(times).all():
        return start_times, is_open_ended
    if is_datetime(start_times) != is_datetime(times):
        return times, np.zeros(len(times), bool)
    return np.where(is_open_ended, start_times, times), is_open_ended


def _fill_end_times(
    installation_times: Times, end_times: Times | None, as_of: TimeValue | None, notes: list[str]
) -> Times:
    """For lifetimes without a time column, censor the running units at `as_of` or at the table's latest time."""
    if end_times is None:
        end_times = np.full(len(installation_times), None, installation_times.dtype)
    if as_of is not None:
        return np.fmin(end_times, as_of)
    latest_time = np.fmax.reduce(np.fmax(installation_times, end_times))
    if (np.isnan(end_times) & ~np.isnan(installation_times)).any():
        notes.append(f"Running units are censored at {format_time(latest_time)}, the latest time in the table.")
    return np.fmin(end_times, latest_time)


def _validate_time_type(table: ParsedColumns, column: str, has_dates: bool, schema: TableSchema) -> None:
    if has_dates != schema.has_dates:
        actual_type = "dates" if has_dates else "numbers"
        expected_type = "dates" if schema.has_dates else f"numbers ({schema.time_unit})"
        raise InputError(
            f'"{column}" in {table.reader.name} holds {actual_type}, but the model was trained on times given as '
            f"{expected_type}. Name a column of those with time=..."
        )


def _add_logged_events(
    event_log: EventLog,
    logs: list[LogTable],
    sorted_rows: SortedRows,
    options: ReaderOptions,
    schema: TableSchema | None,
    all_failures: bool,
    cause_column: str | None,
) -> str | None:
    """Add the entries of `logs` to `event_log`, and return their column of parts if machines have several."""
    part_column = options.part or None
    if schema:
        event_log.parts = [] if schema.has_causes else schema.parts
        part_column = (part_column or schema.part or None) if event_log.parts else None
    elif options.part is None and not cause_column:
        part_column = find_part_column(logs)
    labels_by_log = [[""] * len(log.rows) for log in logs]
    if part_column and logs:
        event_log.parts, labels_by_log = read_parts(logs, part_column, "part", event_log.parts)
    elif cause_column:
        labels_by_log = read_parts(logs, cause_column, "cause")[1]
    for log, labels in zip(logs, labels_by_log, strict=True):
        event_log.add_entries(log, sorted_rows.machine_names, labels, options, all_failures)
    return part_column
