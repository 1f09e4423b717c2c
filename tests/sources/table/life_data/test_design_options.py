"""The options that state a sampling design. All data is simulated."""

import numpy as np
import pandas as pd
import pytest

from rul.core.errors import InputError

GROUPS = {"hours": [120, 340, 500, 700], "failed": [1, 1, 0, 0], "k": [1, 2, 0, 40]}
STRESS_TEST = {"hours": [90, 150, 400, 700], "failed": [1, 1, 1, 0], "oven": [80, 80, 40, 40]}


def get_entry_ages(fleet):
    return fleet.age[fleet.first_row].tolist()


def test_counts_are_read_in_training_and_prediction(read_lifetimes, read_in_service):
    dataset = read_lifetimes(GROUPS, count="k")
    assert dataset.fleet.counts.tolist() == [1, 2, 40]
    assert '43 units by "k", of which 3 failed' in dataset.notes[0]
    assert read_in_service(GROUPS, dataset).fleet.counts.tolist() == [1, 2, 40]
    assert read_in_service({"hours": [5, 6]}, dataset).fleet.counts is None
    assert read_in_service({"hours": [5, 6], "m": [7, 8]}, dataset, count="m").fleet.counts.tolist() == [7, 8]
    with pytest.raises(InputError, match='no column "m"'):
        read_in_service({"hours": [5]}, dataset, count="m")


@pytest.mark.parametrize("count", [-1, 2.5, None, "many", 1e15])
def test_invalid_count_is_rejected_with_its_row(read_lifetimes, count):
    with pytest.raises(InputError, match=r'Row 2 .* in "k", where a count'):
        read_lifetimes(GROUPS | {"k": [1, count, 3, 4]}, count="k")


def test_counted_rows_may_share_a_name(read_lifetimes, read_in_service):
    table = GROUPS | {"lot": ["A", "A", "B", "A"], "k": [1, 2, 9, 40]}
    dataset = read_lifetimes(table, unit="lot", count="k")
    for fleet in (dataset.fleet, read_in_service(table, dataset).fleet):
        assert dict(zip(fleet.names, fleet.counts, strict=True)) == {"A (1)": 1, "A (2)": 2, "A (3)": 40, "B": 9}


def test_minimum_sample_counts_machines_and_shape_lifts_it(read_lifetimes):
    assert len(read_lifetimes({"hours": [50, 90], "failed": [1, 0], "k": [1, 9]}, count="k").fleet) == 2
    for table in ({"hours": [50, 90], "failed": [1, 0]}, {"hours": [50, 90, 70], "failed": 0}):
        with pytest.raises(InputError, match=r"data\.shape"):
            read_lifetimes(table)
        assert read_lifetimes(table, shape=2).table_schema["shape"] == 2
    assert not read_lifetimes({"hours": [1000]}, failed=False, shape=2).fleet.failed.any()


def test_entry_age_is_first_row(read_lifetimes):
    table = {"hours": [10, 20, 30, 40], "failed": [1, 0, 1, 0], "k": [4, None, 30, 40]}
    fleet = read_lifetimes(table, entry="k").fleet
    assert get_entry_ages(fleet) == [4, 0, 28, 40]  # the resolution is 4
    assert fleet.end_age.tolist() == [10, 20, 30, 40]
    with pytest.raises(InputError, match=r'Row 1 .* "11" in "k", which is after the end'):
        read_lifetimes(table | {"k": [11, 0, 0, 0]}, entry="k")


@pytest.mark.parametrize(
    ("since", "until", "entry", "expected"),
    [
        (["2020-01-01", "2020-01-21", "2020-02-10"], ["2020-03-01", None, "2020-03-09"], "2020-01-31", [30, 10, 0]),
        (["2020-01-01", "2020-01-21", "2020-02-10"], ["2020-03-01", None, "2020-03-09"], [30, 10, 0], [30, 10, 0]),
        ([1967, 1987, 2001], [2003, None, 2011], 1997, [30, 10, 0]),
        ([1967, 1987, 2001], [2003, None, 2011], [30, 10, 0], [30, 10, 0]),
    ],
)
def test_entry_of_register_is_time_or_age(read_lifetimes, since, until, entry, expected):
    table = {"since": since, "until": until, "k": entry}
    fleet = read_lifetimes(table, time=None, failed=None, installed="since", ended="until", entry="k").fleet
    assert get_entry_ages(fleet) == expected


def test_units_that_ended_before_records_began_are_excluded(read_lifetimes):
    table = {"since": "1990-01-01", "until": ["1998-01-05", "2003-01-01", "2009-02-03", None], "k": "2000-01-01"}
    fleet = read_lifetimes(table, time=None, failed=None, installed="since", ended="until", entry="k").fleet
    assert fleet.names.tolist() == ["row 2", "row 3", "row 4"]


def test_entry_of_history_adds_row_without_readings(pumps, load_table):
    fleet = load_table(pumps.assign(k=np.where(pumps["pump"] == "007", 25, 4)), entry="k").fleet
    assert get_entry_ages(fleet)[:2] == [25, 4]
    assert np.isnan(fleet.get_column("flow")[fleet.first_row[:2]]).tolist() == [False, True]


def test_interval_start_without_status_follows_convention_of_r(read_lifetimes, read_in_service):
    table = {"k": [None, 10, 25, 30], "hours": [8, 20, 25, None]}
    dataset = read_lifetimes(table, failed=None, interval_start="k")
    assert dataset.fleet.interval_start.tolist() == [0, 10, 25, 30]
    for fleet in (dataset.fleet, read_in_service(table, dataset).fleet):
        assert fleet.end_age.tolist() == [8, 20, 25, 30]
        assert fleet.failed.tolist() == [True, True, True, False]
    assert not read_in_service({"hours": [5]}, dataset).fleet.failed.any()
    with pytest.raises(InputError, match=r"data\.failed=true"):
        read_lifetimes(table | {"hours": [8, 20, 25, 40]}, failed=None, interval_start="k")
    with pytest.raises(InputError, match=r"Row 2 .* after the row's end"):
        read_lifetimes(table | {"hours": [8, 9, 25, None]}, failed=None, interval_start="k")


def test_status_labels_state_type_of_censoring(read_lifetimes):
    table = {
        "k": [None, 10, None, None],
        "hours": [8, 20, 25, 30],
        "failed": ["Left censored", "Interval", "Failed", "Right censored"],
    }
    fleet = read_lifetimes(table, interval_start="k").fleet
    assert fleet.interval_start.tolist() == [0, 10, 25, 30]
    assert fleet.failed.tolist() == [True, True, True, False]
    with pytest.raises(InputError, match=r"Row 2 .* data\.interval_start"):
        read_lifetimes(table, ignore="k")


@pytest.mark.parametrize("labels", [("F", "S"), ("Failure", "Suspension"), ("failed", "not failed"), ("F", "R")])
def test_status_labels_give_outcomes(read_lifetimes, labels):
    fleet = read_lifetimes({"hours": [8, 21, 25], "failed": [*labels, labels[0]]}).fleet
    assert fleet.failed.tolist() == [True, False, True]


def test_interval_censored_failures_follow_previous_row_or_age_zero(read_lifetimes):
    lifetimes = read_lifetimes(GROUPS, ignore="k", interval_censored=True).fleet
    assert lifetimes.interval_start.tolist() == [0, 0, 500, 700]
    table = {"unit": list("AABCCD"), "hours": [10, 22, 12, 9, 20, 11], "failed": [0, 1, 1, 0, 0, 0]}
    histories = read_lifetimes(table, unit="unit", interval_censored=True).fleet
    assert histories.interval_start.tolist() == [10, 0, 20, 11]
    assert get_entry_ages(histories) == [0, 0, 0, 0]


def test_failure_at_age_zero_is_left_censored(read_lifetimes):
    fleet = read_lifetimes({"hours": [0, 7.5, 31, 52], "failed": [1, 1, 1, 0]}).fleet
    assert fleet.end_age.tolist() == [7.5, 7.5, 31, 52]
    assert fleet.interval_start.tolist() == [0, 7.5, 31, 52]


def test_interval_failure_censors_other_causes_at_midpoint(read_lifetimes):
    table = GROUPS | {"mode": ["a", "b", None, None], "last": [100, 300, None, None]}
    fleet = read_lifetimes(table, count="k", cause="mode", interval_start="last").fleet
    assert fleet.end_age.tolist() == [120, 110, 320, 340, 700, 700]
    assert fleet.interval_start.tolist() == [100, 110, 320, 300, 700, 700]
    assert fleet.counts.tolist() == [1, 1, 2, 2, 40, 40]


def test_stress_is_static_covariate_in_its_own_units(read_lifetimes):
    dataset = read_lifetimes(STRESS_TEST, stress={"Oven": "arrhenius"}, use={"oven": 25})
    assert dataset.fleet.get_static_covariate("oven").tolist() == [80, 80, 40, 40]
    assert dataset.table_schema["stress"] == {"oven": "arrhenius"}
    assert dataset.table_schema["use"] == {"oven": 25}


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([80, -300, 40, 40], {"stress": {"oven": "arrhenius"}}, "Row 2 .* above -273.15"),
        ([80, 80, 0, 40], {"stress": {"oven": "power"}}, "Row 3 .* positive"),
        ([80, 80, 40, None], {"stress": {"oven": "power"}}, "Row 4 .* nothing"),
        ([80] * 4, {"stress": {"oven": "power"}}, "two levels"),
        ([80, 80, 40, 40], {"stress": {"oven": "eyring"}}, "arrhenius"),
        ([80, 80, 40, 40], {"stress": {"hours": "power"}}, "both name"),
        ([80, 80, 40, 40], {"use": {"oven": 20}}, r"data\.stress"),
        ([80, 80, 40, 40], {"stress": {"oven": "power"}, "use": {"oven": 0}}, "positive"),
    ],
)
def test_invalid_stress_is_rejected(read_lifetimes, values, options, message):
    with pytest.raises(InputError, match=message):
        read_lifetimes(STRESS_TEST | {"oven": values}, **options)


def test_attribute_that_looks_like_stress_gets_note(read_lifetimes):
    table = pd.DataFrame({"hours": [91, 153, 222, 402, 707, 615], "failed": 1, "temp_c": np.repeat([80, 40], 3)})
    assert any("data.stress={temp_c: arrhenius}" in note for note in read_lifetimes(table).notes)
