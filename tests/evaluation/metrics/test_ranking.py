"""Ranking metrics, against their definitions and on simulated lifetimes with known hazards."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from rul.evaluation.metrics.landmarks import LandmarkSet
from rul.evaluation.metrics.ranking import (
    compute_average_precision,
    compute_concordance,
    compute_precision_at_top,
    compute_ranking_scores,
)


@given(st.lists(st.tuples(st.integers(0, 6), st.booleans(), st.integers(0, 9)), min_size=1, max_size=40))
def test_concordance_matches_pairwise_definition(units):
    pair_scores = [
        (risk > other_risk) + (risk == other_risk) / 2
        for time, failed, risk in units
        for other_time, other_failed, other_risk in units
        if failed and (other_time > time or (other_time == time and not other_failed))
    ]
    expected = np.mean(pair_scores) if pair_scores else np.nan
    assert compute_concordance(*map(np.array, zip(*units, strict=True))) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("seed", range(3))
def test_average_precision_matches_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    probability = rng.random(300).round(1)
    weights = rng.random(300)
    is_positive = rng.random(300) < probability
    expected = average_precision_score(is_positive, probability, sample_weight=weights)
    assert compute_average_precision(is_positive, probability, weights) == pytest.approx(expected)


def test_precision_at_top_counts_ties_pro_rata():
    is_positive = np.array([1, 1, 0, 0, 0, 1], bool)
    probability = np.array([0.9, 0.5, 0.5, 0.5, 0.5, 0.1])
    assert compute_precision_at_top(is_positive, probability, np.ones(6), 0.5) == pytest.approx(1.5 / 3)


def test_censored_scores_match_uncensored_scores(simulate_exponential_fleet, predict_exponential):
    rng = np.random.default_rng(0)
    rates = rng.choice([0.002, 0.03], 40_000, p=[0.9, 0.1])

    def compute_scores(censoring_ages):
        landmarks = LandmarkSet.from_ages(simulate_exponential_fleet(rates, censoring_ages), np.zeros(len(rates)))
        return compute_ranking_scores(landmarks, predict_exponential(rates[landmarks.unit_indices]), 30, 0.05, 100)

    uncensored_scores = compute_scores(np.inf)
    censored_scores = compute_scores(rng.uniform(0, 60, 40_000))
    for name in ("brier", "average_precision", "precision_at_top", "coverage"):
        assert censored_scores[name] == pytest.approx(uncensored_scores[name], rel=0.04)
    assert censored_scores["expected"] == pytest.approx(censored_scores["observed"], rel=0.08)


def test_administrative_censoring_does_not_reward_ranking_by_age(simulate_exponential_fleet, predict_exponential):
    landmarks = LandmarkSet.from_fleet(simulate_exponential_fleet(np.full(6000, 0.002), 100.0))
    rates = 0.002 * (1 + 1e-4 * landmarks.fleet.age[landmarks.row_indices])
    scores = compute_ranking_scores(landmarks, predict_exponential(rates), 20, 0.05, 100)
    base_rate = 0.039  # 1 - exp(-0.002 * 20)
    assert [scores["average_precision"], scores["precision_at_top"]] == pytest.approx([base_rate] * 2, abs=0.012)
