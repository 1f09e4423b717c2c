"""Time counters that restart, against rows that are only out of order."""

import pandas as pd
import pytest

from rul.core.errors import InputError
from rul.sources.table import TableSchema, read_inference_table


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        (range(10, 500, 10), range(13, 300, 10)),
        (range(10, 500, 10), range(10, 300, 10)),
        (range(10, 500, 10), [4]),
        (range(10, 90, 10), range(7, 400, 10)),
        (range(9500, 10_000, 10), range(3, 200, 10)),
    ],
    ids=["between", "same hours", "one row", "longer", "rolled over"],
)
def test_counter_restart_is_rejected_with_unit_name(pumps, load_table, earlier, later, newest_first):
    hours = [*earlier, *later]
    table = pd.concat([pumps, pumps[: len(hours)].assign(pump="P77", hours=hours, failed=False)])
    table = table[::-1] if newest_first else table
    for read in (load_table, lambda rows: read_inference_table(rows, TableSchema(**load_table(pumps).table_schema))):
        with pytest.raises(InputError, match=r'"P77".*counter restarts'):
            read(table)


@pytest.mark.parametrize(
    "reorder",
    [
        lambda table: table[::-1],
        lambda table: table.sort_values("hours"),
        lambda table: pd.concat([table[table.hours > 200], table[table.hours <= 200]]),
        lambda table: pd.concat([table, table[table.hours <= 200]]),
        lambda table: pd.concat([table[table.hours != 30], table[table.hours == 30]]),
    ],
    ids=["newest first", "by time", "later export first", "overlapping exports", "rows appended late"],
)
def test_unsorted_rows_are_not_restarts(pumps, load_table, assert_same_fleet, reorder):
    assert_same_fleet(load_table(reorder(pumps)), load_table(pumps))
