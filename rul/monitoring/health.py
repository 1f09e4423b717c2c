"""The health table of one machine: a row for each snapshot and channel of its recordings."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from rul.core.data_quality import DataQualityIssue, Severity
from rul.core.errors import InputError
from rul.monitoring.detection.recording_quality import REFERENCE_RECORDING_COUNT, find_rejected_rows
from rul.monitoring.detection.replacements import find_installation_snapshots
from rul.monitoring.health_table import (
    FAULT_STRENGTH_COLUMNS,
    SIGNAL_CONTENT_NAMES,
    find_exceeded_limits,
    label_operating_conditions,
)
from rul.monitoring.measurement.batch import measure_files
from rul.monitoring.measurement.cache import MeasurementCache
from rul.monitoring.measurement.channel_analysis import check_velocity
from rul.monitoring.measurement.file_measurement import CHANNEL_DTYPE, FAULT_NAMES, FileMeasurement
from rul.monitoring.series.excluded_files import classify_excluded_files
from rul.monitoring.series.file_dates import NameDateOrder
from rul.monitoring.series.issue_codes import SeriesIssueCode
from rul.monitoring.series.issue_log import IssueLog
from rul.monitoring.series.replacement_dates import Replacements, assign_replacements, resolve_replacement_snapshots
from rul.monitoring.series.snapshots import Snapshot, list_snapshots
from rul.sources.recordings.reader import read_recording
from rul.sources.recordings.speed_table import SpeedTable
from rul.sources.rig import Rig
from rul.vibration.diagnosis.pipeline import CONDITIONS
from rul.vibration.indices import compute_filtered_level
from rul.vibration.severity import get_severity_zone


@dataclass(frozen=True)
class HealthAssessment:
    """The result of `assess`."""

    table: pd.DataFrame
    issues: list[DataQualityIssue]  # critical if they could change the present status
    exclusions: pd.DataFrame  # file, channel (missing where it is the whole file), reason
    snapshot_count: int
    processed_count: int  # snapshots that were measured in this run, and not read from the cache
    notes: list[str]  # on the speeds file, the cache, and the issues of recordings that were used
    band_rms: np.ndarray  # (row of the table, band): the RMS in each band of BAND_EDGES_HZ


def assess(
    folder: Path,
    rig: Rig,
    workers: int | None = None,
    cache: Path | None = None,
    changes: Replacements = (),
    date_order: NameDateOrder | None = None,
) -> HealthAssessment:
    """Measure one machine's recordings. Each file and channel is either used or reported in `issues`.

    Args:
        folder: The directory of recordings, which may have subdirectories.
        rig: The description of the machine.
        workers: The number of processes; by default one for each core.
        cache: The directory of the measurement cache; by default the user's cache directory.
        changes: When bearings were replaced, as a list for all or a mapping from their names to lists.
        date_order: "dmy", "mdy" or "ymd", for dates in file names that do not determine their order.

    Raises:
        InputError: No recording is usable, their order is ambiguous, or `changes` matches no snapshot or bearing.
    """
    snapshots, excluded_files = list_snapshots(folder, rig.interval, date_order)
    paths = [snapshot.path for snapshot in snapshots]
    speeds = SpeedTable(rig.speeds)
    declared_replacements = resolve_replacement_snapshots(changes, snapshots)
    speeds_note = speeds.check_coverage(paths)
    with closing(MeasurementCache(rig, cache)) as measurement_cache:
        measurements, processed_count = measure_files(paths, rig, speeds, measurement_cache, workers)
        channel_names = _find_channel_layout(folder, snapshots, measurements)
        file_issues = classify_excluded_files(
            excluded_files,
            snapshots,
            measurements,
            lambda other_paths: measure_files(other_paths, rig, speeds, measurement_cache, workers)[0],
            rig.speeds,
        )
    issue_log = IssueLog(snapshots, [measurement.issues for measurement in measurements])
    for excluded, issue in zip(excluded_files, file_issues, strict=True):
        issue_log.add_file_issue(issue, excluded.snapshot)

    rows, numbers = _collect_rows(measurements, channel_names, issue_log)
    first_path = paths[numbers[0] - 1]
    bearings = _map_bearings(rig, channel_names, rows, issue_log, first_path, speeds.get_rpm(first_path))
    replacements = assign_replacements(declared_replacements, list(bearings.values()))
    table = _build_table(rows, [snapshots[number - 1] for number in numbers], bearings)
    quality_table = table.assign(samples=rows["samples"], floor=rows["floor"])
    rejections = find_rejected_rows(quality_table, {channel: replacements[name] for channel, name in bearings.items()})
    for index, issue in rejections.items():
        issue_log.add_snapshot_issue(int(numbers[index]), issue)
    is_used = ~table.index.isin(rejections)
    table = table[is_used].reset_index(drop=True)
    rows = rows[is_used]
    checked_rows = table if rig.has_velocity_limit else table.dropna(subset="velocity")
    for number, channel, velocity in checked_rows[["snapshot", "channel", "velocity"]].itertuples(index=False):
        for issue in check_velocity(velocity, rig):
            issue_log.add_snapshot_issue(number, replace(issue, column=channel))

    table["fitted"] = find_installation_snapshots(
        table, replacements, [snapshot.number for snapshot in snapshots if snapshot.is_renamed]
    )
    table["health_index"] *= _compute_levels(table, rows)
    table["zone"] = [get_severity_zone(velocity, rig.machine_class) for velocity in table["velocity"]]
    table["over_limit"] = find_exceeded_limits(table, rig.alarm_thresholds)
    report = issue_log.build_report(table, bearings, replacements)
    table["issues"] = report.cells
    notes = [note for note in (speeds_note, measurement_cache.error_message, *report.notes) if note]
    return HealthAssessment(
        table, report.issues, report.exclusions, len(snapshots), processed_count, notes, rows["band_rms"]
    )


def _find_channel_layout(
    directory: Path, snapshots: list[Snapshot], measurements: list[FileMeasurement]
) -> tuple[str, ...]:
    """Return the most common channel names of the first recordings, so that later ones cannot change earlier rows."""
    layouts = [measurement.channel_names for measurement in measurements if measurement.rows]
    if layouts:
        return Counter(layouts[:REFERENCE_RECORDING_COUNT]).most_common(1)[0][0]
    issues = [max(measurement.issues, key=lambda issue: issue.is_critical) for measurement in measurements]
    causes = [(issue.code, issue.value) for issue in issues]
    index = causes.index(Counter(causes).most_common(1)[0][0])
    raise InputError(f"No recording in {directory} can be used. {snapshots[index].name}: {issues[index].message}")


def _collect_rows(
    measurements: list[FileMeasurement], channel_names: tuple[str, ...], issue_log: IssueLog
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of the files that have `channel_names`, and each row's snapshot number."""
    buffers = []
    for number, measurement in enumerate(measurements, 1):
        issue = None
        if measurement.rows and len(measurement.channel_names) != len(channel_names):
            code = SeriesIssueCode.CHANNEL_COUNT_CHANGED
            issue = DataQualityIssue(code, Severity.CRITICAL, value=len(measurement.channel_names))
        elif measurement.channel_names != channel_names and sorted(measurement.channel_names) == sorted(channel_names):
            issue = DataQualityIssue(SeriesIssueCode.CHANNEL_ORDER_CHANGED, Severity.CRITICAL)
        if issue:
            issue_log.add_snapshot_issue(number, issue)
        buffers.append(b"" if issue else measurement.rows)
    counts = [len(buffer) // CHANNEL_DTYPE.itemsize for buffer in buffers]
    return np.frombuffer(b"".join(buffers), CHANNEL_DTYPE), np.repeat(np.arange(1, len(buffers) + 1), counts)


def _map_bearings(
    rig: Rig, channel_names: tuple[str, ...], rows: np.ndarray, issue_log: IssueLog, path: Path, rpm: float | None
) -> dict[int, str]:
    """Return the bearing under each channel of vibration. Other channels have no row, and only harmless issues.

    `path` is a usable recording, at the speed `rpm`. It states the quantity of the channels that have no rows.
    """
    measured_channels = set(rows["channel"].tolist())
    non_vibration_numbers: frozenset[int] = frozenset()
    if rig.bearings and len(measured_channels) < len(channel_names):
        non_vibration_numbers = read_recording(path, rig, rpm).non_vibration_numbers - measured_channels
    names = rig.get_bearing_names(channel_names, non_vibration_numbers)
    return {
        channel: names[channel - 1]
        for channel in rig.select_channels(channel_names)
        if channel in measured_channels or not issue_log.has_harmless_exclusion(channel)
    }


def _build_table(rows: np.ndarray, snapshots: list[Snapshot], bearings: dict[int, str]) -> pd.DataFrame:
    """The column `health_index` is still to be multiplied by the level."""
    return pd.DataFrame(
        {
            "snapshot": [snapshot.number for snapshot in snapshots],
            "time": [snapshot.time for snapshot in snapshots],
            "bearing": [bearings[channel] for channel in rows["channel"]],
            "channel": rows["channel"].astype(int),
            "health_index": rows["relative_peak_index"],
            **{name: rows[name] for name in ("rms", "kurtosis", "crest_factor", "cyclic_frequency", "kappa")},
            **{column: rows[fault] for fault, column in FAULT_STRENGTH_COLUMNS.items()},
            "fault": pd.Categorical.from_codes(rows["fault"], pd.Index(FAULT_NAMES)),
            "rpm": rows["rpm"],
            "file": [snapshot.name for snapshot in snapshots],
            "sample_rate": rows["sample_rate"],
            "heard": pd.Categorical.from_codes(rows["content"], pd.Index(SIGNAL_CONTENT_NAMES)),
            "condition": pd.Categorical.from_codes(rows["condition"], pd.Index(CONDITIONS)),
            "found_rpm": rows["found_rpm"],
            "velocity": rows["velocity"],
            "date": (1e3 * np.array([snapshot.date for snapshot in snapshots], float)).round().astype("M8[ms]"),
        }
    )


def _compute_levels(table: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
    """Return each row's filtered level, against the first comparable recordings of the bearing known at that row."""
    levels = np.empty(len(rows))
    snapshots = table["snapshot"].to_numpy()
    installations = table["fitted"].to_numpy()
    for group in table.groupby([table["channel"], label_operating_conditions(table)]).indices.values():
        for installation in np.unique(installations[group]):
            indices = group[(snapshots[group] >= installation) & (installations[group] <= installation)]
            series_levels = compute_filtered_level(rows["autocorrelation"][indices], rows["filter"][indices])
            is_known = installations[indices] == installation
            levels[indices[is_known]] = series_levels[is_known]
    return levels
