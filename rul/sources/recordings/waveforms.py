"""Functions shared by the formats that describe the axis of each waveform: UFF, TDMS and .lvm."""

from collections.abc import Sequence
from dataclasses import replace
from math import nan

from rul.core.data_quality import DataQualityIssue, Severity
from rul.core.errors import InputError
from rul.sources.recordings.file_content import build_file_content
from rul.sources.recordings.issues import TRUNCATION_ISSUE, RecordingIssueCode
from rul.sources.recordings.recording import FileContent, Quantity, StoredChannel
from rul.sources.recordings.signal_units import find_unit_label, parse_unit
from rul.sources.recordings.timestamps import compute_sample_rate


def is_frequency_axis(label: str) -> bool:
    """Return True if `label` is a unit of frequency, so that the data is a spectrum."""
    return label.strip().lower() in ("hz", "khz", "cpm")


def parse_axis_unit(label: str) -> float:
    """Return the unit of a time axis in seconds. Without a label it is seconds, and with an unknown one NaN."""
    if label.strip().lower() in ("", "none", "time"):
        return 1.0
    unit = parse_unit(label) or parse_unit(find_unit_label(label))
    return unit.factor if unit and unit.quantity is Quantity.TIME else nan


def compute_stated_rate(step: float, seconds_per_unit: float) -> float:
    """Return the sample rate in Hz, or NaN. LabVIEW writes a step of 1 s where it knows none."""
    return nan if step * seconds_per_unit == 1 else compute_sample_rate(step * seconds_per_unit)


def build_waveform_content(
    channels: Sequence[StoredChannel], skipped_names: Sequence[str], is_truncated: bool
) -> FileContent:
    """Return the content of a file with `channels`, with issues for `skipped_names` and for truncation.

    Raises:
        InputError: No channel has a sample.
    """
    if not any(channel.sample_count for channel in channels):
        raise InputError("The file contains no time waveform. Export the waveform, and not its spectrum.")
    issues = [TRUNCATION_ISSUE] if is_truncated else []
    if skipped_names:
        description = f"{', '.join(dict.fromkeys(skipped_names))} (no waveforms)"
        issues.append(DataQualityIssue(RecordingIssueCode.DATA_NOT_READ, Severity.INFO, value=description))
    return replace(build_file_content(channels), issues=tuple(issues))
