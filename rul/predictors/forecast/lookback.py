"""Network inputs and target scaling for a regularly sampled health index."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

CHANNEL_COUNT = 4  # of `LookbackWindows.inputs`
_VOLATILITY_FLOOR = 0.006  # added to the volatility, because jumps do not shrink with it
_REFERENCE_VOLATILITY = 0.03  # the volatility channel is 0 at this value
_LINEAR_RANGE_VOLATILITIES = 8  # asinh compresses larger changes
_TARGET_GAIN = 2.5  # makes a typical scaled change about 1
_MAX_LOG_CHANGE = 3.0  # bounds a forecast to a factor of 20 from the origin


@dataclass(frozen=True)
class LookbackWindows:
    """The latest values of the logarithm of a health index, up to each origin.

    Changes are measured from the origin, in units of the recent volatility, and compressed by asinh. What a network
    learns on a quiet period therefore transfers to levels and fluctuations outside the training data.
    """

    log_values: Tensor  # (origins, lookback)
    healthy_log_level: Tensor  # (origins,) the logarithm of the index when the bearing was new

    @cached_property
    def volatility(self) -> Tensor:
        """(origins, 1): the exponentially weighted mean of the absolute differences."""
        differences = self.log_values.diff().abs()
        weights = torch.linspace(-3, 0, differences.shape[1], dtype=differences.dtype).softmax(0)
        return (differences * weights).sum(1, keepdim=True) + _VOLATILITY_FLOOR

    @property
    def inputs(self) -> Tensor:
        """(origins, lookback, CHANNEL_COUNT): scaled path, differences, rise over the healthy level, and volatility."""
        differences = self.log_values.diff(prepend=self.log_values[:, :1]) / self.volatility
        rise = (self.log_values - self.healthy_log_level[:, None]).tanh()
        volatility = ((self.volatility / _REFERENCE_VOLATILITY).log() / 2).tanh().expand_as(rise)
        return torch.stack([self.scale_log_values(self.log_values), differences.asinh(), rise, volatility], -1).float()

    def scale_log_values(self, log_values: Tensor) -> Tensor:
        """Map `log_values` (origins, steps) to the scale of the networks."""
        changes = log_values - self.log_values[:, -1:]
        return _TARGET_GAIN * (changes / (_LINEAR_RANGE_VOLATILITIES * self.volatility)).asinh().float()

    def compute_log_changes(self, scaled_values: Tensor) -> Tensor:
        """Map `scaled_values` (origins, ...) back to changes of the logarithm since the origin."""
        scale = _LINEAR_RANGE_VOLATILITIES * self.volatility.view(-1, *[1] * (scaled_values.dim() - 1))
        return ((scaled_values.double() / _TARGET_GAIN).sinh() * scale).clamp(-_MAX_LOG_CHANGE, _MAX_LOG_CHANGE)
