"""The two-parameter Weibull distribution of lifetimes."""

from typing import Any, NamedTuple, Self

import numpy as np

from rul.core.array_types import FloatArray
from rul.core.errors import InputError
from rul.core.fleet import Fleet
from rul.core.prediction import MEDIAN_INDEX, QUANTILE_LEVELS, Prediction
from rul.core.survival.lifetimes import Lifetimes
from rul.core.survival.standard_distributions import MAX_EXPONENT
from rul.core.survival.weibull_fit import fit_weibull

QUANTILE_CUMULATIVE_HAZARDS = -np.log1p(-QUANTILE_LEVELS)
# A point estimate carries no uncertainty, so a few equal lifetimes must not make it deterministic, nor overflow H.
_FITTED_SHAPE_RANGE = (0.5, 40.0)


class WeibullDistribution(NamedTuple):
    """The distribution with the cumulative hazard H(age) = (age / scale) ** shape.

    `scale` is in the fleet's time unit. The `compute_` methods accept NumPy arrays and torch tensors.
    """

    scale: float
    shape: float

    @classmethod
    def fit(cls, fleet: Fleet) -> Self:
        """Return the posterior mode of `fit_weibull` for all units of `fleet` pooled, without covariates.

        Raises:
            InputError: If no unit was observed for a positive time.
        """
        lifetimes = Lifetimes.from_fleet(fleet)
        is_at_risk = lifetimes.exposure > 0
        if not is_at_risk.any():
            raise InputError("Every unit has a single row at its final age, so there is no time at risk to fit.")
        estimate = fit_weibull(lifetimes[is_at_risk])
        intercept, log_shape = estimate.mode
        return cls.from_log_hazard(estimate.reference_age, intercept, log_shape.clip(*np.log(_FITTED_SHAPE_RANGE)))

    @classmethod
    def from_log_hazard(cls, age: float, log_hazard: float, log_shape: float) -> Self:
        """Return the distribution with the shape exp(`log_shape`) for which log H(`age`) = `log_hazard`."""
        shape = float(np.exp(log_shape))
        return cls(age * float(np.exp(min(-log_hazard / shape, MAX_EXPONENT))), shape)

    @property
    def median(self) -> float:
        return float(self.scale * np.log(2) ** (1 / self.shape))

    def compute_cumulative_hazard(self, age: Any) -> Any:
        """Return H(`age`), which is 0 for a negative age."""
        return (age.clip(min=0) / self.scale) ** self.shape

    def compute_remaining_life(self, age: Any, hazard_increments: Any) -> Any:
        """Return the time (ages, increments) from each `age` until H has grown by each of `hazard_increments`."""
        cumulative_hazard = self.compute_cumulative_hazard(age)[:, None] + hazard_increments
        return (self.scale * cumulative_hazard ** (1 / self.shape) - age[:, None]).clip(min=0)

    def predict(self, age: FloatArray) -> Prediction:
        """Return the distribution of the remaining life, given survival to each `age` (rows,)."""
        quantiles = self.compute_remaining_life(age, QUANTILE_CUMULATIVE_HAZARDS)
        return Prediction(quantiles[:, MEDIAN_INDEX], quantiles)
