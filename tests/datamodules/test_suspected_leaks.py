"""Columns that may leak the outcome stop training, and only training."""

import numpy as np
import pandas as pd
import pytest

import rul
from rul.core.errors import InputError
from rul.sources.table import Table

OPTIONS = {"unit": "device", "time": "hours", "failed": "failed"}
CELSIUS = np.repeat([40, 60, 80], [100, 20, 15])


def simulate_accelerated_test(scales, shape, celsius=CELSIUS, seed=0):
    """Return Weibull lifetimes, censored at 5,000 hours, with one of `scales` for each temperature."""
    lifetimes = np.array(scales)[pd.factorize(celsius)[0]] * np.random.default_rng(seed).weibull(shape, len(celsius))
    columns = {"hours": lifetimes.clip(max=5000), "celsius": celsius, "failed": lifetimes <= 5000}
    return pd.DataFrame({"device": range(len(celsius)), **columns})


def get_suspected_leaks(table, **options):
    return list(Table.read(table, OPTIONS | options).table_schema["suspected_leaks"])


def test_training_stops_once_for_all_suspected_leaks():
    table = simulate_accelerated_test([26_000, 6400, 1850], 1.4)
    table["score"] = 8 * table["failed"] + np.random.default_rng(1).normal(size=len(table))
    table["site"] = np.where(table["failed"], "depot", np.where(table["device"] % 2, "north", "south"))
    with pytest.raises(InputError, match=r'(?s)"score".*"site": 35 of the .*data\.ignore=\[score,site\]'):
        rul.fit(table, model="weibull", **OPTIONS)
    assert get_suspected_leaks(table, keep="site", ignore="score") == []


def test_temperature_is_used_and_evaluation_does_not_stop():
    table = simulate_accelerated_test([26_000, 6400, 1850], 1.4)
    table["censored"] = ~table.pop("failed")
    model = rul.fit(table, model="weibull", unit="device", time="hours", censored="censored", test=0)
    new_units = pd.DataFrame({"device": ["cold", "hot"], "hours": 1, "celsius": [40, 80]})
    probabilities = model.predict(new_units, horizon=5000).set_index("unit")["failure_chance"]
    assert probabilities["cold"] == pytest.approx(0.095, abs=0.05)
    assert probabilities["hot"] == pytest.approx(0.982, abs=0.1)
    later = simulate_accelerated_test([26_000, 6400, 1850], 1.4, seed=1).assign(device=lambda rows: rows.device + 1000)
    later["censored"] = ~later.pop("failed")
    later["score"] = 8 * ~later["censored"] + np.random.default_rng(1).normal(size=len(later))
    assert get_suspected_leaks(later, failed=None, censored="censored", keep="celsius") == ["score"]
    assert model.evaluate(later).metrics["ranking"]["concordance"] > 0.7


def test_stress_is_used_if_failure_ages_fall_with_its_levels():
    table = simulate_accelerated_test([20_000, 4000, 800], 2)
    assert Table.read(table, OPTIONS).fleet.columns == ("celsius",)


def test_grade_that_orders_only_fractions_failed_is_suspected():
    table = simulate_accelerated_test([9000] * 3, 1.4, np.repeat([40, 60, 80], 200)).drop(columns="celsius")
    draws = np.random.default_rng(1).random(len(table))
    table["grade"] = np.where(table["failed"], np.digitize(draws, [0.1, 0.4]), np.digitize(draws, [0.8]))
    assert get_suspected_leaks(table) == ["grade"]


@pytest.mark.parametrize(
    ("scales", "shape", "celsius"),
    [([1e6, 1000], 2, np.repeat([40, 80], 20)), ([3000, 1000, 300, 100, 30], 20, np.repeat([40, 60, 80, 100, 120], 4))],
    ids=["separate outcomes", "disjoint lifetimes"],
)
def test_levels_that_determine_outcomes_are_used_if_named_as_stress_and_else_suspected(scales, shape, celsius):
    table = simulate_accelerated_test(scales, shape, celsius)
    assert Table.read(table, OPTIONS).fleet.columns == ("celsius",)
    assert get_suspected_leaks(table.rename(columns={"celsius": "level"})) == ["level"]


def test_levels_without_stress_name_are_used_if_assigned_with_unit_names():
    table = simulate_accelerated_test([26_000, 6400, 1850], 1.4).rename(columns={"celsius": "oven"})
    assert Table.read(table, OPTIONS).fleet.columns == ("oven",)
    assert get_suspected_leaks(table.assign(device=np.random.default_rng(0).permutation(len(table)))) == ["oven"]


def test_installation_year_of_left_truncated_units_is_used():
    generator = np.random.default_rng(0)
    entry_ages = generator.integers(1, 80, 300)
    durations = generator.exponential(30, 300)
    units = pd.DataFrame({"device": range(300), "year": 2000 - entry_ages})
    last_rows = units.assign(hours=entry_ages + durations.clip(max=20), failed=durations < 20)
    table = pd.concat([units.assign(hours=entry_ages, failed=False), last_rows])
    assert Table.read(table, OPTIONS).fleet.columns == ("year",)


def test_sensor_that_duplicates_steady_signal_does_not_stop_training():
    generator = np.random.default_rng(0)
    rows = [(unit, age, life - age) for unit, life in enumerate(range(40, 100, 6)) for age in range(life + 1)]
    table = pd.DataFrame(rows, columns=["device", "hours", "lining"])
    table["mass"] = 3 * table["lining"] + generator.normal(0, 3, len(table))
    table["lining"] += generator.normal(0, 1, len(table))
    assert get_suspected_leaks(table, failed=True) == ["lining", "mass"]
    assert get_suspected_leaks(table, failed=True, signal="lining", limit=0) == []


def test_distinct_whole_number_load_is_used_and_serial_number_is_not():
    generator = np.random.default_rng(0)
    newtons = generator.choice(np.arange(500, 1500), 30, replace=False)
    hours = 1e12 / newtons**3 * generator.weibull(4, 30)
    table = pd.DataFrame({"device": range(30), "hours": hours, "newtons": newtons, "lot": generator.permutation(30)})
    assert Table.read(table, OPTIONS | {"failed": True}).fleet.columns == ("newtons",)
