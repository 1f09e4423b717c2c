"""Causal rules for faulty readings, which the validation for networks and that for trees share.

Values and flags have shape (rows, columns). The rules use torch, so that they are part of an exported ONNX graph.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from rul.core.invalid_values import SENTINEL_VALUES, PlausibleRange
from rul.predictors.features.row_index import RowIndex

_MIN_IN_RANGE_FRACTION = 0.2  # of a sensor's readings so far; with fewer, it probably has another unit of measure


class MaskedReadings(NamedTuple):
    """Readings without the values that no running machine could produce."""

    readings: Tensor  # NaN where a value is invalid or its row is a standstill
    is_invalid: Tensor  # a sentinel value or a gross outlier
    is_standstill: Tensor  # (rows,)


def mask_invalid_readings(plausible_range: PlausibleRange, row_index: RowIndex, readings: Tensor) -> MaskedReadings:
    """Replace the `readings` outside `plausible_range`, whose fields are tensors, with NaN."""
    is_standstill = plausible_range.find_standstill_rows(readings)
    sentinels = torch.from_numpy(SENTINEL_VALUES)
    is_invalid = plausible_range.find_invalid_values(readings, row_index.get_previous(readings), sentinels)
    is_invalid = is_invalid & ~is_standstill[:, None]
    masked = readings.masked_fill(is_invalid | is_standstill[:, None], torch.nan)
    return MaskedReadings(masked, is_invalid, is_standstill)


def find_scale_mismatches(row_index: RowIndex, is_observed: Tensor, is_out_of_range: Tensor) -> Tensor:
    """Flag the rows up to which nearly all of a unit's observed values have been out of range."""
    in_range_count = row_index.count_cumulative(is_observed & ~is_out_of_range)
    return in_range_count < _MIN_IN_RANGE_FRACTION * row_index.count_cumulative(is_observed)


def fit_flatline_row_limit(row_index: RowIndex, readings: Tensor) -> Tensor:
    """Return for each column a number of repeats that is well above the longest constant run in `readings`."""
    return 2 * row_index.count_consecutive(row_index.is_repeated(readings)).amax(0) + 4


def find_flatlines(row_index: RowIndex, readings: Tensor, flatline_row_limit: Tensor) -> Tensor:
    """Flag the values that end a constant run of at least `flatline_row_limit` (columns,) repeats."""
    return row_index.count_consecutive(row_index.is_repeated(readings)) >= flatline_row_limit


def find_dropouts(row_index: RowIndex, is_usable: Tensor, max_missing_run: Tensor) -> Tensor:
    """Flag the rows that end a longer run without a usable value than `max_missing_run` (columns,).

    One more row is allowed once a sensor has had a usable value, because that value is carried forward.
    """
    has_earlier_value = row_index.count_cumulative(is_usable) > 0
    return row_index.count_consecutive(~is_usable) > max_missing_run + has_earlier_value.long()
