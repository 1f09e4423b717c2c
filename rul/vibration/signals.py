"""Array types, constants and input validation that the vibration modules share."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rul.core.errors import InputError

Signal = NDArray[np.float64]

MAINS_FREQUENCIES_HZ = np.array([50.0, 60.0])


def remove_dc_offset(samples: ArrayLike, min_length: int = 2) -> Signal:
    """Return one channel of `samples` as float64, with a mean of 0.

    Raises:
        InputError: `samples` has several channels or fewer than `min_length` values, or is constant or not finite.
    """
    signal = np.squeeze(np.asarray(samples, dtype=np.float64))
    if signal.ndim > 1:
        raise InputError(f"Expected one channel, but the signal has the shape {signal.shape}.")
    if signal.size < min_length:
        raise InputError(f"The signal has {signal.size} samples, and needs at least {min_length}.")
    if not np.isfinite(signal).all():
        raise InputError("The signal has samples that are missing, infinite or not numeric.")
    if np.ptp(signal) == 0:
        raise InputError("The signal is constant.")
    return np.asarray(signal - signal.mean())


@lru_cache(maxsize=4)
def get_hann_window(length: int) -> Signal:
    """Return a Hann window of `length` samples. The array is cached, so callers must not modify it."""
    return np.hanning(length)


def validate_positive(**values: float) -> None:
    """Raise an InputError that names the first of `values` that is not positive and finite."""
    for name, value in values.items():
        if not 0 < value < np.inf:
            raise InputError(f"{name} must be a positive number, not {value}.")
