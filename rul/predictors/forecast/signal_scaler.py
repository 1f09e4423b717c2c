"""Network inputs, baselines and target scaling for an irregularly sampled signal."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, product
from typing import Self

import numpy as np
import torch
from torch import Tensor

from rul.core.array_types import FloatArray, IntArray
from rul.core.errors import InputError
from rul.core.formatting import format_duration
from rul.core.prediction import MEDIAN_INDEX, Prediction
from rul.predictors.forecast.forecast_table import ForecastTable
from rul.predictors.forecast.irregular_series import IrregularSeries, subsample_rows

BIN_COUNT = 16  # of `SignalWindows.inputs`: the latest reading, and 15 periods that widen into the past
CHANNEL_COUNT = 8  # of `SignalWindows.inputs`
BASELINES = ("persistence", "drift")
ORIGINS_PER_HORIZON = 4  # for calibration and evaluation; closer origins have nearly the same errors
MAX_FIT_ORIGIN_COUNT = 4000  # bounds the time to fit the scaler and the calibration
_TARGET_STEP_COUNT = 10  # in a horizon, if readings are that frequent
_HORIZONS_PER_LIFE = 10  # sets the default horizon
_MIN_OBSERVATION_COUNT = 10  # at each step, to estimate the error of a baseline
_CANDIDATE_EXPONENTS = (0.0, 0.25, 0.5, 0.75, 1.0)  # of `SignalWindows.compute_error_factor`
_LINEAR_RANGE_ERRORS = 3  # in typical errors; asinh compresses larger residuals
_MAX_COMPRESSED_RESIDUAL = 5.0  # before sinh, which makes it 220 typical errors


@dataclass(frozen=True)
class SignalScaler:
    """Everything that is fitted to the training units before a network is. Times are in the fleet's time unit."""

    lead_times: list[float]  # of each step
    lags: list[float]  # bin edges, measured back from the origin
    min_value: float
    max_value: float
    drift_lag_indices: tuple[int, int] = (0, 1)  # drift is the line through the trailing means over these two lags
    typical_change: float = 0.0  # mean absolute change within the horizon
    # By baseline: the mean absolute error at each step for an error factor of 1, and the exponents of that factor.
    baseline_errors: dict[str, list[float]] = field(default_factory=dict)
    error_exponents: dict[str, tuple[float, float]] = field(default_factory=dict)

    @classmethod
    def fit(cls, series: IrregularSeries, horizon: float | None) -> Self:
        """Fit to `series`. A `horizon` of None selects about a tenth of the typical life.

        Raises:
            InputError: If the signal is constant, or too few readings follow the origins at some step.
        """
        interval = _estimate_reading_interval(series)
        life = _estimate_typical_life(series)
        lead_times = _choose_lead_times(horizon, life, interval)
        # The bins reach from a fraction of the horizon back to one and a half lives.
        shortest_lag = max(lead_times[-1] / 32, interval / 2)
        longest_lag = max(1.5 * life, 4 * lead_times[-1])
        lags = [0.0, *np.geomspace(shortest_lag, longest_lag, BIN_COUNT - 1).tolist()]
        scaler = cls(lead_times.tolist(), lags, float(series.values.min()), float(series.values.max()))

        origins = scaler.select_origins(series, MAX_FIT_ORIGIN_COUNT)
        observed, actual_lead_times = series.find_future_readings(origins, lead_times)
        observation_count = np.isfinite(observed).sum(0).min()
        if observation_count < _MIN_OBSERVATION_COUNT or scaler.min_value == scaler.max_value:
            raise InputError(
                f"Too few readings to forecast {format_duration(scaler.horizon, series.fleet.time_unit)} ahead: one "
                f"step has {observation_count} observed values, and at least {_MIN_OBSERVATION_COUNT} of a varying "
                f"signal are required. A typical unit is read every {interval:g} for {life:g}. Choose another "
                "data.horizon, or add units."
            )
        return scaler._fit_baselines(SignalWindows(scaler, series, origins), observed, actual_lead_times)

    @property
    def horizon(self) -> float:
        return self.lead_times[-1]

    def select_origins(self, series: IrregularSeries, max_count: int) -> IntArray:
        """Return at most `max_count` evenly spaced origins that a reading follows within the horizon."""
        origins = series.select_spaced_origins(self.horizon / ORIGINS_PER_HORIZON)
        observed, _ = series.find_future_readings(origins, np.array([self.horizon]))
        return subsample_rows(origins[np.isfinite(observed[:, 0])], max_count)

    def _fit_baselines(self, windows: "SignalWindows", observed: FloatArray, lead_times: FloatArray) -> Self:
        """Select the two lags of drift, and the error model of each baseline."""

        def compute_drift_error(lag_indices: tuple[int, int]) -> float:
            level, slope = windows.fit_line(*lag_indices)
            return float(np.nanmean(np.abs(observed - level - slope * lead_times)))

        mean_change = float(np.nanmean(np.abs(observed - windows.current_values)[:, -1]))
        typical_change = max(mean_change, 1e-4 * (self.max_value - self.min_value))
        drift_lag_indices = min(combinations(range(BIN_COUNT), 2), key=compute_drift_error)
        scaler = replace(self, drift_lag_indices=drift_lag_indices, typical_change=typical_change)
        windows = replace(windows, scaler=scaler)

        exponent_pairs = product(_CANDIDATE_EXPONENTS, _CANDIDATE_EXPONENTS)
        factors = {pair: windows.compute_error_factor(*pair) for pair in exponent_pairs}
        baseline_errors = {}
        error_exponents = {}
        for baseline in BASELINES:
            errors = np.abs(observed - windows.predict_baseline(baseline, lead_times)) + 1e-3 * typical_change
            mean_errors = {pair: np.nanmean(errors / factor, 0) for pair, factor in factors.items()}
            # Maximum likelihood for Laplace errors.
            error_exponents[baseline] = min(factors, key=lambda pair: np.log(mean_errors[pair] * factors[pair]).mean())
            baseline_errors[baseline] = mean_errors[error_exponents[baseline]].tolist()
        return replace(scaler, baseline_errors=baseline_errors, error_exponents=error_exponents)


@dataclass(frozen=True, eq=False)
class SignalWindows:
    """The `Windows` of an irregular series. Arrays are (origins, 1) or (origins, bins).

    Values are scaled as residuals of a baseline, in units of that baseline's typical error at the origin.
    """

    scaler: SignalScaler
    series: IrregularSeries
    origins: IntArray
    # (steps,) or (origins, steps): moves each step to a time since the previous step. None keeps the scaler's.
    lead_time_override: FloatArray | None = None

    @property
    def lead_times(self) -> FloatArray:
        return np.array(self.scaler.lead_times) if self.lead_time_override is None else self.lead_time_override

    @property
    def current_values(self) -> FloatArray:
        return self.series.values[self.origins, None]

    @cached_property
    def normalized_change_rate(self) -> FloatArray:
        """The expected movement within a horizon, by drift and noise, in units of `typical_change`."""
        _, slope = self._drift_line
        return (np.abs(slope) * self.scaler.horizon + 2 * self._noise) / self.scaler.typical_change + 0.1

    @cached_property
    def horizon_error(self) -> FloatArray:
        """The typical error of drift at the full horizon."""
        return self.compute_typical_errors("drift", np.array([self.scaler.horizon]))

    @cached_property
    def inputs(self) -> Tensor:
        """(origins, BIN_COUNT, CHANNEL_COUNT), with the oldest bin first and the origin's own reading last."""
        scaler = self.scaler
        level, slope = self._drift_line
        widths = np.diff(self._durations)
        filled_fractions = np.c_[np.ones(len(widths)), widths / np.diff(scaler.lags)]
        has_data = filled_fractions > 1e-3
        integrals = np.diff(self._trailing_means * self._durations)
        period_means = np.divide(integrals, widths, out=np.zeros(widths.shape), where=has_data[:, 1:])

        # Bins before the unit's first reading repeat the oldest bin with data.
        source_bins = np.maximum.accumulate(np.where(has_data, np.arange(BIN_COUNT), 0), 1)
        means = np.take_along_axis(np.c_[self.current_values, period_means], source_bins, 1)
        lags = np.take_along_axis(np.c_[self._durations[:, :1], self._durations[:, 1:] - widths / 2], source_bins, 1)
        rates = np.divide(-np.diff(means), np.diff(lags), out=np.zeros(widths.shape), where=has_data[:, 1:])

        midpoint = (scaler.max_value + scaler.min_value) / 2
        half_range = (scaler.max_value - scaler.min_value) / 2
        relative_age = self.series.fleet.age[self.origins, None] / scaler.lags[-1]
        # The constants bring each channel to about unit scale.
        channels = [
            np.arcsinh((means - level + slope * lags) / self.horizon_error) / 2,  # residual of the drift line
            np.arcsinh((np.c_[slope, rates] - slope) * scaler.horizon / self.horizon_error) * has_data / 2,
            2 * ((means - midpoint) / half_range).clip(-1.5, 1.5),
            filled_fractions,
            2 * ((level - midpoint) / half_range).clip(-1.5, 1.5),
            np.arcsinh(2 * slope * scaler.horizon / scaler.typical_change),
            np.log(self._noise / self.horizon_error + 0.01) / 2 + 1,
            np.arcsinh(3 * relative_age.clip(max=2)) * 2 - 2,
        ]
        return torch.from_numpy(np.stack(np.broadcast_arrays(*channels), -1)[:, ::-1].astype(np.float32))

    def fit_line(self, short_lag_index: int, long_lag_index: int) -> tuple[FloatArray, FloatArray]:
        """Return the level at the origin and the slope of the line through two trailing means.

        A history shorter than the long lag scales both lags down, and a very short one also shrinks the slope.
        """
        long_lag = self.scaler.lags[long_lag_index]
        long_duration = self._durations[:, [long_lag_index]]
        short_duration = long_duration * self.scaler.lags[short_lag_index] / long_lag
        long_mean = self._trailing_means[:, [long_lag_index]]
        short_mean = self._trailing_means[:, [short_lag_index]].copy()
        is_truncated = long_duration[:, 0] < long_lag
        short_mean[is_truncated] = self.series.compute_trailing_means(
            self.origins[is_truncated], short_duration[is_truncated]
        )
        min_duration = min(self.scaler.horizon / ORIGINS_PER_HORIZON, long_lag)
        shrinkage = np.minimum(long_duration / min_duration, 1)
        slope = 2 * (short_mean - long_mean) / (long_duration - short_duration) * shrinkage
        return short_mean + slope * short_duration / 2, slope

    def predict_baseline(self, baseline: str, lead_times: FloatArray) -> FloatArray:
        """Return the point forecast (origins, steps) of "persistence" or "drift" at `lead_times`."""
        level, slope = self._drift_line if baseline == "drift" else (self.current_values, 0)
        return level + slope * lead_times

    def compute_error_factor(self, rate_exponent: float, history_exponent: float) -> FloatArray:
        """Return the growth of errors with the change rate, and with a history that is too short for drift."""
        long_lag_index = self.scaler.drift_lag_indices[1]
        history_shortfall = self.scaler.lags[long_lag_index] / self._durations[:, [long_lag_index]]
        return self.normalized_change_rate**rate_exponent * history_shortfall**history_exponent

    def compute_typical_errors(self, baseline: str, lead_times: FloatArray) -> FloatArray:
        """Return the expected absolute error (origins, steps) of `baseline` at `lead_times`."""
        scaler = self.scaler
        errors = np.interp(lead_times, scaler.lead_times, scaler.baseline_errors[baseline])
        return self.compute_error_factor(*scaler.error_exponents[baseline]) * errors

    def encode_targets(self, values: FloatArray) -> Tensor:
        """Map `values` (origins, steps) to training targets: residuals of drift, compressed so that no jump dominates.

        A network that has learned nothing therefore forecasts drift.
        """
        return _LINEAR_RANGE_ERRORS * (self.encode_values(values, "drift") / _LINEAR_RANGE_ERRORS).asinh()

    def decompress_samples(self, samples: Tensor) -> Tensor:
        bounded = (samples / _LINEAR_RANGE_ERRORS).clamp(-_MAX_COMPRESSED_RESIDUAL, _MAX_COMPRESSED_RESIDUAL)
        return _LINEAR_RANGE_ERRORS * bounded.sinh()

    def encode_values(self, values: FloatArray, baseline: str) -> Tensor:
        residuals = values - self.predict_baseline(baseline, self.lead_times)
        return torch.from_numpy(residuals / self.compute_typical_errors(baseline, self.lead_times)).float()

    def decode_forecast(self, mean: Tensor, quantiles: Tensor, baseline: str) -> Prediction:
        """The point forecast is the median, since decompressed samples are heavy-tailed."""
        residuals = quantiles.double().numpy() * self.compute_typical_errors(baseline, self.lead_times)[..., None]
        values = self.predict_baseline(baseline, self.lead_times)[..., None] + residuals
        return Prediction(values[..., MEDIAN_INDEX], values)

    def label_forecast(self, prediction: Prediction, observed: FloatArray) -> ForecastTable:
        lead_times = np.broadcast_to(self.lead_times, observed.shape)
        return ForecastTable.from_fleet_rows(
            self.series.fleet, self.origins, self.current_values[:, 0], lead_times, prediction, observed
        )

    @cached_property
    def _durations(self) -> FloatArray:
        """The lags, truncated at the start of each history."""
        return np.minimum(self.scaler.lags, self.series.elapsed_time[self.origins, None])

    @cached_property
    def _trailing_means(self) -> FloatArray:
        return self.series.compute_trailing_means(self.origins, self._durations)

    @cached_property
    def _noise(self) -> FloatArray:
        return self.series.estimate_noise(self.origins)[:, None]

    @cached_property
    def _drift_line(self) -> tuple[FloatArray, FloatArray]:
        return self.fit_line(*self.scaler.drift_lag_indices)


def _estimate_reading_interval(series: IrregularSeries) -> float:
    """Return the time-weighted median interval, which bursts of readings do not shorten."""
    intervals = np.sort(series.fleet.reading_intervals)
    return float(f"{intervals[np.searchsorted(intervals.cumsum(), intervals.sum() / 2)]:.3g}")


def _estimate_typical_life(series: IrregularSeries) -> float:
    """Return the median record length of all units, or of the failed units if that is longer."""
    lengths = series.elapsed_time[series.fleet.last_row]
    groups = (lengths[lengths > 0], lengths[series.fleet.failed])
    return float(max(np.median(group) for group in groups if len(group)))


def _choose_lead_times(horizon: float | None, life: float, interval: float) -> FloatArray:
    """Return evenly spaced lead times. Without a `horizon`, each is a whole number of reading intervals."""
    readings_per_horizon = max((horizon or life / _HORIZONS_PER_LIFE) / interval, 1)
    readings_per_step = max(round(readings_per_horizon / _TARGET_STEP_COUNT), 1)
    if horizon is None:
        step_count = round(readings_per_horizon / readings_per_step)
        step_length = readings_per_step * interval
    else:
        step_count = int(readings_per_horizon / readings_per_step + 1e-6)
        step_length = horizon / step_count
    return np.array([float(f"{step * step_length:.9g}") for step in range(1, step_count + 1)])
