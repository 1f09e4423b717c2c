"""The values that attributes and operating conditions had in training, with which later tables are compared."""

import re

import numpy as np
import pandas as pd

from rul.core.array_types import FloatArray
from rul.core.fleet import Fleet
from rul.sources.table.covariates.candidate import CandidateColumn
from rul.sources.table.covariates.static_leakage import has_outcome_name
from rul.sources.table.covariates.time_varying_leakage import has_id_name
from rul.sources.table.options import AttributeRange
from rul.sources.table.parsing.names import split_words
from rul.sources.table.parsing.times import has_date_name, is_time_text

_RANGE_MARGIN = 0.1  # of the training range
_SMALL_SAMPLE_MARGIN = 30  # over the squared unit count: then about 2% of new units from a normal law are outside
_RELATIVE_TOLERANCE = 0.02  # of a constant; a range allows as much up to 1, such as a year that is one later
_MAX_CHANGED_FRACTION = 0.5  # of the units; a column that changes in more is evidently a sensor
# Columns that describe the file, and so differ between a training table and a later one.
_METADATA_PATTERN = r"\b(split|set|dataset|subset|source|file|filename|export|version|status|state|notes?|comments?)\b"


class AttributeDomain:
    """Collects the fields of `TableSchema` for the checks of attributes, and notes on those that change."""

    def __init__(self) -> None:
        self.ranges: dict[str, AttributeRange] = {}
        self.levels: dict[str, list[str]] = {}
        self.notes: list[str] = []

    def add_used_column(self, column: CandidateColumn, is_condition: bool) -> None:
        """Record a column that the fleet has. The levels of a categorical attribute are the model's to check."""
        if is_condition and column.levels:
            self.levels[column.name] = column.levels
        elif not column.levels and (is_condition or column.is_static):
            values = column.unit_values if column.is_static else column.values
            self.ranges[column.name] = _fit_range(values[~np.isnan(values)], len(column.unit_values))
        fleet = column.builder.fleet
        if not column.is_static and (changed_count := _count_changed_units(column.values, fleet)):
            self.notes.append(
                f'"{column.name}" changes within the records of {changed_count:,} of {len(fleet):,} units, so it is '
                "read as a sensor: trees use its value at each row, and Weibull regressions omit it."
            )

    def add_constant_column(self, column: CandidateColumn, is_condition: bool) -> None:
        """Record a column with one value, from which no model can learn what another value does."""
        name = column.name
        is_metadata = re.search(_METADATA_PATTERN, " ".join(split_words(name))) or has_id_name(name)
        if not is_condition and (is_metadata or has_outcome_name(name) or has_date_name(name)):
            return
        value = float(np.nanmax(column.values))
        if not column.levels:
            self.ranges[name] = AttributeRange(low=value, high=value, margin=_RELATIVE_TOLERANCE * abs(value))
        elif not is_time_text(column.levels):
            self.levels[name] = [column.levels[int(value)]]


def _fit_range(values: FloatArray, unit_count: int) -> AttributeRange:
    low = float(values.min())
    high = float(values.max())
    is_designed = min((values == low).sum(), (values == high).sum()) > 1  # settings, and not a sample's extremes
    fraction = _RANGE_MARGIN + (0 if is_designed else _SMALL_SAMPLE_MARGIN / unit_count**2)
    tolerance = min(_RELATIVE_TOLERANCE * max(abs(low), abs(high)), 1)
    return AttributeRange(low=low, high=high, margin=max(fraction * (high - low), tolerance))


def _count_changed_units(values: FloatArray, fleet: Fleet) -> int:
    """Return in how many units `values` change, or 0 unless they otherwise distinguish units as an attribute does."""
    lowest = np.fmin.reduceat(values, fleet.first_row)
    is_changed = lowest < np.fmax.reduceat(values, fleet.first_row)
    frequencies = pd.Series(lowest[~is_changed]).value_counts(normalize=True)
    is_attribute = is_changed.mean() <= _MAX_CHANGED_FRACTION and len(frequencies) and frequencies.iloc[0] < 0.9
    return int(is_changed.sum()) if is_attribute else 0
