"""Attributes that are out of range, unknown or changed within a record. All data is simulated."""

import numpy as np
import pandas as pd
import pytest

import rul
from rul.sources.table import Table
from rul.sources.table.inference.reader import read_inference_table


def simulate_lifetimes(unit_count=150):
    rng = np.random.default_rng(0)
    load = rng.uniform(40, 80, unit_count)
    material = rng.choice(["steel", "brass"], unit_count)
    life = 300 * np.exp((60 - load) / 25) * np.where(material == "steel", 2, 1) * rng.weibull(2, unit_count)
    return pd.DataFrame({"unit": range(unit_count), "day": life, "load": load, "material": material}).assign(
        year=rng.integers(2016, 2020, unit_count), volts=230, oil="mineral", split="train"
    )


def build_input(days=(50,), **values):
    defaults = {"load": 60, "material": "steel", "year": 2018, "volts": 230, "oil": "mineral", "split": "test"}
    return pd.DataFrame({"unit": "A", "day": days} | defaults | values)


@pytest.fixture(scope="module")
def predictor():
    return rul.fit(simulate_lifetimes(), model="weibull", unit="unit", time="day", failed=True, test=0)


@pytest.mark.parametrize(
    ("values", "code"),
    [
        ({"load": 10}, "attribute_out_of_range"),
        ({"load": 120}, "attribute_out_of_range"),
        ({"volts": 400}, "attribute_out_of_range"),
        ({"oil": "synthetic"}, "attribute_out_of_range"),
        ({"volts": [400, 400, 230], "days": [10, 20, 30]}, "attribute_out_of_range"),
        ({"material": "nylon"}, "unknown_category"),
        ({"load": np.nan}, "unknown_category"),
    ],
)
def test_value_outside_the_training_data_is_unreliable(predictor, values, code):
    row = predictor.predict(build_input(**values)).iloc[0]
    assert (row.unreliable, row.issues) == (1, code)
    assert row.warning.startswith(next(iter(values)))


@pytest.mark.parametrize("values", [{}, {"load": 82}, {"year": 2020}, {"volts": 231}, {"oil": "Mineral "}])
def test_ordinary_new_unit_has_no_issue(predictor, values):
    assert predictor.predict(build_input(**values)).issues.tolist() == [""]


def test_constant_training_columns_are_optional(predictor):
    assert predictor.predict(build_input().drop(columns=["volts", "oil"])).issues.tolist() == [""]


def test_stress_is_extrapolated_without_a_flag():
    table = simulate_lifetimes()[["unit", "day", "load"]]
    options = {"unit": "unit", "time": "day", "failed": True, "test": 0, "stress": {"load": "power"}}
    assert rul.fit(table, model="weibull", **options).predict(build_input(load=10)).issues.tolist() == [""]


@pytest.mark.parametrize(
    ("name", "first", "second"), [("load", 75, 45), ("load", 45, 75), ("material", "brass", "steel")]
)
def test_changed_attribute_applies_from_its_row_on(predictor, name, first, second):
    days = [10, 20, 30, 40]
    changed = build_input(days, **{name: [first, None, second, None]})
    before, after = (predictor.curves(build_input(days, **{name: value})).rul for value in (first, second))
    assert abs(np.log(before / after)).min() > 0.3
    np.testing.assert_allclose(predictor.curves(changed).rul, [*before[:2], *after[2:]], rtol=1e-6)

    present = predictor.predict(changed).iloc[0]
    assert present.rul == pytest.approx(after.iloc[-1])
    assert (present.unreliable, present.issues) == (1, "attribute_changed")
    earlier = predictor.predict(changed, as_of=20).iloc[0]
    assert earlier.rul == pytest.approx(before[1])
    assert earlier.issues == ""


def test_attribute_that_changes_in_one_training_unit_is_reported_and_used():
    rng = np.random.default_rng(0)
    grades = np.resize(["soft", "medium", "hard"], 30)
    lives = (np.resize([20, 40, 80], 30) * rng.lognormal(0, 0.05, 30)).astype(int)
    table = pd.DataFrame({"unit": np.arange(30).repeat(lives), "grade": grades.repeat(lives)})
    table["day"] = table.groupby("unit").cumcount() + 1
    table["wear"] = (table.day / lives[table.unit]) ** 6 + rng.normal(0, 0.01, len(table))
    table.loc[:4, "grade"] = "medium"
    options = {"unit": "unit", "time": "day", "failed": True, "signal": "wear", "limit": 1}
    assert '"grade" changes within the records of 1 of 30 units' in " ".join(Table.read(table, options).notes)

    predictor = rul.fit(table, test=0, **options)
    young = table[(table.day <= 8) & table.unit.isin([3, 4, 5])]
    np.testing.assert_allclose(predictor.predict(young).rul, [12, 32, 72], rtol=0.3)


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ({}, []),
        ({"load": 10}, ["ATTRIBUTE_OUT_OF_RANGE"]),
        ({"load": [50, 70]}, ["UNUSED_ATTRIBUTE_CHANGED"]),
        ({"material": ["steel", "brass"]}, ["UNUSED_ATTRIBUTE_CHANGED"]),
    ],
)
def test_attribute_that_the_model_does_not_read_is_checked(predictor, values, codes):
    schema = predictor.model.metadata.table_schema.model_copy(update={"columns": ["year"]})
    assert [issue.code.name for issue in read_inference_table(build_input((10, 20), **values), schema).issues] == codes
