"""Rejection of readable recordings that do not show the bearing: truncated, at a standstill, or from a dead sensor.

Each recording is compared with earlier ones only. The exception is featureless noise at the start of a series, which
a later start-up can reject. Until that is decided, the bearing is not `healthy`.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from statistics import median, median_low
from typing import NamedTuple

import pandas as pd

from rul.core.data_quality import DataQualityIssue, Severity
from rul.monitoring.health_table import get_signal_content, has_damage_signature, label_operating_conditions
from rul.monitoring.series.issue_codes import SeriesIssueCode
from rul.vibration.onset import ALARM_RUN_LENGTH
from rul.vibration.signal_content import SignalContent

REFERENCE_RECORDING_COUNT = 9  # that define a channel's normal level, length and layout
MAX_STARTUP_SNAPSHOT_COUNT = 20  # of featureless noise, after which a rise no longer counts as a start-up
MIN_STARTUP_RMS_RATIO = 3.0  # to the standstill; load alone may double the level
_MIN_LENGTH_FRACTION = 0.95  # of the preceding recordings' length
# Ratios to the RMS of the running machine.
_STANDSTILL_RMS_RATIO = 0.2  # a stopped IMS rig has 0.02
_REDUCED_RMS_RATIO = 0.5
_UNCHANGED_RMS_RATIO = 1.2
_NO_SIGNAL_RMS_RATIO = 0.003  # a healthy bearing is not 50 dB below a damaged one, but the stopped IMS rig is


class _Recording(NamedTuple):
    """One channel at one snapshot."""

    row_index: int
    snapshot: int
    operating_condition: int
    rpm: float
    rms: float
    floor: float  # the RMS of the spectrum's noise floor
    content: int  # a SignalContent
    is_damaged: bool
    is_machine_running: bool  # whether any channel of this snapshot shows a machine
    ratio_to_max: float  # the RMS over the snapshot's highest
    ratio_to_healthy: float  # the RMS over the highest of the channels that show an undamaged machine

    @property
    def is_featureless(self) -> bool:
        return self.content <= SignalContent.NOISE

    @property
    def shows_machine(self) -> bool:
        return self.is_machine_running and not self.is_featureless


@dataclass(frozen=True)
class _Reference:
    """A channel's first recordings of the running machine, at one operating condition."""

    recordings: tuple[_Recording, ...]

    @property
    def rms(self) -> float:
        return median(recording.rms for recording in self.recordings)

    @property
    def is_healthy(self) -> bool:
        """Whether most of the recordings show a running, undamaged machine."""
        healthy_count = sum(recording.shows_machine and not recording.is_damaged for recording in self.recordings)
        return 2 * healthy_count > len(self.recordings)

    def check_recording(self, recording: _Recording, is_comparable: bool) -> SeriesIssueCode | None:
        """Return the reason to reject `recording`. `is_comparable` means the same speed, sample rate and bearing."""
        speed_ratio = recording.rpm / self.recordings[0].rpm
        force_ratio = speed_ratio**2 if speed_ratio < 1 and not is_comparable else 1
        rms_ratio = recording.rms / self.rms / force_ratio
        if rms_ratio < _NO_SIGNAL_RMS_RATIO:
            return SeriesIssueCode.NO_VIBRATION
        is_reliable = is_comparable and self.is_healthy and len(self.recordings) > ALARM_RUN_LENGTH // 2
        if recording.shows_machine and not is_reliable:
            return None
        if rms_ratio < _STANDSTILL_RMS_RATIO:
            return SeriesIssueCode.NO_VIBRATION
        if not recording.is_featureless:
            return None
        showed_machine = [reference.content == SignalContent.MACHINE for reference in self.recordings]
        always_showed_machine = is_comparable and len(showed_machine) >= ALARM_RUN_LENGTH and all(showed_machine)
        max_ratio = _UNCHANGED_RMS_RATIO if always_showed_machine else _REDUCED_RMS_RATIO
        return SeriesIssueCode.ONLY_NOISE if rms_ratio < max_ratio and median_low(showed_machine) else None

    def add_recording(self, recording: _Recording) -> "_Reference":
        """Return the reference after an accepted `recording`. One at a much lower level restarts it."""
        restart_ratio = _REDUCED_RMS_RATIO if recording.shows_machine and not self.is_healthy else _STANDSTILL_RMS_RATIO
        if recording.rms < restart_ratio * self.rms:
            return _Reference((recording,))
        if len(self.recordings) < REFERENCE_RECORDING_COUNT and _REDUCED_RMS_RATIO * recording.rms < self.rms:
            return _Reference((*self.recordings, recording))
        return self


class _StartupDetector:
    """Holds a channel's first recordings for as long as they may turn out to precede the machine's start-up."""

    def __init__(self) -> None:
        self._low_recordings: list[_Recording] = []
        self._high_count = 0
        self._is_decided = False

    def add_recording(self, recording: _Recording) -> list[_Recording]:
        """Return the standstill recordings if `recording` is the start-up: it shows a running, undamaged machine."""
        if self._is_decided:
            return []
        recent = self._low_recordings[-MAX_STARTUP_SNAPSHOT_COUNT:]
        if recent and recording.rms > MIN_STARTUP_RMS_RATIO * median(earlier.rms for earlier in recent):
            self._high_count += 1
            stopped_count = sum(earlier.is_featureless and not earlier.is_machine_running for earlier in recent)
            # A new tone alone is no start-up.
            is_broadband = _REDUCED_RMS_RATIO * recording.floor > median(earlier.floor for earlier in recent)
            if (
                2 * stopped_count > len(recent)
                and is_broadband
                and recording.shows_machine
                and not recording.is_damaged
            ):
                self._is_decided = True
                return self._low_recordings
        else:
            self._low_recordings.append(recording)
        count = len(self._low_recordings) + self._high_count
        contents = [earlier.content for earlier in self._low_recordings[-MAX_STARTUP_SNAPSHOT_COUNT:]]
        is_confirmed = count >= ALARM_RUN_LENGTH and not is_running_state_unconfirmed(contents, count)
        self._is_decided = is_confirmed or self._high_count >= ALARM_RUN_LENGTH - 1  # one more would raise an alarm
        return []


def find_rejected_rows(table: pd.DataFrame, replacements: Mapping[int, Collection[int]]) -> dict[int, DataQualityIssue]:
    """Return the issue of each row to exclude, by its index.

    Args:
        table: The health table, with the columns `samples` and `floor`.
        replacements: For each channel, the snapshots from which it has a new bearing.
    """
    issues = {}
    for channel, history in _build_recording_table(table).groupby(table["channel"]):
        lengths = table.loc[history.index, "samples"]
        # A rolling median, so that a lasting change of length is accepted.
        windows = lengths.groupby(history["operating_condition"]).rolling(REFERENCE_RECORDING_COUNT, min_periods=1)
        median_lengths = windows.quantile(0.5, "higher").droplevel(0)
        expected_lengths = median_lengths[lengths[median_lengths.index] < _MIN_LENGTH_FRACTION * median_lengths]
        for index, fraction in (lengths[expected_lengths.index] / expected_lengths).items():
            code = SeriesIssueCode.TRUNCATED_RECORDING
            issues[index] = DataQualityIssue(code, Severity.CRITICAL, column=int(channel), value=fraction)
        recordings = [_Recording(*values) for values in history.drop(expected_lengths.index).itertuples(name=None)]
        for index, code in _find_standstills(recordings, sorted(replacements.get(channel, ()))).items():
            issues[index] = DataQualityIssue(code, Severity.CRITICAL, column=int(channel))
    return issues


def is_running_state_unconfirmed(contents: Sequence[int], recording_count: int) -> bool:
    """Return True if a channel's `recording_count` recordings, whose latest have `contents`, may show no machine."""
    content = median_low(contents[-MAX_STARTUP_SNAPSHOT_COUNT:])
    return content == SignalContent.HUM or (
        content == SignalContent.NOISE and recording_count < MAX_STARTUP_SNAPSHOT_COUNT
    )


def _build_recording_table(table: pd.DataFrame) -> pd.DataFrame:
    """Return the fields of _Recording as columns."""
    rows = table.assign(
        content=get_signal_content(table),
        is_damaged=has_damage_signature(table),
        operating_condition=label_operating_conditions(table),
    )
    has_machine_content = rows["content"] == SignalContent.MACHINE
    healthy_rms = rows["rms"].where(has_machine_content & ~rows["is_damaged"])
    rows["is_machine_running"] = has_machine_content.groupby(rows["snapshot"]).transform("any")
    rows["ratio_to_max"] = rows["rms"] / rows["rms"].groupby(rows["snapshot"]).transform("max")
    rows["ratio_to_healthy"] = rows["rms"] / healthy_rms.groupby(rows["snapshot"]).transform("max")
    return rows[list(_Recording._fields[1:])]


def _find_standstills(recordings: list[_Recording], replacements: list[int]) -> dict[int, SeriesIssueCode]:
    """Return, by row index, the reason to reject each recording of one channel that shows no running machine."""
    rejections: dict[int, SeriesIssueCode] = {}
    references: dict[int, _Reference] = {}  # by operating condition
    last_reference: _Reference | None = None  # the fallback for a new operating condition or a new bearing
    startup_detector = _StartupDetector()
    for recording in recordings:
        condition = recording.operating_condition
        if replacements and replacements[0] <= recording.snapshot:
            replacements = [snapshot for snapshot in replacements if snapshot > recording.snapshot]
            references = {}
            last_reference = last_reference if last_reference and last_reference.is_healthy else None
            startup_detector = _StartupDetector()
        reference = references.get(condition, last_reference)
        if reference:
            code = reference.check_recording(recording, is_comparable=condition in references)
        else:
            is_low = recording.ratio_to_max < _STANDSTILL_RMS_RATIO or recording.ratio_to_healthy < _REDUCED_RMS_RATIO
            code = SeriesIssueCode.ONLY_NOISE if recording.is_featureless and is_low else None
        if code:
            rejections[recording.row_index] = code
            continue
        if standstills := startup_detector.add_recording(recording):
            rejections |= {standstill.row_index: SeriesIssueCode.NO_VIBRATION for standstill in standstills}
            references = {}
        reference = references.get(condition)
        last_reference = reference.add_recording(recording) if reference else _Reference((recording,))
        references[condition] = last_reference
    return rejections
