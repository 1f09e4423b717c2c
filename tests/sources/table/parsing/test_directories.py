import numpy as np
import pytest

from rul.core.errors import InputError


@pytest.fixture
def daily_files(tmp_path, dated_pumps):
    """One file per day. Later files have their columns in another order and case, and one is Parquet."""
    directory = tmp_path / "days"
    (directory / ".old").mkdir(parents=True)
    for number, (day, rows) in enumerate(dated_pumps.groupby(dated_pumps["when"].dt.date)):
        rows = rows.iloc[:, ::-1].rename(columns=str.upper) if number > 10 else rows
        if number == 3:
            rows.drop(columns="tilt").to_parquet(directory / f"{day}.parquet")
        else:
            rows.to_csv(directory / f"{day}.csv", index=False)
    for name in ("README.txt", ".DS_Store", ".old/2020-01-01.csv"):
        (directory / name).write_text("Not a table.")
    return directory


def test_directory_or_glob_equals_single_table(daily_files, dated_pumps, load_table, assert_same_fleet):
    expected = load_table(
        dated_pumps.assign(tilt=dated_pumps["tilt"].mask(dated_pumps["when"].dt.day == 4)), time="when"
    )
    assert_same_fleet(load_table(daily_files, time="when"), expected)
    assert_same_fleet(load_table(daily_files / "2024-*", time="when"), expected)


def test_column_absent_from_earlier_file_is_missing(tmp_path, pumps, load_table):
    pumps[pumps["hours"] <= 100].drop(columns="tilt").to_csv(tmp_path / "1.csv", index=False)
    pumps[pumps["hours"] > 100].to_csv(tmp_path / "2.csv", index=False)
    np.testing.assert_array_equal(load_table(tmp_path).fleet.readings[:, 2], pumps["tilt"].where(pumps["hours"] > 100))


def test_error_names_file_and_row(daily_files, load_table):
    file = daily_files / "2024-03-07.csv"
    lines = file.read_text().splitlines()
    file.write_text("\n".join(["Daily export", *lines[:2], lines[2].replace("False", "maybe"), *lines[3:]]))
    with pytest.raises(InputError, match=r'Row 4 of 2024-03-07\.csv has "maybe"'):
        load_table(daily_files, time="when")
    (daily_files / "prices.csv").write_text("item,price\nseal,3\n")
    with pytest.raises(InputError, match=r'prices\.csv has no column "pump"'):
        load_table(daily_files, time="when")
    with pytest.raises(InputError, match="There is no file"):
        load_table(daily_files / "*.xlsx", time="when")
