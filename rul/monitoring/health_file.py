"""Reader of a health.csv, also after a spreadsheet program has saved it."""

from pathlib import Path

import numpy as np
import pandas as pd

from rul.core.errors import InputError
from rul.monitoring.fleet import INDEX_COLUMNS
from rul.sources.table.parsing.columns import ParsedColumns, read_columns
from rul.sources.table.parsing.files import open_table

_NUMERIC_COLUMNS = ("snapshot", "time", "channel", *INDEX_COLUMNS)


def read_health_table(path: Path) -> pd.DataFrame:
    """Return the columns of the health table at `path` that models use, sorted by snapshot and channel.

    Raises:
        InputError: The file is empty, lacks a column, or has an invalid value.
    """
    reader = open_table(path, _NUMERIC_COLUMNS, None, None, "data.")
    numeric_names = [*_NUMERIC_COLUMNS, *filter(reader.has_column, ["fitted"])]
    file_columns = {name: reader.find_column(name) for name in (*numeric_names, "bearing")}
    parsed = read_columns(reader, list(file_columns.values()), [file_columns[name] for name in numeric_names], None)
    table = pd.DataFrame({name: parsed.numbers[file_columns[name]].values for name in numeric_names})
    bearings, codes = parsed.encode_labels(file_columns["bearing"])
    table = table.assign(bearing=np.array(bearings, str)[codes]).dropna(how="all", subset=_NUMERIC_COLUMNS)
    if table.empty:
        raise InputError(f"{path} has no rows.")
    _validate_table(table, parsed, file_columns)
    return table.astype({"snapshot": int, "channel": int}).sort_values(["snapshot", "channel"])


def _validate_table(table: pd.DataFrame, parsed: ParsedColumns, file_columns: dict[str, str]) -> None:
    def reject_rows(name: str, is_invalid: pd.Series, message_suffix: str) -> None:
        if is_invalid.any():
            raise parsed.build_error(file_columns[name], int(is_invalid.idxmax()), message_suffix)

    for name in ("snapshot", "channel", *INDEX_COLUMNS):
        reject_rows(name, ~table[name].between(0, np.inf, "neither"), ", but must be a positive number.")
    if "fitted" in table:
        reject_rows("fitted", ~table.fitted.between(1, table.snapshot), ", but must be this or an earlier snapshot.")
    reject_rows("bearing", table.bearing == "", ", but must be a name.")
    reject_rows("snapshot", table.duplicated(["snapshot", "channel"]), " again. Give each machine a file of its own.")
    if table.time.notna().any():
        reject_rows("time", ~table.time.between(0, np.inf, "left"), ", but must be the seconds since the start.")
        reject_rows("time", table.sort_values("snapshot").time.diff() < 0, ", which is before an earlier snapshot.")
