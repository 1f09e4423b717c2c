"""Which data-quality issues could still change a channel's status, and how the health table stores them.

An issue is open until later recordings supersede it. The table's `issues` column has those that are open at each row,
as JSON. A channel's last row has those that are open at the end of the series, where it may have no rows.
"""

import json
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from rul.core.data_quality import DataQualityIssue, IssueCode, Severity
from rul.monitoring.series.issue_codes import SeriesIssueCode
from rul.sources.recordings.issues import RecordingIssueCode
from rul.vibration.onset import ALARM_RUN_LENGTH

_MAX_STOPPED_COUNT = 2  # snapshots at a stated speed of 0, after which the last recording is out of date
_STANDSTILL_CODES = (SeriesIssueCode.NO_VIBRATION, SeriesIssueCode.ONLY_NOISE)
_CODE_TYPES: dict[str, type[IssueCode]] = {
    code.name.lower(): codes for codes in (RecordingIssueCode, SeriesIssueCode) for code in codes
}


class ChannelState(NamedTuple):
    """A channel at the end of a health table."""

    channel: int
    bearing: str
    installation_snapshot: int  # the first snapshot of the bearing now under it
    issues: list[DataQualityIssue]  # open, and so critical


def iter_open_issues(
    channel: int, issues_by_snapshot: Sequence[Sequence[DataQualityIssue]], used_snapshots: set[int]
) -> Iterator[list[DataQualityIssue]]:
    """Yield the critical issues that are open for a channel at each snapshot.

    A sign of damage counts if it shows in the last recording, or in two of the last five. So does a lost recording.
    A recording that is only silent counts while it is the last: it is a stop or a dead sensor, and both have ended.

    Args:
        channel: The channel's number, from 1.
        issues_by_snapshot: The issues of each snapshot, for all channels.
        used_snapshots: The numbers of the snapshots in which the channel has a row.
    """
    recent_issues: deque[list[DataQualityIssue]] = deque([[]], maxlen=ALARM_RUN_LENGTH)
    last_used = 0
    last_running = 0
    for number, issues in enumerate(issues_by_snapshot, 1):
        critical_issues = [issue for issue in issues if issue.is_critical and issue.column in (None, channel)]
        if critical_issues or all(issue.code is not RecordingIssueCode.MACHINE_STOPPED for issue in issues):
            recent_issues.append(critical_issues)
            last_running = number
        if number in used_snapshots:
            last_used = number
        losses = [
            [issue for issue in snapshot_issues if issue.code not in _STANDSTILL_CODES]
            for snapshot_issues in recent_issues
        ]
        open_issues = list(recent_issues[-1])
        if sum(map(bool, losses)) > 1:
            open_issues += [issue for snapshot_issues in reversed(losses[:-1]) for issue in snapshot_issues]
        if last_used < last_running or number - last_used > _MAX_STOPPED_COUNT or not last_used:
            open_issues.insert(0, report_dropout(channel, last_used + 1))
        yield open_issues


def report_dropout(channel: int, snapshot: int) -> DataQualityIssue:
    """Return the issue of a channel that has no usable recording from `snapshot` on."""
    return DataQualityIssue(SeriesIssueCode.CHANNEL_DROPOUT, Severity.CRITICAL, column=channel, value=snapshot)


def encode_issues(issues_by_channel: Mapping[tuple[int, str], Iterable[DataQualityIssue]]) -> str | None:
    """Return a cell of the `issues` column, with the first issue of each code for each (channel, bearing)."""
    records: dict[tuple[int, IssueCode], dict[str, object]] = {}
    for (channel, bearing), issues in issues_by_channel.items():
        for issue in issues:
            records.setdefault((channel, issue.code), {"channel": channel, "bearing": bearing, **issue.to_dict()})
    return json.dumps(list(records.values())) if records else None


def read_channel_states(table: pd.DataFrame) -> list[ChannelState]:
    """Return the state of every channel at the end of a health table, also of one that has no rows.

    Without an `issues` column, the only issue is that a channel's rows end before the table's.
    """
    rows = table.reindex(columns=["channel", "bearing", "snapshot", "fitted", "issues"]).sort_values("snapshot")
    last_rows = rows.drop_duplicates("channel", keep="last")
    states = {}
    stored_issues: dict[int, dict[DataQualityIssue, None]] = {}
    for channel, bearing, _, installation, cell in last_rows.itertuples(index=False):
        states[channel] = ChannelState(channel, str(bearing), installation, [])
        for record in json.loads(cell) if isinstance(cell, str) and cell else ():
            issue = DataQualityIssue.from_dict(record, _CODE_TYPES[record["code"]])
            stored_issues.setdefault(record["channel"], {})[issue] = None
            states.setdefault(record["channel"], ChannelState(record["channel"], record["bearing"], 1, []))
    last_snapshots = dict(zip(last_rows["channel"], last_rows["snapshot"], strict=True))
    end = max(last_snapshots.values(), default=0)
    for channel, state in states.items():
        state.issues.extend(stored_issues.get(channel, ()))
        values = {issue.code: issue.value for issue in state.issues}
        if last_snapshots.get(channel, end) < end and SeriesIssueCode.CHANNEL_DROPOUT not in values:
            state.issues.insert(0, report_dropout(channel, int(last_snapshots[channel]) + 1))
        if change := values.get(SeriesIssueCode.NO_RECORDING_SINCE_CHANGE):
            states[channel] = state._replace(installation_snapshot=int(change))
    return sorted(states.values())


def describe_issue(issue: DataQualityIssue) -> str:
    """Return the issue's message, after its file and channel."""
    if issue.unit is None:
        return issue.message
    return f"{issue.unit}{f', channel {issue.column}' if issue.column else ''}: {issue.message}"
