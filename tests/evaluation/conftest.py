"""Factories of fleets and predictions whose true distributions are known."""

import numpy as np
import pytest

from rul.core.fleet import Fleet
from rul.core.prediction import QUANTILE_Z_SCORES, Prediction
from rul.core.survival.hazard_curves import HazardPrediction

LEAD_TIMES = np.r_[0, np.geomspace(0.1, 1e5, 40)]


@pytest.fixture
def simulate_exponential_fleet():
    """Return a function from hazard rates (units,) and censoring ages to a fleet with one row for each unit."""

    def simulate(rates, censoring_ages):
        lifetimes = np.random.default_rng(0).exponential(1 / rates)
        count = len(rates)
        names = np.arange(count).astype(str)
        end_ages = np.minimum(lifetimes, censoring_ages)
        failed = lifetimes <= censoring_ages
        return Fleet(names, np.ones(count, int), end_ages, failed, np.zeros(count), np.empty((count, 0)), ())

    return simulate


@pytest.fixture
def predict_exponential():
    """Return a function from hazard rates (predictions,) to their prediction."""

    def predict(rates):
        return HazardPrediction.from_cumulative_hazard(LEAD_TIMES, rates[:, None] * LEAD_TIMES, np.zeros(len(rates)))

    return predict


@pytest.fixture
def predict_exactly():
    """Return a function from remaining lives to a prediction with negligible uncertainty."""
    return lambda lives: Prediction(lives, lives[:, None] + 1e-3 * QUANTILE_Z_SCORES)
