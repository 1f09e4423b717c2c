"""One candidate covariate, and the pattern in which its cells are filled."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from rul.core.array_types import FloatArray, IntArray
from rul.sources.table.episodes.fleet_builder import FleetBuilder, get_last_observed
from rul.sources.table.parsing import limits

_MIN_FILLED_FRACTION = 0.8  # of the units that have a value; tolerates some empty cells in a first or last row
_MIN_DISTINCT_COUNT = 8  # values that must all differ before that suggests an id; fewer differ by chance
_MAX_SPARSE_FRACTION = 0.2  # of the cells; a constant in more is a setting with missing values
# An id or free text has mostly distinct values, or too many for the levels of a category to cover.
_MAX_DISTINCT_MACHINE_FRACTION = 0.9
_MIN_MACHINE_COVERAGE = 0.5
_MAX_DISTINCT_ROW_FRACTION = 0.8
_MIN_ROW_COVERAGE = 0.9


@dataclass
class CandidateColumn:
    """A column of the table, in relation to the units of `builder`."""

    name: str
    builder: FleetBuilder
    levels: list[str]  # empty unless the column is categorical
    table_values: FloatArray  # (sorted rows,) numbers, or indices in `levels`
    is_row_index: bool = False

    @cached_property
    def values(self) -> FloatArray:
        """(rows of the fleet,)"""
        return self.table_values[self.builder.source_rows]

    @cached_property
    def unit_values(self) -> FloatArray:
        """(units,): each unit's last observed value."""
        return get_last_observed(self.values, self.builder.fleet)

    @cached_property
    def is_static(self) -> bool:
        """Whether it is constant within each unit, and present from the unit's first row."""
        return self._is_constant_within_units and self._is_mostly_filled(self.builder.fleet.first_row)

    @property
    def is_filled_late(self) -> bool:
        """Whether it is constant within each unit, and present in the last row, unlike a transient error code."""
        return self._is_constant_within_units and self._is_mostly_filled(self.builder.fleet.last_row)

    @property
    def is_only_in_last_rows(self) -> bool:
        is_observed = ~np.isnan(self.values)
        last_row_count = is_observed[self.builder.fleet.last_row].sum()
        return bool(last_row_count > (1 - limits.MAX_INCONSISTENT_FRACTION) * is_observed.sum())

    @property
    def is_constant(self) -> bool:
        """Whether it has one value. A category with one level does not count if enough rows or units lack it."""
        if np.nanmin(self.values) < np.nanmax(self.values):
            return False
        if not self.levels:
            return True
        if self.is_static:
            return bool(np.isnan(self.unit_values).mean() <= limits.MAX_INCONSISTENT_FRACTION)
        return bool(np.isnan(self.values).mean() < 0.5)

    @property
    def is_serial_number(self) -> bool:
        """Whether hardly any two machines share a value."""
        pairs = pd.DataFrame({"machine": self.builder.machine_index, "value": self.unit_values})
        values = pairs.dropna().drop_duplicates()["value"]
        if self.levels:
            is_mostly_distinct = values.nunique() > max(_MAX_DISTINCT_MACHINE_FRACTION * len(values), 2)
            return _compute_level_coverage(values) < _MIN_MACHINE_COVERAGE or is_mostly_distinct
        return len(values) >= _MIN_DISTINCT_COUNT and values.is_unique and not (values % 1).any()

    @property
    def is_consecutive(self) -> bool:
        """Whether the units' values count from 0 or 1, as a row number does."""
        values = np.sort(self.unit_values)
        return bool(len(values) >= _MIN_DISTINCT_COUNT and values[0] in (0, 1) and (np.diff(values) == 1).all())

    @property
    def is_free_text(self) -> bool:
        values = pd.Series(self.table_values).dropna()
        is_mostly_distinct = len(self.levels) > max(_MAX_DISTINCT_ROW_FRACTION * len(values), _MIN_DISTINCT_COUNT)
        return _compute_level_coverage(values) < _MIN_ROW_COVERAGE or is_mostly_distinct

    @cached_property
    def _is_constant_within_units(self) -> bool:
        first_rows = self.builder.fleet.first_row
        return not (np.fmin.reduceat(self.values, first_rows) < np.fmax.reduceat(self.values, first_rows)).any()

    def _is_mostly_filled(self, row_by_unit: IntArray) -> bool:
        values = self.values[row_by_unit][~np.isnan(self.unit_values)]
        return bool(np.mean(~np.isnan(values)) >= _MIN_FILLED_FRACTION)


def is_sparse_indicator(values: FloatArray) -> bool:
    """Return whether a few of `values` hold one nonzero number, such as the 1 of an alarm, and the rest are NaN."""
    observed = values[~np.isnan(values)]
    return bool(0 < len(observed) < _MAX_SPARSE_FRACTION * len(values) and observed.min() == observed.max() != 0)


def _compute_level_coverage(level_indices: pd.Series) -> float:
    """Return the fraction of values that the `limits.MAX_LEVEL_COUNT` most frequent levels cover."""
    return float(level_indices.value_counts(normalize=True).head(limits.MAX_LEVEL_COUNT).sum())
