import math

import pandas as pd
import pytest

from rul.core.errors import InputError
from rul.monitoring.series.snapshots import list_machines, list_snapshots


def create_and_list(directory, names, interval=None, date_order=None):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()
    snapshots, excluded_files = list_snapshots(directory, interval, date_order)
    excluded_names = {excluded.file.name for excluded in excluded_files}
    return [snapshot.name for snapshot in snapshots], [snapshot.time for snapshot in snapshots], excluded_names


@pytest.mark.parametrize(
    ("names", "seconds"),
    [
        (["2004.02.12.23.52.39", "2004.02.13.00.02.39"], 600),
        (["pump_20240301_235959.wav", "Pump_20240302_000009.WAV"], 10),
        (["2024-03-01T10-00 1800rpm.csv", "2024-03-01T10-30 900rpm.csv"], 1800),
        (["2024-03-01 11.30 AM.csv", "2024-03-01 1.30 PM.csv"], 7200),
        (["31.01.2024.csv", "01.02.2024.csv"], 86_400),
        (["12-31-2023.csv", "01-01-2024.csv"], 86_400),
        (["31 Jan 2024.csv", "1 February 2024.csv"], 86_400),
        (["1709251200.npy", "1709251260.npy"], 60),
    ],
)
def test_times_and_order_are_parsed_from_names(tmp_path, names, seconds):
    assert create_and_list(tmp_path, names, interval=1) == (names, [0, seconds], set())


def test_counters_sort_as_numbers_and_take_the_interval(tmp_path):
    names = ["1900rpm_run2.csv", "1500rpm_run9.csv", "1800rpm_run10.csv"]
    assert create_and_list(tmp_path, names, interval=10) == (names, [0, 10, 20], set())
    assert all(map(math.isnan, create_and_list(tmp_path, names)[1]))


def test_other_files_are_excluded_and_not_numbered(tmp_path):
    series = ["acc_1.wav", "acc_2.wav", "acc_3.wav"]
    others = ["temp_1.csv", "README.txt", ".DS_Store", "acc_2.png", "acc_2.txt", "acc_2 (1).wav", "acc_1 - Copy.wav"]
    names, _, excluded_names = create_and_list(tmp_path, series + others)
    assert (names, sorted(excluded_names)) == (series, sorted(others))


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["01-02-2024.csv", "02-01-2024.csv"], "day or the month first"),
        ([f"2024-03-01_0{hour}-30_ch{channel}.csv" for hour in (1, 2, 3) for channel in (1, 2)], "same time"),
        (["photo.jpg"], "no recordings"),
        (["01-02-24.csv", "02-01-24.csv", "03-03-24.csv"], "date_order="),
        (["30-12.csv", "31-12.csv", "01-01.csv"], "several numbers"),
        (["30-Dec.csv", "31-Dec.csv", "01-Jan.csv"], "no complete date"),
        (["monday.csv", "tuesday.csv"], "neither a date nor a counter"),
        ([f"2024-03-0{day}_{name}.csv" for day in (1, 2, 3) for name in ("pump", "fan")], "same time"),
        ([f"pump{number}_2024-03-0{day}.csv" for day in (1, 2, 3) for number in (1, 2)], "one series"),
    ],
)
def test_ambiguous_order_raises_input_error(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        create_and_list(tmp_path, names)


DATES = pd.date_range("2023-12-10 09:30", periods=32)


@pytest.mark.parametrize(
    "name_format",
    [
        *("%m-%d-%y", "%d-%m-%y", "%y-%m-%d", "%d.%m.%y %H.%M", "pump_1_%m_%d_%y", "%m%d%Y", "%d%m%Y_%H%M%S"),
        *(
            "%a %d %b %Y",
            "%b-%d-%Y",
            "%B %d, %Y %I-%M %p",
            "%b %d %y",
            "%d%b%y",
            "%y-%b-%d",
            "%Y-%b-%d",
            "%d-%m-%Y_%H-%M",
        ),
        *("%j_%Y-%m-%d", "%Y/%m/%d", "%Y-%m-%d/vibration", "%Y/%B/%Y%m%d", "%m/%Y-%m-%d", "%Y%m%d/%H-%M-%S"),
    ],
)
def test_names_sort_by_date_across_new_year(tmp_path, name_format):
    names = [f"{date:{name_format}}.npy" for date in DATES]
    assert create_and_list(tmp_path, names) == (names, [86_400 * index for index in range(32)], set())
    assert list_machines(tmp_path) == []


@pytest.mark.parametrize(
    "names",
    [
        [f"{date:%m%d%y}.npy" for date in DATES],
        [f"{date:%d%m%y%H%M}.npy" for date in DATES],
        [f"{date:%Y_%j}.npy" for date in DATES],
        [f"{date:%d-%m-%Y}.npy" for date in pd.date_range("2024-03-01", periods=12)],
        [f"bearing1_1_{number:02}.npy" for number in range(1, 100)],
        [f"{number}.npy" for number in range(101_060, 101_111)],
        [f"{number:03}_{23 - number % 3}C.npy" for number in range(1, 9)],
        [f"2024-03-0{day}_{number}.npy" for day in (1, 2) for number in (1, 2, 10)],
        ["acc_1.npy", "acc_2.npy", "acc_de_3.npy", "new/acc_4.npy"],
    ],
    ids=lambda names: names[-1],
)
def test_names_with_certain_order_but_no_certain_times_take_the_interval(tmp_path, names):
    assert create_and_list(tmp_path, names, interval=10) == (names, [10 * index for index in range(len(names))], set())


def test_month_names_without_day_sort_by_date(tmp_path):
    names = ["Nov-2023.npy", "December 2023.npy", "Jan-2024.npy"]
    assert create_and_list(tmp_path, names) == (names, [0, 30 * 86_400, 61 * 86_400], set())


def test_date_order_resolves_ambiguous_names(tmp_path):
    names = ["02-01-24.npy", "01-02-24.npy"]
    assert create_and_list(tmp_path, names, date_order="dmy")[:2] == (names, [0, 30 * 86_400])
    assert create_and_list(tmp_path, names, date_order="mdy")[:2] == (names[::-1], [0, 30 * 86_400])
    with pytest.raises(InputError, match="not all valid dates with date_order=mdy"):
        create_and_list(tmp_path, ["25-01-24.npy"], date_order="mdy")


@pytest.mark.parametrize(
    "new_format",
    ["pump1_DE_%Y-%m-%d.npy", "2024/pump_%Y-%m-%d.npy", "new/pump_%Y%m%d.npy", "pump_%d %b %Y.csv.gz", "%Y-%m-%d.wav"],
)
def test_renamed_newest_files_continue_the_series(tmp_path, new_format):
    names = [f"{date:{new_format if date.year == 2024 else 'pump_%Y-%m-%d.npy'}}" for date in DATES]
    assert create_and_list(tmp_path, names) == (names, [86_400 * index for index in range(32)], set())
    assert list_machines(tmp_path) == []


@pytest.mark.parametrize("other_name", ["fan_4.npy", "pump_de_1.npy", "2024/pump_1.npy", "pump_de_9.npy"])
def test_other_machine_or_restarted_counter_is_excluded(tmp_path, other_name):
    names = ["pump_1.npy", "pump_2.npy", "pump_3.npy"]
    assert create_and_list(tmp_path, [*names, other_name])[::2] == (names, {other_name})


@pytest.mark.parametrize("machines", [("pump 1", "pump 2"), ("101", "102"), ("01", "02")])
def test_machines_with_consecutive_dates_are_not_one_series(tmp_path, machines):
    for machine, month in zip(machines, (5, 6), strict=True):
        (tmp_path / machine).mkdir()
        create_and_list(tmp_path / machine, [f"2024-0{month}-0{day}.npy" for day in (1, 2, 3)])
    assert list_machines(tmp_path) == [tmp_path / machine for machine in machines]


def test_machines_numbered_like_years_are_not_one_series(tmp_path):
    for machine in ("2001", "2002"):
        (tmp_path / machine).mkdir()
        create_and_list(tmp_path / machine, [f"2024-05-0{day}.npy" for day in (1, 2, 3)])
    assert list_machines(tmp_path) == [tmp_path / "2001", tmp_path / "2002"]
