"""Rows that repeat a unit and time, and machines whose rows contradict each other."""

import numpy as np
import pandas as pd
import pytest

from rul.core.errors import InputError
from rul.sources.table import TableSchema, read_inference_table


@pytest.fixture
def large_fleet():
    """A hundred units of twenty rows."""
    unit, step = np.divmod(np.arange(2000), 20)
    level = np.random.default_rng(0).normal(size=2000)
    return pd.DataFrame({"pump": unit, "hours": 10 * step + 10, "level": level, "failed": (step == 19) & (unit < 50)})


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("fraction", [0.02, 0.5, 1])
def test_repeated_rows_give_mean_reading_and_any_flag(large_fleet, load_table, seed, fraction):
    generator = np.random.default_rng(seed)
    repeats = large_fleet.sample(frac=fraction, random_state=seed).assign(
        failed=False, level=lambda rows: generator.normal(size=len(rows))
    )
    table = pd.concat([large_fleet, repeats]).sample(frac=1, random_state=seed)
    dataset = load_table(table)
    np.testing.assert_allclose(dataset.fleet.readings[:, 0], table.groupby(["pump", "hours"])["level"].mean())
    assert dataset.fleet.failed.tolist() == [True] * 50 + [False] * 50
    assert any("their mean" in note for note in dataset.notes)


def test_long_table_is_not_averaged_without_merge(pumps, load_table):
    long_table = pumps.melt(["pump", "hours", "failed"], var_name="tag")
    for table in (long_table, long_table.drop(columns="tag")):
        with pytest.raises(InputError, match=r"several series.* data\.tag=.* data\.value="):
            load_table(table)
    expected = pumps[["flow", "oil temp", "tilt"]].mean(axis=1)
    np.testing.assert_allclose(load_table(long_table.drop(columns="tag"), merge=True).fleet.readings[:, 0], expected)


def test_wrong_unit_column_is_rejected(large_fleet, load_table):
    with pytest.raises(InputError, match=r'"pump" shows several series.* data\.unit'):
        load_table(large_fleet.assign(site=large_fleet["pump"] // 10), unit="site")


CORRUPTIONS = {
    "restarts": lambda rows: rows.assign(hours=[*range(10, 110, 10), *range(3, 100, 10)]),
    "two lives at the same hours": lambda rows: rows.assign(hours=[*range(10, 140, 10), *range(10, 80, 10)]).sample(
        frac=1, random_state=0
    ),
    "recovers": lambda rows: rows.assign(failed=rows["hours"] == 50),
    "two machines": lambda rows: pd.concat([rows, rows.assign(level=rows["level"] + 50)]),
}


@pytest.mark.parametrize("corrupt", CORRUPTIONS.values(), ids=list(CORRUPTIONS))
def test_few_inconsistent_units_are_excluded_and_many_are_rejected(large_fleet, load_table, assert_same_fleet, corrupt):
    def corrupt_units(units):
        return pd.concat(
            [
                large_fleet[~large_fleet["pump"].isin(units)],
                *(corrupt(large_fleet[large_fleet["pump"] == unit]) for unit in units),
            ]
        )

    dataset = load_table(corrupt_units([77]))
    assert_same_fleet(dataset, load_table(large_fleet[large_fleet["pump"] != 77]))
    assert any("contradict each other: 77." in note for note in dataset.notes)
    with pytest.raises(InputError, match='unit "70"'):
        load_table(corrupt_units(range(70, 80)))


def test_inference_reads_latest_life_after_restart_and_rejects_conflicts(large_fleet, load_table):
    schema = TableSchema(**load_table(large_fleet).table_schema)
    others = large_fleet[large_fleet["pump"] != 77]
    unit_rows = large_fleet[large_fleet["pump"] == 77]
    dataset = read_inference_table(pd.concat([others, CORRUPTIONS["restarts"](unit_rows)]), schema)
    assert dataset.fleet.select_units([77]).age.tolist() == list(range(3, 100, 10))
    assert any("latest life was read: 77" in note for note in dataset.notes)
    with pytest.raises(InputError, match='unit "77"'):
        read_inference_table(pd.concat([others, CORRUPTIONS["two machines"](unit_rows)]), schema)
