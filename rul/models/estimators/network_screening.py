"""Decides from a cheap proxy whether a network could earn a weight in the stack, before it is trained.

The network takes several times as long as all other candidates together. The extra trees `SIBLINGS` learn the
same mapping from sensor histories to the remaining life, so they show whether that mapping exists.
"""

from collections.abc import Sequence

import numpy as np

from rul.core.array_types import IntArray
from rul.core.fleet import Fleet
from rul.core.survival.hazard_curves import HazardPrediction, build_lead_time_grid
from rul.core.survival.weibull_regression import WeibullRegression
from rul.evaluation.metrics.landmarks import LandmarkSet
from rul.predictors.life.extra_trees import SIBLINGS, ExtraTreesLifeModel

_MIN_FAILURE_COUNT = 20  # held out; with fewer, the standard error of the skill is itself unreliable
# The network is skipped if both the sensors' skill and its upper confidence bound are below these fractions of the
# log loss. Simulated presses, whose sensors warn only weakly, have a skill of 0.1, and turbofans 0.35.
_MIN_SKILL = 0.05
_MIN_SKILL_UPPER_BOUND = 0.1
_CONFIDENCE_Z_SCORE = 2
_MAX_LANDMARK_COUNT = 4000  # the standard error depends on the failure count, not on further landmarks


def should_train_network(
    fleet: Fleet, folds: IntArray, extra_trees: ExtraTreesLifeModel, regressions: Sequence[WeibullRegression]
) -> bool:
    """Return False only if held-out units show that the sensors add little to the age and the static covariates.

    Args:
        fleet: The training units.
        folds: (units,) The fold from which each unit was held out, or -1.
        extra_trees: The proxy, which must have the forest `SIBLINGS`.
        regressions: The regression of each fold, which reads no sensors.
    """
    is_held_out = folds >= 0
    if fleet.failed[is_held_out].sum() < _MIN_FAILURE_COUNT:
        return True
    skill, standard_error = estimate_sensor_skill(
        fleet.select_units(is_held_out), folds[is_held_out], extra_trees, regressions
    )
    return skill >= _MIN_SKILL or skill + _CONFIDENCE_Z_SCORE * standard_error >= _MIN_SKILL_UPPER_BOUND


def estimate_sensor_skill(
    fleet: Fleet, folds: IntArray, extra_trees: ExtraTreesLifeModel, regressions: Sequence[WeibullRegression]
) -> tuple[float, float]:
    """Return the out-of-fold skill, and its standard error, that `extra_trees` add to `regressions`.

    The two are mixed equally, so that a proxy that is informative but poorly calibrated still shows a gain.
    """
    landmarks = LandmarkSet.from_fleet(fleet, _MAX_LANDMARK_COUNT)
    fleet = landmarks.fleet
    lead_times = build_lead_time_grid(fleet.time_step, fleet.end_age.max(), regressions[0].dense_lead_times)
    fold_by_landmark = folds[landmarks.unit_indices]
    likelihoods = np.empty((2, len(fold_by_landmark)))
    for fold in np.unique(fold_by_landmark).tolist():
        in_fold = fold_by_landmark == fold
        rows = landmarks.row_indices[in_fold]
        hazard = regressions[fold].compute_cumulative_hazard_curve(fleet, rows, lead_times)
        predictions = (
            HazardPrediction.from_cumulative_hazard(lead_times, hazard, np.zeros(len(rows))),
            dict(extra_trees.predict(fleet, rows, fold, [SIBLINGS]))[SIBLINGS],
        )
        fold_landmarks = LandmarkSet(fleet, rows)
        likelihoods[:, in_fold] = [fold_landmarks.compute_likelihood(each, fleet.time_step) for each in predictions]
    return landmarks.estimate_skill(likelihoods.mean(0), likelihoods[0])
