"""Evaluation of a forecaster of a health index: its forecasts, and the lives that its sample paths give."""

import numpy as np

from rul.core.errors import InputError
from rul.core.fleet import Dataset
from rul.core.prediction import Prediction
from rul.core.unit_issues import summarize_issues
from rul.evaluation.forecasts import ForecastDetails, compute_forecast_metrics, forecast_baselines, forecast_held_out
from rul.evaluation.metrics.bearing_life import compute_life_scores, select_late_life_rows
from rul.evaluation.metrics.forecasts import score_forecast_steps
from rul.evaluation.result import EvaluationResult
from rul.predictors.forecast.forecaster import Forecaster
from rul.predictors.forecast.health_index import HealthIndexRepresentation
from rul.predictors.forecast.regular_series import HealthIndexWindows, RegularSeries, SeriesOptions
from rul.predictors.forecast.representation import NO_MEMBER, HeldOutSet
from rul.predictors.forecast.sample_paths import sample_paths


def evaluate_health_index_forecaster(
    model: Forecaster[HealthIndexRepresentation], dataset: Dataset, options: SeriesOptions
) -> EvaluationResult[ForecastDetails]:
    """Score every origin of `dataset` whose future some member did not train on.

    Of `options`, only `start`, `stop` and `failure_level` apply. Raises InputError if there is no such origin.
    """
    representation = model.representation
    fleet = dataset.combined_fleet
    held_out = select_test_origins(representation, representation.build_series(fleet), options)
    forecasts = forecast_held_out(model, held_out)
    baselines = forecast_baselines(model, held_out)
    baseline_step_scores = {name: score_forecast_steps(table) for name, table in baselines.items()}
    metrics = compute_forecast_metrics(forecasts, baselines)
    metrics["life"] = _score_crossing_times(model, representation.build_series(dataset.fleet), options.failure_level)
    return EvaluationResult(
        metrics=metrics,
        predictions=forecasts.to_frame(),
        details=ForecastDetails(model, dataset, held_out.windows, forecasts, baseline_step_scores),
        notes=summarize_issues(representation.metadata.check_inputs(fleet), fleet),
    )


def select_test_origins(
    representation: HealthIndexRepresentation, series: RegularSeries, options: SeriesOptions
) -> HeldOutSet:
    """Return the origins from `options.start` on, with their targets up to `options.stop`.

    With split=alternate, `start` applies to the first target, as in the HINN paper.
    """
    metadata = representation.metadata
    if metadata.split.kind == "alternate":
        has_started = series.snapshots + 1 >= (options.start or metadata.split.start)
    else:
        has_started = series.snapshots >= (options.start or 0)
    members = representation.select_members(series)
    origins = np.flatnonzero(has_started & (members != NO_MEMBER))
    observed = series.get_observed_values(origins, series.snapshots <= (options.stop or np.inf))
    has_target = np.isfinite(observed[:, 0])
    if not has_target.any():
        raise InputError(
            f"There is nothing to test. A forecast requires {metadata.data.lookback} snapshots, followed by one "
            "between data.start and data.stop that the model has not seen."
        )
    origins = origins[has_target]
    return HeldOutSet(HealthIndexWindows(series, origins), members[origins], observed[has_target])


def _score_crossing_times(
    model: Forecaster[HealthIndexRepresentation], series: RegularSeries, failure_level: float | None
) -> dict[str, float] | None:
    """Score the first-passage times late in life. A time past the end of the paths covers any later failure."""
    if series.options.split == "alternate":
        return None
    rows = select_late_life_rows(series.fleet)
    rows = rows[model.representation.select_members(series)[rows] != NO_MEMBER]
    lives = {row: life for row in rows if (life := sample_paths(model, series, row, failure_level).life)}
    if not lives:
        return None
    caps = np.array([life.cap for life in lives.values()])
    prediction = Prediction.concatenate(list(lives.values()))
    lower, upper = prediction.compute_interval()
    truth = series.fleet.remaining_life[list(lives)]
    scores = compute_life_scores(Prediction(prediction.point, prediction.quantiles), truth)
    if (upper >= caps).any():  # an unbounded interval has no width
        scores |= dict.fromkeys(("width", "interval_score", "crps"), np.nan)
    return scores | {
        "coverage": float(np.mean((lower <= truth) & (np.minimum(truth, caps) <= upper))),
        "median_beyond": float(np.mean(prediction.point >= caps)),
        "upper_beyond": float(np.mean(upper >= caps)),
    }
