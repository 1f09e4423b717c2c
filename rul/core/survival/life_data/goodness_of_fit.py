"""Likelihood-ratio tests of a fit's assumptions, each against a larger model of the same likelihood."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import block_diag
from scipy.special import chdtrc

from rul.core.array_types import FloatArray, IntArray
from rul.core.survival.life_data.bounds import ConfidenceRegion
from rul.core.survival.life_data.distribution import LifeDistribution
from rul.core.survival.life_data.draws import draw_parameters
from rul.core.survival.life_data.fitting import maximize_likelihood
from rul.core.survival.life_data.life_fit import LifeFit
from rul.core.survival.life_data.nonparametric import sum_over_ranges
from rul.core.survival.life_data.relations import LINEAR
from rul.core.survival.lifetimes import Lifetimes
from rul.core.survival.likelihood import MIN_AGE, LifeLikelihood
from rul.core.survival.newton import Evaluation, find_maximum

SIGNIFICANCE_LEVEL = 0.01
MIN_EFFECT_SIZE = 0.1  # a hazard rate that is wrong by less than about 10% changes no decision
_MIN_FAILURES_PER_PARAMETER = 5  # below this, the chi-square approximation fails
_MAX_SEGMENT_COUNT = 10
_MAX_BISECTION_COUNT = 2  # bounds the cost: at most 34 segments
_MAX_LEVEL_COUNT = 20  # with more distinct stress conditions, the stress is taken as continuous
# A prior of this many failures at the parametric slope keeps every segment's slope positive and finite.
_PRIOR_FAILURE_COUNT = 0.5
_TOLERANCE = 1e-4  # in standard errors


class LikelihoodRatioTest(NamedTuple):
    """The result of a test.

    Attributes:
        p_value: The chi-square probability of a statistic at least as large, if the assumption holds.
        effect_size: The square root of the statistic's excess per failure. It estimates the root-mean-square error
            of the log hazard rate at the failures.
    """

    p_value: float
    effect_size: float

    @classmethod
    def from_gain(cls, gain: float, added_count: int, parameter_count: int, failure_count: int) -> Self:
        """Test the `gain` in log likelihood from adding `added_count` parameters to `parameter_count`."""
        bartlett_factor = 1 + (parameter_count + added_count / 2) / failure_count  # that of a normal regression
        statistic = max(2 * gain, 0) / bartlett_factor
        effect_size = np.sqrt(max(statistic - added_count, 0) / failure_count)
        return cls(float(chdtrc(added_count, statistic)), float(effect_size))

    @property
    def is_rejected(self) -> bool:
        """Whether the assumption is both significantly and materially wrong."""
        return self.p_value < SIGNIFICANCE_LEVEL and self.effect_size > MIN_EFFECT_SIZE


@dataclass(frozen=True)
class FitAssessment:
    """The checks of a fit.

    Attributes:
        tests: The tests that the data support, of "family", "relation" and "common_shape".
        flexible_fit: The piecewise fit against which "family" was tested. Prefer it if that test rejects.
    """

    tests: dict[str, LikelihoodRatioTest]
    flexible_fit: LifeFit | None

    @property
    def flexible_distribution(self) -> LifeDistribution | None:
        return None if self.flexible_fit is None else self.flexible_fit.distribution


def assess_fit(fit: LifeFit) -> FitAssessment:
    """Test the family of the parametric `fit`, including a fixed shape, and its assumptions about stresses."""
    tests = {}
    flexible_fit = fit_piecewise_distribution(fit)
    if flexible_fit:
        tests["family"] = _compare_with_fit(fit, flexible_fit.log_likelihood, flexible_fit.parameter_count)
    stress_indices = [index for index, term in enumerate(fit.distribution.terms, 1) if term.relation != LINEAR]
    if stress_indices:
        stresses = fit.design[:, stress_indices]
        levels = _index_levels(stresses)
        if relation_test := _assess_relation(fit, stresses, levels):
            tests["relation"] = relation_test
        if shape_test := _assess_common_shape(fit, levels):
            tests["common_shape"] = shape_test
    return FitAssessment(tests, flexible_fit)


def fit_piecewise_distribution(fit: LifeFit, knots: list[float] | None = None) -> LifeFit | None:
    """Generalize the parametric `fit` to a slope for each segment of log age: a broken line on probability paper.

    Args:
        fit: The parametric fit.
        knots: See `LifeDistribution.knots`. By default they are quantiles of the failures.

    Returns:
        None if the data support no more parameters than `fit` has.
    """
    lifetimes = fit.lifetimes
    *coefficients, slope = fit.distribution.parameters
    distribution = replace(fit.distribution, log_acceleration=[value / slope for value in coefficients[1:]])
    reference_ages = distribution.compute_reference_ages(fit.design)
    knots = knots or _select_knots(fit, reference_ages)
    # The reference ages now carry the effects of the covariates, so this start is the parametric fit.
    start = np.r_[coefficients[0], np.zeros(len(coefficients) - 1), np.full(len(knots) + 1, slope)]
    if len(start) == fit.parameter_count or lifetimes.failure_count < len(coefficients) + _MIN_FAILURES_PER_PARAMETER:
        return None
    likelihood = LifeLikelihood(lifetimes, fit.design, distribution.standard, reference_ages, knots)
    slope_indices = np.arange(len(coefficients), len(start))

    def evaluate_penalized(parameters: FloatArray) -> Evaluation:
        _, value, gradient, information = likelihood.evaluate(parameters)
        ratios = parameters[slope_indices] / slope
        gradient[slope_indices] += _PRIOR_FAILURE_COUNT * (1 / ratios - 1) / slope
        information[slope_indices, slope_indices] += _PRIOR_FAILURE_COUNT / (ratios * slope) ** 2
        log_prior = _PRIOR_FAILURE_COUNT * (np.log(ratios) - ratios + 1).sum()
        return Evaluation(parameters, value + log_prior, gradient, information)

    maximum = find_maximum(evaluate_penalized, start, _TOLERANCE)
    distribution = replace(
        distribution,
        parameters=maximum.parameters.tolist(),
        covariance=maximum.covariance.tolist(),
        draws=draw_parameters(evaluate_penalized, maximum, len(coefficients)).tolist(),
        knots=knots,
    )
    region = ConfidenceRegion(evaluate_penalized, maximum, fit.region.critical_value)
    return LifeFit(distribution, lifetimes, fit.design, likelihood.evaluate(maximum.parameters).value, region)


def refine_piecewise_fit(fit: LifeFit, piecewise_fit: LifeFit) -> LifeFit:
    """Bisect the inner segments of `piecewise_fit`, which extends the parametric `fit`, while that lowers the AICc.

    A test needs few segments, but a prediction has to resolve features such as the gap between two populations.
    """
    for _ in range(_MAX_BISECTION_COUNT):
        knots = piecewise_fit.distribution.knots
        midpoints = np.logaddexp(knots[1:], knots[:-1]) - np.log(2)
        refined_fit = fit_piecewise_distribution(fit, np.union1d(knots, midpoints).tolist())
        if refined_fit is None or not refined_fit.aicc < piecewise_fit.aicc:
            break
        piecewise_fit = refined_fit
    return piecewise_fit


def _select_knots(fit: LifeFit, reference_ages: FloatArray) -> list[float]:
    """Return observed log ages at quantiles of the failures, denser in both tails, where families differ most.

    The failures that `fit` expects count as much as the observed ones, so that a span without failures gets knots too.
    """
    lifetimes = fit.lifetimes
    failure_count = lifetimes.failure_count
    segment_count = min(round(np.cbrt(failure_count)), failure_count // _MIN_FAILURES_PER_PARAMETER, _MAX_SEGMENT_COUNT)
    log_ages, age_index = np.unique(np.log(lifetimes.end_age / reference_ages), return_inverse=True)
    entry_index = np.searchsorted(log_ages, np.log(lifetimes.entry_age.clip(min=MIN_AGE) / reference_ages), "right")
    at_risk = sum_over_ranges(entry_index, age_index + 1, lifetimes.counts, len(log_ages))
    parameters = fit.distribution.parameters
    hazard = fit.distribution.standard.compute_cumulative_hazard(parameters[0] + parameters[-1] * log_ages)
    expected_counts = -at_risk * np.expm1(-np.diff(hazard, prepend=hazard[0]))
    observed_counts = np.bincount(age_index, lifetimes.counts * lifetimes.failed)
    cumulative_counts = np.cumsum(expected_counts + observed_counts)
    levels = (1 - np.cos(np.linspace(0, np.pi, segment_count + 1)[1:-1])) / 2
    indices = np.unique(np.searchsorted(cumulative_counts, levels * cumulative_counts[-1]).clip(max=len(log_ages) - 2))
    return log_ages[indices[indices > age_index[lifetimes.failed].min()]].tolist()


def _index_levels(stresses: FloatArray) -> IntArray:
    """Return the index of each row's stress condition. Continuous stresses are each split at their median."""
    levels = np.unique(stresses, axis=0, return_inverse=True)[1].ravel()
    if levels.max() < _MAX_LEVEL_COUNT:
        return levels
    return np.unique(stresses > np.median(stresses, 0), axis=0, return_inverse=True)[1].ravel()


def _assess_relation(fit: LifeFit, stresses: FloatArray, levels: IntArray) -> LikelihoodRatioTest | None:
    """Test against a free scale for each stress condition and, for continuous stresses, a curvature."""
    design = _select_independent_columns(np.c_[fit.design, levels[:, None] == np.unique(levels), stresses**2])
    added_count = design.shape[1] - fit.design.shape[1]
    if not added_count or fit.lifetimes.failure_count < design.shape[1] + _MIN_FAILURES_PER_PARAMETER:
        return None
    value = _compute_max_log_likelihood(fit, fit.lifetimes, design)
    return _compare_with_fit(fit, value, fit.parameter_count + added_count)


def _assess_common_shape(fit: LifeFit, levels: IntArray) -> LikelihoodRatioTest | None:
    """Test separate fits of the stress conditions that have enough failures against the same fits with one shape."""
    lifetimes = fit.lifetimes
    failure_counts = np.bincount(levels, lifetimes.counts * lifetimes.failed)
    designs = {  # within a level, only continuous stresses and other covariates vary
        level: _select_independent_columns(fit.design[levels == level]) for level in range(len(failure_counts))
    }
    tested_levels = [
        level
        for level, design in designs.items()
        if failure_counts[level] >= _MIN_FAILURES_PER_PARAMETER * design.shape[1]
    ]
    if fit.fixed_shape is not None or len(tested_levels) < 2:
        return None
    rows = [np.flatnonzero(levels == level) for level in tested_levels]
    blocks = [designs[level] for level in tested_levels]
    separate_value = sum(
        _compute_max_log_likelihood(fit, lifetimes[level_rows], block)
        for level_rows, block in zip(rows, blocks, strict=True)
    )
    block_design = block_diag(*blocks)
    block_design[:, 0] = 1  # the intercepts of the other levels become differences from the first
    gain = separate_value - _compute_max_log_likelihood(fit, lifetimes[np.concatenate(rows)], block_design)
    failure_count = int(failure_counts[tested_levels].sum())
    return LikelihoodRatioTest.from_gain(gain, len(tested_levels) - 1, block_design.shape[1] + 1, failure_count)


def _compare_with_fit(fit: LifeFit, log_likelihood: float, parameter_count: int) -> LikelihoodRatioTest:
    gain = log_likelihood - fit.log_likelihood
    added_count = parameter_count - fit.parameter_count
    return LikelihoodRatioTest.from_gain(gain, added_count, fit.parameter_count, fit.lifetimes.failure_count)


def _compute_max_log_likelihood(fit: LifeFit, lifetimes: Lifetimes, design: FloatArray) -> float:
    return maximize_likelihood(lifetimes, design, fit.family, lifetimes.reference_age, fit.fixed_shape)[1].value


def _select_independent_columns(design: FloatArray) -> FloatArray:
    """Drop each column that is a linear combination of earlier ones."""
    gram_matrix = design.T @ design
    kept: list[int] = []
    for index in range(design.shape[1]):
        candidates = [*kept, index]
        if np.linalg.matrix_rank(gram_matrix[np.ix_(candidates, candidates)], rtol=1e-10) == len(candidates):
            kept = candidates
    return design[:, kept]
