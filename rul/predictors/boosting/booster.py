"""The fitted discrete-time hazard model.

logit P(failure in a time bin | survival to the bin) = Weibull logit + slope * trees(features, bin) + shift
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from joblib import cpu_count
from numpy.typing import NDArray

from rul.core.array_types import FloatArray, IntArray
from rul.core.fleet import Fleet
from rul.core.locks import get_lock
from rul.core.survival.weibull_regression import WeibullRegression
from rul.predictors.features.signal_changes import ChangeFeatureExtractor

if TYPE_CHECKING:
    import lightgbm

Item = TypeVar("Item")
Result = TypeVar("Result")

# Clips the Weibull hazard of one bin, so that the trees can overrule a nearly certain baseline.
_BASELINE_HAZARD_RANGE = (1e-7, 2.0)


@dataclass(frozen=True)
class DiscreteHazardBooster:
    """A LightGBM booster for each cross-validation fold. A new unit gets the mean of their outputs.

    Attributes:
        feature_extractor: Computes the features of a history.
        bin_edges: The lead times that bound the time bins, from 0.
        boosters: The booster of each fold, in LightGBM's text format.
        tree_counts: The number of trees that each time bin uses.
        slopes: The factor of the trees' output in each time bin, fitted on held-out units.
        shifts: The logit offset of each time bin, fitted with `slopes`.
    """

    feature_extractor: ChangeFeatureExtractor
    bin_edges: list[float]
    boosters: list[str]
    tree_counts: list[int]
    slopes: list[float]
    shifts: list[float]

    @cached_property
    def _loaded_boosters(self) -> list["lightgbm.Booster"]:
        import lightgbm  # slow to import

        return [lightgbm.Booster(model_str=text) for text in self.boosters]

    @cached_property
    def column_importance(self) -> dict[str, float]:
        """Each input column's fraction of the total split gain."""
        gains = np.sum([booster.feature_importance("gain") for booster in self._loaded_boosters], 0)
        return compute_column_importance(self.feature_extractor.source_columns, gains)

    def predict_cumulative_hazard(
        self, baseline: WeibullRegression, fleet: Fleet, rows: IntArray, fold: int | None
    ) -> tuple[FloatArray, FloatArray]:
        """Predict from `rows` of `fleet`.

        Args:
            baseline: The regression that gives the Weibull logits.
            fleet: The histories.
            rows: The prediction origins.
            fold: The index of the booster to use, or None to average all of them.

        Returns:
            The cumulative hazard (rows, bin_edges), and the standard deviation (rows,) of the logits across folds.
        """
        bin_edges = np.array(self.bin_edges)
        boosters = self._loaded_boosters if fold is None else [self._loaded_boosters[fold]]
        features = self.feature_extractor(fleet, rows)
        baseline_logits = compute_failure_logits(baseline.compute_cumulative_hazard(fleet, rows, bin_edges))

        def predict_corrections(booster: "lightgbm.Booster") -> list[FloatArray]:
            corrections = []
            with get_lock(booster):  # LightGBM stores `num_iteration` in the booster for the duration of a call
                for time_bin, tree_count in enumerate(self.tree_counts):
                    inputs = build_tree_inputs(features, bin_edges, time_bin, baseline_logits[:, time_bin])
                    correction = booster.predict(inputs, num_iteration=tree_count, raw_score=True, num_threads=1)
                    corrections.append(np.asarray(correction))
            return corrections

        # (folds, bins, rows)
        corrections = np.array(map_in_threads(predict_corrections, boosters)) * np.c_[self.slopes]
        bin_hazard = np.logaddexp(0, baseline_logits + corrections.mean(0).T + self.shifts)
        return np.c_[np.zeros(len(rows)), bin_hazard.cumsum(1)], corrections.std(0).mean(0)


def compute_column_importance(source_columns: list[str], gains: FloatArray) -> dict[str, float]:
    """Return each column's fraction of `gains`. `source_columns` names the column, or "", of the leading features."""
    names, name_index = np.unique(source_columns, return_inverse=True)
    fractions = np.bincount(name_index, gains[: len(source_columns)]) / (gains.sum() or 1)
    return {name: fraction for name, fraction in zip(names.tolist(), fractions.tolist(), strict=True) if name}


def compute_failure_logits(cumulative_hazard: FloatArray) -> FloatArray:
    """Return the logit of the conditional probability of failure between adjacent values of `cumulative_hazard`."""
    return np.log(np.expm1(np.diff(cumulative_hazard).clip(*_BASELINE_HAZARD_RANGE)))


def build_tree_inputs(
    features: FloatArray, bin_edges: FloatArray, time_bin: IntArray | int, baseline_logits: FloatArray
) -> NDArray[np.float32]:
    """Return `features` followed by `time_bin`, the time under observation and `baseline_logits`.

    The age and the time under observation are those in the middle of the bin. The age at the origin is omitted:
    the oldest units occur only with short lead times, and trees would generalize that to long ones.
    """
    age = features[:, 0] + (bin_edges[time_bin] + bin_edges[time_bin + 1]) / 2
    bin_columns = np.broadcast_arrays(time_bin, age - features[:, 1], baseline_logits)
    return np.concatenate([age[:, None], features[:, 1:], np.transpose(bin_columns)], 1, dtype=np.float32)


def map_in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply `function` to `items` in parallel. One thread per item keeps the result independent of the core count."""
    with ThreadPoolExecutor(cpu_count(), initializer=_disable_lightgbm_logging) as pool:
        return list(pool.map(function, items))


def _disable_lightgbm_logging() -> None:
    """LightGBM's verbosity is thread-local, and is set only by constructing an object with that parameter."""
    import lightgbm

    lightgbm.Dataset(np.zeros((1, 1)), params={"verbose": -1}).construct()
