"""The measurements of one file from which the health table is built. They depend on no other file."""

from dataclasses import dataclass, field, replace
from math import nan
from pathlib import Path

import numpy as np

from rul.core.data_quality import DataQualityIssue, Severity
from rul.core.errors import InputError
from rul.monitoring.measurement.channel_analysis import ChannelAnalysis, analyze_channel
from rul.sources.recordings.issues import RecordingIssueCode
from rul.sources.recordings.reader import read_recording
from rul.sources.rig import Bearing, Rig
from rul.vibration import indices
from rul.vibration.deconvolution.convolution import DEFAULT_FILTER_LENGTH, compute_autocorrelation
from rul.vibration.deconvolution.cyclostationary import oacycbd
from rul.vibration.diagnosis.pipeline import CONDITIONS, compute_search_range
from rul.vibration.geometry import FAULT_LOCATIONS
from rul.vibration.severity import MIN_ZONE_D_VELOCITY
from rul.vibration.signal_content import classify_signal_content
from rul.vibration.spectrum import BAND_EDGES_HZ, compute_amplitude_spectrum, compute_band_rms

MEASUREMENT_VERSION = 8  # increment whenever a measurement changes, to invalidate cached results
FAULT_NAMES = ("none", *FAULT_LOCATIONS)
CHANNEL_DTYPE = np.dtype(
    [
        ("channel", "i4"),
        ("samples", "i8"),
        ("fault", "i1"),  # index into FAULT_NAMES; -1 without a bearing geometry
        ("condition", "i1"),  # index into CONDITIONS
        ("content", "i1"),  # a SignalContent
        *((name, "f8") for name in ("sample_rate", "rpm", "found_rpm", "rms", "floor", "kurtosis", "crest_factor")),
        *((name, "f8") for name in ("velocity", "relative_peak_index", "cyclic_frequency", "kappa", *FAULT_LOCATIONS)),
        ("filter", "f8", DEFAULT_FILTER_LENGTH),
        ("autocorrelation", "f8", DEFAULT_FILTER_LENGTH),
        ("band_rms", "f4", len(BAND_EDGES_HZ) - 1),
    ]
)
_SHAFT_HARMONIC_TOLERANCE = 0.025  # relative; with more, most lines would count as shaft harmonics


@dataclass(frozen=True)
class FileMeasurement:
    """The cacheable result of `measure_file`."""

    rows: bytes = b""  # an array of CHANNEL_DTYPE, for the usable channels
    channel_names: tuple[str, ...] = ()  # of all channels of the file
    issues: list[DataQualityIssue] = field(default_factory=list)  # `column` is the channel number, or None for all


def measure_file(path: Path, rig: Rig, rpm: float | None) -> FileMeasurement:
    """Measure each vibration channel of `path`. `rpm` is its speed from `rig.speeds`, or None."""
    try:
        recording = read_recording(path, rig, rpm)
        bearings = rig.get_channel_bearings(recording.channel_names, recording.non_vibration_numbers)
    except InputError as error:
        issue = DataQualityIssue(RecordingIssueCode.UNREADABLE_FILE, Severity.CRITICAL, path.name, value=str(error))
        return FileMeasurement(issues=[issue])
    if recording.rpm == 0:
        issue = DataQualityIssue(RecordingIssueCode.MACHINE_STOPPED, Severity.INFO, path.name)
        return FileMeasurement(channel_names=recording.channel_names, issues=[issue])
    rows = []
    issues = list(recording.issues)
    for channel in recording.channels:
        bearing = bearings[channel.number - 1]
        try:
            analysis = analyze_channel(channel, bearing, recording.rpm, rig.speed_tolerance, require_speed=False)
            values = _measure_channel(analysis, bearing)
        except InputError as error:
            code = RecordingIssueCode.UNUSABLE_CHANNEL
            issues.append(DataQualityIssue(code, Severity.CRITICAL, None, channel.number, str(error)))
            continue
        values |= {"channel": channel.number, "samples": channel.sample_count, "rpm": recording.rpm or nan}
        rows.append(tuple(values.get(name, nan) for name in CHANNEL_DTYPE.names or ()))
        issues += analysis.issues
        if channel.unit and np.isnan(analysis.levels["velocity"]):
            issues += _report_unmeasured_velocity(channel.number, analysis.velocity_lower_bound)
    issues = [replace(issue, unit=path.name) for issue in issues]
    return FileMeasurement(np.array(rows, CHANNEL_DTYPE).tobytes(), recording.channel_names, issues)


def _report_unmeasured_velocity(number: int, lower_bound: float) -> list[DataQualityIssue]:
    """The severities depend on no limit of the rig, since cached results are shared between limits."""
    issues = [DataQualityIssue(RecordingIssueCode.VELOCITY_NOT_MEASURED, Severity.INFO, None, number)]
    if lower_bound > MIN_ZONE_D_VELOCITY:
        code = RecordingIssueCode.HIGH_VELOCITY_BOUND
        issues.append(DataQualityIssue(code, Severity.CRITICAL, None, number, lower_bound))
    return issues


def _measure_channel(analysis: ChannelAnalysis, bearing: Bearing) -> dict[str, object]:
    """Return fields of CHANNEL_DTYPE: the levels of the whole channel, and all else of its worst segment."""
    segment = analysis.worst
    signal = segment.signal
    sample_rate = segment.sample_rate
    shaft_frequency = segment.shaft_frequency
    diagnosis = segment.diagnosis
    orders = bearing.compute_fault_orders()
    search = compute_search_range(shaft_frequency, orders) if shaft_frequency and orders else None
    deconvolution = oacycbd(signal, sample_rate, search=search)
    peak_index = indices.peak_health_index(deconvolution.signal)
    content, floor = classify_signal_content(signal, sample_rate, shaft_frequency, _SHAFT_HARMONIC_TOLERANCE)
    return {
        **analysis.levels,
        **{fault: evidence.strength for fault, evidence in diagnosis.evidence.items()},
        "fault": FAULT_NAMES.index(diagnosis.fault) if diagnosis.evidence else -1,
        "condition": CONDITIONS.index(diagnosis.condition),
        "found_rpm": 60 * diagnosis.shaft_frequency if segment.uses_speed and diagnosis.speed_found else nan,
        "band_rms": compute_band_rms(compute_amplitude_spectrum(signal, sample_rate), BAND_EDGES_HZ),
        "sample_rate": sample_rate,
        "content": content,
        "floor": floor,
        "relative_peak_index": peak_index / indices.compute_gaussian_peak_index(deconvolution.signal),
        "cyclic_frequency": deconvolution.cyclic_frequency,
        "kappa": deconvolution.kappa,
        "filter": deconvolution.filter,
        "autocorrelation": compute_autocorrelation(signal, DEFAULT_FILTER_LENGTH),
    }
