"""Inference with extremely randomized trees that regress the log life on features of a unit's history."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from rul.core.array_types import FloatArray, IntArray
from rul.core.fleet import Fleet
from rul.core.prediction import Prediction
from rul.predictors.calibration.location_scale import LOG_LIFE_OFFSET, LocationScaleCalibrator, LogLifeEstimate
from rul.predictors.calibration.pipeline import calibrate_tree_estimate, summarize_tree_outputs
from rul.predictors.features.degradation import DegradationFeatureExtractor, FeatureMatrix

# The names of the two forests, as `chosen` in metrics.json and the model file have them.
SIBLINGS = "siblings"  # reads all sensors
TREND = "trend"  # reads only the signal that has a threshold

_MAX_LEAD_TIME = 3  # time scales
_LOG_LEAD_TIME_SPACING = 0.04  # resolves the narrowest distributions of the log life


@dataclass(frozen=True)
class SerializedTrees:
    """A forest for each fold. Nodes are in depth-first order, so a node's left child is the next node."""

    root_indices: Tensor  # (folds, trees)
    target_offset_indices: Tensor  # (trees,) the column of `FeatureMatrix.target_offsets` that each tree's target lacks
    split_feature_indices: Tensor  # (nodes,), negative in a leaf
    node_values: Tensor  # (nodes,) the split threshold, or the output of a leaf
    right_child_offsets: Tensor  # (nodes,)
    column_importance: dict[str, float]  # each column's fraction of the total gain

    def estimate_log_life(self, features: FeatureMatrix, fold: int | None) -> tuple[LogLifeEstimate, FloatArray]:
        """Return the uncalibrated estimate by one `fold` or by all, and its standard deviation between the folds."""
        roots = (self.root_indices if fold is None else self.root_indices[fold, None]).numpy()
        outputs = np.empty((roots.size, len(features.entry_age)), np.float32)
        _compile_traversal()(
            features.to_array(),
            roots.ravel(),
            self.split_feature_indices.numpy(),
            self.node_values.numpy(),
            self.right_child_offsets.numpy(),
            outputs,
        )
        log_lives = outputs.reshape(*roots.shape, -1) + features.target_offsets.T[self.target_offset_indices.numpy()]
        estimate = summarize_tree_outputs(
            log_lives, features.time_to_max_age, features.entry_age, features.baseline_fraction
        )
        return estimate, log_lives.mean(1).std(0)


@dataclass(frozen=True)
class ExtraTreesLifeModel:
    """The forests `SIBLINGS` and `TREND`, where they apply, with their features and calibrators."""

    feature_extractor: DegradationFeatureExtractor
    forests: dict[str, SerializedTrees]
    calibrator_states: dict[str, dict[str, Tensor]]

    @property
    def lead_times(self) -> FloatArray:
        """A grid that is evenly spaced on the scale of the log life, in the data's unit of time."""
        log_ratios = np.arange(0, np.log(_MAX_LEAD_TIME / LOG_LIFE_OFFSET), _LOG_LEAD_TIME_SPACING)
        return self.feature_extractor.time_scale * LOG_LIFE_OFFSET * np.expm1(log_ratios)

    def predict(
        self, fleet: Fleet, rows: IntArray, fold: int | None, names: list[str]
    ) -> Iterator[tuple[str, Prediction]]:
        """Yield each forest in `names` with its prediction at `rows` of `fleet`, by one `fold` or by all."""
        features = self.feature_extractor.extract_features(fleet, rows)
        for name in names:
            estimate, fold_std = self.forests[name].estimate_log_life(features, fold)
            calibrator = LocationScaleCalibrator(None)
            calibrator.load_state_dict(self.calibrator_states[name])
            yield name, calibrate_tree_estimate(calibrator, estimate, fold_std, self.feature_extractor.time_scale)


@cache
def _compile_traversal() -> Callable[..., None]:
    from numba import float32, int32

    from rul.core.compilation import load_or_compile

    signature = (float32[:, ::1], int32[::1], int32[::1], float32[::1], int32[::1], float32[:, ::1])
    return load_or_compile(_traverse_trees, signature)


def _traverse_trees(
    inputs: FloatArray,
    roots: NDArray[np.int32],
    split_features: NDArray[np.int32],
    node_values: FloatArray,
    right_child_offsets: NDArray[np.int32],
    outputs: FloatArray,
) -> None:
    for tree in range(len(roots)):
        for row in range(len(inputs)):
            node = roots[tree]
            while split_features[node] >= 0:
                node += 1 if inputs[row, split_features[node]] <= node_values[node] else right_child_offsets[node]
            outputs[tree, row] = node_values[node]
