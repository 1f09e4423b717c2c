"""Alpha-lambda accuracy, relative accuracy and the prognostic horizon."""

import numpy as np
import pytest

from rul.evaluation.metrics import prognostics


@pytest.mark.parametrize(("factor", "expected_alpha_lambda"), [(1, 1), (1.15, 1), (1.3, 0), (0.7, 0)])
def test_accuracy_of_proportionally_biased_prediction(pumps, predict_exactly, factor, expected_alpha_lambda):
    prediction = predict_exactly(factor * pumps.fleet.remaining_life)
    assert prognostics.compute_alpha_lambda(pumps.fleet, prediction, 0.5) == expected_alpha_lambda
    assert prognostics.compute_relative_accuracy(pumps.fleet, prediction, 0.5) == pytest.approx(1 - abs(factor - 1))


def test_prognostic_horizon_is_life_at_first_accurate_prediction(pumps, predict_exactly):
    true_life = pumps.fleet.remaining_life
    prediction = predict_exactly(np.where(true_life > 12, 999, true_life))
    assert (prognostics.compute_prognostic_horizons(pumps.fleet, prediction) == 12).all()
