"""The option `aggregate`, which merges rows at one time."""

import numpy as np
import pandas as pd
import pytest

import rul
from rul.core.errors import InputError
from rul.sources.table import TableSchema, read_inference_table

CYCLER_OPTIONS = {"unit": "cell", "time": "cycle", "signal": "capacity", "limit": 0.88}


def simulate_cycler(is_sampled_randomly=False):
    """Return an export in which the capacity accumulates within each cycle, and fades by 0.002 a cycle."""
    generator = np.random.default_rng(0)
    rows = []
    for cycle in range(1, 61):
        capacity = 1.1 - 0.002 * cycle + generator.normal(0, 0.001)
        fractions = np.sort(generator.random(6)) if is_sampled_randomly else np.linspace(0.2, 0.8, 6)
        rows += [("A", cycle, capacity * fraction) for fraction in [0, *fractions, 1]]
    return pd.DataFrame(rows, columns=["cell", "cycle", "capacity"])


@pytest.mark.parametrize("aggregate", ["mean", "max", "min", "last"])
def test_aggregate_matches_pandas_and_is_stored_in_schema(pumps, load_table, aggregate):
    table = pumps.loc[pumps.index.repeat(3)].reset_index(drop=True)
    table["flow"] += np.tile([300, 900, 500], len(pumps))
    table.loc[::7, "flow"] = np.nan
    expected = table.groupby(["pump", "hours"], sort=False)["flow"].agg(aggregate)
    dataset = load_table(table, aggregate=aggregate)
    np.testing.assert_allclose(dataset.fleet.get_column("flow"), expected)
    np.testing.assert_allclose(
        read_inference_table(table, TableSchema(**dataset.table_schema)).fleet.get_column("flow"), expected
    )
    assert f"Read {len(table):,} rows" in dataset.notes[0]


def test_trend_with_aggregate_equals_trend_of_per_cycle_table():
    export = simulate_cycler()
    expected = rul.trend(**CYCLER_OPTIONS).predict(export.groupby(["cell", "cycle"], as_index=False).max())
    pd.testing.assert_frame_equal(rul.trend(**CYCLER_OPTIONS, aggregate="max").predict(export), expected)


@pytest.mark.parametrize("merge", [False, True])
@pytest.mark.parametrize("is_sampled_randomly", [False, True])
def test_cycler_export_requires_aggregate(merge, is_sampled_randomly):
    export = simulate_cycler(is_sampled_randomly)
    with pytest.raises(InputError, match="aggregate=max"):
        rul.trend(**CYCLER_OPTIONS, merge=merge).read(export)
    means = rul.trend(**CYCLER_OPTIONS, merge=merge, aggregate="mean").read(export).fleet.get_column("capacity")
    np.testing.assert_allclose(means, export.groupby("cycle")["capacity"].mean())


@pytest.mark.parametrize("repeat_count", [2, 200])
def test_noisy_repeats_of_signal_are_averaged(repeat_count):
    cycles = np.repeat(np.arange(1, 61), repeat_count)
    capacities = 1.1 - 0.002 * cycles + np.random.default_rng(0).normal(0, 0.01, len(cycles))
    table = pd.DataFrame({"cell": "A", "cycle": cycles, "capacity": capacities})
    means = rul.trend(**CYCLER_OPTIONS, merge=True).read(table).fleet.get_column("capacity")
    np.testing.assert_allclose(means, table.groupby("cycle")["capacity"].mean())


def test_aggregate_last_rejects_reversed_file():
    with pytest.raises(InputError, match="not in order of time"):
        rul.trend(**CYCLER_OPTIONS, aggregate="last").read(simulate_cycler()[::-1])
