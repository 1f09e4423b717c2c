"""The health index of a fleet of bearings, as series with one value for each snapshot."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.fleet import Fleet
from rul.core.prediction import Prediction
from rul.core.settings import Proportion, Settings
from rul.predictors.forecast.forecast_table import ForecastTable
from rul.predictors.forecast.lookback import LookbackWindows

_LOG_CHANGE_DECIMALS = 7  # removes float32 noise, so that persistence repeats the current value exactly


class SeriesOptions(Settings):
    """The `data.*` options of a forecaster of a health index. Lengths and positions count snapshots."""

    config_name = "data/_forecast"

    index: Literal["health_index", "rms"]
    lookback: Annotated[int, Field(ge=4, le=500)]
    horizon: Annotated[int, Field(ge=2, le=100)]
    coarsest: Annotated[int, Field(ge=1, le=256)]
    added_wear: Proportion
    split: Literal["auto", "rolling", "bearings", "alternate"]
    start: PositiveInt | None
    stop: PositiveInt | None
    refit: PositiveInt | None
    failure_level: PositiveFloat | None

    @property
    def step_offsets(self) -> IntArray:
        """The number of snapshots from the origin to each step. split=alternate forecasts every second snapshot."""
        return np.arange(self.horizon) * (2 if self.split == "alternate" else 1) + 1


@dataclass(frozen=True, eq=False)
class RegularSeries:
    """A value for each row of `fleet`. Origins are row indices; a stride of n reads every n-th snapshot."""

    fleet: Fleet
    options: SeriesOptions
    values: FloatArray  # (rows,)
    healthy_log_levels: FloatArray  # (units,) median logarithm of the first window

    @classmethod
    def from_fleet(cls, fleet: Fleet, options: SeriesOptions) -> Self:
        values = fleet.get_column(options.index)
        histories = np.split(values, fleet.first_row[1:])
        healthy_log_levels = np.array([np.median(np.log(history[: options.lookback])) for history in histories])
        return cls(fleet, options, values, healthy_log_levels)

    @property
    def snapshots(self) -> IntArray:
        """(rows,): the snapshot numbers."""
        return self.fleet.get_column("snapshot").astype(np.int64)

    @property
    def has_full_window(self) -> BoolArray:
        """(rows,): whether `lookback` snapshots exist up to each row."""
        return self.fleet.row_in_unit >= self.options.lookback - 1

    def get_lookback(self, origins: IntArray, strides: IntArray | int = 1) -> LookbackWindows:
        """Return the last `lookback` values up to each of `origins`."""
        offsets = np.reshape(strides, (-1, 1)) * np.arange(1 - self.options.lookback, 1)
        log_values = np.log(self.values[origins[:, None] + offsets])
        healthy_log_levels = self.healthy_log_levels[self.fleet.unit_index[origins]]
        return LookbackWindows(torch.from_numpy(log_values), torch.from_numpy(healthy_log_levels))

    def get_target_rows(self, origins: IntArray, strides: IntArray | int = 1) -> tuple[IntArray, IntArray]:
        """Return the rows (origins, steps) to forecast, and the last row (origins, 1) of each origin's bearing."""
        rows = origins[:, None] + np.reshape(strides, (-1, 1)) * self.options.step_offsets
        return rows, self.fleet.last_row[self.fleet.unit_index[origins], None]

    def get_observed_values(self, origins: IntArray, is_available: BoolArray) -> FloatArray:
        """Return the values (origins, steps) after `origins`: NaN past the last row, and where not `is_available`."""
        rows, last_rows = self.get_target_rows(origins)
        clipped_rows = np.minimum(rows, last_rows)
        return np.where((rows <= last_rows) & is_available[clipped_rows], self.values[clipped_rows], np.nan)

    def build_log_targets(self, origins: IntArray, strides: IntArray | int = 1) -> Tensor:
        """Return the logarithms (origins, steps) to train on.

        Past a failure, the series is reflected through its last point, so that sample paths learn to cross that level.
        """
        rows, last_rows = self.get_target_rows(origins, strides)
        log_values = np.log(self.values[np.minimum(rows, 2 * last_rows - rows)])
        reflected = 2 * np.log(self.values[last_rows]) - log_values
        return torch.from_numpy(np.where(rows <= last_rows, log_values, reflected))


@dataclass(frozen=True, eq=False)
class HealthIndexWindows:
    """The `Windows` of a regular series. Its only baseline is persistence, and it calibrates on the network scale."""

    series: RegularSeries
    origins: IntArray

    @cached_property
    def lookback(self) -> LookbackWindows:
        return self.series.get_lookback(self.origins)

    @cached_property
    def inputs(self) -> Tensor:
        return self.lookback.inputs

    def decompress_samples(self, samples: Tensor) -> Tensor:
        return samples

    def encode_values(self, values: FloatArray, baseline: str) -> Tensor:
        return self.lookback.scale_log_values(torch.from_numpy(values).log())

    def decode_forecast(self, mean: Tensor, quantiles: Tensor, baseline: str) -> Prediction:
        log_changes = self.lookback.compute_log_changes(torch.cat([mean[..., None], quantiles], -1)).numpy()
        values = self.series.values[self.origins, None, None] * np.exp(log_changes.round(_LOG_CHANGE_DECIMALS))
        return Prediction(values[..., 0], values[..., 1:])

    def label_forecast(self, prediction: Prediction, observed: FloatArray) -> ForecastTable:
        series = self.series
        return ForecastTable(
            units=series.fleet.names[series.fleet.unit_index[self.origins]],
            origin_times=series.snapshots[self.origins],
            current_values=series.values[self.origins],
            steps=series.options.step_offsets,
            prediction=prediction,
            observed=observed,
        )
