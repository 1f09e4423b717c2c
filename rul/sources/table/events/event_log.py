"""The failures, repairs and installations of each machine, collected from all logs."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rul.core.errors import InputError
from rul.core.formatting import format_names
from rul.sources.table.events.labels import EventType, classify_event, parse_failure_flag
from rul.sources.table.events.log_table import EVENT_TYPE_KEYWORDS, LogTable
from rul.sources.table.options import ReaderOptions
from rul.sources.table.parsing.names import split_words
from rul.sources.table.parsing.times import TimeValue

_EVENT_TYPE_BY_OPTION = {"failures": EventType.FAILURE, "changes": EventType.REPAIR}


class Event(NamedTuple):
    """One event of one machine."""

    time: TimeValue
    event_type: EventType
    part: str = ""  # or the cause of a failure; empty for the whole machine


@dataclass
class EventLog:
    """The events of all machines, unsorted."""

    events: dict[int, list[Event]] = field(default_factory=lambda: defaultdict(list))  # by machine index
    is_date_only: bool = False  # whether some log gives dates without a time of day
    parts: list[str] = field(default_factory=list)  # that have separate episodes
    is_log_only: bool = False  # whether there are no readings, so that a row at the time of an event follows it

    def add_entries(
        self, log: LogTable, machine_names: list[str], parts: list[str], options: ReaderOptions, all_failures: bool
    ) -> None:
        """Add an event for each entry of `log` whose unit is in `machine_names`.

        Args:
            log: A log of events, failures or changes.
            machine_names: The machines of the readings.
            parts: Each entry's part or cause of failure, which may be empty.
            options: The user's event labels.
            all_failures: Whether every entry is a failure if no column gives the event type.

        Raises:
            InputError: If an entry's type is unknown, or machines have parts and a failure names none.
        """
        if not len(log.rows):
            return
        if log.option in _EVENT_TYPE_BY_OPTION:
            event_types = [_EVENT_TYPE_BY_OPTION[log.option]] * len(log.rows)
        else:
            event_types = _read_event_types(log, options, all_failures)
        self.is_date_only |= log.is_date_only and not self.is_log_only
        machines = log.match_machines(machine_names).tolist()
        for row, machine, event_type, part in zip(log.rows, machines, event_types, parts, strict=True):
            if self.parts and event_type is EventType.FAILURE and not part:
                raise InputError(
                    f"Row {log.table.format_location(row)} does not say which part failed. Name the part there, "
                    f"or give {log.table.reader.option_prefix}part=false to treat each machine as one part."
                )
            if machine < 0:
                continue
            if event_type is not EventType.IGNORED:
                self.events[machine].append(Event(log.times[row], event_type, part))
            if log.repair_times is not None and log.repair_times[row] >= log.times[row]:
                self.events[machine].append(Event(log.repair_times[row], EventType.REPAIR, part))


def _read_event_types(log: LogTable, options: ReaderOptions, all_failures: bool) -> list[EventType]:
    reader = log.table.reader
    prefix = reader.option_prefix
    header_type = classify_event(log.time_column, options)  # "failure date" gives the type of every entry
    lists_failures = header_type is EventType.FAILURE
    if options.event_kind:
        column: str | None = reader.find_column(options.event_kind, "event_kind")
    else:
        column = _find_event_type_column(log, options, accepts_name_only=not lists_failures)
    if column is None:
        if not lists_failures and (log.other_columns or header_type) and not all_failures:
            raise InputError(
                f"{reader.name} does not show which events are failures. {reader.column_summary} Name the column "
                f"that does with {prefix}event_kind=..., or give {prefix}failed=true if all are."
            )
        log.notes.append(f"Every event in {reader.name} was read as a failure.")
        return [EventType.FAILURE] * len(log.rows)

    texts, codes = log.table.encode_labels(column)
    type_by_code = {}
    unknown_labels = []
    for code in np.unique(codes[log.rows]):
        if event_type := _classify_cell(texts[code], column, options):
            type_by_code[code] = event_type
        else:
            unknown_labels.append(f'"{texts[code]}"')
    if unknown_labels:
        raise InputError(
            f'"{column}" in {reader.name} has events whose meaning is not known: '
            f"{format_names(sorted(unknown_labels))}. List each under {prefix}failure_events=[...], "
            f"{prefix}repair_events=[...] (the unit starts a new life) or {prefix}ignored_events=[...]."
        )
    descriptions = sorted(f'"{texts[code]}" as {event_type.name.lower()}' for code, event_type in type_by_code.items())
    log.notes.append(f"Events in {reader.name} were classified: {format_names(descriptions)}.")
    return [type_by_code[code] for code in codes[log.rows]]


def _find_event_type_column(log: LogTable, options: ReaderOptions, accepts_name_only: bool) -> str | None:
    """Return the column with the most recognized events or, if `accepts_name_only`, one with a fitting name."""

    def score_column(column: str) -> tuple[int, bool]:
        texts, codes = log.table.encode_labels(column)
        is_recognized = np.array([_classify_cell(text, column, options) is not None for text in texts])
        return int(is_recognized[codes[log.rows]].sum()), set(split_words(column)) <= EVENT_TYPE_KEYWORDS

    scores = {column: score_column(column) for column in sorted(log.other_columns)}
    if not scores:
        return None
    best_column = max(scores, key=lambda column: (all(scores[column]), scores[column]))
    recognized_count, has_fitting_name = scores[best_column]
    return best_column if recognized_count or (accepts_name_only and has_fitting_name) else None


def _classify_cell(text: str, column: str, options: ReaderOptions) -> EventType | None:
    """In a column such as "failed", true is a failure and false is a preventive replacement."""
    if classify_event(column, options) is EventType.FAILURE:
        has_failed = parse_failure_flag(text)
        if has_failed is not None:
            return EventType.FAILURE if has_failed else EventType.PLANNED
    return classify_event(text, options)
