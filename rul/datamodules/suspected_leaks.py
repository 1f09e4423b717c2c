"""Columns that may leak the outcome or may predict it. Only training has to decide, so the reader does not stop."""

import re

from rul.core.errors import InputError
from rul.core.fleet import Dataset


def reject_suspected_leaks(dataset: Dataset) -> None:
    """Raise one InputError that lists the suspected leaks of `dataset`, if the table reader found any."""
    if not (evidence_by_column := dataset.table_schema.get("suspected_leaks")):
        return
    evidence = "".join(f'\n  "{column}": {text}.' for column, text in evidence_by_column.items())
    names = ",".join(name if re.fullmatch(r"\w+", name, re.ASCII) else f'"{name}"' for name in evidence_by_column)
    raise InputError(
        f"The data cannot show whether these columns predict failure or were filled in afterwards:{evidence}\n"
        "Name each in data.keep if its value is known at the time of a prediction, and otherwise in data.ignore: "
        f"data.keep=[{names}] or data.ignore=[{names}]."
    )
