"""The time until a signal reaches its threshold, by a network that was pretrained on simulated degradation."""

from functools import cache, cached_property

import numpy as np
import torch

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.fleet import Fleet
from rul.core.prediction import QUANTILE_LEVELS, Prediction
from rul.nn.first_passage import MARGIN_FRACTIONS, FirstPassageNetwork
from rul.predictors.calibration.pipeline import convert_passage_times_to_life, limit_passage_time_ratios
from rul.predictors.features.trajectory import TrajectoryFeatures
from rul.sources.table.events.threshold_crossings import get_crossing_detector
from rul.sources.table.options import Direction

MAX_EXTRAPOLATION_RATIO = 40  # of a passage time to the unit's follow-up; a longer time is unknown
_CHUNK_ROW_COUNT = 2048  # bounds the memory
_MAX_LOG_TIME_RATIO = 20  # prevents an overflow

load_pretrained_network = cache(FirstPassageNetwork.load)


class FirstPassagePredictor:
    """Predicts when each unit's signal will have covered each of the `MARGIN_FRACTIONS` of its margin to `limit`.

    It needs no training. Times are in the fleet's unit of time, and rows are those of `fleet`.

    Args:
        fleet: The histories.
        signal: The name of a column of `fleet`.
        limit: The failure threshold.
        direction: How the signal moves towards failure. By default, each unit is healthy on the side where it began.

    Raises:
        InputError: If `signal` has no valid reading.
    """

    def __init__(self, fleet: Fleet, signal: str, limit: float, direction: Direction | None = None) -> None:
        self.fleet = fleet
        self.crossing_detector = get_crossing_detector(fleet, signal, limit, direction)
        self.trajectory_features = TrajectoryFeatures(self.crossing_detector.readings)
        is_valid = self.crossing_detector.is_valid
        total_counts = np.cumsum(is_valid)
        # (rows,): the latest valid reading by each row, and how many its unit has had by then
        self.latest_reading_indices = (total_counts - 1).clip(min=0)
        self.reading_counts: IntArray = total_counts - (total_counts - is_valid)[fleet.first_row][fleet.unit_index]

    def predict_passage_times(self, rows: IntArray) -> FloatArray:
        """Return quantiles (rows, fractions, levels) of the time from each row's latest reading.

        They are 0 past the threshold, and NaN with fewer than two readings or beyond `MAX_EXTRAPOLATION_RATIO`.
        """
        times = np.full((len(rows), len(MARGIN_FRACTIONS), len(QUANTILE_LEVELS)), np.nan, np.float32)
        is_past = self.is_past_threshold(rows)
        is_predictable = (self.reading_counts[rows] > 1) & ~is_past
        if is_predictable.any():
            readings = self.latest_reading_indices[rows[is_predictable]]
            ratios = limit_passage_time_ratios(self._predict_time_ratios(readings), MAX_EXTRAPOLATION_RATIO)
            times[is_predictable] = ratios * self.trajectory_features.elapsed_time[readings, None, None]
        times[is_past] = 0
        return times

    def predict_unbounded_passage_times(self, rows: IntArray, level_indices: list[int]) -> FloatArray:
        """Return the network's quantiles (rows, fractions, `level_indices`), or NaN with fewer than two readings."""
        times = np.full((len(rows), len(MARGIN_FRACTIONS), len(level_indices)), np.nan)
        predictable = np.flatnonzero(self.reading_counts[rows] > 1)
        for start in range(0, len(predictable), _CHUNK_ROW_COUNT):
            chunk = predictable[start : start + _CHUNK_ROW_COUNT]
            readings = self.latest_reading_indices[rows[chunk]]
            ratios = self._predict_time_ratios(readings)[..., level_indices]
            times[chunk] = ratios * self.trajectory_features.elapsed_time[readings, None, None]
        return times

    def predict_remaining_life(self, rows: IntArray) -> Prediction:
        """Return the time from each of `rows`, which may be later than its latest reading, to the threshold."""
        chunks = np.split(rows, np.arange(_CHUNK_ROW_COUNT, len(rows), _CHUNK_ROW_COUNT))
        passage_times = np.concatenate([self.predict_passage_times(chunk)[:, -1] for chunk in chunks])
        return convert_passage_times_to_life(passage_times, self.get_time_since_last_reading(rows))

    @cached_property
    def latest_prediction(self) -> Prediction:
        """The remaining life at each unit's last row."""
        return self.predict_remaining_life(self.fleet.last_row)

    def is_past_threshold(self, rows: IntArray) -> BoolArray:
        """Return whether the latest reading by each of `rows` is a confirmed crossing."""
        exceedance_probability = self.crossing_detector.exceedance_probability[self.latest_reading_indices[rows]]
        return (self.reading_counts[rows] > 0) & (exceedance_probability == 1)

    def get_time_since_last_reading(self, rows: IntArray) -> FloatArray:
        """Return the time from the latest valid reading to each of `rows`."""
        return self.fleet.age[rows] - self.crossing_detector.readings.age[self.latest_reading_indices[rows]]

    @torch.no_grad()
    def _predict_time_ratios(self, readings: IntArray) -> FloatArray:
        """Return quantiles (readings, fractions, levels) of passage time / follow-up."""
        features = self.trajectory_features.compute_features(readings, self.crossing_detector.direction_sign[readings])
        log_ratios = load_pretrained_network()(torch.from_numpy(features)).numpy().clip(max=_MAX_LOG_TIME_RATIO)
        # A smaller fraction of the margin cannot take longer than a larger one.
        return np.exp(np.minimum.accumulate(log_ratios[:, ::-1], 1)[:, ::-1])
