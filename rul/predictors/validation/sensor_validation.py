"""Validation and imputation of the readings that a network gets. It uses torch, so that it exports to ONNX."""

from typing import NamedTuple

import torch
from torch import Tensor

from rul.predictors.features.preprocessor import MAX_SCALED_MAGNITUDE, Preprocessor
from rul.predictors.features.row_index import RowIndex
from rul.predictors.validation.reading_rules import (
    MaskedReadings,
    find_dropouts,
    find_flatlines,
    find_scale_mismatches,
)
from rul.predictors.validation.sensor_statistics import RAMP_UP_AGE, SensorStatistics, compute_condition_distances

_WEAK_SIGNAL_RATIO = 3  # below the peak of every training unit, as when inches replace millimetres
_MIN_INFORMATION_FRACTION = 0.1  # of all sensors' information; a row with less says nothing new about degradation
_UNSEEN_REGIME_MODEL_WEIGHT = 0.1  # under an operating condition that the training data did not have


class SensorFlags(NamedTuple):
    """Flags of shape (rows, sensors), unless stated. Each depends only on its row and the unit's earlier rows."""

    is_invalid: Tensor  # (rows, columns)
    is_standstill: Tensor  # (rows,)
    is_unseen_regime: Tensor  # (rows, conditions)
    has_scale_mismatch: Tensor  # out of range from the start
    is_implausible: Tensor  # out of range on the side to which degradation never leads
    is_degradation_outlier: Tensor  # out of range on the side to which it leads, so possibly real
    is_flatline: Tensor
    is_unavailable: Tensor  # without a usable value for longer than in any training unit


class ValidatedReadings(NamedTuple):
    """The input of a network, and how far it can be relied on."""

    readings: Tensor  # (rows, columns); NaN where a value is unusable, and imputed where a sensor is unavailable
    readings_with_outliers: Tensor  # the same, but with the outliers that the previous row does not confirm
    has_unconfirmed_outlier: Tensor  # (rows,)
    informative_row: Tensor  # (rows,) the latest row that has information about degradation
    model_weight: Tensor  # (rows,) the fraction of the sensors' information that this row has
    flags: SensorFlags


def validate_sensors(
    statistics: SensorStatistics,
    preprocessor: Preprocessor,
    row_index: RowIndex,
    age: Tensor,
    masked: MaskedReadings,
    is_shifted: Tensor,
) -> ValidatedReadings:
    """Flag faulty sensors, and impute those that are unavailable.

    Args:
        statistics: Of the training data.
        preprocessor: The one with which `statistics` were fitted.
        row_index: The units of the rows.
        age: (rows,), in the data's unit of time.
        masked: The readings, without invalid values.
        is_shifted: (sensors,), true for those that are already known to have another scale.
    """
    readings = masked.readings
    sensor_indices = preprocessor.sensor_indices
    unscaled = readings[:, sensor_indices]
    scaled = preprocessor.scale_readings(readings)

    is_observed = ~scaled.isnan()
    is_below = scaled < statistics.outlier_low
    is_above = scaled > statistics.outlier_high
    has_scale_mismatch = is_observed & (
        is_shifted
        | find_scale_mismatches(row_index, is_observed, is_below | is_above)
        | _find_weak_signals(statistics, row_index, preprocessor.normalize_age(age), unscaled)
    )
    can_fall, can_rise = statistics.degradation_direction.unbind()
    is_implausible = ((is_below & ~can_fall) | (is_above & ~can_rise)) & ~has_scale_mismatch
    is_flatline = find_flatlines(row_index, unscaled, statistics.flatline_row_limit) & ~has_scale_mismatch
    is_usable = is_observed & ~(has_scale_mismatch | is_implausible | is_flatline)
    is_degradation_outlier = is_usable & ((scaled < statistics.warning_low) | (scaled > statistics.warning_high))
    is_unavailable = has_scale_mismatch | find_dropouts(row_index, is_usable, statistics.max_missing_run)
    is_unseen_regime = compute_condition_distances(preprocessor, readings) > statistics.max_condition_distance

    values = unscaled.masked_fill(~is_usable, torch.nan)
    if torch.jit.is_tracing() or is_unavailable.any():
        imputed = _impute_sensors(statistics, preprocessor.baseline_mean, row_index, scaled, is_usable, is_unavailable)
        values = torch.where(is_unavailable, preprocessor.unscale_readings(imputed, readings), values)
    is_outlier = is_usable & (is_below | is_above)
    is_confirmed = row_index.get_previous(is_degradation_outlier | is_outlier | masked.is_invalid[:, sensor_indices])
    is_unconfirmed_outlier = is_outlier & ~is_confirmed

    information = (~is_unavailable).double() @ statistics.information_weights
    is_informative = information >= _MIN_INFORMATION_FRACTION
    latest_informative = row_index.find_latest(is_informative[:, None])[:, 0]
    informative_row = torch.where(latest_informative >= row_index.first_row, latest_informative, row_index.index)
    model_weight = torch.where(is_unavailable.any(1), information * is_informative, 1)
    if preprocessor.conditions:
        model_weight = model_weight * torch.where(is_unseen_regime.any(1), _UNSEEN_REGIME_MODEL_WEIGHT, 1)

    column_indices = sensor_indices.expand_as(values)
    return ValidatedReadings(
        readings=readings.scatter(1, column_indices, values.masked_fill(is_unconfirmed_outlier, torch.nan)),
        readings_with_outliers=readings.scatter(1, column_indices, values),
        has_unconfirmed_outlier=is_unconfirmed_outlier.any(1),
        informative_row=informative_row,
        model_weight=model_weight[informative_row],
        flags=SensorFlags(
            masked.is_invalid,
            masked.is_standstill,
            is_unseen_regime,
            has_scale_mismatch,
            is_implausible,
            is_degradation_outlier,
            is_flatline,
            is_unavailable,
        ),
    )


def _find_weak_signals(
    statistics: SensorStatistics, row_index: RowIndex, normalized_age: Tensor, unscaled: Tensor
) -> Tensor:
    """A sensor that starts near zero has no lower limit, so another unit of measure shows only as a low peak."""
    is_below_initial_peak, is_below_later_peak = (
        row_index.count_cumulative(unscaled.abs() >= peak / _WEAK_SIGNAL_RATIO) == 0
        for peak in statistics.min_peak_magnitude
    )
    return is_below_initial_peak | (is_below_later_peak & (normalized_age >= RAMP_UP_AGE)[:, None])


def _impute_sensors(
    statistics: SensorStatistics,
    baseline_mean: Tensor,
    row_index: RowIndex,
    scaled: Tensor,
    is_usable: Tensor,
    is_unavailable: Tensor,
) -> Tensor:
    """Return each sensor's last usable value, plus the degradation that the other sensors have shown since."""
    scaled = scaled.clamp(-MAX_SCALED_MAGNITUDE, MAX_SCALED_MAGNITUDE)
    available = row_index.fill_forward(scaled, is_usable, baseline_mean).masked_fill(is_unavailable, torch.nan)
    degradation = statistics.compute_degradation_index(available, baseline_mean)[:, None]
    information = (~is_unavailable).double() @ statistics.information_weights
    degradation = row_index.fill_forward(
        degradation, information[:, None] >= _MIN_INFORMATION_FRACTION, degradation * 0
    )
    expected_change = statistics.degradation_range * degradation
    return expected_change + row_index.fill_forward(scaled - expected_change, is_usable, baseline_mean)
