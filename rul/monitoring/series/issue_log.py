"""The data-quality issues of one series, collected while its health table is built."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import pandas as pd

from rul.core.data_quality import DataQualityIssue, IssueCode, Severity
from rul.monitoring.series.issue_codes import SeriesIssueCode
from rul.monitoring.series.open_issues import encode_issues, iter_open_issues
from rul.monitoring.series.snapshots import Snapshot


class IssueReport(NamedTuple):
    issues: list[DataQualityIssue]  # the open ones are critical, and come first
    cells: pd.Series  # the health table's `issues` column
    exclusions: pd.DataFrame  # file, channel, reason
    notes: list[str]  # on data that was used despite an issue, and on channels that are not vibration


class IssueLog:
    """Collects issues by snapshot, and determines their severity at the end of the series."""

    def __init__(self, snapshots: Sequence[Snapshot], issues: Sequence[Sequence[DataQualityIssue]]) -> None:
        """`issues` has those that measuring found in each of `snapshots`."""
        self._snapshots = snapshots
        self._snapshot_issues: list[list[DataQualityIssue]] = [[] for _ in snapshots]
        self._file_issues: dict[DataQualityIssue, int | None] = {}
        for snapshot, recording_issues in zip(snapshots, issues, strict=True):
            for issue in recording_issues:
                self.add_snapshot_issue(snapshot.number, issue)

    def add_snapshot_issue(self, number: int, issue: DataQualityIssue) -> None:
        """Add an issue of the snapshot `number`. It replaces an equal one of lower severity."""
        issue = replace(issue, unit=self._snapshots[number - 1].name)
        issues = self._snapshot_issues[number - 1]
        issues[:] = [*(other for other in issues if other != replace(issue, severity=Severity.INFO)), issue]

    def add_file_issue(self, issue: DataQualityIssue, number: int | None) -> None:
        """Add the issue of a file outside the series, which is as old as the snapshot `number`, if that is known."""
        self._file_issues[issue] = number

    def has_harmless_exclusion(self, channel: int) -> bool:
        """Return True if the channel has issues of its own, of which none is critical."""
        channel_issues = [issue for issues in self._snapshot_issues for issue in issues if issue.column == channel]
        return bool(channel_issues) and not any(issue.is_critical for issue in channel_issues)

    def build_report(
        self, table: pd.DataFrame, bearings: Mapping[int, str], changes: Mapping[str, Sequence[int]]
    ) -> IssueReport:
        """Return the issues in each form that the outputs need.

        Args:
            table: The health table, with the rows that were used.
            bearings: The bearing under each channel of vibration.
            changes: For each bearing, the snapshots at which the user says that it was replaced.
        """
        cells, open_issues = self._find_open_issues(table, bearings, changes)
        used = set(zip(table["snapshot"], table["channel"], strict=True))
        used_snapshots = set(table["snapshot"])
        excluded: list[DataQualityIssue] = []
        notices: dict[tuple[IssueCode, str | int | None], list[DataQualityIssue]] = defaultdict(list)
        for number, issues in enumerate(self._snapshot_issues, 1):
            for issue in issues:
                is_used = (number, issue.column) in used if issue.column in bearings else number in used_snapshots
                (notices[issue.code, issue.column] if is_used else excluded).append(issue)
        renames = [
            DataQualityIssue(SeriesIssueCode.SERIES_RENAMED, Severity.INFO, snapshot.name, value=previous.name)
            for previous, snapshot in pairwise(self._snapshots)
            if snapshot.is_renamed
        ]
        if renames:
            notices[SeriesIssueCode.SERIES_RENAMED, None] = renames

        closed_issues = [*excluded, *self._file_issues]
        for issues in notices.values():
            is_universal = len(issues) == len(used_snapshots) > 1 and len({issue.value for issue in issues}) == 1
            closed_issues += [replace(issues[0], unit=None)] if is_universal and not issues[0].is_critical else issues
        closed_issues = [replace(issue, severity=Severity.INFO) for issue in closed_issues if issue not in open_issues]
        exclusions = _tabulate_exclusions([*excluded, *self._file_issues], len(bearings))
        return IssueReport(
            [*open_issues, *closed_issues], cells, exclusions, _summarize_notices(list(notices.values()))
        )

    def _find_open_issues(
        self, table: pd.DataFrame, bearings: Mapping[int, str], changes: Mapping[str, Sequence[int]]
    ) -> tuple[pd.Series, dict[DataQualityIssue, None]]:
        """Return the `issues` column, and the ordered set of the issues that are open at the end."""
        issues_by_snapshot = [list(issues) for issues in self._snapshot_issues]
        undated_issues: list[DataQualityIssue] = []
        for issue, number in self._file_issues.items():
            if issue.is_critical:
                (issues_by_snapshot[number - 1] if number else undated_issues).append(issue)

        cells: list[str | None] = [None] * len(table)
        final_issues = {}
        last_indices = {}
        for channel, bearing in bearings.items():
            numbers = table["snapshot"][table["channel"] == channel]
            history = list(iter_open_issues(channel, issues_by_snapshot, set(numbers)))
            for index, number in zip(numbers.index, numbers, strict=True):
                cells[index] = encode_issues({(channel, bearing): history[number - 1]})
                last_indices[channel, bearing] = index
            final_issues[channel, bearing] = history[-1] + undated_issues
            if (change := max(changes[bearing], default=0)) > max(numbers, default=0):
                code = SeriesIssueCode.NO_RECORDING_SINCE_CHANGE
                final_issues[channel, bearing].append(DataQualityIssue(code, Severity.CRITICAL, None, channel, change))
        without_rows = {key: issues for key, issues in final_issues.items() if key not in last_indices}
        for key, index in last_indices.items():
            cells[index] = encode_issues({key: final_issues[key]} | without_rows)
        open_issues = dict.fromkeys(issue for issues in final_issues.values() for issue in issues)
        return pd.Series(cells, table.index, object), open_issues


def _tabulate_exclusions(issues: Sequence[DataQualityIssue], channel_count: int) -> pd.DataFrame:
    """Return a row for each issue. Equal issues of all `channel_count` channels become one of the file."""
    columns = defaultdict(list)
    for issue in issues:
        columns[issue.unit, issue.message].append(issue.column)
    rows = [
        (name, channel, message)
        for (name, message), channels in columns.items()
        for channel in ([None] if len(channels) == channel_count else channels)
    ]
    return pd.DataFrame(rows, columns=["file", "channel", "reason"]).astype({"channel": "Int64"})


def _summarize_notices(groups: Sequence[Sequence[DataQualityIssue]]) -> list[str]:
    """Return a sentence on the last issue of each group, which shares a code and a channel."""
    channels_by_text = defaultdict(list)
    for issues in groups:
        files = f"{issues[-1].unit} and {len(issues) - 1:,} earlier" if len(issues) > 1 else issues[-1].unit
        channels_by_text[files, issues[-1].message].append(issues[-1].column)
    notes = []
    for (files, message), channels in channels_by_text.items():
        listed_channels = ", ".join(map(str, filter(None, channels)))
        notes.append(f"{files}{f', channel {listed_channels}' if listed_channels else ''}: {message}")
    return notes
