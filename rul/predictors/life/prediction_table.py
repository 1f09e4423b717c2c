"""Remaining-life predictions as the rows of predictions.csv."""

import numpy as np
import pandas as pd

from rul.core.array_types import IntArray
from rul.core.fleet import Fleet
from rul.core.prediction import MEDIAN_INDEX, Prediction
from rul.core.survival.follow_up import FollowUpSummary


def build_prediction_table(
    fleet: Fleet,
    prediction: Prediction,
    follow_up: FollowUpSummary | None = None,
    row_indices: IntArray | None = None,
) -> pd.DataFrame:
    """Return the remaining life and its 95% prediction interval, with a row for each predicted row of `fleet`.

    Args:
        fleet: The predicted units.
        prediction: The remaining life at `row_indices`.
        follow_up: The follow-up of the training data. A life beyond its extrapolation limit becomes NaN.
        row_indices: The predicted rows; by default all.
    """
    if row_indices is None:
        row_indices = np.arange(len(fleet.age))
    unit_indices = fleet.unit_index[row_indices]
    lower, upper = prediction.compute_interval()
    point = prediction.point
    median = prediction.quantiles[:, MEDIAN_INDEX]
    if follow_up:
        age_factor = (fleet.age[row_indices] / follow_up.max_age).clip(min=1)  # older units extend the limits
        max_life = follow_up.max_extrapolation * age_factor
        point = _mask_above(point, max_life)
        median = _mask_above(median, max_life)
        lower = _mask_above(lower, max_life)
        upper = _mask_above(upper, follow_up.max_upper_bound * age_factor)
        if follow_up.gives_bounds_only:
            point = median = upper = np.full_like(point, np.nan)

    labels = pd.DataFrame({"unit": fleet.machines})
    if fleet.part_names is not None:
        labels["part"] = fleet.part_names
    if fleet.counts is not None:
        labels["count"] = fleet.counts
    time = fleet.time[row_indices]
    if fleet.timestamps is None:
        time = _downcast_integers(time)
    table = labels.take(unit_indices).reset_index(drop=True).assign(time=time, rul=point, lower=lower, upper=upper)
    is_imputed = False if fleet.failure_bounds is None else np.ptp(fleet.failure_bounds, axis=1) > 0
    is_exact = (fleet.failed & ~(fleet.is_interval_censored | is_imputed))[unit_indices]
    if is_exact.any():
        table["true_rul"] = _downcast_integers(np.where(is_exact, fleet.remaining_life[row_indices], np.nan))
    return table.assign(
        at_cap=(prediction.point >= prediction.cap).astype(int),
        median=median,
        model_sd=pd.Series(prediction.model_sd, table.index).where(table.upper.notna()),
        noise_sd=pd.Series(prediction.noise_sd.astype(np.float32)).where(table.upper.notna()),
    )


def _mask_above(values: np.ndarray, limits: np.ndarray) -> np.ndarray:
    return np.where(values <= limits, values, np.nan)


def _downcast_integers(values: np.ndarray) -> np.ndarray:
    """Convert integral values to int64, so that they are written without a decimal point."""
    return values.astype(np.int64) if (values % 1 == 0).all() else values
