"""Application of a rig to a file's content: channel selection, units, sample rates and shaft speeds."""

import re
from collections.abc import Sequence
from dataclasses import replace
from math import isnan

import numpy as np

from rul.core.data_quality import DataQualityIssue, Severity
from rul.core.errors import InputError
from rul.sources.recordings.issues import RecordingIssueCode
from rul.sources.recordings.recording import (
    FileContent,
    Quantity,
    Recording,
    Segment,
    StoredChannel,
    VibrationChannel,
    get_longest_segment,
)
from rul.sources.recordings.segments import interpolate_missing, split_at_gaps
from rul.sources.recordings.signal_units import resolve_unit
from rul.sources.rig import Rig
from rul.vibration.signals import Signal
from rul.vibration.speed import compute_pulse_rate, compute_tachometer_speeds

_TACHOMETER_NAME = re.compile(r"tach|speed|rpm|key|pulse|trig|encoder", re.IGNORECASE)
_MIN_DUTY_CYCLE_ASYMMETRY = 0.2  # distance from 0.5, which is the duty cycle of a saturated accelerometer


def build_recording(content: FileContent, file_name: str, rig: Rig, rpm: float | None) -> Recording:
    """Apply `rig` to a file's content. `rpm` takes precedence over the file's speed, but not over a tachometer."""
    content = _apply_sample_rate(content, rig)
    names = tuple(channel.name for channel in content.channels)
    rpm, speed_segments = _resolve_speed(content, rig, rpm)
    sensitivities = rig.get_sensitivities(names) if rig.sensitivity else (None,) * len(names)
    issues = list(content.issues)
    channels = []
    for number in rig.select_channels(names):
        stored = content.channels[number - 1]
        if stored.quantity is not Quantity.VIBRATION and not rig.channels:
            issues.append(_report_non_vibration(stored, number, rpm, rig))
            continue
        _require_sample_rate(stored)
        channels.append(_prepare_channel(stored, number, speed_segments, sensitivities[number - 1], rig))
        if len(stored.segments) > 1:
            code = RecordingIssueCode.SEGMENTED_SIGNAL
            issues.append(DataQualityIssue(code, Severity.INFO, column=number, value=len(stored.segments)))
    if not channels:
        raise InputError(
            f"The file has no vibration channel. To diagnose one of {', '.join(names)}, list it in rig.channels."
        )
    non_vibration_numbers = {
        number for number, stored in enumerate(content.channels, 1) if stored.quantity is not Quantity.VIBRATION
    }
    non_vibration_numbers -= {channel.number for channel in channels}
    issues = [replace(issue, unit=file_name) for issue in issues]
    return Recording(names, tuple(channels), frozenset(non_vibration_numbers), rpm, tuple(issues))


def _apply_sample_rate(content: FileContent, rig: Rig) -> FileContent:
    """Use `rig.sample_rate` where the file states no rate, or states the same with a rounded step."""
    rig_rate = rig.sample_rate
    if not rig_rate:
        return content
    rounded_step = round(1 / rig_rate, 6)

    def apply_to_channel(channel: StoredChannel) -> StoredChannel:
        segments = []
        for segment in channel.segments:
            is_rounded = rounded_step in content.rounded_steps and round(1 / segment.sample_rate, 6) == rounded_step
            is_replaced = is_rounded or isnan(segment.sample_rate)
            segments.append(replace(segment, sample_rate=rig_rate) if is_replaced else segment)
        return replace(channel, segments=tuple(segments))

    speed_channel = content.speed_channel and apply_to_channel(content.speed_channel)
    return replace(content, channels=tuple(map(apply_to_channel, content.channels)), speed_channel=speed_channel)


def _require_sample_rate(channel: StoredChannel) -> None:
    if any(isnan(segment.sample_rate) for segment in channel.segments):
        raise InputError(
            f'The file does not state the sample rate of "{channel.name}". Give it in Hz with rig.sample_rate=...'
        )


def _resolve_speed(content: FileContent, rig: Rig, stated_rpm: float | None) -> tuple[float | None, Sequence[Segment]]:
    """Return the recording's speed in rpm, and segments of the rpm at each sample if the file has a speed profile."""
    if number := rig.find_tachometer_number(tuple(channel.name for channel in content.channels)):
        tachometer = content.channels[number - 1]
        _require_sample_rate(tachometer)
        segments = []
        for segment in tachometer.segments:
            pulses = interpolate_missing(segment.samples)
            segments.append(
                replace(
                    segment, samples=60 * compute_tachometer_speeds(pulses, segment.sample_rate, rig.pulses_per_turn)
                )
            )
        return float(np.concatenate([segment.samples for segment in segments]).mean()), segments
    candidates = (stated_rpm, content.rpm, rig.rpm)
    rpm = next((candidate for candidate in candidates if candidate is not None), None)
    if not (content.speed_channel and rpm and content.rpm):
        return rpm, ()
    scale = rpm / content.rpm  # keep the column's profile, at the speed that takes precedence
    return rpm, [
        replace(segment, samples=scale * np.abs(segment.samples)) for segment in content.speed_channel.segments
    ]


def _report_non_vibration(channel: StoredChannel, number: int, rpm: float | None, rig: Rig) -> DataQualityIssue:
    """A pulse channel is critical unless its name or rate identifies a tachometer: it may be a saturated sensor."""
    if channel.quantity is not Quantity.PULSES:
        return DataQualityIssue(RecordingIssueCode.NOT_VIBRATION, Severity.INFO, column=number, value=channel.name)
    segment = get_longest_segment(channel.segments)
    pulses_per_minute = 60 * segment.sample_rate * compute_pulse_rate(interpolate_missing(segment.samples))
    is_once_per_revolution = rpm and abs(pulses_per_minute / rig.pulses_per_turn / rpm - 1) <= rig.speed_tolerance
    is_asymmetric = abs(np.mean(segment.samples > np.nanmean(segment.samples)) - 0.5) > _MIN_DUTY_CYCLE_ASYMMETRY
    is_tachometer = _TACHOMETER_NAME.search(channel.name) or (is_once_per_revolution and is_asymmetric)
    severity = Severity.INFO if is_tachometer else Severity.CRITICAL
    identifier = channel.name if channel.name.isidentifier() else number
    return DataQualityIssue(RecordingIssueCode.PULSE_CHANNEL, severity, column=number, value=identifier)


def _prepare_channel(
    stored: StoredChannel, number: int, speed_segments: Sequence[Segment], sensitivity: float | None, rig: Rig
) -> VibrationChannel:
    unit, divisor = resolve_unit(stored.name, stored.unit_label, rig.unit, sensitivity)
    if rig.requires_file_unit and not unit:
        option = "machine_class" if rig.machine_class else "velocity_alarm"
        raise InputError(
            f'The file states no unit of acceleration or velocity for "{stored.name}". rig.{option} requires that '
            "unit, which is never guessed. Give rig.unit, such as rig.unit=g."
        )
    segments = list(stored.segments)
    if divisor != 1:
        segments = [replace(segment, samples=segment.samples / divisor) for segment in segments]
    if speed_segments:
        segments = _attach_speeds(segments, speed_segments)
    contiguous, missing_count = split_at_gaps(segments)
    return VibrationChannel(number, tuple(contiguous), unit, stored.sample_count, missing_count)


def _attach_speeds(segments: Sequence[Segment], speed_segments: Sequence[Segment]) -> list[Segment]:
    """Interpolate the speed at each sample. Without a sample rate, the speeds span the same time as the samples."""
    times = _compute_sample_times(segments)
    speeds = np.concatenate([segment.samples for segment in speed_segments])
    speed_times = np.concatenate(_compute_sample_times(speed_segments))
    if np.isnan(speed_times).any():
        speed_times = np.linspace(0, sum(segment.pause + segment.duration for segment in segments), len(speeds), False)
    speeds = interpolate_missing(speeds)
    return [
        replace(segment, speeds=np.interp(sample_times, speed_times, speeds))
        for segment, sample_times in zip(segments, times, strict=True)
    ]


def _compute_sample_times(segments: Sequence[Segment]) -> list[Signal]:
    """Return the time of each sample of each segment, in seconds from the start of the recording."""
    end_times = np.cumsum([segment.pause + segment.duration for segment in segments])
    return [
        end_time - segment.duration + np.arange(len(segment.samples)) / segment.sample_rate
        for segment, end_time in zip(segments, end_times, strict=True)
    ]
