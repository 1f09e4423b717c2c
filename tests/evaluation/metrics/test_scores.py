"""Pointwise metrics, against worked examples and closed forms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from rul.core.prediction import QUANTILE_Z_SCORES, Prediction
from rul.evaluation.metrics.scores import build_metric_collection, compute_scores


def build_normal_prediction(means, std=1.0):
    means = np.array(means, float)
    return Prediction(means, means[:, None] + std * QUANTILE_Z_SCORES)


def test_metrics_match_worked_example():
    scores = compute_scores(build_normal_prediction([110, 37], std=6), np.array([100.0, 50]))
    assert scores["rmse"] == pytest.approx(np.sqrt((100 + 169) / 2))
    assert scores["mae"] == pytest.approx(11.5)
    assert scores["smape"] == pytest.approx(50 * (10 / 105 + 13 / 43.5))
    assert scores["score"] == pytest.approx(2 * (np.e - 1)) == pytest.approx(2 * scores["mean_score"])
    assert scores["coverage"] == 0.5
    assert scores["width"] == pytest.approx(2 * 1.96 * 6, rel=1e-4)
    assert scores["interval_score"] == pytest.approx(scores["width"] + 20 * (13 - 1.96 * 6), rel=1e-3)


@given(st.floats(0.1, 80))
def test_phm_score_penalizes_overestimate_more(error):
    late, early = (
        compute_scores(build_normal_prediction([100 + sign * error]), np.array([100.0]))["score"] for sign in (1, -1)
    )
    assert late > early > 0


@given(st.floats(-6, 6))
def test_crps_matches_normal_closed_form(z):
    expected = z * (2 * norm.cdf(z) - 1) + 2 * norm.pdf(z) - 1 / np.sqrt(np.pi)
    assert compute_scores(build_normal_prediction([0]), np.array([z]))["crps"] == pytest.approx(expected, rel=0.02)


def test_batched_updates_match_single_update():
    rng = np.random.default_rng(0)
    prediction = build_normal_prediction(rng.uniform(0, 99, 50), 9)
    truth = rng.uniform(0, 99, 50)
    weights = rng.random(50)
    metrics = build_metric_collection()
    for rows in (slice(7), slice(7, None)):
        metrics.update(prediction[rows], truth[rows], weights[rows])
    expected = compute_scores(prediction, truth, weights)
    assert all(value.item() == pytest.approx(expected[name]) for name, value in metrics.compute().items())


def test_truth_at_cap_is_covered_despite_float32_rounding():
    cap = 0.7  # float32 rounds it down
    prediction = Prediction(np.float32([1]), np.float32(1 + 0.01 * QUANTILE_Z_SCORES[None])).apply_cap(cap)
    assert compute_scores(prediction, np.array([cap]))["coverage"] == 1
    cap = 0.1  # float32 rounds it up
    assert compute_scores(prediction.apply_cap(cap), np.array([cap]))["coverage"] == 1
