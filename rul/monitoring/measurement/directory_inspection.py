"""Every file below a directory, either diagnosed or reported."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rul.core.data_quality import DataQualityIssue, Severity, has_critical_issue
from rul.core.errors import InputError
from rul.monitoring.measurement.inspection import FileInspection, inspect_file, summarize_channel
from rul.monitoring.series.file_names import InputFile, is_hidden, iter_files
from rul.sources.recordings.issues import RecordingIssueCode
from rul.sources.recordings.reader import FORMAT_NAMES
from rul.sources.recordings.speed_table import SpeedTable
from rul.sources.rig import Rig
from rul.vibration.diagnosis.pipeline import Condition

# Any other file may hold a recording, so it is critical if it cannot be read.
_DOCUMENT_NAME = re.compile(
    r"(\._|~\$|\.~).*|\.[^.]*|thumbs\.db|(readme|notes?|license|changelog)(\.txt)?", re.IGNORECASE
)
_MAX_METADATA_BYTES = 4096  # too small for a waveform


@dataclass(frozen=True)
class DirectoryInspection:
    """The diagnoses of all recordings below a directory."""

    directory: Path
    worst_file: FileInspection
    recordings: list[dict[str, object]]  # a row for each, worst first
    issues: list[DataQualityIssue]  # of all files; `unit` is the path below `directory`
    exclusions: list[DataQualityIssue]  # those of `issues` that excluded a file, or a channel that may be vibration

    @property
    def condition(self) -> Condition:
        condition = self.worst_file.condition
        return "unknown" if condition == "normal" and has_critical_issue(self.issues) else condition


def inspect_directory(directory: Path, rig_options: Mapping[str, Any]) -> DirectoryInspection:
    """Diagnose each recording in `directory` and its subdirectories. Only the worst stays in memory.

    Args:
        directory: The input directory.
        rig_options: As for `Rig.from_options`. The nearest rig.yaml above a recording fills in what they leave open.

    Raises:
        InputError: No recording can be diagnosed.
    """
    rigs, exclusions = _find_recordings(directory, rig_options)
    if not rigs:
        raise InputError(f"{directory} holds no recordings ({FORMAT_NAMES}).")
    speeds = {table: SpeedTable(table) for table in {rig.speeds for rig in rigs.values()}}
    for table, table_speeds in speeds.items():
        table_speeds.check_coverage([path for path, rig in rigs.items() if rig.speeds == table])
    worst = None
    keyed_rows = []
    issues = list(exclusions)
    for path, rig in rigs.items():
        name = path.relative_to(directory).as_posix()
        try:
            inspection = inspect_file(path, name, rig, speeds[rig.speeds].get_rpm(path))
        except (InputError, OSError) as error:
            issues.append(_report_unreadable(name, error))
            exclusions.append(issues[-1])
            continue
        worst = max(worst or inspection, inspection, key=lambda inspection: inspection.severity_key)
        row = {"file": name} | summarize_channel(inspection.worst_channel) | {"condition": inspection.condition}
        keyed_rows.append((inspection.severity_key, row))
        issues += inspection.issues
        exclusions += inspection.exclusions
    if worst is None:
        first = next(issue for issue in exclusions if issue.code is RecordingIssueCode.UNREADABLE_FILE)
        raise InputError(f"No recording in {directory} can be used. {first.unit}: {first.value}")
    rows = [row for _, row in sorted(keyed_rows, key=lambda pair: pair[0], reverse=True)]
    return DirectoryInspection(directory, worst, rows, issues, exclusions)


def _find_recordings(root: Path, rig_options: Mapping[str, Any]) -> tuple[dict[Path, Rig], list[DataQualityIssue]]:
    """Return the rig of each recording, and an issue for each other file but the rigs' tables of speeds."""
    files = list(iter_files(root))
    directory_rigs = {}
    for file in files:
        if file.path.parent not in directory_rigs:
            ancestors = [root / parent for parent in Path(file.name).parents]
            directory_rigs[file.path.parent] = Rig.from_options(rig_options, *ancestors)
    speed_tables = {rig.speeds.expanduser().resolve() for rig in directory_rigs.values() if rig.speeds}
    rigs = {}
    issues = []
    for file in files:
        if file.path.resolve() in speed_tables:
            continue
        try:
            issue = _check_file(file)
        except OSError as error:
            issue = _report_unreadable(file.name, error)
        if issue:
            issues.append(issue)
        else:
            rigs[file.path] = directory_rigs[file.path.parent]
    return rigs, issues


def _check_file(file: InputFile) -> DataQualityIssue | None:
    """Return the reason not to read `file`, or None."""
    path = file.path
    if path.is_dir():
        if is_hidden(path):
            return _report_non_recording(file.name, "a hidden directory")
        return _report_unreadable(file.name, InputError("It is a directory that cannot be listed."))
    is_metadata = path.suffix.lower() in (".json", ".xml") and path.stat().st_size <= _MAX_METADATA_BYTES
    if is_metadata or file.is_document or _DOCUMENT_NAME.fullmatch(path.name):
        return _report_non_recording(file.name, "a document or a system file")
    if file.kind is None:
        return DataQualityIssue(RecordingIssueCode.UNSUPPORTED_FILE, Severity.CRITICAL, file.name, value=FORMAT_NAMES)
    return None


def _report_non_recording(name: str, description: str) -> DataQualityIssue:
    return DataQualityIssue(RecordingIssueCode.NOT_A_RECORDING, Severity.INFO, name, value=description)


def _report_unreadable(name: str, error: Exception) -> DataQualityIssue:
    reason = f"It could not be read: {error.strerror or error}." if isinstance(error, OSError) else str(error)
    return DataQualityIssue(RecordingIssueCode.UNREADABLE_FILE, Severity.CRITICAL, name, value=reason)
