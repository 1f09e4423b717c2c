"""Fixed-length features of one signal's history, invariant to the scales of both the signal and the time.

They are the input of the pretrained first-passage network, so any change here requires retraining it.
"""

import numpy as np
from numpy.typing import NDArray

from rul.core.array_types import FloatArray, IntArray
from rul.core.fleet import Fleet
from rul.sources.datasets.simulated_degradation import MAX_READING_COUNT

# (start, stop, bin count) of each window, where 0 is the first row and 1 is the prediction origin.
HISTORY_WINDOWS = ((0, 0.1, 3), (0, 1, 16), (0.75, 1, 10), (0.95, 1, 5))
SAMPLES_PER_BIN = 7  # the level of a bin is the mean of the middle three, which is robust to outliers
LATEST_READING_COUNT = 8  # readings that are also included individually
TRAJECTORY_FEATURE_COUNT = 188

_BIN_STARTS = np.concatenate(
    [np.linspace(start, stop, count, endpoint=False) for start, stop, count in HISTORY_WINDOWS]
)
_BIN_WIDTHS = np.concatenate([np.full(count, (stop - start) / count) for start, stop, count in HISTORY_WINDOWS])
_SAMPLE_FRACTIONS = _BIN_STARTS[:, None] + _BIN_WIDTHS[:, None] * (np.arange(SAMPLES_PER_BIN) + 0.5) / SAMPLES_PER_BIN
_ADJACENT_BINS = np.flatnonzero(np.diff(_BIN_STARTS).round(9) == _BIN_WIDTHS[:-1].round(9))  # adjoin the next bin
_FULL_HISTORY_BINS = slice(HISTORY_WINDOWS[0][2], HISTORY_WINDOWS[0][2] + HISTORY_WINDOWS[1][2])
_MAX_NORMALIZED_MARGIN = 5


class TrajectoryFeatures:
    """Computes causal features of a `fleet` whose only column is the margin to the threshold, with no missing value.

    Attributes:
        margin: (rows,) That column.
        elapsed_time: (rows,) The time since the unit's first row.
    """

    def __init__(self, fleet: Fleet) -> None:
        self.fleet = fleet
        self.margin = fleet.readings[:, 0]
        self.elapsed_time = fleet.age - fleet.age[fleet.first_row][fleet.unit_index]
        # Unit i occupies [2i, 2i + 1] on a common axis, so that one interpolation serves all units.
        duration = self.elapsed_time[fleet.last_row].clip(min=1e-300)
        self._axis = 2 * fleet.unit_index + self.elapsed_time / duration[fleet.unit_index]

    def compute_features(self, rows: IntArray, signs: FloatArray | float = 1.0) -> NDArray[np.float32]:
        """Return the features (rows, TRAJECTORY_FEATURE_COUNT). `signs` is the sign of a healthy unit's margin."""
        signs = np.reshape(signs, (-1, 1))
        first_row = self.fleet.first_row[self.fleet.unit_index[rows]]
        row_in_unit = rows - first_row
        stride = 1 + row_in_unit // MAX_READING_COUNT  # subsamples a history longer than those of the pretraining
        latest_rows = np.maximum(rows[:, None] - stride[:, None] * np.arange(LATEST_READING_COUNT), first_row[:, None])
        levels, ranges = self._compute_bin_statistics(rows)
        levels = levels * signs
        scale = np.abs(levels[:, _FULL_HISTORY_BINS]).max(1, keepdims=True).clip(min=1e-300)
        levels, ranges, latest = (
            np.clip(values / scale, -_MAX_NORMALIZED_MARGIN, _MAX_NORMALIZED_MARGIN)
            for values in (levels, ranges, self.margin[latest_rows] * signs)
        )
        current_margin = levels[:, -1:].clip(min=0.01)
        lags = (1 - self.elapsed_time[latest_rows] / self.elapsed_time[rows, None])[:, 1:]
        rates = -np.diff(levels)[:, _ADJACENT_BINS] / _BIN_WIDTHS[_ADJACENT_BINS]
        level_mean = levels[:, _FULL_HISTORY_BINS].mean(1, keepdims=True)
        level_std = levels[:, _FULL_HISTORY_BINS].std(1, keepdims=True) + 1e-4
        roughness = np.sort(np.abs(np.diff(latest, 2)), 1)[:, [1, 3, 5]]
        # The offsets and factors bring each group to about zero mean and unit scale.
        groups = [
            2 * levels - 1,
            _apply_asinh((levels - levels[:, -1:]) / current_margin, 0.02),
            _apply_asinh((levels - level_mean) / level_std, 0.5) * 2,
            _apply_asinh(rates / current_margin, 0.05),
            latest - 0.5,
            _apply_asinh((latest[:, 1:] - latest[:, :1]) / current_margin, 0.02),
            _apply_asinh(np.diff(latest) / np.diff(lags, prepend=0).clip(min=1e-4) / current_margin, 0.05),
            _apply_log(lags),
            _apply_log(
                np.c_[ranges[:, _FULL_HISTORY_BINS], roughness, np.median(ranges, 1), level_std, current_margin]
            ),
            np.log(row_in_unit // stride + 1)[:, None] / 2 - 1.5,
            row_in_unit[:, None] == np.arange(1, 5),
        ]
        return np.concatenate(groups, 1, dtype=np.float32)

    def compute_recent_margin(self, rows: IntArray) -> FloatArray:
        """Return a robust mean of the margin over the last 1% of the history up to each of `rows`."""
        return self._compute_bin_statistics(rows)[0][:, -1]

    def _compute_bin_statistics(self, rows: IntArray) -> tuple[FloatArray, FloatArray]:
        """Return the trimmed mean and the trimmed range of the margin, each of shape (rows, bins)."""
        axis_start = 2 * self.fleet.unit_index[rows, None, None]
        used_rows = slice(self.fleet.first_row[self.fleet.unit_index[rows.min()]], rows.max() + 1)
        positions = axis_start + (self._axis[rows, None, None] - axis_start) * _SAMPLE_FRACTIONS
        samples = np.sort(np.interp(positions, self._axis[used_rows], self.margin[used_rows]))
        return (samples[..., 2] + samples[..., 3] + samples[..., 4]) / 3, samples[..., -2] - samples[..., 1]


def _apply_asinh(values: FloatArray, linear_range: float) -> FloatArray:
    return np.arcsinh(values.astype(np.float32) / linear_range) / 3


def _apply_log(values: FloatArray) -> FloatArray:
    return np.log(values.astype(np.float32) + 1e-4) / 3 + 1.3
