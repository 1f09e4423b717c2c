"""Levels and slopes of a unit's sensors, from least-squares lines through the latest fractions of its history."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rul.core.array_types import FloatArray, IntArray
from rul.core.fleet import Fleet

# A spike deviates from the running median by more than this multiple of this quantile of all deviations.
_SPIKE_FACTOR = 4
_SPIKE_QUANTILE = 0.95
_MIN_RELATIVE_TIME_VARIANCE = 1e-12  # below it, the times of a window coincide and the slope is 0


def compute_spike_thresholds(fleet: Fleet) -> FloatArray:
    """Return the deviation (columns,) from the median of the latest three readings above which a reading is a spike."""
    values, medians = _compute_running_medians(fleet, np.zeros(len(fleet.columns)))
    return _SPIKE_FACTOR * np.quantile(abs(values - medians), _SPIKE_QUANTILE, 0)


def remove_spikes(fleet: Fleet, fill_values: FloatArray, spike_thresholds: FloatArray) -> FloatArray:
    """Return the forward-filled readings, with the running median for a spike and `fill_values` before the first."""
    values, medians = _compute_running_medians(fleet, fill_values)
    return np.where(abs(values - medians) > spike_thresholds, medians, values)


class LinearTrends:
    """Causal window means and regression lines, in constant time per window from cumulative sums.

    Args:
        fleet: The histories. Missing values are filled forward.
        baseline_mean: (columns,) The healthy level, which fills a column until its first reading.
        spike_thresholds: (columns,) From `compute_spike_thresholds`. A spike is replaced by the running median.
    """

    def __init__(self, fleet: Fleet, baseline_mean: FloatArray, spike_thresholds: FloatArray) -> None:
        self.fleet = fleet
        self.baseline_mean = baseline_mean
        self.elapsed_time = fleet.age - fleet.age[fleet.first_row][fleet.unit_index]
        centered = remove_spikes(fleet, baseline_mean, spike_thresholds) - baseline_mean
        time = self.elapsed_time[:, None]
        self._terms = np.c_[time, time**2, centered, centered * time]
        self._cumulative_sums = pd.DataFrame(self._terms).groupby(fleet.unit_index).cumsum().to_numpy()

    def compute_initial_means(self, rows: IntArray, duration: float) -> FloatArray:
        """Return the means (rows, columns) over the first `duration` of each history, up to each of `rows`."""
        unit_indices = self.fleet.unit_index[rows]
        first_rows = self.fleet.first_row[unit_indices]
        end_rows = self.fleet.find_latest_rows(unit_indices, self.fleet.age[first_rows] + duration)
        return self._compute_window_means(first_rows, np.minimum(end_rows, rows))[2]

    def fit_lines(self, rows: IntArray, fractions: Sequence[float]) -> tuple[FloatArray, FloatArray]:
        """Fit a line to each of the latest `fractions` of the history up to `rows`, through at least two readings.

        Returns:
            The fitted levels at `rows` and the slopes per unit of time, each of shape (fractions, rows, columns).
        """
        fleet = self.fleet
        unit_indices = fleet.unit_index[rows]
        levels = []
        slopes = []
        for fraction in fractions:
            start_rows = fleet.find_latest_rows(unit_indices, fleet.age[rows] - fraction * self.elapsed_time[rows])
            start_rows = np.maximum(np.minimum(start_rows, rows - 1), fleet.first_row[unit_indices])
            mean_time, mean_square_time, mean_value, mean_product = self._compute_window_means(start_rows, rows)
            time_variance = mean_square_time - mean_time**2
            covariance = mean_product - mean_time * (mean_value - self.baseline_mean)
            has_variance = time_variance > _MIN_RELATIVE_TIME_VARIANCE * mean_square_time
            slope = covariance / np.where(has_variance, time_variance, np.inf)
            levels.append(mean_value + slope * (self.elapsed_time[rows, None] - mean_time))
            slopes.append(slope)
        return np.array(levels), np.array(slopes)

    def _compute_window_means(
        self, start_rows: IntArray, end_rows: IntArray
    ) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
        """Return the means of time, time squared, value, and centered value * time. Both ends are included."""
        sums = self._cumulative_sums[end_rows] - self._cumulative_sums[start_rows] + self._terms[start_rows]
        means = sums / (end_rows - start_rows + 1)[:, None]
        time, square_time, centered, product = np.split(means, [1, 2, 2 + len(self.baseline_mean)], 1)
        return time, square_time, centered + self.baseline_mean, product


def _compute_running_medians(fleet: Fleet, fill_values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the forward-filled readings, and the median of each with its two predecessors."""
    values = pd.DataFrame(fleet.readings).groupby(fleet.unit_index).ffill().to_numpy()
    values = np.where(np.isnan(values), fill_values, values)
    rows = np.arange(len(values))
    previous, second_previous = (values[rows - lag * (fleet.row_in_unit >= 2)] for lag in (1, 2))
    return values, np.clip(values, np.minimum(previous, second_previous), np.maximum(previous, second_previous))
