"""Variable shaft speed: speeds from a tachometer, and computed order tracking."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, ndimage

from rul.core.errors import InputError
from rul.vibration.signals import Signal

_MIN_PULSE_COUNT = 3
_MIN_SPAN_SAMPLES = 400  # between the pulses that give one speed, to limit the quantization error of their times
_MAX_INTERVAL_RATIO = 1.4  # of successive intervals; no shaft changes its speed this much in one revolution
_MAX_TRANSITION_FRACTION = 0.05  # of a pulse train's samples, in the middle fifth of its range
_LEVEL_TOLERANCE = 0.15  # of the distance between its two levels
_MIN_FLAT_FRACTION = 0.7  # of the samples on each side, within that tolerance of their level
_MAX_UNEVEN_FRACTION = 0.2  # of its intervals, which allows for gaps and missing pulses
_BLOCK_COUNT = 16  # time blocks in the regression of the level on the speed


def compute_tachometer_speeds(pulses: ArrayLike, sample_rate: float, pulses_per_turn: int = 1) -> Signal:
    """Return the shaft frequency at each sample, in Hz.

    Args:
        pulses: The tachometer channel, of either polarity.
        sample_rate: In Hz.
        pulses_per_turn: The number of pulses per revolution.

    Raises:
        InputError: The pulses span fewer than three revolutions, or are unevenly spaced.

    >>> pulses = np.arange(10_000) % 400 < 20
    >>> round(float(compute_tachometer_speeds(pulses, 10_000).mean()), 3)
    25.0
    """
    signal = np.ravel(np.asarray(pulses, np.float64))
    edges = _find_rising_edges(signal)
    if len(edges) < _MIN_PULSE_COUNT * pulses_per_turn:
        raise InputError(
            f"The tachometer's pulses span fewer than {_MIN_PULSE_COUNT} revolutions. Is the machine stopped?"
        )
    intervals = np.diff(edges)
    if _compute_uneven_fraction(edges) > 0:
        raise InputError("The tachometer's pulses are uneven: some are missing, or this channel is no tachometer.")
    revolution_count = max(
        1, min(round(_MIN_SPAN_SAMPLES / intervals.mean() / pulses_per_turn), len(edges) // pulses_per_turn // 2)
    )
    span_edges = edges[:: revolution_count * pulses_per_turn]
    return np.interp(
        np.arange(len(signal)),
        (span_edges[1:] + span_edges[:-1]) / 2,
        revolution_count * sample_rate / np.diff(span_edges),
    )


def is_pulse_train(samples: Signal) -> bool:
    """Whether finite `samples` switch between two flat levels at even intervals. Impacts ring and decay instead."""
    if len(samples) < 2 * _MIN_PULSE_COUNT:
        return False
    minimum = samples.min()
    extent = samples.max() - minimum
    is_high = samples > minimum + 0.4 * extent
    transition_count = np.count_nonzero(is_high) - np.count_nonzero(samples > minimum + 0.6 * extent)
    if not extent or transition_count > _MAX_TRANSITION_FRACTION * len(samples):
        return False
    sides = (samples[~is_high], samples[is_high])
    levels = [np.median(side) for side in sides]
    tolerance = _LEVEL_TOLERANCE * (levels[1] - levels[0])
    if any(
        np.mean(np.abs(side - level) < tolerance) < _MIN_FLAT_FRACTION
        for side, level in zip(sides, levels, strict=True)
    ):
        return False
    edges = _find_rising_edges(samples)
    return len(edges) >= _MIN_PULSE_COUNT and _compute_uneven_fraction(edges) <= _MAX_UNEVEN_FRACTION


def compute_pulse_rate(pulses: Signal) -> float:
    """Return the pulses per sample of a pulse train, or NaN if it has fewer than two."""
    edges = _find_rising_edges(pulses)
    return float(1 / np.median(np.diff(edges))) if len(edges) >= 2 else np.nan


def _find_rising_edges(signal: Signal) -> np.ndarray:
    low, high = np.sort(signal).take([_MIN_PULSE_COUNT - 1, len(signal) - _MIN_PULSE_COUNT], mode="clip")
    # Hysteresis, so that noise on an edge does not give a second pulse.
    state = (signal > low + 0.6 * (high - low)).astype(int) - (signal < low + 0.4 * (high - low))
    decided_indices = np.flatnonzero(state)
    return np.asarray(decided_indices[1:][np.diff(state[decided_indices]) > 0])


def _compute_uneven_fraction(edges: np.ndarray) -> float:
    """Return the fraction of the intervals between `edges` that jump from the one before."""
    is_jump = np.abs(np.diff(np.log(np.diff(edges)))) > np.log(_MAX_INTERVAL_RATIO)
    return float(is_jump.mean()) if is_jump.size else 0.0


def resample_by_angle(signal: Signal, speeds: ArrayLike) -> Signal:
    """Resample `signal` at equal shaft angles, as if the shaft had rotated at its mean speed. The length is kept.

    The part of the level that follows a power law of the speed is removed too.

    Args:
        signal: One channel.
        speeds: The shaft speed at each sample, in any unit.

    Raises:
        InputError: `speeds` has another length than `signal`, or is negative, not finite or all zero.
    """
    speed = np.squeeze(np.asarray(speeds, np.float64))
    if speed.shape != signal.shape:
        raise InputError(f"There are {speed.size:,} speeds for {signal.size:,} samples. Give one, or one for each.")
    if not (np.isfinite(speed).all() and speed.min() >= 0 and speed.any()):
        raise InputError("The shaft's speeds must be numbers, none of them negative and not all zero.")
    if not np.ptp(speed):
        return signal
    angle = np.cumsum(speed) - speed / 2
    fractional_indices = np.interp(np.linspace(angle[0], angle[-1], len(angle)), angle, np.arange(len(angle)))
    fft_length = fft.next_fast_len(len(signal) + 64, real=True)
    mirrored = np.pad(signal, (0, fft_length - len(signal)), "reflect")
    upsampled = 2 * fft.irfft(
        fft.rfft(mirrored), 2 * fft_length
    )  # a spline is accurate only well below the Nyquist frequency
    resampled = ndimage.map_coordinates(upsampled, [2 * fractional_indices], mode="mirror")
    return _normalize_level_by_speed(resampled, speed[np.rint(fractional_indices).astype(int)])


def _normalize_level_by_speed(signal: Signal, speed: Signal) -> Signal:
    log_speed = np.log(np.maximum(speed / speed.mean(), 0.1))
    block_log_speeds = np.array([block.mean() for block in np.array_split(log_speed, _BLOCK_COUNT)])
    block_log_levels = np.log([block.std() + 1e-6 * signal.std() for block in np.array_split(signal, _BLOCK_COUNT)])
    exponent = np.clip(np.cov(block_log_speeds, block_log_levels)[0, 1] / (block_log_speeds.var(ddof=1) + 1e-6), 0, 3)
    normalized = signal * np.exp(-exponent * log_speed)
    return np.asarray(normalized - normalized.mean())
