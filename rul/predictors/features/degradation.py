"""The features of the extra trees: age, static covariates, the margin to a threshold, and trends of other sensors."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rul.core.array_types import FloatArray, IntArray
from rul.core.fleet import Fleet
from rul.core.prediction import MEDIAN_INDEX
from rul.predictors.calibration.location_scale import LOG_LIFE_OFFSET
from rul.predictors.features.linear_trends import LinearTrends, compute_spike_thresholds
from rul.predictors.features.signal_changes import MAX_CATEGORY_COUNT
from rul.predictors.life.first_passage import FirstPassagePredictor
from rul.sources.table.events.threshold_crossings import ThresholdCrossingDetector

# In multiples of the time scale.
_MAX_LIFE = 10  # longer times are clipped
_INITIAL_PERIOD = 1 / 30  # over which a unit's healthy level is averaged
_BASELINE_PERIOD = 4 * _INITIAL_PERIOD  # after which the calibration takes that level to be known

_TREND_FRACTIONS = (0.04, 0.12, 0.35, 1)  # of the history so far, through which lines are fitted
_PASSAGE_LEVEL_INDICES = [MEDIAN_INDEX - 4, MEDIAN_INDEX, MEDIAN_INDEX + 4]  # about one standard deviation apart
_AGE_FEATURE_COUNT = 3
_FEATURES_PER_SENSOR = 5


class FeatureMatrix(NamedTuple):
    """The features at some rows. Times are in multiples of the time scale."""

    primary_features: FloatArray  # (rows, features) of the age, the static covariates and the signal
    sensor_features: FloatArray  # (rows, features) of the other sensors
    target_offsets: FloatArray  # (rows, offsets) 0, the log age and, with a threshold, the log first-passage time
    entry_age: FloatArray  # (rows,)
    baseline_fraction: FloatArray  # (rows,) how much of the baseline period has been observed, up to 1
    time_to_max_age: FloatArray  # (rows,) until the age of the oldest training unit

    def to_array(self) -> NDArray[np.float32]:
        """Return the trees' input (rows, features), with the primary features first and 0 for a missing value."""
        features = np.c_[self.primary_features, self.sensor_features].clip(-1e30, 1e30)
        return np.nan_to_num(features).astype(np.float32, order="C")


@dataclass(frozen=True)
class SignalThreshold:
    """The signal that defines failure, and the scale of its margin to the threshold `value`."""

    signal: str
    value: float
    initial_margin: float  # the median over the training units
    spike_bound: float

    @classmethod
    def fit(cls, fleet: Fleet, signal: str, value: float) -> Self:
        """Estimate the scale of the column `signal` of the training `fleet`, which fails at `value`."""
        margins = _get_margins(ThresholdCrossingDetector(fleet, fleet.get_column(signal), signal, value))
        initial_margin = float(np.median(abs(margins.readings[margins.first_row]))) or 1.0
        return cls(signal, value, initial_margin, float(compute_spike_thresholds(margins)[0]))


@dataclass(frozen=True)
class DegradationFeatureExtractor:
    """Computes a `FeatureMatrix`. The features at a row use no later row."""

    time_scale: float
    max_age: float
    static_features: list[tuple[str, float | None]]  # a covariate, and the category that it indicates or None
    sensors: list[str]  # the numeric ones, without the signal
    baseline_levels: list[float]  # for each of `sensors`
    spike_bounds: list[float]
    threshold: SignalThreshold | None

    @classmethod
    def fit(cls, fleet: Fleet, time_scale: float, threshold: SignalThreshold | None) -> Self:
        """Choose the features for the training `fleet`. `time_scale` is about its median lifetime."""
        static_features: list[tuple[str, float | None]] = []
        rarely_changing = [name for name in fleet.sensors if _is_attribute_with_changes(fleet, name)]
        for name in (*fleet.static_covariates, *rarely_changing):
            values = fleet.get_static_covariate(name) if name in fleet.category_levels else np.empty(0)
            codes, counts = np.unique(values, return_counts=True)
            frequent_codes = codes[np.argsort(-counts, kind="stable")[:MAX_CATEGORY_COUNT]].tolist()
            static_features += [(name, code) for code in frequent_codes or [None]]
        excluded = (*fleet.category_levels, threshold and threshold.signal)
        sensors = [name for name in fleet.sensors if name not in excluded]
        sensor_fleet = fleet.select_columns(sensors)
        is_in_first_quarter = fleet.row_in_unit <= fleet.lengths[fleet.unit_index] // 4
        early_readings = np.ma.masked_invalid(sensor_fleet.readings[is_in_first_quarter])
        return cls(
            time_scale=time_scale,
            max_age=float(fleet.end_age.max()),
            static_features=static_features,
            sensors=sensors,
            baseline_levels=np.ma.median(early_readings, 0).filled(0).tolist(),
            spike_bounds=compute_spike_thresholds(sensor_fleet).tolist(),
            threshold=threshold,
        )

    def list_source_columns(self, primary_feature_count: int) -> list[str]:
        """Return the column from which each feature is computed, or "" for a feature of the age."""
        columns = [""] * _AGE_FEATURE_COUNT + [name for name, _ in self.static_features]
        if self.threshold:
            columns += [self.threshold.signal] * (primary_feature_count - len(columns))
        return columns + self.sensors * _FEATURES_PER_SENSOR

    def extract_features(self, fleet: Fleet, rows: IntArray) -> FeatureMatrix:
        """Return the features at `rows` of `fleet`."""
        units = fleet.unit_index[rows]
        age = fleet.age[rows] / self.time_scale
        entry_age = fleet.age[fleet.first_row][units] / self.time_scale
        primary_features = [age, to_clipped_log_life(age), entry_age]
        for name, code in self.static_features:
            values = fleet.get_column(name)
            if np.isnan(values).any():
                values = pd.Series(values).groupby(fleet.unit_index).ffill().to_numpy()
            primary_features.append(values[rows] if code is None else values[rows] == code)
        target_offsets = [np.zeros_like(age), to_clipped_log_life(age)]
        if self.threshold:
            signal_features, log_passage_time = self._extract_signal_features(fleet, rows, self.threshold)
            primary_features += signal_features
            target_offsets.append(log_passage_time)
        return FeatureMatrix(
            primary_features=np.column_stack(primary_features),
            sensor_features=self._extract_sensor_features(fleet, rows),
            target_offsets=np.column_stack(target_offsets),
            entry_age=entry_age,
            baseline_fraction=((age - entry_age) / _BASELINE_PERIOD).clip(max=1),
            time_to_max_age=self.max_age / self.time_scale - age,
        )

    def _extract_sensor_features(self, fleet: Fleet, rows: IntArray) -> FloatArray:
        baseline = np.array(self.baseline_levels)
        trends = LinearTrends(fleet.select_columns(self.sensors), baseline, np.array(self.spike_bounds))
        initial_level = trends.compute_initial_means(rows, _INITIAL_PERIOD * self.time_scale)
        levels, slopes = trends.fit_lines(rows, _TREND_FRACTIONS[1:])
        current_level = levels[0]
        _, recent_slope, overall_slope = slopes
        return np.c_[
            initial_level - baseline,
            current_level - baseline,
            current_level - initial_level,
            recent_slope,
            overall_slope,
        ]

    def _extract_signal_features(
        self, fleet: Fleet, rows: IntArray, threshold: SignalThreshold
    ) -> tuple[list[FloatArray], FloatArray]:
        """Return the features of the margin, and the log of the pretrained network's median first-passage time."""
        time_scale = self.time_scale
        margin_scale = threshold.initial_margin
        has_any_reading = not np.isnan(fleet.get_column(threshold.signal)).all()
        if not has_any_reading:  # placeholder readings, whose features are overwritten below
            fleet = replace(fleet, readings=np.full_like(fleet.readings, threshold.value + margin_scale))
        predictor = FirstPassagePredictor(fleet, threshold.signal, threshold.value)
        readings = predictor.latest_reading_indices[rows]
        time_since_reading = predictor.get_time_since_last_reading(rows) / time_scale

        margins = _get_margins(predictor.crossing_detector)
        trends = LinearTrends(margins, np.array([margin_scale]), np.array([threshold.spike_bound]))
        levels, slopes = trends.fit_lines(readings, _TREND_FRACTIONS)
        margin = levels[0, :, 0] / margin_scale
        degradation_rates = -slopes[..., 0] * time_scale / margin_scale
        compressed_rates = np.arcsinh(10 * degradation_rates)
        initial_margin = trends.compute_initial_means(readings, _INITIAL_PERIOD * time_scale)[:, 0] / margin_scale
        mean_margin = trends.compute_initial_means(readings, _MAX_LIFE * time_scale)[:, 0] / margin_scale

        passage_times = predictor.predict_unbounded_passage_times(rows, _PASSAGE_LEVEL_INDICES) / time_scale
        log_times = to_clipped_log_life(np.nan_to_num(passage_times - time_since_reading[:, None, None], nan=1))
        features = [
            margin,
            np.log(margin.clip(min=0) + 0.03),
            initial_margin,
            mean_margin - margin,
            time_since_reading,
            *compressed_rates,
            *np.diff(compressed_rates, axis=0),
            *to_clipped_log_life(margin / degradation_rates.clip(min=0.02)),  # by linear extrapolation
            *log_times[:, -1].T,  # three quantiles of the time to the threshold
            *log_times[:, :2, 1].T,  # the medians for the two smallest fractions of the margin
        ]
        has_no_reading = (predictor.reading_counts[rows] == 0) | (not has_any_reading)
        return [np.where(has_no_reading, 1, feature) for feature in features], np.where(
            has_no_reading, 0, log_times[:, -1, 1]
        )


def to_clipped_log_life(lives: FloatArray) -> FloatArray:
    """Return the log life of `lives`, which are in multiples of the time scale, after clipping them."""
    return np.log(lives.clip(0, _MAX_LIFE) + LOG_LIFE_OFFSET)


def _is_attribute_with_changes(fleet: Fleet, name: str) -> bool:
    """Return whether the sensor `name` is categorical, mostly filled in, and changes about once a life or less."""
    if name not in fleet.category_levels or np.isnan(fleet.get_column(name)).mean() > 0.5:
        return False
    is_changed = abs(np.diff(fleet.get_column(name)))[fleet.row_in_unit[1:] > 0] > 0
    return bool(is_changed.sum() <= len(fleet))


def _get_margins(detector: ThresholdCrossingDetector) -> Fleet:
    return replace(detector.readings, readings=detector.margin[:, None])
