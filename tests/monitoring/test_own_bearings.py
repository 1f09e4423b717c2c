"""Tests of health tables as training data."""

import numpy as np
import pandas as pd
import pytest

from rul.core.errors import InputError
from rul.monitoring.datasets import OwnBearings
from rul.monitoring.fleet import build_bearing_fleet


def test_channels_are_combined_unless_one_is_selected(simulate_health_table):
    table = simulate_health_table(0, channels=2).assign(
        bearing="one", rms=lambda rows: np.where(rows.channel == 1, 1.0, 7.0)
    )
    assert set(build_bearing_fleet({"m": table}).get_column("rms")) == {5}
    assert set(build_bearing_fleet({"m": table}, 2).get_column("rms")) == {7}


def test_health_table_saved_by_spreadsheet_reads_the_same(health_tables, health_directory, tmp_path):
    table = health_tables["m0"].iloc[::-1].rename(columns=lambda name: name.replace("_", " ").title())
    text = "Pump 7\r\n\r\n" + table.to_csv(sep=";", decimal=",", index=False, lineterminator="\r\n") + ";;;;;;\r\n"
    (tmp_path / "health.csv").write_bytes(text.encode("utf-8-sig"))
    expected = OwnBearings(path=str(health_directory / "m0.csv")).load().fleet
    actual = OwnBearings(path=str(tmp_path)).load().fleet
    assert actual.readings == pytest.approx(expected.readings)
    assert actual.age == pytest.approx(expected.age)


@pytest.mark.parametrize(
    ("modify", "options", "message"),
    [
        (lambda table: table.assign(rms=table.rms.mask(table.index == 4)), {}, 'Row 6 .* nothing in "rms"'),
        (lambda table: pd.concat([table, table]), {}, "a file of its own"),
        (lambda table: table.drop(columns="kurtosis"), {}, 'no column "kurtosis"'),
        (lambda table: table.assign(time=np.nan), {}, "have no times"),
        (lambda table: table, {"channel": 3}, "no channel 3"),
        (lambda table: table, {"failed": True}, "seldom fail together"),
        (lambda table: table, {"failed": "b7"}, "the bearings are: b1, b2"),
    ],
)
def test_invalid_health_table_is_rejected(simulate_health_table, tmp_path, modify, options, message):
    modify(simulate_health_table(0, 20, channels=2)).to_csv(tmp_path / "health.csv", index=False)
    with pytest.raises(InputError, match=message):
        OwnBearings(path=str(tmp_path), **options).load()
