"""Columns of counts, entry ages and interval starts that no option names, and tables without units. Simulated data."""

import numpy as np
import pandas as pd
import pytest

from rul.core.errors import InputError
from rul.predictors.validation.unit_index import TrainingUnitIndex


@pytest.fixture
def lifetimes():
    generator = np.random.default_rng(0)
    failure_ages = 900 * generator.weibull(2, 60)
    censoring_ages = generator.uniform(300, 1500, 60)
    return pd.DataFrame({"hours": np.minimum(failure_ages, censoring_ages), "failed": failure_ages < censoring_ages})


@pytest.fixture
def counts(lifetimes):
    return np.where(lifetimes["failed"], 1, np.random.default_rng(1).integers(20, 90, 60))


@pytest.fixture
def entry_ages(lifetimes):
    return lifetimes["hours"] * np.random.default_rng(1).uniform(0.3, 0.95, 60)


@pytest.mark.parametrize("name", ["quantity", "Qty.", "Frequency", "Number in State", "units", "n_units", "# of items"])
def test_named_count_is_used(read_lifetimes, lifetimes, counts, name):
    dataset = read_lifetimes(lifetimes.assign(**{name: counts}))
    assert dataset.fleet.counts.tolist() == counts.tolist()
    assert any(f'"{name}" was read as the number of units' in note for note in dataset.notes)


@pytest.mark.parametrize("name", ["Suspensions", "number censored", "n_at_risk", "qty suspended"])
def test_survivor_count_beside_failures_is_rejected(read_lifetimes, lifetimes, name):
    table = lifetimes.assign(**{name: np.random.default_rng(1).integers(0, 9, 60)})
    with pytest.raises(InputError, match=f'"{name}" counts units that have not failed'):
        read_lifetimes(table)
    assert read_lifetimes(table, keep=[name]).fleet.columns == (name,)


@pytest.mark.parametrize("name", ["entry_age", "Age at entry", "start age", "left truncation", "EntryHours"])
def test_named_entry_age_is_used(read_lifetimes, lifetimes, entry_ages, name):
    fleet = read_lifetimes(lifetimes.assign(**{name: entry_ages})).fleet
    np.testing.assert_array_equal(fleet.age[fleet.first_row], entry_ages)
    assert fleet.columns == ()


@pytest.mark.parametrize(("name", "survivor_fraction"), [("Last inspected", 0.5), ("last_ok", None), ("start", 1)])
def test_named_interval_start_is_used(read_lifetimes, lifetimes, name, survivor_fraction):
    starts = lifetimes["hours"] * np.where(lifetimes["failed"], 0.8, survivor_fraction or np.nan)
    fleet = read_lifetimes(lifetimes.assign(**{name: starts})).fleet
    np.testing.assert_array_equal(fleet.interval_start, starts.where(lifetimes["failed"], lifetimes["hours"]))


@pytest.mark.parametrize("open_end", [None, np.inf, "*"])
def test_left_and_right_need_no_status(read_lifetimes, open_end):
    fleet = read_lifetimes({"left": [0, 10, 30], "right": [8, 20, open_end]}, time="right", failed=None).fleet
    assert fleet.interval_start.tolist() == [0, 10, 30]
    assert fleet.failed.tolist() == [True, True, False]


@pytest.mark.parametrize(("name", "option"), [("x", "count"), ("n", "count"), ("x", "entry"), ("start", "entry")])
def test_ambiguous_column_stops_with_remedies(read_lifetimes, lifetimes, counts, entry_ages, name, option):
    table = lifetimes.assign(**{name: counts if option == "count" else entry_ages})
    with pytest.raises(InputError, match=rf"data\.{option}={name}.*data\.keep=\[{name}\].*data\.ignore=\[{name}\]"):
        read_lifetimes(table)
    assert read_lifetimes(table, keep=name).fleet.columns == (name,)
    assert read_lifetimes(table, ignore=name).fleet.columns == ()
    assert read_lifetimes(table, **{option: name}).table_schema[option] == name


@pytest.mark.parametrize("lots", ["AABBCC", "AAAABB"])
def test_counted_rows_that_share_name_are_not_merged(read_lifetimes, lots):
    table = {"lot": list(lots), "hours": [5, 5, 14, 14, 22, 22], "failed": [1, 0] * 3, "qty": [1, 20, 3, 10, 1, 40]}
    with pytest.raises(InputError, match=r"data\.count=qty"):
        read_lifetimes(table, unit="lot")


def test_consecutive_numbers_are_ambiguous_only_under_name_of_count(read_lifetimes, lifetimes):
    assert read_lifetimes(lifetimes.assign(number=range(1, 61))).fleet.counts is None
    with pytest.raises(InputError, match=r"data\.count=count"):
        read_lifetimes(lifetimes.assign(count=range(1, 61)))


def test_entry_age_above_time_stops(read_lifetimes, lifetimes):
    with pytest.raises(InputError, match=r"data\.entry=age_at_entry"):
        read_lifetimes(lifetimes.assign(age_at_entry=np.random.default_rng(1).uniform(0, 3000, 60)))


def test_attributes_are_not_mistaken_for_design_columns(read_lifetimes, lifetimes):
    generator = np.random.default_rng(2)
    attributes = {
        "cylinder_count": generator.choice([1, 4, 6, 8], 60),
        "frequency_hz": generator.choice([50, 60], 60),
        "frequency": generator.uniform(10, 20, 60),
        "install_year": generator.integers(1990, 2010, 60),
        "lanes": generator.integers(1, 5, 60),
        "weight": generator.integers(40, 50, 60),
        "entry_temperature": generator.uniform(10, 30, 60),
        "start_torque": generator.uniform(10, 30, 60),
        "units": generator.choice(["metric", "imperial"], 60),
    }
    assert set(read_lifetimes(lifetimes.assign(**attributes)).fleet.columns) == set(attributes)


def test_varying_quantity_of_history_is_sensor(pumps, load_table):
    assert "quantity" in load_table(pumps.assign(quantity=pumps["flow"].round())).fleet.columns


def test_prediction_uses_named_count_unless_training_ignored_it(read_lifetimes, read_in_service, lifetimes, counts):
    service = {"hours": [5, 6], "qty": [30, 40]}
    assert read_in_service(service, read_lifetimes(lifetimes)).fleet.counts.tolist() == [30, 40]
    assert read_in_service(service, read_lifetimes(lifetimes.assign(qty=counts), ignore="qty")).fleet.counts is None


def test_rows_are_units_without_unit_column(read_lifetimes, read_in_service, lifetimes):
    table = lifetimes.assign(model=np.tile(["A", "B"], 30)).sort_values(["model", "hours"])
    table["tag"] = table["hours"].rank()
    dataset = read_lifetimes(table)
    assert dataset.fleet.names[:2].tolist() == ["row 1", "row 2"]
    np.testing.assert_array_equal(dataset.fleet.end_age, table["hours"])
    assert dataset.fleet.columns == ("model",)
    assert dataset.table_schema["suspected_leaks"] == {}
    for training_dataset in (dataset, read_lifetimes(table, unit="tag")):
        service = read_in_service({"hours": [7, 7], "model": "A"}, training_dataset).fleet
        assert service.names.tolist() == ["row 1", "row 2"]


def test_lifetimes_in_round_numbers_are_no_history(read_lifetimes):
    assert len(read_lifetimes({"hours": np.arange(100, 1300, 100)}, failed=True).fleet) == 12
    assert len(read_lifetimes({"hours": np.arange(100, 3100, 100), "failed": [1, 0] * 15, "model": "A"}).fleet) == 30


def test_rows_of_totals_are_no_units(read_lifetimes):
    table = {"model": ["A", "B", None, "A", "Total"], "hours": [10, 23, None, 31, 64]}
    assert read_lifetimes(table, failed=True).fleet.end_age.tolist() == [10, 23, 31]


def test_rows_of_another_table_are_not_training_units(read_lifetimes, lifetimes):
    index = TrainingUnitIndex.from_fleet(read_lifetimes(lifetimes[:30]).fleet)
    assert index.find(read_lifetimes(lifetimes[:30]).fleet).tolist() == list(range(30))
    assert (index.find(read_lifetimes(lifetimes[30:]).fleet) == -1).all()


@pytest.mark.parametrize("failed", ["failed", True])
def test_histories_without_unit_option_are_rejected(pumps, load_table, failed):
    with pytest.raises(InputError, match=r'data\.unit="pump"'):
        load_table(pumps.sample(frac=1, random_state=0), unit=None, failed=failed)
    with pytest.raises(InputError, match=r"data\.unit=restart"):
        load_table(pumps[["hours", "flow", "failed"]], unit=None, failed=failed)
    assert len(load_table(pumps[["hours", "failed"]], unit="row", failed=failed).fleet) == len(pumps)
