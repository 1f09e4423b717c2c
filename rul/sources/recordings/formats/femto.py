"""The column layout of the FEMTO bearing data set: hour, minute, second, microsecond and two accelerations."""

import re
from pathlib import Path

import numpy as np

from rul.sources.recordings.recording import FileContent, build_vibration_channels
from rul.vibration.signals import Signal

BEARING_NAME_PATTERN = re.compile(r"Bearing([123])_\d", re.IGNORECASE)  # the group is the operating condition
_RPM_BY_CONDITION = {"1": 1800.0, "2": 1650.0, "3": 1500.0}
_COLUMN_COUNT = 6
_MIN_MICROSECOND_RANGE = 1000  # a published recording spans 100,000 microseconds


def parse_femto_layout(columns: Signal, path: Path) -> FileContent | None:
    """Return the accelerations in `columns`, of shape (column, row), or None if they have another layout.

    The speed is known if the directory of `path` has the name of a bearing.
    """
    if len(columns) != _COLUMN_COUNT:
        return None
    clock = columns[:3]
    is_time_of_day = ((clock == np.floor(clock)) & (clock >= 0) & (clock <= 60)).all()
    if not is_time_of_day or np.ptp(columns[3]) < _MIN_MICROSECOND_RANGE:
        return None
    match = BEARING_NAME_PATTERN.fullmatch(path.resolve().parent.name)
    channels = build_vibration_channels(columns[4:], ("horizontal", "vertical"))
    return FileContent(channels, rpm=_RPM_BY_CONDITION[match[1]] if match else None)
