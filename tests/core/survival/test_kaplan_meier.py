"""Kaplan-Meier estimates and inverse probability of censoring weights."""

from dataclasses import replace

import numpy as np
import pytest

from rul.core.survival.kaplan_meier import (
    compute_censoring_weights,
    compute_log_censoring_survival,
    estimate_kaplan_meier,
)
from rul.evaluation.metrics.landmarks import LandmarkSet


def simulate_tied_lifetimes(build_fleet, time_scale=1.0, max_entry=0):
    """Exponential lifetimes and censoring times of mean 5 after entry, rounded up to whole years."""
    quantiles = np.ceil(-5 * np.log1p(-(np.arange(250) + 0.5) / 250))  # a full grid has no sampling error
    lifetime, censoring_time, entry = map(np.ravel, np.meshgrid(quantiles, quantiles, np.arange(max_entry + 1)))
    fleet = build_fleet((entry + np.minimum(lifetime, censoring_time)) * time_scale, entry_age=entry * time_scale)
    return replace(fleet, failed=lifetime <= censoring_time)


@pytest.mark.parametrize("cap", [None, 90])
def test_censoring_weights_remove_bias_of_uncensored_mean(build_fleet, cap):
    rng = np.random.default_rng(0)
    complete = build_fleet(100 * rng.weibull(3, 6000))
    censored = complete.censor_at(rng.uniform(0, 220, len(complete)))
    weights = compute_censoring_weights(censored, cap)
    observed = censored.remaining_life.clip(max=cap)
    expected_mean = complete.end_age.clip(max=cap).mean()
    assert np.average(observed, weights=weights) == pytest.approx(expected_mean, rel=0.01)
    assert observed[weights > 0].mean() < 0.975 * expected_mean
    assert (compute_censoring_weights(complete, cap) == 1).all()


@pytest.mark.parametrize("cap", [None, 6])
def test_censoring_weights_with_ties_reproduce_kaplan_meier(build_fleet, cap):
    fleet = simulate_tied_lifetimes(build_fleet)
    failed_fraction = (compute_censoring_weights(fleet, cap) * (fleet.end_age <= 5)).mean()
    [survival] = estimate_kaplan_meier(fleet.age, fleet.end_age, fleet.failed, np.array([5.5]))
    assert failed_fraction == pytest.approx(1 - survival)
    assert failed_fraction == pytest.approx(1 - np.exp(-1), abs=0.001)


@pytest.mark.parametrize("time_scale", [1.0, 0.1])
@pytest.mark.parametrize("max_entry", [0, 2])
def test_landmark_weights_with_ties_give_true_probability_of_failure(build_fleet, time_scale, max_entry):
    fleet = simulate_tied_lifetimes(build_fleet, time_scale, max_entry)
    failed, weights = LandmarkSet(fleet, fleet.first_row).compute_weighted_outcomes(5 * time_scale)
    assert np.average(failed, weights=weights) == pytest.approx(1 - np.exp(-1), abs=0.001)
    assert weights.mean() == pytest.approx(1)


def test_counts_equal_repeated_units():
    rng = np.random.default_rng(0)
    entry = rng.integers(0, 5, 40).astype(float)
    records = (entry, entry + rng.integers(0, 6, 40), rng.random(40) < 0.5)
    counts = rng.integers(1, 9, 40)
    times = np.arange(11.0)
    for estimate in (estimate_kaplan_meier, compute_log_censoring_survival):
        expected = estimate(*(values.repeat(counts) for values in records), times)
        np.testing.assert_allclose(estimate(*records, times, counts), expected)
