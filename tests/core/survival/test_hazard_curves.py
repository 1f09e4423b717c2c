"""Predictions that are stored as cumulative hazard curves."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rul.core.survival.hazard_curves import HazardPrediction, search_sorted_rows, splice_cumulative_hazards


def test_curve_represents_early_risk_with_long_median():
    lead_times = np.array([0, 7, 365, 1e6])
    prediction = HazardPrediction.from_cumulative_hazard(lead_times, -np.log([[1, 0.95, 0.949, 1e-9]]), np.zeros(1))
    assert [prediction.compute_cdf(time)[0] for time in (7, 365)] == pytest.approx([0.05, 0.051], rel=1e-4)
    assert prediction.point[0] > 10_000
    assert prediction.compute_interval()[0][0] < 7


@given(st.lists(st.floats(0.01, 3), min_size=6, max_size=6), st.floats(0.002, 0.998))
def test_cdf_inverts_quantiles(increments, level):
    lead_times = np.r_[0, 2.0 ** np.arange(7)]
    prediction = HazardPrediction.from_cumulative_hazard(lead_times, np.cumsum([[0, *increments, 30]], 1), np.zeros(1))
    levels = [prediction.compute_cdf(bound)[0] for bound in prediction.compute_interval()]
    assert levels == pytest.approx([0.025, 0.975], rel=1e-4)
    truncation_point = prediction.truncate_lower_tail(np.array([level])).quantiles[:, 0]
    assert prediction.compute_cdf(truncation_point)[0] == pytest.approx(level, abs=0.1)


def test_splice_uses_tail_increments_after_splice_time():
    lead_times = np.arange(5.0)
    spliced = splice_cumulative_hazards(2 * lead_times[None], 0.5 * lead_times[None], lead_times, 2)
    assert spliced.tolist() == [[0, 2, 4, 4.5, 5]]


@pytest.mark.parametrize("size", [1, 2, 7, 16, 33])
def test_search_sorted_rows_matches_numpy_with_ties_and_outside_the_range(size):
    rng = np.random.default_rng(size)
    sorted_rows = np.sort(rng.integers(0, 10, (20, size))).astype(np.float32)
    targets = rng.integers(-1, 12, (20, 9)).astype(float)
    expected = [np.searchsorted(row, row_targets) for row, row_targets in zip(sorted_rows, targets, strict=True)]
    np.testing.assert_array_equal(search_sorted_rows(sorted_rows, targets), expected)
