"""The likelihood against SciPy's distributions and against finite differences."""

import numpy as np
import pytest
from scipy import sparse, stats
from scipy.optimize import approx_fprime

from rul.core.survival.lifetimes import Lifetimes
from rul.core.survival.likelihood import LifeLikelihood
from rul.core.survival.standard_distributions import SmallestExtremeValue, StandardNormal

REFERENCE_AGE = 50.0
PARAMETERS = np.array([-0.3, 0.5, 1.4])  # the intercept, one coefficient and the slope
# Pairs without and with truncation: exact, right-censored, interval-censored, and failed before the first inspection.
LIFETIMES = Lifetimes.from_arrays(
    end_age=[40, 70, 90, 45, 60, 80, 25, 35],
    failed=[1, 1, 0, 0, 1, 1, 1, 1],
    entry_age=[0, 10, 0, 30, 0, 20, 0, 15],
    interval_start=[40, 70, 90, 45, 48, 50, 0, 15],
    counts=[1, 2, 30, 4, 5, 1, 3, 2],
)
DESIGN = np.c_[np.ones(8), [0, 1, -2, 0.5, 1, -1, 0.3, 2]]
STANDARDS = [SmallestExtremeValue(), StandardNormal()]


def compute_scipy_log_likelihood(standard, parameters):
    slope = parameters[-1]
    scale = REFERENCE_AGE * np.exp(-DESIGN @ parameters[:-1] / slope)
    is_lognormal = isinstance(standard, StandardNormal)
    distribution = stats.lognorm(1 / slope, scale=scale) if is_lognormal else stats.weibull_min(slope, scale=scale)
    start_survival = distribution.sf(LIFETIMES.interval_start)
    probability = np.select(
        [LIFETIMES.is_interval, LIFETIMES.failed],
        [start_survival - distribution.sf(LIFETIMES.end_age), distribution.pdf(LIFETIMES.end_age)],
        start_survival,
    )
    return LIFETIMES.counts @ np.log(probability / distribution.sf(LIFETIMES.entry_age))


@pytest.mark.parametrize("standard", STANDARDS)
@pytest.mark.parametrize("design", [DESIGN, sparse.csr_array(DESIGN)])
def test_log_likelihood_matches_scipy(standard, design):
    evaluation = LifeLikelihood(LIFETIMES, design, standard, REFERENCE_AGE).evaluate(PARAMETERS)
    assert evaluation.value == pytest.approx(compute_scipy_log_likelihood(standard, PARAMETERS))


@pytest.mark.parametrize("standard", STANDARDS)
@pytest.mark.parametrize("design", [DESIGN, sparse.csr_array(DESIGN)])
def test_derivatives_match_finite_differences(standard, design):
    likelihood = LifeLikelihood(LIFETIMES, design, standard, REFERENCE_AGE, knots=[-0.5, 0.1])
    parameters = np.r_[PARAMETERS, 0.7, 2.0]
    evaluation = likelihood.evaluate(parameters)
    gradient = approx_fprime(parameters, lambda trial: likelihood.evaluate(trial).value)
    hessian = approx_fprime(parameters, lambda trial: likelihood.evaluate(trial).gradient)
    np.testing.assert_allclose(evaluation.gradient, gradient, atol=1e-4)
    np.testing.assert_allclose(evaluation.information, -hessian, atol=1e-4)


def test_equal_slopes_make_knots_irrelevant():
    likelihood = LifeLikelihood(LIFETIMES, DESIGN, STANDARDS[0], REFERENCE_AGE, knots=[-0.5, 0.1])
    evaluation = likelihood.evaluate(np.r_[PARAMETERS, PARAMETERS[-1], PARAMETERS[-1]])
    assert evaluation.value == pytest.approx(compute_scipy_log_likelihood(STANDARDS[0], PARAMETERS))


@pytest.mark.parametrize("standard", STANDARDS)
@pytest.mark.parametrize("relative_width", [1e-4, 2e-6, 1e-9, 1e-14])
def test_narrow_interval_approaches_exact_failure(standard, relative_width):
    ages = np.array([20.0, 45, 80])
    intervals = Lifetimes.from_arrays(ages, True, interval_start=ages * (1 - relative_width))
    narrow, exact = (
        LifeLikelihood(lifetimes, DESIGN[:3], standard, REFERENCE_AGE).evaluate(PARAMETERS)
        for lifetimes in (intervals, Lifetimes.from_arrays(ages, True))
    )
    assert narrow.value - np.log(ages - intervals.interval_start).sum() == pytest.approx(exact.value, abs=1e-3)
    np.testing.assert_allclose(narrow.information, exact.information, atol=1e-3)
