"""Tables of lifetimes in which each row is a unit or a group of units, whatever its name."""

import numpy as np
import pandas as pd
import pyarrow as pa

from rul.core.array_types import FloatArray, IntArray
from rul.core.errors import InputError
from rul.core.fleet import Fleet
from rul.sources.table.parsing import limits
from rul.sources.table.parsing.columns import ParsedColumns
from rul.sources.table.parsing.names import normalize_column_name

_UNIT_HEADERS = {"unit", "unitid", "id", "serial", "serialnumber", "machine", "machineid", "asset", "assetid"}
_MIN_REGULAR_STEP_FRACTION = 0.75  # allows for restarts and missing readings
_MIN_STEP_COUNT = 8  # equal steps that do not occur by chance
_MIN_SINGLE_HISTORY_LENGTH = 20  # rows; fewer may be lifetimes in round numbers
_MAX_CHANCE_PROBABILITY = 0.01
_MIN_HISTORY_LENGTH = 1.5  # mean rows for each unit; a register may list a few units twice


def split_counted_rows(table: ParsedColumns, unit_column: str, count_column: str, time_column: str) -> None:
    """Make each row a unit, in place, if rows with one name differ in `count_column` or repeat a time.

    The name is then that of a lot, and a number in parentheses tells its rows apart.
    """
    names, codes = table.encode_labels(unit_column)
    if len(names) == len(codes):
        return
    rows = pd.DataFrame({"name": np.array(names, object)[codes], "time": table.encode_labels(time_column)[1]})
    is_named = rows["name"] != ""
    counts = pd.Series(table.numbers[count_column].values)[is_named].groupby(rows["name"])
    if counts.nunique().max() > 1 or rows[is_named].duplicated().any():
        numbered_names = rows["name"] + " (" + (rows.groupby("name").cumcount() + 1).astype(str) + ")"
        is_repeated = is_named & rows["name"].duplicated(keep=False)
        table.replace_raw_column(unit_column, pa.array(numbered_names.where(is_repeated, rows["name"])))


def reject_histories(table: ParsedColumns, rows: IntArray, fleet: Fleet, columns: list[str]) -> None:
    """Raise InputError if a table without a unit column holds histories. Read as lifetimes, they would be too short.

    Args:
        table: The table.
        rows: The index in `table` of each unit of `fleet`.
        fleet: A unit for each data row, in the order of the file.
        columns: The columns that could name the units.
    """
    prefix = table.reader.option_prefix
    times = fleet.end_age
    for column in filter(None, columns):
        numbers = table.numbers.get(column)
        if numbers and not numbers.is_text and (numbers.values[rows] % 1 > 0).any():
            continue
        table.load_raw_columns([column])
        history = pd.DataFrame({"unit": table.encode_labels(column)[1][rows], "time": times, "failed": fleet.failed})
        if _is_history(history, has_unit_name=normalize_column_name(column) in _UNIT_HEADERS):
            raise InputError(
                f'{table.reader.name} seems to hold a history for each "{column}". Give {prefix}unit="{column}". '
                f"If each row is a lifetime of its own, give {prefix}unit=row."
            )
    steps = np.diff(times)
    has_withdrawn_failure = (fleet.failed[:-1] & ~fleet.failed[1:] & (steps > 0)).any()
    has_restarts = (steps < 0).any() and (steps > 0).any()
    has_readings = bool(columns) and len(times) >= _MIN_SINGLE_HISTORY_LENGTH
    if _has_regular_steps(steps) and not has_withdrawn_failure and (has_restarts or has_readings):
        raise InputError(
            f"{table.reader.name} has times at regular steps, like the readings of a history. "
            f"{table.reader.describe_missing_column(None, 'unit')} If each row is a lifetime, give {prefix}unit=row."
        )


def _has_regular_steps(steps: FloatArray) -> bool:
    if len(steps) < _MIN_STEP_COUNT:
        return False
    median_step = np.median(steps)
    return bool(median_step != 0 and np.isclose(steps, median_step).mean() > _MIN_REGULAR_STEP_FRACTION)


def _is_history(rows: pd.DataFrame, has_unit_name: bool) -> bool:
    """Return whether the "unit" of `rows` groups distinct times, with failures that only come last."""
    if len(rows) < _MIN_HISTORY_LENGTH * rows["unit"].nunique():
        return False
    if rows.duplicated(["unit", "time"]).mean() > limits.MAX_INCONSISTENT_FRACTION:
        return False
    by_unit = rows.sort_values("time").groupby("unit")
    units = by_unit["failed"].agg(["size", "sum", "last"])
    is_flagged_throughout = units["sum"] == units["size"]
    if not (is_flagged_throughout | (units["sum"] == units["last"])).all():
        return False
    chance_probability = np.prod(1 / units["size"][units["last"] & ~is_flagged_throughout])
    is_regular = _has_regular_steps(by_unit["time"].diff().dropna().to_numpy())
    return bool(has_unit_name or is_regular or chance_probability < _MAX_CHANCE_PROBABILITY)
