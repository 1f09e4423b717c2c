"""Sentinel values, gross outliers and standstills in training data. All data is simulated."""

import numpy as np
import pytest

SENSORS = ["flow", "oil temp", "tilt"]


@pytest.mark.parametrize("fraction", [0.005, 0.05, 0.4])
@pytest.mark.parametrize("sentinel", [-9999, 9999, -999.25, 32767, -3.4e38, -8888])
def test_sentinel_is_missing_at_any_frequency(pumps, load_table, assert_same_fleet, sentinel, fraction):
    is_missing = np.random.default_rng(0).random((len(pumps), 3)) < fraction
    dataset = load_table(pumps.assign(**pumps[SENSORS].mask(is_missing, sentinel)))
    assert_same_fleet(dataset, load_table(pumps.assign(**pumps[SENSORS].mask(is_missing))))
    assert any(
        '"flow"' in note and f"({sentinel:.10g})" in note and f": {is_missing[:, 0].sum()}." in note
        for note in dataset.notes
    )


def test_zero_dropouts_and_standstills_are_missing(pumps, load_table, assert_same_fleet):
    is_dropout = pumps.index % 31 == 5
    is_standstill = pumps.index % 7 == 3
    table = pumps.copy()
    expected = pumps.copy()
    for frame, value in ((table, 0), (expected, np.nan)):
        frame.loc[is_dropout, "oil temp"] = frame.loc[is_standstill, SENSORS] = value
    dataset = load_table(table)
    assert_same_fleet(dataset, load_table(expected))
    assert any("stopped machine" in note and f": {is_standstill.sum()}." in note for note in dataset.notes)


def test_unusual_valid_readings_are_kept(pumps, load_table):
    generator = np.random.default_rng(0)
    row_count = len(pumps)
    fraction = pumps.hours / pumps.groupby("pump").hours.transform("max")
    valid_columns = {
        "errors": np.where(generator.random(row_count) < 0.1, generator.lognormal(2, 2.5, row_count).round(), 0),
        "runaway": np.exp(7 * fraction**12 + generator.normal(0, 0.1, row_count)),
        "idling": np.where(generator.random(row_count) < 0.3, 0, generator.uniform(70, 100, row_count)),
        "from new": (pumps.hours > 10) * (0.3 + fraction * generator.uniform(0.9, 1.1, row_count)),
        "flag": 255 * generator.integers(0, 2, row_count),
        "around 999": generator.normal(1000, 5, row_count).round(),
        "around zero": generator.normal(1, 2, row_count).round(),
    }
    fleet = load_table(pumps.assign(**valid_columns)).fleet
    np.testing.assert_array_equal(fleet.select_columns(list(valid_columns)).readings.T, list(valid_columns.values()))


def test_counters_may_jump_and_saturate(pumps, load_table):
    step = pumps["hours"] // 10
    pump = pumps["pump"]
    valid_columns = {
        "sectors": np.select([(pump == "NA") & (step > 30), pump == "P2"], [65_535, step]),
        "starts": np.select([(pump == "7") & (step > 20), pump == "x"], [255, 2 * step], step // 3 + 1),
        "timeouts": np.where((pump == "west") & (step == 9), 4e9, 0),
    }
    fleet = load_table(
        pumps.assign(**valid_columns, with_sentinels=np.where(step == 7, -9999, valid_columns["sectors"]))
    ).fleet
    np.testing.assert_array_equal(fleet.select_columns(list(valid_columns)).readings.T, list(valid_columns.values()))
    np.testing.assert_array_equal(np.isnan(fleet.select_columns(["with_sentinels"]).readings[:, 0]), step == 7)
