"""Interactive spectra with an order axis and harmonic markers. The script in templates/spectra.html draws them."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from rul.monitoring.measurement.inspection import ChannelInspection
from rul.reports.page import Block, Fragment, Section
from rul.reports.style import BLUE, GREEN, ORANGE, PURPLE, RED
from rul.vibration.envelope import Spectrum

FAULT_COLORS = {"outer_race": RED, "inner_race": GREEN, "ball": PURPLE, "cage": ORANGE}
_FULL_RESOLUTION_BIN_COUNT = 3000  # higher bins are reduced to the maxima of logarithmically widening groups
_MIN_ORDER = 0.25  # below it, integration turns a sensor's drift into the highest peak
# The initial zoom.
_ENVELOPE_HARMONIC_SPAN = 3.6  # three harmonics and their sidebands
_MIN_ENVELOPE_ORDER_SPAN = 12
_MIN_SPECTRUM_ORDER_SPAN = 20
_INSTRUCTIONS = (
    "Drag to zoom. A button marks a frequency's harmonics, with dotted sidebands, and a click marks those of any peak."
)
_LINE_CAVEAT = (
    "These causes are possibilities, not findings: every machine has some of these peaks, and the rules were not "
    "validated on real data."
)


@dataclass(frozen=True)
class _Marker:
    """A fundamental frequency whose harmonics can be marked. Frequencies are in Hz."""

    name: str
    frequency: float
    color: str
    sideband_spacing: float = 0


def format_fault_name(fault: str) -> str:
    """Return a fault location such as "outer_race" as words."""
    return fault.replace("_", " ")


def build_spectra_section(channel: ChannelInspection) -> Section:
    """Return the envelope spectrum, the spectrum and the table of spectral peaks of `channel`."""
    diagnosis = channel.diagnosis
    shaft_frequency = diagnosis.shaft_frequency
    shaft = _Marker("shaft", shaft_frequency, BLUE)
    faults = _build_fault_markers(channel)
    gears = [
        _Marker(f"{tooth_count} teeth", tooth_count * shaft_frequency, ORANGE, shaft_frequency)
        for tooth_count in channel.bearing_settings.teeth
    ]
    fundamentals = [fault.frequency for fault in faults] + [order.frequency for order in diagnosis.repeats[:1]]
    envelope_span = max(
        _ENVELOPE_HARMONIC_SPAN * max(fundamentals, default=0), _MIN_ENVELOPE_ORDER_SPAN * shaft_frequency
    )
    spectrum_span = max([_MIN_SPECTRUM_ORDER_SPAN * shaft_frequency, *(1.2 * gear.frequency for gear in gears)])
    low_khz, high_khz = np.divide(diagnosis.band, 1000)
    envelope_title = f"Envelope spectrum of {low_khz:.1f} to {high_khz:.1f} kHz (relative to the noise floor)"
    spectrum_title = f"Spectrum (RMS, {'mm/s' if channel.unit else 'as recorded'})"
    charts = [
        _build_chart(envelope_title, diagnosis.envelope, shaft_frequency, [*faults, shaft], envelope_span),
        _build_chart(spectrum_title, channel.spectrum, shaft_frequency, [shaft, *gears, *faults], spectrum_span),
    ]
    blocks: list[Block] = [_INSTRUCTIONS, Fragment("spectra.html", charts)]
    if channel.lines:
        blocks += [build_spectral_line_table(channel), _LINE_CAVEAT]
    else:
        blocks.append("There is no significant peak at a shaft or mains frequency.")
    return Section("Spectra", blocks)


def build_spectral_line_table(channel: ChannelInspection) -> pd.DataFrame:
    """Return a row for each shaft, gear or mains peak of `channel`, formatted for display."""
    return pd.DataFrame(
        {
            "peak": line.name,
            "Hz": line.frequency,
            "mm/s" if channel.unit else "RMS": line.amplitude,
            "above noise floor (dB)": round(line.height),
            "possible cause": line.sign or None,
        }
        for line in channel.lines
    )


def _build_fault_markers(channel: ChannelInspection) -> list[_Marker]:
    """Return the most probable fault first. A detected one is at its measured frequency, others at the expected."""
    diagnosis = channel.diagnosis
    sideband_orders = {"inner_race": 1, "ball": channel.bearing_settings.compute_fault_orders().get("cage", 0)}
    return [
        _Marker(
            name=format_fault_name(fault),
            frequency=evidence.frequency if fault in diagnosis.faults else evidence.expected,
            color=FAULT_COLORS[fault],
            sideband_spacing=sideband_orders.get(fault, 0) * diagnosis.shaft_frequency,
        )
        for fault, evidence in sorted(diagnosis.evidence.items(), key=lambda item: -item[1].probability)
    ]


def _build_chart(
    title: str, spectrum: Spectrum, shaft_frequency: float, markers: list[_Marker], initial_span: float
) -> dict[str, Any]:
    bins = np.arange(len(spectrum.frequency))
    compressed_bins = _FULL_RESOLUTION_BIN_COUNT * (1 + np.log(bins.clip(min=1) / _FULL_RESOLUTION_BIN_COUNT))
    groups = np.where(bins < _FULL_RESOLUTION_BIN_COUNT, bins, compressed_bins).astype(int)
    peak_bins = pd.Series(spectrum.amplitude).groupby(groups).idxmax().to_numpy()
    peak_bins = peak_bins[spectrum.frequency[peak_bins] > _MIN_ORDER * shaft_frequency]
    return {
        "title": title,
        "frequencies": [float(f"{value:.6g}") for value in spectrum.frequency[peak_bins]],
        "amplitudes": [float(f"{value:.3g}") for value in spectrum.amplitude[peak_bins]],
        "shaft": shaft_frequency,
        "markers": list(map(asdict, markers)),
        "initial_span": min(initial_span, float(spectrum.frequency[-1])),
    }
