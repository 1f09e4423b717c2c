"""Simulated vibration of a healthy machine and of bearing defects."""

from collections.abc import Mapping

import numpy as np
from scipy import fft

from rul.vibration.signals import Signal


def simulate_impacts(
    times: Signal, amplitudes: Signal, sample_count: int, sample_rate: float, resonance: float, decay: float
) -> Signal:
    """Return the response of one resonance to a series of impacts.

    Args:
        times: Of the impacts, in seconds.
        amplitudes: Of the impacts.
        sample_count: The length of the result.
        sample_rate: In Hz.
        resonance: The natural frequency, in Hz.
        decay: The exponential decay rate, in 1/s.
    """
    impulses = np.bincount(np.rint(times * sample_rate).astype(int), amplitudes, sample_count)[:sample_count]
    lags = np.arange(int(10 * sample_rate / decay)) / sample_rate
    impulse_response = np.exp(-decay * lags) * np.sin(2 * np.pi * resonance * lags)
    fft_length = fft.next_fast_len(sample_count + len(impulse_response), real=True)
    return np.asarray(
        fft.irfft(fft.rfft(impulses, fft_length) * fft.rfft(impulse_response, fft_length), fft_length)[:sample_count]
    )


def simulate_defect_vibration(
    rng: np.random.Generator,
    fault: str,
    orders: Mapping[str, float],
    shaft_frequency: float,
    sample_count: int,
    sample_rate: float,
) -> Signal:
    """Return the vibration that a defect adds to a bearing, at an RMS of 1.

    Rolling elements slip, so the intervals between impacts vary by 0.5%. A defect that rotates with the shaft or
    the cage is amplitude-modulated by the load zone.

    Args:
        rng: The source of randomness.
        fault: The defect's location, a key of `orders`.
        orders: As from `fault_orders`.
        shaft_frequency: In Hz.
        sample_count: The length of the result.
        sample_rate: In Hz.
    """
    period = 1 / (orders[fault] * shaft_frequency)
    intervals = period * rng.normal(1, 0.005, int(sample_count / sample_rate / period) + 3)
    times = np.cumsum(intervals) - rng.uniform(0, intervals[0])
    modulation_frequency = shaft_frequency * {"inner_race": 1.0, "ball": orders["cage"]}.get(fault, 0.0)
    load = 1 + 0.8 * np.cos(2 * np.pi * modulation_frequency * times + rng.uniform(0, 2 * np.pi))
    amplitudes = load * rng.normal(1, 0.1, len(times))
    vibration = simulate_impacts(times, amplitudes, sample_count, sample_rate, resonance=0.27 * sample_rate, decay=1200)
    return np.asarray(vibration / vibration.std())


def simulate_background_vibration(
    rng: np.random.Generator, shaft_frequency: float, sample_count: int, sample_rate: float
) -> Signal:
    """Return `sample_count` samples of a healthy machine: noise, unbalance, misalignment and a gear mesh.

    The RMS is about 1. `shaft_frequency` and `sample_rate` are in Hz.
    """
    revolutions = np.arange(sample_count) * shaft_frequency / sample_rate
    amplitudes_by_order = {1: 0.5, 2: 0.25, 23: 0.4}
    tones = sum(
        amplitude * np.sin(2 * np.pi * (order * revolutions + rng.random()))
        for order, amplitude in amplitudes_by_order.items()
    )
    return np.asarray(tones + rng.normal(0, 0.87, sample_count))
