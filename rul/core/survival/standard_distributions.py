"""The distributions of the standardized log lifetime z: smallest extreme value (Weibull) and normal (lognormal)."""

from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import log_ndtr, ndtri

from rul.core.array_types import FloatArray

MAX_EXPONENT = 200.0  # bounds the argument of exp(), far below float64 overflow
_LOG_SQRT_TWO_PI = np.log(2 * np.pi) / 2


class HazardTerms(NamedTuple):
    """The cumulative hazard H(z), the hazard rate h = H', and log h with its first two derivatives."""

    cumulative: FloatArray
    rate: FloatArray
    log_rate: FloatArray
    log_rate_slope: FloatArray
    log_rate_curvature: FloatArray


class StandardDistribution(Protocol):
    """A distribution of z without parameters."""

    def compute_cumulative_hazard(self, z: FloatArray) -> FloatArray:
        """Return -log P(Z > `z`)."""

    def compute_hazard_terms(self, z: FloatArray) -> HazardTerms:
        """Return what the likelihood and its derivatives need at `z`."""

    def compute_quantile(self, probability: FloatArray | float) -> FloatArray:
        """Return the z at which the CDF equals `probability`."""


class SmallestExtremeValue:
    """The `StandardDistribution` of a Weibull lifetime: H(z) = exp(z)."""

    def compute_cumulative_hazard(self, z: FloatArray) -> FloatArray:
        return np.exp(np.minimum(z, MAX_EXPONENT))

    def compute_hazard_terms(self, z: FloatArray) -> HazardTerms:
        hazard = self.compute_cumulative_hazard(z)
        return HazardTerms(hazard, hazard, z, np.ones_like(z), np.zeros_like(z))

    def compute_quantile(self, probability: FloatArray | float) -> FloatArray:
        return np.log(-np.log1p(-probability))


class StandardNormal:
    """The `StandardDistribution` of a lognormal lifetime."""

    def compute_cumulative_hazard(self, z: FloatArray) -> FloatArray:
        return -log_ndtr(-z)

    def compute_hazard_terms(self, z: FloatArray) -> HazardTerms:
        cumulative = self.compute_cumulative_hazard(z)
        log_rate = cumulative - z**2 / 2 - _LOG_SQRT_TWO_PI
        rate = np.exp(log_rate)
        return HazardTerms(cumulative, rate, log_rate, rate - z, rate * (rate - z) - 1)

    def compute_quantile(self, probability: FloatArray | float) -> FloatArray:
        return ndtri(probability)
