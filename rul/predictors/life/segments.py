"""Prediction of rows that differ in their time factor or static covariates, which a model takes to be constant."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from rul.core.array_types import FloatArray, IntArray
from rul.core.fleet import Fleet
from rul.core.prediction import Prediction
from rul.predictors.calibration.time_scaling import resample_readings, scale_ages, unscale_lives
from rul.predictors.validation.static_covariates import count_covariate_changes

if TYPE_CHECKING:
    from rul.predictors.life.base import LifePredictor


def predict_by_segment(
    fleet: Fleet, rows: IntArray, time_factors: FloatArray, predict: Callable[[Fleet, IntArray, float], Prediction]
) -> Prediction:
    """Call `predict(records, record_rows, time_factor)` for each group of `rows`, and join the results.

    The rows of a group have one of `time_factors` (rows,), and no static covariate changes between those of one unit.
    Its records end at their last predicted row, so that a later change has no effect.
    """
    change_counts = count_covariate_changes(fleet).sum(1)
    if not change_counts.any() and (time_factors == 1).all():
        return predict(fleet, rows, 1)
    keys, group_by_row = np.unique(np.c_[time_factors, change_counts[rows]], axis=0, return_inverse=True)
    predictions = []
    for group, factor in enumerate(keys[:, 0].tolist()):
        group_rows = rows[group_by_row == group]
        last_rows = np.full(len(fleet), -1)
        np.maximum.at(last_rows, fleet.unit_index[group_rows], group_rows)
        is_kept = np.arange(len(fleet.age)) <= last_rows[fleet.unit_index]
        predictions.append(predict(fleet.select_rows(is_kept), np.cumsum(is_kept)[group_rows] - 1, factor))
    return predictions[0].concatenate(predictions)[np.argsort(group_by_row, kind="stable").argsort()]


def predict_in_scaled_time(
    model: "LifePredictor", fleet: Fleet, rows: IntArray, factor: float, member: int | None
) -> Prediction:
    """Call `model.predict_rows` with the ages of `fleet` multiplied by `factor`, and divide the lives by it."""
    if factor == 1:
        return model.predict_rows(fleet, rows, member)
    scaled = scale_ages(fleet, factor)
    if model.depends_on_reading_interval:
        ensemble = model.ensemble
        valid = (
            ensemble.find_irregular_rows(fleet)[0] if ensemble else model.training_domain.validate_columns(fleet).fleet
        )
        # Between two operating conditions, no interpolated reading would be valid.
        has_conditions = ensemble and ensemble.preprocessor.conditions
        columns = [] if has_conditions else [name for name in model.sensors if name not in fleet.category_levels]
        scaled, rows = resample_readings(scaled, rows, model.follow_up.time_step, np.isnan(valid.readings), columns)
    return unscale_lives(model.predict_rows(scaled, rows, member), factor)
