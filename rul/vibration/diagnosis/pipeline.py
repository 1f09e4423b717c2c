"""From one signal to a diagnosis: whether the bearing is abnormal, and at which location it is damaged."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from rul.core.errors import InputError
from rul.vibration.diagnosis.classifier import load_pretrained_weights, predict_fault_probabilities
from rul.vibration.diagnosis.evidence import DetectedOrder, Evidence, build_evidence, detect_orders
from rul.vibration.diagnosis.features import (
    CANDIDATES_PER_CLASS,
    GENERIC_CLASS_INDEX,
    HARMONIC_COUNT,
    MAX_SLIP_FRACTION,
    SHAFT_CLASS_INDEX,
    TRIMMED_KURTOSIS_INDEX,
    FaultFeatureExtractor,
)
from rul.vibration.envelope import Spectrum
from rul.vibration.geometry import FAULT_LOCATIONS
from rul.vibration.signal_content import is_mains_hum_only
from rul.vibration.signals import Signal, remove_dc_offset, validate_positive
from rul.vibration.speed import resample_by_angle

Condition = Literal["normal", "abnormal", "defect", "unknown"]
CONDITIONS: tuple[Condition, ...] = ("normal", "abnormal", "defect", "unknown")  # cached rows store the index
CONDITIONS_BY_SEVERITY: tuple[Condition, ...] = ("normal", "unknown", "abnormal", "defect")
MIN_SAMPLE_RATE_HZ = 2500.0  # less covers only the velocity band up to 1 kHz, and bearings resonate above it
MIN_TRAINED_SAMPLE_RATE_HZ = 5000.0  # of the classifier's simulated machines
DEFAULT_SPEED_TOLERANCE = 0.06  # relative error of the stated speed; an induction motor slips by up to this
_MAX_SPEED_TOLERANCE = 0.1  # the largest in the classifier's training data
_MIN_SPEED_PROBABILITY = 0.5  # on simulated machines, such an estimate is more accurate than the stated speed
_MIN_REVOLUTION_COUNT = 2
_MIN_SAMPLES_PER_REVOLUTION = 16
_MIN_SAMPLE_COUNT = 256
_USABLE_BANDWIDTH = 0.45  # fraction of the sample rate


@dataclass(frozen=True)
class Diagnosis:
    """The result of `diagnose`. Frequencies are in Hz."""

    condition: Condition  # `abnormal`: an abnormality without a fault location; `unknown`: not checked
    probability: float  # of any abnormality
    faults: tuple[str, ...]  # the damaged locations, the likeliest first
    evidence: dict[str, Evidence]  # for each location whose order was given
    repeats: list[DetectedOrder]  # the strongest periodicities of the envelope, of any cause
    shaft_frequency: float  # the mean, if it varies
    speed_found: bool  # whether `shaft_frequency` was estimated from the signal; otherwise it is the stated one
    band: tuple[float, float]  # in which the likeliest fault, or else the first of `repeats`, is strongest
    envelope: Spectrum  # of `band`, in multiples of its noise floor

    @property
    def fault(self) -> str:
        """The likeliest damaged location, or "none"."""
        return self.faults[0] if self.faults else "none"

    @property
    def leading(self) -> Evidence | None:
        """The evidence with the highest probability, or None without fault orders."""
        return max(self.evidence.values(), key=lambda evidence: evidence.probability, default=None)


def diagnose(
    signal: ArrayLike,
    sample_rate: float,
    shaft_frequency: ArrayLike,
    orders: Mapping[str, float] | None = None,
    speed_tolerance: float = DEFAULT_SPEED_TOLERANCE,
) -> Diagnosis:
    """Diagnose a rolling bearing from one vibration signal.

    Args:
        signal: One channel without gaps, in any unit.
        sample_rate: In Hz.
        shaft_frequency: In Hz, as one value or one for each sample.
        orders: The fault frequencies in multiples of the shaft's, as from `fault_orders`. Without them, no fault
            location is reported.
        speed_tolerance: The maximum relative error of `shaft_frequency`, up to 0.1.

    Returns:
        The diagnosis. A signal of mains hum alone is `abnormal`. Below MIN_SAMPLE_RATE_HZ, a signal without
        a finding is `unknown`.

    Raises:
        InputError: The signal is unusable, spans too few revolutions, or cannot resolve the fault frequencies.
    """
    diagnosis = diagnose_with_speed(signal, sample_rate, shaft_frequency, orders, speed_tolerance)
    if diagnosis.condition != "normal":
        return diagnosis
    mean_frequency = float(np.mean(np.asarray(shaft_frequency, np.float64)))
    if is_mains_hum_only(remove_dc_offset(signal), sample_rate, mean_frequency, speed_tolerance):
        return replace(diagnosis, condition="abnormal", probability=0.5)  # no information on the bearing
    return diagnosis


def diagnose_with_speed(
    signal: ArrayLike,
    sample_rate: float,
    shaft_frequency: ArrayLike,
    orders: Mapping[str, float] | None,
    speed_tolerance: float,
) -> Diagnosis:
    """As `diagnose` without the check for mains hum, for a caller that detects dead sensors itself."""
    samples = remove_dc_offset(signal, _MIN_SAMPLE_COUNT)
    orders = dict(orders or {})
    if np.size(shaft_frequency) > 1:
        samples = resample_by_angle(samples, shaft_frequency)
    mean_frequency = float(np.mean(np.asarray(shaft_frequency, np.float64)))
    validate_positive(
        sample_rate=sample_rate, shaft_frequency=mean_frequency, speed_tolerance=speed_tolerance, **orders
    )
    _validate_arguments(len(samples), sample_rate, mean_frequency, orders, speed_tolerance)
    extractor = FaultFeatureExtractor(samples, sample_rate, mean_frequency, orders, speed_tolerance)
    return _build_diagnosis(extractor, orders, sample_rate)


def diagnose_without_speed(signal: Signal, sample_rate: float) -> Diagnosis:
    """As `diagnose_with_speed`, for a `signal` without a DC offset. The result's shaft frequency is only a scale."""
    extractor = FaultFeatureExtractor(signal, sample_rate, None, {}, DEFAULT_SPEED_TOLERANCE)
    return _build_diagnosis(extractor, {}, sample_rate)


def supports_order_analysis(sample_count: int, sample_rate: float, shaft_frequency: float) -> bool:
    """Return True if a recording has enough revolutions, and enough samples in each. Frequencies are in Hz."""
    return _MIN_SAMPLES_PER_REVOLUTION < sample_rate / shaft_frequency < sample_count / (_MIN_REVOLUTION_COUNT + 1)


def compute_search_range(shaft_frequency: float, orders: Mapping[str, float]) -> tuple[float, float]:
    """Return a bearing's range of cyclic frequencies in Hz, from below the cage's to above the highest of `orders`."""
    return 0.3 * shaft_frequency, 1.25 * max(4, *orders.values() or [12]) * shaft_frequency


def _validate_arguments(
    sample_count: int, sample_rate: float, shaft_frequency: float, orders: Mapping[str, float], speed_tolerance: float
) -> None:
    for name in orders:
        if name not in FAULT_LOCATIONS:
            raise InputError(f'orders has the key "{name}". The fault locations are: {", ".join(FAULT_LOCATIONS)}.')
    if speed_tolerance > _MAX_SPEED_TOLERANCE:
        raise InputError(
            f"speed_tolerance is a fraction of the speed, and must be at most {_MAX_SPEED_TOLERANCE}, "
            f"not {speed_tolerance:g}."
        )
    revolution_count = sample_count / sample_rate * shaft_frequency
    if revolution_count < _MIN_REVOLUTION_COUNT:
        raise InputError(
            f"The recording spans {revolution_count:.2g} revolutions of the shaft, and a diagnosis requires "
            f"{_MIN_REVOLUTION_COUNT}. Check the sample rate, and the unit of the speed."
        )
    harmonic_orders = [(1 + MAX_SLIP_FRACTION) * HARMONIC_COUNT * order for order in orders.values()]
    max_frequency = shaft_frequency * max([_USABLE_BANDWIDTH * _MIN_SAMPLES_PER_REVOLUTION, *harmonic_orders])
    if max_frequency > _USABLE_BANDWIDTH * sample_rate:
        raise InputError(
            f"The fault harmonics reach {max_frequency:.0f} Hz, too high for a sample rate of {sample_rate:g} Hz. "
            "Check the sample rate and the shaft speed."
        )


def _build_diagnosis(extractor: FaultFeatureExtractor, orders: Mapping[str, float], sample_rate: float) -> Diagnosis:
    weights = load_pretrained_weights()
    recording_features = extractor.compute_recording_features()
    output = predict_fault_probabilities(recording_features[None], extractor.compute_candidate_features()[None])
    abnormal_score = output.abnormal[0]
    candidate_scores = output.candidates[0]
    fault_scores = {
        location: float(score)
        for location, score in zip(FAULT_LOCATIONS, output.faults[0], strict=True)
        if location in orders
    }
    # In each class, take the strongest candidate that is about as likely as any: a line's flank scores like its peak.
    is_likely = candidate_scores >= candidate_scores.max(axis=1, keepdims=True) / 2
    best_candidates = is_likely.argmax(axis=1) + CANDIDATES_PER_CLASS * np.arange(len(candidate_scores))

    fault_candidates = {}
    condition: Condition = "unknown" if sample_rate < MIN_SAMPLE_RATE_HZ else "normal"
    if abnormal_score > weights["abnormal_threshold"]:
        faults = _select_faults(fault_scores)
        fault_candidates = {location: best_candidates[FAULT_LOCATIONS.index(location)] for location in faults}
        condition = "defect" if faults else "abnormal"
    elif recording_features[TRIMMED_KURTOSIS_INDEX] > weights["kurtosis_threshold"]:  # rare in healthy machines
        condition = "abnormal"
        abnormal_score = weights["abnormal_threshold"]

    estimated_speed = _estimate_speed(extractor, candidate_scores[SHAFT_CLASS_INDEX], orders, fault_candidates)
    speed = estimated_speed or 1.0
    # Most simulated machines are damaged, but few real ones. Shift to the prior that puts the threshold at 0.5.
    probability = float(expit(logit(abnormal_score) - logit(weights["abnormal_threshold"])))
    evidence = {}
    for location, score in fault_scores.items():
        fault_probability = probability * min(score / float(abnormal_score), 1)
        evidence[location] = build_evidence(
            extractor, location, orders[location], speed, fault_probability, fault_candidates
        )
    main_candidate = next(iter(fault_candidates.values()), best_candidates[GENERIC_CLASS_INDEX])
    band, envelope = extractor.get_envelope_spectrum(extractor.candidates.band[main_candidate])
    return Diagnosis(
        condition=condition,
        probability=probability,
        faults=tuple(fault_candidates),
        evidence=evidence,
        repeats=detect_orders(extractor, speed, candidate_scores[GENERIC_CLASS_INDEX]),
        shaft_frequency=speed * extractor.shaft_frequency,
        speed_found=bool(estimated_speed),
        band=band,
        envelope=envelope,
    )


def _select_faults(scores: Mapping[str, float]) -> list[str]:
    """Return the damaged locations, the likeliest first. Two faults mask each other, so pairs have a threshold too."""
    weights = load_pretrained_weights()
    thresholds = dict(zip(FAULT_LOCATIONS, weights["fault_thresholds"], strict=True))
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    pair = ranked[:2] if len(ranked) > 1 and scores[ranked[1]] > weights["pair_threshold"] else []
    return [location for location in ranked if location in pair or scores[location] > thresholds[location]]


def _estimate_speed(
    extractor: FaultFeatureExtractor,
    shaft_scores: Signal,
    orders: Mapping[str, float],
    fault_candidates: Mapping[str, int],
) -> float | None:
    """Return the speed over the stated one, from shaft harmonics, sidebands or a fault frequency, in that order."""
    candidates = extractor.candidates
    shaft_estimate = None
    if shaft_scores.max() > _MIN_SPEED_PROBABILITY:
        shaft_index = SHAFT_CLASS_INDEX * CANDIDATES_PER_CLASS + shaft_scores.argmax()
        shaft_estimate = extractor.refine_speed(candidates.speed[shaft_index])
    location = next((location for location in fault_candidates if location != "ball"), None)  # a ball skids too much
    if location is None:
        return shaft_estimate
    index = fault_candidates[location]
    fault_estimate = float(candidates.frequency[index] / orders[location])
    # The outer race is stationary, so its lines have no sidebands.
    sideband_estimate = None if location == "outer_race" else extractor.refine_speed(candidates.speed[index])
    for estimate in (shaft_estimate, sideband_estimate):
        if estimate and abs(fault_estimate / estimate - 1) <= MAX_SLIP_FRACTION:
            return estimate
    return fault_estimate
