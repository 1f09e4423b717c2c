import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from rul.monitoring.health import assess
from rul.monitoring.measurement import cache
from rul.sources.datasets import simulated_bearing


def make_sql_runner(statement):
    def run(path):
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.executescript(statement)

    return run


CORRUPTIONS = {
    "no database": lambda path: path.write_bytes(b"not a database" * 99),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:5000]),
    "in the middle": lambda path: path.write_bytes(path.read_bytes()[:4096].ljust(path.stat().st_size, b"\xff")),
    "other numbers": make_sql_runner("update measured set rows = zeroblob(length(rows))"),
    "bad rows": make_sql_runner("update measured set rows = null, notes = cast(x'ff' as text)"),
    "other columns": make_sql_runner("drop table measured; create table measured (key)"),
}


@pytest.fixture
def reassess(tmp_path, write_recordings, rig):
    """A function that assesses a cached directory again, and returns the counts of measured files and of notes."""
    first = assess(write_recordings(tmp_path / "in", 3), rig, cache=tmp_path)

    def run_again(cache_directory=tmp_path):
        health = assess(tmp_path / "in", rig, cache=cache_directory)
        pd.testing.assert_frame_equal(health.table, first.table)
        return health.processed_count, len(health.notes)

    return run_again


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_corrupt_cache_is_recreated(tmp_path, reassess, corruption):
    CORRUPTIONS[corruption](tmp_path / "measurements.sqlite")
    assert [reassess(), reassess()] == [(3, 0), (0, 0)]


def test_corruption_during_run_does_not_stop_it(tmp_path, reassess, monkeypatch):
    put = cache.MeasurementCache.put
    monkeypatch.setattr(
        cache.MeasurementCache,
        "put",
        lambda *arguments: CORRUPTIONS["no database"](tmp_path / "b/measurements.sqlite") and put(*arguments),
    )
    assert reassess(tmp_path / "b")[0] == 3


@pytest.mark.parametrize("pragma", ["query_only = on", "max_page_count = 1"], ids=["read-only", "full"])
def test_unwritable_cache_adds_note(tmp_path, reassess, monkeypatch, pragma):
    connect = sqlite3.connect

    def connect_with_pragma(*arguments, **options):
        database = connect(*arguments, **options)
        database.execute(f"pragma {pragma}")
        return database

    monkeypatch.setattr(sqlite3, "connect", connect_with_pragma)
    assert [reassess(), reassess(tmp_path / "new")] == [(0, 0), (3, 1)]


def test_locked_or_inaccessible_cache_adds_note(tmp_path, reassess, monkeypatch):
    monkeypatch.setattr(cache, "_LOCK_TIMEOUT_SECONDS", 0)
    with closing(sqlite3.connect(tmp_path / "measurements.sqlite")) as other:
        other.execute("begin exclusive")
        assert reassess() == (3, 1)
    assert reassess(tmp_path / "measurements.sqlite" / "directory") == (3, 1)


def test_simulated_bearing_repairs_its_cache_and_works_without_one(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    last_path = max(simulated_bearing.get_cached_directory().iterdir())
    original_bytes = last_path.read_bytes()
    last_path.write_bytes(original_bytes[::-1])
    assert max(simulated_bearing.get_cached_directory().iterdir()).read_bytes() == original_bytes
    monkeypatch.setenv("XDG_CACHE_HOME", str(last_path))
    assert max(simulated_bearing.get_cached_directory().iterdir()).read_bytes() == original_bytes
