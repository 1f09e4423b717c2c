"""The evaluation that all forecasters share: the model and its calibrated baselines on held-out origins."""

from dataclasses import dataclass
from typing import Any

from rul.core.fleet import Dataset
from rul.evaluation.metrics.baseline_comparison import compare_with_baselines
from rul.evaluation.metrics.forecasts import score_forecast_protocols, score_forecast_steps, score_forecasts
from rul.predictors.forecast.forecast_table import ForecastTable
from rul.predictors.forecast.forecaster import MODEL_METHOD, Forecaster
from rul.predictors.forecast.representation import HeldOutSet, Windows


@dataclass(frozen=True)
class ForecastDetails:
    """What the report of a forecaster's evaluation draws, besides the metrics."""

    model: Forecaster[Any]
    dataset: Dataset
    windows: Windows  # the test origins
    forecasts: ForecastTable
    baseline_step_scores: dict[str, list[dict[str, float]]]  # by baseline


def forecast_held_out(model: Forecaster[Any], held_out: HeldOutSet, method: str = MODEL_METHOD) -> ForecastTable:
    """Return the forecasts by `method` from the origins of `held_out`, beside the observed values."""
    prediction = model.forecast(held_out.windows, held_out.members, method)
    return held_out.windows.label_forecast(prediction, held_out.observed)


def forecast_baselines(model: Forecaster[Any], held_out: HeldOutSet) -> dict[str, ForecastTable]:
    """Return `forecast_held_out` for each baseline of `model`."""
    return {name: forecast_held_out(model, held_out, name) for name in model.representation.baselines}


def compute_forecast_metrics(forecasts: ForecastTable, baselines: dict[str, ForecastTable]) -> dict[str, Any]:
    """Return the scores of `forecasts` by protocol and by step, and those of each of `baselines` by protocol."""
    baseline_metrics = {name: score_forecast_protocols(table) for name, table in baselines.items()}
    return score_forecast_protocols(forecasts) | {"by_step": score_forecast_steps(forecasts)} | baseline_metrics


def compute_validation_metrics(model: Forecaster[Any], held_out: HeldOutSet) -> dict[str, Any]:
    """Return the scores by which to select options: at the last step for a signal, and over all for a health index."""
    forecasts = forecast_held_out(model, held_out)
    if model.task == "signal":
        comparison = compare_with_baselines(forecasts, forecast_baselines(model, held_out))
        return score_forecasts(forecasts, -1) | {"crps_ratio": comparison["crps_ratio"]}
    return score_forecasts(forecasts) | {"one_step_rmse": score_forecasts(forecasts, 0)["rmse"]}
