"""Alpha-lambda accuracy, relative accuracy and prognostic horizon (Saxena et al., 2010), on the uncapped life.

Only failed units are scored. Every `prediction` has an entry for each row of its `fleet`.
"""

import numpy as np
from numpy.typing import NDArray

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.fleet import Fleet
from rul.core.prediction import Prediction

ALPHA = 0.2  # half-width of the accuracy cone, as a fraction of the remaining life
HORIZON_ALPHA = 0.1  # half-width of the band of the prognostic horizon, as a fraction of the lifetime
BETA = 0.5  # probability mass that must lie inside the cone or band
LAMBDAS = (0.25, 0.5, 0.75, 0.9)  # reported fractions of the time from a unit's first row to its failure


def find_rows_at_life_fraction(fleet: Fleet, fraction: float) -> IntArray:
    """Return each failed unit's first row at or after `fraction` of its recorded life, if that precedes failure."""
    entry_age = fleet.age[fleet.first_row]
    target_age = entry_age + fraction * (fleet.end_age - entry_age)
    is_eligible = fleet.failed[fleet.unit_index] & (fleet.remaining_life > 0)
    row_indices = np.flatnonzero(is_eligible & (fleet.age >= target_age[fleet.unit_index]))
    _, first_indices = np.unique(fleet.unit_index[row_indices], return_index=True)
    return row_indices[first_indices]


def compute_alpha_lambda(fleet: Fleet, prediction: Prediction, fraction: float) -> float:
    """Return the fraction of units whose prediction is inside the accuracy cone at `fraction` of their life."""
    row_indices = find_rows_at_life_fraction(fleet, fraction)
    true_life = fleet.remaining_life[row_indices]
    is_accurate = _is_within_margin(prediction[row_indices], true_life, ALPHA * true_life)
    return _compute_mean(is_accurate, fleet.unit_counts[fleet.unit_index[row_indices]])


def compute_relative_accuracy(fleet: Fleet, prediction: Prediction, fraction: float) -> float:
    """Return 1 minus the mean relative error of the point prediction at `fraction` of each unit's life."""
    row_indices = find_rows_at_life_fraction(fleet, fraction)
    true_life = fleet.remaining_life[row_indices]
    accuracy = 1 - np.abs(prediction.point[row_indices] - true_life) / true_life
    return _compute_mean(accuracy, fleet.unit_counts[fleet.unit_index[row_indices]])


def compute_prognostic_horizons(fleet: Fleet, prediction: Prediction) -> FloatArray:
    """Return each failed unit's remaining life when its prediction first enters the band, or 0 if it never does."""
    is_in_band = _is_within_margin(prediction, fleet.remaining_life, HORIZON_ALPHA * fleet.end_age[fleet.unit_index])
    return np.maximum.reduceat(fleet.remaining_life * is_in_band, fleet.first_row)[fleet.failed]


def compute_prognostic_metrics(fleet: Fleet, prediction: Prediction) -> dict[str, object]:
    """Return the `prognostics` entry of metrics.json."""
    return {
        "alpha": ALPHA,
        "alpha_lambda": {str(fraction): compute_alpha_lambda(fleet, prediction, fraction) for fraction in LAMBDAS},
        "relative_accuracy": {
            str(fraction): compute_relative_accuracy(fleet, prediction, fraction) for fraction in LAMBDAS
        },
        "prognostic_horizon": _compute_mean(
            compute_prognostic_horizons(fleet, prediction), fleet.unit_counts[fleet.failed]
        ),
    }


def _is_within_margin(prediction: Prediction, true_life: FloatArray, margin: FloatArray) -> BoolArray:
    probability_below = np.where(true_life > margin, prediction.compute_cdf(true_life - margin), 0)
    return prediction.compute_cdf(true_life + margin) - probability_below >= BETA


def _compute_mean(values: NDArray[np.generic], counts: IntArray) -> float:
    return float(np.average(values.astype(float), weights=counts)) if len(values) else np.nan
