"""Fitting of the extremely randomized trees that regress the log life, on failed and censored units."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from sklearn.tree import ExtraTreeRegressor

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.fleet import Fleet
from rul.datamodules.augmentation import MAX_LATE_ENTRY_FRACTION
from rul.predictors.boosting.booster import compute_column_importance, map_in_threads
from rul.predictors.calibration.location_scale import LOG_LIFE_OFFSET, LocationScaleCalibrator, LogLifeEstimate
from rul.predictors.calibration.pipeline import EXTRA_TREES_SMALL_SAMPLE_FACTOR
from rul.predictors.features.degradation import DegradationFeatureExtractor, FeatureMatrix, to_clipped_log_life
from rul.predictors.life.base import iter_unit_chunks
from rul.predictors.life.extra_trees import SIBLINGS, TREND, ExtraTreesLifeModel, SerializedTrees

_TREES_PER_FOLD = 24
_IMPUTATION_TREE_COUNT = 8  # of the preliminary forests that impute censored lives
_MIN_LEAF_SIZE = 3
_MAX_SPLIT_FEATURE_COUNT = 40  # or two fifths of the features, if that is less

# These bound the time of the fit.
_MAX_UNIT_COUNT = 500
_RARE_FAILURE_COUNT = 100  # with fewer failures, all are kept in the sample of units
_MAX_RECORDED_EXAMPLE_COUNT = 4000
_MAX_EXAMPLES_PER_TIME_SCALE = 40

# The fleet is augmented with copies that enter late, and with copies that run slower or faster.
_RECORDED, _LATE_ENTRY, _TIME_WARPED = range(3)
_SAMPLE_WEIGHTS = np.array([1, 0.3, 0.5])  # of these three variants
_LOG_TIME_WARP_STD = 0.2
_MIN_TIME_WARP_COUNT = 20  # a smaller fleet is copied several times


class _Examples(NamedTuple):
    """Each array has one entry for each example."""

    features: FeatureMatrix
    remaining_life: FloatArray  # until failure or censoring, in multiples of the time scale
    unit: IntArray
    variant: IntArray
    last_example: IntArray  # of the same record


def fit_extra_trees(
    fleet: Fleet, holdout_masks: BoolArray, extractor: DegradationFeatureExtractor, seed: int
) -> ExtraTreesLifeModel:
    """Fit a forest for each row of `holdout_masks` (folds, units), and a calibrator to their out-of-fold errors.

    The result has `TREND` if `extractor` has a threshold, and `SIBLINGS` if it has other sensors.
    """
    rng = np.random.default_rng(seed)
    is_low_priority = ~fleet.failed & (fleet.failed.sum() < _RARE_FAILURE_COUNT)
    units = np.sort(np.lexsort((rng.random(len(fleet)), is_low_priority))[:_MAX_UNIT_COUNT])
    fleet = fleet.select_units(units)
    holdout_masks = holdout_masks[:, units]
    examples = _sample_examples(fleet, extractor, rng)
    inputs = examples.features.to_array()
    primary_feature_count = examples.features.primary_features.shape[1]
    source_columns = extractor.list_source_columns(primary_feature_count)

    inputs_by_name = {}
    if extractor.threshold:
        inputs_by_name[TREND] = inputs[:, :primary_feature_count]
    if extractor.sensors:
        inputs_by_name[SIBLINGS] = inputs
    forests = {
        name: _fit_forests(examples, forest_inputs, source_columns, fleet.failed, holdout_masks, seed)
        for name, forest_inputs in inputs_by_name.items()
    }
    calibrator_states = {
        name: _fit_calibrator(forest, examples, fleet.failed, holdout_masks).state_dict()
        for name, forest in forests.items()
    }
    return ExtraTreesLifeModel(extractor, forests, calibrator_states)


def _iter_fleet_variants(fleet: Fleet, rng: np.random.Generator) -> Iterator[tuple[int, float, Fleet]]:
    """Yield each variant, its density of examples relative to the recorded fleet, and its fleet."""
    yield _RECORDED, 1, fleet
    entry_rows = (MAX_LATE_ENTRY_FRACTION * rng.random(len(fleet)) * fleet.lengths).astype(int)
    yield _LATE_ENTRY, 0.5, fleet.select_rows(fleet.row_in_unit >= entry_rows[fleet.unit_index])
    pair_count = -(-_MIN_TIME_WARP_COUNT // len(fleet))
    for log_factors in _LOG_TIME_WARP_STD * rng.standard_normal((pair_count, len(fleet))):
        for factors in np.exp([log_factors, -log_factors]):
            warped = replace(fleet, age=fleet.age * factors[fleet.unit_index], end_age=fleet.end_age * factors)
            yield _TIME_WARPED, 0.75 / pair_count, warped


def _sample_examples(fleet: Fleet, extractor: DegradationFeatureExtractor, rng: np.random.Generator) -> _Examples:
    """Take rows that are evenly spaced in time, and the last row of each record."""
    spacing = max(
        extractor.time_scale / _MAX_EXAMPLES_PER_TIME_SCALE,
        (fleet.end_age - fleet.age[fleet.first_row]).sum() / _MAX_RECORDED_EXAMPLE_COUNT,
        fleet.time_step,
    )
    features = []
    labels = []
    example_count = 0
    for variant, density, variant_fleet in _iter_fleet_variants(fleet, rng):
        for units, chunk in iter_unit_chunks(variant_fleet):
            time_bin = np.floor(chunk.age * density / spacing + rng.random(len(chunk))[chunk.unit_index])
            rows = np.union1d(np.flatnonzero(np.diff(time_bin, prepend=time_bin[0])), chunk.last_row)
            unit_by_row = chunk.unit_index[rows]
            last_example = example_count + np.searchsorted(rows, chunk.last_row)[unit_by_row]
            remaining_life = chunk.remaining_life[rows] / extractor.time_scale
            features.append(extractor.extract_features(chunk, rows))
            labels.append((remaining_life, units[unit_by_row], np.full(len(rows), variant), last_example))
            example_count += len(rows)
    all_features = FeatureMatrix(*map(np.concatenate, zip(*features, strict=True)))
    return _Examples(all_features, *map(np.concatenate, zip(*labels, strict=True)))


def _fit_forests(
    examples: _Examples,
    inputs: FloatArray,
    source_columns: list[str],
    failed: BoolArray,
    holdout_masks: BoolArray,
    seed: int,
) -> SerializedTrees:
    """Fit a forest for each fold. A censored life is extended by a preliminary forest's prediction at its last row."""
    offsets = examples.features.target_offsets
    # Half of the trees regress the log life itself, and the others its difference from an offset.
    offset_indices = np.resize([0, 1, 0, offsets.shape[1] - 1], _TREES_PER_FOLD)
    max_features = min(-(-inputs.shape[1] * 2 // 5), _MAX_SPLIT_FEATURE_COUNT)
    is_censored = ~failed[examples.unit]

    def fit_trees(mask: BoolArray, lives: FloatArray, tree_count: int, fold: int) -> list[ExtraTreeRegressor]:
        training_inputs = inputs[mask]
        targets = (to_clipped_log_life(lives)[:, None] - offsets)[mask]
        weights = _SAMPLE_WEIGHTS[examples.variant[mask]]
        trees = []
        for tree_seed, offset_index in zip(
            np.random.SeedSequence([seed, fold]).generate_state(tree_count), offset_indices, strict=False
        ):
            tree = ExtraTreeRegressor(
                random_state=tree_seed, min_samples_leaf=_MIN_LEAF_SIZE, max_features=max_features
            )
            trees.append(tree.fit(training_inputs, targets[:, offset_index], weights))
        return trees

    def fit_fold(fold: int) -> list[ExtraTreeRegressor]:
        is_training = ~holdout_masks[fold, examples.unit]
        lives = examples.remaining_life
        imputation_masks = [is_training & ~is_censored, is_training] if is_censored.any() else []
        for mask in imputation_masks:
            trees = fit_trees(mask, lives, _IMPUTATION_TREE_COUNT, fold)
            log_lives = [tree.predict(inputs) + offsets[:, offset_indices[index]] for index, tree in enumerate(trees)]
            predicted_life = np.exp(np.mean(log_lives, 0)) - LOG_LIFE_OFFSET
            extension = (predicted_life - examples.remaining_life).clip(min=0)[examples.last_example]
            lives = examples.remaining_life + is_censored * extension
        return fit_trees(is_training, lives, _TREES_PER_FOLD, fold)

    regressors = [tree for forest in map_in_threads(fit_fold, range(len(holdout_masks))) for tree in forest]
    return _serialize_trees(regressors, offset_indices, source_columns)


def _serialize_trees(
    regressors: list[ExtraTreeRegressor], offset_indices: IntArray, source_columns: list[str]
) -> SerializedTrees:
    trees = [regressor.tree_ for regressor in regressors]
    node_values = [np.where(tree.feature < 0, tree.value[:, 0, 0], tree.threshold) for tree in trees]
    right_child_offsets = [tree.children_right - np.arange(tree.node_count) for tree in trees]
    root_indices = torch.tensor([0, *(tree.node_count for tree in trees[:-1])]).cumsum(0)
    gains = np.mean([regressor.feature_importances_ for regressor in regressors], 0)
    return SerializedTrees(
        root_indices=root_indices.view(-1, _TREES_PER_FOLD).int(),
        target_offset_indices=torch.from_numpy(offset_indices),
        split_feature_indices=torch.from_numpy(np.concatenate([tree.feature for tree in trees])).int(),
        node_values=torch.from_numpy(np.concatenate(node_values)).float(),
        right_child_offsets=torch.from_numpy(np.concatenate(right_child_offsets)).int(),
        column_importance=compute_column_importance(source_columns[: len(gains)], gains),
    )


def _fit_calibrator(
    forests: SerializedTrees, examples: _Examples, failed: BoolArray, holdout_masks: BoolArray
) -> LocationScaleCalibrator:
    samples = []
    for fold, holdout_mask in enumerate(holdout_masks):
        mask = holdout_mask[examples.unit] & (examples.variant != _TIME_WARPED) & (examples.remaining_life > 0)
        estimate, _ = forests.estimate_log_life(FeatureMatrix(*(values[mask] for values in examples.features)), fold)
        lives = torch.tensor(examples.remaining_life[mask]).float()
        samples.append((*estimate, lives, torch.tensor(failed[examples.unit[mask]])))
    *estimate_fields, remaining_life, is_failure = map(torch.cat, zip(*samples, strict=True))
    is_held_out = holdout_masks.any(0)
    calibrator = LocationScaleCalibrator(None)
    calibrator.fit(
        LogLifeEstimate(*estimate_fields),
        remaining_life,
        is_failure,
        unit_count=int(is_held_out.sum()),
        failure_count=max(int((is_held_out & failed).sum()), 1),
        small_sample_factor=EXTRA_TREES_SMALL_SAMPLE_FACTOR,
    )
    return calibrator
