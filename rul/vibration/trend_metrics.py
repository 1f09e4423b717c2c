"""Metrics of a health index's suitability for prognosis. Each ranges from 0 to 1, and higher is better."""

from collections.abc import Sequence

import numpy as np

from rul.core.errors import InputError
from rul.vibration.signals import Signal


def monotonicity(index: Signal, smoothing: int = 1) -> float:
    """Return |rises - falls| / steps for the moving average of `index` over `smoothing` values."""
    if not 0 < smoothing < len(index):
        raise InputError(f"smoothing={smoothing} must be positive and less than the index's length, {len(index)}.")
    return float(abs(np.sign(index[smoothing:] - index[:-smoothing]).mean()))


def trendability(indices: Sequence[Signal]) -> float:
    """Return the smallest absolute correlation between two units' `indices`, each resampled over its own life."""
    _validate_unit_count(indices)
    life_fractions = np.linspace(0, 1, min(map(len, indices)))
    curves = [np.interp(life_fractions, np.linspace(0, 1, len(index)), index) for index in indices]
    return float(np.abs(np.corrcoef(curves)).min())


def prognosability(indices: Sequence[Signal]) -> float:
    """Return exp(-standard deviation of the final values / mean change over a life), for the units' `indices`."""
    _validate_unit_count(indices)
    initial, final = np.array([(index[0], index[-1]) for index in indices]).T
    return float(np.exp(-final.std(ddof=1) / np.abs(final - initial).mean()))


def _validate_unit_count(indices: Sequence[Signal]) -> None:
    if len(indices) < 2:
        raise InputError(f"indices must have the curves of at least two units, not {len(indices)}.")
