"""Comparison of a model's predictions with the truth. The results are data; `rul.reports` draws them."""

from dataclasses import replace
from importlib import import_module
from typing import Any

from rul.core.fleet import Dataset
from rul.core.settings import Settings
from rul.core.verdict import Verdict
from rul.evaluation.result import EvaluationResult
from rul.predictors.base import BasePredictor

# (module, function). The modules import this package, so they are loaded on first use.
_EVALUATOR_BY_TASK = {
    "life": ("life", "evaluate_life_model"),
    "forecast": ("health_index_forecasts", "evaluate_health_index_forecaster"),
    "signal": ("signal_forecasts", "evaluate_signal_forecaster"),
    "bearing_life": ("bearing_lives", "evaluate_bearing_life_model"),
}


def evaluate_model(
    model: BasePredictor, dataset: Dataset, options: Settings | None, **task_options: Any
) -> EvaluationResult:
    """Score `model` on the units of `dataset` that it was not trained on.

    Args:
        model: A calibrated predictor of any task.
        dataset: The training data, or other data with the same columns.
        options: The `data.*` options of the model's task, of which a few affect the scores.
        **task_options: Further arguments of the task's evaluator, such as `policy` for a remaining-life model.

    Raises:
        InputError: If `dataset` has nothing to score, or does not match the model.
    """
    module_name, function_name = _EVALUATOR_BY_TASK[model.task]
    evaluate = getattr(import_module(f"{__name__}.{module_name}"), function_name)
    result: EvaluationResult = evaluate(model, dataset, options, **task_options)
    metadata = model.metadata
    result.metrics.update(
        validation=metadata.validation_metrics,
        simulated=dataset.simulated or metadata.simulated,
        model=metadata.name,
        trained_on=metadata.trained_on,
        tested_on=dataset.name,
    )
    if metadata.backtest and metadata.fingerprint == dataset.fingerprint:
        result.metrics["backtest"] = metadata.backtest
    has_same_name = not metadata.fingerprint and metadata.trained_on == dataset.name  # format 1 has no fingerprint
    if metadata.fingerprint == dataset.fingerprint or has_same_name:
        return result
    note = f"The validation metrics are from the training on {metadata.trained_on}, not from this data."
    return replace(result, notes=[note, *result.notes], validated_on=metadata.trained_on)


def evaluate_verdict(model: BasePredictor, dataset: Dataset, options: Settings) -> Verdict | None:
    """Return the verdict of `evaluate_model` for the `dataset` that `model` was just trained on, at less cost."""
    if model.task == "life":
        verdict: Verdict = import_module(f"{__name__}.life").evaluate_life_verdict(model, dataset, options)
        return verdict
    return evaluate_model(model, dataset, options).verdict
