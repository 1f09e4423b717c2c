"""Estimates and their likelihood-ratio bounds."""

import numpy as np
import pytest
from scipy import optimize, special, stats

from rul.core.survival.life_data.fitting import fit_life_distribution
from rul.core.survival.lifetimes import Lifetimes


@pytest.mark.parametrize("count", [3, 10, 200])
def test_lognormal_median_of_complete_sample_has_student_bounds(count):
    log_ages = np.random.default_rng(0).normal(5, 0.7, count)
    estimate = fit_life_distribution(Lifetimes.from_arrays(np.exp(log_ages), True), "lognormal").estimate_quantile(0.5)
    expected = stats.t.interval(0.95, count - 1, log_ages.mean(), stats.sem(log_ages))
    np.testing.assert_allclose(np.log(estimate), [log_ages.mean(), *expected], atol=0.005 * stats.sem(log_ages))


@pytest.mark.parametrize("design", ["right-censored", "counts", "periodic inspections"])
def test_bounds_are_extremes_on_likelihood_contour(simulate_sample, design):
    fit = fit_life_distribution(simulate_sample(design, failure_count=8).lifetimes)
    maximum = fit.region.maximum
    angles = np.linspace(0, 2 * np.pi, 80)
    directions = np.c_[np.cos(angles), np.sin(angles)] @ np.linalg.cholesky(maximum.covariance).T

    def compute_excess(radius, direction):
        statistic = 2 * (maximum.value - fit.region.evaluate(maximum.parameters + radius * direction).value)
        return min(statistic, 100) - fit.region.critical_value

    radii = np.array([optimize.brentq(compute_excess, 0, 8, (direction,), 1e-4) for direction in directions])
    intercept, shape = (maximum.parameters + radii[:, None] * directions).T
    scale = fit.distribution.reference_age * np.exp(-intercept / shape)
    for estimate, values in [
        (fit.estimate_parameters()["shape"], shape),
        (fit.estimate_quantile(0.1), stats.weibull_min.ppf(0.1, shape, scale=scale)),
        (fit.estimate_mean(), scale * special.gamma(1 + 1 / shape)),
        (np.ravel(fit.estimate_cdf(500)), stats.weibull_min.cdf(500, shape, scale=scale)),
    ]:
        np.testing.assert_allclose(estimate[1:], [values.min(), values.max()], rtol=0.01)


def test_interpolated_band_agrees_with_bounds_of_quantile(simulate_sample):
    fit = fit_life_distribution(simulate_sample("right-censored", failure_count=15).lifetimes)
    band = fit.estimate_cdf(np.r_[fit.estimate_quantile(0.1), np.linspace(0, 3000, 100)])
    assert [band.value[0], band.upper[1], band.lower[2]] == pytest.approx([0.1] * 3, rel=0.02)
    assert band.upper[3] == 0


def test_undetermined_bound_is_infinite():
    lifetimes = Lifetimes.from_arrays([1, 1, 2, 2], [1, 0, 1, 0], interval_start=0, counts=[2, 8, 3, 7])
    fit = fit_life_distribution(lifetimes)
    assert fit.estimate_parameters()["shape"].lower == 0
    assert fit.estimate_quantile(0.9).upper == np.inf


def test_acceleration_factor_follows_from_effect(simulate_sample):
    lifetimes, covariates, relations = simulate_sample("two stresses")
    fit = fit_life_distribution(lifetimes, "weibull", covariates, relations)
    factor = fit.estimate_acceleration({"celsius": 80, "volts": 20}, {"celsius": 80, "volts": 10})
    np.testing.assert_allclose(factor, 2 ** np.array(fit.estimate_effects()["volts"]), rtol=1e-3)


@pytest.mark.slow
def test_bounds_cover_with_twelve_failures(benchmark_module):
    coverages = [benchmark_module.compute_coverage(design, "weibull", 12, 60) for design in benchmark_module.DESIGNS]
    for name in ("scale", "shape", "B10", "mean"):  # pooled over the designs, which the benchmark measures separately
        assert 0.92 <= np.mean([coverage[name] for coverage in coverages]) <= 0.98
