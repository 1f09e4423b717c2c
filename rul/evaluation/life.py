"""Evaluation of a remaining-life model."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rul.core.array_types import IntArray
from rul.core.errors import InputError
from rul.core.fleet import Dataset, Fleet
from rul.core.prediction import Prediction
from rul.core.survival.observations import impute_failure_ages, prepare_observations
from rul.core.unit_issues import summarize_issues
from rul.core.verdict import UNCALIBRATED, Verdict
from rul.evaluation.life_bound import summarize_life_bound
from rul.evaluation.metrics.landmarks import LandmarkSet
from rul.evaluation.metrics.life_evidence import collect_life_evidence
from rul.evaluation.metrics.prognostics import compute_prognostic_metrics
from rul.evaluation.metrics.protocols import FleetScorer
from rul.evaluation.metrics.ranking import compute_ranking_scores
from rul.evaluation.policy import ReplacementPolicy
from rul.evaluation.result import EvaluationResult
from rul.evaluation.verdict import decide_verdict
from rul.predictors.life.base import LifePredictor
from rul.predictors.life.distribution import DistributionPredictor
from rul.predictors.life.fleet_options import FleetOptions, compute_backtest_ages
from rul.predictors.life.prediction_table import build_prediction_table

_WHOLE_ENSEMBLE = -1  # the member index of a unit that all members predict together
_MIN_UNITS_PER_TOP_UNIT = 10  # `data.top` is limited to a tenth of the units, so that precision measures a selection


@dataclass(frozen=True)
class LifeEvaluationDetails:
    """Predictions of a remaining-life model for the test units.

    Attributes:
        model: The evaluated model.
        dataset: All of the data, including any training units.
        options: The options of the evaluation.
        scorer: The test units, with a prediction for every row.
        landmarks: The times at which the test units are ranked.
        landmark_prediction: The model's prediction at each landmark.
        landmark_baseline: The age-only prediction at each landmark.
    """

    model: LifePredictor
    dataset: Dataset
    options: FleetOptions
    scorer: FleetScorer
    landmarks: LandmarkSet
    landmark_prediction: Prediction
    landmark_baseline: Prediction


def evaluate_life_model(
    model: LifePredictor, dataset: Dataset, options: FleetOptions, policy: ReplacementPolicy | None = None
) -> EvaluationResult:
    """Score the test units of `dataset` or, if it has none, every unit that `model` was not trained on.

    A life distribution that was fitted to all units is scored on those, which the metric `in_sample` states.
    A `policy` with a `failure_cost` adds the simulated costs of replacement to the metrics.

    Raises:
        InputError: If the model was trained on every unit, or none of the others has failed.
    """
    if model.follow_up.gives_bounds_only:
        return summarize_life_bound(model, dataset)
    is_training_data = model.metadata.fingerprint == dataset.fingerprint
    backtest_date = model.data.backtest_date if is_training_data else None
    fleet, member_indices = _select_test_units(model, dataset, is_training_data, backtest_date)
    is_in_sample = _is_fitted_to_all_units(model) and not model.find_unseen_units(fleet, is_training_data).any()
    issues = [issue for issue in model.check_inputs(model.infer_fleet_rate(fleet)) if issue.is_critical]
    details = _predict_test_units(model, dataset, options, fleet, member_indices, backtest_date)
    # A life distribution is not meant to beat the age-only baseline, so any data can only reject its verdict.
    is_distribution = isinstance(model, DistributionPredictor)
    validation_verdict = model.metadata.verdict if is_training_data or is_distribution else None
    # Cross-validation checked the failure count only within the horizon of the training.
    has_new_horizon = not dataset.test and model.resolve_horizon(options.horizon) != model.resolve_horizon()
    if validation_verdict and is_training_data and not (has_new_horizon or _has_independent_test(model, dataset)):
        verdict = validation_verdict
    else:
        verdict = _decide_test_verdict(
            model,
            options,
            details.landmarks,
            details.landmark_prediction,
            details.landmark_baseline,
            validation_verdict,
        )
    ranking_metrics, baseline_ranking_scores = _compute_ranking_metrics(details, backtest_date)
    metrics: dict[str, Any] = {
        "verdict": verdict.name,
        "verdict_reason": verdict.reason,
        **_compute_row_metrics(model, details.scorer),
        **ranking_metrics,
        **model.build_fit_metrics(),
        "in_sample": is_in_sample,
        "validation_only": bool((member_indices != _WHOLE_ENSEMBLE).all()),
        "flagged_units": len({issue.unit for issue in issues}),
    }
    metrics["age_only"]["ranking"] = baseline_ranking_scores
    if policy and policy.failure_cost:
        metrics["policy"] = _simulate_policy(policy, details)
    return EvaluationResult(
        metrics=metrics,
        predictions=build_prediction_table(details.scorer.fleet, details.scorer.prediction, model.follow_up),
        details=details,
        notes=summarize_issues(issues, fleet),
        verdict=verdict,
    )


def evaluate_life_verdict(model: LifePredictor, dataset: Dataset, options: FleetOptions) -> Verdict:
    """Return the verdict of `evaluate_life_model` for the `dataset` that `model` was just trained on.

    It predicts only at the landmarks. If no test unit has failed, the verdict of cross-validation stands.
    """
    if not _has_independent_test(model, dataset):
        return model.verdict
    fleet, member_indices = _select_test_units(model, dataset, True, model.data.backtest_date)
    landmarks = _build_landmarks(fleet, model.data.backtest_date)
    if not landmarks.failed.any():
        return model.verdict
    prediction = model.predict_by_member(member_indices, landmarks.fleet, landmarks.row_indices)
    baseline = model.predict_from_age(landmarks.fleet, landmarks.row_indices)
    return _decide_test_verdict(model, options, landmarks, prediction, baseline, model.metadata.verdict)


def _has_independent_test(model: LifePredictor, training_dataset: Dataset) -> bool:
    """Return whether the test units are evidence beyond that of cross-validation.

    A published test set is not: its histories are cut off before failure, which biases the failure count.
    """
    return model.has_test_split and not training_dataset.test


def _is_fitted_to_all_units(model: LifePredictor) -> bool:
    return isinstance(model, DistributionPredictor) and not model.has_test_split


def _build_landmarks(fleet: Fleet, backtest_date: str | None) -> LandmarkSet:
    if backtest_date:
        return LandmarkSet.from_ages(fleet, compute_backtest_ages(fleet, backtest_date))
    return LandmarkSet.from_fleet(fleet)


def _select_test_units(
    model: LifePredictor, dataset: Dataset, is_training_data: bool, backtest_date: str | None
) -> tuple[Fleet, IntArray]:
    """Return the units to score, and the index of the ensemble member that predicts each."""
    fleet = model.align_columns(prepare_observations(dataset.test or dataset.fleet))
    if backtest_date:
        is_test = fleet.end_age > compute_backtest_ages(fleet, backtest_date)
    elif is_training_data and dataset.test and not model.metadata.ancestor_unit_indices:
        is_test = np.ones(len(fleet), bool)
    else:
        is_test = model.find_unseen_units(fleet, is_training_data and not dataset.test)
    if not is_test.any() and _is_fitted_to_all_units(model):
        is_test = np.ones(len(fleet), bool)
    if is_test.any():
        if not is_test.all():
            fleet = fleet.select_units(is_test)
        return model.check_initial_readings(fleet), np.full(len(fleet), _WHOLE_ENSEMBLE)
    if not model.data.test:  # no test split: use the out-of-fold predictions
        member_indices = model.find_held_out_members(fleet, is_training_data)
        is_held_out = member_indices >= 0
        if is_held_out.any():
            return fleet.select_units(is_held_out), member_indices[is_held_out]
    raise InputError(f"The model was trained on every unit of {dataset.name}, so none is left for testing.")


def _predict_test_units(
    model: LifePredictor,
    dataset: Dataset,
    options: FleetOptions,
    fleet: Fleet,
    member_indices: IntArray,
    backtest_date: str | None,
) -> LifeEvaluationDetails:
    """Predict at every row and landmark. A backtest has one landmark per unit, and scores no earlier rows."""
    fleet = impute_failure_ages(fleet)
    is_scored = np.ones(len(fleet.age), bool)
    if backtest_date:
        ages = compute_backtest_ages(fleet, backtest_date)
        first_scored_rows = fleet.find_latest_rows(np.arange(len(fleet)), ages)
        is_scored = np.arange(len(fleet.age)) >= first_scored_rows[fleet.unit_index]
    landmarks = _build_landmarks(fleet, backtest_date)
    if not landmarks.failed.any():
        raise InputError(f"No test unit of {dataset.name} has failed, so there is nothing to score.")
    row_indices = np.flatnonzero(is_scored)
    prediction = model.predict_by_member(member_indices, fleet, row_indices)
    if landmarks.fleet is fleet:
        landmark_prediction = prediction[np.searchsorted(row_indices, landmarks.row_indices)]
    else:
        landmark_prediction = model.predict_by_member(member_indices, landmarks.fleet, landmarks.row_indices)
    scored_fleet = fleet if is_scored.all() else fleet.select_rows(is_scored)
    scorer = FleetScorer(scored_fleet, prediction, model.get_scoring_cap(options), options.unscored)
    landmark_baseline = model.predict_from_age(landmarks.fleet, landmarks.row_indices)
    return LifeEvaluationDetails(model, dataset, options, scorer, landmarks, landmark_prediction, landmark_baseline)


def _decide_test_verdict(
    model: LifePredictor,
    options: FleetOptions,
    landmarks: LandmarkSet,
    prediction: Prediction,
    baseline: Prediction,
    validation_verdict: Verdict | None,
) -> Verdict:
    if not model.is_calibrated:
        return UNCALIBRATED
    horizon = model.resolve_horizon(options.horizon)
    evidence = collect_life_evidence(landmarks, prediction, baseline, model.follow_up, horizon)
    return decide_verdict(evidence, validation_verdict)


def _compute_row_metrics(model: LifePredictor, scorer: FleetScorer) -> dict[str, Any]:
    fleet = scorer.fleet
    baseline_scorer = FleetScorer(fleet, model.predict_from_age(fleet), scorer.cap, scorer.unscored_row_count)
    metrics: dict[str, Any] = {
        **scorer.score_protocols(),
        "bands": scorer.score_life_bands(model.follow_up.time_scale),
        "margins": scorer.bootstrap_confidence_intervals(),
        "age_only": baseline_scorer.score_protocols(),
        "prognostics": compute_prognostic_metrics(fleet, scorer.prediction),
    }
    if scorer.cap and not model.follow_up.is_heavily_censored:
        uncapped_scorer = FleetScorer(fleet, scorer.prediction, None, scorer.unscored_row_count)
        names = ["rmse"] if model.cap else ["rmse", "coverage", "width"]
        metrics["uncapped"] = uncapped_scorer.score_protocols(*names)
    return metrics


def _compute_ranking_metrics(
    details: LifeEvaluationDetails, backtest_date: str | None
) -> tuple[dict[str, Any], dict[str, float]]:
    """Return the model's ranking entries of metrics.json, and the ranking scores of the age-only baseline."""
    model = details.model
    landmarks = details.landmarks
    fleet = details.scorer.fleet
    parts = landmarks.fleet.parts[landmarks.unit_indices]
    unit_count = landmarks.count_machines() * len(set(parts))
    top_count = int(min(details.options.top, max(unit_count // _MIN_UNITS_PER_TOP_UNIT, 1)))
    horizon = model.resolve_horizon(details.options.horizon)
    score_ranking = partial(
        compute_ranking_scores, horizon=horizon, top_fraction=top_count / unit_count, max_life=model.follow_up.max_age
    )
    model_scores = score_ranking(landmarks, details.landmark_prediction)
    baseline_scores = score_ranking(landmarks, details.landmark_baseline)
    if model.metadata.table_schema.is_lifetime_table and not backtest_date:
        # By convention, the concordance of lifetimes ranks each unit once, at entry.
        entry_rows = fleet.first_row[fleet.remaining_life[fleet.first_row] > 0]
        entries = LandmarkSet(fleet, entry_rows)
        model_scores["concordance"] = score_ranking(entries, details.scorer.prediction[entry_rows])["concordance"]
        baseline_prediction = model.predict_from_age(fleet, entry_rows)
        baseline_scores["concordance"] = score_ranking(entries, baseline_prediction)["concordance"]
    metrics: dict[str, Any] = {"ranking": model_scores}
    if fleet.part_names is not None:
        metrics["parts"] = {}
        for part in np.unique(parts):
            part_landmarks = LandmarkSet(landmarks.fleet, landmarks.row_indices[parts == part])
            metrics["parts"][str(part)] = score_ranking(part_landmarks, details.landmark_prediction[parts == part])
    landmark_count = len(landmarks.row_indices)
    metrics["ranked"] = {"horizon": horizon, "top": top_count, "moments": landmark_count, "backtest": backtest_date}
    return metrics, baseline_scores


def _simulate_policy(policy: ReplacementPolicy, details: LifeEvaluationDetails) -> dict[str, Any]:
    model = details.model
    fleet = details.scorer.fleet
    prediction = details.scorer.prediction
    decision_interval = model.follow_up.time_step
    if details.dataset.test:
        fleet, prediction = _predict_complete_histories(model, impute_failure_ages(details.dataset.fleet))
    elif not fleet.is_regularly_sampled:  # rows are written on a change, so decisions are made at the landmarks
        landmarks = details.landmarks
        fleet = landmarks.fleet.select_rows(np.isin(np.arange(len(landmarks.fleet.age)), landmarks.row_indices))
        prediction = details.landmark_prediction
        intervals = fleet.reading_intervals
        decision_interval = float(np.median(intervals)) if len(intervals) else model.resolve_horizon()
    costs = policy.simulate_costs(fleet, prediction, decision_interval, model.age_only_baseline.baseline_distribution)
    return costs | {"options": policy.model_dump()}


def _predict_complete_histories(model: LifePredictor, fleet: Fleet) -> tuple[Fleet, Prediction]:
    """Predict a published training set out of sample, since its test histories are cut off before failure."""
    if model.find_unseen_units(fleet).all():
        return fleet, model.predict(fleet)
    if held_out := model.predict_held_out(fleet):
        return held_out
    raise InputError("A replacement policy is simulated on complete held-out histories, and this model has none.")
