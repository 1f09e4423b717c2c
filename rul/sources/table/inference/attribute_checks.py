"""Comparison of the attributes and operating conditions of units in service with those of the training table."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from rul.core.array_types import BoolArray, FloatArray
from rul.core.data_quality import DataQualityIssue
from rul.core.fleet import Fleet
from rul.core.formatting import format_names
from rul.core.unit_issues import TableIssueCode, report_units
from rul.sources.table.covariates.categories import encode_levels
from rul.sources.table.episodes.fleet_builder import FleetBuilder, get_last_observed
from rul.sources.table.options import TableSchema
from rul.sources.table.parsing.names import match_columns
from rul.sources.table.parsing.reader import TableReader
from rul.sources.table.sorted_rows import SortedRows

_MAX_OUTSIDE_FRACTION = 0.05  # of a unit's earlier rows; so few may be errors of recording


class AttributeChecker:
    """Checks the columns that the model cannot check, because it does not read them or gets only indicators.

    Attributes:
        numeric_columns: The header's name for each column of `schema.attribute_ranges` to check. All are optional.
        text_columns: Likewise for `schema.attribute_levels` and the categorical static covariates.
    """

    def __init__(self, schema: TableSchema, reader: TableReader) -> None:
        self._schema = schema
        self.numeric_columns = _find_columns(schema.attribute_ranges, schema, reader)
        categories = [name for name in schema.static_covariates if name in schema.category_levels]
        self.text_columns = _find_columns([*schema.attribute_levels, *categories], schema, reader)

    def check_units(self, builder: FleetBuilder, sorted_rows: SortedRows) -> list[DataQualityIssue]:
        """Report the units of `builder` that have or had a value outside the training data, or a change."""
        fleet = builder.fleet
        table_rows = sorted_rows.source_rows[builder.source_rows]
        issues = []
        for name, input_name in self.numeric_columns.items():
            values = sorted_rows.table.numbers[input_name].values[table_rows]
            issues += check_attribute_range(fleet, self._schema, name, values) + self._check_change(fleet, name, values)
        for name, input_name in self.text_columns.items():
            levels, level_indices = encode_levels(sorted_rows.table, input_name, table_rows)
            codes = level_indices[table_rows]
            issues += self._check_change(fleet, name, codes)
            if training_levels := self._schema.attribute_levels.get(name):
                is_new = np.isin(codes, [index for index, level in enumerate(levels) if level not in training_levels])
                issues += _report_outside_rows(fleet, name, codes, is_new, format_names(training_levels))
        return issues

    def _check_change(self, fleet: Fleet, name: str, values: FloatArray) -> list[DataQualityIssue]:
        if name not in self._schema.static_covariates:
            return []
        has_changed = np.fmin.reduceat(values, fleet.first_row) < np.fmax.reduceat(values, fleet.first_row)
        return report_units(fleet, has_changed, TableIssueCode.UNUSED_ATTRIBUTE_CHANGED, column=name)


def check_attribute_range(fleet: Fleet, schema: TableSchema, name: str, values: FloatArray) -> list[DataQualityIssue]:
    """Report the units whose `values` (rows,) of the column `name` lie outside its range, unless it is a stress."""
    limits = schema.attribute_ranges.get(name)
    if limits is None or name in schema.stress:
        return []
    is_outside = (values < limits.low - limits.margin) | (values > limits.high + limits.margin)
    description = " to ".join(dict.fromkeys(f"{bound:g}" for bound in (limits.low, limits.high)))
    return _report_outside_rows(fleet, name, values, is_outside, description)


def _find_columns(names: Iterable[str], schema: TableSchema, reader: TableReader) -> dict[str, str]:
    """Map each of `names` that is no column of the model to its only match in the header, if it has one."""
    matches = {name: match_columns(name, reader.header, reader.accepts_cmapss_names) for name in names}
    return {
        name: found[0] for name, found in matches.items() if len(found) == 1 and not {name, *found} & {*schema.columns}
    }


def _report_outside_rows(
    fleet: Fleet, name: str, values: FloatArray, is_outside: BoolArray, training_values: str
) -> list[DataQualityIssue]:
    if not is_outside.any():
        return []
    flags = np.where(np.isnan(values), np.nan, is_outside)
    is_frequent = pd.Series(flags).groupby(fleet.unit_index).mean().to_numpy() > _MAX_OUTSIDE_FRACTION
    is_reported = is_frequent | (get_last_observed(flags, fleet) == 1)
    return report_units(fleet, is_reported, TableIssueCode.ATTRIBUTE_OUT_OF_RANGE, column=name, value=training_values)
