"""Selection of the deconvolution filter's length by cross-validation."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from rul.core.errors import InputError
from rul.vibration.deconvolution.cyclostationary import cycbd
from rul.vibration.signals import Signal, remove_dc_offset

_MIN_SCORE_FRACTION = 0.95  # of the best score; the OACYCBD paper defines no selection rule
_HARMONIC_COUNT = 10  # in ICS2


def best_filter_length(
    signal: ArrayLike, sample_rate: float, cyclic_frequency: float, lengths: Sequence[int] = (10, 20, 40, 80, 160, 320)
) -> int:
    """Return the shortest CYCBD filter length whose two-fold cross-validated cyclostationarity is near the best.

    Args:
        signal: One channel without gaps.
        sample_rate: In Hz.
        cyclic_frequency: In Hz.
        lengths: The candidates, in taps. Those above a sixteenth of the signal's length are skipped.

    Raises:
        InputError: The signal is unusable, or too short for any of `lengths`.
    """
    halves = np.array_split(remove_dc_offset(signal), 2)
    usable_lengths = [length for length in sorted(lengths) if 8 * length <= len(halves[1])]
    if not usable_lengths:
        raise InputError(f"The signal is too short to try a filter of {min(lengths)} taps.")
    scores = np.zeros(len(usable_lengths))
    for index, length in enumerate(usable_lengths):
        for training_half, validation_half in (halves, halves[::-1]):
            taps = cycbd(training_half, sample_rate, cyclic_frequency, filter_length=length).filter
            scores[index] += compute_cyclostationarity(
                np.convolve(validation_half, taps, "valid"), cyclic_frequency / sample_rate
            )
    return usable_lengths[int(np.argmax(scores >= _MIN_SCORE_FRACTION * scores.max()))]


def compute_cyclostationarity(signal: Signal, cycles_per_sample: float) -> float:
    """Return ICS2 (equation 5): the power of the squared `signal` at multiples of `cycles_per_sample`, over DC."""
    energy = signal**2 / np.mean(signal**2) - 1
    cycles = cycles_per_sample * np.arange(len(signal))
    coefficients = [
        np.mean(energy * np.exp(-2j * np.pi * harmonic * cycles)) for harmonic in range(1, _HARMONIC_COUNT + 1)
    ]
    return float(np.sum(np.abs(coefficients) ** 2))
