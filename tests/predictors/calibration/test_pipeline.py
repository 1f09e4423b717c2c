"""The held-out metrics of a model describe the intervals that its users get."""

from dataclasses import replace

import numpy as np
import pytest

from rul.evaluation.metrics.protocols import FleetScorer
from rul.models import Auto, HistoryRNN, Trees, Weibull
from rul.predictors.life.stacking import ALL_CANDIDATES


@pytest.mark.parametrize(
    ("model_class", "options"),
    [(Weibull, {}), (HistoryRNN, {"members": 2}), (Auto, {"members": 2, "trees": 5, "examples": 1000})],
)
def test_stored_coverage_and_width_are_those_of_final_predictions(fit_model, pumps, model_class, options):
    predictor = fit_model(model_class(**options), pumps)
    fleet, prediction = predictor.predict_held_out(pumps.fleet)
    scorer = FleetScorer(fleet, prediction, predictor.get_scoring_cap(predictor.data), predictor.data.unscored)
    for name, value in scorer.score_rows(scorer.rows_by_protocol["all"], "coverage", "width").items():
        assert predictor.metadata.validation_metrics[name] == pytest.approx(value, rel=1e-6)


def test_prediction_from_candidate_curves_equals_predict(fit_model, pumps):
    predictor = fit_model(Trees(trees=5, examples=1000), pumps)
    fleet = predictor.align_columns(pumps.test)
    readings = np.where((fleet.unit_index == 0)[:, None], np.nan, fleet.readings)  # this unit needs the fallback
    fleet = replace(fleet, readings=readings)
    rows = np.arange(0, len(fleet.age), 3)
    curves = dict(predictor.predict_candidates(fleet, rows, 1, ALL_CANDIDATES))
    expected = predictor.predict(fleet, rows, 1).quantiles
    np.testing.assert_allclose(predictor.predict_from_curves(fleet, rows, curves).quantiles, expected, rtol=1e-5)
    readings[-1] = -9999
    assert predictor.predict_from_curves(fleet, rows, curves) is None
