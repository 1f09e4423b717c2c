"""Predictions of a fitted life distribution."""

from dataclasses import asdict, replace

import numpy as np
import pytest
from pydantic import TypeAdapter
from scipy import stats

from rul.core.errors import InputError
from rul.core.survival.life_data.distribution import LifeDistribution
from rul.core.survival.life_data.fitting import fit_life_distribution
from rul.core.survival.life_data.goodness_of_fit import fit_piecewise_distribution
from rul.core.survival.lifetimes import Lifetimes


@pytest.fixture
def stress_fit(simulate_sample):
    lifetimes, covariates, relations = simulate_sample("one stress")
    return fit_life_distribution(lifetimes, "lognormal", covariates, relations)


def test_cumulative_hazard_matches_reported_parameters(stress_fit):
    ages = np.array([0, 10, 500, 1e5])
    hazard = stress_fit.distribution.compute_cumulative_hazard(np.tile(ages, (2, 1)), {"celsius": [40, 80]})
    for celsius, actual in zip([40, 80], hazard, strict=True):
        median, sigma = stress_fit.estimate_parameters({"celsius": celsius}).values()
        np.testing.assert_allclose(actual, -stats.lognorm.logsf(ages, sigma.value, scale=median.value))


def test_piecewise_quantiles_invert_cumulative_hazard(stress_fit):
    fit = fit_piecewise_distribution(stress_fit)
    probabilities = np.array([0.001, 0.1, 0.5, 0.999])
    ages = np.array([[fit.estimate_quantile(probability, {"celsius": 60}).value for probability in probabilities]])
    hazard = fit.distribution.compute_cumulative_hazard(ages, {"celsius": 60})
    np.testing.assert_allclose(hazard[0], -np.log1p(-probabilities))
    assert TypeAdapter(LifeDistribution).validate_python(asdict(fit.distribution)) == fit.distribution


def test_missing_stress_raises(stress_fit):
    with pytest.raises(InputError, match='depends on "celsius"'):
        stress_fit.distribution.compute_cumulative_hazard(np.ones((1, 1)))


@pytest.mark.parametrize("design", ["counts", "truncated", "one stress"])
def test_predictive_probability_matches_importance_sampling(simulate_sample, design):
    lifetimes, covariates, relations = simulate_sample(design, failure_count=25)
    fit = fit_life_distribution(lifetimes, "weibull", covariates, relations)
    maximum = fit.region.maximum
    proposal = stats.multivariate_t(maximum.parameters, maximum.covariance, df=5, seed=0)
    draws = proposal.rvs(1000)
    weights = np.exp([fit.region.evaluate(draw).value - maximum.value for draw in draws] - proposal.logpdf(draws))
    resampled = np.random.default_rng(0).choice(draws, 500, p=weights / weights.sum())
    arguments = (np.array([300.0]), np.array([30, 300, 1500]), {"celsius": 40})
    actual, expected = (
        -np.expm1(-distribution.compute_predictive_hazard(*arguments))
        for distribution in (fit.distribution, replace(fit.distribution, draws=resampled.tolist()))
    )
    np.testing.assert_allclose(actual, expected, rtol=0.15)


def test_predictive_hazard_rate_is_precise_although_truncation_leaves_shape_uncertain():
    rng = np.random.default_rng(1)
    entry_age = rng.uniform(500, 1000, 3000)
    ages = (entry_age**0.15 + rng.exponential(1 / 3, 3000)) ** (1 / 0.15)
    end_age = np.minimum(ages, entry_age + 100)
    fit = fit_life_distribution(Lifetimes.from_arrays(end_age, ages == end_age, entry_age=entry_age))
    assert fit.estimate_parameters()["shape"].lower == 0
    expected = np.diff(fit.distribution.compute_cumulative_hazard(np.array([[750.0, 800]])))
    assert fit.distribution.compute_predictive_hazard(np.array([750.0]), np.array([50])) == pytest.approx(
        expected, rel=0.03
    )
    std = fit.distribution.compute_log_hazard_std(np.array([750.0]))
    assert std == pytest.approx([fit.lifetimes.failure_count**-0.5], rel=0.1)


def test_unit_far_beyond_steep_distribution_fails_at_once():
    distribution = fit_life_distribution(Lifetimes.from_arrays([99.8, 99.9, 100, 100.1, 100.2], True)).distribution
    hazard = distribution.compute_predictive_hazard(np.array([1e4]), np.array([0, 1]))
    np.testing.assert_allclose(np.exp(-hazard), [[1, 0]], atol=1e-9)
