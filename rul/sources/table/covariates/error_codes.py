"""A log of error codes, as columns that count each code since the start of the unit's life."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rul.core.array_types import FloatArray, IntArray
from rul.core.formatting import format_names
from rul.sources.table.covariates.categories import (
    encode_levels,
    format_indicator_name,
    recode_levels,
    select_frequent_levels,
)
from rul.sources.table.episodes.fleet_builder import FleetBuilder
from rul.sources.table.events.log_table import LogTable
from rul.sources.table.options import TableSchema
from rul.sources.table.parsing.names import split_words
from rul.sources.table.parsing.times import Times, compute_elapsed_time
from rul.sources.table.sorted_rows import SortedRows

_CODE_COLUMN_KEYWORDS = ({"code"}, {"error", "alarm", "fault", "warning", "event"})  # in order of precedence
_END_OF_DAY = np.timedelta64(86_399, "s")


@dataclass
class ErrorCodeLog:
    """The entries of a log of error codes, sorted by machine and time."""

    code_column: str  # of the log
    count_columns: list[str]  # of the fleet, one for each code
    machine_index: IntArray  # (entries,) -1 for a machine without readings
    time: Times  # (entries,)
    code_index: FloatArray  # (entries,) index in `count_columns`

    @classmethod
    def from_log_table(
        cls, log: LogTable, sorted_rows: SortedRows, requested_column: str | None, schema: TableSchema | None
    ) -> Self:
        """Read the most frequent codes of `log` or, for units in service, those of `schema`.

        Args:
            log: The log. Codes that are not counted are reported in its notes.
            sorted_rows: The readings, whose machines the entries are matched to.
            requested_column: The column of codes, or None to infer it.
            schema: The trained model's schema, or None in training.
        """
        log_name = log.table.reader.name
        column = _find_code_column(log, requested_column, is_strict=schema is None)
        levels, level_indices = encode_levels(log.table, column, log.rows)
        level_indices = level_indices[log.rows]
        code_column = schema.code if schema and schema.code else column
        names = [format_indicator_name(code_column, level) for level in levels]
        count_columns = schema.code_count_columns if schema else select_frequent_levels(names, level_indices)
        if ignored_codes := [level for level, name in zip(levels, names, strict=True) if name not in count_columns]:
            reason = "were not seen in training" if schema else "are too rare to count"
            log.notes.append(f"Codes in {log_name} that {reason}: {format_names(ignored_codes)}.")
        machine_index = log.match_machines(sorted_rows.machine_names)
        code_index = recode_levels(level_indices, names, count_columns)
        times = log.times[log.rows] if len(log.rows) else sorted_rows.time[:0]
        if log.is_date_only and (sorted_rows.time != sorted_rows.time.astype("datetime64[D]")).any():
            times = times + _END_OF_DAY  # otherwise a reading could count a code from later that day
            log.notes.append(f"Codes in {log_name} have no time of day, and count from the end of their day.")
        order = np.lexsort((times, machine_index))
        order = order[~np.isnan(code_index[order])]
        return cls(code_column, count_columns, machine_index[order], times[order], code_index[order])

    def add_count_columns(self, builder: FleetBuilder) -> FleetBuilder:
        """Return `builder` with the counts, and with a row at each entry's time that repeats the latest readings."""
        fleet = builder.fleet
        entry_starts = np.searchsorted(self.machine_index, builder.machine_index)
        entry_stops = np.searchsorted(self.machine_index, builder.machine_index + 1)
        row_indices = []
        ages = []
        counts = []
        for unit, episode in enumerate(builder.episodes):
            entries = slice(entry_starts[unit], entry_stops[unit])
            reading_ages = fleet.age[fleet.first_row[unit] : fleet.last_row[unit] + 1]
            entry_ages = compute_elapsed_time(self.time[entries], builder.origin_time[unit], fleet.time_unit)
            end_age = np.inf if builder.is_ongoing[unit] else fleet.end_age[unit]
            is_in_episode = (entry_ages <= end_age) & ((entry_ages > 0) | (episode.start_event is None))
            entry_ages = entry_ages[is_in_episode]
            codes = self.code_index[entries][is_in_episode]
            unit_ages = np.union1d(reading_ages, entry_ages[(entry_ages > reading_ages[0]) & (entry_ages < end_age)])
            # (entries + 1, codes); the first row holds the zeros before any entry
            cumulative_counts = np.cumsum(np.r_[np.nan, codes][:, None] == np.arange(len(self.count_columns)), axis=0)
            row_indices.append(fleet.first_row[unit] + np.searchsorted(reading_ages, unit_ages, "right") - 1)
            ages.append(unit_ages)
            counts.append(cumulative_counts[np.searchsorted(entry_ages, unit_ages, "right")])
        builder = builder.resample_rows(np.concatenate(row_indices), np.concatenate(ages))
        readings = np.hstack([builder.fleet.readings, np.concatenate(counts)])
        return builder.replace_fleet_fields(readings=readings, columns=(*fleet.columns, *self.count_columns))


def _find_code_column(log: LogTable, requested_column: str | None, is_strict: bool) -> str:
    """Return the requested column, or else the log's only other column, or else the only one with a keyword."""
    reader = log.table.reader
    if not (requested_column and (is_strict or reader.has_column(requested_column))):
        if len(log.other_columns) == 1:
            return log.other_columns[0]
        for keywords in _CODE_COLUMN_KEYWORDS:
            candidates = [name for name in log.other_columns if keywords & set(split_words(name))]
            if len(candidates) == 1:
                return candidates[0]
    return reader.find_column(requested_column, "code")
