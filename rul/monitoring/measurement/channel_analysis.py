"""The diagnosis and the levels of one channel, over all its segments. `rul diagnose` and `rul monitor` share it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from math import nan

import numpy as np

from rul.core.data_quality import DataQualityIssue, Severity
from rul.core.errors import InputError
from rul.sources.recordings.issues import RecordingIssueCode
from rul.sources.recordings.recording import Segment, VibrationChannel, count_samples
from rul.sources.rig import Bearing, Rig
from rul.vibration import indices
from rul.vibration.diagnosis.pipeline import (
    CONDITIONS_BY_SEVERITY,
    MIN_SAMPLE_RATE_HZ,
    MIN_TRAINED_SAMPLE_RATE_HZ,
    Diagnosis,
    diagnose_with_speed,
    diagnose_without_speed,
    supports_order_analysis,
)
from rul.vibration.severity import MIN_ZONE_D_VELOCITY, ZONE_BOUNDARIES_MM_S, VibrationUnit
from rul.vibration.signals import Signal, remove_dc_offset
from rul.vibration.speed import resample_by_angle
from rul.vibration.velocity import BandVelocity, compute_band_velocity

_MIN_SEGMENT_LENGTH = 512  # samples
_MAX_MISSING_FRACTION = 0.001  # of a channel's samples; more could be the peaks of a defect's impacts
_MIN_VELOCITY_COVERAGE = 0.9  # of a channel's duration, in segments that resolve the whole band
# The classifier discounts impacts in the worst sixteenth of a signal, so the last eighth is diagnosed by itself too.
_TAIL_DIVISOR = 8
_MIN_TAIL_REVOLUTIONS = 6
_MIN_TAIL_PROBABILITY = 0.99
_MIN_TAIL_SECONDS = 0.25  # where the speed is unknown
_MAX_BLOCK_COUNT = 16  # of at least one revolution each, whose levels are compared
_DROPOUT_LEVEL = 0.2  # of the running level; as for a stopped machine in `rul monitor`


@dataclass(frozen=True)
class SegmentDiagnosis:
    """The diagnosis of one segment without gaps."""

    signal: Signal  # as recorded, without DC
    order_tracked_signal: Signal  # the same, resampled by angle if the speed varies
    sample_rate: float  # Hz
    shaft_frequency: float | None  # Hz, as stated
    diagnosis: Diagnosis
    uses_speed: bool

    @property
    def severity_key(self) -> tuple[int, float]:
        """The worst sorts last: by condition, and then by the strength of a defect's lines or else by length."""
        diagnosis = self.diagnosis
        tiebreak = diagnosis.evidence[diagnosis.fault].strength if diagnosis.faults else len(self.signal)
        return CONDITIONS_BY_SEVERITY.index(diagnosis.condition), tiebreak


@dataclass(frozen=True)
class ChannelAnalysis:
    """The result of `analyze_channel`."""

    worst: SegmentDiagnosis
    segments: list[SegmentDiagnosis]
    levels: dict[str, float]  # velocity, rms, kurtosis and crest_factor of the whole channel; NaN if not measured
    velocity_lower_bound: float  # mm/s, in the part of the band that was resolved; NaN without a unit
    issues: list[DataQualityIssue]  # without the file's name


def analyze_channel(
    channel: VibrationChannel, bearing: Bearing, rpm: float | None, speed_tolerance: float, require_speed: bool
) -> ChannelAnalysis:
    """Diagnose each segment of `channel`, and the end of the last one.

    Args:
        channel: The channel.
        bearing: The bearing under it.
        rpm: The recording's speed, or None if it is unknown.
        speed_tolerance: The fraction by which `rpm` may be off.
        require_speed: If false, a segment that is too short for order analysis is diagnosed without its speed,
            unless `bearing` has a geometry.

    Raises:
        InputError: No segment can be diagnosed.
    """
    if not channel.segments:
        raise InputError("All samples are missing or constant.")
    diagnose = partial(
        _diagnose_segment, bearing=bearing, rpm=rpm, speed_tolerance=speed_tolerance, require_speed=require_speed
    )
    diagnosed: list[SegmentDiagnosis] = []
    skipped: list[tuple[Segment, InputError]] = []
    for segment in channel.segments:
        try:
            diagnosed.append(diagnose(segment))
        except InputError as error:
            skipped.append((segment, error))
    if not diagnosed:
        raise max(skipped, key=lambda pair: len(pair[0].samples))[1]
    worst = max(diagnosed, key=lambda result: result.severity_key)
    if worst.diagnosis.condition != "defect":
        late_findings = _iter_late_findings(channel.segments[-1], diagnosed[-1].shaft_frequency, diagnose)
        worst = max([worst, *late_findings], key=lambda result: result.severity_key[0])

    signal = diagnosed[0].signal if len(diagnosed) == 1 else np.concatenate([result.signal for result in diagnosed])
    velocity = _compute_velocity(diagnosed, channel.unit) if channel.unit else BandVelocity(nan, False)
    levels = {
        "velocity": velocity.rms if velocity.covers_band else nan,
        "rms": indices.root_mean_square(signal),
        "kurtosis": indices.kurtosis(signal),
        "crest_factor": indices.crest_factor(signal),
    }
    unused_count = channel.missing_count + count_samples(segment for segment, _ in skipped)
    issues = _check_samples(channel, unused_count, min(result.sample_rate for result in diagnosed))
    if worst.diagnosis.condition == "normal" and _has_final_dropout(diagnosed):
        issues.append(DataQualityIssue(RecordingIssueCode.SIGNAL_DROPOUT, Severity.CRITICAL, None, channel.number))
    return ChannelAnalysis(worst, diagnosed, levels, velocity.rms, issues)


def check_velocity(velocity: float, rig: Rig) -> list[DataQualityIssue]:
    """Report a `velocity` (mm/s) that is NaN or, if `rig` has no limit, is in zone C (info) or D of some class."""
    if np.isnan(velocity):
        return [DataQualityIssue(RecordingIssueCode.VELOCITY_NOT_MEASURED, Severity.CRITICAL)]
    if rig.has_velocity_limit or not ZONE_BOUNDARIES_MM_S["small"][1] < velocity <= rig.alarm_thresholds["velocity"]:
        return []
    severity = Severity.CRITICAL if velocity > MIN_ZONE_D_VELOCITY else Severity.INFO
    return [DataQualityIssue(RecordingIssueCode.MACHINE_CLASS_REQUIRED, severity, value=velocity)]


def _diagnose_segment(
    segment: Segment, bearing: Bearing, rpm: float | None, speed_tolerance: float, require_speed: bool
) -> SegmentDiagnosis:
    signal = remove_dc_offset(segment.samples, _MIN_SEGMENT_LENGTH)
    sample_rate = segment.sample_rate
    mean_rpm = rpm if segment.speeds is None else float(segment.speeds.mean())
    shaft_frequency = None if mean_rpm is None else mean_rpm * bearing.shaft_ratio / 60
    orders = bearing.compute_fault_orders()
    if shaft_frequency is None or not (
        require_speed
        or orders
        or (shaft_frequency and supports_order_analysis(len(signal), sample_rate, shaft_frequency))
    ):
        diagnosis = diagnose_without_speed(signal, sample_rate)
        return SegmentDiagnosis(signal, signal, sample_rate, shaft_frequency, diagnosis, uses_speed=False)
    tracked = signal if segment.speeds is None else resample_by_angle(signal, segment.speeds)
    diagnosis = diagnose_with_speed(tracked, sample_rate, shaft_frequency, orders, speed_tolerance)
    return SegmentDiagnosis(signal, tracked, sample_rate, shaft_frequency, diagnosis, uses_speed=True)


def _iter_late_findings(
    segment: Segment, shaft_frequency: float | None, diagnose: Callable[[Segment], SegmentDiagnosis]
) -> Iterator[SegmentDiagnosis]:
    """Diagnose ever shorter ends of `segment`, so that a late defect fills much of one.

    Each test raises the probability of a false alarm. So a finding counts only if it is nearly certain, and if an
    equally long start of the segment has none.
    """

    def diagnose_rows(rows: slice) -> SegmentDiagnosis:
        speeds = None if segment.speeds is None else segment.speeds[rows]
        return diagnose(replace(segment, samples=segment.samples[rows], speeds=speeds))

    min_duration = _MIN_TAIL_REVOLUTIONS / shaft_frequency if shaft_frequency else _MIN_TAIL_SECONDS
    min_length = max(round(min_duration * segment.sample_rate), _MIN_SEGMENT_LENGTH)
    length = len(segment.samples)
    if length < _TAIL_DIVISOR * min_length:
        return
    while length > min_length:
        length = max(length // _TAIL_DIVISOR, min_length)
        with suppress(InputError):  # these samples were diagnosed with their segment, or reported with it
            tail = diagnose_rows(slice(-length, None))
            is_certain = tail.diagnosis.probability >= _MIN_TAIL_PROBABILITY
            if is_certain and diagnose_rows(slice(length)).diagnosis.condition in ("normal", "unknown"):
                yield tail


def _compute_velocity(segments: Sequence[SegmentDiagnosis], unit: VibrationUnit) -> BandVelocity:
    """Return the RMS over all segments, each weighted by its duration."""
    velocities = [
        compute_band_velocity(result.signal, result.sample_rate, unit, result.shaft_frequency) for result in segments
    ]
    durations = [len(result.signal) / result.sample_rate for result in segments]
    mean_square = np.average([velocity.rms**2 for velocity in velocities], weights=durations)
    coverage = np.average([velocity.covers_band for velocity in velocities], weights=durations)
    return BandVelocity(float(np.sqrt(mean_square)), bool(coverage >= _MIN_VELOCITY_COVERAGE))


def _has_final_dropout(segments: Sequence[SegmentDiagnosis]) -> bool:
    """Whether the last block's level is far below the third highest, so that one burst is no reference."""
    signal = np.concatenate([result.order_tracked_signal for result in segments])
    block_seconds = 1 / segments[-1].shaft_frequency if segments[-1].shaft_frequency else _MIN_TAIL_SECONDS
    block_count = min(_MAX_BLOCK_COUNT, int(len(signal) / segments[-1].sample_rate / block_seconds))
    if block_count < 4:
        return False
    levels = signal[len(signal) % block_count :].reshape(block_count, -1).std(axis=1)
    return bool(levels[-1] < _DROPOUT_LEVEL * np.sort(levels)[-3])


def _check_samples(channel: VibrationChannel, unused_count: int, min_sample_rate: float) -> list[DataQualityIssue]:
    issues = []
    if unused_count:
        severity = Severity.CRITICAL if unused_count > _MAX_MISSING_FRACTION * channel.sample_count else Severity.INFO
        count_text = f"{min(unused_count, channel.sample_count):,} of {channel.sample_count:,}"
        issues.append(DataQualityIssue(RecordingIssueCode.MISSING_SAMPLES, severity, None, channel.number, count_text))
    if min_sample_rate < MIN_TRAINED_SAMPLE_RATE_HZ:
        severity = Severity.CRITICAL if min_sample_rate < MIN_SAMPLE_RATE_HZ else Severity.INFO
        code = RecordingIssueCode.LOW_SAMPLE_RATE
        issues.append(DataQualityIssue(code, severity, None, channel.number, min_sample_rate))
    return issues
