"""Atomic writing of CSV and JSON result files."""

import json
import math
from pathlib import Path
from typing import Any

import pandas as pd

from rul.core.errors import InputError
from rul.core.io.atomic import write_atomically

# Matches at the start of a cell that a spreadsheet would evaluate as a formula. A leading apostrophe prevents that.
_FORMULA_LOOKAHEAD = r"(?=\s*[=+\-@]|[\t\r])(?![+-]?\d+(?:\.\d+)?$)"


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write `table` to `path` without its index, and escape text that a spreadsheet would evaluate."""
    escaped = table.copy(deep=False)
    for name in escaped.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"]):
        codes, distinct_values = pd.factorize(escaped[name])
        escaped[name] = _escape_formulas(distinct_values).take(codes, allow_fill=True, fill_value=math.nan)
    escaped.columns = _escape_formulas(escaped.columns)
    with write_atomically(path) as temporary_path:
        escaped.to_csv(temporary_path, index=False)


def read_csv(path: Path) -> pd.DataFrame:
    """Return the cells that `write_csv` wrote to `path`, as unescaped strings.

    Raises:
        InputError: If the file is missing or cannot be parsed.
    """
    try:
        table = pd.read_csv(path, dtype=str, keep_default_na=False)
    except (FileNotFoundError, ValueError):
        raise InputError(f"{path} is missing, or is not a CSV file that rul wrote.") from None
    return table.replace(f"^'{_FORMULA_LOOKAHEAD}", "", regex=True)


def write_json(content: Any, path: Path) -> None:
    """Write `content`, which may contain NumPy values, to `path`. NaN and infinity become null."""
    text = json.dumps(content, default=lambda value: value.tolist())
    finite_content = json.loads(text, parse_constant=lambda _: None)
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(finite_content, indent=2) + "\n")


def _escape_formulas(values: pd.Index) -> pd.Index:
    return values.astype(str).astype(object).str.replace(f"^{_FORMULA_LOOKAHEAD}", "'", regex=True)
