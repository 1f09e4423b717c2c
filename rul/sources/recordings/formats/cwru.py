"""The variable layout of the MATLAB files of the Case Western Reserve University Bearing Data Center."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from rul.core.data_quality import DataQualityIssue, Severity
from rul.sources.recordings.issues import RecordingIssueCode
from rul.sources.recordings.recording import FileContent, build_vibration_channels
from rul.vibration.signals import Signal

_DRIVE_END_VARIABLE = re.compile(r"X(\d+)_DE_time")
_FAN_END_FAULT_FILES = range(270, 319)
# Files come in series of four consecutive numbers, one for each load.
_RPM_BY_LOAD = (1797, 1772, 1750, 1730)
# No file states its sample rate. The normal files and one set of drive-end faults have 48 kHz, the others 12 kHz.
# The variables of file 174 are numbered 173.
_SERIES_STARTS_AT_48_KHZ = (97, 109, 122, 135, 148, 161, 173, 174, 189, 201, 213, 214, 226, 238, 250, 262)
_FILES_AT_48_KHZ = {start + load for start in _SERIES_STARTS_AT_48_KHZ for load in range(len(_RPM_BY_LOAD))}
# These series also omit the speed.
_NOMINAL_RPM_BY_FILE = {start + load: rpm for start in (97, 3001, 3005) for load, rpm in enumerate(_RPM_BY_LOAD)}
_RENUMBERED_FILES = range(3001, 3009)  # their variables have unrelated numbers


def parse_cwru_layout(variables: Mapping[str, Signal], path: Path) -> FileContent | None:
    """Return the signal at the test bearing from the `variables` of `path`, or None if they have another layout."""
    name_by_number = {int(match[1]): name for name in variables if (match := _DRIVE_END_VARIABLE.fullmatch(name))}
    if not name_by_number:
        return None
    # A file may also contain the variables of the preceding file.
    stem_number = int(path.stem) if path.stem.isdecimal() else 0
    variable_number = stem_number if stem_number and stem_number in name_by_number else max(name_by_number)
    file_number = stem_number if stem_number in _RENUMBERED_FILES else variable_number

    channel_name = "drive end"
    variable_name = name_by_number[variable_number]
    fan_end_name = variable_name.replace("DE", "FE")
    if variable_number in _FAN_END_FAULT_FILES and fan_end_name in variables:
        channel_name = "fan end"
        variable_name = fan_end_name
    samples = np.asarray(variables[variable_name], np.float64).reshape(1, -1)
    sample_rate = 48_000.0 if file_number in _FILES_AT_48_KHZ else 12_000.0
    speeds = [float(value.flat[0]) for name, value in variables.items() if name.endswith("RPM") and value.size]
    rpm = speeds[-1] if speeds else _NOMINAL_RPM_BY_FILE.get(file_number)

    skipped = ", ".join(name for name in variables if name != variable_name and name.endswith("_time"))
    description = f"{skipped} (only the sensor at the test bearing is read)"
    issues = (DataQualityIssue(RecordingIssueCode.DATA_NOT_READ, Severity.INFO, value=description),) if skipped else ()
    return FileContent(build_vibration_channels(samples, (channel_name,), sample_rate), rpm, issues=issues)
