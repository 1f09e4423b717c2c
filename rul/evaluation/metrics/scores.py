"""Pointwise metrics of accuracy and calibration, as torchmetrics over a `Prediction`."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric, MetricCollection

from rul.core.array_types import FloatArray
from rul.core.prediction import NOMINAL_COVERAGE, QUANTILE_LEVELS, QUANTILE_WEIGHTS, Prediction

# Time constants of the PHM 2008 score, in cycles.
_PHM_LATE_SCALE = 10
_PHM_EARLY_SCALE = 13
_MAX_EXPONENT = 600  # exp overflows float64 above 709


class WeightedMean(Metric):
    """The weighted mean of one term for each prediction. The weights correct for censoring."""

    higher_is_better: bool | None = False
    full_state_update = False
    total: Tensor
    weight: Tensor

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for name in ("total", "weight"):
            self.add_state(name, torch.tensor(0.0, dtype=torch.float64), dist_reduce_fx="sum")

    def compute_terms(self, prediction: Prediction, truth: FloatArray) -> np.ndarray:
        """Return the term of each entry of `prediction`, in the shape of `truth`."""
        raise NotImplementedError

    def update(self, prediction: Prediction, truth: FloatArray, weights: FloatArray | None = None) -> None:
        weights = np.ones(truth.shape) if weights is None else weights
        self.total = self.total + float((self.compute_terms(prediction, truth.astype(float)) * weights).sum())
        self.weight = self.weight + float(weights.sum())  # not in place: the state may come from inference mode

    def compute(self) -> Tensor:
        return self.total / self.weight


class RMSE(WeightedMean):
    """Root mean squared error of the point prediction."""

    def compute_terms(self, prediction: Prediction, truth: FloatArray) -> FloatArray:
        return (prediction.point - truth) ** 2

    def compute(self) -> Tensor:
        return super().compute().sqrt()


class MAE(WeightedMean):
    """Mean absolute error of the point prediction."""

    def compute_terms(self, prediction: Prediction, truth: FloatArray) -> FloatArray:
        return np.abs(prediction.point - truth)


class SMAPE(WeightedMean):
    """Symmetric mean absolute percentage error of the point prediction, from 0 to 200."""

    def compute_terms(self, prediction: Prediction, truth: FloatArray) -> FloatArray:
        magnitude = (np.abs(prediction.point) + np.abs(truth)) / 2
        return 100 * np.abs(prediction.point - truth) / np.where(magnitude > 0, magnitude, 1)


class MeanPHMScore(WeightedMean):
    """The mean PHM 2008 score, which penalizes an overestimated life more than an underestimated one."""

    def compute_terms(self, prediction: Prediction, truth: FloatArray) -> FloatArray:
        error = prediction.point - truth
        return np.expm1(np.maximum(error / _PHM_LATE_SCALE, -error / _PHM_EARLY_SCALE).clip(max=_MAX_EXPONENT))


class TotalPHMScore(MeanPHMScore):
    """The sum of the PHM 2008 scores, as the C-MAPSS literature reports it."""

    def compute(self) -> Tensor:
        return self.total.clone()


class Coverage(WeightedMean):
    """The fraction of true values inside the 95% prediction interval."""

    higher_is_better = None

    def compute_terms(self, prediction: Prediction, truth: FloatArray) -> np.ndarray:
        lower, upper = prediction.compute_interval()
        truth = np.minimum(truth, prediction.cap).astype(upper.dtype)  # rounded as the bounds are
        return (lower <= truth) & (truth <= upper)


class IntervalWidth(WeightedMean):
    """The mean width of the 95% prediction interval."""

    def compute_terms(self, prediction: Prediction, truth: FloatArray) -> FloatArray:
        lower, upper = prediction.compute_interval()
        return upper - lower


class IntervalScore(WeightedMean):
    """The Winkler score: the width of the 95% prediction interval, plus a penalty for a truth outside it."""

    def compute_terms(self, prediction: Prediction, truth: FloatArray) -> FloatArray:
        lower, upper = prediction.compute_interval()
        return upper - lower + 2 / (1 - NOMINAL_COVERAGE) * np.abs(truth - truth.clip(lower, upper))


class CRPS(WeightedMean):
    """Continuous ranked probability score: twice the pinball loss, integrated over the quantile levels."""

    def compute_terms(self, prediction: Prediction, truth: FloatArray) -> FloatArray:
        errors = truth[..., None] - prediction.quantiles
        return 2 * (errors * (QUANTILE_LEVELS - (errors < 0))) @ QUANTILE_WEIGHTS


METRICS: dict[str, type[WeightedMean]] = {
    "rmse": RMSE,
    "mae": MAE,
    "smape": SMAPE,
    "score": TotalPHMScore,
    "mean_score": MeanPHMScore,
    "coverage": Coverage,
    "width": IntervalWidth,
    "interval_score": IntervalScore,
    "crps": CRPS,
}


def build_metric_collection(*names: str, sync_on_compute: bool = True, **options: Any) -> MetricCollection:
    """Return the metrics in `names`, by default all of `METRICS`. `options` go to `MetricCollection`.

    With `sync_on_compute`, `compute` pools the DDP ranks, so every rank must call it.
    """
    metrics: dict[str, Any] = {name: METRICS[name](sync_on_compute=sync_on_compute) for name in names or METRICS}
    return MetricCollection(metrics, compute_groups=False, **options)


def compute_scores(
    prediction: Prediction, truth: FloatArray, weights: FloatArray | None = None, *names: str
) -> dict[str, float]:
    """Return the metrics in `names`, by default all, and the `count` of nonzero `weights`. They are NaN if it is 0."""
    metrics = build_metric_collection(*names, sync_on_compute=False)
    metrics.update(prediction, truth, weights)
    count = truth.size if weights is None else int(np.count_nonzero(weights))
    values = metrics.compute()
    return {name: float(values[name]) if count else np.nan for name in names or METRICS} | {"count": count}
