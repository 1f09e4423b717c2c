"""A bearing's life without a trained model: the time until its vibration reaches a threshold, by `rul.trend`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.stats import kendalltau

from rul.core.array_types import FloatArray
from rul.core.data_quality import has_critical_issue
from rul.core.fleet import Fleet
from rul.core.prediction import MEDIAN_INDEX, QUANTILE_LEVELS, Prediction
from rul.decisions.prognosis import (
    INCOMPLETE_DATA_REASON,
    MISSING_TIMES_REASON,
    Prognosis,
    ProjectedTrajectory,
    get_exclusion_reason,
)
from rul.monitoring.health_table import LIMIT_MEASURE_LABELS, label_operating_conditions
from rul.monitoring.verdict import BearingStatus
from rul.nn.first_passage import MARGIN_FRACTIONS
from rul.predictors.calibration.bearing_life import widen_trend_quantiles
from rul.predictors.life.first_passage import MAX_EXTRAPOLATION_RATIO, FirstPassagePredictor
from rul.predictors.life.trend import MIN_READING_COUNT
from rul.vibration.severity import VELOCITY_CAVEAT
from rul.vibration.signals import Signal

_TREND_SIGNIFICANCE_LEVEL = 0.001  # of Kendall's test for a rise in a bearing that is still healthy
_PRE_ONSET_READING_COUNT = 2  # show the level from which the measure rose
_CONFIRMATION_READING_COUNT = 3  # distinguish a crossing from a single spike


def compute_threshold_prognoses(
    table: pd.DataFrame, statuses: Sequence[BearingStatus], measure: str, limit: float
) -> list[Prognosis]:
    """Return for each of `statuses` the time until the column `measure` of the health `table` reaches `limit`."""
    if table["time"].isna().any():
        return [Prognosis(status.name, [MISSING_TIMES_REASON]) for status in statuses]
    return [_compute_prognosis(table[table["bearing"] == status.name], status, measure, limit) for status in statuses]


def _compute_prognosis(rows: pd.DataFrame, status: BearingStatus, measure: str, limit: float) -> Prognosis:
    name = status.name
    label = LIMIT_MEASURE_LABELS[measure]
    if reason := get_exclusion_reason(status):
        return Prognosis(name, [reason])
    rows = rows[(rows["snapshot"] >= (status.changed or 1)) & rows[measure].notna()]
    if rows.empty:
        return Prognosis(name, [f"Its {label} could not be measured."])

    # Use the highest channel, under the current operating condition.
    conditions = label_operating_conditions(rows)
    readings = rows[conditions == conditions[-1]].groupby("time").agg({measure: "max", "snapshot": "min"})
    age = readings.index.to_numpy(float)
    values = readings[measure].to_numpy(float)
    zero_life = _build_life(np.zeros(len(QUANTILE_LEVELS)))
    if min(values[-1], np.median(values[-_CONFIRMATION_READING_COUNT:])) >= limit:
        return Prognosis(name, [f"Its {label} has reached the limit of {limit:g}."], zero_life, age)
    if status.status == "healthy" and not _has_rising_trend(age, values):
        return Prognosis(name, ["It shows no rise to extrapolate to the limit."])

    start = max(int((readings["snapshot"] < (status.since or 0)).sum()) - _PRE_ONSET_READING_COUNT, 0)
    is_past_limit = pd.Series(values).rolling(_CONFIRMATION_READING_COUNT, min_periods=1).min().to_numpy() >= limit
    if is_past_limit[start:].any():
        reason = f"Its {label} was past the limit of {limit:g}, and a damaged bearing may vibrate less before it fails."
        return Prognosis(name, [reason], zero_life, age)
    if has_critical_issue(status.issues):
        return Prognosis(name, [INCOMPLETE_DATA_REASON])
    start += int((values[start:] < limit).argmax())
    if len(values) - start < 2 or values[start] >= limit:
        return Prognosis(name, ["A life requires two readings at this speed."])
    return _extrapolate_to_limit(name, age[start:], values[start:], label, limit)


def _has_rising_trend(age: Signal, values: Signal) -> bool:
    return bool(kendalltau(age, values, alternative="greater").pvalue < _TREND_SIGNIFICANCE_LEVEL)


def _extrapolate_to_limit(name: str, age: Signal, values: Signal, label: str, limit: float) -> Prognosis:
    """Extrapolate the square root of the measure, as a compromise between linear and exponential growth."""
    fleet = Fleet(
        names=np.array([name]),
        lengths=np.array([len(age)]),
        end_age=age[-1:],
        failed=np.array([False]),
        age=age,
        readings=values[:, None] ** 0.5,
        columns=(label,),
    )
    threshold = limit**0.5
    predictor = FirstPassagePredictor(fleet, label, threshold)
    cap = MAX_EXTRAPOLATION_RATIO * float(np.ptp(age))
    times = predictor.predict_passage_times(fleet.last_row)[0].astype(float)  # (levels, quantiles)
    times = np.minimum(widen_trend_quantiles(np.nan_to_num(times, nan=cap).clip(1e-9 * cap, cap)), cap)
    margin = predictor.trajectory_features.compute_recent_margin(predictor.latest_reading_indices[fleet.last_row])
    levels = (threshold - margin * (1 - np.r_[0, MARGIN_FRACTIONS])) ** 2
    trajectory = ProjectedTrajectory(label, levels, np.where(times < cap, times, np.nan))

    reasons = [
        f"The life is the time until its {label} reaches {limit:.4g}. It is based on simulated wear, and on no "
        "failure of this kind of bearing."
    ]
    if len(age) < MIN_READING_COUNT:
        reasons.append(f"It has only {len(age)} readings to extrapolate from.")
    if label == "velocity":
        reasons.append(VELOCITY_CAVEAT)
    return Prognosis(name, reasons, _build_life(times[-1], cap), age, values, trajectory=trajectory)


def _build_life(quantiles: FloatArray, cap: float = np.inf) -> Prediction:
    return Prediction(quantiles[None, MEDIAN_INDEX], quantiles[None], cap)
