"""Validation of the unscaled columns that trees get. Trees use only the order of values, so outliers are kept."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch

from rul.core.array_types import BoolArray
from rul.core.fleet import Fleet
from rul.predictors.features.row_index import RowIndex
from rul.predictors.validation.reading_rules import (
    MaskedReadings,
    find_dropouts,
    find_flatlines,
    find_scale_mismatches,
    fit_flatline_row_limit,
)

_MAX_SAMPLE_CELL_COUNT = 5_000_000  # bounds the time of the fit
_RANGE_MARGIN = 0.1  # of the training range; with n units, 2 / n is added


@dataclass(frozen=True)
class ColumnStatistics:
    """Statistics of the training data, with an entry for each column."""

    warning_low: list[float]  # a reading outside the warning limits is reported
    warning_high: list[float]
    baseline_levels: list[float]  # the median of the units' first rows
    is_continuous: list[bool]  # usually changes between rows; only such a column can flatline or have another scale
    flatline_row_limit: list[int]
    max_missing_run: list[float]  # rows; infinite for a column that some units never had

    @classmethod
    def fit(cls, fleet: Fleet) -> Self:
        """Estimate the statistics of all columns of the training `fleet`."""
        if not fleet.columns:
            return cls([], [], [], [], [], [])
        minimum = np.fmin.reduce(fleet.readings)
        maximum = np.fmax.reduce(fleet.readings)
        unit_stride = -(-fleet.readings.size // _MAX_SAMPLE_CELL_COUNT)
        fleet = fleet.select_units(np.arange(len(fleet)) % unit_stride == 0)
        margin = (_RANGE_MARGIN + 2 / len(fleet)) * (maximum - minimum)
        margin[np.isin(fleet.columns, fleet.static_covariates)] = np.inf  # `static_covariates` checks those

        readings = torch.tensor(fleet.readings)
        row_index = RowIndex.from_fleet(fleet)
        is_missing = np.isnan(fleet.readings)
        is_numeric_sensor = np.isin(fleet.columns, fleet.sensors) & ~np.isin(fleet.columns, list(fleet.category_levels))
        is_optional = np.logical_and.reduceat(is_missing, fleet.first_row).any(0) | ~is_numeric_sensor
        repeat_count = row_index.is_repeated(readings).sum(0).numpy()
        usually_changes = repeat_count < 0.5 * (~is_missing[fleet.row_in_unit > 0]).sum(0)
        longest_missing_run = row_index.count_consecutive(readings.isnan()).amax(0)
        return cls(
            warning_low=(minimum - margin).tolist(),
            warning_high=(maximum + margin).tolist(),
            baseline_levels=readings[fleet.first_row].nanmedian(0).values.tolist(),
            is_continuous=(is_numeric_sensor & usually_changes & fleet.is_regularly_sampled).tolist(),
            flatline_row_limit=fit_flatline_row_limit(row_index, readings).tolist(),
            max_missing_run=np.where(is_optional, np.inf, longest_missing_run).tolist(),
        )


class ValidatedColumns(NamedTuple):
    """Flags have shape (rows, columns), unless stated. Each depends only on its row and the unit's earlier rows."""

    fleet: Fleet  # without invalid values
    is_invalid: BoolArray
    is_standstill: BoolArray  # (rows,)
    is_out_of_range: BoolArray
    has_scale_mismatch: BoolArray
    is_flatline: BoolArray
    is_dropout: BoolArray

    @property
    def is_unavailable(self) -> BoolArray:
        return self.has_scale_mismatch | self.is_flatline | self.is_dropout


def validate_columns(statistics: ColumnStatistics, fleet: Fleet, masked: MaskedReadings) -> ValidatedColumns:
    """Compare `masked`, the readings of `fleet` without invalid values, with the training `statistics`."""
    row_index = RowIndex.from_fleet(fleet)
    values = masked.readings.numpy()
    is_observed = ~masked.readings.isnan()
    is_out_of_range = (values < statistics.warning_low) | (values > statistics.warning_high)
    has_scale_mismatch = find_scale_mismatches(row_index, is_observed, torch.from_numpy(is_out_of_range)).numpy()
    is_flatline = find_flatlines(row_index, masked.readings, torch.tensor(statistics.flatline_row_limit)).numpy()
    is_shifted = np.isin(fleet.columns, fleet.shifted_columns)
    return ValidatedColumns(
        fleet=replace(fleet, readings=values),
        is_invalid=masked.is_invalid.numpy(),
        is_standstill=masked.is_standstill.numpy(),
        is_out_of_range=is_out_of_range,
        has_scale_mismatch=(has_scale_mismatch & statistics.is_continuous) | is_shifted,
        is_flatline=is_flatline & statistics.is_continuous,
        is_dropout=find_dropouts(row_index, is_observed, torch.tensor(statistics.max_missing_run)).numpy(),
    )
