"""Imputation of interval-censored failure ages from a Weibull distribution whose scale and shape are boosted.

Ages that a proportional-hazards regression draws have none of the interactions or crossing hazards that trees are
meant to find. The wider the intervals, the more the trees would then be pulled back to that regression.
"""

from dataclasses import dataclass, replace

import lightgbm
import numpy as np

from rul.core.array_types import BoolArray, FloatArray
from rul.core.fleet import Fleet
from rul.core.survival.weibull_regression import WeibullRegression

_LIGHTGBM_PARAMETERS = {
    "objective": "none",
    "num_class": 2,
    "num_leaves": 8,
    "learning_rate": 0.2,
    "lambda_l2": 10,
    "min_data_in_leaf": 1,  # a unit may stand for many, so the Hessian limits a leaf instead
    "min_sum_hessian_in_leaf": 5,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}
_MAX_ROUND_COUNT = 100
_EARLY_STOPPING_ROUND_COUNT = 8
_MIN_RELATIVE_WIDTH = 1e-3  # of an interval: an exact failure is one of this width
_MAX_LOG_HAZARD = 30.0


@dataclass(frozen=True)
class _IntervalLikelihood:
    """The likelihood of log H(age) = parameters[:, 0] + exp(parameters[:, 1]) * log(age / reference age)."""

    log_ages: FloatArray  # (3, units): at entry, when last known to work, and at the end; relative to the reference
    failed: BoolArray

    def compute_hazards(self, parameters: FloatArray) -> FloatArray:
        """Return the cumulative hazards (3, units) at `log_ages`."""
        log_hazards = parameters[:, 0] + np.exp(parameters[:, 1]) * self.log_ages
        return np.exp(log_hazards.clip(-_MAX_LOG_HAZARD, _MAX_LOG_HAZARD))

    def compute_losses(self, parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return each unit's negative log likelihood, and its gradient (units, 2)."""
        hazards = self.compute_hazards(parameters)
        increment = (hazards[2] - hazards[1]).clip(1e-30, _MAX_LOG_HAZARD)
        losses = hazards[1] - hazards[0] - self.failed * np.log(-np.expm1(-increment))
        odds = self.failed / np.expm1(increment)
        log_hazard_gradients = hazards * [-np.ones(len(odds)), 1 + odds, -odds]
        shape_gradient = np.exp(parameters[:, 1]) * (log_hazard_gradients * self.log_ages).sum(0)
        return losses, np.c_[log_hazard_gradients.sum(0), shape_gradient]


def refine_failure_ages(fleet: Fleet, regression: WeibullRegression, holdout_masks: BoolArray, seed: int) -> Fleet:
    """Draw the imputed ages of `fleet` again, if boosting on the static covariates improves on `regression`.

    Args:
        fleet: A result of `impute_failure_ages`.
        regression: The Weibull regression of `fleet`, from which boosting starts.
        holdout_masks: (folds, units) The units on which each fold's likelihood selects the number of rounds.
        seed: The seed of the draws.
    """
    if fleet.failure_bounds is None or not fleet.static_covariates:
        return fleet
    start_age, end_age = fleet.failure_bounds.T
    entry_age = fleet.age[fleet.first_row]
    start_age = np.where(fleet.failed, np.minimum(start_age, (1 - _MIN_RELATIVE_WIDTH) * end_age), end_age)
    reference_age = np.median(fleet.end_age[fleet.failed])
    relative_ages = np.array([np.minimum(entry_age, start_age), start_age, end_age]) / reference_age
    likelihood = _IntervalLikelihood(np.log(relative_ages.clip(min=1e-12)), fleet.failed)
    new_units = replace(fleet, age=np.zeros(len(fleet.age)))
    hazards = regression.compute_cumulative_hazard(new_units, fleet.first_row, reference_age * np.exp([-1, 0]))
    log_hazards = np.log(hazards.clip(min=1e-30))
    initial_parameters = np.c_[log_hazards[:, 1], np.log(np.diff(log_hazards).clip(min=1e-3))]
    parameters = _boost_parameters(fleet, likelihood, initial_parameters, holdout_masks)
    if parameters is initial_parameters:
        return fleet

    _, start_hazard, end_hazard = likelihood.compute_hazards(parameters)
    levels = np.random.default_rng(seed).random(len(fleet))
    hazard = start_hazard - np.log1p(levels * np.expm1(start_hazard - end_hazard))
    log_ages = (np.log(hazard) - parameters[:, 0]) / np.exp(parameters[:, 1])
    ages = reference_age * np.exp(log_ages.clip(*likelihood.log_ages[1:]))
    start_age, end_age = fleet.failure_bounds.T
    ages = ages.clip(np.nextafter(start_age, np.inf), end_age)
    return replace(fleet, end_age=ages, interval_start=ages)


def _boost_parameters(
    fleet: Fleet, likelihood: _IntervalLikelihood, initial_parameters: FloatArray, holdout_masks: BoolArray
) -> FloatArray:
    """Return the mean of the folds' parameters (units, 2), after the round with the lowest held-out loss."""
    names = fleet.static_covariates
    features = np.column_stack(
        [*map(fleet.get_static_covariate, names), np.unique(fleet.parts, return_inverse=True)[1]]
    )
    categorical_indices = [index for index, name in enumerate(names) if name in fleet.category_levels]
    dataset = lightgbm.Dataset(
        features, np.zeros(len(fleet)), categorical_feature=categorical_indices, params=_LIGHTGBM_PARAMETERS
    )
    boosters = [lightgbm.Booster(_LIGHTGBM_PARAMETERS, dataset) for _ in holdout_masks]
    fold_parameters = np.array([initial_parameters] * len(boosters))
    best_parameters = initial_parameters
    held_out_losses: list[float] = []
    for round_index in range(_MAX_ROUND_COUNT):
        losses, gradients = zip(*map(likelihood.compute_losses, fold_parameters), strict=True)
        held_out_losses.append((holdout_masks * losses * fleet.unit_counts).sum())
        stale_round_count = round_index - np.argmin(held_out_losses)
        if stale_round_count >= _EARLY_STOPPING_ROUND_COUNT:
            break
        if round_index and not stale_round_count:
            best_parameters = fold_parameters.mean(0)
        for fold, (booster, gradient) in enumerate(zip(boosters, gradients, strict=True)):
            weights = (fleet.unit_counts * ~holdout_masks[fold])[:, None]
            derivatives = weights * gradient, weights * gradient**2  # the outer product approximates the Hessian
            if not booster.update(fobj=lambda *_, derivatives=derivatives: derivatives):
                last_round = booster.current_iteration() - 1
                fold_parameters[fold] += booster.predict(features, last_round, raw_score=True, num_threads=1)
    return best_parameters
