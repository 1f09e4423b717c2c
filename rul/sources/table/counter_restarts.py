"""Detection of time counters that restart. Sorting by such a counter would interleave two lives of a machine."""

from typing import NamedTuple

import numpy as np

from rul.core.array_types import FloatArray, IntArray
from rul.core.errors import InputError
from rul.sources.table.parsing.columns import ParsedColumns
from rul.sources.table.parsing.times import Times

RESTART_ADVICE = "If the counter restarts after a repair, give each life a name of its own, or keep only the latest."
_MIN_FORWARD_FRACTION = 0.8  # of the time steps, in a file whose row order is meaningful
_MIN_FORWARD_STEP_COUNT = 8  # fewer steps can be in order by chance
_MIN_EARLIER_TIME_COUNT = 4  # distinct times before a restart, to estimate the sampling interval
_MAX_RESTART_FRACTION = 0.25  # of the previous time; a counter that restarts falls to near zero
_ROLLOVER_STEP_COUNT = 10  # sampling intervals; a longer distance between two runs is no split export
_MAX_INTERLEAVED_DISTANCE = 0.75  # of the sampling interval; a row that fills a gap is a whole interval away


class CounterRestart(NamedTuple):
    """The latest restart of one machine's counter."""

    error: InputError
    earlier_rows: IntArray  # the machine's rows before the restart


def find_counter_restarts(
    table: ParsedColumns, unit_column: str, time_column: str, times: FloatArray, rows: IntArray
) -> tuple[dict[str, CounterRestart], list[str]]:
    """Find the machines whose time steps back. Rows may come in any order, so this applies only to a sorted file.

    Args:
        table: The parsed table.
        unit_column: The column of machine names.
        time_column: The name of the counter, for messages.
        times: The counter's value in each row of `table`.
        rows: The indices of the data rows.

    Returns:
        The restarts by machine name, and the names of the machines whose time steps back without a restart.
    """
    names, codes = table.encode_labels(unit_column)
    series_codes = table.reader.series_codes
    if series_codes is not None:
        series_count = int(series_codes.max()) + 1
        names = np.repeat(names, series_count).tolist()
        codes = codes * series_count + series_codes
    rows = rows[np.argsort(codes[rows], kind="stable")]
    steps = np.diff(times[rows])[np.diff(codes[rows]) == 0]
    if (steps < 0).sum() > (steps > 0).sum():  # the file lists the newest row first
        rows = rows[::-1]
        steps = -steps
    if (steps > 0).sum() < max(_MIN_FORWARD_FRACTION * np.count_nonzero(steps), _MIN_FORWARD_STEP_COUNT):
        return {}, []

    restarts = {}
    long_format_advice = f" {table.reader.format_long_format_advice()}" if series_codes is None else ""
    machine_starts = np.flatnonzero(np.diff(codes[rows], prepend=-1))
    backward_steps = np.flatnonzero((np.diff(times[rows]) < 0) & (np.diff(codes[rows]) == 0)) + 1
    run_bounds = np.union1d(np.r_[machine_starts, len(rows)], backward_steps)
    for index, run_index in zip(backward_steps, np.searchsorted(run_bounds, backward_steps), strict=True):
        earlier_times = np.unique(times[rows[run_bounds[run_index - 1] : index]])
        later_times = times[rows[index : run_bounds[run_index + 1]]]
        if _is_restart(earlier_times, later_times):
            name = names[codes[rows[index]]]
            error = InputError(
                f'In row {table.format_location(rows[index])}, "{time_column}" of unit "{name}" goes back from '
                f"{earlier_times[-1]:.12g} to {later_times[0]:.12g}. {RESTART_ADVICE} If it does not, sort the rows "
                f"by time.{long_format_advice}"
            )
            machine_start = machine_starts[np.searchsorted(machine_starts, index) - 1]
            restarts[name] = CounterRestart(error, rows[machine_start:index])
    unsorted_names = dict.fromkeys(names[code] for code in np.unique(codes[rows[backward_steps]]))
    return restarts, [name for name in unsorted_names if name not in restarts]


def is_in_time_order(times: Times, machine_index: IntArray) -> bool:
    """Return whether most steps within a machine go forward. Both arrays are in the file's order of rows."""
    order = np.argsort(machine_index, kind="stable")
    steps = np.diff(times[order])[np.diff(machine_index[order]) == 0].astype(float)
    return bool((steps > 0).sum() >= _MIN_FORWARD_FRACTION * np.count_nonzero(steps))


def _is_restart(earlier_times: FloatArray, later_times: FloatArray) -> bool:
    """Rows that were appended late repeat earlier times or fill a gap. Those of a new life fall between them."""
    if len(earlier_times) < _MIN_EARLIER_TIME_COUNT or later_times[0] > earlier_times[-1] * _MAX_RESTART_FRACTION:
        return False
    interval = np.median(np.diff(earlier_times))
    if earlier_times[0] - later_times[-1] > max(_ROLLOVER_STEP_COUNT * interval, np.ptp(later_times)):
        return True
    overlapping_times = later_times[later_times <= earlier_times[-1]]
    nearest_indices = np.searchsorted((earlier_times[1:] + earlier_times[:-1]) / 2, overlapping_times)
    distances = np.abs(earlier_times[nearest_indices] - overlapping_times)
    return bool(np.mean((distances > 0) & (distances < _MAX_INTERLEAVED_DISTANCE * interval)) > 0.5)
