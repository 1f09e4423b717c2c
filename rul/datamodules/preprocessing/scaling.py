"""Fitting of the sensor scaling for each operating condition, and of the time scale."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
import torch

from rul.core.errors import InputError
from rul.core.fleet import Fleet
from rul.core.survival.weibull import WeibullDistribution
from rul.predictors.features.preprocessor import (
    MAX_SCALED_MAGNITUDE,
    OperatingConditions,
    Preprocessor,
    fill_missing_with_zero,
)

Scaling = Literal["standard", "minmax"]

_MAX_SAMPLE_ROW_COUNT = 200_000  # bounds the time of the fit
_MIN_STEPS_PER_LIFETIME = 150  # rows are averaged into steps once a typical lifetime has twice as many
_BASELINE_AGE_QUANTILE = 0.15  # younger rows define the healthy level of each sensor
_READING_INTERVAL_QUANTILE = 0.1  # the base interval; the minimum could be a duplicate reading
_MAX_TIME_SCALE_RATIO = 1.5  # to the longest history, for data that covers only the end of each life


def fit_scaling(
    fleet: Fleet,
    sensors: Sequence[str],
    conditions: OperatingConditions | None,
    setting_columns: Sequence[str],
    scaling: Scaling,
) -> Preprocessor:
    """Return a preprocessor that scales the sensors and does not project them.

    Args:
        fleet: The training units.
        sensors: The columns to scale. Those that are constant within every regime are dropped.
        conditions: The operating conditions whose effect is removed.
        setting_columns: The columns that define `conditions`. They are scaled, but not corrected for them.
        scaling: Whether to use the mean and standard deviation, or the minimum and range.

    Raises:
        InputError: If no sensor varies, or every unit has a single row.
    """
    row_indices = np.sort(np.random.default_rng(0).permutation(len(fleet.age))[:_MAX_SAMPLE_ROW_COUNT])
    readings = torch.from_numpy(fleet.readings[row_indices])
    sensor_indices = torch.tensor([fleet.columns.index(name) for name in sensors])
    is_response = torch.tensor([name not in setting_columns for name in sensors])
    values = readings[:, sensor_indices]
    regime_indices = np.zeros(len(row_indices), int)
    regime_count = 1
    coefficients = values[:0]  # (polynomial terms, sensors)
    if conditions is not None:
        regime_indices = conditions.assign_regime(readings).numpy()
        regime_count = len(conditions.regimes)
        values = values.masked_fill(conditions.is_missing(readings)[:, None], torch.nan)
        if len(conditions.powers):
            terms = conditions.compute_polynomial_terms(readings)
            coefficients = _regress_on_conditions(terms, values, regime_indices) * is_response
            values = values - terms @ coefficients
    offset, scale = _fit_regime_scales(
        pd.DataFrame(values.numpy()), regime_indices, regime_count, is_response.numpy(), scaling
    )
    is_varying = ~scale.isnan().all(0)
    if not is_varying.any():
        raise InputError(f"No sensor varies, so there is nothing to train on: {', '.join(sensors)}.")
    origin_age, time_scale, time_step = _fit_time_axis(fleet)
    sensor_count = int(is_varying.sum())
    preprocessor = Preprocessor(
        conditions=conditions,
        sensor_indices=sensor_indices[is_varying],
        condition_coefficients=coefficients[:, is_varying].clone(),
        offset=offset[:, is_varying],
        scale=torch.where(scale.isnan(), scale.nanmean(0), scale)[:, is_varying],
        baseline_mean=torch.zeros(sensor_count, dtype=torch.float64),
        center=torch.zeros(sensor_count, dtype=torch.float64),
        components=torch.eye(sensor_count, dtype=torch.float64)[None],
        origin_age=origin_age,
        time_scale=time_scale,
        time_step=time_step,
    )
    scaled = preprocessor.scale_readings(readings).clamp(-MAX_SCALED_MAGNITUDE, MAX_SCALED_MAGNITUDE)
    ages = fleet.age[row_indices]
    is_baseline = torch.from_numpy(ages <= np.quantile(ages, _BASELINE_AGE_QUANTILE, method="lower"))
    return replace(preprocessor, baseline_mean=fill_missing_with_zero(scaled[is_baseline].nanmean(0)))


def _regress_on_conditions(terms: torch.Tensor, values: torch.Tensor, regime_indices: np.ndarray) -> torch.Tensor:
    """Return (terms, sensors): least-squares coefficients, fitted with an intercept for each regime."""
    design_matrix = np.hstack([terms.numpy(), np.eye(regime_indices.max() + 1)[regime_indices]])
    coefficients = [
        np.linalg.lstsq(design_matrix[is_observed], sensor[is_observed], rcond=1e-6)[0][: terms.shape[1]]
        for sensor, is_observed in zip(values.numpy().T, ~values.isnan().numpy().T, strict=True)
    ]
    return torch.from_numpy(np.stack(coefficients, 1))


def _fit_regime_scales(
    values: pd.DataFrame, regime_indices: np.ndarray, regime_count: int, is_response: np.ndarray, scaling: Scaling
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the offset and the scale, each (regimes, sensors). The scale is NaN where a sensor is constant."""
    overall = _compute_offset_and_scale(values, scaling)
    regime_statistics = [
        np.where(is_response, _compute_offset_and_scale(values[regime_indices == index], scaling), overall)
        for index in range(regime_count)
    ]
    by_regime = np.stack(regime_statistics, axis=1)
    offset, scale = np.where(np.isnan(by_regime), overall[:, None], by_regime)
    return torch.tensor(offset), torch.tensor(np.where(scale > 1e-9 * np.abs(offset), scale, np.nan))


def _compute_offset_and_scale(values: pd.DataFrame, scaling: Scaling) -> np.ndarray:
    if scaling == "minmax":
        return np.stack([values.min(), values.max() - values.min()])
    low, high = values.quantile([0.02, 0.98]).to_numpy()
    winsorized = values.clip(low - (high - low), high + (high - low), axis=1)  # clips only gross outliers
    return np.stack([winsorized.mean(), winsorized.std()])


def _fit_time_axis(fleet: Fleet) -> tuple[float, float, float]:
    """Return the age of a new unit, a typical lifetime, and the duration of a step."""
    intervals = fleet.reading_intervals[fleet.reading_intervals > 0]
    if not len(intervals):
        raise InputError("Every unit has a single row, so there is no history to train on.")
    base_interval = float(np.quantile(intervals, _READING_INTERVAL_QUANTILE))
    min_age = float(fleet.age.min())
    origin_age = min_age if min_age <= 1.01 * base_interval else 0.0  # cycles may be counted from 1
    if fleet.failed.all():
        lifetime = float(np.median(fleet.end_age)) - origin_age
    else:
        lifetime = WeibullDistribution.fit(fleet.shift_ages(-origin_age)).median
    max_duration = (fleet.end_age - fleet.age[fleet.first_row]).max()
    time_scale = float(np.clip(lifetime, base_interval, _MAX_TIME_SCALE_RATIO * max_duration))
    rows_per_step = max(int(time_scale / _MIN_STEPS_PER_LIFETIME / base_interval + 1e-6), 1)
    return origin_age, time_scale, base_interval * rows_per_step
