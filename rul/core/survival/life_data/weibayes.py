"""Weibayes: a one-sided confidence bound of a Weibull distribution of known shape, valid even without failures."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaincinv

from rul.core.array_types import FloatArray
from rul.core.errors import InputError
from rul.core.survival.life_data.bounds import CONFIDENCE
from rul.core.survival.lifetimes import Lifetimes
from rul.core.survival.standard_distributions import MAX_EXPONENT
from rul.core.survival.weibull import WeibullDistribution

_SHAPE_RANGE = (0.05, 100.0)  # far wider than the shapes of real failure modes; powers of ages overflow beyond it


@dataclass(frozen=True)
class WeibayesBound:
    """The least reliable Weibull distribution of a stated shape that the data allow.

    Attributes:
        shape: The stated shape.
        confidence: The one-sided confidence level of every bound.
        failure_count: The number of observed failures.
        scale: The lower confidence bound of the scale.
    """

    shape: float
    confidence: float
    failure_count: int
    scale: float

    @property
    def distribution(self) -> WeibullDistribution:
        return WeibullDistribution(self.scale, self.shape)

    def compute_quantile(self, probability: float) -> float:
        """Return the lower bound of the age by which the fraction `probability` has failed: 0.1 for B10."""
        return float(self.scale * (-np.log1p(-probability)) ** (1 / self.shape))

    def compute_failure_probability(self, age: ArrayLike, horizon: ArrayLike) -> FloatArray:
        """Return the upper bound of the probability of failure within `horizon`, given survival to `age`."""
        start = np.maximum(age, 0.0)
        end = np.maximum(start + horizon, np.finfo(float).tiny)
        end_hazard = np.exp(np.minimum(self.shape * (np.log(end) - np.log(self.scale)), MAX_EXPONENT))
        return -np.expm1(-end_hazard * (1 - (start / end) ** self.shape))


def fit_weibayes(lifetimes: Lifetimes, shape: float, confidence: float = CONFIDENCE) -> WeibayesBound:
    """Return the bound scale^shape = 2 * sum(age^shape - entry_age^shape) / chi2(confidence, 2 * failures + 2).

    A unit that failed within an interval is credited only with the age that it is known to have reached.

    Raises:
        InputError: If `shape` or `confidence` is out of range, or no unit is known to have survived for any time.
    """
    validate_shape(shape)
    if not 0 < confidence < 1:
        raise InputError(f"confidence={confidence:g} must be between 0 and 1.")
    log_exposure = lifetimes.compute_log_exposure(lifetimes.interval_start, shape)
    if log_exposure == -np.inf:
        raise InputError("No unit is known to have worked beyond its entry age, so life has no lower bound.")
    failure_count = lifetimes.failure_count
    log_scale = (log_exposure - np.log(gammaincinv(failure_count + 1, confidence))) / shape
    return WeibayesBound(float(shape), confidence, failure_count, float(np.exp(log_scale)))


def validate_shape(shape: float) -> None:
    """Raise `InputError` unless `shape` is a plausible Weibull shape."""
    lower, upper = _SHAPE_RANGE
    if not lower <= shape <= upper:
        raise InputError(f"shape={shape:g} must be a Weibull shape from {lower:g} to {upper:g}.")
