"""The likelihood of every parametric life distribution under every design.

    P(lifetime <= age | x) = F(z),    z = x @ coefficients + slope * log(age / reference_age)

F is a `StandardDistribution`. The slope is the Weibull shape, or 1 / sigma of the lognormal distribution. With knots,
each segment of log age has its own slope. The parameter vector holds the coefficients, followed by the slopes.
z is linear in it, which makes the log likelihood of untruncated data concave.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from scipy import sparse

from rul.core.array_types import FloatArray, IntArray
from rul.core.survival.lifetimes import Lifetimes
from rul.core.survival.newton import Evaluation
from rul.core.survival.standard_distributions import MAX_EXPONENT, StandardDistribution

MIN_AGE = 1e-300  # replaces age 0 in logarithms
# The probability of an interval narrower than this fraction of its age is the density times the width. The error of
# that is below the rounding error of a difference of two CDF values.
_MIN_RELATIVE_WIDTH = 1e-6

Matrix: TypeAlias = FloatArray | sparse.csr_array | sparse.csc_array


def build_age_basis(log_age: FloatArray, knots: Sequence[float] | FloatArray) -> FloatArray:
    """Return (segments, ...) the part of the distance from 0 to `log_age` that lies in each segment between `knots`."""
    edges = zip([-np.inf, *knots], [*knots, np.inf], strict=True)
    return np.array([log_age.clip(lower, upper) - np.clip(0, lower, upper) for lower, upper in edges])


class LifeLikelihood:
    """The log likelihood of `lifetimes`: the sum of these terms, each weighted by its count.

    - Every unit survived from its entry to the start of its interval: H(entry_age) - H(interval_start).
    - An exact failure adds the log hazard rate at its age.
    - A failure within an interval adds log(1 - exp(H(interval_start) - H(end_age))).

    Args:
        lifetimes: The observations, all with positive exposure.
        design: The design matrix (units, coefficients), dense or sparse.
        standard: The distribution of z.
        reference_age: The age at which z equals x @ coefficients: one for all units, or one for each.
        knots: The increasing values of log(age / reference_age) at which the slope changes.
    """

    def __init__(
        self,
        lifetimes: Lifetimes,
        design: Matrix,
        standard: StandardDistribution,
        reference_age: float | FloatArray,
        knots: Sequence[float] = (),
    ) -> None:
        reference_ages = np.broadcast_to(reference_age, lifetimes.end_age.shape)

        def build_points(units: IntArray, ages: FloatArray) -> Matrix:
            """Return the matrix (parameters, points) that maps the parameters to z of `units` at `ages`."""
            basis = build_age_basis(np.log(ages / reference_ages[units]), knots)
            if isinstance(design, np.ndarray):
                return np.vstack([design.T.take(units, 1), basis])
            return sparse.hstack([design[units], sparse.csr_array(basis.T)], "csr").T

        counts = lifetimes.counts.astype(float)
        width = lifetimes.end_age - lifetimes.interval_start
        is_interval = width > _MIN_RELATIVE_WIDTH * lifetimes.end_age
        survived_age = np.where(is_interval, lifetimes.interval_start, lifetimes.midpoint_age)
        has_survived = survived_age > lifetimes.entry_age
        exact = np.flatnonzero(lifetimes.failed & ~is_interval)
        censored = np.flatnonzero(has_survived & (is_interval | ~lifetimes.failed))
        truncated = np.flatnonzero(has_survived & (lifetimes.entry_age > 0))
        intervals = np.flatnonzero(is_interval)

        self._standard = standard
        self._survival_points = build_points(  # the exact failures come first
            np.r_[exact, censored, truncated],
            np.r_[survived_age[exact], survived_age[censored], lifetimes.entry_age[truncated]],
        )
        self._survival_weights = np.r_[counts[exact], counts[censored], -counts[truncated]]

        # The hazard rate in age is h(z) * slope / age.
        self._exact_counts = counts[exact]
        exact_ages = survived_age[exact]
        segments = np.searchsorted(knots, np.log(exact_ages / reference_ages[exact]))
        self._segment_counts = np.bincount(segments, self._exact_counts, len(knots) + 1)
        self._constant = self._exact_counts @ np.log(np.where(width[exact] > 0, width[exact], 1) / exact_ages)

        self._interval_counts = counts[intervals]
        self._has_start = survived_age[intervals] > 0
        end_ages = lifetimes.end_age[intervals]
        self._start_points = build_points(intervals, np.where(self._has_start, survived_age[intervals], end_ages))
        self._end_points = build_points(intervals, end_ages)

    def evaluate(self, parameters: FloatArray) -> Evaluation:
        """Return the log likelihood with its derivatives. It is -inf unless the slopes are positive."""
        slope_indices = np.arange(len(parameters) - len(self._segment_counts), len(parameters))
        slopes = parameters[slope_indices]
        z = parameters @ self._survival_points
        if not (slopes.min() > 0 and z.max(initial=0) < MAX_EXPONENT):
            return Evaluation(parameters, -np.inf, np.zeros_like(parameters), np.eye(len(parameters)))
        value, gradient, information = self._evaluate_survival_and_exact_failures(z)
        value += self._constant + self._segment_counts @ np.log(slopes)
        gradient[slope_indices] += self._segment_counts / slopes
        information[slope_indices, slope_indices] += self._segment_counts / slopes**2
        if len(self._interval_counts):
            interval_value, interval_gradient, interval_information = self._evaluate_intervals(parameters)
            value += interval_value
            gradient += interval_gradient
            information += interval_information
        return Evaluation(parameters, float(value), gradient, information)

    def _evaluate_survival_and_exact_failures(self, z: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        terms = self._standard.compute_hazard_terms(z)
        exact = slice(len(self._exact_counts))
        value = self._exact_counts @ terms.log_rate[exact] - self._survival_weights @ terms.cumulative
        score = -self._survival_weights * terms.rate
        curvature = -score * terms.log_rate_slope
        score[exact] += self._exact_counts * terms.log_rate_slope[exact]
        curvature[exact] -= self._exact_counts * terms.log_rate_curvature[exact]
        return value, self._survival_points @ score, _compute_gram_matrix(self._survival_points, curvature)

    def _evaluate_intervals(self, parameters: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        counts = self._interval_counts
        start = self._standard.compute_hazard_terms(parameters @ self._start_points)
        end = self._standard.compute_hazard_terms(parameters @ self._end_points)
        increment = end.cumulative - start.cumulative * self._has_start
        probability = -np.expm1(-increment)
        survival = np.exp(-increment)
        start_rate = start.rate * self._has_start / probability
        end_rate = end.rate / probability
        # The two ends are subtracted before they are squared, since they nearly cancel in a narrow interval.
        increment_gradient = self._end_points * end_rate - self._start_points * start_rate
        weights = counts * survival
        information = (
            _compute_gram_matrix(increment_gradient, weights)
            - _compute_gram_matrix(self._end_points, weights * end_rate * end.log_rate_slope)
            + _compute_gram_matrix(self._start_points, weights * start_rate * start.log_rate_slope)
        )
        return counts @ np.log(probability), increment_gradient @ weights, information


def _compute_gram_matrix(points: Matrix, weights: FloatArray) -> FloatArray:
    if isinstance(points, np.ndarray):
        return (points * weights) @ points.T
    weighted = sparse.csc_array(points, copy=True)
    weighted.data *= weights.repeat(np.diff(weighted.indptr))  # several times as fast as broadcasting
    return (weighted.tocsr() @ points.T).toarray()
