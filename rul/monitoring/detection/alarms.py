"""The `degrading` status: a bearing's active alarms, their onset and the fault location."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from rul.core.data_quality import DataQualityIssue
from rul.monitoring.detection.recording_quality import MIN_STARTUP_RMS_RATIO, is_running_state_unconfirmed
from rul.monitoring.health_table import (
    FAULT_STRENGTH_COLUMNS,
    compute_impact_indicators,
    detect_clear_defects,
    get_signal_content,
    has_damage_signature,
    label_operating_conditions,
    split_by_channel,
    to_decibels,
)
from rul.vibration.onset import ALARM_RUN_LENGTH, Alarm, find_active_alarm, find_recurring_alarm
from rul.vibration.signal_content import SignalContent

_FAULT_WINDOW_LENGTH = 30  # the latest snapshots, which determine the fault location
_MIN_FAULT_FRACTION = 1 / 3  # of those, diagnosed with one location
_MIN_STRENGTH_RISE_DB = 2.5
_MIN_RISE_RATIO = 1.5  # of the largest rise in fault strength to the second largest
_POSSIBLE_STARTUP_REASON = (
    "Its level rose steeply after recordings that showed no running machine. That is damage, or else a start-up, "
    "which you can declare with changes=..."
)


@dataclass(frozen=True)
class BearingStatus:
    """The state of one bearing. `onset`, `alarm`, `since` and `changed` are snapshot numbers."""

    name: str
    status: Literal["healthy", "suspect", "degrading", "cross_talk", "unknown"] = "healthy"
    onset: int | None = None  # None if degradation began before the series
    fault: str | None = None
    alarm: int | None = None  # at which the onset was detected
    channel: int | None = None  # with the largest increase in vibration power
    source: str | None = None  # for `cross_talk`: the bearing whose vibration the sensor receives
    since: int | None = None  # at which any status but `healthy` began
    reason: str | None = None  # for `suspect` and `unknown`, and any caveat on another status
    changed: int | None = None  # the first snapshot of a replacement bearing
    issues: tuple[DataQualityIssue, ...] = ()  # that could change the status, and so rule out `healthy`


@dataclass(frozen=True)
class DetectionResult:
    """A bearing's status before cross-talk attribution, with the inputs of that step."""

    bearing_status: BearingStatus
    added_power: float = 0.0  # the increase of the mean square since the onset
    rows: pd.DataFrame | None = None  # of the health table, if the bearing is degrading


def detect_degradation(name: str, rows: pd.DataFrame) -> DetectionResult | None:
    """Return the status of the bearing `name` from its `rows` of the health table, or None without an active alarm."""
    histories = split_by_channel(rows)
    alarms = [(alarm, history) for history in histories.values() for alarm in _iter_active_alarms(history)]
    if not alarms:
        return None
    onset = min(alarm.onset for alarm, _ in alarms)
    added_power = {channel: _compute_added_power(history, onset) for channel, history in histories.items()}
    channel = max(added_power, key=added_power.__getitem__)
    fault = _locate_fault(rows, onset)
    if not fault and all(_may_be_startup(history, alarm.onset) for alarm, history in alarms):
        status = BearingStatus(name, "suspect", channel=channel, since=onset, reason=_POSSIBLE_STARTUP_REASON)
        return DetectionResult(status)
    status = BearingStatus(
        name,
        "degrading",
        onset=onset if onset > rows["snapshot"].min() + 1 else None,
        fault=fault,
        alarm=min(alarm.raised for alarm, _ in alarms),
        channel=channel,
        since=onset,
    )
    return DetectionResult(status, added_power[channel], rows)


def _iter_active_alarms(history: pd.DataFrame) -> Iterator[Alarm]:
    """Yield one channel's alarms in snapshot numbers. Levels are compared only within an operating condition."""
    alarms = [(history, find_recurring_alarm(is_detected)) for is_detected in detect_clear_defects(history)]
    for _, rows in history.groupby(label_operating_conditions(history)):
        times = rows["time"].to_numpy(float)
        alarms.append((rows, find_active_alarm(to_decibels(rows["rms"]), compute_impact_indicators(rows), times)))
    for rows, alarm in alarms:
        if alarm:
            yield Alarm(int(rows["snapshot"].iloc[alarm.onset]), int(rows["snapshot"].iloc[alarm.raised]))


def _may_be_startup(history: pd.DataFrame, onset: int) -> bool:
    """Return True if a step without impacts follows recordings that showed no running machine."""
    before = history[history["snapshot"] < onset]
    after = history[history["snapshot"] >= onset]
    if before.empty or after.empty or np.median(get_signal_content(before)) > SignalContent.NOISE:
        return False
    first_rows = after.head(ALARM_RUN_LENGTH)
    last_rows = after.tail(ALARM_RUN_LENGTH)
    step_ratio = first_rows["rms"].median() / before["rms"].median()
    has_grown = last_rows["rms"].median() > MIN_STARTUP_RMS_RATIO * first_rows["rms"].median()
    if step_ratio < MIN_STARTUP_RMS_RATIO or has_grown or has_damage_signature(last_rows).mean() > 0.5:
        return False
    is_running = bool(np.median(get_signal_content(first_rows)) == SignalContent.MACHINE)
    return is_running or is_running_state_unconfirmed(get_signal_content(before).tolist(), len(before))


def _compute_added_power(history: pd.DataFrame, onset: int) -> float:
    """Return the largest sustained increase of the mean square since `onset`. Without a baseline, all power counts."""
    power = history["rms"] ** 2
    is_before = history["snapshot"] < onset
    baseline = power[is_before].median() if is_before.sum() > 1 else 0.0
    return float(np.nan_to_num(power.rolling(ALARM_RUN_LENGTH, min_periods=1).median()[~is_before].max() - baseline))


def _locate_fault(rows: pd.DataFrame, onset: int) -> str | None:
    """Return the location that recent snapshots are diagnosed with, or else the one whose lines rose clearly most."""
    recent = rows[rows["snapshot"] >= onset].groupby("channel").tail(_FAULT_WINDOW_LENGTH)
    fractions_by_channel = pd.crosstab(recent["channel"], recent["fault"], normalize="index")
    fractions = fractions_by_channel.reindex(columns=list(FAULT_STRENGTH_COLUMNS)).max()
    if fractions.max() >= _MIN_FAULT_FRACTION:
        return str(fractions.idxmax())
    # The cage's lines rise with any other fault too.
    locations = {column: location for location, column in FAULT_STRENGTH_COLUMNS.items() if location != "cage"}
    baseline = rows[rows["snapshot"] < onset].groupby("channel")[list(locations)].median()
    rises = (recent.groupby("channel")[list(locations)].median() - baseline).max().fillna(0).sort_values()
    is_distinct = rises.iloc[-1] > _MIN_STRENGTH_RISE_DB and rises.iloc[-1] > _MIN_RISE_RATIO * rises.iloc[-2]
    return locations[rises.index[-1]] if is_distinct else None
