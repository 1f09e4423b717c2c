"""The report of `rul diagnose`."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rul.core.data_quality import DataQualityIssue
from rul.monitoring.health_table import LIMIT_MEASURE_LABELS
from rul.monitoring.measurement.directory_inspection import DirectoryInspection
from rul.monitoring.measurement.inspection import ChannelInspection, FileInspection, summarize_channel
from rul.reports.bearing.spectra import FAULT_COLORS, build_spectra_section, format_fault_name
from rul.reports.page import Banner, Block, Card, Page, Section
from rul.reports.style import BLUE, GRAY, TEXT_COLOR, create_panels, use_report_style
from rul.sources.datasets.simulated_bearing import is_simulated
from rul.vibration.deconvolution.cyclostationary import Deconvolution
from rul.vibration.diagnosis.evidence import NOTABLE_STRENGTH_DB
from rul.vibration.diagnosis.features import HARMONIC_COUNT
from rul.vibration.diagnosis.pipeline import CONDITIONS_BY_SEVERITY, Condition, Diagnosis
from rul.vibration.envelope import envelope_spectrum
from rul.vibration.indices import kurtosis
from rul.vibration.severity import ZONE_DESCRIPTIONS
from rul.vibration.signals import Signal

_TONE_BY_CONDITION = {"normal": "good", "unknown": "warn", "abnormal": "warn", "defect": "bad"}
_TONE_BY_ZONE = {"C": "warn", "D": "bad"}
_PLOTTED_REVOLUTION_COUNT = 8  # few enough to show the single impacts
_DEFAULT_FAULT_ORDER = 8  # sets the frequency axis if the bearing's geometry is unknown


def describe_finding(inspection: FileInspection, directory: DirectoryInspection | None = None) -> str:
    """Return the reason for the condition of `inspection`, or of `directory`, whose worst recording it is."""
    channel = inspection.worst_channel
    diagnosis = channel.diagnosis
    location = f" ({channel.bearing_name}, channel {channel.number})" if len(inspection.channels) > 1 else ""
    sentences = _describe_abnormality(diagnosis, location) if diagnosis.condition in ("abnormal", "defect") else []
    for measure, (level, limit) in channel.exceeded_limits.items():
        qualifier = "at least " if np.isnan(channel.levels[measure]) else ""
        label = LIMIT_MEASURE_LABELS[measure]
        sentences.append(f"The {label}{location} is {qualifier}{level:.3g}, above its limit of {limit:g}.")
    critical_issues = [issue for issue in (directory or inspection).issues if issue.is_critical]
    if critical_issues:
        first = critical_issues[0]
        reason = f"{describe_location(first)}: {first.message}" if directory else inspection.describe_issue(first)
        sentences.append(f"The input could not be checked in full. {reason}")
        if len(critical_issues) > 1:
            sentences.append(f"There are {len(critical_issues)} such issues.")
    elif diagnosis.condition == "normal":
        sentences.append(_describe_normal_condition(diagnosis))
    return " ".join(sentences)


def describe_location(issue: DataQualityIssue) -> str:
    """Return the file of `issue`, and its channel if it has one."""
    return str(issue.unit) if issue.column is None else f"{issue.unit}, channel {issue.column}"


def _describe_normal_condition(diagnosis: Diagnosis) -> str:
    weak_faults = [
        format_fault_name(fault)
        for fault, evidence in diagnosis.evidence.items()
        if evidence.strength > NOTABLE_STRENGTH_DB and not evidence.locked
    ]
    if not weak_faults:
        return "This recording shows no evidence of a bearing defect."
    return (
        f"There are peaks at the fault frequency of the {' and the '.join(weak_faults)}, but no stronger than in "
        "healthy bearings. Measure again to see whether they grow."
    )


def _describe_abnormality(diagnosis: Diagnosis, location: str) -> list[str]:
    if not diagnosis.faults:
        periodicity = "It has no clear periodicity."
        if diagnosis.repeats:
            periodicity = f"It repeats {diagnosis.repeats[0].order:.2f} times per revolution."
        return [f"The vibration{location} is abnormal, but matches no bearing fault frequency.", periodicity]
    sentences = []
    for fault in diagnosis.faults:
        evidence = diagnosis.evidence[fault]
        sentences.append(
            f"Impacts{location} repeat at {evidence.frequency:.1f} Hz, "
            f"and the fault frequency of the {format_fault_name(fault)} is {evidence.expected:.1f} Hz."
        )
        if evidence.locked:
            sentences.append("They are synchronous with the shaft, so check for looseness too.")
    return sentences


def build_evidence_table(diagnosis: Diagnosis) -> pd.DataFrame:
    """Return a row for each fault location of `diagnosis`, formatted for display."""
    return pd.DataFrame(
        {
            "location": format_fault_name(fault),
            "probability": _format_probability(evidence.probability),
            "expected (Hz)": evidence.expected,
            "measured (Hz)": evidence.frequency,
            "harmonics (dB)": _format_decibels(evidence.prominence),
            "sidebands (dB)": _format_decibels(evidence.sidebands),
            "modulation depth": f"{evidence.modulation:.2f}",
            "band (kHz)": "{:.1f} to {:.1f}".format(*np.divide(evidence.band, 1000)),
            "finding": evidence.doubt or "damaged",
        }
        for fault, evidence in diagnosis.evidence.items()
    )


def build_channel_table(inspection: FileInspection) -> pd.DataFrame:
    """Return a row for each channel of `inspection`."""
    return pd.DataFrame(map(summarize_channel, inspection.channels))


def build_diagnosis_page(
    inspection: FileInspection, deconvolution: Deconvolution, directory: DirectoryInspection | None = None
) -> Page:
    """Return the page of one recording.

    Args:
        inspection: The diagnosed recording.
        deconvolution: The filtered signal of its worst channel.
        directory: The directory whose worst recording it is, if any. The page then shows the directory's condition.
    """
    channel = inspection.worst_channel
    sections = [
        _build_evidence_section(channel.diagnosis, inspection.notes),
        build_spectra_section(channel),
        _build_deconvolution_section(channel, deconvolution),
    ]
    if len(inspection.channels) > 1:
        caption = "A fault also shows at neighboring bearings. Its source is usually where its peaks are highest."
        sections.append(Section("All channels", [caption, build_channel_table(inspection)]))
    condition = (directory or inspection).condition
    heading = condition.capitalize()
    if channel.diagnosis.faults:
        heading += f": {' and '.join(map(format_fault_name, channel.diagnosis.faults))}"
    banner = Banner(_TONE_BY_CONDITION[condition], heading, describe_finding(inspection, directory))
    introduction = f"Based on {channel.duration:.3g} seconds sampled at {channel.sample_rate:,g} Hz."
    cards = _build_cards(inspection, condition, deconvolution.signal)
    return Page(f"Diagnosis of {inspection.name}", introduction, sections, cards, is_simulated(inspection.path), banner)


def build_directory_page(directory: DirectoryInspection, worst_page: Page) -> Page:
    """Return the list of the recordings and issues of `directory`, followed by `worst_page`."""
    recordings = pd.DataFrame(directory.recordings)
    counts = recordings["condition"].value_counts()
    totals = ", ".join(f"{counts[name]} {name}" for name in reversed(CONDITIONS_BY_SEVERITY) if name in counts)
    if directory.exclusions:
        totals += f"; files or channels excluded: {len(directory.exclusions)}"
    exclusions = set(directory.exclusions)
    other_issues = [issue for issue in directory.issues if issue.is_critical and issue not in exclusions]
    sections = [Section("Recordings, worst first", [recordings])]
    for title, issues in (("Excluded recordings", directory.exclusions), ("Not checked in full", other_issues)):
        if issues:
            table = pd.DataFrame({"file": describe_location(issue), "reason": issue.message} for issue in issues)
            sections.append(Section(title, [table]))
    introduction = f"Recordings: {totals}. The details are of the worst, {directory.worst_file.name}."
    return replace(
        worst_page,
        title=f"Diagnosis of {directory.directory.resolve().name}",
        introduction=f"{introduction} {worst_page.introduction}",
        sections=[*sections, *worst_page.sections],
    )


def _build_evidence_section(diagnosis: Diagnosis, notes: list[str]) -> Section:
    blocks: list[Block] = []
    if diagnosis.evidence:
        blocks += [
            "For each fault location: the height of its first harmonics above the noise floor of the envelope "
            "spectrum, and of the sidebands of the first harmonic. Noise alone reaches about 6 dB. The modulation "
            "depth is the envelope's amplitude divided by its mean. The probabilities come from a classifier trained "
            "on simulated machines, and are only approximate for real ones.",
            build_evidence_table(diagnosis),
        ]
    if diagnosis.repeats:
        orders = pd.DataFrame(
            {
                "order": detected.order,
                "Hz": detected.frequency,
                "harmonics (dB)": detected.strength,
                "harmonic of": detected.source or None,
            }
            for detected in diagnosis.repeats
        )
        blocks += ["The strongest periodic components of the envelope, whatever their cause:", orders]
    else:
        blocks.append("The envelope has no significant periodic component.")
    if notes:
        blocks.append(notes)
    return Section("Evidence", blocks)


def _build_deconvolution_section(channel: ChannelInspection, deconvolution: Deconvolution) -> Section:
    text = (
        f"Blind deconvolution (OACYCBD) with {len(deconvolution.filter)} filter taps, after "
        f"{deconvolution.iterations} iterations. The output is scaled to the recording's RMS."
    )
    if channel.diagnosis.fault == "none":
        text += (
            " No fault was found, so a peak in the filtered spectrum is no evidence of one: the filter amplifies "
            "its target frequency even in noise."
        )
    return Section("Before and after filtering", [text, _plot_deconvolution(channel, deconvolution.signal)])


def _format_decibels(prominence: Signal) -> str:
    return ", ".join(f"{decibels:.0f}" for decibels in 10 * np.log10(1 + prominence))


def _format_probability(probability: float) -> str:
    if probability > 0.99:
        return "over 99%"
    if probability < 0.01:
        return "under 1%"
    return f"{probability:.0%}"


def _build_cards(inspection: FileInspection, condition: Condition, filtered_signal: Signal) -> list[Card]:
    channel = inspection.worst_channel
    levels = channel.levels
    speed_detail = "as given; not detectable in the signal"
    if channel.diagnosis.speed_found:
        given_rpm = inspection.rpm * channel.bearing_settings.shaft_ratio
        speed_detail = f"estimated from the signal; given as {given_rpm:,.0f}"
    tones = dict.fromkeys(LIMIT_MEASURE_LABELS, "") | dict.fromkeys(channel.exceeded_limits, "warn")
    kurtosis_detail = f"{kurtosis(filtered_signal):.1f} after filtering; Gaussian noise has 3"
    cards = [
        Card("Condition", condition, channel.bearing_name, _TONE_BY_CONDITION[condition]),
        Card("Shaft speed", f"{60 * channel.diagnosis.shaft_frequency:,.0f} rpm", speed_detail),
        Card("RMS", f"{levels['rms']:.3g}", channel.unit or "as recorded; give rig.unit for velocity", tones["rms"]),
        Card("Kurtosis", f"{levels['kurtosis']:.1f}", kurtosis_detail, tones["kurtosis"]),
    ]
    if not np.isnan(levels["velocity"]):
        zone = channel.zone
        zone_detail = f"zone {zone}: {ZONE_DESCRIPTIONS[zone]}" if zone else "give rig.machine_class for its zone"
        tone = _TONE_BY_ZONE.get(zone or "", tones["velocity"])
        cards.append(Card("Velocity", f"{levels['velocity']:.3g} mm/s", zone_detail, tone))
    return cards


@use_report_style()
def _plot_deconvolution(channel: ChannelInspection, filtered_signal: Signal) -> Figure:
    recorded_signal = channel.order_tracked_signal
    rescaled_signal = filtered_signal * recorded_signal.std() / filtered_signal.std()
    rows = [("Recorded", recorded_signal, GRAY), ("Filtered", rescaled_signal, BLUE)]
    figure, panels = create_panels(4, height=2.7, sharex="col", sharey="col", width_ratios=(2, 3))
    sample_count = int(_PLOTTED_REVOLUTION_COUNT * channel.sample_rate / channel.diagnosis.shaft_frequency)
    for (name, signal, color), waveform_axes, spectrum_axes in zip(rows, panels[::2], panels[1::2], strict=True):
        waveform = signal[:sample_count]
        times = np.arange(len(waveform)) / channel.sample_rate
        waveform_axes.plot(times, waveform, color=color, linewidth=0.5, rasterized=True)
        waveform_axes.set(title=f"{name} signal")
        _draw_envelope_spectrum(spectrum_axes, signal, channel)
        spectrum_axes.set(title=f"{name} envelope spectrum")
    panels[2].set(xlabel="seconds")
    panels[3].set(xlabel="Hz", ylim=0)
    if channel.diagnosis.evidence:
        panels[1].legend(loc="upper right", frameon=True, edgecolor="none")
    return figure


def _draw_envelope_spectrum(axes: Axes, signal: Signal, channel: ChannelInspection) -> None:
    diagnosis = channel.diagnosis
    fault_frequencies = [evidence.expected for evidence in diagnosis.evidence.values()]
    max_fundamental = max(fault_frequencies, default=_DEFAULT_FAULT_ORDER * diagnosis.shaft_frequency)
    max_frequency = 1.08 * HARMONIC_COUNT * max_fundamental
    for fault, evidence in diagnosis.evidence.items():
        is_detected = fault in diagnosis.faults
        harmonics = np.arange(1, HARMONIC_COUNT + 1) * (evidence.frequency if is_detected else evidence.expected)
        style = {"linewidth": 5, "alpha": 0.3} if is_detected else {"linewidth": 0.9, "linestyle": ":"}
        transform = axes.get_xaxis_transform()
        axes.vlines(harmonics, 0, 1, FAULT_COLORS[fault], label=format_fault_name(fault), transform=transform, **style)
    spectrum = envelope_spectrum(signal, channel.sample_rate)
    is_plotted = spectrum.frequency <= max_frequency
    axes.plot(spectrum.frequency[is_plotted], spectrum.amplitude[is_plotted], color=TEXT_COLOR, linewidth=0.7)
    axes.set(xlim=(0, max_frequency))
    axes.grid(False, axis="x")
