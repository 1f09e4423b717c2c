"""Likelihood-ratio confidence bounds of any smooth function of the parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from rul.core.array_types import FloatArray
from rul.core.survival.newton import Evaluation

CONFIDENCE = 0.95
_UPPER_LEVEL = (1 + CONFIDENCE) / 2
_TOLERANCE = 2e-3  # of a bound, in standard errors
_DIFFERENCE_STEP = 1e-6  # in standard errors
_MAX_ITERATION_COUNT = 60
_MAX_HALVING_COUNT = 20
_MAX_SHORTFALL = 1.0  # in log likelihood; farther outside the region, the penalty may be too weak
_MIN_GAIN_FRACTION = 0.25  # the Armijo condition, which prevents oscillation for a strongly curved quantity

Quantity = Callable[[FloatArray], Any]  # a scalar function of the parameters


class Estimate(NamedTuple):
    """A maximum-likelihood estimate with its two-sided bounds at `CONFIDENCE`, as floats or as arrays.

    A bound that the data do not determine is the limit of the quantity's range, such as 0 or infinity.
    """

    value: Any
    lower: Any
    upper: Any


def compute_critical_value(failure_count: int, coefficient_count: int, is_shape_fixed: bool) -> float:
    """Return the likelihood-ratio statistic at a bound.

    The chi-square quantile is too small if the shape is estimated from few failures. This value is exact for a
    coefficient of a lognormal regression on `failure_count` complete lifetimes, and tends to that quantile.
    """
    if is_shape_fixed:
        return float(ndtri(_UPPER_LEVEL) ** 2)
    degrees_of_freedom = failure_count - coefficient_count
    return float(failure_count * np.log1p(stdtrit(degrees_of_freedom, _UPPER_LEVEL) ** 2 / degrees_of_freedom))


def compute_shape_correction(unit_count: int, coefficient_count: int) -> float:
    """Return what the bounds of the shape add to the critical value, because each fitted effect biases the shape.

    It is the additional Bartlett term of the variance in a normal regression, times the fraction of failed units:
    under heavy censoring, the effects are estimated from the numbers of failures instead of their ages.
    """
    return float(ndtri(_UPPER_LEVEL) ** 2 * (coefficient_count**2 - 1) / (2 * unit_count))


@dataclass(frozen=True)
class ConfidenceRegion:
    """The parameters whose likelihood-ratio statistic is at most `critical_value`.

    The extremes of a quantity over this region are its profile-likelihood bounds.
    """

    evaluate: Callable[[FloatArray], Evaluation]
    maximum: Evaluation
    critical_value: float

    def estimate(self, quantity: Quantity) -> Estimate:
        """Return the value of `quantity` at the maximum, with its bounds."""
        with np.errstate(all="ignore"):  # a trial step may overflow, and is then rejected
            lower = -self._find_upper_bound(lambda parameters: -quantity(parameters))
            return Estimate(float(quantity(self.maximum.parameters)), lower, self._find_upper_bound(quantity))

    def _find_upper_bound(self, quantity: Quantity) -> float:
        """Return the maximum of `quantity` in the region, or infinity if the iteration finds none.

        Each step leads to the maximum of the linearized quantity on the contour of the local quadratic log likelihood.
        """
        difference_steps = _DIFFERENCE_STEP * np.sqrt(self.maximum.covariance.diagonal())
        current: Evaluation | None = self.maximum
        for _ in range(_MAX_ITERATION_COUNT):
            if current is None:
                break
            value = quantity(current.parameters)
            shifted_values = [quantity(shifted) for shifted in current.parameters + np.diag(difference_steps)]
            gradient = (np.array(shifted_values) - value) / difference_steps
            covariance = current.covariance
            std = np.sqrt(gradient @ covariance @ gradient)
            if std == 0:
                return float(value)
            newton_step = covariance @ current.gradient
            squared_radius = float(newton_step @ current.gradient) - 2 * self._compute_shortfall(current)
            step = newton_step + covariance @ gradient * np.sqrt(max(squared_radius, 0)) / std
            # Outside the region, the merit is the quantity less this multiple of the shortfall: twice the multiplier.
            penalty = 2 * std / np.sqrt(max(squared_radius, 1))
            expected_gain = gradient @ step + penalty * max(self._compute_shortfall(current), 0)
            if abs(expected_gain) < _TOLERANCE * std:
                return float(value + gradient @ step)
            current = self._search_line(quantity, current, step, penalty, expected_gain)
        return np.inf

    def _search_line(
        self, quantity: Quantity, start: Evaluation, step: FloatArray, penalty: float, expected_gain: float
    ) -> Evaluation | None:
        """Halve `step` until it stays near the region and achieves a part of the `expected_gain` in merit."""

        def compute_merit(point: Evaluation) -> float:
            return quantity(point.parameters) - penalty * max(self._compute_shortfall(point), 0)

        start_merit = compute_merit(start)
        max_shortfall = max(self._compute_shortfall(start), _MAX_SHORTFALL)
        for fraction in 0.5 ** np.arange(_MAX_HALVING_COUNT):
            trial = self.evaluate(start.parameters + fraction * step)
            is_near = trial.is_finite and self._compute_shortfall(trial) <= max_shortfall
            if is_near and compute_merit(trial) - start_merit >= _MIN_GAIN_FRACTION * fraction * expected_gain:
                return trial
        return None

    def _compute_shortfall(self, point: Evaluation) -> float:
        """Return how far the log likelihood at `point` is below that on the boundary of the region."""
        return self.maximum.value - self.critical_value / 2 - point.value
