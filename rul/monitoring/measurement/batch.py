"""Measurement of many files: from the cache where possible, and otherwise in parallel."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from rul.core.data_quality import DataQualityIssue, Severity
from rul.core.workers import start_parent_watchdog
from rul.monitoring.measurement.cache import MeasurementCache
from rul.monitoring.measurement.file_measurement import FileMeasurement, measure_file
from rul.sources.recordings.issues import RecordingIssueCode
from rul.sources.recordings.speed_table import SpeedTable
from rul.sources.rig import Rig

_MIN_PARALLEL_BYTES = 4_000_000  # less takes a shorter time to measure than worker processes take to start
_Job = tuple[Path, Rig, float | None]


def measure_files(
    paths: Sequence[Path], rig: Rig, speeds: SpeedTable, cache: MeasurementCache, workers: int | None = None
) -> tuple[list[FileMeasurement], int]:
    """Return the measurement of each of `paths`, and the number that were not cached.

    Args:
        paths: The recordings. Each worker holds only one in memory.
        rig: The description of the machine.
        speeds: The shaft speed of each file.
        cache: Is read, and updated after each file.
        workers: The number of processes; by default one for each core.
    """
    measurements: dict[Path, FileMeasurement] = {}
    pending_keys = {}
    pending_bytes = 0
    for path in paths:
        try:
            entry_key = cache.build_entry_key(path, speeds.get_rpm(path))
            if cached := cache.get(*entry_key):
                measurements[path] = cached
            else:
                pending_bytes += path.stat().st_size
                pending_keys[path] = entry_key
        except OSError as error:
            measurements[path] = _report_unreadable(path, error)
    jobs = [(path, rig, speeds.get_rpm(path)) for path in pending_keys]
    results = _run_jobs(jobs, 1 if pending_bytes < _MIN_PARALLEL_BYTES else workers)
    refresh_seconds = 0.2 if sys.stderr.isatty() else 10  # a log needs few lines
    progress = tqdm(
        results, "Measuring", len(paths), initial=len(measurements), unit="file", delay=1, mininterval=refresh_seconds
    )
    for path, outcome in progress:
        if isinstance(outcome, FileMeasurement):
            cache.put(*pending_keys[path], outcome)
        measurements[path] = outcome if isinstance(outcome, FileMeasurement) else _report_unreadable(path, outcome)
    return [measurements[path] for path in paths], len(pending_keys)


def _report_unreadable(path: Path, error: OSError) -> FileMeasurement:
    """The result is never cached, as the next attempt may succeed."""
    reason = f"It could not be read: {error.strerror or error}."
    issue = DataQualityIssue(RecordingIssueCode.UNREADABLE_FILE, Severity.CRITICAL, path.name, value=reason)
    return FileMeasurement(issues=[issue])


def _run_jobs(jobs: list[_Job], workers: int | None) -> Iterator[tuple[Path, FileMeasurement | OSError]]:
    if workers == 1:
        with threadpool_limits(1):  # the matrices are too small to gain from threads
            yield from (_try_measure_file(*job) for job in jobs)
        return
    from joblib import Parallel, delayed, parallel_config

    with parallel_config("loky", inner_max_num_threads=1, initializer=start_parent_watchdog, initargs=(os.getpid(),)):
        yield from Parallel(workers or -1, return_as="generator_unordered")(
            delayed(_try_measure_file)(*job) for job in jobs
        )


def _try_measure_file(path: Path, rig: Rig, rpm: float | None) -> tuple[Path, FileMeasurement | OSError]:
    try:
        return path, measure_file(path, rig, rpm)
    except OSError as error:
        return path, error
