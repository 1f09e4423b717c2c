"""The status of each bearing, from the health table alone. `healthy` requires a baseline and no critical issue."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from rul.core.data_quality import DataQualityIssue, has_critical_issue
from rul.monitoring.detection.alarms import BearingStatus, DetectionResult, detect_degradation
from rul.monitoring.detection.alert_rules import check_baseline_length, evaluate_alert_rules
from rul.monitoring.detection.cross_talk import attribute_cross_talk, remove_past_cross_talk
from rul.monitoring.detection.dead_sensors import find_dead_sensors
from rul.monitoring.health_table import split_by_channel
from rul.monitoring.series.issue_codes import SeriesIssueCode
from rul.monitoring.series.open_issues import ChannelState, describe_issue, read_channel_states

_ISSUES_WITH_START = (
    SeriesIssueCode.CHANNEL_DROPOUT,
    SeriesIssueCode.NO_RECORDING_SINCE_CHANGE,
    SeriesIssueCode.SENSOR_NOISE,
)


def judge(table: pd.DataFrame) -> list[BearingStatus]:
    """Return each bearing's state at the end of a health table, in the order of their channels.

    Args:
        table: The `table` of `assess`, its first rows, or a health.csv as `pandas.read_csv` reads it.
    """
    states_by_bearing: dict[str, list[ChannelState]] = {}
    for state in read_channel_states(table):
        states_by_bearing.setdefault(state.bearing, []).append(state)
    installations = {
        name: max(state.installation_snapshot for state in states) for name, states in states_by_bearing.items()
    }
    table = table.astype({"bearing": str}).sort_values(["channel", "snapshot"])
    last_snapshot = int(max(table["snapshot"], default=0))
    table = remove_past_cross_talk(table, installations)
    results = [
        _detect_bearing_status(
            name, table[(table["bearing"] == name) & (table["snapshot"] >= installations[name])], states
        )
        for name, states in states_by_bearing.items()
    ]
    return [attribute_cross_talk(result, results, last_snapshot) for result in results]


def _detect_bearing_status(name: str, rows: pd.DataFrame, states: Sequence[ChannelState]) -> DetectionResult:
    """A sign of damage takes precedence. Without one, a critical issue makes the status `unknown`."""
    histories = split_by_channel(rows)
    installation = max(state.installation_snapshot for state in states)
    issues = [issue for state in states for issue in state.issues] + find_dead_sensors(histories)
    issues = list(dict.fromkeys(issues))
    result = detect_degradation(name, rows) or DetectionResult(
        evaluate_alert_rules(name, histories) or _check_baseline(name, histories, installation)
    )
    bearing_status = result.bearing_status
    if has_critical_issue(issues) and bearing_status.status in ("healthy", "unknown"):
        bearing_status = replace(
            bearing_status, status="unknown", since=max(_find_issue_start(issues, rows), installation)
        )
    descriptions = {(issue.unit or issue.column, issue.code, issue.value): describe_issue(issue) for issue in issues}
    reason = " ".join(filter(None, [bearing_status.reason, *descriptions.values()])) or None
    bearing_status = replace(
        bearing_status, reason=reason, changed=installation if installation > 1 else None, issues=tuple(issues)
    )
    return replace(result, bearing_status=bearing_status)


def _check_baseline(name: str, histories: dict[int, pd.DataFrame], installation: int) -> BearingStatus:
    """Return `healthy` if any channel has a baseline, and otherwise `unknown`."""
    statuses = [check_baseline_length(name, history) for history in histories.values()]
    if None in statuses:
        return BearingStatus(name)
    return next(filter(None, statuses), BearingStatus(name, "unknown", since=installation))


def _find_issue_start(issues: Sequence[DataQualityIssue], rows: pd.DataFrame) -> int:
    """Return the snapshot since which a bearing has had open issues."""
    if starts := [int(issue.value or 0) for issue in issues if issue.code in _ISSUES_WITH_START]:
        return min(starts)
    has_issues = rows["issues"].notna().groupby(rows["snapshot"]).any()
    is_in_last_run = has_issues[::-1].cummin()
    return int(min(is_in_last_run.index[is_in_last_run], default=max(rows["snapshot"], default=0)))
