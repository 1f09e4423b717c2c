"""Rows for a fleet that has logs and no readings."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rul.core.errors import InputError
from rul.sources.table.events.log_table import LogTable
from rul.sources.table.options import TableSchema
from rul.sources.table.parsing.names import match_machine_names
from rul.sources.table.parsing.times import Times, TimeValue, is_datetime
from rul.sources.table.sorted_rows import format_time, is_summary_label

_MAX_GRID_ROW_COUNT = 100_000  # for all machines together; bounds the training time
_MAX_NUMERIC_STEP_COUNT = 365  # where times are numbers: the resolution of a year of daily rows
_ONE_DAY = np.timedelta64(1, "D")


def build_observation_rows(
    logs: Sequence[LogTable], static_table_names: list[str], schema: TableSchema | None, as_of: TimeValue | None
) -> tuple[pd.DataFrame, float, str]:
    """Build rows for each machine: on a regular grid, at each failure or change, and at both ends of the follow-up.

    Changes are often on record for longer than failures are, so in training they do not extend the follow-up.

    Args:
        logs: The logs. Entries after the end of the follow-up are dropped in place.
        static_table_names: The machines of the table of static covariates, which need have no entry.
        schema: For units in service, the trained model's schema, which fixes the grid step.
        as_of: The end of the follow-up. It defaults to the latest entry.

    Returns:
        The columns "unit" and "time"; the grid step, in days if times are dates; and a note for the user.

    Raises:
        InputError: If there are no entries, or the logs mix dates and numbers.
    """
    logs = [log for log in logs if len(log.rows)]
    if not logs:
        raise InputError("The logs have no entries" + ("." if as_of is None else f" by as_of={format_time(as_of)}."))
    if len({is_datetime(log.times) for log in logs}) > 1:
        raise InputError("Some logs are timed in dates and some in numbers. Use one of the two in all of them.")
    follow_up_logs = [log for log in logs if log.option != "changes"] or logs
    start = min(log.times[log.rows].min() for log in follow_up_logs)
    end = as_of
    if end is None:
        end = max(log.times[log.rows].max() for log in (logs if schema else follow_up_logs))

    machine_names = [name for name in static_table_names if name and not is_summary_label(name)]
    for log in logs:
        log.truncate_after(end)
        names, codes = log.table.encode_labels(log.unit_column)
        logged_names = [names[code] for code in np.unique(codes[log.rows])]
        matches = match_machine_names(logged_names, machine_names)
        machine_names += [name for name, index in zip(logged_names, matches, strict=True) if index < 0]
    frames = []
    for log in logs:
        entry_machines = np.array(machine_names)[log.match_machines(machine_names)]
        if log.option == "codes":  # `ErrorCodeLog` adds their rows
            continue
        for times in (log.times, log.repair_times):
            if times is not None:
                frames.append(pd.DataFrame({"unit": entry_machines, "time": times[log.rows]})[times[log.rows] >= start])
    step, grid = _build_time_grid(start, end, len(machine_names), schema.grid_step if schema else None)
    frames.append(
        pd.DataFrame({"unit": np.repeat(machine_names, len(grid)), "time": np.tile(grid, len(machine_names))})
    )
    note = (
        f"There are no readings. Every machine is assumed to be observed from {format_time(start)} to "
        f"{format_time(end)}, the period of the logs."
    )
    return pd.concat(frames).drop_duplicates().sort_values(["unit", "time"], ignore_index=True), step, note


def _build_time_grid(start: TimeValue, end: TimeValue, machine_count: int, step: float | None) -> tuple[float, Times]:
    """Return the step and the times. Inner times are multiples of the step, so they do not depend on `start`."""
    has_dates = isinstance(start, np.datetime64)
    first, last = ((time - np.datetime64(0, "us")) / _ONE_DAY if has_dates else time for time in (start, end))
    if step is None:
        min_step = (last - first) * machine_count / _MAX_GRID_ROW_COUNT
        if has_dates:
            step = float(max(np.ceil(min_step), 1))
        else:
            step = float(max(min_step, (last - first) / _MAX_NUMERIC_STEP_COUNT) or 1)
    grid = np.arange(np.floor(first / step) + 1, last / step) * step
    return step, np.union1d(grid.astype(np.int64).astype("datetime64[D]") if has_dates else grid, [start, end])
