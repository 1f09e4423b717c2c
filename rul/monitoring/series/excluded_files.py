"""Whether a file outside the series may hold a recording that the status depends on."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from rul.core.data_quality import DataQualityIssue, Severity
from rul.monitoring.measurement.file_measurement import CHANNEL_DTYPE, FileMeasurement
from rul.monitoring.series.file_names import iter_files
from rul.monitoring.series.issue_codes import SeriesIssueCode
from rul.monitoring.series.snapshots import ExcludedFile, Snapshot
from rul.sources.recordings.reader import FORMAT_NAMES, get_recording_suffix

_TABLE_SUFFIXES = (".xlsx", ".xls", ".ods", ".json", ".xml")  # of logs more often than of recordings
_MAX_COMPRESSION_RATIO = 10  # of a binary format or an archive, against text
_MIN_SIZE_RATIO = 0.5  # to the median snapshot's size, from which an unreadable file may be a recording
_MIN_LOOSE_SIZE_BYTES = 16_000  # the same for a file beside the machines' directories: 2,048 samples as text
_COPY_TOLERANCE = 1e-4  # relative; an export as text or as integers rounds the samples


def classify_excluded_files(
    excluded_files: Sequence[ExcludedFile],
    snapshots: Sequence[Snapshot],
    measurements: Sequence[FileMeasurement],
    measure_files: Callable[[list[Path]], list[FileMeasurement]],
    speeds_path: Path | None = None,
) -> list[DataQualityIssue]:
    """Return an issue for each excluded file. It is critical if the file may be a recording and is no copy.

    Args:
        excluded_files: The files outside the series.
        snapshots: The series.
        measurements: Those of `snapshots`.
        measure_files: Measures further files.
        speeds_path: The table of shaft speeds, if any.
    """
    sizes = [_get_size(snapshot.path) for snapshot in snapshots]
    min_size = _MIN_SIZE_RATIO * float(np.median(sizes))
    kinds = {get_recording_suffix(snapshot.path) for snapshot in snapshots}
    issues = {excluded: _classify_by_name(excluded, min_size, speeds_path) for excluded in excluded_files}
    pending = [excluded for excluded, issue in issues.items() if issue is None]
    signatures = [_compute_signature(measurement) for measurement in measurements]
    for excluded, measurement in zip(pending, measure_files([excluded.file.path for excluded in pending]), strict=True):
        file = excluded.file
        copy_index = _find_copy(_compute_signature(measurement), signatures)
        is_like_series = _get_size(file.path) >= min_size or (excluded.is_newer and file.kind in kinds)
        if copy_index is not None:
            issue = _build_issue(excluded, SeriesIssueCode.DUPLICATE_FILE, Severity.INFO, snapshots[copy_index].name)
        elif file.is_plain_text and not measurement.rows and (file.is_auxiliary or not is_like_series):
            issue = _report_harmless_file(excluded)
        elif excluded.original:
            issue = _build_issue(excluded, SeriesIssueCode.CONFLICTING_FILE, Severity.CRITICAL, excluded.original)
        else:
            issue = _build_issue(excluded, SeriesIssueCode.FILE_OUTSIDE_SERIES, Severity.CRITICAL, snapshots[-1].name)
        issues[excluded] = issue
    return [issue for issue in issues.values() if issue]


def check_loose_files(directory: Path, speeds_path: str | None = None) -> list[DataQualityIssue]:
    """Return an issue for each file directly in a directory of machines. It is critical if the file may be a recording.

    Args:
        directory: The directory that holds the machines' directories.
        speeds_path: The table of shaft speeds, if any.
    """
    issues = []
    for excluded in (ExcludedFile(file) for file in iter_files(directory) if not file.directories):
        file = excluded.file
        issue = _classify_by_name(excluded, _MIN_LOOSE_SIZE_BYTES, Path(speeds_path) if speeds_path else None)
        if not issue and file.is_plain_text and (file.is_auxiliary or _get_size(file.path) < _MIN_LOOSE_SIZE_BYTES):
            issue = _report_harmless_file(excluded)
        issues.append(issue or _build_issue(excluded, SeriesIssueCode.FILE_OUTSIDE_MACHINES, Severity.CRITICAL))
    return issues


def _classify_by_name(excluded: ExcludedFile, min_size: float, speeds_path: Path | None) -> DataQualityIssue | None:
    """Return the file's issue, or None if that depends on its content."""
    file = excluded.file
    if file.is_ignored or (speeds_path and file.path.resolve() == speeds_path.expanduser().resolve()):
        return _report_harmless_file(excluded)
    if file.path.is_dir():
        return _build_issue(excluded, SeriesIssueCode.UNREADABLE_DIRECTORY, Severity.CRITICAL)
    size = _get_size(file.path)
    if file.kind is None:
        is_small = size < min_size / (1 if file.path.suffix.lower() in _TABLE_SUFFIXES else _MAX_COMPRESSION_RATIO)
        if excluded.original or file.is_document or (is_small and not excluded.is_newer):
            return _report_harmless_file(excluded)
        return _build_issue(excluded, SeriesIssueCode.UNSUPPORTED_FORMAT, Severity.CRITICAL, FORMAT_NAMES)
    # A temp_ file of the series' size that is also newer than the series may be a temporary name of a recording.
    is_numbered = any(map(str.isdigit, file.stem))
    if file.is_auxiliary and is_numbered and file.is_plain_text and not (excluded.is_newer and size >= min_size):
        return _report_harmless_file(excluded)
    return None


def _report_harmless_file(excluded: ExcludedFile) -> DataQualityIssue:
    code = SeriesIssueCode.DUPLICATE_FILE if excluded.original else SeriesIssueCode.AUXILIARY_FILE
    return _build_issue(excluded, code, Severity.INFO, excluded.original)


def _build_issue(
    excluded: ExcludedFile, code: SeriesIssueCode, severity: Severity, value: str | None = None
) -> DataQualityIssue:
    return DataQualityIssue(code, severity, excluded.file.name, value=value)


def _get_size(path: Path) -> int:
    """Return the size in bytes, or 0 if it cannot be read."""
    with suppress(OSError):
        return path.stat().st_size
    return 0


def _compute_signature(measurement: FileMeasurement) -> np.ndarray:
    """Return scale-free statistics, which identify a recording in any format."""
    rows = np.frombuffer(measurement.rows, CHANNEL_DTYPE)
    return np.concatenate([rows["samples"], rows["kurtosis"], rows["crest_factor"]])


def _find_copy(signature: np.ndarray, signatures: Sequence[np.ndarray]) -> int | None:
    """Return the index of the first of `signatures` that equals `signature`."""
    indices = [index for index, other in enumerate(signatures) if len(other) == len(signature) > 0]
    if not indices:
        return None
    is_equal = np.isclose([signatures[index] for index in indices], signature, _COPY_TOLERANCE, 0).all(axis=1)
    return indices[int(is_equal.argmax())] if is_equal.any() else None
