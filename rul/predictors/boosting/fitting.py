"""Fitting a `DiscreteHazardBooster`, with early stopping and recalibration by cross-validation over units."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import lightgbm
import numpy as np
from scipy.ndimage import convolve1d
from scipy.optimize import minimize
from scipy.special import expit

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.fleet import Fleet
from rul.core.survival.weibull_regression import WeibullRegression
from rul.predictors.boosting.booster import (
    DiscreteHazardBooster,
    build_tree_inputs,
    compute_failure_logits,
    map_in_threads,
)
from rul.predictors.boosting.calendar_offset import compute_calendar_offset
from rul.predictors.boosting.examples import HazardExamples, build_time_bin_edges
from rul.predictors.features.signal_changes import ChangeFeatureExtractor

LIGHTGBM_PARAMETERS = {
    "objective": "binary",
    "learning_rate": 0.08,
    "lambda_l2": 30,
    "min_sum_hessian_in_leaf": 1,
    "metric": "binary_logloss",
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}
_EXTRA_TREES_LEARNING_RATE = 0.11
_SPLIT_FEATURE_FRACTION = 0.5  # of the inputs; each split chooses among a random sample of this size
# A tree samples at least this many inputs. Among few, a sample would seldom hold both parts of an interaction.
_MIN_TREE_FEATURE_COUNT = 16
_MAX_FEATURE_CELL_COUNT = 25_000_000  # examples times features; bounds the memory
_TREES_PER_CHECK = 10  # between two evaluations of the held-out loss
# Boosting stops when so many checks have reduced the loss of every time bin by less than this fraction.
_EARLY_STOPPING_CHECK_COUNT = 2
_MIN_RELATIVE_IMPROVEMENT = 0.008
_BIN_SMOOTHING_KERNEL = [0.3, 1, 0.3]  # pools the losses of adjacent time bins to choose a tree count
_RECALIBRATION_PRIOR_STD = 0.25  # of each slope around 1 and each shift around 0
# Time bins beyond this fraction of the longest lead time are down-weighted, or their noise would dominate the splits.
_FULL_WEIGHT_LEAD_FRACTION = 0.1
_WEIGHT_DECAY_EXPONENT = 1.3


@dataclass(frozen=True)
class BoostingConfig:
    """The hyperparameters of the booster.

    Attributes:
        max_tree_count: The limit on the trees of one fold.
        leaf_count: The limit on the leaves of one tree.
        max_example_count: The limit on the sampled examples.
        seed: The seed of the sampling and of LightGBM.
    """

    max_tree_count: int
    leaf_count: int
    max_example_count: int
    seed: int

    def fit_booster(
        self, fleet: Fleet, held_out: BoolArray, baselines: Sequence[WeibullRegression], fixed_bin_edge: float
    ) -> DiscreteHazardBooster:
        """Fit a booster for each fold.

        Args:
            fleet: The training units.
            held_out: (folds, units) Whether each unit is held out of each fold.
            baselines: The regression of each fold, fitted without its held-out units.
            fixed_bin_edge: A lead time that must be an edge of the time bins, such as the prediction horizon.
        """
        extractor = ChangeFeatureExtractor.from_fleet(fleet)
        bin_edges = build_time_bin_edges(fleet, fixed_bin_edge)
        max_count = min(self.max_example_count, _MAX_FEATURE_CELL_COUNT // len(extractor.source_columns))
        examples = HazardExamples.sample(fleet, bin_edges, max_count, np.random.default_rng(self.seed))
        features = extractor(examples.fleet, examples.rows, examples.start_rows)
        bin_bounds = np.c_[bin_edges[examples.time_bin], bin_edges[examples.time_bin + 1]]
        full_weight_time = max(_FULL_WEIGHT_LEAD_FRACTION * bin_edges[-1], fixed_bin_edge)
        lead_time_weight = (full_weight_time / bin_bounds[:, 1]).clip(max=1) ** _WEIGHT_DECAY_EXPONENT
        exposure = examples.observed_fraction * examples.fleet.unit_counts[examples.fleet.unit_index[examples.rows]]
        weight = exposure * lead_time_weight
        is_held_out = held_out[:, examples.fleet.unit_index[examples.rows]]  # (folds, examples)
        calendar_offset = compute_calendar_offset(fleet, baselines[0].baseline_distribution, examples, bin_bounds)

        def build_fold(fold_index: int) -> _Fold:
            hazard = baselines[fold_index].compute_cumulative_hazard(examples.fleet, examples.rows, bin_bounds)
            baseline_logits = compute_failure_logits(hazard)[:, 0]
            inputs = build_tree_inputs(features, bin_edges, examples.time_bin, baseline_logits)
            initial_logits = baseline_logits + examples.sampling_logit_offset
            is_training = ~is_held_out[fold_index]
            parameters = self._build_parameters(fold_index, inputs.shape[1])
            training_set = lightgbm.Dataset(
                inputs[is_training],
                examples.failed[is_training],
                weight=weight[is_training],
                init_score=(initial_logits + calendar_offset)[is_training],
                categorical_feature=extractor.categorical_indices,
                params=parameters,
            )
            return _Fold(lightgbm.Booster(parameters, training_set), inputs[~is_training], initial_logits[~is_training])

        folds = map_in_threads(build_fold, range(len(baselines)))

        # From here on, arrays hold the held-out examples of all folds, fold after fold.
        example_indices = np.nonzero(is_held_out)[1]
        initial_logits = np.concatenate([fold.initial_logits for fold in folds])
        offset_logits = initial_logits + calendar_offset[example_indices]
        failed = examples.failed[example_indices]
        time_bin = examples.time_bin[example_indices]
        bin_count = len(bin_edges) - 1

        def compute_bin_losses(correction: FloatArray) -> FloatArray:
            losses = _compute_log_loss(offset_logits + correction, failed) * weight[example_indices]
            return np.bincount(time_bin, losses, bin_count).astype(float)

        tree_counts, correction = self._train_folds(folds, time_bin, compute_bin_losses)
        evidence_weight = exposure[example_indices] * _compute_repeat_weights(fleet, time_bin, failed)
        slopes, shifts = _fit_recalibration(initial_logits, correction, time_bin, failed, evidence_weight, bin_count)
        boosters = [fold.booster.model_to_string(max(tree_counts)) for fold in folds]
        return DiscreteHazardBooster(extractor, bin_edges.tolist(), boosters, tree_counts, slopes, shifts)

    def _build_parameters(self, fold_index: int, input_count: int) -> dict[str, object]:
        """Odd folds use random split thresholds, which have less variance when failures are few, but more bias."""
        uses_extra_trees = fold_index % 2 == 1
        tree_fraction = float(np.clip(_MIN_TREE_FEATURE_COUNT / input_count, _SPLIT_FEATURE_FRACTION, 1))
        parameters = LIGHTGBM_PARAMETERS | {
            "feature_fraction": tree_fraction,
            "feature_fraction_bynode": _SPLIT_FEATURE_FRACTION / tree_fraction,
            "num_leaves": self.leaf_count,
            "seed": (self.seed + fold_index) % 2**31,
            "extra_trees": uses_extra_trees,
        }
        if uses_extra_trees:
            parameters["learning_rate"] = _EXTRA_TREES_LEARNING_RATE
        return parameters

    def _train_folds(
        self,
        folds: Sequence["_Fold"],
        time_bin: IntArray,
        compute_bin_losses: Callable[[FloatArray], FloatArray],
    ) -> tuple[list[int], FloatArray]:
        """Boost all folds in lockstep. Return each time bin's best tree count, and the held-out corrections at it.

        Short lead times need many trees, with which long lead times would overfit.
        """
        corrections = [np.zeros(len(time_bin))]
        loss_history: list[FloatArray] = []
        while len(loss_history) * _TREES_PER_CHECK < self.max_tree_count:
            corrections.append(corrections[-1] + np.concatenate(map_in_threads(_Fold.add_trees, folds)))
            loss_history.append(compute_bin_losses(corrections[-1]))
            best_losses = np.minimum.accumulate(loss_history)
            if len(best_losses) > _EARLY_STOPPING_CHECK_COUNT:
                required_losses = (1 - _MIN_RELATIVE_IMPROVEMENT) * best_losses[-1 - _EARLY_STOPPING_CHECK_COUNT]
                if (best_losses[-1] >= required_losses).all():
                    break
        check_counts = convolve1d(loss_history, _BIN_SMOOTHING_KERNEL, 1, mode="constant").argmin(0) + 1
        best_correction = np.array(corrections)[check_counts[time_bin], np.arange(len(time_bin))]
        return (check_counts * _TREES_PER_CHECK).tolist(), best_correction


@dataclass(frozen=True)
class _Fold:
    booster: lightgbm.Booster
    held_out_inputs: FloatArray  # (examples, inputs)
    initial_logits: FloatArray  # (examples,) of the held-out examples, before any tree

    def add_trees(self) -> FloatArray:
        """Add `_TREES_PER_CHECK` trees, and return their contribution to the held-out logits."""
        start_iteration = self.booster.current_iteration()
        for _ in range(_TREES_PER_CHECK):
            self.booster.update()
        if self.booster.current_iteration() == start_iteration or not len(self.initial_logits):
            return np.zeros(len(self.initial_logits))
        return np.asarray(self.booster.predict(self.held_out_inputs, start_iteration, raw_score=True, num_threads=1))


def _compute_repeat_weights(fleet: Fleet, time_bin: IntArray, failed: BoolArray) -> FloatArray:
    """Return weights with which a failure counts at most once per time bin, however many origins precede it."""
    return (fleet.failed.sum() / np.bincount(time_bin, failed).clip(min=1)).clip(max=1)[time_bin]


def _compute_log_loss(logits: FloatArray, failed: BoolArray) -> FloatArray:
    return np.logaddexp(0, logits) - logits * failed


def _fit_recalibration(
    initial_logits: FloatArray,
    correction: FloatArray,
    time_bin: IntArray,
    failed: BoolArray,
    weight: FloatArray,
    bin_count: int,
) -> list[list[float]]:
    """Return the slopes of `correction` and the shifts of all time bins, by penalized logistic regression."""
    prior_mean = np.repeat([1.0, 0], bin_count)

    def compute_loss(parameters: FloatArray) -> tuple[float, FloatArray]:
        logits = initial_logits + parameters[time_bin] * correction + parameters[bin_count + time_bin]
        residual = weight * (expit(logits) - failed)
        prior_z = (parameters - prior_mean) / _RECALIBRATION_PRIOR_STD
        gradient = np.r_[
            np.bincount(time_bin, residual * correction, bin_count), np.bincount(time_bin, residual, bin_count)
        ]
        loss = _compute_log_loss(logits, failed) @ weight + prior_z @ prior_z / 2
        return loss, gradient + prior_z / _RECALIBRATION_PRIOR_STD

    return minimize(compute_loss, prior_mean, jac=True, method="L-BFGS-B").x.reshape(2, bin_count).tolist()
