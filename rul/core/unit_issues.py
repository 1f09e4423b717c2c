"""Codes of the data-quality issues of units in service, and their summary."""

from collections import defaultdict
from collections.abc import Iterable
from enum import unique

import numpy as np
from numpy.typing import NDArray

from rul.core.array_types import BoolArray
from rul.core.data_quality import DataQualityIssue, IssueCode, Severity, has_critical_issue
from rul.core.fleet import Fleet
from rul.core.formatting import format_names

MAX_NOTE_COUNT = 12  # lines that fit on a terminal beside the ranking


@unique
class TableIssueCode(IssueCode):
    """A member's name, in lower case, appears in the column `issues` of predictions.csv."""

    # The unit's record
    FAILED = "marked as failed already"
    ENDED = "its life has ended"
    OVERDUE = "overdue: last read {value}"
    PENDING_CHANGE = "the change logged for {value} follows the last reading and was not applied; as_of applies it"
    NO_READINGS_SINCE_CHANGE = "no readings since its last change"
    COUNTER_RESTART = "age: the counter restarts, and only the rows since then were read"
    MISSING_AGE = "{column}: no readings, so the age counts from the first row"
    AGE_OUT_OF_RANGE = "age: well beyond any training unit's"
    AGE_UNKNOWN = "age: unknown, as the record seems to begin in mid-life"
    UNLOGGED_REPAIR = "age: unknown, as the sensors show a repair, from which a new life is counted"
    WEIBAYES_BOUND = "Weibayes: the probability of failure is an upper bound, and the life a lower bound"
    UNUSUAL_DEGRADATION_RATE = "degradation rate: {value} times that of a typical training unit, outside their range"
    FLEET_DEGRADATION_RATE = "degradation rate: the units of this input wear {value} times as fast as those in training"
    # Static covariates
    ATTRIBUTE_OUT_OF_RANGE = "{column}: outside the training range ({value}), where the model knows nothing"
    ATTRIBUTE_CHANGED = "{column}: changed within the record, unlike in training; only its present value is used"
    UNUSED_ATTRIBUTE_CHANGED = "{column}: changed within the record, which this model cannot allow for"
    # Any column
    IMPOSSIBLE_VALUE = "{column}: {value} is impossible, and was treated as missing"
    STANDSTILL = "the last row reads zero, as on a stopped machine, and was treated as missing"
    NEW_OPERATING_CONDITION = "{column}: a new operating condition"
    SCALE_MISMATCH = "{column}: outside the training range throughout, perhaps in other units, and not relied on"
    IMPLAUSIBLE_VALUE = "{column}: outside the training range, where wear never leads, and treated as missing"
    OUT_OF_RANGE = "{column}: outside the training range"
    FLATLINE = "{column}: stuck at one value, and not relied on"
    NO_READINGS = "{column}: no readings"
    UNKNOWN_CATEGORY = "{column}: missing, or not seen in training, so taken as average"
    # A signal with a threshold
    PAST_LIMIT = "{column}: at or past its limit"
    UNCONFIRMED_CROSSING = "{column}: past its limit, but too briefly to tell a failure from a spike"
    EARLIER_CROSSING = "{column}: was past its limit and has come back"
    STARTED_PAST_LIMIT = "{column}: seems to have begun past its limit; give direction={value} to confirm it"
    UNKNOWN_DIRECTION = "{column}: may be past its limit already; give direction=rising or direction=falling"
    EARLIER_GAPS = "{column}: earlier zeros, repeats or jumps were treated as missing: {value}"
    UNCONFIRMED_RECOVERY = "{column}: the last reading jumps away from the limit, and was treated as missing"
    RESET = "{column}: was reset {value}, and the life counts from the last reset; give a log of changes to confirm it"
    GRADUAL_RECOVERY = "{column}: moved far back from its limit; if the unit was serviced, give a log of changes"
    FLEET_SCALE_MISMATCH = "{column}: on another scale than in the other units, perhaps in other units of measure"
    TOO_FEW_READINGS = "{column}: too few readings"
    NO_RECENT_READINGS = "{column}: no recent readings"
    NO_END_IN_SIGHT = "{column}: no end in sight"
    # Forecasts of a signal
    FAR_OUT_OF_RANGE = "{column}: far outside the training range of {value}, perhaps in other units"
    RATE_OUT_OF_RANGE = "{column}: moves or scatters far more than in any training unit"
    SHORT_HISTORY = "{column}: too short a history"
    LAST_READING_JUMP = "{column}: the last reading is a jump, perhaps a spike or a repair"
    # Bearings
    RIG_MISMATCH = "its {column} is {value} in training"


def report_units(
    fleet: Fleet,
    unit_mask: BoolArray,
    code: TableIssueCode,
    severity: Severity = Severity.CRITICAL,
    column: str | None = None,
    value: str | None = None,
) -> list[DataQualityIssue]:
    """Return one issue for each unit in `unit_mask` (units,)."""
    return [DataQualityIssue(code, severity, name, column, value) for name in fleet.names[unit_mask].tolist()]


def report_columns(
    fleet: Fleet, mask: BoolArray, columns: NDArray[np.str_], code: TableIssueCode
) -> list[DataQualityIssue]:
    """Return one critical issue for each unit with a true entry in `mask` (units, columns). It lists those columns."""
    return [
        DataQualityIssue(code, Severity.CRITICAL, str(fleet.names[unit]), ", ".join(columns[mask[unit]]))
        for unit in np.flatnonzero(mask.any(1))
    ]


def tabulate_issues(issues: Iterable[DataQualityIssue], fleet: Fleet) -> dict[str, list[int] | list[str]]:
    """Return the columns `unreliable`, `warning` and `issues` of predictions.csv, with an entry for each unit."""
    issues_by_unit = defaultdict(list)
    for issue in issues:
        issues_by_unit[issue.unit].append(issue)
    groups = [issues_by_unit[name] for name in fleet.names.tolist()]
    return {
        "unreliable": [int(has_critical_issue(group)) for group in groups],
        "warning": ["; ".join(issue.message for issue in group) for group in groups],
        "issues": [" ".join(dict.fromkeys(issue.code.name.lower() for issue in group)) for group in groups],
    }


def summarize_issues(issues: Iterable[DataQualityIssue], fleet: Fleet) -> list[str]:
    """Return a line for each of the most frequent issues, which names the affected machines."""
    machine_by_unit = dict(zip(fleet.names.tolist(), fleet.machines.tolist(), strict=True))
    machines_by_message = defaultdict(list)
    for issue in issues:
        message = "overdue for a reading" if issue.code is TableIssueCode.OVERDUE else issue.message
        machines_by_message[message].append(machine_by_unit[issue.unit])
    most_frequent = sorted(machines_by_message.items(), key=lambda item: -len(item[1]))[:MAX_NOTE_COUNT]
    return [
        f"{len(machines):,} of {len(fleet):,} units ({format_names(machines, 4)}): {message}."
        for message, machines in most_frequent
    ]
