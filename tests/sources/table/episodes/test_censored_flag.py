"""The option `censored`, and the polarity of outcome flags."""

import numpy as np
import pandas as pd
import pytest

from rul.core.errors import InputError

IS_FAILED = np.arange(12) % 3 == 0


def make_lifetimes(column, failed_value, censored_value):
    values = [failed_value if is_failed else censored_value for is_failed in IS_FAILED]
    return pd.DataFrame({"pump": range(12), "hours": 100 + 37 * np.arange(12), column: values})


@pytest.mark.parametrize(
    ("failed_value", "censored_value"),
    [
        (0, 1),
        (False, True),
        ("no", "yes"),
        ("F", "T"),
        ("Failed", "censored"),
        ("F", "S"),
        ("F", "suspended"),
        (None, "x"),
    ],
)
def test_censored_flag_is_inverse_of_failed(load_table, failed_value, censored_value):
    dataset = load_table(make_lifetimes("censored", failed_value, censored_value), failed=None, censored="Censored")
    np.testing.assert_array_equal(dataset.fleet.failed, IS_FAILED)
    assert dataset.table_schema["censored_flag"] == "censored"
    assert dataset.fleet.columns == ()


@pytest.mark.parametrize("convention", ["every_row", "running_until_failure", "last_row_only"])
def test_censored_flag_in_histories_matches_failure_flag(pumps, load_table, assert_same_fleet, convention):
    is_censored = ~pumps.groupby("pump")["failed"].transform("max")
    flags = {
        "every_row": is_censored,
        "running_until_failure": ~pumps["failed"],
        "last_row_only": is_censored & ~pumps["pump"].duplicated(keep="last"),
    }
    table = pumps.drop(columns="failed").assign(censored=flags[convention])
    assert_same_fleet(load_table(table, failed=None, censored="censored"), load_table(pumps))


def test_censored_flag_rejects_recovery_and_missing_outcome(pumps, load_table):
    with pytest.raises(InputError, match="not marked as failed in its last row"):
        load_table(pumps.assign(running=pumps["hours"] != 100), failed=None, censored="running")
    table = make_lifetimes("censored", 0, 1)
    with pytest.raises(InputError, match='not known whether unit "4" failed'):
        load_table(table.assign(censored=table["censored"].mask(table["pump"] == 4)), failed=None, censored="censored")


@pytest.mark.parametrize(
    "column", ["censored", "isCensored", "Suspended", "still running", "survived", "alive", "in_service", "not_failed"]
)
def test_failed_rejects_boolean_column_with_opposite_name(load_table, column):
    with pytest.raises(InputError, match=f'data.censored="{column}"'):
        load_table(make_lifetimes(column, 0, 1), failed=column)


@pytest.mark.parametrize(
    "column", ["failed", "event", "uncensored", "not running", "out_of_service", "failed_in_service"]
)
def test_failure_name_is_accepted_as_failed_and_rejected_as_censored(load_table, column):
    table = make_lifetimes(column, 1, 0)
    np.testing.assert_array_equal(load_table(table, failed=column).fleet.failed, IS_FAILED)
    with pytest.raises(InputError, match=f'data.failed="{column}"'):
        load_table(table, failed=None, censored=column)


@pytest.mark.parametrize("labels", [("failed", "censored"), ("F", "S")])
def test_outcome_labels_override_column_name(load_table, labels):
    np.testing.assert_array_equal(
        load_table(make_lifetimes("censoring", *labels), failed="censoring").fleet.failed, IS_FAILED
    )


def test_failed_and_censored_are_mutually_exclusive(load_table):
    with pytest.raises(InputError, match="only one"):
        load_table(make_lifetimes("censored", 0, 1), failed=True, censored="censored")
