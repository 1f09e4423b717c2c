"""Probabilities of failure and spares with competing causes."""

import numpy as np
import pandas as pd
import pytest

import rul
from rul.decisions.competing_risks import compute_cumulative_incidence


def test_cumulative_incidence_matches_exponential_causes():
    times = np.array([[0.5], [1], [4]])
    rates = np.array([1.0, 3.0, 2.0])
    incidence = compute_cumulative_incidence(-np.expm1(-rates * times), np.array([0, 0, 1]))
    totals = np.array([4.0, 4.0, 2.0])
    np.testing.assert_allclose(incidence, rates / totals * -np.expm1(-totals * times))


def test_competing_causes_match_a_simulation_of_the_fleet():
    rng = np.random.default_rng(0)

    def simulate_lives(count):
        wear = 1000 * rng.weibull(4, count)
        surge = rng.exponential(1500, count)
        return np.minimum(wear, surge), np.where(wear < surge, "wear", "surge")

    day, cause = simulate_lives(1500)
    history = pd.DataFrame({"unit": range(1500), "day": day, "cause": cause})
    model = rul.fit(history, model="weibull", unit="unit", time="day", failed=True, cause="cause", test=0)
    service = pd.DataFrame({"unit": range(1000), "day": 900.0})
    spares = model.spares(service, horizon=200, periods=3)
    day, cause = simulate_lives(200_000)
    period = (day[day > 900] - 900) // 200
    expected = 1000 * pd.crosstab(cause[day > 900], period, normalize=True).iloc[:, :3].to_numpy().ravel()
    assert spares.expected.sum() <= 1000
    np.testing.assert_allclose(spares.expected, expected, rtol=0.15, atol=5)
    first_surges = spares.set_index("part").of_replacements["surge"].iloc[0]
    assert first_surges == pytest.approx(expected[[0, 3]].sum() * 100 / 1500, rel=0.2)  # wear renews units too
    ranking = model.predict(service, horizon=200)
    assert ranking.unit_failure_chance[0] == pytest.approx(spares.expected[[0, 3]].sum() / 1000)
