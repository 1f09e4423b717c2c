"""`Prediction`, the output of every model: probability distributions stored as quantiles on a fixed grid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from rul.core.array_types import FloatArray

_STANDARD_NORMAL = NormalDist()
NOMINAL_COVERAGE = 0.95  # of the reported prediction interval
# The grid is uniform in z, so that it resolves the tails as well as the center. The interval's bounds are on it.
QUANTILE_Z_SCORES = np.arange(-14, 15) * _STANDARD_NORMAL.inv_cdf((1 + NOMINAL_COVERAGE) / 2) / 8
QUANTILE_LEVELS = np.array([_STANDARD_NORMAL.cdf(z_score) for z_score in QUANTILE_Z_SCORES])
LOWER_INDEX = 6  # of the 2.5% quantile
MEDIAN_INDEX = 14
UPPER_INDEX = 22  # of the 97.5% quantile
# Quadrature weights: the expectation of f(X) is f(quantiles) @ QUANTILE_WEIGHTS.
QUANTILE_WEIGHTS = np.exp(-(QUANTILE_Z_SCORES**2) / 2) / np.exp(-(QUANTILE_Z_SCORES**2) / 2).sum()


@dataclass(frozen=True, eq=False)
class Prediction:
    """An array of distributions, each of a remaining life or of a future value of a signal.

    Attributes:
        point: The point estimates, of any shape (...).
        quantiles: The quantiles at `QUANTILE_LEVELS`, of shape (..., levels).
        cap: The largest value that the model resolves. A value equal to `cap` means "`cap` or more".
        model_sd: The epistemic standard deviation (...), which more training data would reduce, if it is estimated.
    """

    point: FloatArray
    quantiles: FloatArray
    cap: float = np.inf
    model_sd: FloatArray | None = None

    @classmethod
    def from_samples(cls, samples: FloatArray, cap: float = np.inf) -> Self:
        """Summarize `samples` (..., samples), clipped at `cap`. The point estimate is the median."""
        quantiles = np.moveaxis(np.quantile(np.minimum(samples, cap), QUANTILE_LEVELS, axis=-1), 0, -1)
        return cls(quantiles[..., MEDIAN_INDEX], quantiles, cap)

    @classmethod
    def concatenate(cls, predictions: Sequence[Self]) -> Self:
        """Join `predictions` with the same cap along the first axis."""
        point = np.concatenate([prediction.point for prediction in predictions])
        quantiles = np.concatenate([prediction.quantiles for prediction in predictions])
        model_sds = [prediction.model_sd for prediction in predictions if prediction.model_sd is not None]
        return cls(point, quantiles, predictions[0].cap, np.concatenate(model_sds) if model_sds else None)

    def __getitem__(self, index: Any) -> Self:
        model_sd = None if self.model_sd is None else self.model_sd[index]
        return replace(self, point=self.point[index], quantiles=self.quantiles[index], model_sd=model_sd)

    @property
    def sd(self) -> FloatArray:
        """The total standard deviation."""
        mean = self.quantiles @ QUANTILE_WEIGHTS
        return np.sqrt((self.quantiles - mean[..., None]) ** 2 @ QUANTILE_WEIGHTS)

    @property
    def noise_sd(self) -> FloatArray:
        """The aleatoric standard deviation, which is due to the variability of the units and their sensors."""
        model_sd = 0.0 if self.model_sd is None else self.model_sd
        return np.sqrt((self.sd**2 - model_sd**2).clip(min=0))

    def compute_quantile(self, level: float) -> FloatArray:
        """Return the quantile at the probability `level`, interpolated in z and clamped to the ends of the grid."""
        fractional_index = _locate_z_score(_STANDARD_NORMAL.inv_cdf(level)).round(9)
        below = self.quantiles[..., int(np.floor(fractional_index))]
        above = self.quantiles[..., int(np.ceil(fractional_index))]
        return below + float(fractional_index % 1) * (above - below)

    def compute_interval(self, level: float = NOMINAL_COVERAGE) -> tuple[FloatArray, FloatArray]:
        """Return the bounds of the central prediction interval with the nominal coverage `level`."""
        return self.compute_quantile((1 - level) / 2), self.compute_quantile((1 + level) / 2)

    def compute_cdf(self, value: ArrayLike) -> FloatArray:
        """Return P(X <= `value`), which for a remaining life is the probability of failure within `value`.

        `value` is broadcast to the shape of `point`. At or above `cap`, the result is only a lower bound.
        """
        bound = np.broadcast_to(value, self.point.shape)[..., None]
        count_below = ((self.quantiles <= bound) & (self.quantiles < self.cap)).sum(-1, keepdims=True)
        upper_index = count_below.clip(1, len(QUANTILE_LEVELS) - 1)
        below = np.take_along_axis(self.quantiles, upper_index - 1, -1)
        above = np.take_along_axis(self.quantiles, upper_index, -1)
        weight = np.divide(bound - below, above - below, out=np.zeros(bound.shape), where=above > below).clip(0, 1)
        lower_level = QUANTILE_LEVELS[upper_index - 1]
        interpolated = lower_level + weight * (QUANTILE_LEVELS[upper_index] - lower_level)
        return np.select([count_below == 0, count_below == len(QUANTILE_LEVELS)], [0.0, 1.0], interpolated)[..., 0]

    def apply_cap(self, cap: float | None) -> Self:
        """Return the prediction clipped at `cap`, unless that is None or above the current cap."""
        if cap is None or cap >= self.cap:
            return self
        return replace(self, point=self.point.clip(max=cap), quantiles=self.quantiles.clip(max=cap), cap=cap)

    def truncate_lower_tail(self, probability: FloatArray) -> "Prediction":
        """Return each distribution conditioned on exceeding its own quantile at `probability` (rows,)."""
        from scipy.special import ndtri

        levels = probability[:, None] + QUANTILE_LEVELS * (1 - probability[:, None])
        fractional_index = _locate_z_score(ndtri(levels)).round(6)
        below = np.take_along_axis(self.quantiles, np.floor(fractional_index).astype(int), 1)
        above = np.take_along_axis(self.quantiles, np.ceil(fractional_index).astype(int), 1)
        quantiles = (below + fractional_index % 1 * (above - below)).astype(below.dtype)
        point = self.point + (quantiles - self.quantiles)[:, MEDIAN_INDEX]
        return Prediction(point, quantiles, self.cap, self.model_sd)

    def mix_with_zero(self, probability: FloatArray) -> "Prediction":
        """Return the mixture of each distribution with a point mass at zero that has this `probability` (rows,)."""
        quantiles = self.quantiles.copy()
        quantiles[probability >= 1] = 0
        for row in np.flatnonzero((probability > 0) & (probability < 1)):
            levels = (QUANTILE_LEVELS - probability[row]) / (1 - probability[row])
            quantiles[row] = np.interp(levels, QUANTILE_LEVELS, quantiles[row], left=0)
        point = self.point.copy()
        point[probability > 0] = quantiles[probability > 0, MEDIAN_INDEX]
        model_sd = None if self.model_sd is None else np.where(probability >= 1, 0, self.model_sd)
        return Prediction(point, quantiles, self.cap, model_sd)

    def subtract_elapsed_time(self, elapsed_time: FloatArray) -> "Prediction":
        """Return the remaining lives less `elapsed_time` (rows,), clipped at 0.

        A value at the cap is only a lower bound, so it becomes NaN where time has elapsed.
        """
        values = np.c_[self.point, self.quantiles]
        is_unknown = (values >= self.cap) & (elapsed_time[:, None] > 0)
        remaining = np.where(is_unknown, np.nan, values - elapsed_time[:, None]).clip(min=0).astype(values.dtype)
        return Prediction(remaining[:, 0], remaining[:, 1:], self.cap, self.model_sd)


def _locate_z_score(z_score: FloatArray | float) -> FloatArray:
    """Return the fractional index of `z_score` in the quantile grid."""
    return np.asarray(np.interp(z_score, QUANTILE_Z_SCORES, np.arange(len(QUANTILE_Z_SCORES))))
