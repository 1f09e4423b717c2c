"""The evaluation result of a Weibayes bound, which is conservative by design and therefore has no scores."""

from dataclasses import dataclass

from rul.core.errors import InputError
from rul.core.fleet import Dataset
from rul.evaluation.result import EvaluationResult
from rul.predictors.life.base import LifePredictor
from rul.predictors.life.prediction_table import build_prediction_table

_SCORE_KEYS = ("last", "all", "bands", "margins", "age_only", "prognostics", "ranking", "ranked")


@dataclass(frozen=True)
class BoundDetails:
    """The model, and the data that it was fitted to."""

    model: LifePredictor
    dataset: Dataset


def summarize_life_bound(model: LifePredictor, dataset: Dataset) -> EvaluationResult[BoundDetails]:
    """Return the verdict of `model` and its bounds at every row of `dataset`. All scores are None.

    Raises:
        InputError: If `dataset` is not the training data.
    """
    if model.metadata.fingerprint != dataset.fingerprint:
        raise InputError(
            f"A Weibayes bound overstates the risk by design, so it is not scored on {dataset.name}. Train on all "
            "units to update it."
        )
    metrics = {
        "verdict": model.verdict.name,
        "verdict_reason": model.verdict.reason,
        **dict.fromkeys(_SCORE_KEYS),
        **model.build_fit_metrics(),
        "validation_only": False,
        "in_sample": True,
        "flagged_units": 0,
    }
    predictions = build_prediction_table(dataset.fleet, model.predict(dataset.fleet), model.follow_up)
    return EvaluationResult(metrics, predictions, BoundDetails(model, dataset), verdict=model.verdict)
