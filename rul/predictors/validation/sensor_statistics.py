"""Statistics of the sensors in a network's training data, and the degradation index that they define."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from rul.core.array_types import FloatArray
from rul.core.fleet import Fleet
from rul.predictors.features.preprocessor import MAX_SCALED_MAGNITUDE, Preprocessor, fill_missing_with_zero
from rul.predictors.features.row_index import RowIndex
from rul.predictors.validation.reading_rules import fit_flatline_row_limit

# Ages, as fractions of the time scale.
MAX_NEW_UNIT_AGE = 0.05  # a record that begins by this age shows a new unit
RAMP_UP_AGE = 0.25  # a sensor that starts at zero has left zero by this age

_MAX_SAMPLE_UNIT_COUNT = 1000  # bounds the time of the fit
_END_FRACTION = 0.15  # of a record: its first rows are healthy and, if the unit failed, its last rows are degraded
_RANGE_MARGIN = 0.4  # of the training range, by which degradation may go further than it did in training
_BASELINE_MARGIN_STD = 1.5  # the margin on the side to which degradation never leads
_SMALL_SAMPLE_UNIT_COUNT = 8  # margins that are estimated from n units grow by the factor 1 + this / n
_RECOVERY_ROW_COUNT = 3  # on each side of a fall of the degradation index, so that a spike is no recovery


@dataclass(frozen=True)
class SensorStatistics:
    """Tensors have shape (sensors,) and are on the preprocessor's scale, unless their comment says otherwise."""

    warning_low: Tensor  # a reading outside the warning limits is reported
    warning_high: Tensor
    outlier_low: Tensor  # a reading outside the outlier limits is not used without confirmation
    outlier_high: Tensor
    degradation_direction: Tensor  # (2, sensors): whether degradation lowers a sensor, and whether it raises it
    degradation_range: Tensor  # degraded mean minus healthy mean
    baseline_std: Tensor  # among healthy rows
    min_peak_magnitude: Tensor  # (2, sensors), unscaled: reached by all units at the first row, and at `RAMP_UP_AGE`
    flatline_row_limit: Tensor
    max_missing_run: Tensor  # rows
    max_condition_distance: Tensor  # (conditions,); see `compute_condition_distances`
    initial_readings: Tensor  # (2, sensors): median and standard deviation of new units' first rows; NaN without any
    initial_degradation: tuple[float, float]  # mean and standard deviation of the degradation index at first rows
    max_recovery: float  # the largest sustained fall of the degradation index

    @classmethod
    def fit(cls, fleet: Fleet, preprocessor: Preprocessor) -> Self:
        """Estimate the statistics from the training `fleet`, which has the columns that `preprocessor` expects."""
        unit_stride = -(-len(fleet) // _MAX_SAMPLE_UNIT_COUNT)
        fleet = fleet.select_units(np.arange(len(fleet)) % unit_stride == 0)
        row_index = RowIndex.from_fleet(fleet)
        readings = torch.tensor(fleet.readings)
        scaled = preprocessor.scale_readings(readings)
        unscaled = readings[:, preprocessor.sensor_indices]

        healthy, degraded = _select_healthy_and_degraded_rows(fleet, scaled)
        baseline_std = healthy.std().fillna(1).clip(lower=0.01).to_numpy()
        tail_shifts = (degraded.quantile([0.02, 0.98]) - healthy.quantile([0.02, 0.98])).to_numpy()
        direction = tail_shifts * [[-1], [1]] > baseline_std
        degradation_range = torch.tensor((degraded.mean() - healthy.mean()).fillna(0).to_numpy())

        minimum, low, high, maximum = np.nanquantile(scaled, [0, 0.001, 0.999, 1], axis=0)
        small_sample_factor = 1 + _SMALL_SAMPLE_UNIT_COUNT / len(fleet)
        wide_margin = _RANGE_MARGIN * (high - low)
        narrow_margin = np.minimum(_BASELINE_MARGIN_STD * baseline_std, wide_margin)
        outlier_margin = np.where(direction | ~direction.any(0), wide_margin, narrow_margin) * small_sample_factor

        distances = compute_condition_distances(preprocessor, readings)
        degradation = _regress_degradation(
            scaled, preprocessor.baseline_mean, degradation_range, torch.tensor(baseline_std)
        )
        initial_degradation = degradation[fleet.first_row]
        level_before, level_after = compute_recovery_levels(degradation.numpy(), fleet)
        return cls(
            warning_low=torch.tensor(low - wide_margin),
            warning_high=torch.tensor(high + wide_margin),
            outlier_low=torch.tensor(minimum - outlier_margin[0]),
            outlier_high=torch.tensor(maximum + outlier_margin[1]),
            degradation_direction=torch.tensor(direction),
            degradation_range=degradation_range,
            baseline_std=torch.tensor(baseline_std),
            min_peak_magnitude=_fit_min_peak_magnitude(fleet, unscaled, preprocessor),
            flatline_row_limit=fit_flatline_row_limit(row_index, unscaled),
            max_missing_run=row_index.count_consecutive(scaled.isnan()).amax(0),
            max_condition_distance=torch.tensor(1.25 * np.quantile(distances, 0.999, axis=0) + 0.05),
            initial_readings=_fit_initial_readings(fleet, scaled, baseline_std, preprocessor),
            initial_degradation=(
                initial_degradation.mean().item(),
                initial_degradation.std().item() * small_sample_factor,
            ),
            max_recovery=float((level_before - level_after).max()),
        )

    @property
    def information_weights(self) -> Tensor:
        """Each sensor's fraction of the information about degradation, by its squared signal-to-noise ratio."""
        squared_snr = (self.degradation_range / self.baseline_std).square() + 1e-9
        return squared_snr / squared_snr.sum()

    def compute_degradation_index(self, scaled: Tensor, baseline_mean: Tensor) -> Tensor:
        """Return (rows,), from 0 when healthy to 1 when degraded, for `scaled` (rows, sensors), which may have NaN."""
        return _regress_degradation(scaled, baseline_mean, self.degradation_range, self.baseline_std)


def compute_recovery_levels(degradation: FloatArray, fleet: Fleet) -> tuple[FloatArray, FloatArray]:
    """Split the window that ends at each row of `degradation` (rows,) in two halves.

    Returns:
        The minimum of the first half and the maximum of the second. Both are 0 until a unit has a whole window.
    """
    window_size = 2 * _RECOVERY_ROW_COUNT
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(degradation, (window_size - 1, 0)), window_size)
    is_complete = fleet.row_in_unit >= window_size - 1
    return windows[:, :_RECOVERY_ROW_COUNT].min(1) * is_complete, windows[:, _RECOVERY_ROW_COUNT:].max(1) * is_complete


def compute_condition_distances(preprocessor: Preprocessor, readings: Tensor) -> Tensor:
    """Return (rows, conditions): the standardized distance from the nearest regime or, if continuous, from the mean."""
    conditions = preprocessor.conditions
    if conditions is None:
        return readings[:, :0]
    nearest_regime = conditions.regimes[conditions.assign_regime(readings)] * conditions.is_discrete
    return fill_missing_with_zero(conditions.standardize(readings) - nearest_regime).abs()


def _regress_degradation(scaled: Tensor, baseline_mean: Tensor, degradation_range: Tensor, noise_std: Tensor) -> Tensor:
    """Weighted least squares on the sensors that each row has."""
    weights = degradation_range / noise_std.square() * ~scaled.isnan()
    deviation = fill_missing_with_zero(scaled.clamp(-MAX_SCALED_MAGNITUDE, MAX_SCALED_MAGNITUDE) - baseline_mean)
    return (weights * deviation).sum(1) / ((weights * degradation_range).sum(1) + 1e-9)


def _select_healthy_and_degraded_rows(fleet: Fleet, scaled: Tensor) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Select by the position in each unit's record, so that lifetimes of every length contribute to both."""
    table = pd.DataFrame(scaled.clamp(-MAX_SCALED_MAGNITUDE, MAX_SCALED_MAGNITUDE).numpy())
    progress = fleet.row_in_unit / (fleet.lengths[fleet.unit_index] - 1).clip(min=1)
    return table[progress <= _END_FRACTION], table[(progress >= 1 - _END_FRACTION) & fleet.failed[fleet.unit_index]]


def _fit_min_peak_magnitude(fleet: Fleet, unscaled: Tensor, preprocessor: Preprocessor) -> Tensor:
    running_peak = pd.DataFrame(unscaled.abs().numpy()).groupby(fleet.unit_index).cummax()
    is_ramped_up = fleet.age - preprocessor.origin_age >= RAMP_UP_AGE * preprocessor.time_scale
    return torch.tensor(np.nan_to_num([running_peak.min(), running_peak[is_ramped_up].min()]))


def _fit_initial_readings(fleet: Fleet, scaled: Tensor, baseline_std: FloatArray, preprocessor: Preprocessor) -> Tensor:
    entry_age = fleet.age[fleet.first_row] - preprocessor.origin_age
    new_unit_rows = fleet.first_row[entry_age <= MAX_NEW_UNIT_AGE * preprocessor.time_scale]
    table = pd.DataFrame(scaled[new_unit_rows].numpy())
    std = np.maximum(table.std(), baseline_std) * (1 + _SMALL_SAMPLE_UNIT_COUNT / table.count())
    return torch.tensor(np.array([table.median(), std]))
