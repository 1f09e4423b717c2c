"""Failures defined by a threshold, and implied unit and time columns. All data is simulated."""

import numpy as np
import pandas as pd
import pytest

from rul import InputError
from rul.sources.table import Table, TableSchema, read_inference_table

OPTIONS = {"unit": "pad", "time": "day", "signal": "wear", "limit": 10}


@pytest.fixture
def pads():
    """Over 60 days, a reaches 10 on day 20, b on day 40, c on its last, and d never."""
    day = np.arange(1, 61)
    generator = np.random.default_rng(0)
    lifetimes = {"a": 19.5, "b": 39.5, "c": 59.5, "d": 90}
    return pd.concat(
        [
            pd.DataFrame({"pad": pad, "day": day, "wear": 10 * day / life, "heat": generator.normal(50, 1, len(day))})
            for pad, life in lifetimes.items()
        ],
        ignore_index=True,
    )


def read_outcomes(table, **options):
    fleet = Table.read(table, OPTIONS | options).fleet
    assert (fleet.age[fleet.last_row] == fleet.end_age).all()
    return fleet.end_age.tolist(), fleet.failed.tolist()


EXPECTED_OUTCOMES = [20, 40, 60, 60], [True, True, True, False]


def test_unit_fails_at_crossing_in_either_direction(pads):
    assert read_outcomes(pads) == EXPECTED_OUTCOMES
    assert read_outcomes(pads.assign(wear=100 - pads.wear), limit=90) == EXPECTED_OUTCOMES
    assert read_outcomes(pads.assign(wear=pads.wear.where(pads.pad != "b", 20 - pads.wear))) == EXPECTED_OUTCOMES


@pytest.mark.parametrize(
    ("days", "value"), [([1], 30), ([25], 30), ([25, 26], 30), ([60], 30), ([25, 26, 27, 28], 9999)], ids=str
)
def test_spikes_and_sentinels_are_not_failures(pads, days, value):
    pads.loc[(pads.pad == "d") & pads.day.isin(days), "wear"] = value
    assert read_outcomes(pads) == EXPECTED_OUTCOMES


def test_persistent_abrupt_crossing_is_failure(pads):
    pads.loc[(pads.pad == "d") & (pads.day >= 25), "wear"] = 30
    assert read_outcomes(pads) == ([20, 40, 60, 25], [True] * 4)


def test_failure_flag_overrides_threshold(pads):
    flagged = pads.assign(broke=(pads.day == 60) & pads.pad.isin(["a", "d"]))
    assert read_outcomes(flagged, failed="broke") == ([60] * 4, [True, False, False, True])


def test_signal_is_never_excluded_as_leak(pads):
    pads["wear"] = pads.day - pads.pad.map({"a": 10, "b": 25, "c": 33, "d": 48})
    failures = pads[pads.wear <= 10]
    assert "wear" not in Table.read(failures, {"unit": "pad", "time": "day", "failed": True}).fleet.columns
    for dataset in Table.read(pads, OPTIONS | {"signal": "WEAR"}), Table.read(failures, OPTIONS | {"failed": True}):
        assert "wear" in dataset.fleet.columns
        assert dataset.table_schema["signal"] == "wear"
        assert dataset.table_schema["limit"] == 10


def test_abrupt_dips_from_which_units_recover_are_not_failures(pads):
    pads.loc[pads.day.isin([8, 9, 10, 28, 29, 30]), "wear"] += 12
    pads.loc[(pads.pad == "d") & (pads.day >= 58), "wear"] += 12  # the record ends within a dip
    assert read_outcomes(pads) == EXPECTED_OUTCOMES


def test_gradual_dips_from_which_units_recover_are_not_failures():
    day = np.arange(1, 301)
    wear = {life: 10 * day / life + 10 * np.exp(-(((day - 50) / 20) ** 2)) for life in (199.5, 239.5, 279.5)}
    noise = np.random.default_rng(0).normal(0, 0.002, len(day))
    table = pd.concat(pd.DataFrame({"pad": life, "day": day, "wear": wear[life] + noise}) for life in wear)
    assert read_outcomes(table) == ([200, 240, 280], [True] * 3)


def test_crossing_followed_by_replacement_is_a_failure():
    day = np.arange(1, 101)
    table = pd.concat(pd.DataFrame({"pad": n, "day": day, "wear": 10.1 * (day % (n + 5)) / n}) for n in (20, 30, 40))
    assert read_outcomes(table) == ([20, 30, 40], [True] * 3)


@pytest.mark.parametrize("direction", [None, "rising"])
def test_unit_that_begins_past_the_limit_is_excluded_from_training(pads, direction):
    dataset = Table.read(pads.assign(wear=pads.wear + 11 * (pads.pad == "d")), OPTIONS | {"direction": direction})
    assert dataset.fleet.names.tolist() == ["a", "b", "c"]
    assert "Units that began past the threshold, and were excluded: d." in dataset.notes


def test_implied_file_and_row_columns(pads, tmp_path):
    for pad, rows in pads.groupby("pad"):
        rows[["wear", "heat"]].to_csv(tmp_path / f"{pad}.csv", index=False)
    dataset = Table.read(tmp_path, OPTIONS | {"unit": "file", "time": "row"})
    assert dataset.fleet.names.tolist() == list("abcd")
    assert dataset.fleet.end_age.tolist() == EXPECTED_OUTCOMES[0]
    later = read_inference_table(tmp_path / "d.csv", TableSchema(**dataset.table_schema)).fleet
    assert later.names.tolist() == ["d"]
    assert later.end_age.tolist() == [60]


def test_counter_restart_starts_unit(pads):
    pads.iloc[[30, 31]] = pads.iloc[[31, 30]].to_numpy()  # merely out of order
    assert read_outcomes(pads.drop(columns="pad"), unit="restart") == EXPECTED_OUTCOMES
    assert read_outcomes(pads.rename(columns={"pad": "file"}), unit="file") == EXPECTED_OUTCOMES


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"limit": None}, "Give both"),
        ({"limit": 500}, "no failures to train on.*rul.trend"),
        ({"signal": "depth"}, "data.signal=..."),
        ({"ignore": "wear"}, "data.signal names"),
        ({"unit": None}, "data.unit=file"),
        ({"unit": "restart", "time": "row"}, "the column that restarts"),
    ],
)
def test_invalid_options_are_rejected(pads, options, message):
    with pytest.raises(InputError, match=message):
        Table.read(pads, OPTIONS | options)
