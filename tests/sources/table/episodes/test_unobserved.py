"""Episodes that start and end between two readings."""

import numpy as np
import pandas as pd
import pytest

from rul.sources.table import Table

OPTIONS = {"unit": "engine", "time": "day"}
READINGS = pd.DataFrame(
    [
        (engine, day, site, np.sin(day + site))
        for engine, site in [("A", 5), ("B", 5), ("C", 8)]
        for day in (0, 100, 200)
    ],
    columns=["engine", "day", "site", "pressure"],
)


def convert_to_dates(table):
    return table.assign(day=pd.Timestamp("2024-01-01 06:00") + pd.to_timedelta(table["day"], "D"))


def test_exposure_and_failure_count_match_log():
    generator = np.random.default_rng(0)
    days = generator.exponential(60, (30, 20)).cumsum(1)
    log = pd.DataFrame({"engine": np.nonzero(days < 400)[0], "day": days[days < 400]})
    readings = pd.DataFrame({"engine": np.repeat(range(30), 3), "day": [0, 200, 400] * 30})
    dataset = Table.read(readings, OPTIONS | {"failures": log})
    fleet = dataset.fleet
    assert fleet.failed.sum() == len(log)
    assert (fleet.end_age - fleet.age[fleet.first_row]).sum() == pytest.approx(30 * 400)
    assert not any("excluded" in note for note in dataset.notes)


@pytest.mark.parametrize("convert", [pd.DataFrame.copy, convert_to_dates])
def test_unobserved_episode_has_static_covariates_and_no_readings(convert):
    events = [
        ("C", 20, "failure"),
        ("C", 25, "repair"),
        ("C", 60, "failure"),
        ("C", 62, "repair"),
        ("C", 90, "overhaul"),
    ]
    log = pd.DataFrame(events, columns=["engine", "day", "event"])
    options = OPTIONS | {"events": convert(log), "keep": ["site", "pressure"]}
    fleet = Table.read(convert(READINGS), options).fleet
    fleet = fleet.select_units(fleet.machines == "C")
    assert fleet.names.tolist() == [f"C (life {number})" for number in (1, 2, 3, 4)]
    assert fleet.end_age.tolist() == [20, 35, 28, 110]
    assert fleet.failed.tolist() == [True, True, False, False]
    assert fleet.age.tolist() == [0, 0, 0, 0, 10, 110]
    np.testing.assert_array_equal(fleet.time, convert(pd.DataFrame({"day": [0, 25, 62, 90, 100, 200]}))["day"])
    assert fleet.get_column("site").tolist() == [8] * 6
    assert np.isnan(fleet.get_column("pressure")).tolist() == [False, True, True, True, False, False]


@pytest.mark.parametrize(("option", "expected_ages"), [("cause", [10, 20]), ("part", [10, 30])])
def test_unobserved_episode_keeps_cause_or_part(option, expected_ages):
    log = pd.DataFrame({"engine": "A", "day": [10, 20, 40], "what": ["belt", "seal", "belt"]})
    fleet = Table.read(READINGS, OPTIONS | {"failures": log, option: "what"}).fleet
    assert fleet.end_age[fleet.failed & (fleet.parts == "belt")].tolist() == expected_ages
    assert (fleet.failed & (fleet.parts == "seal")).sum() == 1


def test_discarded_failures_are_counted_in_notes():
    log = pd.DataFrame({"engine": list("AAAAAZZ"), "day": [50, 50, 230, 260, 290, 10, 20]})
    dataset = Table.read(READINGS, OPTIONS | {"failures": log})
    assert dataset.fleet.failed.sum() == 2
    assert any("Logged failures that were excluded: 3." in note for note in dataset.notes)
    assert any("no readings: Z. Their entries were excluded: 2." in note for note in dataset.notes)


def test_long_interval_from_failure_to_change_is_censored_life():
    failures = pd.DataFrame({"engine": ["A"], "day": [20]})
    fleet = Table.read(READINGS, OPTIONS | {"failures": failures, "changes": failures.assign(day=90)}).fleet
    assert fleet.end_age[fleet.machines == "A"].tolist() == [20, 70, 110]
    assert fleet.failed[fleet.machines == "A"].tolist() == [True, False, False]
