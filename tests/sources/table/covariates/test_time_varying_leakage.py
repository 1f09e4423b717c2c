"""Time-varying columns that leak the remaining life or count time. All data is simulated."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(params=["even", "uneven"])
def variables(request, pumps):
    """The pumps, with the variables from which leaks and sensors are derived."""
    generator = np.random.default_rng(1)
    if request.param == "uneven":
        pumps["hours"] = pumps["hours"] + generator.uniform(-4, 4, len(pumps)).round(1)
    by_pump = pumps.groupby("pump")
    life = by_pump["hours"].transform("max")
    return SimpleNamespace(
        table=pumps,
        age=pumps["hours"],
        life=life,
        remaining=life - pumps["hours"],
        remaining_rows=by_pump.cumcount(ascending=False),
        failed=by_pump["failed"].transform("max"),
        unit_factor=pd.Series(generator.uniform(0.7, 1.3, 8)[by_pump.ngroup()]),
        noise=generator.normal(size=len(pumps)),
        wear=pd.Series(generator.gamma(4, size=len(pumps))).groupby(pumps["pump"]).cumsum(),
    )


LEAKS = {
    "remaining": lambda units: units.remaining,
    "days, rounded": lambda units: (units.remaining / 24).round(),
    "capped": lambda units: units.remaining.clip(upper=125),
    "negated": lambda units: -units.remaining,
    "logarithm": lambda units: np.log1p(units.remaining),
    "rows left": lambda units: units.remaining_rows,
    "by each unit's own clock": lambda units: units.remaining * units.unit_factor,
    "to a failure after the last row": lambda units: units.remaining + 8 * units.unit_factor,
    "fraction used": lambda units: units.age / units.life,
    "percent left": lambda units: (100 * units.remaining / units.life).round(),
    "failed units only": lambda units: units.remaining.where(units.failed),
    "minus one if running": lambda units: units.remaining.where(units.failed, -1),
    "with a typing error": lambda units: units.remaining.mask(units.remaining.index == 9, 3),
    "with a little noise": lambda units: units.remaining + 3 * units.noise,
    "with much noise, in days": lambda units: (units.remaining + 40 * units.noise) / 24,
    "with noise in proportion": lambda units: -units.remaining * (1 + 0.1 * units.noise),
    "logarithm with noise": lambda units: np.log(units.remaining + 50) + 0.03 * units.noise,
    "with noise and sentinel values": lambda units: (units.remaining + 10 * units.noise).mask(
        units.remaining.index % 23 == 0, -9999
    ),
    "whole life": lambda units: units.life,
    "date of failure": lambda units: (1.7e9 + 3600 * units.life).where(units.failed),
    "flag": lambda units: units.table["failed"].astype(int),
    "flag on every row": lambda units: units.failed.astype(int),
    "cost of the failure": lambda units: units.table["failed"] * units.unit_factor,
    "fails soon": lambda units: ((units.remaining <= 100) & units.failed).astype(int),
    "fails soon after the last row": lambda units: (
        (units.remaining + 8 * units.unit_factor <= 107) & units.failed
    ).astype(int),
    "classes": lambda units: np.digitize(units.remaining, [50, 150]),
    "measured afterwards": lambda units: (units.unit_factor + units.noise).where(units.failed),
}
COUNTERS = {
    "copy of time": lambda units: units.age,
    "time in days": lambda units: (units.age / 24).round(1),
    "calendar": lambda units: units.age + 1e4 * units.unit_factor,
    "row number": lambda units: np.arange(len(units.age)),
    "key with gaps": lambda units: (100 * abs(units.noise) + 1).astype(int).cumsum(),
    "row in the unit": lambda units: units.table.groupby("pump").cumcount(),
    "serial number": lambda units: (1e4 * units.unit_factor).round(),
}
SENSORS = {
    "close to the fraction used": lambda units: units.age / units.life + 0.005 * units.noise,
    "smooth curve": lambda units: units.unit_factor * np.exp(3 * units.age / units.life),
    "wear that only grows": lambda units: units.wear,
    "wear to a threshold": lambda units: units.wear / units.wear.groupby(units.table["pump"]).transform("max"),
    "steady drift at its own rate": lambda units: units.age * units.unit_factor,
    "alarm": lambda units: (units.remaining < 100 * units.unit_factor**3).astype(int),
    "whole numbers": lambda units: (390 + 5 * units.age / units.life + units.noise).round(),
}


def test_leaks_and_counters_are_excluded_and_sensors_are_kept(variables, load_table):
    extra = {f"c{index}": (name, make) for index, (name, make) in enumerate((LEAKS | COUNTERS | SENSORS).items())}
    dataset = load_table(variables.table.assign(**{column: make(variables) for column, (_, make) in extra.items()}))
    assert {extra[column][0] for column in dataset.fleet.columns if column in extra} == set(SENSORS)
    lines = [note.rpartition("): ")[2] for note in dataset.notes if "target leakage" in note]
    noisy_leaks = {name for name in LEAKS if "noise" in name}
    leaking_columns = {column for line in lines for column in line.rstrip(".").split(", ")}
    assert {extra[column][0] for column in leaking_columns if column in extra} == set(LEAKS) - noisy_leaks
    assert {extra[column][0] for column in dataset.table_schema["suspected_leaks"]} == noisy_leaks


@pytest.mark.parametrize("name", ["RUL_est", "Hours remaining", "days_left"])
def test_rough_estimate_named_as_remaining_life_is_excluded(variables, load_table, name):
    assert (
        name
        not in load_table(
            variables.table.assign(**{name: variables.remaining.clip(upper=150) + 20 * variables.noise})
        ).fleet.columns
    )


def test_suspected_sensor_can_be_kept(variables, load_table):
    table = variables.table.assign(lining=variables.remaining / 100 + 0.05 * variables.noise)
    assert any("data.keep" in note and "lining" in note for note in load_table(table).notes)
    assert "lining" in load_table(table, keep="Lining").fleet.columns


@pytest.mark.parametrize("starts", [(9, 9), (5, 15)])
def test_crack_sampled_at_fixed_lengths_is_kept_and_row_counter_is_excluded(load_table, starts):
    generator = np.random.default_rng(0)
    frames = []
    for name in range(10):
        length = np.arange(generator.integers(*starts, endpoint=True), 50.1, 0.5)
        hours = (generator.lognormal(8, 0.2) * length**-1.5 * generator.lognormal(0, 0.1, len(length))).cumsum()
        frames.append(pd.DataFrame({"pump": name, "hours": hours, "crack": length, "n": range(len(length))[::-1]}))
    assert load_table(pd.concat(frames), failed=True).fleet.columns == ("crack",)


def test_leak_named_as_condition_is_excluded(variables, load_table):
    table = variables.table.assign(stage=np.where(variables.remaining < 100, "late", "early"), life=variables.life)
    assert load_table(table, conditions=["stage", "life"]).table_schema["conditions"] == []
