"""Checks of the static covariates of the input: values that change within a record, are unknown or out of range."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from rul.core.array_types import IntArray
from rul.core.data_quality import DataQualityIssue, Severity
from rul.core.fleet import Fleet
from rul.core.unit_issues import TableIssueCode, report_units
from rul.sources.table import TableSchema
from rul.sources.table.inference.attribute_checks import check_attribute_range

_MAX_UNKNOWN_FRACTION = 0.05  # of new units; where more lack a known value, the training data covers that case


def count_covariate_changes(fleet: Fleet) -> IntArray:
    """Return (rows, static covariates): how often each has changed in the unit's record up to and including the row."""
    values = fleet.readings[:, [fleet.columns.index(name) for name in fleet.static_covariates]]
    if not (np.fmin.reduceat(values, fleet.first_row) < np.fmax.reduceat(values, fleet.first_row)).any():
        return np.zeros(values.shape, np.int64)
    differences = pd.DataFrame(values).groupby(fleet.unit_index).ffill().groupby(fleet.unit_index).diff()
    return (differences.abs() > 0).groupby(fleet.unit_index).cumsum().to_numpy(np.int64)


def list_complete_covariates(fleet: Fleet) -> list[str]:
    """Return the static covariates of the training `fleet` for which a new unit will almost surely have a known value.

    A category that occurs once counts as unknown, which is the Good-Turing estimate of the unseen ones.
    """
    names = []
    for name in fleet.static_covariates:
        values = fleet.get_static_covariate(name)
        unknown_count = fleet.unit_counts[np.isnan(values)].sum()
        if name in fleet.category_levels:
            unknown_count += (pd.Series(fleet.unit_counts).groupby(values).sum() == 1).sum()
        if unknown_count <= _MAX_UNKNOWN_FRACTION * fleet.unit_counts.sum():
            names.append(name)
    return names


def check_static_covariates(
    fleet: Fleet, schema: TableSchema, complete_covariates: Collection[str], used_covariates: Collection[str]
) -> list[DataQualityIssue]:
    """Report such values. A change or an unknown value is critical only in one of `used_covariates`."""
    issues = []
    has_changed = count_covariate_changes(fleet)[fleet.last_row] > 0
    for name, is_changed in zip(fleet.static_covariates, has_changed.T, strict=True):
        issues += check_attribute_range(fleet, schema, name, fleet.get_column(name))
        severity = Severity.CRITICAL if name in used_covariates else Severity.INFO
        issues += report_units(fleet, is_changed, TableIssueCode.ATTRIBUTE_CHANGED, severity, name)
        if name in complete_covariates or len(fleet.category_levels.get(name, ())) > 1:
            severity = severity if name in complete_covariates else Severity.INFO
            is_unknown = np.isnan(fleet.get_static_covariate(name))
            issues += report_units(fleet, is_unknown, TableIssueCode.UNKNOWN_CATEGORY, severity, name)
    return issues
