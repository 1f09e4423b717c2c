"""Spectral evidence that explains a diagnosis to a vibration analyst. It does not affect the diagnosis."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rul.vibration.diagnosis.features import (
    CANDIDATES_PER_CLASS,
    GENERIC_CLASS_INDEX,
    HARMONIC_COUNT,
    MAX_SLIP_FRACTION,
    SHAFT_CLASS_INDEX,
    FaultFeatureExtractor,
)
from rul.vibration.signals import MAINS_FREQUENCIES_HZ, Signal

HarmonicSource = Literal["shaft", "mains", ""]

NOTABLE_STRENGTH_DB = 15.0  # lines this strong are worth monitoring, even if their modulation is too shallow for damage
_MIN_STRENGTH_DB = 9.0  # the best of many combs in noise reaches about 7
_MAX_HEALTHY_MODULATION_DEPTH = 0.4  # of the simulated healthy bearings
_HARMONICS = np.arange(1, HARMONIC_COUNT + 1)


@dataclass(frozen=True)
class Evidence:
    """The comb of envelope lines that best fits one fault location. Frequencies are in Hz."""

    probability: float  # that the location is damaged
    expected: float  # the kinematic fault frequency at the estimated speed
    frequency: float
    band: tuple[float, float]  # the demodulation band
    prominence: Signal  # each harmonic's power over the noise floor
    sidebands: Signal  # the prominence of the fundamental's two sidebands: cage frequency for a ball, otherwise shaft
    modulation: float  # the largest modulation depth of the harmonics
    locked: bool  # whether the lines coincide with harmonics of the shaft
    doubt: str  # the evidence against this fault; empty if it is diagnosed

    @property
    def strength(self) -> float:
        """The mean prominence of the harmonics in dB. Noise gives about 6."""
        return _compute_strength(self.prominence)


@dataclass(frozen=True)
class DetectedOrder:
    """A periodicity of the envelope, of any cause."""

    order: float  # in multiples of the shaft frequency
    frequency: float  # Hz
    strength: float  # dB
    source: HarmonicSource  # empty unless it is a harmonic of the shaft or the mains


def build_evidence(
    extractor: FaultFeatureExtractor,
    location: str,
    order: float,
    speed: float,
    probability: float,
    fault_candidates: Mapping[str, int],
) -> Evidence:
    """Return the evidence on one fault location.

    Args:
        extractor: The signal's spectra and candidates.
        location: One of FAULT_LOCATIONS.
        order: Its fault order.
        speed: The estimated shaft speed over the stated one.
        probability: The probability that `location` is damaged.
        fault_candidates: The candidate index of each diagnosed fault.
    """
    spectra = extractor.spectra
    expected_order = order * speed
    is_diagnosed = location in fault_candidates
    if is_diagnosed:
        frequency = extractor.candidates.frequency[fault_candidates[location]]
        band = extractor.candidates.band[fault_candidates[location]]
    else:
        order_range = (expected_order * (1 - MAX_SLIP_FRACTION), expected_order * (1 + MAX_SLIP_FRACTION))
        [frequency], [band] = extractor.find_strongest_combs(*order_range)
    harmonic_bins = spectra.get_bin_indices(frequency * _HARMONICS)
    sideband_spacing = speed * (extractor.cage_order if location == "ball" else 1)
    sideband_bins = spectra.get_bin_indices([frequency - sideband_spacing, frequency + sideband_spacing])
    prominence = spectra.prominence[band, harmonic_bins].astype(np.float64)
    depth = float(spectra.modulation_depth[band, harmonic_bins].max())
    source = _find_harmonic_source(extractor, frequency, speed)
    low_edge, high_edge = spectra.band_edges[band]
    return Evidence(
        probability=probability,
        expected=expected_order * extractor.shaft_frequency,
        frequency=float(frequency * extractor.shaft_frequency),
        band=(low_edge * extractor.shaft_frequency, high_edge * extractor.shaft_frequency),
        prominence=prominence,
        sidebands=spectra.prominence[band, sideband_bins].astype(np.float64),
        modulation=depth,
        locked=source == "shaft",
        doubt="" if is_diagnosed else _describe_rejection(prominence, depth, source, bool(fault_candidates)),
    )


def detect_orders(extractor: FaultFeatureExtractor, speed: float, probabilities: Signal) -> list[DetectedOrder]:
    """Return the envelope's significant orders without multiples of each other, the likeliest fault order first.

    Args:
        extractor: The signal's spectra and candidates.
        speed: The estimated shaft speed over the stated one.
        probabilities: The classifier's output for the generic candidates.
    """
    candidates = extractor.candidates
    spectra = extractor.spectra
    generic_indices = GENERIC_CLASS_INDEX * CANDIDATES_PER_CLASS + np.argsort(-probabilities)
    speed_errors = np.abs(candidates.speed[-CANDIDATES_PER_CLASS:] - speed)
    shaft_index = SHAFT_CLASS_INDEX * CANDIDATES_PER_CLASS + speed_errors.argmin()
    detections: list[DetectedOrder] = []
    for index in [*generic_indices, shaft_index]:
        frequency = float(candidates.frequency[index])
        harmonic_bins = spectra.get_bin_indices(frequency * _HARMONICS)
        strength = _compute_strength(spectra.prominence[candidates.band[index], harmonic_bins])
        is_redundant = any(_is_harmonic(extractor, frequency, detection.order * speed) for detection in detections)
        if strength > _MIN_STRENGTH_DB and not is_redundant:
            source = _find_harmonic_source(extractor, frequency, speed)
            detections.append(DetectedOrder(frequency / speed, frequency * extractor.shaft_frequency, strength, source))
    return detections


def _describe_rejection(prominence: Signal, depth: float, source: HarmonicSource, has_other_fault: bool) -> str:
    if _compute_strength(prominence) < _MIN_STRENGTH_DB:
        return "its harmonics are barely above the noise floor"
    if source:
        return f"its lines are also harmonics of the {source}"
    if has_other_fault:
        return "its lines may be sidebands or harmonics of the diagnosed fault"
    if depth < _MAX_HEALTHY_MODULATION_DEPTH:
        return "its modulation depth is within the range of healthy bearings"
    return "its lines do not match this fault's pattern"


def _find_harmonic_source(extractor: FaultFeatureExtractor, order: float, speed: float) -> HarmonicSource:
    if _is_harmonic(extractor, order, speed):
        return "shaft"
    mains_orders = MAINS_FREQUENCIES_HZ / extractor.shaft_frequency
    return "mains" if any(_is_harmonic(extractor, order, mains_order) for mains_order in mains_orders) else ""


def _is_harmonic(extractor: FaultFeatureExtractor, order: float, fundamental: float) -> bool:
    nearest = max(1, round(order / fundamental)) * fundamental
    return bool(abs(order - nearest) < 0.001 * nearest + extractor.spectra.bin_width)


def _compute_strength(prominence: np.ndarray) -> float:
    return float(np.mean(10 * np.log10(1 + prominence)))
