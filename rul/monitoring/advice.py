"""The recommended action and the urgency of each bearing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf, nan

import pandas as pd

from rul.monitoring.detection.alarms import BearingStatus
from rul.vibration.onset import ALARM_RUN_LENGTH, MIN_BASELINE_LENGTH

_STATUSES_BY_URGENCY = ("degrading", "suspect", "unknown", "cross_talk", "healthy")
_ACTIONS_BY_STATUS = {
    "degrading": "Plan to replace the bearing, and measure it more often until then.",
    "suspect": "Measure it again soon, and check a recording with `rul diagnose`.",
    "unknown": "Continue measuring until there is a baseline.",
    "healthy": "Continue measuring at the normal interval.",
}


@dataclass(frozen=True)
class MaintenanceAdvice:
    """One bearing's status, with the levels that determine its urgency."""

    verdict: BearingStatus
    rms_ratio: float = 1.0  # the current RMS over that of the first snapshots
    velocity: float = nan  # mm/s, at the last snapshot
    zone: str | None = None  # the ISO 20816 zone of `velocity`
    life_lower_bound: float | None = None  # of the prediction interval of the remaining life, in seconds

    @property
    def urgency_key(self) -> tuple[bool, int, float, float]:
        """A sort key that puts the most urgent bearing first."""
        lower_bound = inf if self.life_lower_bound is None else self.life_lower_bound
        return self.zone != "D", _STATUSES_BY_URGENCY.index(self.verdict.status), lower_bound, -self.rms_ratio

    @property
    def action(self) -> str:
        """The recommended action, as a sentence."""
        if self.zone == "D":
            return "Find the cause now, or stop the machine: its vibration is severe enough to cause damage."
        if self.life_lower_bound == 0:
            return "Inspect it now: it may have reached its limit."
        if self.verdict.status == "unknown" and self.verdict.issues:
            return "Correct the fault in the data or the sensor, and run again: damage may have been missed."
        if self.verdict.status == "degrading" and not self.verdict.fault:
            return "Find the cause, which may be the bearing, unbalance or looseness, and measure it more often."
        return _ACTIONS_BY_STATUS.get(self.verdict.status, f"Inspect {self.verdict.source}.")


def build_advice(
    table: pd.DataFrame, statuses: Sequence[BearingStatus], life_lower_bounds: Mapping[str, float | None]
) -> list[MaintenanceAdvice]:
    """Return the advice for each of `statuses`, from the health `table` and the bearings' `life_lower_bounds` (s)."""
    return [_build_bearing_advice(table, status, life_lower_bounds.get(status.name)) for status in statuses]


def _build_bearing_advice(table: pd.DataFrame, status: BearingStatus, lower_bound: float | None) -> MaintenanceAdvice:
    rows = table[(table["bearing"] == status.name) & (table["snapshot"] >= (status.changed or 1))]
    if rows.empty:
        return MaintenanceAdvice(status)
    rms_ratio = max(
        rms.tail(ALARM_RUN_LENGTH).median() / rms.head(MIN_BASELINE_LENGTH).median()
        for _, rms in rows.groupby("channel")["rms"]
    )
    worst = rows[rows["snapshot"] == rows["snapshot"].max()].sort_values("velocity", ascending=False).iloc[0]
    zone = None if pd.isna(worst["zone"]) else worst["zone"]
    return MaintenanceAdvice(status, rms_ratio, worst["velocity"], zone, lower_bound)
