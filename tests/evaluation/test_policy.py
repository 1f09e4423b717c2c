"""Simulated costs of replacement policies."""

from dataclasses import replace

import numpy as np
import pytest

from rul.core.survival.weibull import WeibullDistribution
from rul.evaluation.policy import ReplacementPolicy

POLICY = ReplacementPolicy(failure_cost=10)
PUMP_LIFETIME = WeibullDistribution(65, 4)


def test_exact_prediction_replaces_one_reading_before_failure(pumps, predict_exactly):
    fleet = pumps.fleet
    lifetimes = fleet.end_age
    costs = POLICY.simulate_costs(fleet, predict_exactly(fleet.remaining_life), 1, PUMP_LIFETIME)
    assert (costs["model"]["failures"], costs["model"]["unused_life"]) == (0, 1)
    assert costs["model"]["cost_rate"] == pytest.approx(1 / (lifetimes.mean() - 1))
    assert costs["run_to_failure"]["cost_rate"] == pytest.approx(10 / lifetimes.mean())
    fixed_age_cost_rates = [
        np.where(lifetimes <= age, 10, 1).sum() / lifetimes.clip(max=age).sum() for age in np.arange(1, 150) - 1e-6
    ]
    assert costs["fixed_age"]["cost_rate"] == pytest.approx(min(fixed_age_cost_rates))


def test_warning_at_failure_time_prevents_no_failure(pumps, predict_exactly):
    prediction = predict_exactly(np.where(pumps.fleet.remaining_life > 0, 99.0, 0))
    costs = POLICY.simulate_costs(pumps.fleet, prediction, 1, PUMP_LIFETIME)
    assert costs["model"]["failures"] == len(pumps.fleet)


def test_cost_rate_counts_service_time_from_entry(simulate_exponential_fleet, predict_exponential):
    rates = np.full(5000, 0.001)
    fleet = simulate_exponential_fleet(rates, 40.0)
    fleet = replace(fleet, age=fleet.age + 500, end_age=fleet.end_age + 500)
    costs = POLICY.simulate_costs(fleet, predict_exponential(rates), 1, WeibullDistribution(1000, 1))
    assert costs["run_to_failure"]["cost_rate"] == pytest.approx(10 * fleet.failed.sum() / (fleet.end_age - 500).sum())
    assert costs["model"]["changes"] == 0
    assert abs(costs["model"]["saving"]) < 0.02
