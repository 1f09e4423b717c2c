"""Training of a stack: its candidates are fitted fold by fold, and weighted by their held-out likelihood."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from rul.core.array_types import FloatArray, IntArray
from rul.core.errors import InputError
from rul.core.fleet import SECONDS_PER_TIME_UNIT, Dataset, Fleet
from rul.core.survival.hazard_curves import HazardPrediction
from rul.core.survival.life_data.fitting import NotEstimableError
from rul.core.survival.weibull_regression import WeibullRegression
from rul.core.verdict import NO_BETTER_THAN_AGE
from rul.datamodules.fleet import FleetDataModule
from rul.datamodules.preprocessing.pipeline import select_columns
from rul.evaluation.metrics.landmarks import LandmarkSet
from rul.models.base.distribution import VALIDATION_METRICS, build_distribution_metadata, needs_distribution
from rul.models.base.life import (
    NETWORK_OPTIONS,
    WINDOW_OPTIONS,
    LifeModel,
    build_held_out_landmarks,
    build_life_metadata,
    validate_predictor,
)
from rul.models.base.model import UnusedOptions
from rul.models.estimators.mixture_weights import fit_mixture_weights
from rul.predictors.base import BasePredictor
from rul.predictors.boosting.booster import DiscreteHazardBooster
from rul.predictors.calibration.pipeline import HazardCurves
from rul.predictors.life.distribution import DistributionPredictor
from rul.predictors.life.extra_trees import SIBLINGS, TREND
from rul.predictors.life.fleet_options import FleetOptions
from rul.predictors.life.stacking import (
    AGE_ONLY,
    ALL_CANDIDATES,
    NETWORK,
    TREES,
    WEIBULL,
    StackingPredictor,
    SurvivalStack,
)
from rul.predictors.life_data.sample import FamilyOption
from rul.predictors.validation.training_domain import TrainingDomain

DEFAULT_FOLD_COUNT = 5
_MIN_WEIGHT = 0.05  # a candidate with less is dropped, which saves its prediction time
_SKILL_Z_THRESHOLD = 1.5  # standard errors by which the stack and the age-only baseline must differ
_PRIOR_FAILURE_COUNT = 6  # pseudo-counts that favour the degradation models, where those are candidates
_PRIOR_CENSORING_EXPONENT = 3  # as for the calibrator's shift: half of the units censored leaves an eighth
_MIN_ATTRIBUTE_SKILL = 0.001  # the prior shrinks the skill of an uninformative attribute to less than this


class StackingModel(LifeModel):
    """Fits Weibull regressions and boosted trees, and weights the candidates of its predictor class.

    Where there is nothing to stack, a model with a `distribution_family` gives a life distribution instead.
    """

    predictor_class: ClassVar[type[StackingPredictor]]
    distribution_family: ClassVar[FamilyOption | None] = None
    refit_policy = "restart"
    epochs = 1
    predictor: StackingPredictor

    @property
    def fold_count(self) -> int:
        return DEFAULT_FOLD_COUNT

    def select_predictor_class(self, metadata: Mapping[str, Any]) -> type[BasePredictor]:
        return DistributionPredictor if "distributions" in metadata else self.predictor_class

    def build_metadata(self, data: FleetDataModule) -> dict[str, Any]:
        if self.distribution_family and needs_distribution(data.dataset):
            return build_distribution_metadata(data, self.distribution_family)
        return self.build_stack_metadata(data)

    def build_stack_metadata(self, data: FleetDataModule) -> dict[str, Any]:
        """Implement `build_metadata` for a stack."""
        if not data.options.validation:
            raise InputError("This model is checked on held-out units: raise data.validation.")
        data.split_units(self.fold_count)
        fleet = data.training_fleet
        if TREES in self.predictor_class.candidates:
            fleet = fleet.select_columns(select_columns(fleet, data.options.sensors))
        else:
            fleet = fleet.select_columns(fleet.static_covariates)
        return build_life_metadata(data, fleet, TrainingDomain.fit_columns(fleet))

    def fit_estimators(self, data: FleetDataModule) -> None:
        if isinstance(self.predictor, StackingPredictor):
            self.predictor.metadata.stack = self.fit_candidates(self.predictor.align_columns(data.training_fleet), data)
            self.predictor.fit_rate_reference(data.imputed_fleet)

    def fit_candidates(self, fleet: Fleet, data: FleetDataModule) -> SurvivalStack:
        """Return the candidates, fitted to each fold of `data`, without weights. `fleet` has the model's columns."""
        regressions = {AGE_ONLY: [*data.fold_baselines, data.age_only_baseline]}
        if fleet.static_covariates:
            regression = WeibullRegression.fit(fleet, use_covariates=True)
            regressions[WEIBULL] = [*fit_fold_regressions(fleet, data), regression]
        stack = SurvivalStack(regressions, booster=None, weights={}, skill_scores={})
        if not self.should_fit_booster(fleet):
            return stack
        # LightGBM is slow to import, and the other models do not need it.
        from rul.models.estimators.boosted_imputation import refine_failure_ages

        *fold_regressions, regression = regressions[stack.best_regression_name]
        imputed_fleet = self.predictor.align_columns(data.imputed_fleet)
        imputed_fleet = refine_failure_ages(imputed_fleet, regression, data.holdout_masks, data.seed)
        return replace(stack, booster=self._fit_booster(imputed_fleet, data, fold_regressions))

    def should_fit_booster(self, fleet: Fleet) -> bool:
        """Return whether boosted trees are a candidate on the training `fleet`."""
        return TREES in self.predictor_class.candidates

    def calibrate(self, data: FleetDataModule) -> dict[str, Any]:
        if not isinstance(self.predictor, StackingPredictor):
            return dict(VALIDATION_METRICS)
        metrics = self.calibrate_stack(data)
        if self.distribution_family and _are_attributes_uninformative(self.predictor):
            with suppress(NotEstimableError):
                model_fields = build_distribution_metadata(data, self.distribution_family, uses_attributes=False)
                self.predictor = self.create_predictor(data, model_fields)
        return metrics

    def calibrate_stack(self, data: FleetDataModule) -> dict[str, Any]:
        """Implement `calibrate` for a stack."""
        predictor = self.predictor
        landmarks, folds = build_held_out_landmarks(predictor, data)
        lead_times = predictor.lead_times
        curves = self._predict_out_of_fold(landmarks, folds)
        likelihoods = {
            name: landmarks.compute_likelihood(
                HazardPrediction.from_cumulative_hazard(lead_times, *candidate_curves), predictor.follow_up.time_step
            )
            for name, candidate_curves in curves.items()
        }
        eligible = {name: likelihoods[name] for name in predictor.candidates if name in likelihoods}
        weights = _fit_weights(eligible or likelihoods, landmarks)
        stack = predictor.stack
        predictor.metadata.stack = replace(
            stack,
            booster=stack.booster if TREES in weights else None,
            extra_trees=stack.extra_trees if {TREND, SIBLINGS} & set(weights) else None,
            weights=weights,
            skill_scores={
                name: landmarks.estimate_skill(likelihood, likelihoods[AGE_ONLY])[0]
                for name, likelihood in likelihoods.items()
            },
        )
        prediction = None
        if np.array_equal(predictor.lead_times, lead_times):  # dropping a candidate can change the lead times
            prediction = predictor.predict_from_curves(landmarks.fleet, landmarks.row_indices, curves)
        return validate_predictor(predictor, data, landmarks, folds, prediction)

    def iter_unused_options(self, data_options: FleetOptions, dataset: Dataset) -> Iterator[UnusedOptions]:
        kind = self.predictor_class.kind
        yield UnusedOptions(WINDOW_OPTIONS, f"for {kind}, which reads whole histories")
        if NETWORK not in self.predictor_class.candidates:
            yield UnusedOptions(NETWORK_OPTIONS, "without a network")
        if TREES not in self.predictor_class.candidates:
            yield UnusedOptions(("data.sensors",), f"for {kind}, which reads no sensors")
        yield from super().iter_unused_options(data_options, dataset)

    def _fit_booster(
        self, fleet: Fleet, data: FleetDataModule, fold_regressions: list[WeibullRegression]
    ) -> DiscreteHazardBooster:
        # LightGBM is slow to import, and the other models do not need it.
        from rul.predictors.boosting.fitting import BoostingConfig

        # One bin edge is put at the lead time that is most likely to be requested.
        fixed_bin_edge = fleet.time_step
        if data.options.horizon:
            fixed_bin_edge = data.options.horizon
        elif fleet.timestamps is not None:
            day = SECONDS_PER_TIME_UNIT["days"] / SECONDS_PER_TIME_UNIT[fleet.time_unit]
            if fleet.time_step < day < fleet.max_follow_up:
                fixed_bin_edge = day
        config = BoostingConfig(self.options.trees, self.options.leaves, self.options.examples, data.seed)
        return config.fit_booster(fleet, data.holdout_masks, fold_regressions, fixed_bin_edge)

    def _predict_out_of_fold(self, landmarks: LandmarkSet, folds: IntArray) -> dict[str, HazardCurves]:
        """Return each fitted candidate's curves at `landmarks`, by the fold from which each unit was held out."""
        predictor = self.predictor
        rows = landmarks.row_indices
        shape = (len(rows), len(predictor.lead_times))
        fold_by_landmark = folds[landmarks.fleet.unit_index[rows]]
        curves: dict[str, HazardCurves] = {}
        for fold in np.unique(fold_by_landmark).tolist():
            in_fold = fold_by_landmark == fold
            for name, fold_curves in predictor.predict_candidates(landmarks.fleet, rows[in_fold], fold, ALL_CANDIDATES):
                if name not in curves:
                    curves[name] = HazardCurves(np.empty(shape, np.float32), np.empty(len(rows)))
                curves[name].cumulative_hazard[in_fold] = fold_curves.cumulative_hazard
                curves[name].log_hazard_std[in_fold] = fold_curves.log_hazard_std
        return curves


def fit_fold_regressions(fleet: Fleet, data: FleetDataModule) -> list[WeibullRegression]:
    """Return for each fold of `data` the regression on the static covariates of the training `fleet`, if it has any."""
    if not fleet.static_covariates:
        return data.fold_baselines
    return [WeibullRegression.fit(fleet.select_units(~mask), use_covariates=True) for mask in data.holdout_masks]


def compute_prior_counts(names: list[str], failed_fraction: float) -> FloatArray:
    """Return the pseudo-count of failures that favours each candidate in `names`.

    A threshold shows that degradation matters. Without one, the prior needs a network, which is trained only where
    the sensors may be informative, and it fades with censoring: the degradation models impute censored lives as if
    failure were near, which overstates the risk of a fleet in service.
    """
    if TREND in names:
        total_count = float(_PRIOR_FAILURE_COUNT)
    else:
        total_count = _PRIOR_FAILURE_COUNT * failed_fraction**_PRIOR_CENSORING_EXPONENT * (NETWORK in names)
    is_degradation_model = np.isin(names, [TREND, SIBLINGS, NETWORK])
    return total_count * is_degradation_model / max(is_degradation_model.sum(), 1)


def _are_attributes_uninformative(predictor: StackingPredictor) -> bool:
    """Return whether cross-validation on a table of lifetimes found no use for anything but the age."""
    if not predictor.metadata.table_schema.is_lifetime_table:
        return False
    stack = predictor.stack
    if AGE_ONLY in predictor.candidates:
        return list(stack.weights) == [AGE_ONLY]
    return predictor.verdict.name == NO_BETTER_THAN_AGE and max(stack.skill_scores.values()) < _MIN_ATTRIBUTE_SKILL


def _fit_weights(likelihoods: dict[str, FloatArray], landmarks: LandmarkSet) -> dict[str, float]:
    """Return the non-zero weights of the most probable mixture.

    If `AGE_ONLY` is a candidate, it is chosen alone unless the mixture is significantly better. With a threshold,
    degradation is known to matter, so there it is chosen only if the mixture is significantly worse.
    """
    matrix = np.array(list(likelihoods.values()))  # (candidates, landmarks)
    failure_count = max(len(set(landmarks.machine_indices[landmarks.failed])), 1)
    prior_counts = compute_prior_counts(list(likelihoods), float(landmarks.fleet.failed.mean()))
    weights = fit_mixture_weights(matrix, landmarks.skill_weights, prior_counts / failure_count)
    weights = np.where(weights < _MIN_WEIGHT, 0, weights) / weights[weights >= _MIN_WEIGHT].sum()
    if AGE_ONLY in likelihoods:
        skill, standard_error = landmarks.estimate_skill(weights @ matrix, likelihoods[AGE_ONLY])
        z_threshold = -_SKILL_Z_THRESHOLD if TREND in likelihoods else _SKILL_Z_THRESHOLD
        if skill <= z_threshold * standard_error:
            return {AGE_ONLY: 1.0}
    return {name: weight for name, weight in zip(likelihoods, weights.tolist(), strict=True) if weight}
