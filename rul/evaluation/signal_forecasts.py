"""Evaluation of a forecaster of a table's signal: its forecasts, its verdict, and its threshold crossings."""

import numpy as np

from rul.core.errors import InputError
from rul.core.fleet import Dataset
from rul.core.formatting import format_duration
from rul.core.prediction import Prediction
from rul.core.unit_issues import summarize_issues
from rul.evaluation.forecasts import ForecastDetails, compute_forecast_metrics, forecast_baselines, forecast_held_out
from rul.evaluation.metrics.baseline_comparison import compare_with_baselines, decide_forecast_verdict
from rul.evaluation.metrics.forecasts import score_forecast_steps, score_forecasts
from rul.evaluation.result import EvaluationResult
from rul.predictors.forecast.forecaster import Forecaster
from rul.predictors.forecast.irregular_series import MIN_READING_COUNT, IrregularSeries
from rul.predictors.forecast.representation import NO_MEMBER
from rul.predictors.forecast.signal import OUT_OF_DOMAIN_CODES, SignalRepresentation, build_held_out_set
from rul.predictors.forecast.signal_scaler import SignalWindows
from rul.sources.table.parsing.times import find_time_unit

MAX_TEST_ORIGIN_COUNT = 10_000


def evaluate_signal_forecaster(
    model: Forecaster[SignalRepresentation], dataset: Dataset, options: object
) -> EvaluationResult[ForecastDetails]:
    """Score the units of `dataset` that the model has not seen. No `options` apply.

    If `dataset` is the training data and has no such unit, each unit is forecast by the member that held it out.

    Raises:
        InputError: If there is no origin to score, or the time unit is not the model's.
    """
    representation = model.representation
    scaler = representation.metadata.scaler
    _validate_time_unit(representation, dataset)
    series = representation.build_series(dataset.fleet)
    is_training_data = dataset.fingerprint == representation.metadata.fingerprint
    unit_members = representation.find_held_out_members(series, is_training_data)
    is_unseen = (unit_members == NO_MEMBER) & (series.fleet.lengths > MIN_READING_COUNT)
    is_validation_only = is_training_data and not is_unseen.any()
    if not is_validation_only:
        series = IrregularSeries(series.fleet.select_units(is_unseen))
        unit_members = unit_members[is_unseen]
    windows = SignalWindows(scaler, series, scaler.select_origins(series, MAX_TEST_ORIGIN_COUNT))
    if not len(windows.origins):
        raise InputError(
            f"There is nothing to test. It requires a unit that the model has not seen, with {MIN_READING_COUNT} "
            f"readings and another within {format_duration(scaler.horizon, series.fleet.time_unit)}."
        )

    held_out = build_held_out_set(windows, unit_members)
    forecasts = forecast_held_out(model, held_out)
    baselines = forecast_baselines(model, held_out)
    baseline_step_scores = {name: score_forecast_steps(table) for name, table in baselines.items()}
    metrics = compute_forecast_metrics(forecasts, baselines)
    metrics["at_horizon"] = score_forecasts(forecasts, -1) | compare_with_baselines(forecasts, baselines)
    for name, table in baselines.items():
        metrics[name] |= {"at_horizon": score_forecasts(table, -1), "by_step": baseline_step_scores[name]}
    verdict = decide_forecast_verdict(metrics["at_horizon"])
    metrics |= {
        "verdict": verdict.name,
        "verdict_reason": verdict.reason,
        "signal": representation.signal,
        "leads": scaler.lead_times,
        "time_unit": series.fleet.time_unit,
        "limit": _score_threshold_crossings(representation, dataset, windows, forecasts.prediction),
        "validation_only": is_validation_only,
    }
    issues = [issue for issue in representation.check_inputs(windows) if issue.code in OUT_OF_DOMAIN_CODES]
    return EvaluationResult(
        metrics=metrics,
        predictions=forecasts.to_frame(),
        details=ForecastDetails(model, dataset, held_out.windows, forecasts, baseline_step_scores),
        notes=summarize_issues(issues, series.fleet),
        verdict=verdict,
    )


def _score_threshold_crossings(
    representation: SignalRepresentation, dataset: Dataset, windows: SignalWindows, prediction: Prediction
) -> dict[str, float] | None:
    """Score the probability of a crossing within the horizon. Readings end there, so no other score covers it.

    The keys "foretold" and "came" hold the expected and the observed number of crossings.
    """
    threshold = representation.metadata.table_schema.limit
    if threshold is None or not dataset.table_schema["fails_at_limit"] or dataset.table_schema["limit"] != threshold:
        return None
    fleet = windows.series.fleet
    origins = windows.origins
    horizon = windows.scaler.horizon
    has_crossed = fleet.failed[fleet.unit_index[origins]] & (fleet.remaining_life[origins] <= horizon)
    is_uncensored = has_crossed | windows.series.has_follow_up(origins, horizon)
    if not is_uncensored.any():
        return None
    probability = representation.compute_exceedance_probability(prediction)[is_uncensored, -1]
    return {
        "foretold": float(probability.sum()),
        "came": int(has_crossed.sum()),
        "brier": float(np.mean((probability - has_crossed[is_uncensored]) ** 2)),
        "count": int(is_uncensored.sum()),
    }


def _validate_time_unit(representation: SignalRepresentation, dataset: Dataset) -> None:
    model_unit = representation.metadata.table_schema.time_unit
    data_unit = dataset.fleet.time_unit
    if len({find_time_unit(model_unit), find_time_unit(data_unit)} - {None}) > 1:
        raise InputError(f"{dataset.name} counts {data_unit}, but the model was trained on {model_unit}.")
