"""Diagnosis of every channel of one recording, for `rul diagnose`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from rul.core.data_quality import DataQualityIssue, Severity, has_critical_issue
from rul.core.errors import InputError
from rul.monitoring.measurement.channel_analysis import (
    ChannelAnalysis,
    SegmentDiagnosis,
    analyze_channel,
    check_velocity,
)
from rul.sources.recordings.issues import RecordingIssueCode
from rul.sources.recordings.reader import read_recording
from rul.sources.recordings.recording import Recording, VibrationChannel
from rul.sources.recordings.speed_table import SpeedTable
from rul.sources.rig import Bearing, Rig
from rul.vibration.deconvolution.cyclostationary import Deconvolution, oacycbd
from rul.vibration.deconvolution.filter_length import best_filter_length
from rul.vibration.diagnosis.pipeline import CONDITIONS_BY_SEVERITY, Condition, Diagnosis, compute_search_range
from rul.vibration.envelope import Spectrum
from rul.vibration.severity import ZONE_BOUNDARIES_MM_S, VibrationUnit, convert_to_velocity_spectrum, get_severity_zone
from rul.vibration.signal_content import SignalContent, classify_signal_content
from rul.vibration.signals import Signal
from rul.vibration.spectrum import SpectralLine, compute_amplitude_spectrum, find_spectral_lines

_ESTIMATED_SPEED_TOLERANCE = 0.01  # the maximum relative error of a speed that was estimated from the signal
_MIN_REVOLUTION_COUNT = 20  # with fewer, only severe damage is detectable
_SETTING_TOLERANCE = 0.005  # relative; smaller differences of the sample rate or the speed are not reported


@dataclass(frozen=True)
class ChannelInspection:
    """The signal, the diagnosis and the spectrum are those of the worst segment, and the levels those of all."""

    number: int
    bearing_name: str
    bearing_settings: Bearing
    unit: VibrationUnit | None
    sample_rate: float  # Hz
    duration: float  # seconds, of all diagnosed segments
    order_tracked_signal: Signal  # without DC, and resampled by angle if the speed varies
    diagnosis: Diagnosis
    spectrum: Spectrum  # of the velocity if the unit is known, and else as recorded
    lines: list[SpectralLine]
    levels: dict[str, float]  # of each key of LIMIT_MEASURE_LABELS; NaN if not measured
    zone: str | None
    exceeded_limits: dict[str, tuple[float, float]]  # the level, or its lower bound, and the limit that it is above
    issues: list[DataQualityIssue]  # of this channel, and of the whole file

    @property
    def condition(self) -> Condition:
        """A finding comes first. Without one, a critical issue makes the condition `unknown`."""
        if self.diagnosis.condition in ("abnormal", "defect"):
            return self.diagnosis.condition
        if self.exceeded_limits:
            return "abnormal"
        return "unknown" if has_critical_issue(self.issues) else self.diagnosis.condition

    @property
    def severity_key(self) -> tuple[int, float]:
        """The worst sorts last. Of two defects, the one with the stronger lines is nearer its source."""
        diagnosis = self.diagnosis
        excess = max((level / limit for level, limit in self.exceeded_limits.values()), default=0)
        tiebreak = (
            diagnosis.evidence[diagnosis.fault].strength if diagnosis.faults else max(diagnosis.probability, excess)
        )
        return CONDITIONS_BY_SEVERITY.index(self.condition), tiebreak


@dataclass(frozen=True)
class FileInspection:
    """The diagnosis of one recording."""

    path: Path
    name: str  # the file's, with its subdirectory if the input is a directory
    rpm: float  # as stated
    channels: list[ChannelInspection]
    issues: list[DataQualityIssue]
    settings_notes: list[str]  # on the settings that were used

    @property
    def worst_channel(self) -> ChannelInspection:
        return max(self.channels, key=lambda channel: channel.severity_key)

    @property
    def condition(self) -> Condition:
        condition = self.worst_channel.condition
        return "unknown" if condition == "normal" and has_critical_issue(self.issues) else condition

    @property
    def severity_key(self) -> tuple[int, float]:
        return CONDITIONS_BY_SEVERITY.index(self.condition), self.worst_channel.severity_key[1]

    @property
    def exclusions(self) -> list[DataQualityIssue]:
        """The issues of the channels that may be vibration, but were not diagnosed."""
        diagnosed = {None, *(channel.number for channel in self.channels)}
        return [issue for issue in self.issues if issue.is_critical and issue.column not in diagnosed]

    @property
    def notes(self) -> list[str]:
        return [*map(self.describe_issue, self.issues), *self.settings_notes]

    def describe_issue(self, issue: DataQualityIssue) -> str:
        """Return the message of one of `issues`, after the number of its channel."""
        if issue.column is None:
            return issue.message
        return f"Channel {issue.column}{' was left out.' if issue in self.exclusions else ':'} {issue.message}"

    def deconvolve_worst_channel(self, filter_length: int | Literal["auto"]) -> Deconvolution:
        """Return OACYCBD of the worst channel with `filter_length` taps, searching only near a diagnosed fault."""
        channel = self.worst_channel
        signal = channel.order_tracked_signal
        diagnosis = channel.diagnosis
        search = compute_search_range(diagnosis.shaft_frequency, channel.bearing_settings.compute_fault_orders())
        frequency = next(
            (comb.frequency for comb in (diagnosis.leading, *diagnosis.repeats) if comb),
            diagnosis.shaft_frequency,
        )
        if diagnosis.faults:
            bin_width = channel.sample_rate / len(signal)
            search = (0.98 * frequency - bin_width, max(1.02 * frequency + bin_width, 8 * bin_width))
        if filter_length == "auto":
            filter_length = best_filter_length(signal, channel.sample_rate, frequency)
        return oacycbd(signal, channel.sample_rate, filter_length, search=search)


def inspect_recording(path: Path, rig: Rig) -> FileInspection:
    """Diagnose the file at `path`, recorded on `rig`. An InputError names the file."""
    speeds = SpeedTable(rig.speeds)
    speeds.check_coverage([path])
    try:
        return inspect_file(path, path.name, rig, speeds.get_rpm(path))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def inspect_file(path: Path, name: str, rig: Rig, rpm: float | None) -> FileInspection:
    """Diagnose each channel of `path`. `name` identifies it in the issues, and `rpm` is its speed from a table.

    Raises:
        InputError: The file or its speed is unusable, or no channel can be diagnosed.
    """
    recording = read_recording(path, rig, rpm)
    if not recording.rpm:
        raise InputError(
            "Its shaft speed is 0." if recording.rpm == 0 else "Its shaft speed is unknown. Give it with rig.rpm=..."
        )
    bearing_names = rig.get_bearing_names(recording.channel_names, recording.non_vibration_numbers)
    bearings = rig.get_channel_bearings(recording.channel_names, recording.non_vibration_numbers)
    channels = []
    issues = list(recording.issues)
    for source in recording.channels:
        index = source.number - 1
        try:
            channel = _inspect_channel(source, bearing_names[index], bearings[index], recording.rpm, rig)
        except InputError as error:
            code = RecordingIssueCode.UNUSABLE_CHANNEL
            issues.append(DataQualityIssue(code, Severity.CRITICAL, None, source.number, str(error)))
            continue
        issues += channel.issues
        reader_issues = [issue for issue in recording.issues if issue.column in (None, source.number)]
        channels.append(replace(channel, issues=reader_issues + channel.issues))
    if not channels:
        raise InputError(
            next(str(issue.value) for issue in issues if issue.code is RecordingIssueCode.UNUSABLE_CHANNEL)
        )
    issues = [replace(issue, unit=name) for issue in issues]
    return FileInspection(path, name, recording.rpm, channels, issues, _build_settings_notes(recording, rig, channels))


def summarize_channel(channel: ChannelInspection) -> dict[str, object]:
    """Return the channel's row in a table, without the levels that were not measured."""
    diagnosis = channel.diagnosis
    return {
        "channel": channel.number,
        "bearing": channel.bearing_name,
        "condition": channel.condition,
        "fault": diagnosis.fault,
        "lines_db": diagnosis.leading.strength if diagnosis.leading else np.nan,
    } | {name: value for name, value in (channel.levels | {"zone": channel.zone}).items() if pd.notna(value)}


def _inspect_channel(
    source: VibrationChannel, bearing_name: str, bearing: Bearing, rpm: float, rig: Rig
) -> ChannelInspection:
    analysis = analyze_channel(source, bearing, rpm, rig.speed_tolerance, require_speed=True)
    worst = analysis.worst
    diagnosis = worst.diagnosis
    levels = {measure: analysis.levels[measure] for measure in ("velocity", "rms", "kurtosis")}
    lower_bounds = levels | {"velocity": analysis.velocity_lower_bound}
    exceeded_limits = {
        measure: (lower_bounds[measure], limit)
        for measure, limit in rig.alarm_thresholds.items()
        if lower_bounds[measure] > limit
    }
    channel_issues = [*_check_signal_content(analysis, rig.speed_tolerance)] if diagnosis.condition == "normal" else []
    channel_issues += check_velocity(levels["velocity"], rig) if source.unit else []
    spectrum = compute_amplitude_spectrum(worst.order_tracked_signal, worst.sample_rate)
    spectrum = convert_to_velocity_spectrum(spectrum, source.unit) if source.unit else spectrum
    tolerance = _ESTIMATED_SPEED_TOLERANCE if diagnosis.speed_found else rig.speed_tolerance
    lines = find_spectral_lines(spectrum, diagnosis.shaft_frequency, tolerance, bearing.teeth)
    if levels["velocity"] < ZONE_BOUNDARIES_MM_S[rig.machine_class or "small"][0]:  # zone A
        lines = [replace(line, sign="") for line in lines]
    durations = [len(segment.signal) / segment.sample_rate for segment in analysis.segments]
    if (revolution_count := max(durations) * diagnosis.shaft_frequency) < _MIN_REVOLUTION_COUNT:
        channel_issues.append(
            DataQualityIssue(RecordingIssueCode.SHORT_RECORDING, Severity.INFO, value=revolution_count)
        )
    return ChannelInspection(
        number=source.number,
        bearing_name=bearing_name,
        bearing_settings=bearing,
        unit=source.unit,
        sample_rate=worst.sample_rate,
        duration=sum(durations),
        order_tracked_signal=worst.order_tracked_signal,
        diagnosis=diagnosis,
        spectrum=spectrum,
        lines=lines,
        levels=levels,
        zone=get_severity_zone(levels["velocity"], rig.machine_class),
        exceeded_limits=exceeded_limits,
        issues=analysis.issues + [replace(issue, column=source.number) for issue in channel_issues],
    )


def _check_signal_content(analysis: ChannelAnalysis, speed_tolerance: float) -> Iterator[DataQualityIssue]:
    """A signal without a finding is only `normal` if it shows a running machine."""

    def classify_segment(segment: SegmentDiagnosis) -> SignalContent:
        return classify_signal_content(
            segment.order_tracked_signal, segment.sample_rate, segment.shaft_frequency, speed_tolerance
        )[0]

    contents = [classify_segment(segment) for segment in analysis.segments]
    if max(contents) == SignalContent.HUM:
        raise InputError("It holds only mains hum or quantization noise, as from a dead sensor or a stopped machine.")
    if contents[-1] <= SignalContent.NOISE:
        yield DataQualityIssue(RecordingIssueCode.NO_MACHINE_SIGNAL, Severity.CRITICAL)


def _build_settings_notes(recording: Recording, rig: Rig, channels: list[ChannelInspection]) -> list[str]:
    overridden = [("Hz", rate, rig.sample_rate) for rate in sorted({channel.sample_rate for channel in channels})]
    notes = [
        f"The recording's own {used:g} {unit} was used, not the rig's {configured:g}."
        for unit, used, configured in [*overridden, ("rpm", recording.rpm, rig.rpm)]
        if used and configured and abs(used / configured - 1) > _SETTING_TOLERANCE
    ]
    segments = [segment for channel in recording.channels for segment in channel.segments]
    extremes = np.array(
        [(segment.speeds.min(), segment.speeds.max()) for segment in segments if segment.speeds is not None]
    )
    if extremes.size and np.ptp(extremes) > _SETTING_TOLERANCE * extremes.mean():
        notes.append(
            f"The speed ranges from {extremes.min():,.0f} to {extremes.max():,.0f} rpm, so the signal was resampled by "
            "angle. Frequencies are those at the mean speed."
        )
    if not all(channel.bearing_settings.compute_fault_orders() for channel in channels):
        notes.append(
            "No fault location can be determined without the bearing's geometry: rig.rollers, rig.roller_diameter and "
            "rig.pitch_diameter."
        )
    return notes
