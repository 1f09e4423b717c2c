"""Splitting histories at the failures and repairs of an event log."""

import numpy as np
import pandas as pd
import pytest

from rul.core.errors import InputError
from rul.sources.table import TableSchema, read_inference_table

EVENTS = [
    ("007", 200, "Failure"),
    ("007", 240, "repair"),
    ("007", 300, "inspection"),
    ("P2", 305, "bearing failure"),
    ("p2", 705, "failure"),
    ("P10", 400, "preventive replacement"),
    ("gone", 100, "failure"),
]


@pytest.fixture
def log():
    return pd.DataFrame(EVENTS, columns=["Pump", "Hours", "Event"])


def summarize_units(fleet, machine):
    """Return the entry age, end age and outcome of each unit of `machine`."""
    units = np.flatnonzero(fleet.machines == machine)
    return [(fleet.age[fleet.first_row[unit]], fleet.end_age[unit], fleet.failed[unit]) for unit in units]


def convert_to_dates(log):
    return log.assign(Date=pd.Timestamp("2024-03-01") + pd.to_timedelta(log.pop("Hours"), "h"))


def test_repair_starts_new_episode(pumps, load_table, log, write_csv):
    dataset = load_table(pumps, events=write_csv(log.iloc[::-1]), failed=None)
    fleet = dataset.fleet
    assert summarize_units(fleet, "007") == [(10, 200, True), (0, 160, False)]
    assert summarize_units(fleet, "P2") == [(10, 305, True), (5, 400, True)]
    assert summarize_units(fleet, "P10") == [(10, 400, False), (10, 220, False)]
    assert summarize_units(fleet, "west") == [(10, 510, False)]
    assert fleet.names[:3].tolist() == ["007 (life 1)", "007 (life 2)", "7"]
    assert fleet.select_units([1]).time[0] == 240
    assert fleet.select_units([1]).machines.tolist() == ["007"]
    assert len(fleet.age) == len(pumps) - 3
    assert any("no readings: gone" in note for note in dataset.notes)


def test_event_log_with_dates(dated_pumps, load_table, log):
    fleet = load_table(dated_pumps, convert_to_dates(log), time="when", failed=None).fleet
    assert summarize_units(fleet, "007") == [(0, 190, True), (0, 160, False)]
    assert summarize_units(fleet, "P2") == [(0, 295, True), (5, 400, True)]


def test_rows_on_day_of_failure_do_not_start_next_episode(dated_pumps, load_table):
    log = pd.DataFrame({"pump": ["P2", "007"], "date": ["2024-03-14", "2024-03-17"]})
    fleet = load_table(dated_pumps, log, time="when", failed=None).fleet
    assert fleet.select_units(fleet.names == "P2 (life 2)").timestamps[0] >= np.datetime64("2024-03-15")
    assert summarize_units(fleet, "007") == [(0, 390, True)]


def test_long_interval_from_failure_to_replacement_is_episode(pumps, load_table):
    log = pd.DataFrame({"pump": "P2", "hours": [300, 600], "type": ["failure", "replacement"]})
    assert summarize_units(load_table(pumps, log, failed=None).fleet, "P2") == [
        (10, 300, True),
        (10, 300, False),
        (10, 100, False),
    ]


@pytest.mark.parametrize("label", ["service", "no failure found", "failed inspection", "unplanned repair", ""])
def test_unknown_event_label_is_rejected_unless_listed(pumps, load_table, log, label):
    log.loc[4, "Event"] = label
    with pytest.raises(InputError, match=f'not known: "{label}"'):
        load_table(pumps, log, failed=None)
    assert summarize_units(load_table(pumps, log, failed=None, ignored_events=[label]).fleet, "P2")[1] == (
        5,
        395,
        False,
    )


def test_incompatible_event_log_is_rejected(pumps, dated_pumps, load_table, log):
    with pytest.raises(InputError, match="holds numbers, but the readings are timed in dates"):
        load_table(dated_pumps, log, time="when", failed=None, event_time="hours")
    with pytest.raises(InputError, match="which events are failures"):
        load_table(pumps, log.drop(columns="Event").assign(cost=5), failed=None)
    with pytest.raises(InputError, match=r"no failures.* no readings: Z007"):
        load_table(pumps, log.assign(Pump="Z" + log["Pump"]), failed=None)


def test_inference_reads_only_current_episode(pumps, load_table, log):
    schema = TableSchema(**load_table(pumps, log, failed=None).table_schema)
    dataset = read_inference_table(pumps, schema, events=log)
    assert dataset.fleet.names.tolist() == ["007", "7", "NA", "P2", "P10", "Süd 1", "west", "x"]
    assert summarize_units(dataset.fleet, "007") == [(0, 160, False)]
    assert dataset.fleet.time[dataset.fleet.last_row[0]] == 400
    assert dataset.fleet.names[dataset.fleet.failed].tolist() == ["P2"]
    assert len(read_inference_table(pumps, schema, events=log[:0]).fleet) == 8


def test_failure_flag_classifies_episode_that_ends_in_repair(pumps, load_table):
    log = pd.DataFrame({"pump": ["west", "007"], "hours": [530, 400], "event": ["repair", "planned change"]})
    fleet = load_table(pumps, log).fleet
    assert summarize_units(fleet, "west") == [(10, 510, True)]
    assert summarize_units(fleet, "007") == [(10, 400, False)]


def test_failure_and_repair_dates_in_one_row(dated_pumps, load_table):
    times = {"failure date": ["2024-03-09 08:00"], "repair date": ["2024-03-11 00:00"]}
    log = pd.DataFrame({"pump": ["007"], **times, "failure type": ["seal"]})
    assert summarize_units(load_table(dated_pumps, log, time="when", failed=None).fleet, "007") == [
        (0, 190, True),
        (0, 160, False),
    ]
    with pytest.raises(InputError, match="which events are failures"):
        load_table(dated_pumps, log[["pump", "repair date"]], time="when", failed=None)


def test_log_without_time_zone_of_readings_is_rejected(dated_pumps, load_table, log):
    with pytest.raises(InputError, match="only one has a time zone"):
        load_table(
            dated_pumps.assign(when=dated_pumps["when"].dt.tz_localize("Asia/Tokyo")),
            convert_to_dates(log),
            time="when",
        )
