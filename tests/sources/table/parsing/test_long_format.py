import numpy as np
import pandas as pd
import pytest

import rul
from rul.core.errors import InputError
from rul.sources.table import TableSchema, read_inference_table
from rul.sources.table.parsing import long_format

LONG_OPTIONS = {"tag": "tag", "value": "value"}
SENSORS = ["flow", "oil temp", "tilt"]


def melt_table(table, id_columns=()):
    return table.melt(["pump", "hours", *id_columns], var_name="tag").dropna(subset="value").reset_index(drop=True)


def offset_timestamps(long_table):
    """Give each tag timestamps of its own, up to 3 hours after those of the failure flag."""
    offsets = long_table["tag"].map({"failed": 0, "flow": 1, "oil temp": 2, "tilt": 3})
    return long_table.assign(hours=long_table["hours"] + offsets)


@pytest.mark.parametrize("row_order", ["by_tag", "by_time", "shuffled"])
@pytest.mark.parametrize("id_columns", [[], ["failed"]])
def test_long_table_equals_wide_table(
    pumps, load_table, write_csv, assert_same_fleet, monkeypatch, row_order, id_columns
):
    monkeypatch.setattr(long_format, "_BLOCK_ROW_COUNT", 150)
    pumps["state"] = np.where(pumps["tilt"] > 0, "idle", "on")
    pumps.loc[::9, "flow"] = np.nan
    table = melt_table(pumps, id_columns)
    table = {"by_tag": table, "by_time": table.sort_values("hours"), "shuffled": table.sample(frac=1, random_state=0)}
    options = {"conditions": ["state"], "ignore": ["tilt"]}
    for source in (table[row_order], write_csv(table[row_order])):
        dataset = load_table(source, **LONG_OPTIONS, **options)
        assert_same_fleet(dataset, load_table(pumps, **options))
        assert dataset.notes[0].startswith(f"Read {len(table[row_order]):,} rows")


def test_tags_need_not_share_timestamps(pumps, load_table, assert_same_fleet):
    table = offset_timestamps(melt_table(pumps))
    wide = table.pivot(index=["pump", "hours"], columns="tag", values="value").reset_index().infer_objects()
    wide["failed"] = wide["pump"].isin(pumps["pump"][pumps["failed"]]) & ~wide["pump"].duplicated(keep="last")
    assert_same_fleet(load_table(table, **LONG_OPTIONS), load_table(wide))


def test_metadata_of_tags_is_left_out_and_flag_in_one_row_is_kept(pumps, load_table, assert_same_fleet):
    table = melt_table(pumps, ["failed"])
    table["failed"] &= table["tag"] == "oil temp"
    table["uom"] = table["tag"].map({"flow": "l/h", "oil temp": "C", "tilt": "deg"})
    table["id"] = table.index
    table["Quality"] = np.where(table.index % 50 == 0, "Uncertain", "Good")
    dataset = load_table(table, **LONG_OPTIONS, ignore="uom")
    assert_same_fleet(dataset, load_table(pumps))
    assert any("uom, id, Quality" in note for note in dataset.notes)


def test_repeated_tag_is_aggregated(pumps, load_table):
    table = melt_table(pumps, ["failed"])
    table = pd.concat([table, table.assign(value=table["value"] + 100)])
    fleet = load_table(table, **LONG_OPTIONS, aggregate="max").fleet
    np.testing.assert_allclose(fleet.readings, pumps[SENSORS] + 100)


def test_file_per_unit(pumps, load_table, tmp_path, assert_same_fleet):
    for name, rows in melt_table(pumps).groupby("pump"):
        rows.drop(columns="pump").to_csv(tmp_path / f"{name}.csv", index=False)
    assert_same_fleet(load_table(tmp_path, unit="file", **LONG_OPTIONS), load_table(pumps))


def test_schema_reads_long_and_wide_tables(pumps, load_table, assert_same_fleet):
    table = melt_table(pumps, ["failed"])
    schema = TableSchema(**load_table(table, **LONG_OPTIONS).table_schema)
    expected = read_inference_table(pumps, TableSchema(**load_table(pumps).table_schema))
    assert_same_fleet(read_inference_table(table, schema), expected)
    assert_same_fleet(read_inference_table(pumps, schema), expected)


def test_trend_signal_names_tag(pumps):
    options = {"unit": "pump", "time": "hours", "signal": "oil temp", "limit": 75}
    predictions = rul.trend(**options, **LONG_OPTIONS).predict(melt_table(pumps))
    pd.testing.assert_frame_equal(predictions, rul.trend(**options).predict(pumps))


@pytest.mark.parametrize("signal", ["value", "oil temp"])
def test_long_table_without_options_suggests_them(pumps, load_table, signal):
    table = offset_timestamps(melt_table(pumps.drop(columns="failed")))
    with pytest.raises(InputError, match='give tag="tag" value="value"'):
        rul.trend(unit="pump", time="hours", signal=signal, limit=75).read(table)
    with pytest.raises(InputError, match=r'give data\.tag="tag" data\.value="value"'):
        load_table(table, failed=True)


def test_errors_name_row_of_long_table(pumps, load_table, write_csv):
    table = melt_table(pumps, ["failed"]).astype({"hours": str})
    with pytest.raises(InputError, match=r'Row 502 of table\.csv has "soon" in "hours"'):
        load_table(write_csv(table.assign(hours=table["hours"].mask(table.index == 500, "soon"))), **LONG_OPTIONS)
    with pytest.raises(InputError, match=r'Row 502 of table\.csv has nothing in "tag"'):
        load_table(write_csv(table.assign(tag=table["tag"].mask(table.index == 500))), **LONG_OPTIONS)
    with pytest.raises(InputError, match="Give both"):
        load_table(table, tag="tag")


def test_counter_restart_is_detected_within_tag(pumps, load_table):
    table = melt_table(pumps, ["failed"])
    table["hours"] = table["hours"].where(table["hours"] <= 200, table["hours"] - 205)
    with pytest.raises(InputError, match="goes back from 200"):
        load_table(table, **LONG_OPTIONS)
