"""The nonparametric maximum-likelihood estimate of a life distribution: Turnbull's, which includes Kaplan-Meier's.

The estimate has a jump of the cumulative hazard in each innermost interval of the data. The log likelihood is concave
in these jumps, also with truncation, and is maximized by alternating EM and iterative convex minorant (ICM) steps.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rul.core.array_types import FloatArray, IntArray
from rul.core.survival.lifetimes import Lifetimes

_CERTAIN_FAILURE_JUMP = 50.0  # stands for the infinite jump in an interval that no unit is known to have survived
_MIN_JUMP = 1e-10  # smaller jumps are remnants of the iteration
_TOLERANCE = 1e-4  # the gain in log likelihood at which to stop
_MAX_ITERATION_COUNT = 300
_MAX_HALVING_COUNT = 12
_MIN_CURVATURE = 1.0  # bounds the ICM step where the log likelihood is linear
# Where few units have entered, the estimate is erratic and, with intervals, biased upward. It begins after that.
_MIN_ENTERED_FRACTION = 0.05


class NonparametricCdf(NamedTuple):
    """The points of a probability plot. Every array has shape (points,).

    Attributes:
        ages: The age of each exact failure or, after a step within an interval, the middle of the flat that follows.
        cdf: The estimated probability of failure by each age, given survival to `start_age`.
        plotting_positions: Probabilities strictly between 0 and 1: `cdf`, or the middle of an exact failure's step.
        start_age: The age from which enough units were under observation. It is 0 without truncation.
    """

    ages: FloatArray
    cdf: FloatArray
    plotting_positions: FloatArray
    start_age: float


def estimate_nonparametric_cdf(lifetimes: Lifetimes) -> NonparametricCdf:
    """Return the estimate for `lifetimes`, which has no points if there are no failures."""
    lifetimes = lifetimes[(lifetimes.exposure > 0) & (lifetimes.counts > 0)]
    if not lifetimes.failure_count:
        return NonparametricCdf(np.zeros(0), np.zeros(0), np.zeros(0), 0.0)
    lower, upper, jumps = _estimate_jumps(lifetimes)
    start_age = _find_start_age(lifetimes)
    is_step = (jumps > _MIN_JUMP) & (upper > start_age)
    lower, upper, jumps = (values[is_step] for values in (lower, upper, jumps))
    cdf = -np.expm1(-jumps.cumsum())
    is_exact = np.nextafter(lower, np.inf) == upper
    ages = np.where(is_exact, upper, np.sqrt(upper * np.r_[lower[1:], lifetimes.interval_start.max()].clip(min=upper)))
    positions = np.where(is_exact, cdf - np.diff(cdf, prepend=0) / 2, cdf)
    is_plotted = positions < 1
    return NonparametricCdf(ages[is_plotted], cdf[is_plotted], positions[is_plotted], start_age)


def _find_start_age(lifetimes: Lifetimes) -> float:
    """Return the age by which enough units had entered that one early failure does not dominate the estimate."""
    order = np.argsort(lifetimes.entry_age)
    entered_count = max(np.sqrt(lifetimes.unit_count), _MIN_ENTERED_FRACTION * lifetimes.unit_count)
    return float(lifetimes.entry_age[order[np.searchsorted(lifetimes.counts[order].cumsum(), entered_count)]])


def _estimate_jumps(lifetimes: Lifetimes) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the innermost intervals (lower, upper], and the jump of the cumulative hazard in each."""
    failed = lifetimes.failed
    is_exact = failed & ~lifetimes.is_interval
    survived_age = np.where(is_exact, np.nextafter(lifetimes.end_age, 0), lifetimes.interval_start)
    starts = np.unique(survived_age)
    ends = np.unique(np.r_[lifetimes.end_age[failed], lifetimes.entry_age])
    earlier_start_count = np.searchsorted(starts, ends)
    is_innermost = np.diff(earlier_start_count, prepend=0) > 0
    lower = starts[earlier_start_count[is_innermost] - 1]
    upper = ends[is_innermost]

    entry, start, end = np.searchsorted(upper, [lifetimes.entry_age, survived_age, lifetimes.end_age], "right")
    survivor_counts = sum_over_ranges(entry, start, lifetimes.counts, len(upper))
    is_certain = (survivor_counts == 0) & (sum_over_ranges(start, end, lifetimes.counts * failed, len(upper)) > 0)
    certain_count = np.r_[0, is_certain.cumsum()]
    is_informative = failed & (certain_count[start] == certain_count[end])
    likelihood = _JumpLikelihood(
        start[is_informative], end[is_informative], lifetimes.counts[is_informative], survivor_counts
    )
    return lower, upper, np.where(is_certain, _CERTAIN_FAILURE_JUMP, likelihood.maximize())


@dataclass(frozen=True)
class _JumpLikelihood:
    """counts @ log(1 - exp(-sum(jumps[start:end]))) - survivor_counts @ jumps, with a term for each failure."""

    start: IntArray
    end: IntArray
    counts: IntArray
    survivor_counts: FloatArray

    def maximize(self) -> FloatArray:
        widths = self.end - self.start
        jumps = np.log1p(self._sum_over_failures(self.counts / widths) / self.survivor_counts.clip(min=1))
        if (widths == 1).all():  # the Kaplan-Meier estimate
            return jumps
        at_risk = (self.survivor_counts + self._sum_over_failures(self.counts)).clip(min=1)
        value = -np.inf
        for _ in range(_MAX_ITERATION_COUNT):
            previous_value = value
            em_jumps = jumps * self._sum_over_failures(self.counts / self._compute_probabilities(jumps)) / at_risk
            jumps, value = self._take_icm_step(em_jumps)
            if value - previous_value < _TOLERANCE:
                break
        return jumps

    def _take_icm_step(self, jumps: FloatArray) -> tuple[FloatArray, float]:
        """Take a diagonal Newton step in the cumulative hazard, projected on the increasing sequences."""
        from scipy.optimize import isotonic_regression  # slow to import, and not needed for exact failures

        probabilities = self._compute_probabilities(jumps)
        scores = self.counts * (1 / probabilities - 1)
        gradient = -np.diff(self._sum_over_failures(scores) - self.survivor_counts, append=0)
        curvature = sum(np.bincount(index, scores / probabilities, len(jumps) + 1) for index in (self.start, self.end))
        weights = np.maximum(curvature, _MIN_CURVATURE)[1:]
        target = isotonic_regression(jumps.cumsum() + gradient / weights, weights=weights).x.clip(min=0)
        step = np.diff(target, prepend=0) - jumps
        value = self._compute_value(jumps)
        for count in range(_MAX_HALVING_COUNT):
            trial = jumps + step / 2**count
            if (trial_value := self._compute_value(trial)) > value:
                return trial, trial_value
        return jumps, value

    def _compute_value(self, jumps: FloatArray) -> float:
        probabilities = self._compute_probabilities(jumps)
        if probabilities.min() <= 0:
            return -np.inf
        return float(self.counts @ np.log(probabilities) - self.survivor_counts @ jumps)

    def _compute_probabilities(self, jumps: FloatArray) -> FloatArray:
        cumulative_hazard = np.r_[0, jumps.cumsum()]
        return -np.expm1(cumulative_hazard[self.start] - cumulative_hazard[self.end])

    def _sum_over_failures(self, weights: FloatArray | IntArray) -> FloatArray:
        return sum_over_ranges(self.start, self.end, weights, len(self.survivor_counts))


def sum_over_ranges(start: IntArray, end: IntArray, weights: FloatArray | IntArray, length: int) -> FloatArray:
    """Return for each index below `length` the total weight of the ranges [start, end) that contain it."""
    changes = np.bincount(start, weights, length + 1) - np.bincount(end, weights, length + 1)
    return changes.cumsum()[:-1].clip(min=0)
