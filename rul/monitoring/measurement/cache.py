"""A persistent cache of measurements, so that each file is processed once. A cache failure never stops a run."""

import hashlib
import json
import os
import sqlite3
import zlib
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from rul.core.data_quality import DataQualityIssue
from rul.monitoring.measurement.file_measurement import MEASUREMENT_VERSION, FileMeasurement
from rul.sources.recordings.issues import RecordingIssueCode
from rul.sources.rig import Rig

_RIG_FIELDS_OUTSIDE_KEY = {
    "speeds",
    "interval",
    "teeth",
    "machine_class",
    "velocity_alarm",
    "rms_alarm",
    "kurtosis_alarm",
}
_LOCK_TIMEOUT_SECONDS = 2.0  # another process holds the lock for about 1 ms at a time
# SQLITE_ERROR is raised for a table with other columns.
_CORRUPTION_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_CACHE_ERRORS = (sqlite3.Error, OSError, UnicodeDecodeError)  # SQLite's message may quote corrupt bytes


class MeasurementCache:
    """An SQLite file of measurements. Each entry is committed immediately, so an interrupted run loses none.

    A corrupt file is recreated. Any other failure disables the cache, and sets `error_message`.

    Args:
        rig: The description of the machine. Its fields that affect a measurement are part of each key.
        directory: The location of the file; by default the user's cache directory.
    """

    def __init__(self, rig: Rig, directory: Path | None = None) -> None:
        self._rig_json = rig.model_dump_json(
            exclude=_RIG_FIELDS_OUTSIDE_KEY | (set() if rig.geometry else {"bearings"})
        )
        self._path = (directory or user_cache_path("rul")).expanduser() / "measurements.sqlite"
        self._database: sqlite3.Connection | None = None
        self._was_recreated = False
        self.error_message: str | None = None

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def build_entry_key(self, path: Path, rpm: float | None) -> tuple[bytes, str]:
        """Return the key of `path`, and a version that changes with the file, its `rpm` and the measuring code."""
        file_status = path.stat()
        key = hashlib.sha256(os.fsencode(f"{path.resolve()}\0{path.name}\0{self._rig_json}")).digest()
        return (
            key,
            f"{MEASUREMENT_VERSION} {rpm} {file_status.st_size} {file_status.st_mtime_ns} {file_status.st_ctime_ns}",
        )

    def get(self, key: bytes, version: str) -> FileMeasurement | None:
        """Return the measurement under `key`, or None unless it is intact and has this `version`."""
        query = "select cast(stamp as blob), cast(rows as blob), cast(notes as blob) from measured where key = ?"
        stored_version, rows, metadata = (cell or b"" for cell in self._execute(query, key) or [None] * 3)
        if stored_version != _append_checksum(version, rows, metadata):
            return None
        channel_names, issues = json.loads(metadata)
        return FileMeasurement(
            rows, tuple(channel_names), [DataQualityIssue.from_dict(fields, RecordingIssueCode) for fields in issues]
        )

    def put(self, key: bytes, version: str, measurement: FileMeasurement) -> None:
        """Store `measurement` under `key`, replacing any other `version`."""
        metadata = json.dumps([measurement.channel_names, [issue.to_dict() for issue in measurement.issues]]).encode()
        stored_version = _append_checksum(version, measurement.rows, metadata)
        self._execute(
            "insert or replace into measured values (?, ?, ?, ?)", key, stored_version, measurement.rows, metadata
        )

    def _execute(self, query: str, *values: bytes) -> tuple[bytes | None, ...] | None:
        while not self.error_message:
            try:
                return (self._database or self._open()).execute(query, values).fetchone()
            except _CACHE_ERRORS as error:
                self._recover(error)
        return None

    def _open(self) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(self._path, timeout=_LOCK_TIMEOUT_SECONDS, isolation_level=None)
        self._database.execute("pragma synchronous = off")
        self._database.execute("create table if not exists measured (key primary key, stamp, rows, notes)")
        return self._database

    def _recover(self, error: Exception) -> None:
        self.close()
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # the primary result code
        if (code in _CORRUPTION_CODES or isinstance(error, UnicodeDecodeError)) and not self._was_recreated:
            self._was_recreated = True
            with suppress(OSError):
                self._path.unlink()
        else:
            reason = getattr(error, "strerror", None) or error
            self.error_message = (
                f"Measurements could not be cached in {self._path} ({reason}). Choose a directory with cache=..."
            )


def _append_checksum(version: str, rows: bytes, metadata: bytes) -> bytes:
    """SQLite does not detect corruption inside a value."""
    return f"{version} {len(rows)} {zlib.crc32(rows + metadata)}".encode()
