"""The nonparametric estimate against the closed forms that special designs have."""

import numpy as np
import pytest
from scipy import optimize

from rul.core.survival.kaplan_meier import estimate_kaplan_meier
from rul.core.survival.life_data.nonparametric import estimate_nonparametric_cdf
from rul.core.survival.lifetimes import Lifetimes


def test_complete_sample_has_midpoint_positions():
    estimate = estimate_nonparametric_cdf(Lifetimes.from_arrays([7, 2, 5], True, counts=[1, 1, 2]))
    assert estimate.ages.tolist() == [2, 5, 7]
    assert estimate.plotting_positions == pytest.approx([1 / 8, 4 / 8, 7 / 8])


@pytest.mark.parametrize("design", ["right-censored", "counts", "truncated"])
def test_exact_failures_give_kaplan_meier(simulate_sample, design):
    lifetimes = simulate_sample(design).lifetimes
    estimate = estimate_nonparametric_cdf(lifetimes)
    times = np.nextafter(np.r_[estimate.start_age, estimate.ages], np.inf)
    survival = estimate_kaplan_meier(lifetimes.entry_age, lifetimes.end_age, lifetimes.failed, times, lifetimes.counts)
    np.testing.assert_allclose(estimate.cdf, 1 - survival[1:] / survival[0])
    assert (estimate.start_age > 0) == (design == "truncated")


def test_single_inspections_give_isotonic_regression(simulate_sample):
    lifetimes = simulate_sample("one inspection", failure_count=2000).lifetimes
    order = np.argsort(lifetimes.end_age)
    expected = optimize.isotonic_regression(lifetimes.failed[order]).x
    estimate = estimate_nonparametric_cdf(lifetimes)
    np.testing.assert_allclose(estimate.cdf, np.interp(estimate.ages, lifetimes.end_age[order], expected), atol=2e-3)


def test_overlapping_truncated_intervals_recover_distribution(simulate_sample):
    estimate = estimate_nonparametric_cdf(simulate_sample("truncated intervals", failure_count=10_000).lifetimes)
    expected = -np.expm1((estimate.start_age**2 - estimate.ages**2) / 1000**2)
    assert len(estimate.ages) > 50
    np.testing.assert_allclose(estimate.plotting_positions, expected, atol=0.03)


def test_failure_of_only_early_entrant_does_not_end_estimate():
    lifetimes = Lifetimes.from_arrays([2, 20, 30], [1, 1, 0], entry_age=[0, 10, 10], counts=[1, 5, 15])
    estimate = estimate_nonparametric_cdf(lifetimes)
    assert (estimate.start_age, *estimate.ages, *estimate.cdf) == pytest.approx((10, 20, 0.25))


def test_no_failures_give_no_points():
    assert not len(estimate_nonparametric_cdf(Lifetimes.from_arrays([5, 9], False)).ages)
