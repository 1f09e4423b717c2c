"""The remaining life of each bearing in `rul monitor` by a trained model, and the reasons for its uncertainty."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rul.core.array_types import FloatArray
from rul.core.data_quality import has_critical_issue
from rul.core.errors import InputError
from rul.core.fleet import Fleet
from rul.core.prediction import Prediction
from rul.core.unit_issues import TableIssueCode
from rul.monitoring.fleet import READING_COLUMNS, build_bearing_fleet
from rul.monitoring.verdict import BearingStatus
from rul.predictors.base import BasePredictor
from rul.predictors.bearing.degradation_features import CURRENT_LEVEL_ROW_COUNT
from rul.predictors.bearing.wear import WearPredictor
from rul.predictors.forecast.forecaster import Forecaster
from rul.predictors.forecast.health_index import HealthIndexRepresentation
from rul.predictors.forecast.representation import NO_MEMBER
from rul.predictors.forecast.sample_paths import SamplePaths, sample_paths
from rul.predictors.life.base import LifePredictor

SUFFICIENT_FAILURE_COUNT = 20  # with fewer in training, the prognosis states their number
HEALTHY_REASON = "It shows no damage yet. The vibration cannot predict the onset, so the prediction interval is wide."
INCOMPLETE_DATA_REASON = "No life is given, because data that could shorten it was not checked."
MISSING_TIMES_REASON = "A life requires the times of the snapshots: give rig.interval."
TOO_OLD_REASON = "It is well beyond the age of any training bearing, so the life is an extrapolation."
SIMULATED_MODEL_REASON = "The model was trained on simulated bearings, and does not apply to real ones."


class ProjectedTrajectory(NamedTuple):
    """The predicted times at which a vibration measure reaches levels on the way to its threshold."""

    measure: str
    levels: FloatArray  # from the current level to the threshold
    times: FloatArray  # (levels - 1, quantiles) seconds until each level after the first


@dataclass(frozen=True, eq=False)
class Prognosis:
    """One bearing's life. Times are in seconds: ages since installation, and lives from the last usable snapshot."""

    name: str
    reasons: list[str]  # why there is no life, or why its prediction interval is wide
    life: Prediction | None = None  # at every age from a life model, and otherwise at the last age
    age: FloatArray = field(default_factory=lambda: np.empty(0))
    index: FloatArray | None = None  # the measure that is extrapolated, at every age
    paths: SamplePaths | None = None
    trajectory: ProjectedTrajectory | None = None

    @property
    def summary(self) -> dict[str, Any]:
        """The entries of summary.json. None is unknown, or beyond the cap; a lower bound at the cap is still valid."""
        summary: dict[str, Any] = dict.fromkeys(("rul", "lower", "upper"))
        if self.life:
            latest = self.life[-1]
            lower, upper = latest.compute_interval()
            summary["rul"] = float(latest.point) if latest.point < latest.cap else None
            summary["lower"] = float(lower)
            summary["upper"] = float(upper) if upper < latest.cap else None
        return summary | {"reason": " ".join(self.reasons) or None}


def validate_bearing_model(model: BasePredictor, failure_level: float | None) -> None:
    """Raise InputError unless `rul monitor` can use `model`, with `failure_level` if one is given."""
    if model.task == "signal" or (isinstance(model, LifePredictor) and not set(model.columns) <= set(READING_COLUMNS)):
        raise InputError(
            f"This model learned from {model.metadata.trained_on}, not from bearings. Use it with `rul predict`, "
            "or train one with experiment=bearing_life."
        )
    if isinstance(model, Forecaster) and model.metadata.data.split == "alternate":
        raise InputError("data.split=alternate forecasts only every second snapshot. Train a model without it.")
    if failure_level and not isinstance(model, Forecaster):
        raise InputError("failure_level is for a forecaster such as model=hinn. This model predicts lives directly.")


def compute_prognoses(
    model: BasePredictor,
    table: pd.DataFrame,
    statuses: Sequence[BearingStatus],
    simulated: bool,
    failure_level: float | None = None,
) -> list[Prognosis]:
    """Return a prognosis for each of `statuses`.

    Args:
        model: A model that `validate_bearing_model` accepts.
        table: The health table of one machine.
        statuses: The status of each of its bearings.
        simulated: Whether the recordings are simulated.
        failure_level: For a forecaster, the value of the index at failure, in place of the learned one.
    """
    if table.time.isna().any():
        return [Prognosis(status.name, [MISSING_TIMES_REASON]) for status in statuses]
    if model.metadata.simulated and not simulated:
        return [Prognosis(status.name, [SIMULATED_MODEL_REASON]) for status in statuses]
    fleet = build_bearing_fleet({"this machine": table})
    return [_compute_prognosis(model, fleet, status, failure_level) for status in statuses]


def get_exclusion_reason(status: BearingStatus) -> str | None:
    """Return why a bearing with this `status` gets no life, or None if it can get one."""
    return {
        "unknown": "No life is given while its state is unknown.",
        "cross_talk": f"Its sensor measures cross-talk from {status.source}, which says nothing of its own life.",
    }.get(status.status)


def _compute_prognosis(
    model: BasePredictor, fleet: Fleet, status: BearingStatus, failure_level: float | None
) -> Prognosis:
    assert isinstance(model, Forecaster | WearPredictor | LifePredictor)
    name = status.name
    if reason := get_exclusion_reason(status):
        return Prognosis(name, [reason])
    if has_critical_issue(status.issues):
        return Prognosis(name, [INCOMPLETE_DATA_REASON])
    bearing = fleet.select_units(fleet.names == name)
    min_snapshot_count = model.dimensions.lookback if isinstance(model, Forecaster) else CURRENT_LEVEL_ROW_COUNT
    if len(bearing.age) < min_snapshot_count:
        reason = f"It has {len(bearing.age)} usable snapshots, and the model requires {min_snapshot_count}."
        return Prognosis(name, [reason])
    issues = model.check_inputs(bearing) if isinstance(model, LifePredictor) else model.metadata.check_inputs(bearing)
    if mismatches := "; ".join(issue.message for issue in issues if issue.is_critical):
        return Prognosis(name, [f"It is unlike the bearings of {model.metadata.trained_on}: {mismatches}."])

    reasons = [HEALTHY_REASON] if status.status == "healthy" else []
    if any(issue.code == TableIssueCode.AGE_OUT_OF_RANGE for issue in issues):
        reasons.append(TOO_OLD_REASON)
    if isinstance(model, Forecaster):
        return _compute_path_prognosis(model, bearing, name, reasons, failure_level)
    if isinstance(model, WearPredictor):
        failure_count = model.metadata.folds[model.select_members(bearing)[0]].failure_count
    else:
        failure_count = model.metadata.failure_count
    return Prognosis(name, reasons + _describe_few_failures(failure_count), model.predict(bearing), bearing.age)


def _compute_path_prognosis(
    model: Forecaster[HealthIndexRepresentation],
    bearing: Fleet,
    name: str,
    reasons: list[str],
    failure_level: float | None,
) -> Prognosis:
    representation = model.representation
    series = representation.build_series(bearing)
    origin = len(bearing.age) - 1
    member = representation.select_members(series)[origin]
    if member == NO_MEMBER:
        snapshot = series.snapshots[origin]
        return Prognosis(name, [f"The model was trained on the data after snapshot {snapshot} of this machine."])

    failure_level = failure_level or series.options.failure_level
    paths = sample_paths(model, series, origin, failure_level)
    life = paths.life
    if life is None:
        reason = "The model has seen no failure to learn a failure level from. Give one with failure_level=..."
        return Prognosis(name, [reason], None, bearing.age, series.values, paths)
    if not failure_level:
        reasons += _describe_few_failures(len(representation.metadata.folds[member].failure_log_ratios))
    if life.compute_interval()[1] >= life.cap:
        reasons.append(f"{1 - paths.crossed_fraction:.0%} of the sample paths end before they cross the failure level.")
    return Prognosis(name, reasons, life, bearing.age, series.values, paths)


def _describe_few_failures(failure_count: int) -> list[str]:
    if failure_count >= SUFFICIENT_FAILURE_COUNT:
        return []
    return [f"The model has seen only {failure_count} {'failures' if failure_count > 1 else 'failure'}."]
