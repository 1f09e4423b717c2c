"""`auto` trains its network, and favours the degradation models, only where the sensors may be informative."""

import numpy as np
import pandas as pd
import pytest

import rul as api
from rul.datamodules import FleetDataModule, TableDataModule
from rul.models import Auto
from rul.models.base.stacking import compute_prior_counts
from rul.models.estimators import network_screening
from rul.sources.simulated_fleet import SimulatedFleet

COLUMNS = {"unit": "unit", "time": "month", "failed": "failed"}
WEIBULL_SCALE = 30
WEIBULL_SHAPE = 2


def simulate_noise_fleet(unit_count, max_follow_up=np.inf, seed=0):
    """Return monthly rows of Weibull lives, censored at random, with a sensor that is unrelated to them."""
    rng = np.random.default_rng(seed)
    lives = np.ceil(WEIBULL_SCALE * rng.weibull(WEIBULL_SHAPE, unit_count))
    end_ages = np.minimum(lives, np.ceil(max_follow_up * rng.uniform(0.1, 1, unit_count)))
    table = pd.DataFrame({"unit": np.repeat(np.arange(unit_count), end_ages.astype(int) + 1)})
    table["month"] = table.groupby("unit").cumcount()
    return table.assign(noise=rng.normal(size=len(table)), failed=table.month == lives[table.unit])


def test_noise_sensor_trains_no_network_and_gives_the_true_failure_probability():
    model = api.fit(simulate_noise_fleet(150, max_follow_up=50), **COLUMNS, test=0, examples=5000)
    skill_scores = model.model.stack.skill_scores
    assert "siblings" in skill_scores
    assert "history_rnn" not in skill_scores
    assert model.model.network is None

    in_service = simulate_noise_fleet(100, seed=1).groupby("unit").filter(lambda rows: len(rows) > 16)
    ranking = model.predict(in_service.query("month <= 15").drop(columns="failed"), horizon=10)
    true_probability = -np.expm1((15 / WEIBULL_SCALE) ** WEIBULL_SHAPE - (25 / WEIBULL_SCALE) ** WEIBULL_SHAPE)
    assert ranking.failure_chance.mean() == pytest.approx(true_probability, rel=0.15)


def test_degrading_sensors_keep_the_network():
    data = FleetDataModule(SimulatedFleet(units=30), test=0)
    assert "network" in Auto().build_metadata(data)


def test_too_few_failures_to_judge_keep_the_network():
    data = TableDataModule(simulate_noise_fleet(12), **COLUMNS, test=0)
    assert "network" in Auto().build_metadata(data)


@pytest.mark.parametrize(
    ("skill", "standard_error", "expected"), [(0.02, 0.02, False), (0.02, 0.05, True), (0.06, 0.001, True)]
)
def test_network_is_skipped_only_if_the_skill_is_both_low_and_certain(monkeypatch, skill, standard_error, expected):
    monkeypatch.setattr(network_screening, "estimate_sensor_skill", lambda *_: (skill, standard_error))
    fleet = SimulatedFleet(units=30).load().fleet
    assert network_screening.should_train_network(fleet, np.zeros(len(fleet), int), None, []) is expected


@pytest.mark.parametrize(
    ("names", "failed_fraction", "expected_counts"),
    [
        (["trees", "trend", "siblings"], 0.5, [0, 3, 3]),
        (["trees", "history_rnn", "siblings"], 1, [0, 3, 3]),
        (["trees", "history_rnn", "siblings"], 0.5, [0, 0.375, 0.375]),
        (["trees", "siblings"], 1, [0, 0]),
    ],
)
def test_prior_needs_a_threshold_or_a_network_with_complete_lives(names, failed_fraction, expected_counts):
    assert compute_prior_counts(names, failed_fraction).tolist() == expected_counts
