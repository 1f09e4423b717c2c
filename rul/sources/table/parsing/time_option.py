"""Parsing of a single time that is given as an option, in any format that a table's cells may have."""

import numpy as np
import pandas as pd

from rul.core.errors import InputError
from rul.sources.table.options import DateOrder
from rul.sources.table.parsing.columns import read_columns
from rul.sources.table.parsing.formats.dataframe import open_dataframe
from rul.sources.table.parsing.times import TimestampParser, is_datetime


def parse_time(
    value: object, has_dates: bool, option: str, date_order: DateOrder | None = None
) -> np.datetime64 | float:
    """Return `value` as a date or as a number.

    Args:
        value: The option's value.
        has_dates: Whether the fleet's times are dates.
        option: The option's name, for the error.
        date_order: The order of day and month for an ambiguous date, such as 01/02/2024.

    Raises:
        InputError: `value` is not a time of the fleet's type.
    """
    expected_type = "a date, such as 2024-12-31" if has_dates else "a number"
    error = InputError(f"{option}={value} is not {expected_type}, as the fleet's times are.")
    reader = open_dataframe(pd.DataFrame({option: [str(value)]}), "the option")
    try:
        table = read_columns(reader, [option], [option], None)
        times = TimestampParser(table, None, has_dates, date_order).parse_column(option)
    except InputError:
        raise error from None
    if np.isnan(times[0]) or is_datetime(times) != has_dates:
        raise error
    return np.datetime64(times[0]) if has_dates else float(times[0])
