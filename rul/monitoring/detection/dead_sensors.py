"""Channels whose latest recordings are usable, but show no running machine."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from rul.core.data_quality import DataQualityIssue, Severity
from rul.monitoring.health_table import get_signal_content
from rul.monitoring.series.issue_codes import SeriesIssueCode
from rul.vibration.onset import MIN_BASELINE_LENGTH, MIN_SNAPSHOT_COUNT
from rul.vibration.signal_content import SignalContent

_MAX_UNCLEAR_COUNT = 60  # recordings in a row; FEMTO's working sensors reach 45, at 0.1 s a recording
_MAX_UNEXPECTED_COUNT = 2  # the same for a channel that always showed the machine before
_MIN_LEVEL_RATIO = 0.5  # to the preceding recordings' RMS; load alone may halve the level


def find_dead_sensors(histories: Mapping[int, pd.DataFrame]) -> list[DataQualityIssue]:
    """Return a critical issue for each channel whose latest recordings may be the sensor's own noise.

    Args:
        histories: Each channel's rows of the health table, oldest first.
    """
    issues = []
    for channel, history in histories.items():
        content = get_signal_content(history)
        start_index = int(np.flatnonzero(content == SignalContent.MACHINE).max(initial=-1)) + 1
        if start_index < len(history) and _is_sensor_noise(content, history["rms"].to_numpy(), start_index):
            snapshot = int(history["snapshot"].iloc[start_index])
            issues.append(DataQualityIssue(SeriesIssueCode.SENSOR_NOISE, Severity.CRITICAL, None, channel, snapshot))
    return issues


def _is_sensor_noise(content: np.ndarray, rms: np.ndarray, start_index: int) -> bool:
    """Judge the recordings from `start_index` on, of which none shows a machine.

    A short recording of a machine may be `unclear`, as colored noise is, or even `noise`. The channel's past tells
    whether that is usual for it.
    """
    earlier = content[:start_index]
    latest = content[start_index:]
    is_noise_expected = (earlier[-_MAX_UNCLEAR_COUNT:] == SignalContent.NOISE).any()
    max_dead_content = SignalContent.HUM if is_noise_expected else SignalContent.NOISE
    if min(latest[-1], np.median(latest)) <= max_dead_content or len(latest) > _MAX_UNCLEAR_COUNT:
        return True
    if not start_index:
        return len(latest) >= MIN_SNAPSHOT_COUNT
    was_always_clear = start_index >= MIN_BASELINE_LENGTH and (earlier == SignalContent.MACHINE).all()
    has_dropped = rms[-1] < _MIN_LEVEL_RATIO * np.median(rms[:start_index][-MIN_BASELINE_LENGTH:])
    return bool(has_dropped or (was_always_clear and len(latest) > _MAX_UNEXPECTED_COUNT))
