"""Scores of simulated counted and interval-censored lifetimes, whose true distribution is known."""

from dataclasses import replace

import numpy as np
import pytest

from rul.core.survival.follow_up import FollowUpSummary
from rul.core.survival.hazard_curves import HazardPrediction
from rul.core.survival.observations import impute_failure_ages
from rul.core.survival.weibull import WeibullDistribution
from rul.evaluation.metrics.landmarks import LandmarkSet
from rul.evaluation.metrics.life_evidence import collect_life_evidence
from rul.evaluation.metrics.protocols import FleetScorer
from rul.evaluation.metrics.ranking import compute_ranking_scores
from rul.evaluation.policy import ReplacementPolicy
from rul.evaluation.verdict import decide_verdict

RATES = np.resize([0.01, 0.05], 3000)
INSPECTION_INTERVALS = {"once": np.linspace(10, 96, len(RATES)), "yearly": np.full(len(RATES), 12.0)}


@pytest.fixture(params=INSPECTION_INTERVALS)
def inspected_fleet(request, simulate_exponential_fleet):
    interval = INSPECTION_INTERVALS[request.param]
    fleet = simulate_exponential_fleet(RATES, interval if request.param == "once" else 96.0)
    end_age = np.ceil(fleet.end_age / interval) * interval
    return replace(
        fleet,
        end_age=end_age,
        interval_start=end_age - fleet.failed * interval,
        readings=RATES[:, None],
        columns=("rate",),
        static_covariates=("rate",),
    )


def collect_evidence(landmarks, prediction, baseline):
    follow_up = FollowUpSummary.from_fleet(landmarks.fleet, WeibullDistribution(40, 1))
    return collect_life_evidence(landmarks, prediction, baseline, follow_up, 3)


def test_true_model_is_calibrated_and_beats_age_alone(inspected_fleet, predict_exponential):
    landmarks = LandmarkSet.from_fleet(inspected_fleet, 10_000)
    rates = RATES[landmarks.unit_indices]
    evidence = collect_evidence(landmarks, predict_exponential(rates), predict_exponential(np.full(len(rates), 0.02)))
    assert decide_verdict(evidence).name == "use"
    assert evidence.coverage.value == pytest.approx(0.95, abs=0.01)
    scores = compute_ranking_scores(landmarks, predict_exponential(rates), 3, 0.1, 96)
    assert scores["expected"] / scores["observed"] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(("factor", "is_rejected"), [(0.5, True), (0.8, False), (1.25, False), (2, True)])
def test_hazard_beyond_the_tolerance_is_rejected(inspected_fleet, predict_exponential, factor, is_rejected):
    landmarks = LandmarkSet.from_fleet(inspected_fleet, 10_000)
    prediction = predict_exponential(factor * RATES[landmarks.unit_indices])
    assert collect_evidence(landmarks, prediction, prediction).short_term.is_failure_count_biased == is_rejected


def test_skill_is_the_likelihood_ratio_of_the_observed_intervals(inspected_fleet, predict_exponential):
    def compute_likelihood(rates):
        fleet = inspected_fleet
        return np.exp(-rates * fleet.interval_start) - fleet.failed * np.exp(-rates * fleet.end_age)

    landmarks = LandmarkSet.from_fleet(inspected_fleet, 10_000)
    rates = RATES[landmarks.unit_indices]
    evidence = collect_evidence(landmarks, predict_exponential(rates), predict_exponential(np.full(len(rates), 0.02)))
    gain = np.log(0.99 * compute_likelihood(RATES) / compute_likelihood(0.02) + 0.01).mean()
    assert evidence.skill.value == pytest.approx(gain / -np.log(compute_likelihood(0.02)).mean(), rel=1e-3)


@pytest.mark.parametrize("inspected_fleet", ["yearly"], indirect=True)
def test_model_that_memorizes_the_grid_loses_to_the_true_one(inspected_fleet, predict_exponential):
    landmarks = LandmarkSet.from_fleet(inspected_fleet, 10_000)
    rates = RATES[landmarks.unit_indices]
    ages = landmarks.fleet.age[landmarks.row_indices, None]
    lead_times = np.arange(0, 200, 0.5)
    inspection_count = (ages + lead_times) // 12 - ages // 12
    grid_model = HazardPrediction.from_cumulative_hazard(lead_times, 12 * rates[:, None] * inspection_count, 0 * rates)
    true_model = predict_exponential(rates)
    assert collect_evidence(landmarks, grid_model, true_model).short_term.skill.upper < 0
    grid_scores, true_scores = (
        compute_ranking_scores(landmarks, each, 3, 0.1, 96) for each in (grid_model, true_model)
    )
    assert grid_scores["brier"] > true_scores["brier"]


def test_row_coverage_uses_the_intervals_and_not_the_imputed_ages(inspected_fleet, predict_exponential):
    without_covariates = impute_failure_ages(inspected_fleet.select_columns([]))
    scores = FleetScorer(without_covariates, predict_exponential(RATES), None).score_protocols("coverage")
    with_covariates = FleetScorer(impute_failure_ages(inspected_fleet), predict_exponential(RATES), None)
    assert scores["all"]["coverage"] == pytest.approx(with_covariates.score_protocols()["all"]["coverage"], abs=0.005)


def test_counts_score_as_repeated_rows(simulate_exponential_fleet, predict_exponential):
    rates = RATES[:200]
    fleet = simulate_exponential_fleet(rates, np.linspace(5, 60, 200))
    counts = np.where(fleet.failed, 1, 9) + np.arange(200) % 3
    policy = ReplacementPolicy(failure_cost=10, change_cost=1, risk=0.04, lead_time=0)

    def compute_scores(fleet, rates):
        prediction = predict_exponential(rates)
        costs = policy.simulate_costs(fleet, prediction, 1, WeibullDistribution(40, 1))["model"]
        row_scores = FleetScorer(fleet, prediction, 20).score_protocols("rmse", "coverage")["all"]
        scores = compute_ranking_scores(LandmarkSet(fleet, fleet.first_row), prediction, 20, 0.1, 60)
        return [*scores.values(), row_scores["rmse"], row_scores["coverage"], costs["cost_rate"], costs["changes"]]

    repeated = fleet.take_units(np.repeat(np.arange(200), counts))
    expected = compute_scores(repeated, rates.repeat(counts))
    assert compute_scores(replace(fleet, counts=counts), rates) == pytest.approx(expected)
