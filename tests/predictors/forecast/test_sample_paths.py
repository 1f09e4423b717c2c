"""Tests of the life that sample paths give."""

import numpy as np
import pytest

from rul.predictors.forecast.sample_paths import SamplePaths


def build_paths(crossing_count, failure_rate=1e-9):
    """Return 10 paths that end at time 20, of which `crossing_count` cross their level at time 15."""
    values = np.array([[0.0, 1, 3]] * crossing_count + [[0.0, 0, 0]] * (10 - crossing_count))
    return SamplePaths(np.array([0.0, 10, 20]), values, np.full(10, 2.0), failure_rate)


def test_paths_without_crossing_censor_upper_bound():
    life = build_paths(7).life
    assert life.point == 15
    assert life.compute_interval()[1] == life.cap == 20


def test_majority_without_crossing_censors_median():
    paths = build_paths(3)
    assert paths.life.point == 20
    assert paths.life.compute_interval()[0] == 15
    assert paths.crossed_fraction == 0.3


def test_failure_rate_bounds_lower_quantile():
    life = build_paths(0, failure_rate=0.01).life
    assert life.point == 20
    assert life.compute_interval()[0] == pytest.approx(0.025 / 0.01, rel=0.05)
