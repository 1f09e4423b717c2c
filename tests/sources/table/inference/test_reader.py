"""Reading units in service with the schema of a training table."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rul.core.errors import InputError
from rul.sources.datasets import cmapss_text
from rul.sources.table import TableSchema, read_inference_table


@pytest.fixture
def schema(pumps, load_table):
    return TableSchema(**json.loads(json.dumps(load_table(pumps).table_schema)))


def test_columns_match_regardless_of_case_spacing_and_order(pumps, load_table, schema, write_csv):
    table = pumps.rename(columns={"oil temp": "OIL_TEMP ", "pump": "tag"}).iloc[::-1, ::-1]
    fleet = read_inference_table(write_csv(table), schema, unit="Tag", events=None).fleet
    trained = load_table(pumps).fleet
    assert fleet.columns == trained.columns
    np.testing.assert_array_equal(fleet.failed, trained.failed)
    np.testing.assert_array_equal(fleet.readings, trained.readings)
    np.testing.assert_array_equal(fleet.end_age, trained.end_age)


def test_empty_column_is_kept_and_missing_column_is_rejected(pumps, schema, write_csv):
    readings = read_inference_table(write_csv(pumps.assign(flow=None, tilt=0)), schema).fleet.readings
    assert np.isnan(readings[:, 0]).all()
    assert not readings[:, 2].any()
    with pytest.raises(InputError, match='no column "flow", "tilt"'):
        read_inference_table(pumps.drop(columns=["flow", "tilt"]), schema)


@pytest.mark.parametrize("rows", [slice(0, 1), slice(0, 40, 12), slice(0, 20)])
def test_unit_is_read_independently_of_other_units(dated_pumps, load_table, write_csv, assert_same_fleet, rows):
    def write_european_csv(table):
        return write_csv(table.to_csv(index=False, sep=";", decimal=",", date_format="%d/%m/%Y %H:%M"))

    table = dated_pumps[["pump", "when", "oil temp", "failed"]].assign(mode=np.where(dated_pumps["tilt"] > 0, "a", "b"))
    schema = TableSchema(**load_table(write_european_csv(table), time="when", conditions="mode").table_schema)
    together = read_inference_table(write_european_csv(pd.concat([table[rows], table[40:]])), schema)
    alone = read_inference_table(write_european_csv(table[rows]), schema)
    assert_same_fleet(alone, replace(together, fleet=together.fleet.select_units([0])))


def test_stored_date_order_is_rejected_if_it_scatters_dates(dated_pumps, load_table, write_csv):
    schema = TableSchema(**load_table(dated_pumps, time="when").table_schema | {"date_order": "dmy"})
    with pytest.raises(InputError, match=" date_order=mdy"):
        read_inference_table(write_csv(dated_pumps[:20].to_csv(index=False, date_format="%m/%d/%Y %H:%M")), schema)


def test_incompatible_time_type_is_rejected(pumps, dated_pumps, load_table, schema):
    with pytest.raises(InputError, match=r"holds dates, but .* numbers \(hours\)"):
        read_inference_table(dated_pumps, schema, time="when")
    with pytest.raises(InputError, match=r"holds numbers, but .* dates"):
        read_inference_table(pumps, TableSchema(**load_table(dated_pumps, time="when").table_schema), time="hours")
    with pytest.raises(InputError, match="counts days, but the model was trained on hours"):
        read_inference_table(pumps.assign(days=pumps["hours"] / 24), schema, time="days")


def test_unseen_condition_level_matches_no_indicator(pumps, load_table):
    table = pumps.assign(mode=np.where(pumps["tilt"] > 0, "high", "low"))
    dataset = read_inference_table(
        pumps.assign(mode="Idle"), TableSchema(**load_table(table, conditions=["mode"]).table_schema)
    )
    assert not dataset.fleet.select_columns(["mode=high", "mode=low"]).readings.any()
    assert any("idle" in note for note in dataset.notes)


def test_cmapss_schema_reads_text_files_and_common_headers(write_csv):
    schema = TableSchema(unit="unit", time="cycle", columns=["setting2", "T24", "W32"])
    table = pd.DataFrame([[1, cycle, *range(24)] for cycle in (1, 2)], columns=cmapss_text.COLUMNS)

    def set_header(sensors):
        return table.set_axis(["unit_nr", "time_cycles", "op_setting_1", "op_setting_2", "os3", *sensors], axis=1)

    text = write_csv(table.to_csv(sep=" ", header=False, index=False), "test.txt")
    for source in (text, write_csv(set_header(f"s_{number}" for number in range(1, 22)))):
        assert read_inference_table(source, schema).fleet.readings[0].tolist() == [1, 4, 23]
    with pytest.raises(InputError, match="no column"):
        read_inference_table(set_header(f"s{number}" for number in range(21)), schema)
