"""The base class of the remaining-life models: their common metadata, and their validation on held-out units."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from rul.core.array_types import IntArray
from rul.core.fleet import Dataset, Fleet
from rul.core.prediction import Prediction
from rul.core.survival.follow_up import FollowUpSummary
from rul.core.verdict import UNCALIBRATED
from rul.datamodules.base import DataModule
from rul.datamodules.fleet import FleetDataModule
from rul.evaluation.metrics.landmarks import LandmarkSet
from rul.evaluation.metrics.life_evidence import collect_life_evidence
from rul.evaluation.metrics.protocols import FleetScorer
from rul.evaluation.verdict import decide_verdict
from rul.models.base.model import Model, UnusedOptions
from rul.predictors.base import Task
from rul.predictors.life.base import LifePredictor
from rul.predictors.life.fleet_options import FleetOptions
from rul.predictors.life_data.sample import LifeSample, split_by_part
from rul.predictors.validation.training_domain import TrainingDomain
from rul.predictors.validation.unit_index import TrainingUnitIndex

WINDOW_OPTIONS = ("data.window", "data.context", "data.pad")
NETWORK_OPTIONS = ("data.scaling", "data.pca", "data.denoise", "data.augment", "data.batch_size")
_MAX_SCORED_UNIT_COUNT = 1000  # held-out units whose every row is predicted for the validation metrics


class LifeModel(Model):
    """A model of the remaining life of the units of a fleet."""

    datamodule_classes: ClassVar[Mapping[Task, type[DataModule]]] = {"life": FleetDataModule}

    def iter_unused_options(self, data_options: FleetOptions, dataset: Dataset) -> Iterator[UnusedOptions]:
        split_options = ("data.test", "data.split_seed")
        if dataset.test:
            yield UnusedOptions(split_options, f"for {dataset.name}, whose test units are fixed")
        elif data_options.backtest:
            yield UnusedOptions(split_options, "in a backtest, which splits by date")
        elif not data_options.test:
            yield UnusedOptions(("data.split_seed",), "with data.test=0")


def build_life_metadata(data: FleetDataModule, fleet: Fleet, training_domain: TrainingDomain) -> dict[str, Any]:
    """Return the fields of `LifeMetadata`. `fleet` has the training units of `data`, with the model's columns."""
    model_schema = {"columns": list(fleet.columns), "time_unit": fleet.time_unit}
    return {
        "data": data.options,
        "table_schema": {"unit": "unit", "time": "time"} | data.dataset.table_schema | model_schema,
        "follow_up": FollowUpSummary.from_fleet(data.training_fleet, data.age_only_baseline.baseline_distribution),
        "training_domain": training_domain,
        "age_only_baseline": data.age_only_baseline,
        "failure_count": int(fleet.unit_counts[fleet.failed].sum()),
        "unit_index": TrainingUnitIndex.from_fleet(fleet),
        "held_out_indices": [np.flatnonzero(mask).tolist() for mask in data.holdout_masks],
        "life_samples": _collect_pooled_samples(data.dataset),
    }


def _collect_pooled_samples(dataset: Dataset) -> dict[str, LifeSample]:
    """Return the lifetimes of all units of a table. They describe the fleet, and no prediction depends on them."""
    fleet_by_part = split_by_part(dataset.fleet) if dataset.table_schema else {}
    return {part: LifeSample.from_fleet(fleet) for part, fleet in fleet_by_part.items()}


def build_held_out_landmarks(predictor: LifePredictor, data: FleetDataModule) -> tuple[LandmarkSet, IntArray]:
    """Return landmarks on the held-out units of `data`, with the columns of `predictor`, and each unit's fold."""
    folds = data.holdout_fold_indices
    landmarks = LandmarkSet.from_fleet(data.imputed_fleet.select_units(folds >= 0))
    return replace(landmarks, fleet=predictor.align_columns(landmarks.fleet)), folds[folds >= 0]


def validate_predictor(
    predictor: LifePredictor,
    data: FleetDataModule,
    landmarks: LandmarkSet,
    folds: IntArray,
    landmark_prediction: Prediction | None = None,
) -> dict[str, Any]:
    """Store the verdict of the calibrated `predictor` in its metadata, and return its metrics on all held-out rows.

    Both are computed from the output of `predictor.predict`, so they include every adjustment of its intervals.
    `landmarks` and `folds` are those of `build_held_out_landmarks`. `landmark_prediction` is the out-of-fold output
    at them, if the caller has it already.
    """
    held_out_units = np.flatnonzero(data.holdout_fold_indices >= 0)
    scored_units = np.sort(np.random.default_rng(0).permutation(held_out_units)[:_MAX_SCORED_UNIT_COUNT])
    fleet = data.imputed_fleet.select_units(scored_units)
    prediction = predictor.predict_by_member(data.holdout_fold_indices[scored_units], fleet)

    verdict = UNCALIBRATED
    if predictor.is_calibrated:
        if landmarks.fleet.is_regularly_sampled and len(fleet) == len(landmarks.fleet):  # then landmarks are its rows
            landmark_prediction = prediction[landmarks.row_indices]
        elif landmark_prediction is None:
            landmark_prediction = predictor.predict_by_member(folds, landmarks.fleet, landmarks.row_indices)
        baseline = _predict_out_of_fold_baseline(predictor, data, landmarks, folds)
        horizon = predictor.resolve_horizon()
        evidence = collect_life_evidence(landmarks, landmark_prediction, baseline, predictor.follow_up, horizon)
        verdict = decide_verdict(evidence)
    predictor.metadata.verdict = verdict

    scorer = FleetScorer(fleet, prediction, predictor.get_scoring_cap(data.options), data.options.unscored)
    rows = scorer.rows_by_protocol["all"]
    below_cap = scorer.score_rows(rows[scorer.true_life[rows] < (scorer.cap or np.inf)], "rmse", "coverage")
    return scorer.score_rows(rows) | {f"{name}_below_cap": below_cap[name] for name in ("rmse", "coverage")}


def _predict_out_of_fold_baseline(
    predictor: LifePredictor, data: FleetDataModule, landmarks: LandmarkSet, folds: IntArray
) -> Prediction:
    """With few failures, a baseline that was fitted to the held-out units too would have an advantage."""
    fold_by_landmark = folds[landmarks.fleet.unit_index[landmarks.row_indices]]
    predictions = [
        predictor.predict_from_age(landmarks.fleet, landmarks.row_indices[fold_by_landmark == fold], baseline)
        for fold, baseline in enumerate(data.fold_baselines)
    ]
    return predictions[0].concatenate(predictions)[np.argsort(fold_by_landmark, kind="stable").argsort()]
