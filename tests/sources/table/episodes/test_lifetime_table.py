"""Lifetime tables, end times, causes and usage counters."""

import numpy as np
import pandas as pd
import pytest

from rul.core.errors import InputError
from rul.sources.table import Table, TableSchema, parse_time, read_inference_table

DATED_LIFETIMES = """pump,since,until,why
A,2024-01-01,2024-01-11,seal
A,2024-01-11,,
B,2024-01-05,2024-01-25,shaft
C,2024-01-21,9999-12-31,
D,2024-01-01,2024-01-31,Seal
"""
DATE_OPTIONS = {"time": None, "failed": None, "installed": "since", "ended": "until"}


@pytest.fixture
def lifetimes():
    return pd.DataFrame({"pump": list("ABCD"), "hours": [30, 0, 50, 20], "failed": [1, 0, 0, 1]})


def test_lifetimes_start_at_age_zero_in_training_and_have_one_row_in_inference(lifetimes, load_table):
    dataset = load_table(lifetimes)
    fleet = dataset.fleet
    assert fleet.age.tolist() == [0, 30, 0, 0, 50, 0, 20]
    assert fleet.end_age.tolist() == [30, 0, 50, 20]
    assert fleet.failed.tolist() == [True, False, False, True]
    assert fleet.readings.shape == (7, 0)
    assert any("table of lifetimes" in note for note in dataset.notes)
    assert read_inference_table(lifetimes, TableSchema(**dataset.table_schema)).fleet.age.tolist() == [30, 0, 50, 20]


def test_lifetimes_reject_duplicate_unit_and_event_log(lifetimes, load_table):
    with pytest.raises(InputError, match=r'Row 5 .* "C" .* one row per unit'):
        load_table(pd.concat([lifetimes, lifetimes[2:3].assign(hours=70)]))
    with pytest.raises(InputError, match=r"data\.attributes"):
        load_table(lifetimes, lifetimes[["pump", "hours"]], failed=None)


def test_running_units_are_censored_at_latest_date(load_table, write_csv):
    fleet = load_table(write_csv(DATED_LIFETIMES), **DATE_OPTIONS).fleet
    assert fleet.names.tolist() == ["A (life 1)", "A (life 2)", "B", "C", "D"]
    assert fleet.end_age.tolist() == [10, 20, 20, 10, 30]
    assert fleet.failed.tolist() == [True, False, True, False, True]
    assert fleet.timestamps[:2].astype("M8[D]").astype(str).tolist() == ["2024-01-01", "2024-01-11"]


def test_dated_lifetimes_are_aged_to_as_of(load_table, write_csv):
    schema = TableSchema(**load_table(write_csv(DATED_LIFETIMES), **DATE_OPTIONS).table_schema)
    table = pd.read_csv(write_csv(DATED_LIFETIMES)).drop(columns="until")
    assert read_inference_table(table, schema, as_of="1 March 2024").fleet.end_age.tolist() == [50, 56, 40, 60]
    early = read_inference_table(table, schema, as_of=pd.Timestamp("2024-01-08"))
    assert early.fleet.names.tolist() == ["A", "B", "D"]
    assert early.fleet.age.tolist() == [7, 3, 7]
    assert (early.fleet.timestamps == np.datetime64("2024-01-08")).all()
    assert any("no row by 2024-01-08: C" in note for note in early.notes)


def test_lifetimes_accept_spreadsheet_serial_dates(load_table):
    table = pd.DataFrame({"pump": list("ABC"), "installed": [45_000, 45_010, 45_020], "until": [45_050, None, 45_025]})
    assert load_table(table, **DATE_OPTIONS | {"installed": "installed"}).fleet.end_age.tolist() == [50, 40, 5]


def test_dated_lifetimes_require_installation_column(lifetimes, load_table):
    with pytest.raises(InputError, match=r"data\.installed"):
        load_table(lifetimes.assign(hours=pd.Timestamp("2024-01-01")))


def test_each_cause_is_censored_by_other_causes(load_table, write_csv):
    dataset = load_table(write_csv(DATED_LIFETIMES), **DATE_OPTIONS, cause="why")
    fleet = dataset.fleet
    assert fleet.names[fleet.failed].tolist() == ["A seal (life 1)", "B shaft", "D seal"]
    assert fleet.part_names[:2].tolist() == ["seal", "shaft"]
    assert fleet.end_age.tolist() == [10, 10, 20, 20, 20, 20, 10, 10, 30, 30]
    later = read_inference_table(write_csv(DATED_LIFETIMES), TableSchema(**dataset.table_schema)).fleet
    assert later.names[:2].tolist() == ["A seal", "A shaft"]
    assert later.machines[:2].tolist() == ["A", "A"]


def test_flag_list_gives_one_cause_per_column(lifetimes, load_table):
    fleet = load_table(lifetimes.assign(wear=[1, 0, 0, 0], shock=[0, 0, 0, 1]), failed=["wear", "shock"]).fleet
    assert fleet.names[fleet.failed].tolist() == ["A wear", "D shock"]
    assert len(fleet) == 8
    assert fleet.columns == ()


@pytest.mark.parametrize("joined", [False, True])
def test_end_time_may_follow_or_precede_last_row(pumps, joined):
    ends = pd.DataFrame({"pump": ["007", "NA", "P2", "7"], "end": [433, 455, 700, None]})
    table, options = (pumps, {"attributes": ends}) if joined else (pumps.merge(ends, how="left"), {})
    dataset = Table.read(table.drop(columns="failed"), {"unit": "pump", "time": "hours", "ended": "end", **options})
    fleet = dataset.fleet
    assert fleet.end_age[:4].tolist() == [433, 550, 455, 700]
    assert fleet.age[fleet.last_row[:4]].tolist() == [400, 550, 450, 700]
    assert fleet.names[fleet.failed].tolist() == ["007", "NA", "P2"]
    assert any("excluded: 2, of NA" in note for note in dataset.notes)


def test_failure_flag_classifies_end_times(pumps, load_table):
    table = pumps.assign(end=pumps["pump"].map({"7": 600, "NA": 300}))
    table.loc[table["pump"] == "NA", "failed"] = table["hours"] == 300
    fleet = load_table(table, ended="end").fleet
    assert fleet.end_age[:3].tolist() == [400, 600, 300]
    assert fleet.failed[:3].tolist() == [True, False, True]
    with pytest.raises(InputError, match="another end"):
        load_table(table.assign(end=table["hours"] + 5), ended="end")


def test_usage_counter_gives_entry_age(dated_pumps, pumps, load_table):
    table = dated_pumps.assign(meter=(pumps["hours"] + 1000).mask(pumps["hours"] == 10))
    dataset = load_table(table, time="when", age="meter", time_unit="hours")
    for fleet in (dataset.fleet, read_inference_table(table, TableSchema(**dataset.table_schema)).fleet):
        np.testing.assert_array_equal(fleet.age, pumps["hours"] + 1000)
        assert not fleet.age_origin.any()
    with pytest.raises(InputError, match=r"data\.time_unit"):
        load_table(table, time="when", age="meter")


def test_parse_time_requires_time_type_of_fleet():
    assert parse_time("31/12/2024 06:00", True, "as_of") == np.datetime64("2024-12-31T06")
    assert parse_time("1500", False, "as_of") == 1500
    for value, has_dates in (("01/02/2024", True), (500, True), ("2024-01-01", False), ("soon", False)):
        with pytest.raises(InputError, match=f"^as_of={value} is not"):
            parse_time(value, has_dates, "as_of")
