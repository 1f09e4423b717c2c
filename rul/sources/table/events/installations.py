"""Installation events from columns of the table: installation times, or a usage counter."""

import numpy as np
import pandas as pd

from rul.core.errors import InputError
from rul.core.formatting import format_names
from rul.sources.table.events.event_log import Event, EventLog
from rul.sources.table.events.labels import EventType
from rul.sources.table.parsing.times import Times, is_datetime, shift_times
from rul.sources.table.sorted_rows import INVALID_TIME_MESSAGE, SortedRows


def add_installations(event_log: EventLog, sorted_rows: SortedRows, column: str, installation_times: Times) -> None:
    """Add an event for each distinct installation time of each machine.

    A row before its installation, or a first row with no event before it, is a validation error of its machine.

    Args:
        event_log: Receives the events.
        sorted_rows: The table's rows.
        column: The column from which `installation_times` was parsed.
        installation_times: One time for each sorted row, which may be missing.

    Raises:
        InputError: If a cell of `column` is not a time, or not of the type of the rows' times.
    """
    table = sorted_rows.table
    source_rows = sorted_rows.source_rows
    has_time = ~np.isnan(installation_times)
    for row in source_rows[~has_time & table.raw[column].is_valid().to_numpy(False)[source_rows]]:
        if table.get_text(column, row):
            raise table.build_error(column, row, INVALID_TIME_MESSAGE)
    if has_time.any() and is_datetime(installation_times) != is_datetime(sorted_rows.time):
        problem = ", but installation and readings must both be timed in dates, or both in numbers."
        raise table.build_error(column, source_rows[has_time.argmax()], problem)
    if has_time.any() and not event_log.is_log_only:
        early_rows = np.flatnonzero(sorted_rows.time < installation_times)
        sorted_rows.add_validation_error(early_rows, column, "which is later than the row's own time.")

    installations = pd.DataFrame({"machine": sorted_rows.machine_index[has_time], "time": installation_times[has_time]})
    installations = installations.drop_duplicates()
    for machine, time in zip(installations["machine"].tolist(), installations["time"].to_numpy(), strict=True):
        event_log.events[machine].append(Event(time, EventType.INSTALLATION))
    if not event_log.is_log_only:
        rows_without_origin = [
            row
            for machine, row in enumerate(sorted_rows.machine_bounds[:-1])
            if not any(event.time <= sorted_rows.time[row] for event in event_log.events[machine])
        ]
        problem = 'so the age of unit "{unit}" is not known.'
        sorted_rows.add_validation_error(np.array(rows_without_origin, np.int64), column, problem)


def add_usage_counter_origins(event_log: EventLog, sorted_rows: SortedRows, column: str, time_unit: str) -> None:
    """Add an installation for each machine, dated back from its first reading of the usage counter `column`.

    Raises:
        InputError: If `column`, which counts in `time_unit`, has no value of 0 or more.
    """
    ages = sorted_rows.aggregate_column(column, sorted_rows.table.numbers[column].values)
    rows = np.flatnonzero(ages >= 0)
    if not len(rows):
        raise InputError(f'"{column}" in {sorted_rows.table.reader.name} holds no ages. It must count {time_unit}.')
    machines, first_indices = np.unique(sorted_rows.machine_index[rows], return_index=True)
    first_readings = rows[first_indices]
    origin_times = shift_times(sorted_rows.time[first_readings], -ages[first_readings], time_unit)
    origin_times = np.minimum(origin_times, sorted_rows.time[sorted_rows.machine_bounds[machines]])
    for machine, time in zip(machines.tolist(), origin_times, strict=True):
        event_log.events[machine].append(Event(time, EventType.INSTALLATION))
    machines_without_age = np.setdiff1d(sorted_rows.machine_index, machines)
    if len(machines_without_age):
        names = format_names(sorted_rows.machine_names[machine] for machine in machines_without_age)
        sorted_rows.notes.append(f'Units with no value in "{column}", whose age counts from their first row: {names}.')
