"""The RMS velocity of a signal in the band of ISO 20816, with equal weight for every sample."""

from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from rul.vibration.severity import VELOCITY_CONVERSIONS, VibrationUnit
from rul.vibration.signals import Signal

_LOWER_EDGE_HZ = 10.0
_SLOW_LOWER_EDGE_HZ = 2.0
_UPPER_EDGE_HZ = 1000.0
_SLOW_SHAFT_HZ = 11.0  # below it, the standard's band for slow machines applies
_MAX_EDGE_ORDER = 0.7  # lower edge over shaft frequency; keeps the 1x line out of the filter's transition band
_MIN_EDGE_CYCLES = 2.9  # periods of the lower edge in the signal, for the edge to be resolved
_BLOCKS_PER_CYCLE = 20  # decimated samples per period of the lower edge
_FILTER_HALF_LENGTH = 5 * _BLOCKS_PER_CYCLE  # gives a transition band of about 25% on each side of the edge
_KAISER_BETA = 7.0  # 70 dB of stopband attenuation
_MAX_PREDICTOR_ORDER = 2 * _BLOCKS_PER_CYCLE
_PREDICTOR_FIT_LENGTH = 40 * _BLOCKS_PER_CYCLE


class BandVelocity(NamedTuple):
    """An RMS velocity in mm/s. Unless `covers_band`, it is that of a part of the band, and so a lower bound."""

    rms: float
    covers_band: bool


def compute_band_velocity(
    signal: Signal, sample_rate: float, unit: VibrationUnit, shaft_frequency: float | None
) -> BandVelocity:
    """Return the RMS velocity over as much of the standard's band as the signal resolves.

    No window is applied, so a burst counts the same at any position.

    Args:
        signal: Acceleration or velocity in `unit`, without gaps and without a DC offset.
        sample_rate: In Hz.
        unit: The unit of `signal`.
        shaft_frequency: In Hz, or None if unknown. The band always includes it.
    """
    duration = len(signal) / sample_rate
    required_edge = _get_lower_edge(shaft_frequency)
    lower_edge = max(required_edge, _MIN_EDGE_CYCLES / duration)
    velocity = _convert_to_velocity(signal, duration, unit)
    block_size = int(len(velocity) / duration / lower_edge / _BLOCKS_PER_CYCLE)
    if block_size < 1:
        return BandVelocity(0.0, False)
    in_band = velocity - _apply_lowpass(velocity, lower_edge * duration / len(velocity), block_size)
    covers_band = lower_edge == required_edge and sample_rate / 2 >= 0.99 * _UPPER_EDGE_HZ
    return BandVelocity(float(np.sqrt(np.mean(in_band**2))), covers_band)


def _get_lower_edge(shaft_frequency: float | None) -> float:
    if not shaft_frequency:
        return _LOWER_EDGE_HZ
    standard_edge = _SLOW_LOWER_EDGE_HZ if shaft_frequency < _SLOW_SHAFT_HZ else _LOWER_EDGE_HZ
    return min(standard_edge, _MAX_EDGE_ORDER * shaft_frequency)


def _convert_to_velocity(signal: Signal, duration: float, unit: VibrationUnit) -> Signal:
    """Return the velocity in mm/s up to the band's upper edge, resampled at twice that frequency.

    A cosine series continues the velocity without a step at either end. The acceleration is then a sine series.
    """
    millimeters, integration_count = VELOCITY_CONVERSIONS[unit]
    term_count = max(1, min(len(signal), round(2 * duration * _UPPER_EDGE_HZ)))
    if integration_count:
        angular_frequencies = np.pi * np.arange(1, term_count) / duration
        coefficients = np.r_[0, -fft.dst(signal, norm="forward")[: term_count - 1] / angular_frequencies]
    else:
        coefficients = fft.dct(signal, norm="forward")[:term_count]
    return np.asarray(millimeters * fft.idct(coefficients, norm="forward"))


def _apply_lowpass(signal: Signal, cutoff: float, block_size: int) -> Signal:
    """Return the part of `signal` below `cutoff`, in cycles per sample.

    Linear prediction extends both ends. With zero or mirror padding, a strong drift would leak into the band.
    """
    block_means = signal[: len(signal) // block_size * block_size].reshape(-1, block_size).mean(axis=1)
    margin = 4  # blocks beyond each end, for the interpolating spline
    before = _extrapolate(block_means[::-1], _FILTER_HALF_LENGTH + margin)[::-1]
    after = _extrapolate(block_means, _FILTER_HALF_LENGTH + margin)
    lags = np.arange(-_FILTER_HALF_LENGTH, _FILTER_HALF_LENGTH + 1)
    taps = np.sinc(2 * cutoff * block_size * lags) * np.kaiser(len(lags), _KAISER_BETA)
    filtered = np.convolve(np.r_[before, block_means, after], taps / taps.sum(), "valid")
    block_indices = (np.arange(len(signal)) + 0.5) / block_size - 0.5 + margin
    return np.asarray(ndimage.map_coordinates(filtered, [block_indices], mode="nearest"))


def _extrapolate(values: Signal, count: int) -> Signal:
    """Return the next `count` values of an autoregressive model, fitted by Burg's method, which is always stable."""
    history = values[-_PREDICTOR_FIT_LENGTH:]
    forward_error = history[1:]
    backward_error = history[:-1]
    polynomial = np.ones(1)
    for _ in range(min(_MAX_PREDICTOR_ORDER, len(history) // 3)):
        energy = forward_error @ forward_error + backward_error @ backward_error
        reflection = -2 * (forward_error @ backward_error) / (energy + np.finfo(float).tiny)
        polynomial = np.r_[polynomial, 0] + reflection * np.r_[0, polynomial[::-1]]
        next_forward_error = (forward_error + reflection * backward_error)[1:]
        backward_error = (backward_error + reflection * forward_error)[:-1]
        forward_error = next_forward_error
    weights = -polynomial[:0:-1]
    extended = np.r_[history, np.zeros(count)]
    for index in range(len(history), len(extended)):
        extended[index] = weights @ extended[index - len(weights) : index]
    return np.asarray(extended[len(history) :])
