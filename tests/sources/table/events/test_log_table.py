"""Logs of failures, changes and error codes, with and without readings."""

import numpy as np
import pandas as pd
import pytest

from rul.core.errors import InputError
from rul.sources.table import Table, TableSchema, read_inference_table

START = pd.Timestamp("2024-01-01")


def build_log(column, *entries):
    table = pd.DataFrame(entries, columns=["machineID", "datetime", column])
    return table.assign(datetime=START + pd.to_timedelta(table["datetime"], "D"))


@pytest.fixture
def logs():
    return {
        "codes": build_log(
            "error",
            (1, 0, "E1"),
            (1, 3.25, "E2"),
            (1, 3.25, "E1"),
            (1, 6.5, "E2"),
            (2, 9, "E2"),
            (2, 9.25, "E2"),
            (2, 9.75, "E2"),
            (2, 10, "E1"),
        ),
        "failures": build_log("what", (1, 4.25, "belt"), (2, 7.5, "Motor")),
        "changes": build_log(
            "comp",
            (1, -30, "belt"),
            (1, -20, "motor"),
            (1, 4.25, "belt"),
            (2, 2.5, "belt"),
            (2, 7.5, "motor"),
            (3, 12, "belt"),
        ),
        "attributes": pd.DataFrame({"machineID": [1, 2, 3, 4], "model": list("abab")}),
    }


@pytest.fixture
def part_logs():
    columns = ["pump", "hours", "part"]
    failures = pd.DataFrame([("P2", 300, "seal"), ("P2", 505, "shaft"), ("x", 200, "seal")], columns=columns)
    return {"failures": failures, "changes": pd.DataFrame([("P2", 100, "shaft"), ("x", 445, "shaft")], columns=columns)}


def select_unit(fleet, name):
    return fleet.select_units(fleet.names == name)


def read_without_flag(table, **options):
    return Table.read(table.drop(columns="failed"), {"unit": "pump", "time": "hours", **options})


def test_logs_without_readings_give_episodes_for_each_part(logs):
    fleet = Table.read(None, logs).fleet
    assert fleet.names[fleet.failed].tolist() == ["1 belt (life 1)", "2 motor (life 1)"]
    assert len(fleet) == 11
    assert fleet.columns == ("model", "error=e1", "error=e2")
    assert fleet.time_unit == "days"
    worn = select_unit(fleet, "1 belt (life 1)")
    new = select_unit(fleet, "1 belt (life 2)")
    assert worn.age.tolist() == [30, 31, 32, 33, 33.25, 34]
    assert worn.end_age[0] == 34.25
    assert worn.readings[:, 1:].tolist() == [[1, 0]] * 4 + [[2, 1]] * 2
    assert new.age.tolist() == [0, 0.75, 1.75, 2.25, 2.75, 3.75, 4.75, 5.75]
    assert new.readings[:, 1:].tolist() == [[0, 0]] * 3 + [[0, 1]] * 5
    assert select_unit(fleet, "1 motor").end_age[0] == 30
    assert select_unit(fleet, "1 motor").readings[-1].tolist() == [0, 2, 2]
    assert select_unit(fleet, "3 belt").end_age[0] == 10
    assert select_unit(fleet, "4 belt").end_age[0] == 10


def test_side_tables_match_normalized_unit_names(logs, assert_same_fleet):
    total = pd.DataFrame({"machineID": ["Total"]})
    renamed_tables = {
        "failures": logs["failures"].rename(columns=str.upper).assign(MACHINEID=["1.0", "02"]),
        "attributes": pd.concat([logs["attributes"], total]),
    }
    assert_same_fleet(Table.read(None, logs | renamed_tables), Table.read(None, logs))


def test_end_time_closes_only_episode_that_contains_it(logs):
    logs["attributes"]["out"] = ["2024-01-07", None, None, "2024-01-03"]
    fleet = Table.read(None, logs | {"ended": "out"}).fleet
    ends = {name: (select_unit(fleet, name).end_age[0], select_unit(fleet, name).failed[0]) for name in fleet.names}
    assert [ends["1 belt (life 1)"], ends["1 belt (life 2)"], ends["4 belt"]] == [
        (34.25, True),
        (1.75, False),
        (2, False),
    ]


def test_inference_ends_at_last_entry_or_as_of(logs):
    schema = TableSchema(**Table.read(None, logs).table_schema)
    for as_of, ages in ((None, [7.75, 32, 9.5, 4.5, 0]), ("2024-01-05 06:00", [0, 24.25, 1.75, 4.25, 4.25])):
        fleet = read_inference_table(None, schema, as_of=as_of, **logs).fleet
        assert fleet.names[:2].tolist() == ["1 belt", "1 motor"]
        assert fleet.part_names[:2].tolist() == ["belt", "motor"]
        assert fleet.age[fleet.last_row][:5].tolist() == ages
        assert (fleet.timestamps[fleet.last_row] == np.datetime64(as_of or "2024-01-13")).all()


@pytest.mark.parametrize("day", [1.5, 3.25, 5, 7.5, 9])
def test_entries_after_as_of_have_no_effect(logs, assert_same_fleet, day):
    schema = TableSchema(**Table.read(None, logs).table_schema)
    as_of = START + pd.Timedelta(days=day)
    truncated_logs = {
        name: table[table["datetime"] <= as_of] if "datetime" in table else table for name, table in logs.items()
    }
    assert_same_fleet(
        read_inference_table(None, schema, as_of=as_of, **logs),
        read_inference_table(None, schema, as_of=as_of, **truncated_logs),
    )


def test_inference_requires_only_logs_that_model_uses(logs):
    schema = TableSchema(**Table.read(None, logs).table_schema)
    with pytest.raises(InputError, match="codes="):
        read_inference_table(None, schema, changes=logs["changes"])
    dataset = read_inference_table(None, schema.model_copy(update={"columns": []}), changes=logs["changes"])
    assert dataset.fleet.age[dataset.fleet.last_row][:2].tolist() == [7.75, 32]
    assert any("also had failures=" in note for note in dataset.notes)


def test_follow_up_starts_at_installation(logs):
    logs["attributes"]["since"] = START + pd.to_timedelta([-50, -40, 6, -5], "D")
    fleet = Table.read(None, logs | {"installed": "since"}).fleet
    assert select_unit(fleet, "3 motor").age.tolist() == [0, 1, 2, 3, 4]
    assert select_unit(fleet, "4 motor").age[0] == 5


@pytest.mark.parametrize("option", ["codes", "attributes"])
def test_side_table_given_as_readings_is_rejected(logs, option):
    with pytest.raises(InputError, match=f"as data.{option}"):
        Table.read(logs.pop(option), logs | {"unit": "machineID", "time": "datetime"})


def test_parts_share_readings_and_have_separate_ages(pumps, part_logs):
    dataset = read_without_flag(pumps, **part_logs)
    fleet = dataset.fleet.select_units(dataset.fleet.machines == "P2")
    assert fleet.end_age.tolist() == [300, 400, 100, 405, 195]
    assert fleet.failed.tolist() == [True, False, False, True, False]
    flow = pumps["flow"][pumps["pump"] == "P2"]
    np.testing.assert_array_equal(fleet.readings[:, 0], [*flow, *flow])
    changed = select_unit(
        read_inference_table(pumps, TableSchema(**dataset.table_schema), **part_logs).fleet, "x shaft"
    )
    assert changed.age.tolist() == [0]
    assert changed.time.tolist() == [445]
    assert changed.readings[0, 0] == pumps["flow"].iloc[-1]


def test_any_failure_ends_episode_without_parts_or_with_causes(pumps, part_logs):
    whole = read_without_flag(pumps, **part_logs, part=False).fleet
    causes = read_without_flag(pumps, **part_logs, cause="part").fleet
    assert whole.end_age[whole.machines == "P2"].tolist() == [100, 200, 205, 195]
    assert causes.end_age.tolist() == whole.end_age.repeat(2).tolist()
    assert causes.names[causes.failed].tolist() == ["P2 seal (life 2)", "P2 shaft (life 3)", "x seal (life 1)"]


def test_failure_without_part_is_rejected(pumps, part_logs):
    with pytest.raises(InputError, match=r"Row 1 of the log of failures .* data\.part=false"):
        read_without_flag(pumps, failures=part_logs["failures"].drop(columns="part"), changes=part_logs["changes"])
    with pytest.raises(InputError, match='No log has the column "piece"'):
        read_without_flag(pumps, **part_logs, part="piece")


def test_remaining_life_of_one_part_is_excluded(pumps):
    ends = pumps.groupby("pump", as_index=False)["hours"].max()
    failures = pd.concat([ends.assign(part="seal"), ends.assign(part="shaft", hours=ends["hours"] // 3)])
    table = pumps.assign(label=pumps.groupby("pump")["hours"].transform("max") - pumps["hours"])
    assert "label" not in read_without_flag(table, failures=failures).fleet.columns


def test_code_between_readings_adds_row_with_previous_readings(pumps):
    codes = pd.DataFrame({"pump": ["007", "007", "007", "7"], "hours": [15, 30, 450, 555], "alarm": "hot", "by": "Jo"})
    dataset = Table.read(pumps, {"unit": "pump", "time": "hours", "failed": "failed", "codes": codes})
    failed = select_unit(dataset.fleet, "007")
    running = select_unit(dataset.fleet, "7")
    assert failed.age[:4].tolist() == [10, 15, 20, 30]
    assert failed.readings[:4, -1].tolist() == [0, 1, 1, 2]
    np.testing.assert_array_equal(failed.readings[:4, 0], pumps["flow"][[0, 0, 1, 2]])
    assert failed.end_age[0] == 400
    assert running.end_age[0] == 555
    assert running.readings[-2:, -1].tolist() == [0, 1]
    early = read_inference_table(pumps, TableSchema(**dataset.table_schema), codes=codes, as_of=17).fleet
    assert early.end_age[:2].tolist() == [15, 10]
    assert early.readings[early.last_row[:2], -1].tolist() == [1, 0]
    assert (
        not read_inference_table(pumps, TableSchema(**dataset.table_schema), codes=codes[:0])
        .fleet.readings[:, -1]
        .any()
    )


def test_date_only_code_counts_from_end_of_day(dated_pumps):
    codes = pd.DataFrame({"pump": ["007"], "date": ["2024-03-03"], "code": ["E1"]})
    fleet = Table.read(dated_pumps, {"unit": "pump", "time": "when", "failed": "failed", "codes": codes}).fleet
    assert fleet.timestamps[fleet.readings[:, -1].argmax()] == np.datetime64("2024-03-03T23:59:59")


def test_units_without_rows_before_as_of_are_reported(pumps, load_table):
    schema = TableSchema(**load_table(pumps).table_schema)
    dataset = read_inference_table(pumps[(pumps["pump"] != "x") | (pumps["hours"] > 200)], schema, as_of=125)
    assert dataset.fleet.end_age.tolist() == [120] * 7
    assert any("no row by 125: x" in note for note in dataset.notes)
    with pytest.raises(InputError, match="as_of=5 is before"):
        read_inference_table(pumps, schema, as_of=5)
