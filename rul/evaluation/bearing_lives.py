"""Evaluation of the life model of bearings. Bearings are too few for a test set, so each is held out in turn."""

from dataclasses import dataclass
from typing import Any

from rul.core.errors import InputError
from rul.core.fleet import Dataset, Fleet
from rul.core.prediction import Prediction
from rul.core.unit_issues import summarize_issues
from rul.evaluation.metrics.bearing_life import (
    compute_life_scores,
    decide_bearing_life_verdict,
    select_fixed_age_rows,
    select_late_life_rows,
)
from rul.evaluation.metrics.prognostics import compute_prognostic_metrics
from rul.evaluation.metrics.protocols import FleetScorer
from rul.evaluation.result import EvaluationResult
from rul.predictors.bearing.wear import WearPredictor
from rul.predictors.life.prediction_table import build_prediction_table


@dataclass(frozen=True)
class BearingLifeDetails:
    """What the report of the life model's evaluation draws, besides the metrics."""

    model: WearPredictor
    dataset: Dataset
    prediction: Prediction  # for every row of `dataset.combined_fleet`


def evaluate_bearing_life_model(
    model: WearPredictor, dataset: Dataset, options: object
) -> EvaluationResult[BearingLifeDetails]:
    """Score each bearing of `dataset` by a member that did not train on it. No `options` apply.

    Raises:
        InputError: If no bearing has failed.
    """
    fleet = dataset.combined_fleet
    if not fleet.failed.any():
        raise InputError(f"No bearing of {dataset.name} has failed, so there is nothing to score.")
    prediction = model.predict(fleet)
    age_only_prediction = model.predict(fleet, age_only=True)
    verdict = decide_bearing_life_verdict(dataset.fleet, prediction, age_only_prediction)
    metrics = _score_protocols(dataset, fleet, prediction) | {
        "age_only": _score_protocols(dataset, fleet, age_only_prediction),
        "verdict": verdict.name,
        "verdict_reason": verdict.reason,
        "margins": FleetScorer(fleet, prediction, None).bootstrap_confidence_intervals(),
        "prognostics": compute_prognostic_metrics(fleet, prediction),
    }
    table = build_prediction_table(fleet, prediction).drop(columns=["model_sd", "noise_sd"])
    return EvaluationResult(
        metrics=metrics,
        predictions=table.assign(unit=fleet.names[fleet.unit_index]),
        details=BearingLifeDetails(model, dataset, prediction),
        notes=summarize_issues(model.metadata.check_inputs(fleet), fleet),
        verdict=verdict,
    )


def _score_protocols(dataset: Dataset, fleet: Fleet, prediction: Prediction) -> dict[str, Any]:
    """Add to the protocols of all life models "fixed_ages", "late" and, for a published test set, "challenge"."""
    protocol_rows = {"fixed_ages": select_fixed_age_rows(dataset.fleet), "late": select_late_life_rows(dataset.fleet)}
    if dataset.test:
        protocol_rows["challenge"] = fleet.last_row[len(dataset.fleet) :]
    scores = {
        protocol: compute_life_scores(prediction[rows], fleet.remaining_life[rows])
        for protocol, rows in protocol_rows.items()
    }
    return FleetScorer(fleet, prediction, None).score_protocols() | scores
