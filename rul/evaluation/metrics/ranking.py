"""Metrics of a risk ranking under censoring. Every `prediction` has an entry for each landmark."""

from functools import partial

import numpy as np

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.prediction import NOMINAL_COVERAGE, QUANTILE_WEIGHTS, Prediction
from rul.evaluation.metrics.landmarks import LandmarkSet


def compute_ranking_scores(
    landmarks: LandmarkSet, prediction: Prediction, horizon: float, top_fraction: float, max_life: float
) -> dict[str, float]:
    """Return the `ranking` entry of metrics.json.

    Args:
        landmarks: The prediction times and their outcomes.
        prediction: The remaining life at each landmark.
        horizon: The time within which a failure is a positive outcome.
        top_fraction: The fraction of the landmarks, by descending risk, that `precision_at_top` covers.
        max_life: The upper limit of the restricted mean life, by which concordance ranks.
    """
    probability = prediction.compute_cdf(horizon)
    is_positive, weights = landmarks.compute_weighted_outcomes(horizon)
    # A matrix product would round equal rows differently, and so break their ties.
    restricted_mean_life = (prediction.quantiles.clip(max=max_life) * QUANTILE_WEIGHTS).sum(1)
    risk = -restricted_mean_life + probability * 1e-6  # the probability only breaks ties
    return {
        "concordance": compute_concordance(landmarks.remaining_life, landmarks.failed, risk, landmarks.weights),
        "brier": float(weights @ (probability - is_positive) ** 2 / (weights.sum() or np.nan)),
        "average_precision": compute_average_precision(is_positive, probability, weights),
        "precision_at_top": compute_precision_at_top(is_positive, probability, weights, top_fraction),
        "expected": float(landmarks.weights @ compute_expected_failures(landmarks, prediction, horizon)),
        "observed": round(float(landmarks.weights @ compute_observed_failures(landmarks, prediction, horizon))),
        "coverage": float(np.average(compute_expected_coverage(landmarks, prediction), weights=landmarks.weights)),
    }


def compute_expected_failures(landmarks: LandmarkSet, prediction: Prediction, horizon: float) -> FloatArray:
    """Return each landmark's probability of an observable failure: within `horizon`, and before censoring."""
    return prediction.compute_cdf(np.where(landmarks.failed, horizon, np.minimum(landmarks.remaining_life, horizon)))


def compute_observed_failures(
    landmarks: LandmarkSet, prediction: Prediction, horizon: float, hazard_factor: float = 1
) -> FloatArray:
    """Return 1 for a failure within `horizon`, else 0.

    An interval around `horizon` gives the probability of that, under `hazard_factor` times the predicted hazard.
    """
    is_within = landmarks.find_failures_within(horizon)
    return landmarks.life_bounds.compute_fractions(
        prediction, 0, prediction.compute_cdf(horizon), is_within, hazard_factor
    )


def compute_expected_coverage(landmarks: LandmarkSet, prediction: Prediction) -> FloatArray:
    """Return 1 where the 95% interval covers the life, else 0. A censored life gives its probability of coverage."""
    lower, upper = prediction.compute_interval()
    life = np.minimum(landmarks.remaining_life, prediction.cap).astype(np.float32)  # rounded as the bounds are
    cdf = prediction.compute_cdf(life)
    tail = (1 - NOMINAL_COVERAGE) / 2
    conditional_coverage = (1 - tail - cdf.clip(tail, 1 - tail)) / (1 - cdf).clip(min=tail)
    is_uncensored = landmarks.failed | (life >= prediction.cap)
    coverage = np.where(is_uncensored, (lower <= life) & (life <= upper), conditional_coverage)
    return landmarks.life_bounds.compute_fractions(prediction, tail, 1 - tail, coverage)


def compute_concordance(
    event_time: FloatArray, failed: BoolArray, risk: FloatArray, weights: FloatArray | None = None
) -> float:
    """Return Harrell's C: the fraction of comparable pairs in which the earlier failure has the higher `risk`.

    Ties in `risk` count half, and a pair counts with the product of its `weights`. The result is NaN if no
    pair is comparable.
    """
    _, time_rank = np.unique(event_time + 1j * ~failed, return_inverse=True)  # censoring sorts after a tied failure
    _, risk_rank = np.unique(risk, return_inverse=True)
    count_pairs = partial(_count_pairs, time_rank, np.ones(len(risk)) if weights is None else weights)
    pair_count = count_pairs(np.zeros_like(time_rank), failed)
    tie_count = count_pairs(risk_rank, failed)
    concordant_count = 0.0
    for bit in range(int(risk_rank.max()).bit_length()):  # a lower rank has 0 in the highest bit that differs
        prefix = risk_rank >> bit
        concordant_count += count_pairs(prefix, failed & (prefix & 1 == 1), group_offset=-1)
    return (concordant_count + tie_count / 2) / pair_count if pair_count else np.nan


def compute_average_precision(is_positive: BoolArray, probability: FloatArray, weights: FloatArray) -> float:
    """Return the weighted average precision of ranking by `probability`, or NaN without positives."""
    positive_weights, total_weights = sum_by_descending_probability(is_positive, probability, weights)
    if not positive_weights.any():
        return np.nan
    precision = positive_weights.cumsum() / total_weights.cumsum().clip(min=1e-12)
    return float(positive_weights @ precision / positive_weights.sum())


def compute_precision_at_top(
    is_positive: BoolArray, probability: FloatArray, weights: FloatArray, top_fraction: float
) -> float:
    """Return the weighted precision in the `top_fraction` with the highest `probability`. Ties count pro rata."""
    positive_weights, total_weights = sum_by_descending_probability(is_positive, probability, weights)
    top_weight = top_fraction * total_weights.sum()
    positive_weight = np.interp(top_weight, np.r_[0, total_weights.cumsum()], np.r_[0, positive_weights.cumsum()])
    return float(positive_weight / (top_weight or np.nan))


def sum_by_descending_probability(
    values: BoolArray | FloatArray, probability: FloatArray, weights: FloatArray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sums of `weights * values` and of `weights` for each distinct `probability`, highest first."""
    _, group_indices = np.unique(-probability, return_inverse=True)
    return np.bincount(group_indices, weights * values), np.bincount(group_indices, weights)


def _count_pairs(
    times: IntArray, weights: FloatArray, groups: IntArray, is_query: BoolArray, group_offset: int = 0
) -> float:
    """Count the weighted pairs of a query and an item with a later time, in the query's group plus `group_offset`."""
    stride = int(times.max()) + 1
    keys = groups * stride + times
    order = np.argsort(keys)
    cumulative_weights = np.r_[0, weights[order].cumsum()]
    group_starts = (groups[is_query] + group_offset) * stride
    start, end = np.searchsorted(keys[order], [group_starts + times[is_query] + 1, group_starts + stride])
    return float(weights[is_query] @ (cumulative_weights[end] - cumulative_weights[start]))
