"""Conversion of the flags of rows to the data-quality issues of units."""

import numpy as np

from rul.core.array_types import BoolArray, IntArray
from rul.core.data_quality import DataQualityIssue, Severity
from rul.core.fleet import Fleet
from rul.core.invalid_values import format_frequent_values
from rul.core.unit_issues import TableIssueCode, report_columns, report_units
from rul.predictors.features.preprocessor import Preprocessor
from rul.predictors.validation.column_validation import ValidatedColumns
from rul.predictors.validation.sensor_validation import SensorFlags

RECENT_ROW_COUNT = 5  # a unit's last rows, which count as its current state
_PERSISTENT_ROW_PERIOD = 20  # a flag in more than one row of this many is reported, however long ago it was set


def report_sensor_flags(fleet: Fleet, flags: SensorFlags, preprocessor: Preprocessor) -> list[DataQualityIssue]:
    """Return the issues of the units of `fleet`, from the `flags` of a network's sensor validation."""
    columns = np.array(fleet.columns)
    sensor_indices = preprocessor.sensor_indices.numpy()
    sensors = columns[sensor_indices]
    conditions = columns[preprocessor.conditions.column_indices.numpy()] if preprocessor.conditions else columns[:0]

    has_scale_mismatch = _count_recent(flags.has_scale_mismatch.numpy(), fleet) > 0
    is_explained = np.zeros((len(fleet), len(columns)), bool)
    is_explained[:, sensor_indices] = has_scale_mismatch
    issues = _report_invalid_values(fleet, flags.is_invalid.numpy(), flags.is_standstill.numpy(), is_explained)

    is_outlier = flags.is_degradation_outlier.numpy()
    is_unavailable = flags.is_unavailable.numpy()
    is_missing = np.isnan(fleet.readings[:, sensor_indices])
    was_never_read = np.logical_and.reduceat(is_missing, fleet.first_row) & is_unavailable[fleet.last_row]
    has_dropped_out = _count_recent(is_unavailable & is_missing, fleet) >= RECENT_ROW_COUNT
    is_implausible = _is_persistent(flags.is_implausible.numpy(), fleet) & ~has_scale_mismatch
    is_out_of_range = _is_persistent(is_outlier, fleet) | (_count_recent(is_outlier, fleet) > 0)
    checks = [
        (conditions, _is_persistent(flags.is_unseen_regime.numpy(), fleet), TableIssueCode.NEW_OPERATING_CONDITION),
        (sensors, has_scale_mismatch, TableIssueCode.SCALE_MISMATCH),
        (sensors, is_implausible, TableIssueCode.IMPLAUSIBLE_VALUE),
        (sensors, is_out_of_range, TableIssueCode.OUT_OF_RANGE),
        (sensors, _is_persistent(flags.is_flatline.numpy(), fleet), TableIssueCode.FLATLINE),
        (sensors, was_never_read | has_dropped_out, TableIssueCode.NO_READINGS),
    ]
    for names, mask, code in checks:
        issues += report_columns(fleet, mask, names, code)
    return issues


def report_column_flags(fleet: Fleet, validated: ValidatedColumns) -> list[DataQualityIssue]:
    """Return the issues of the units of `fleet`, from the flags that `validated` has at their last rows."""
    is_unavailable = validated.is_unavailable
    issues = _report_invalid_values(
        fleet, validated.is_invalid, validated.is_standstill, is_unavailable[fleet.last_row]
    )
    checks = [
        (validated.has_scale_mismatch, TableIssueCode.SCALE_MISMATCH),
        (validated.is_flatline, TableIssueCode.FLATLINE),
        (validated.is_dropout, TableIssueCode.NO_READINGS),
        (validated.is_out_of_range & ~is_unavailable, TableIssueCode.OUT_OF_RANGE),
    ]
    for mask, code in checks:
        issues += report_columns(fleet, mask[fleet.last_row], np.array(fleet.columns), code)
    return issues


def _report_invalid_values(
    fleet: Fleet, is_invalid: BoolArray, is_standstill: BoolArray, is_explained: BoolArray
) -> list[DataQualityIssue]:
    """`is_explained` (units, columns) marks the sensors that another issue accounts for."""
    issues = []
    for unit, column in np.argwhere(np.logical_or.reduceat(is_invalid, fleet.first_row) & ~is_explained).tolist():
        rows = slice(fleet.first_row[unit], fleet.last_row[unit] + 1)
        values = format_frequent_values(fleet.readings[rows, column][is_invalid[rows, column]])
        severity = Severity.CRITICAL if is_invalid[fleet.last_row[unit], column] else Severity.INFO
        name = str(fleet.names[unit])
        issues.append(DataQualityIssue(TableIssueCode.IMPOSSIBLE_VALUE, severity, name, fleet.columns[column], values))
    return issues + report_units(fleet, is_standstill[fleet.last_row], TableIssueCode.STANDSTILL)


def _count_recent(flags: BoolArray, fleet: Fleet) -> IntArray:
    is_recent = fleet.row_in_unit >= fleet.lengths[fleet.unit_index] - RECENT_ROW_COUNT
    return np.add.reduceat(flags & is_recent[:, None], fleet.first_row, dtype=int)


def _is_persistent(flags: BoolArray, fleet: Fleet) -> BoolArray:
    """Return (units, columns): flagged in the last row, in most recent rows, or frequently and more than twice."""
    row_counts = fleet.lengths[:, None]
    flag_counts = np.add.reduceat(flags, fleet.first_row, dtype=int)
    is_frequent = flag_counts > np.maximum(row_counts / _PERSISTENT_ROW_PERIOD, 2)
    is_recently_frequent = _count_recent(flags, fleet) > np.minimum(row_counts, RECENT_ROW_COUNT) / 2
    return flags[fleet.last_row] | is_frequent | is_recently_frequent
