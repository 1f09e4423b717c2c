"""Simulated tables, and helpers that write, read and compare them."""

from dataclasses import fields

import numpy as np
import pandas as pd
import pytest

from rul.sources.table import Table

ROW_COUNTS = {"007": 40, "7": 55, "NA": 47, "P2": 70, "P10": 62, "Süd 1": 35, "west": 51, "x": 44}
CENSORED_PUMPS = ("7", "P10", "x")


@pytest.fixture
def pumps():
    """Simulated pumps, read every ten hours."""
    generator = np.random.default_rng(0)
    frames = []
    for name, row_count in ROW_COUNTS.items():
        step = np.arange(1, row_count + 1)
        columns = {
            "pump": name,
            "hours": 10 * step,
            "flow": generator.normal(1500, 20, row_count).round(1),
            "oil temp": (60 + 9 * (step / row_count) ** 2 + generator.normal(0, 0.3, row_count)).round(3),
            "tilt": generator.normal(0, 1, row_count).round(2),
            "failed": (step == row_count) & (name not in CENSORED_PUMPS),
        }
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)


@pytest.fixture
def dated_pumps(pumps):
    """`pumps` with timestamps in the column "when"."""
    return pumps.assign(hours=pd.Timestamp("2024-03-01") + pd.to_timedelta(pumps["hours"], "h")).rename(
        columns={"hours": "when"}
    )


@pytest.fixture
def write_csv(tmp_path):
    def write_file(content, name="table.csv", encoding="utf-8"):
        text = content if isinstance(content, str) else content.to_csv(index=False)
        (tmp_path / name).write_bytes(text.encode(encoding))
        return str(tmp_path / name)

    return write_file


@pytest.fixture
def load_table():
    def read_table(source, log=None, **options):
        options = {"unit": "pump", "time": "hours", "failed": "failed"} | options
        if isinstance(source, pd.DataFrame):
            return Table(**options).load(source, log)
        return Table(path=str(source), **options).load(events=log)

    return read_table


@pytest.fixture
def assert_same_fleet():
    def compare_fleets(actual, expected):
        for field in fields(actual.fleet):
            np.testing.assert_array_equal(getattr(actual.fleet, field.name), getattr(expected.fleet, field.name))

    return compare_fleets
