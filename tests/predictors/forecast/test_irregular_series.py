"""Tests of an irregularly sampled signal."""

import numpy as np
import pytest

from rul.core.fleet import Fleet
from rul.predictors.forecast.irregular_series import IrregularSeries


def build_series(age, values):
    """Return the series of one failed unit."""
    fleet = Fleet(np.array(["a"]), np.array([len(age)]), age[-1:], np.ones(1, bool), age, values[:, None], ("y",))
    return IrregularSeries(fleet)


def test_trailing_means_are_time_weighted_and_ignore_spike():
    age = np.array([0, 0.1, 0.2, 0.3, 4, 9, 10])
    durations = np.array([[0, 0.5, 4, 10]])
    origins = np.array([6])
    assert build_series(age, 2 * age).compute_trailing_means(origins, durations) == pytest.approx(20 - durations)
    with_spike = build_series(age, np.where(age == 4, 99, 1.0))
    assert with_spike.compute_trailing_means(origins, durations) == pytest.approx(np.ones((1, 4)))


def test_targets_are_extrapolated_but_observed_values_are_real_readings():
    age = np.array([0.0, 1, 3, 4, 8, 10])
    series = build_series(age, 5 - age)
    origins = np.array([3])
    lead_times = np.array([2.0, 5, 8])
    assert series.build_targets(origins, lead_times, np.random.default_rng(0))[0] == pytest.approx(1 - lead_times)
    observed, actual_lead_times = series.find_future_readings(origins, lead_times)
    np.testing.assert_equal(observed, [[np.nan, -3, -5]])
    np.testing.assert_equal(actual_lead_times, [[2, 4, 6]])
