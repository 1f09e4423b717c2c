"""Augmentation for forecasters of a health index. A healthy period shows the sensor's noise, but no degradation."""

import numpy as np
import torch
from torch import Tensor

from rul.core.array_types import FloatArray, IntArray
from rul.predictors.forecast.lookback import LookbackWindows

# Mean sizes of the components of synthetic degradation, in volatilities per snapshot.
_MEAN_DRIFT = 0.12
_MEAN_DIFFUSION = 0.7
_MEAN_JUMP = 3.0
_JUMP_PROBABILITY = 0.02  # at each snapshot
_DIFFUSION_DEGREES_OF_FREEDOM = 5  # of its Student t increments
_TYPICAL_VOLATILITY = 0.02
_MAX_VOLATILITY = 0.25  # after the gain
_MAX_LOG_GAIN = 3.0
_MEAN_LOG_RISE = 0.7  # of a window's first value over the healthy level


def add_synthetic_degradation(
    windows: LookbackWindows, log_targets: Tensor, step_offsets: IntArray, fraction: float, rng: np.random.Generator
) -> tuple[LookbackWindows, Tensor]:
    """Amplify and raise a `fraction` of the examples, and add a drift, a random walk and jumps to them.

    These grow only with the square root of the volatility, because most fluctuations of a volatile index are transient.

    Returns:
        The windows and their `log_targets` (examples, steps), both relative to the healthy level.
    """
    count, lookback = windows.log_values.shape
    positions = np.r_[:lookback, lookback - 1 + step_offsets]
    degradation = torch.from_numpy(_simulate_degradation(count, lookback + step_offsets[-1], rng)[:, positions])
    gain = torch.from_numpy(rng.uniform(0, _MAX_LOG_GAIN, (count, 1))).exp()
    gain = gain.minimum(_MAX_VOLATILITY / windows.volatility)
    paths = torch.cat([windows.log_values, log_targets], 1) - windows.healthy_log_level[:, None]
    degraded = gain * paths + degradation * (gain * windows.volatility * _TYPICAL_VOLATILITY).sqrt()
    degraded = degraded - degraded[:, :1] + torch.from_numpy(rng.exponential(_MEAN_LOG_RISE, (count, 1)))
    paths = torch.where(torch.from_numpy(rng.random((count, 1)) < fraction), degraded, paths)
    return LookbackWindows(paths[:, :lookback], torch.zeros(count)), paths[:, lookback:]


def _simulate_degradation(count: int, length: int, rng: np.random.Generator) -> FloatArray:
    drift = rng.exponential(_MEAN_DRIFT, (count, 1))
    diffusion = rng.exponential(_MEAN_DIFFUSION, (count, 1))
    jumps = rng.exponential(_MEAN_JUMP, (count, length)) * (rng.random((count, length)) < _JUMP_PROBABILITY)
    return (drift + diffusion * rng.standard_t(_DIFFUSION_DEGREES_OF_FREEDOM, (count, length)) + jumps).cumsum(1)
