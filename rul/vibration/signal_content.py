"""Detection of a running machine from the shape of one spectrum, independent of the signal's level.

A sensor alone gives mains hum and a noise floor that is flat or falls with frequency. A machine adds resonances,
and lines at its shaft harmonics.
"""

from enum import IntEnum

import numpy as np
from scipy import fft
from scipy.ndimage import maximum_filter1d, median_filter
from scipy.special import gammainccinv

from rul.core.array_types import BoolArray
from rul.vibration.signals import MAINS_FREQUENCIES_HZ, Signal, get_hann_window

_MAINS_TOLERANCE = 0.004  # 0.2 Hz in 50, a grid's largest deviation in normal operation
_MAINS_HARMONIC_COUNT = 12  # a stopped IMS rig shows nine
_FLOOR_HALF_WIDTH_BINS = 32
_MIN_LINE_BIN = 4  # lower bins hold the sensor's drift
_FALSE_LINE_PROBABILITY = 1e-10  # per bin; there are thousands, and their floor is itself an estimate
_MAX_LOW_ORDER = 4.5  # unbalance, misalignment and looseness give the first four shaft harmonics
_MIN_BINS_PER_BAND = 32
_MAX_BAND_COUNT = 48
_NOISE_EXCURSION_DB = 44.0  # over sqrt(bins per band): five standard deviations between two bands of noise
_MIN_EXCURSION_DB = 4.0  # a sensor's own response may ripple by 3 dB
_MIN_HUM_POWER_FRACTION = 0.05  # in the peaks of the mains lines; any recording may have less


class SignalContent(IntEnum):
    """What a signal contains, in increasing order of evidence for a running machine."""

    HUM = 0  # noise, with mains hum or below one quantization step
    NOISE = 1  # no feature that a sensor alone could not give
    UNCLEAR = 2  # one resonance, or a line that is weak or no shaft harmonic
    MACHINE = 3


def classify_signal_content(
    signal: Signal, sample_rate: float, shaft_frequency: float | None, speed_tolerance: float
) -> tuple[SignalContent, float]:
    """Return the signal's content, and the RMS of white noise at the level of its spectrum's floor.

    Args:
        signal: One channel without a DC offset.
        sample_rate: In Hz.
        shaft_frequency: In Hz, or None if it is unknown.
        speed_tolerance: The maximum relative error of `shaft_frequency`.
    """
    power, segment_count, bin_width = _compute_power_spectrum(signal, sample_rate)
    floor = _estimate_floor(power) / (gammainccinv(segment_count, 0.5) / segment_count)
    # The power over the detection threshold of a line.
    significance = power / floor / (gammainccinv(segment_count, _FALSE_LINE_PROBABILITY) / segment_count)
    excursion_count = _count_excursions(np.where(significance > 0.5, floor, power), segment_count)
    significance[power < maximum_filter1d(power, 5)] = 0  # leakage beside a strong line
    significance[:_MIN_LINE_BIN] = 0
    frequencies = np.arange(len(power), dtype=np.float64) * bin_width
    is_mains = _is_mains_harmonic(frequencies)
    hum_power = power[is_mains & (significance > 1)].sum()
    is_machine_line = ~is_mains & (significance > 2)
    if shaft_frequency:
        is_machine_line &= _is_harmonic(frequencies, shaft_frequency, speed_tolerance, bin_width)
    # Electronics also give tones, but at high frequencies and weaker than their hum.
    is_low_order = frequencies < _MAX_LOW_ORDER * (shaft_frequency or MAINS_FREQUENCIES_HZ[0] / 2)
    has_shaft_lines = power[is_machine_line].sum() > hum_power or is_machine_line[is_low_order].any()
    # The 1x line of a two-pole motor may coincide with the mains.
    is_two_pole = shaft_frequency and (np.abs(shaft_frequency / MAINS_FREQUENCIES_HZ - 1) < 2 * speed_tolerance).any()
    if _is_below_quantization_step(signal) and not excursion_count:
        content = SignalContent.HUM
    elif has_shaft_lines or excursion_count > 2 or (excursion_count and is_machine_line.any()):
        content = SignalContent.MACHINE
    elif hum_power > _MIN_HUM_POWER_FRACTION * power.sum() and not excursion_count:
        content = SignalContent.NOISE if is_two_pole else SignalContent.HUM
    elif excursion_count or (significance[~is_mains] > 1).any():
        content = SignalContent.UNCLEAR
    else:
        content = SignalContent.NOISE
    return content, float(np.sqrt(np.median(floor)))


def is_mains_hum_only(signal: Signal, sample_rate: float, shaft_frequency: float, speed_tolerance: float) -> bool:
    """Return True if `classify_signal_content` gives HUM, as for a dead sensor or a stopped machine."""
    return classify_signal_content(signal, sample_rate, shaft_frequency, speed_tolerance)[0] == SignalContent.HUM


def _compute_power_spectrum(signal: Signal, sample_rate: float) -> tuple[Signal, int, float]:
    """Return the power averaged over segments of about 1 s, the segment count, and the bin width in Hz."""
    segment_count = max(1, int(len(signal) // max(sample_rate, 4096)))
    length = fft.prev_fast_len(len(signal) // segment_count, real=True)
    window = get_hann_window(length)
    spectra = fft.rfft(signal[: segment_count * length].reshape(segment_count, length) * window)
    return (np.abs(spectra) ** 2).mean(axis=0) / (window @ window), segment_count, sample_rate / length


def _estimate_floor(power: Signal) -> Signal:
    """Return the running median. Its window stays centered at the low end, where a steep floor resembles a line."""
    floor = median_filter(power, 2 * _FLOOR_HALF_WIDTH_BINS + 1, mode="mirror")
    for index in range(_MIN_LINE_BIN, _FLOOR_HALF_WIDTH_BINS):
        floor[index] = max(floor[index], np.sort(power[: 2 * index + 1])[index])
    return np.asarray(floor + 1e-12 * power.mean() + np.finfo(float).tiny)  # masks rounding errors


def _is_harmonic(frequencies: Signal, fundamental: float, relative_tolerance: float, margin_hz: float) -> BoolArray:
    nearest = fundamental * np.maximum(np.rint(frequencies / fundamental), 1)
    return np.asarray(np.abs(frequencies - nearest) <= relative_tolerance * nearest + margin_hz)


def _is_mains_harmonic(frequencies: Signal) -> BoolArray:
    margin_hz = 0.75 * frequencies[1]  # a line between two bins may peak in either
    masks = [
        _is_harmonic(frequencies, mains, _MAINS_TOLERANCE, margin_hz)
        & (frequencies < mains * (_MAINS_HARMONIC_COUNT + 0.5))
        for mains in MAINS_FREQUENCIES_HZ
    ]
    return np.asarray(np.any(masks, axis=0))


def _count_excursions(power: Signal, segment_count: int) -> int:
    """Count the spectrum's alternating significant rises and falls, starting with a rise. A resonance gives two."""
    band_count = min(len(power) * segment_count // _MIN_BINS_PER_BAND, _MAX_BAND_COUNT)
    band_power = power[: len(power) // band_count * band_count].reshape(band_count, -1).mean(axis=1)
    bins_per_band = len(power) * segment_count / band_count
    threshold_db = max(_MIN_EXCURSION_DB, _NOISE_EXCURSION_DB / np.sqrt(bins_per_band))
    count = 0
    extremum = np.inf
    for level in 10 * np.log10(band_power + 1e-12 * band_power.max() + np.finfo(float).tiny):
        extremum = max(extremum, level) if count % 2 else min(extremum, level)
        if abs(level - extremum) > threshold_db:
            count += 1
            extremum = level
    return count


def _is_below_quantization_step(signal: Signal) -> bool:
    steps = np.abs(np.diff(signal))
    return bool(signal.std() < steps[steps > 0].min())
