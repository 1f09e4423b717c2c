"""Distributions of the remaining life as cumulative hazard curves.

Unlike a quantile grid, a curve resolves rare failures, such as a 0.5% probability of failure within a week.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from rul.core.array_types import FloatArray, IntArray
from rul.core.prediction import MEDIAN_INDEX, QUANTILE_LEVELS, Prediction
from rul.core.survival.weibull import QUANTILE_CUMULATIVE_HAZARDS

MAX_CUMULATIVE_HAZARD = 30.0  # a survival probability of 1e-13
_DENSE_POINTS_PER_OCTAVE = 6
_DENSE_RANGE_FACTOR = 1.5  # the dense part of the lead time grid ends at this multiple of the maximum age
_MAX_LOG_TREND = 3.0  # of the hazard within half a bin; a steeper trend comes from a clipped neighbor
_TAIL_FACTORS = 2 ** (np.arange(1, 15) / 2)  # the sparse part: seven octaves at two points each


@dataclass(frozen=True, eq=False)
class HazardPrediction(Prediction):
    """A `Prediction` with a piecewise-constant hazard rate, whose CDF is exact beyond the quantile grid.

    Attributes:
        lead_times: (lead_times,) Increasing times from the prediction origin, beginning at 0.
        cumulative_hazard: (rows, lead_times) The cumulative hazard from the origin to each lead time.
    """

    lead_times: FloatArray = field(kw_only=True)
    cumulative_hazard: FloatArray = field(kw_only=True)

    @classmethod
    def from_cumulative_hazard(
        cls, lead_times: FloatArray, cumulative_hazard: FloatArray, log_hazard_std: FloatArray
    ) -> Self:
        """Invert `cumulative_hazard` (rows, lead_times) at the quantile grid.

        `log_hazard_std` (rows,) is the epistemic standard deviation of the log hazard. It becomes `model_sd`: half
        the distance between the medians of the curves that are one standard deviation higher and lower.
        """
        cumulative_hazard = np.maximum.accumulate(cumulative_hazard.clip(0, MAX_CUMULATIVE_HAZARD), 1)
        cumulative_hazard = cumulative_hazard.astype(np.float32)
        targets = np.c_[
            np.broadcast_to(QUANTILE_CUMULATIVE_HAZARDS, (len(log_hazard_std), len(QUANTILE_CUMULATIVE_HAZARDS))),
            np.log(2) * np.exp(log_hazard_std.clip(max=MAX_CUMULATIVE_HAZARD)[:, None] * [-1, 1]),
        ]
        upper_index = search_sorted_rows(cumulative_hazard, targets).clip(1, len(lead_times) - 1)
        below = np.take_along_axis(cumulative_hazard, upper_index - 1, 1)
        above = np.take_along_axis(cumulative_hazard, upper_index, 1)
        weight = ((targets - below) / (above - below).clip(min=1e-30)).clip(0, 1)
        start_time = lead_times[upper_index - 1]
        lives = (start_time + weight * (lead_times[upper_index] - start_time)).astype(np.float32)
        prediction = cls(
            lives[:, MEDIAN_INDEX], lives[:, :-2], lead_times=lead_times, cumulative_hazard=cumulative_hazard
        )
        model_sd = np.minimum((lives[:, -1] - lives[:, -2]) / 2, prediction.sd)
        return replace(prediction, model_sd=model_sd.astype(np.float32))

    @classmethod
    def concatenate(cls, predictions: Sequence[Self]) -> Self:
        """Join `predictions` with the same lead times along the first axis."""
        return cls(
            **vars(Prediction.concatenate(predictions)),
            lead_times=predictions[0].lead_times,
            cumulative_hazard=np.concatenate([prediction.cumulative_hazard for prediction in predictions]),
        )

    def __getitem__(self, index: Any) -> Self:
        return replace(super().__getitem__(index), cumulative_hazard=self.cumulative_hazard[index])

    def compute_cdf(self, value: ArrayLike) -> FloatArray:
        """Return the probability of failure within the lead time `value`, from the cumulative hazard."""
        lead_time = np.broadcast_to(value, self.point.shape)[..., None]
        upper_index = np.searchsorted(self.lead_times, lead_time).clip(1, len(self.lead_times) - 1)
        below = np.take_along_axis(self.cumulative_hazard, upper_index - 1, -1)
        above = np.take_along_axis(self.cumulative_hazard, upper_index, -1)
        start_time = self.lead_times[upper_index - 1]
        weight = ((lead_time - start_time) / (self.lead_times[upper_index] - start_time)).clip(0, 1)
        return -np.expm1(-(below + weight * (above - below)))[..., 0]


def search_sorted_rows(sorted_rows: FloatArray, targets: FloatArray) -> IntArray:
    """Return `np.searchsorted` of each row of `targets` in the same row of `sorted_rows`, by a joint bisection."""
    row_count, size = sorted_rows.shape
    values = sorted_rows.ravel()
    row_starts = np.arange(row_count)[:, None] * size
    indices = row_starts + np.zeros(targets.shape, int)
    while size > 1:
        half = size // 2
        indices += half * (values[half:].take(indices) < targets)
        size -= half
    return indices - row_starts + (values.take(indices) < targets)


def build_lead_time_grid(time_step: float, max_age: float, extra_times: ArrayLike = ()) -> FloatArray:
    """Return sorted lead times: 0, a geometric grid from `time_step` / 2 to 192 * `max_age`, and `extra_times`."""
    dense_end = _DENSE_RANGE_FACTOR * max_age
    dense_count = int(_DENSE_POINTS_PER_OCTAVE * np.log2(2 * dense_end / time_step)) + 2
    dense_times = np.geomspace(time_step / 2, dense_end, dense_count)
    return np.unique(np.r_[0, dense_times, dense_end * _TAIL_FACTORS, extra_times])


def interpolate_cumulative_hazard(prediction: Prediction, lead_times: FloatArray) -> FloatArray:
    """Return the cumulative hazard (rows, lead_times) that the quantiles of an uncapped `prediction` imply."""
    survival_levels = 1 - QUANTILE_LEVELS
    survival = np.array([np.interp(lead_times, quantiles, survival_levels, 1, 0) for quantiles in prediction.quantiles])
    return -np.log(survival.clip(min=np.exp(-MAX_CUMULATIVE_HAZARD)))


def interpolate_bin_hazards(
    hazard_at_edges: FloatArray, bin_edges: FloatArray, baseline: FloatArray, lead_times: FloatArray
) -> FloatArray:
    """Return curves (rows, lead_times) through `hazard_at_edges`, with a hazard proportional to `baseline` in each bin.

    `baseline` (rows, lead_times) is a cumulative hazard, and `lead_times` includes `bin_edges`.
    """
    time_bin = _find_time_bins(bin_edges, lead_times)
    baseline_at_edges = baseline[:, np.searchsorted(lead_times, bin_edges)]
    fraction = (baseline - baseline_at_edges[:, time_bin]) / np.diff(baseline_at_edges).clip(min=1e-30)[:, time_bin]
    return hazard_at_edges[:, time_bin] + fraction.clip(0, 1) * np.diff(hazard_at_edges)[:, time_bin]


def add_bin_trends(
    baseline: FloatArray, hazard_at_edges: FloatArray, bin_edges: FloatArray, lead_times: FloatArray
) -> FloatArray:
    """Return `baseline` with a log-linear trend in each bin: that of the adjacent bins' hazard ratios to it.

    The arguments are those of `interpolate_bin_hazards`. Readings that raise the hazard from one bin to the next then
    also raise it within a bin.
    """
    if len(bin_edges) <= 2:
        return baseline
    baseline_by_bin = np.diff(baseline[:, np.searchsorted(lead_times, bin_edges)])
    log_ratios = np.log(np.diff(hazard_at_edges).clip(min=1e-30) / baseline_by_bin.clip(min=1e-30))
    bin_centers = (bin_edges[1:] + bin_edges[:-1]) / 2
    time_bin = _find_time_bins(bin_edges, lead_times)
    time_from_center = lead_times - np.diff(lead_times, prepend=0) / 2 - bin_centers[time_bin]
    log_trends = np.gradient(log_ratios, bin_centers, axis=1)[:, time_bin] * time_from_center
    return (np.diff(baseline, prepend=0) * np.exp(log_trends.clip(-_MAX_LOG_TREND, _MAX_LOG_TREND))).cumsum(1)


def splice_cumulative_hazards(
    head: FloatArray, tail: FloatArray, lead_times: FloatArray, splice_time: FloatArray | float
) -> FloatArray:
    """Return curves (rows, lead_times) with the increments of `head` up to `splice_time`, and of `tail` after it."""
    is_head = lead_times <= np.reshape(splice_time, (-1, 1))
    return np.where(is_head, np.diff(head, prepend=0), np.diff(tail, prepend=0)).cumsum(1)


def _find_time_bins(bin_edges: FloatArray, lead_times: FloatArray) -> IntArray:
    return (np.searchsorted(bin_edges, lead_times) - 1).clip(0, len(bin_edges) - 2)
