import numpy as np
import pandas as pd
import pytest

import rul
from rul.core.errors import InputError
from rul.sources.table.inference.signal_reader import ThresholdOptions, read_signal

DATE_FORMATS = [
    "%Y-%m-%dT%H:%M:%S",
    "%Y-%m-%dT%H:%M:%SZ",
    "%Y/%m/%d %H:%M",
    "%d/%m/%Y %H:%M",
    "%d.%m.%y %H:%M:%S",
    "%m/%d/%Y %I:%M %p",
    "%d-%b-%y %H:%M:%S",
    "%B %d, %Y %H:%M",
]


@pytest.mark.parametrize("date_format", DATE_FORMATS)
def test_date_format_equals_timestamps(dated_pumps, load_table, write_csv, assert_same_fleet, date_format):
    text = dated_pumps.to_csv(index=False, date_format=date_format)
    assert_same_fleet(load_table(write_csv(text), time="when"), load_table(dated_pumps, time="when"))


@pytest.mark.parametrize(("epoch", "step"), [("1970-01-01", "1s"), ("1970-01-01", "1ms"), ("1899-12-30", "1D")])
def test_dates_as_serial_numbers(dated_pumps, load_table, assert_same_fleet, epoch, step):
    serial = (dated_pumps["when"] - pd.Timestamp(epoch)) / pd.Timedelta(step)
    assert_same_fleet(
        load_table(dated_pumps.drop(columns="when").assign(date=serial), time="date"),
        load_table(dated_pumps, time="when"),
    )


def test_large_hour_counter_is_not_date(pumps, load_table):
    assert load_table(pumps.assign(hours=pumps["hours"] + 45_000)).fleet.age[0] == 45_010


def test_daylight_saving_change_adds_no_hour(dated_pumps, load_table, write_csv, assert_same_fleet):
    local = dated_pumps.assign(when=dated_pumps["when"].dt.tz_localize("UTC").dt.tz_convert("America/New_York"))
    assert_same_fleet(load_table(write_csv(local), time="when"), load_table(dated_pumps, time="when"))
    assert_same_fleet(load_table(local, time="when"), load_table(dated_pumps, time="when"))


def test_ages_count_from_the_first_row_or_from_installation(dated_pumps, load_table):
    fleet = load_table(dated_pumps, time="when").fleet
    assert (fleet.time_unit, fleet.age[:2].tolist(), fleet.end_age[0]) == ("hours", [0, 10], 390)
    assert fleet.time[0] == np.datetime64("2024-03-01T10:00")
    aged = load_table(dated_pumps.assign(new="2024-02-28"), time="when", installed="new", time_unit="days").fleet
    assert aged.age[0] == pytest.approx(2 + 10 / 24)


@pytest.mark.parametrize(("installed", "message"), [("2024-03-05", "later than"), (None, "is not known"), (5, "both")])
def test_invalid_installation_time_is_error(dated_pumps, load_table, installed, message):
    with pytest.raises(InputError, match=message):
        load_table(dated_pumps.assign(new=installed), time="when", installed="new")


def test_ambiguous_date_order_requires_option(dated_pumps, load_table, write_csv):
    early = dated_pumps[dated_pumps["when"] < "2024-03-13"].drop(columns="failed")
    path = write_csv(early.to_csv(index=False, date_format="%d/%m/%Y %H:%M"))
    with pytest.raises(InputError, match=r"data\.date_order"):
        load_table(path, time="when", failed=True)
    assert load_table(path, time="when", failed=True, date_order="dmy").fleet.timestamps.max() == early["when"].max()


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("03/25/2024 10:00", "order of day and month"),
        ("10:30", "Row 7"),
        ("31/02/2024 10:00", "Row 7"),
        ("2024-13-03 10:00", "Row 7"),
    ],
)
def test_inconsistent_date_is_error(dated_pumps, load_table, write_csv, cell, message):
    table = dated_pumps.assign(when=dated_pumps["when"].dt.strftime("%d/%m/%Y %H:%M"))
    table.loc[5, "when"] = cell
    with pytest.raises(InputError, match=message):
        load_table(write_csv(table), time="when")


def simulate_wear(**columns):
    """30 readings of one unit, which reaches 10 mm after 10 more."""
    wear = 2 + 8 * np.arange(30) / 39 + np.random.default_rng(0).normal(0, 0.02, 30)
    return pd.DataFrame({"unit": "A", "mm": wear, **columns})


@pytest.mark.parametrize("column", ["month", "period", "date"])
def test_integer_months_give_lives_in_months(column):
    months = pd.period_range("2019-01", periods=30, freq="M").strftime("%Y%m").astype(int)
    table = simulate_wear(**{column: months, "step": range(30)})
    [life] = rul.trend(unit="unit", time=column, signal="mm", limit=10).predict(table)["rul"]
    [expected] = rul.trend(unit="unit", time="step", signal="mm", limit=10).predict(table)["rul"]
    assert life == pytest.approx(expected)
    assert life == pytest.approx(10, rel=0.15)


@pytest.mark.parametrize(
    ("column", "values", "time_unit", "ages"),
    [
        ("period", [201911, 201912, 202001, 202004], "months", [0, 1, 2, 5]),
        ("km", [201901, 201902, 201903, 201904], "km", [201901, 201902, 201903, 201904]),
        ("counter", [201901, 202001, 202101, 202201], "time units", [201901, 202001, 202101, 202201]),
        ("counter", [201910, 201911, 201912, 201913], "time units", [201910, 201911, 201912, 201913]),
    ],
)
def test_integer_months_are_distinguished_from_counters(column, values, time_unit, ages):
    table = pd.DataFrame({"unit": "A", column: values, "mm": [1.0, 2.0, 3.0, 4.0]})
    fleet = read_signal(table, ThresholdOptions(signal="mm", limit=10), unit="unit", time=column).fleet
    assert (fleet.time_unit, fleet.age.tolist()) == (time_unit, ages)
