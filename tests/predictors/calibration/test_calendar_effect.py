from types import SimpleNamespace

import numpy as np
import pytest

from rul.core.prediction import Prediction
from rul.core.survival.hazard_curves import HazardPrediction
from rul.predictors.calibration.calendar_effect import apply_calendar_effects


@pytest.mark.parametrize("has_curve", [True, False])
def test_doubled_hazard_halves_an_exponential_life(has_curve):
    lead_times = np.linspace(0, 200, 400)
    prediction = HazardPrediction.from_cumulative_hazard(lead_times, np.tile(lead_times / 10, (2, 1)), np.zeros(2))
    if not has_curve:
        prediction = Prediction(prediction.point, prediction.quantiles)
    effect = SimpleNamespace(changes_mean=True, compute_mean_factor=lambda times: np.full(times.shape, 2.0))
    scaled = apply_calendar_effects(prediction, {"belt": effect}, np.array(["belt", "motor"]), np.zeros(2))
    np.testing.assert_allclose(scaled.quantiles, prediction.quantiles / [[2], [1]], rtol=1e-4)
    np.testing.assert_allclose(scaled.compute_cdf(5), 1 - np.exp([-1, -0.5]), rtol=0.01)
