"""The scores on which the verdict of a remaining-life model is decided."""

import numpy as np
from scipy.special import stdtrit

from rul.core.array_types import FloatArray
from rul.core.formatting import format_duration
from rul.core.prediction import Prediction
from rul.core.survival.follow_up import FollowUpSummary
from rul.evaluation.metrics.landmarks import LandmarkSet
from rul.evaluation.metrics.ranking import (
    compute_expected_coverage,
    compute_expected_failures,
    compute_observed_failures,
)
from rul.evaluation.verdict import Estimate, Evidence, ShortTermEvidence

_ONE_SIDED_CONFIDENCE = 0.975
_MAX_COVERAGE_CRITICAL_VALUE = 2  # with few failures, Student's t would accept any coverage
MAX_FAILURE_COUNT_RATIO = 1.5  # tolerated between expected and observed failures, in either direction
_MIN_TESTABLE_FAILURE_COUNT = 5  # observed or expected; the normal approximation of a count fails below it


def collect_life_evidence(
    landmarks: LandmarkSet, prediction: Prediction, baseline: Prediction, follow_up: FollowUpSummary, horizon: float
) -> Evidence:
    """Compare a model with the age-only baseline. Standard errors are clustered by machine.

    Args:
        landmarks: Prediction times of held-out units.
        prediction: The model's remaining life at each landmark.
        baseline: The age-only Weibull model's remaining life at each landmark.
        follow_up: The observation scheme of the training data.
        horizon: The planning horizon, in the fleet's time unit.
    """
    fleet = landmarks.fleet
    time_step = follow_up.time_step
    if follow_up.has_discrete_failure_times:
        horizon = float(f"{max(round(horizon / time_step), 1) * time_step:.9g}")
    failure_count = landmarks.count_machines(landmarks.failed)
    critical_value = float(stdtrit(max(failure_count - 1, 1), _ONE_SIDED_CONFIDENCE))

    def estimate_skill(cap: float) -> Estimate:
        skill, standard_error = landmarks.estimate_skill(
            landmarks.compute_likelihood(prediction, time_step, cap),
            landmarks.compute_likelihood(baseline, time_step, cap),
        )
        return Estimate.from_margin(skill, critical_value * standard_error)

    def exceeds_tolerance(larger: FloatArray, smaller: FloatArray) -> bool:
        excess, standard_error = landmarks.estimate_mean(larger - MAX_FAILURE_COUNT_RATIO * smaller)
        return excess > critical_value * standard_error + 1e-9

    expected = compute_expected_failures(landmarks, prediction, horizon)
    observed = compute_observed_failures(landmarks, prediction, horizon)
    is_too_high = landmarks.weights @ (expected - observed) > 0
    # The null hypothesis is a hazard at the limit of the tolerance, so that hazard divides the censoring intervals.
    hazard_factor = 1 / MAX_FAILURE_COUNT_RATIO if is_too_high else MAX_FAILURE_COUNT_RATIO
    observed = compute_observed_failures(landmarks, prediction, horizon, hazard_factor)
    is_testable = max(failure_count, _count_expected_failures(landmarks, prediction)) >= _MIN_TESTABLE_FAILURE_COUNT
    is_biased = exceeds_tolerance(expected, observed) if is_too_high else exceeds_tolerance(observed, expected)
    coverage, coverage_error = landmarks.estimate_mean(compute_expected_coverage(landmarks, prediction))
    return Evidence(
        sample=f"held-out units, {failure_count:,} of which failed",
        loss_name="log loss",
        baseline_name="a Weibull model of age alone",
        skill=estimate_skill(prediction.cap),
        coverage=Estimate.from_margin(coverage, min(critical_value, _MAX_COVERAGE_CRITICAL_VALUE) * coverage_error),
        tie_explanation="The sensors add no information on the time of failure." if fleet.sensors else "",
        short_term=ShortTermEvidence(
            horizon=format_duration(horizon, fleet.time_unit),
            skill=estimate_skill(min(horizon * (1 + 1e-5), prediction.cap)),  # includes failures at the horizon
            failure_count_ratio=float(landmarks.weights @ expected) / max(float(landmarks.weights @ observed), 1),
            is_failure_count_biased=is_testable and is_biased,
        ),
    )


def _count_expected_failures(landmarks: LandmarkSet, prediction: Prediction) -> float:
    """Return the failures expected over the whole follow-up, as predicted at each unit's first landmark."""
    _, first_indices = np.unique(landmarks.unit_indices, return_index=True)
    probabilities = prediction[first_indices].compute_cdf(landmarks.remaining_life[first_indices])
    return float(landmarks.weights[first_indices] @ probabilities)
