"""The decision rule, and the verdicts of remaining-life models with known errors."""

import numpy as np
import pytest

from rul.core.survival.follow_up import FollowUpSummary
from rul.core.verdict import DO_NOT_USE, NO_BETTER_THAN_AGE, NO_BETTER_THAN_BASELINE, USE, Verdict
from rul.evaluation.metrics.landmarks import LandmarkSet
from rul.evaluation.metrics.life_evidence import collect_life_evidence
from rul.evaluation.verdict import Estimate, Evidence, ShortTermEvidence, decide_verdict

MEAN_RATE = 0.0036


def build_evidence(skill=0.0, skill_margin=0.05, coverage=0.95, **fields):
    skill_estimate = Estimate.from_margin(skill, skill_margin)
    return Evidence("9 units", "CRPS", "drift", skill_estimate, Estimate.from_margin(coverage, 0.03), **fields)


@pytest.mark.parametrize(
    ("fields", "expected_name", "expected_reason"),
    [
        ({"skill": 0.2}, USE, "CRPS was 20% below that of drift"),
        ({"skill": 0.2, "coverage": 0.88}, USE, "interval was 88%"),
        ({"skill": 0.2, "coverage": 0.86}, DO_NOT_USE, "only 86%"),
        ({"skill": 0.2, "skill_margin": 0.3}, NO_BETTER_THAN_AGE, "not a significant gain"),
        ({"skill": 0.008, "skill_margin": 0.001}, NO_BETTER_THAN_AGE, "1% below"),
        ({"skill": -0.055, "tie_name": NO_BETTER_THAN_BASELINE}, NO_BETTER_THAN_BASELINE, "6% above"),
        ({"skill": -0.2, "advice": "Use drift."}, DO_NOT_USE, "20% above that of drift. Use drift."),
        ({"short_term": ShortTermEvidence("5 days", Estimate(0.3, 0.2, 0.4), 1, False)}, USE, "within 5 days"),
    ],
)
def test_verdict_requires_significant_and_practical_difference(fields, expected_name, expected_reason):
    verdict = decide_verdict(build_evidence(**fields))
    assert verdict.name == expected_name
    assert expected_reason in verdict.reason


@pytest.mark.parametrize("validation_name", [USE, NO_BETTER_THAN_AGE, DO_NOT_USE])
def test_test_split_overrules_validation_only_to_reject(validation_name):
    validation_verdict = Verdict(validation_name, "From cross-validation.")
    assert decide_verdict(build_evidence(skill=0.2), validation_verdict) == validation_verdict
    assert decide_verdict(build_evidence(skill=0), validation_verdict) == validation_verdict
    assert decide_verdict(build_evidence(skill=-0.2), validation_verdict).name == DO_NOT_USE


@pytest.mark.parametrize(
    ("predict_rates", "expected_name", "expected_reason"),
    [
        (lambda rates: rates, USE, "below that of a Weibull model of age alone"),
        (lambda rates: np.full_like(rates, MEAN_RATE), NO_BETTER_THAN_AGE, "equal to"),
        (lambda rates: 2.5 * rates, DO_NOT_USE, "times the observed number of failures"),
        (lambda rates: rates / 3, DO_NOT_USE, "times the observed number of failures"),
        (np.random.default_rng(1).permutation, DO_NOT_USE, "above that of"),
    ],
    ids=["true", "constant", "too_high", "too_low", "shuffled"],
)
def test_life_verdict(simulate_exponential_fleet, predict_exponential, predict_rates, expected_name, expected_reason):
    rates = np.random.default_rng(0).choice([0.001, 0.008], 3000, p=[0.55, 0.45])
    landmarks = LandmarkSet.from_fleet(simulate_exponential_fleet(rates, 100.0), 8000)
    prediction = predict_exponential(predict_rates(rates)[landmarks.unit_indices])
    baseline = predict_exponential(np.full(len(landmarks.row_indices), MEAN_RATE))
    follow_up = FollowUpSummary(1, False, 100, 150, True)
    verdict = decide_verdict(collect_life_evidence(landmarks, prediction, baseline, follow_up, 20))
    assert verdict.name == expected_name
    assert expected_reason in verdict.reason
