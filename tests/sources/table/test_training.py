"""Reading a training table."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rul.core.errors import InputError
from rul.sources.table import Table


def test_units_are_in_natural_order_of_names(pumps, load_table, write_csv):
    fleet = load_table(write_csv(pumps)).fleet
    assert fleet.names.tolist() == ["007", "7", "NA", "P2", "P10", "Süd 1", "west", "x"]
    assert fleet.failed.tolist() == [True, False, True, True, False, True, True, False]
    assert fleet.end_age.tolist() == [400, 550, 470, 700, 620, 350, 510, 440]
    assert fleet.columns == ("flow", "oil temp", "tilt")
    assert fleet.time_unit == "hours"
    np.testing.assert_array_equal(fleet.readings, pumps[list(fleet.columns)])
    np.testing.assert_array_equal(fleet.age, pumps["hours"])


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(seed=st.integers(0, 2**32 - 1))
def test_row_order_column_order_and_duplicates_have_no_effect(pumps, load_table, assert_same_fleet, seed):
    repeats = pumps.sample(20, random_state=seed).assign(tilt=np.nan)
    shuffled = pd.concat([pumps, repeats]).sample(frac=1, random_state=seed)
    shuffled = shuffled.sample(frac=1, axis=1, random_state=seed).assign(line=range(len(shuffled)))
    assert_same_fleet(load_table(shuffled), load_table(pumps))


def test_notes_list_excluded_columns_by_reason(pumps, load_table):
    table = pumps.assign(site="north", rated=50, spare=np.nan, noise=pumps["tilt"] * 2)
    notes = load_table(table, ignore=["Noise"]).notes
    for line in ("used: flow, oil temp, tilt.", "(constant): rated, site.", "(empty): spare."):
        assert any(line in note for note in notes)
    assert any("target leakage" in note and "failed" in note for note in notes)


def test_text_conditions_become_indicator_columns(pumps, load_table):
    mode = np.array(["high", "Low", "low ", None])[np.arange(len(pumps)) % 4]
    size = pumps["pump"].str.len()
    dataset = load_table(pumps.assign(mode=mode, size=size), conditions=["Mode", "size"])
    assert dataset.table_schema["conditions"] == ["mode=high", "mode=low", "size"]
    np.testing.assert_array_equal(dataset.fleet.select_columns(["mode=low"]).readings[:4, 0], [0, 1, 1, np.nan])


@pytest.mark.parametrize("labels", [("1", "0"), ("Yes", "no"), ("FAILED", "running"), ("x", ""), ("1.0", "0.0")])
def test_failure_flag_spellings_are_equivalent(pumps, load_table, write_csv, assert_same_fleet, labels):
    assert_same_fleet(load_table(write_csv(pumps.assign(failed=np.where(pumps["failed"], *labels)))), load_table(pumps))


def replace_cell(table, row, column, value):
    table = table.astype({column: object})
    table.loc[row, column] = value
    return table


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda table: table, {"failed": None}, "no default"),
        (lambda table: table, {"unit": None}, r"data\.unit"),
        (lambda table: table.assign(failed=False), {}, "no failures"),
        (lambda table: table[table["pump"] == "007"], {}, "too few units"),
        (lambda table: replace_cell(table, 4, "hours", -1), {}, "counts up"),
        (lambda table: replace_cell(table, 4, "failed", "maybe"), {}, 'Row 5 .* "maybe"'),
        (lambda table: replace_cell(table, 45, "failed", True), {}, '"7" is not marked as failed'),
        (lambda table: replace_cell(table, 39, "failed", None), {}, 'whether unit "007" failed'),
        (lambda table: replace_cell(table, 150, "pump", "p2"), {}, "one unit or two"),
    ],
)
def test_invalid_table_is_rejected_with_reason(pumps, load_table, change, options, message):
    with pytest.raises(InputError, match=message):
        load_table(change(pumps), **options)


def test_shuffled_dated_csv_equals_fd001_text_file(find_real_data, write_csv):
    path = find_real_data("cmapss/train_FD001.txt")
    text = Table(path=str(path), failed=True).load().fleet
    sensors = [f"sensor_{number}" for number in range(1, 22)]
    table = pd.read_csv(path, sep=r"\s+", names=["engine", "cycle", "op1", "op2", "op3", *sensors])
    table["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(table.pop("cycle"), "D")
    shuffled = table.sample(frac=1, random_state=0).iloc[:, ::-1]
    fleet = Table(path=write_csv(shuffled), unit="engine", time="day", failed=True).load().fleet
    assert len(text) == 100
    assert len(text.columns) == 17
    assert fleet.time_unit == "days"
    np.testing.assert_array_equal(fleet.readings, text.readings)
    np.testing.assert_array_equal(fleet.remaining_life, text.remaining_life)


def test_condition_may_mix_numbers_and_letters(pumps, load_table):
    gear = np.array(["1", "2", "R"])[np.arange(len(pumps)) % 3]
    assert load_table(pumps.assign(gear=gear), conditions="gear").table_schema["condition_levels"] == {
        "gear": ["1", "2", "r"]
    }
