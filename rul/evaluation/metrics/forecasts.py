"""Scores of forecasts against the observed values."""

import numpy as np

from rul.evaluation.metrics.scores import compute_scores
from rul.predictors.forecast.forecast_table import ForecastTable

METRIC_NAMES = ("rmse", "mae", "coverage", "width", "crps")


def score_forecasts(forecasts: ForecastTable, step_index: int | None = None) -> dict[str, float]:
    """Return `METRIC_NAMES` and the count of observed values at `step_index`, or over all steps."""
    cells = np.s_[:] if step_index is None else np.s_[:, step_index]
    observed = forecasts.observed[cells]
    is_observed = np.isfinite(observed)
    return compute_scores(forecasts.prediction[cells][is_observed], observed[is_observed], None, *METRIC_NAMES)


def score_forecast_protocols(forecasts: ForecastTable) -> dict[str, dict[str, float]]:
    """Return the scores of `forecasts` at the first step ("one_step") and over all steps ("horizon")."""
    return {"one_step": score_forecasts(forecasts, 0), "horizon": score_forecasts(forecasts)}


def score_forecast_steps(forecasts: ForecastTable) -> list[dict[str, float]]:
    """Return the scores of `forecasts` at each step, with its number under "step"."""
    return [{"step": int(step)} | score_forecasts(forecasts, index) for index, step in enumerate(forecasts.steps)]
