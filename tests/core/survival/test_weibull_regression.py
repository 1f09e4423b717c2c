"""The Weibull regression, on simulated lifetimes."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from rul.core.survival.hazard_curves import HazardPrediction, build_lead_time_grid
from rul.core.survival.kaplan_meier import estimate_kaplan_meier
from rul.core.survival.weibull import WeibullDistribution
from rul.core.survival.weibull_regression import WeibullRegression


def test_map_estimate_matches_scipy_censored_fit(build_fleet):
    fleet = build_fleet(100 * np.random.default_rng(0).weibull(1.3, 200), follow_up=40)
    shape, _, scale = stats.weibull_min.fit(stats.CensoredData.right_censored(fleet.end_age, ~fleet.failed), floc=0)
    assert WeibullRegression.fit(fleet).baseline_distribution == pytest.approx((scale, shape), rel=0.005)


@pytest.mark.parametrize("shape", [0.7, 1, 3])
def test_left_truncation_does_not_bias_estimates(build_fleet, shape):
    rng = np.random.default_rng(1)
    fleet = build_fleet(100 * rng.weibull(shape, 30_000), follow_up=10, entry_age=rng.uniform(0, 120, 30_000))
    assert WeibullRegression.fit(fleet).baseline_distribution == pytest.approx((100, shape), rel=0.06)
    survival = estimate_kaplan_meier(fleet.age, fleet.end_age, fleet.failed, np.array([20.0, 100]))
    assert survival[1] / survival[0] == pytest.approx(np.exp(0.2**shape - 1), rel=0.06)


def test_relevant_covariate_is_recovered_and_irrelevant_one_is_shrunk(build_fleet):
    rng = np.random.default_rng(2)
    batch = rng.integers(2, size=3000)
    slot = rng.integers(20, size=3000)
    fleet = build_fleet(100 * rng.exponential(size=3000) / 4**batch, follow_up=5, batch=batch, slot=slot)
    regression = WeibullRegression.fit(fleet, use_covariates=True)
    hazard = regression.compute_cumulative_hazard(fleet, fleet.first_row, np.array([5]))[:, 0]
    np.testing.assert_allclose(-np.expm1(-hazard), -np.expm1(-0.05 * 4**batch), rtol=0.25)


def test_each_part_is_fitted_separately(build_fleet):
    rng = np.random.default_rng(3)
    fleet = build_fleet(np.r_[50 * rng.weibull(4, 500), 200 * rng.weibull(1, 500)])
    posteriors = WeibullRegression.fit(replace(fleet, part_names=np.repeat(["belt", "fuse"], 500))).posteriors
    assert posteriors["belt"].baseline_distribution == pytest.approx((50, 4), rel=0.1)
    assert posteriors["fuse"].baseline_distribution == pytest.approx((200, 1), rel=0.1)


def test_posterior_predictive_interval_covers_better_than_plug_in_with_five_failures(build_fleet):
    rng = np.random.default_rng(4)
    lead_times = build_lead_time_grid(1, 100)
    coverages = []
    for _ in range(150):
        fleet = build_fleet(100 * rng.weibull(4, 5))
        regression = WeibullRegression.fit(fleet)
        curve = regression.compute_cumulative_hazard_curve(fleet, fleet.first_row[:1], lead_times)
        predictive = HazardPrediction.from_cumulative_hazard(lead_times, curve, np.zeros(1))
        plug_in = regression.baseline_distribution.predict(np.zeros(1))
        bounds = np.array([predictive.compute_interval(), plug_in.compute_interval()])[..., 0]
        coverages.append(-np.diff(np.exp(-WeibullDistribution(100, 4).compute_cumulative_hazard(bounds)))[:, 0])
    predictive_coverage, plug_in_coverage = np.mean(coverages, 0)
    assert predictive_coverage > 0.9
    assert plug_in_coverage < 0.86


def test_log_hazard_std_increases_beyond_follow_up(build_fleet):
    fleet = build_fleet(400 * np.random.default_rng(5).exponential(size=400), follow_up=40)
    regression = WeibullRegression.fit(fleet)
    within, beyond = (regression.compute_log_hazard_std(fleet, fleet.first_row[:1], time)[0] for time in (15, 240))
    assert within == pytest.approx(fleet.failed.sum() ** -0.5, rel=0.2)
    assert beyond > 2 * within


def test_counts_equal_repeated_units(build_fleet):
    rng = np.random.default_rng(6)
    load = rng.normal(size=60)
    lifetimes = 100 * rng.weibull(2, 60) * np.exp(-load / 2)
    counts = rng.integers(1, 9, 60)
    grouped = replace(build_fleet(lifetimes, follow_up=90, load=load), counts=counts)
    repeated = build_fleet(lifetimes.repeat(counts), follow_up=90, load=load.repeat(counts))
    actual, expected = (WeibullRegression.fit(fleet, True).posteriors[""] for fleet in (grouped, repeated))
    np.testing.assert_allclose(actual.mean, expected.mean, atol=1e-8)
    np.testing.assert_allclose(actual.covariance, expected.covariance, atol=1e-8)


@pytest.mark.parametrize(("scale", "shape"), [(1e-3, 0.3), (100, 2), (1e9, 50)])
def test_interval_censoring_does_not_bias_estimates(build_fleet, scale, shape):
    lifetimes = stats.weibull_min(shape, scale=scale).ppf((np.arange(5000) + 0.5) / 5000)
    step = scale / max(shape, 1)
    end_age = np.ceil(lifetimes / step) * step
    fleet = replace(build_fleet(end_age), interval_start=end_age - step)
    assert WeibullRegression.fit(fleet).baseline_distribution == pytest.approx((scale, shape), rel=0.01)


def test_drawn_failure_ages_follow_distribution_within_intervals(build_fleet):
    distribution = stats.weibull_min(3, scale=100)
    end_age = np.ceil(distribution.ppf((np.arange(3000) + 0.5) / 3000) / 60) * 60
    fleet = replace(build_fleet(end_age), interval_start=end_age - 60)
    ages = WeibullRegression.fit(fleet).draw_failure_ages(fleet, np.random.default_rng(8))
    assert ((ages > end_age - 60) & (ages <= end_age)).all()
    assert stats.kstest(ages, distribution.cdf).pvalue > 0.05
