"""Tables in each file format, with the variations that real exports have."""

import gzip
import sqlite3
import uuid
import zipfile
from contextlib import closing

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from rul.core.errors import InputError
from rul.core.io import delimited
from rul.sources.datasets import cmapss_text
from rul.sources.recordings.speed_table import SpeedTable
from rul.sources.table.parsing import limits

CSV_VARIANTS = {
    "plain": lambda table: table.to_csv(index=False),
    "tabs": lambda table: table.to_csv(index=False, sep="\t"),
    "decimal commas": lambda table: table.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n"),
    "quoted decimal commas": lambda table: table.to_csv(index=False, decimal=","),
    "thousands": lambda table: table.assign(flow=table["flow"].map("{:,}".format)).to_csv(index=False),
    "units in cells": lambda table: table.assign(flow=table["flow"].map("{} l/h".format)).to_csv(index=False),
    "byte order mark and title": lambda table: "\ufeffPump report, March\n\n" + table.to_csv(index=False),
    "row of units": lambda table: table.to_csv(index=False).replace("\n", "\n,h,l/h,°C,deg,\n", 1),
    "totals and blanks": lambda table: table.to_csv(index=False) + "\n  \n,,,,,\nTotal,900,1,2,3,\n",
    "spaces": lambda table: table.to_csv(index=False).replace(",", ", ").replace("\n", " \n"),
    "trailing separator": lambda table: table.to_csv(index=False).replace("\n", ",\n").replace(",\n", "\n", 1),
    "row numbers": lambda table: table.sample(frac=1, random_state=0).iloc[:, ::-1].to_csv(),
    "footer": lambda table: table.to_csv(index=False) + "End of report\n",
    "line break in a header": lambda table: table.to_csv(index=False).replace("oil temp", '"oil\ntemp"'),
    "concatenated twice": lambda table: table.to_csv(index=False) * 2,
    "typographic minus": lambda table: table.to_csv(index=False).replace("-", "\u2212"),
}


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_variant_equals_dataframe(pumps, load_table, write_csv, assert_same_fleet, variant):
    assert_same_fleet(load_table(write_csv(CSV_VARIANTS[variant](pumps))), load_table(pumps))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_windows_encodings(pumps, load_table, write_csv, assert_same_fleet, encoding):
    assert_same_fleet(load_table(write_csv(pumps, encoding=encoding)), load_table(pumps))


@pytest.mark.parametrize(
    ("encoding", "unit_name"),
    [
        ("cp1251", "Двигатель 1"),
        ("cp1251", "Б1"),
        ("cp932", "ポンプ1"),
        ("cp932", "1号機"),
        ("gbk", "水泵1"),
        ("utf-16-le", "P1"),
        ("utf-16-be", "Süd 1"),
    ],
)
def test_other_encodings_require_the_option(pumps, load_table, write_csv, assert_same_fleet, encoding, unit_name):
    table = pumps.replace("Süd 1", unit_name)
    path = write_csv(table, encoding=encoding)
    with pytest.raises(InputError, match=r"data\.encoding="):
        load_table(path)
    assert_same_fleet(load_table(path, encoding=encoding), load_table(table))


def test_encoding_is_checked_beyond_the_head(pumps, load_table, write_csv, monkeypatch):
    monkeypatch.setattr("rul.core.io.text._HEAD_CHARACTER_COUNT", 500)
    with pytest.raises(InputError, match=r"data\.encoding="):
        load_table(write_csv(pumps.replace("Süd 1", "Двигатель 1"), encoding="cp1251"))


def test_encoding_error_for_a_speeds_file_names_no_option(tmp_path):
    (tmp_path / "speeds.csv").write_bytes("file,rpm\nНасос.wav,1480\n".encode("cp1251"))  # noqa: RUF001
    with pytest.raises(InputError, match=r"Save it as CSV in UTF-8\.$"):
        SpeedTable(tmp_path / "speeds.csv")


@pytest.mark.parametrize("separator", [", ", "; ", ",\t", "\t ", " | "])
@pytest.mark.parametrize("unit_name", ["P0, north; | east", 'P0, "north", 2"'])
def test_padded_quoted_cell_is_one_cell(pumps, load_table, write_csv, assert_same_fleet, separator, unit_name):
    table = pumps.replace("Süd 1", unit_name)[["hours", "pump", "flow", "failed"]]
    quoted = table.assign(pump='"' + table["pump"].str.replace('"', '""') + '"').astype(str)
    text = "\n".join(separator.join(row) for row in [table.columns, *quoted.to_numpy()])
    assert_same_fleet(load_table(write_csv(text)), load_table(table))


def test_padded_ditto_marks_do_not_join_rows(pumps, load_table, write_csv, assert_same_fleet):
    text = pumps.assign(note="DITTO").to_csv(index=False).replace("DITTO", ' "')
    assert_same_fleet(load_table(write_csv(text), ignore="note"), load_table(pumps))


def write_sqlite(table, path):
    with closing(sqlite3.connect(path)) as connection:
        table.to_sql("pumps", connection)


@pytest.mark.parametrize(
    ("write", "description"),
    [
        (write_sqlite, "a SQLite database"),
        (pd.DataFrame.to_parquet, "a Parquet file"),
        (pd.DataFrame.to_feather, "an Arrow or Feather file"),
        (pd.DataFrame.to_pickle, "a Python pickle"),
        (lambda table, path: table.to_csv(path, compression="gzip"), "a compressed file"),
        (lambda table, path: table["flow"].to_numpy().tofile(path), "a binary file"),
    ],
)
def test_binary_file_is_named_in_the_error(pumps, load_table, tmp_path, write, description):
    write(pumps, tmp_path / "fleet.dat")
    with pytest.raises(InputError, match=f"fleet.dat is {description}"):
        load_table(tmp_path / "fleet.dat")


def test_parquet_gzip_and_workbook_equal_dataframe(pumps, load_table, assert_same_fleet, tmp_path):
    pumps.astype({"pump": "category"}).set_index("pump").to_parquet(tmp_path / "a.parquet")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(pumps.to_csv(index=False).encode()))
    with pd.ExcelWriter(tmp_path / "a.xlsx") as workbook:
        pd.DataFrame({"About": ["A simulated fleet"]}).to_excel(workbook, sheet_name="Cover")
        pumps.to_excel(workbook, sheet_name="Data", index=False, startrow=2, startcol=1)
    for name in ("a.parquet", "a.csv.gz", "a.xlsx"):
        assert_same_fleet(load_table(tmp_path / name), load_table(pumps))


def write_compressed(path, text):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(path.stem, text)
            archive.writestr(f"__MACOSX/._{path.stem}", "")
    else:
        with pa.output_stream(path, {".gz": "gzip", ".zst": "zstd", ".bz2": "bz2"}[path.suffix.lower()]) as file:
            file.write(text.encode())
    return path


@pytest.mark.parametrize("separator", [",", " "])
@pytest.mark.parametrize("name", ["A.CSV.GZ", "a.csv.zip", "a.txt.zst", "a.bz2"])
def test_compressed_text(pumps, load_table, assert_same_fleet, tmp_path, name, separator):
    assert_same_fleet(
        load_table(write_compressed(tmp_path / name, pumps.to_csv(index=False, sep=separator))), load_table(pumps)
    )


def test_compressed_cmapss_text(load_table, assert_same_fleet, tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 26)).round(3), columns=cmapss_text.COLUMNS)
    table = table.assign(unit=np.arange(120) // 20 + 1, cycle=np.arange(120) % 20 + 1)
    path = write_compressed(
        tmp_path / "train.txt.gz", table.to_csv(index=False, header=False, sep=" ").replace("\n", "  \n")
    )
    options = {"unit": "unit", "time": "cycle", "failed": True}
    assert_same_fleet(load_table(path, **options), load_table(table, **options))


def test_uuid_unit_names(pumps, load_table, tmp_path):
    names = {name: uuid.UUID(int=2**127 + number) for number, name in enumerate(pumps["pump"].unique())}
    column = pa.array([names[name].bytes for name in pumps["pump"]], pa.uuid())
    pa.parquet.write_table(pa.table(pumps.drop(columns="pump")).append_column("pump", column), tmp_path / "a.parquet")
    for source in (tmp_path / "a.parquet", pumps.assign(pump=pumps["pump"].map(names))):
        assert set(load_table(source).fleet.names) == set(map(str, names.values()))


@pytest.mark.parametrize(("sheet", "cell"), [("Data", "C200000"), ("Data", "XFD9"), ("Notes", "XFD1048576")])
def test_stray_whitespace_cell_in_workbook_is_ignored(pumps, load_table, assert_same_fleet, tmp_path, sheet, cell):
    pumps.to_excel(tmp_path / "a.xlsx", sheet_name="Data", index=False, startrow=2, startcol=1)
    workbook = openpyxl.load_workbook(tmp_path / "a.xlsx")
    workbook.create_sheet("Notes")["A1"] = "About"
    workbook[sheet][cell] = " "
    workbook.save(tmp_path / "a.xlsx")
    assert_same_fleet(load_table(tmp_path / "a.xlsx"), load_table(pumps))


def test_workbook_error_uses_sheet_row_number(pumps, load_table, tmp_path):
    table = pumps.astype({"hours": object})
    table["failed"] = table["failed"].astype(object)
    table.loc[3] = None
    table.loc[9, "hours"] = None
    table.to_excel(tmp_path / "a.xlsx", index=False, startrow=2, startcol=1)
    with pytest.raises(InputError, match="Row 13 "):
        load_table(tmp_path / "a.xlsx")


def test_blocks_end_outside_quotes(pumps, load_table, write_csv, assert_same_fleet, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTER_COUNT", 100)
    table = pumps.assign(note="checked,\nand\nfine")
    assert_same_fleet(load_table(write_csv(table), ignore="note"), load_table(pumps))


def test_space_aligned_columns(pumps, load_table, write_csv, assert_same_fleet):
    table = pumps.drop(columns="oil temp").replace("Süd 1", "S1")
    assert_same_fleet(load_table(write_csv(table.to_string(index=False))), load_table(table))


def test_historian_status_text_is_missing_value(pumps, load_table, write_csv, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTER_COUNT", 2000)
    table = pumps.astype({"flow": object})
    table.loc[[3, 200, 201, 300, 301, 302], "flow"] = ["Bad", "I/O Timeout", "#N/A", "-", "inf", "see note"]
    for data in (load_table(write_csv(table)), load_table(table)):
        flow = data.fleet.select_columns(["flow"]).readings[:, 0]
        assert np.isnan(flow).sum() == 6
        assert np.nansum(flow) == pytest.approx(pd.to_numeric(table["flow"].drop(301), "coerce").sum())
        assert any("see note" in note for note in data.notes)


def test_ambiguous_decimal_mark_requires_option(pumps, load_table, write_csv):
    table = pumps[["pump", "hours", "failed"]].assign(flow=pumps["flow"].round().map("{:,.0f}".format))
    with pytest.raises(InputError, match=r"data\.decimal"):
        load_table(write_csv(table))
    assert load_table(write_csv(table), decimal="point").fleet.readings.mean() == pytest.approx(1500, rel=0.01)
    assert load_table(write_csv(table), decimal="comma").fleet.readings.mean() == pytest.approx(1.5, rel=0.01)


def test_points_are_thousands_where_other_columns_have_decimal_commas(pumps, load_table, write_csv, assert_same_fleet):
    table = pumps.assign(flow=pumps["flow"].round())
    grouped = table.assign(flow=table["flow"].map("{:,.0f}".format).str.replace(",", "."))
    assert_same_fleet(load_table(write_csv(grouped.to_csv(index=False, sep=";", decimal=","))), load_table(table))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "pump,hours,flow,failed\n", "no rows of data"),
        ("a.csv", "pump,hours,flow,failed\nA,1,2,0\n\nA,2", "Row 4 .* 2 cells"),
        ("a.csv", "pump,hours,flow,failed\nA,1,2,0\n \nA,,3,0\n", 'Row 4 .* nothing in "hours"'),
        ("a.csv", "pump,hours,flow,failed\nA,1,2,0\n,2,3,0\n", 'Row 3 .* nothing in "pump"'),
        ("a.csv", "pump,hours,flow,flow,failed\nA,1,2,3,0\n", 'several columns named "flow"'),
        ("a.csv", "Title\npump,Hours run,flow,failed\nA,1,2,0\n", 'no column "hours".* pump, Hours run'),
        ("a.parquet", "pump,hours", "cannot be read"),
        ("a.xlsx", "pump,hours", "cannot be read"),
    ],
)
def test_invalid_file_error_names_cause(load_table, write_csv, name, content, message):
    with pytest.raises(InputError, match=message):
        load_table(write_csv(content, name))


def test_oversized_file_is_rejected_before_rows_are_read(pumps, load_table, write_csv, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROW_COUNT", 100)
    monkeypatch.setattr(delimited.DelimitedRows, "iter_blocks", None)
    with pytest.raises(InputError, match="limit is 100"):
        load_table(write_csv(pumps))
