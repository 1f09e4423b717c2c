"""A table's data rows, sorted by machine and time, with one row for each machine and time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.errors import InputError
from rul.core.formatting import format_names
from rul.sources.table.counter_restarts import RESTART_ADVICE, CounterRestart, find_counter_restarts, is_in_time_order
from rul.sources.table.options import Aggregate
from rul.sources.table.parsing import limits
from rul.sources.table.parsing.columns import ParsedColumns
from rul.sources.table.parsing.names import get_natural_sort_key, normalize_column_name
from rul.sources.table.parsing.times import Times, TimeValue, is_datetime
from rul.sources.table.repeated_rows import (
    ColumnConflict,
    average_groups,
    find_overlapping_machines,
    find_sweeping_machines,
    select_last_values,
)

INVALID_TIME_MESSAGE = ", where a time is needed: a number or a date, like the others in its column."
_SUMMARY_LABELS = {"total", "totals", "grandtotal", "sum", "average", "mean"}
_STATISTIC_NAMES = {"max": "maximum", "min": "minimum", "last": "last value", "mean": "mean"}


@dataclass
class SortedRows:
    """An index of `table`. Each sorted row stands for the group of table rows at one machine and time."""

    table: ParsedColumns
    machine_names: list[str]  # in natural order
    machine_index: IntArray  # (rows,) index in `machine_names`
    time: Times  # (rows,)
    order: IntArray  # indices of the table's data rows, sorted by machine and time
    group_starts: IntArray  # (rows,) where in `order` each row's group starts
    notes: list[str]
    validation_errors: dict[int, InputError] = field(default_factory=dict)  # the first of each machine, by index
    restarted_names: list[str] = field(default_factory=list)  # machines read only since their counter restarted
    conflicts: dict[str, ColumnConflict] = field(default_factory=dict)  # by column
    aggregate: Aggregate | None = None  # the user's statistic for merging a group
    signal: str | None = None  # the column that is compared with a threshold, or forecast

    @property
    def source_rows(self) -> IntArray:
        """(rows,): the index in `table` of each group's first row."""
        return self.order[self.group_starts]

    @property
    def machine_bounds(self) -> IntArray:
        """(machines + 1,): each machine's first row, and then the row count."""
        return np.searchsorted(self.machine_index, np.arange(len(self.machine_names) + 1))

    @property
    def time_intervals(self) -> Times:
        """The time from each row to the same machine's next row."""
        return np.diff(self.time)[np.diff(self.machine_index) == 0]

    def aggregate_column(self, column: str, values: FloatArray, is_discrete: bool = False) -> FloatArray:
        """Sort a column and merge each group, ignoring missing values. Disagreements are recorded in `conflicts`.

        Args:
            column: The column's name.
            values: One value for each row of `table`.
            is_discrete: True for flags and level indices, which are merged by their maximum. Other columns are
                merged by `aggregate`, which defaults to the mean.

        Returns:
            One value for each sorted row.
        """
        sorted_values = values[self.order]
        if len(self.group_starts) == len(sorted_values):
            return sorted_values
        minima = np.fmin.reduceat(sorted_values, self.group_starts)
        maxima = np.fmax.reduceat(sorted_values, self.group_starts)
        has_differences = minima < maxima
        if not has_differences.any():
            return maxima
        means, mixed_machines = average_groups(sorted_values, self.group_starts, self.machine_index, has_differences)
        if column == self.signal:
            mixed_machines = np.union1d(mixed_machines, find_sweeping_machines(minima, maxima, self.machine_index))
        self.conflicts[column] = ColumnConflict(has_differences, mixed_machines)
        if is_discrete or self.aggregate == "max":
            return maxima
        if self.aggregate == "min":
            return minima
        if self.aggregate == "last":
            return select_last_values(sorted_values, self.group_starts)
        return np.where(has_differences, means, maxima)

    def add_validation_error(self, rows: IntArray, column: str, problem: str) -> None:
        """Record an error for each machine in `rows`, quoting its cell in `column`. `problem` may contain {unit}."""
        machines, first_indices = np.unique(self.machine_index[rows], return_index=True)
        for machine, table_row in zip(machines.tolist(), self.source_rows[rows[first_indices]], strict=True):
            error = self.table.build_error(column, table_row, ", " + problem.format(unit=self.machine_names[machine]))
            self.validation_errors.setdefault(machine, error)

    def validate_repeated_rows(self, used_columns: Sequence[str], merge: bool) -> None:
        """Record a validation error for each machine whose groups cannot be merged without a guess.

        Args:
            used_columns: The columns that the result depends on. They must have been passed to `aggregate_column`.
            merge: Whether to accept the mean of several series in every column but the signal.

        Raises:
            InputError: If `aggregate` is "last" and the file is not in order of time.
        """
        masks = [self.conflicts[column].has_differences for column in used_columns if column in self.conflicts]
        if not masks:
            return
        has_differences = np.any(masks, axis=0)
        machines = np.unique(self.machine_index[has_differences])
        names = format_names(self.machine_names[machine] for machine in machines)
        statistic = _STATISTIC_NAMES[self.aggregate or "mean"]
        self.notes.append(f"Where rows at one time differ, their {statistic} was taken. The units: {names}.")
        if self.aggregate == "last":
            self._require_time_order()
        if self.aggregate:
            return
        advice = self._format_aggregate_advice()
        if not merge and not is_datetime(self.time):
            reason = f"as do those that follow. {RESTART_ADVICE} {advice}"
            for machine in find_overlapping_machines(self.machine_index, has_differences).tolist():
                self._add_conflict_error(machine, has_differences, reason)
        for column, conflict in self.conflicts.items():
            if merge and column != self.signal:
                continue
            reason = (
                f'and "{column}" shows several series among such rows: they spread far more than it changes between '
                f"times. If they are several machines, name the column that tells them apart with "
                f"{self.table.reader.option_prefix}unit=... {advice}"
            )
            for machine in np.intersect1d(conflict.mixed_machines, machines).tolist():
                self._add_conflict_error(machine, has_differences, reason)

    def _format_aggregate_advice(self) -> str:
        reader = self.table.reader
        advice = (
            f"If the rows are one quantity within one step, choose {reader.option_prefix}aggregate=max (as for a "
            "capacity that accumulates within each cycle), min, last or mean."
        )
        return advice if reader.series_codes is not None else f"{reader.format_long_format_advice()} {advice}"

    def _require_time_order(self) -> None:
        """In a reversed or shuffled file, the position of a row does not show which reading was the last."""
        group_sizes = np.diff(self.group_starts, append=len(self.order))
        groups_in_file_order = np.repeat(np.arange(len(group_sizes)), group_sizes)[np.argsort(self.order)]
        if not is_in_time_order(self.time[groups_in_file_order], self.machine_index[groups_in_file_order]):
            reader = self.table.reader
            raise InputError(
                f"{reader.option_prefix}aggregate=last takes the last row at each time, but {reader.name} is not in "
                "order of time. Sort its rows, oldest first, or choose max, min or mean."
            )

    def _add_conflict_error(self, machine: int, has_differences: BoolArray, reason: str) -> None:
        if machine in self.validation_errors:
            return
        first_row = np.searchsorted(self.machine_index, machine)
        row = first_row + has_differences[first_row:].argmax()
        locations = " and ".join(map(self.table.format_location, self.order[self.group_starts[row] :][:2]))
        self.validation_errors[machine] = InputError(
            f'Rows {locations} conflict: unit "{self.machine_names[machine]}" has different readings at '
            f"{format_time(self.time[row])}, {reason}"
        )


def sort_rows(
    table: ParsedColumns,
    unit_column: str,
    time_column: str,
    times: Times,
    as_of: TimeValue | None = None,
    is_inference: bool = False,
) -> SortedRows:
    """Sort the data rows of `table` by machine and time.

    Args:
        table: The parsed table.
        unit_column: The column of machine names.
        time_column: The column from which `times` was parsed.
        times: The time of each row of `table`.
        as_of: If given, later rows are dropped.
        is_inference: If True and few machines have a counter restart, their rows before it are dropped. Otherwise
            a restart is a validation error.

    Raises:
        InputError: If there are no data rows, an age is negative, or two machine names are ambiguous.
    """
    names, codes = table.encode_labels(unit_column)
    rows, notes = find_data_rows(table, unit_column, time_column, times)
    if not len(rows):
        raise InputError(f"{table.reader.name} has a header and no rows of data.")
    is_long_table = table.reader.series_codes is not None
    restarts: dict[str, CounterRestart] = {}
    if not is_datetime(times):
        if times[rows].min() < 0:
            raise table.build_error(time_column, rows[times[rows].argmin()], ", but a unit's age counts up from zero.")
        restarts, unsorted_names = find_counter_restarts(table, unit_column, time_column, times, rows)
        if unsorted_names:
            notes.append(
                f'Units in which "{time_column}" steps back, and whose rows were sorted by it: '
                f"{format_names(unsorted_names)}."
            )
    restarted_names = []
    if is_inference and not is_long_table and 0 < len(restarts) <= limits.MAX_INCONSISTENT_FRACTION * len(names):
        restarted_names = list(restarts)
        notes.append(f"Units whose counter restarts, of which only the latest life was read: {format_names(restarts)}.")
        rows = np.setdiff1d(rows, np.concatenate([restart.earlier_rows for restart in restarts.values()]))
        restarts = {}
    if as_of is not None:
        early_rows = rows[times[rows] <= as_of]
        later_names = [names[code] for code in np.setdiff1d(codes[rows], codes[early_rows])]
        notes += report_units_after_cutoff(later_names, len(early_rows), as_of)
        rows = early_rows

    present_codes = np.flatnonzero(np.bincount(codes[rows])).tolist()
    present_codes.sort(key=lambda code: get_natural_sort_key(names[code]))
    machine_by_code = np.zeros(len(names), np.int64)
    machine_by_code[present_codes] = np.arange(len(present_codes))
    order = rows[np.lexsort((times[rows], machine_by_code[codes[rows]]))]
    machine_index = machine_by_code[codes[order]]
    sorted_times = times[order]
    starts_group = (machine_index[1:] != machine_index[:-1]) | (sorted_times[1:] != sorted_times[:-1])
    group_starts = np.flatnonzero(np.r_[True, starts_group])
    if len(group_starts) < len(order) and not is_long_table:
        notes.append(f"Rows that repeat a unit and time were merged: {len(order) - len(group_starts):,}.")
    machine_names = [names[code] for code in present_codes]
    sorted_rows = SortedRows(
        table=table,
        machine_names=machine_names,
        machine_index=machine_index[group_starts],
        time=sorted_times[group_starts],
        order=order,
        group_starts=group_starts,
        notes=notes,
        validation_errors={index: restarts[name].error for index, name in enumerate(machine_names) if name in restarts},
        restarted_names=restarted_names,
    )
    _reject_ambiguous_names(sorted_rows)
    return sorted_rows


def report_units_after_cutoff(later_names: list[str], remaining_count: int, as_of: TimeValue) -> list[str]:
    """Return the note on units that start after `as_of`. Raise InputError if the cutoff leaves no row."""
    if not remaining_count:
        raise InputError(f"as_of={format_time(as_of)} is before every unit's first row.")
    return [f"Units excluded, with no row by {format_time(as_of)}: {format_names(later_names)}."] if later_names else []


def find_data_rows(
    table: ParsedColumns, unit_column: str, time_column: str, times: Times
) -> tuple[IntArray, list[str]]:
    """Skip empty rows, totals, rows of units of measure and repeated headers.

    Returns:
        The indices of the remaining rows, and a note on the skipped rows that are not empty.

    Raises:
        InputError: If any other row lacks a unit or a time.
    """
    names, codes = table.encode_labels(unit_column)
    row_counts = np.bincount(codes, minlength=len(names)).tolist()
    lacks_unit = np.array([not name for name in names], bool)[codes]
    is_total_name = [count == 1 and is_summary_label(name) for name, count in zip(names, row_counts, strict=True)]
    is_total = np.array(is_total_name, bool)[codes]
    lacks_time = np.isnan(times)
    skipped_rows = np.flatnonzero(lacks_unit | lacks_time | is_total)
    sensors = [numbers.values for name, numbers in table.numbers.items() if name not in table.raw]
    if sensors:
        content_mask = np.any([~np.isnan(values[skipped_rows]) for values in sensors], axis=0)
    else:
        content_mask = ~lacks_unit[skipped_rows]
    locations = []
    for row, has_content in zip(skipped_rows, content_mask, strict=True):
        time_text = table.get_text(time_column, row)
        is_summary = is_total[row] or is_summary_label(time_text) or (lacks_unit[row] and lacks_time[row])
        is_caption = time_text == time_column or (not has_content and (row == 0 or not time_text))
        if lacks_time[row] and not (is_summary or is_caption):
            raise table.build_error(time_column, row, INVALID_TIME_MESSAGE)
        if lacks_unit[row] and not is_summary and (has_content or not sensors):
            raise table.build_error(unit_column, row, ". Every row needs its unit's name.")
        if time_text or has_content or not lacks_unit[row]:
            locations.append(table.format_location(row) if table.reader.files else str(table.row_numbers[row]))
    notes = [f"Rows of {table.reader.name} that are not data were skipped: {format_names(locations)}."]
    return np.delete(np.arange(len(times)), skipped_rows), notes if locations else []


def is_summary_label(text: str) -> bool:
    """Return whether `text` labels a summary row, as "Grand total" does."""
    return not text[-1:].isdigit() and normalize_column_name(text) in _SUMMARY_LABELS


def format_time(time: TimeValue) -> str:
    """Format a date or a number for a message, without trailing zeros."""
    if isinstance(time, np.datetime64):
        return str(np.datetime_as_string(time, unit="auto")).replace("T", " ")
    return f"{time:.12g}"


def _reject_ambiguous_names(sorted_rows: SortedRows) -> None:
    """Names that differ only in case or spacing are known to be two machines only if they have a time in common."""
    machines_by_key = defaultdict(list)
    for machine, name in enumerate(sorted_rows.machine_names):
        machines_by_key["".join(name.casefold().split())].append(machine)
    bounds = sorted_rows.machine_bounds
    for machines in machines_by_key.values():
        for pair in combinations(machines, 2):
            times, other_times = (sorted_rows.time[bounds[machine] : bounds[machine + 1]] for machine in pair)
            if not np.isin(times, other_times).any():
                name, other_name = (sorted_rows.machine_names[machine] for machine in pair)
                raise InputError(
                    f'"{name}" and "{other_name}" in {sorted_rows.table.reader.name} may be one unit or two. '
                    "Spell them alike, or make them differ by more than case and spacing."
                )
