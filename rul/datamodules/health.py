"""The DataModules for forecasting the health index of bearings."""

from typing import Any, NamedTuple

import numpy as np
from torch.utils.data import DataLoader, TensorDataset

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.errors import InputError
from rul.core.settings import load_default_config
from rul.datamodules.base import Stage
from rul.datamodules.folds import Fold, assign_machine_folds, split_series
from rul.datamodules.forecast import ForecastBatch, ForecastDataModule
from rul.datamodules.preprocessing.synthetic_degradation import add_synthetic_degradation
from rul.monitoring.datasets import Ims
from rul.predictors.bearing.metadata import build_bearing_metadata
from rul.predictors.forecast.health_index import ForecastFold
from rul.predictors.forecast.regular_series import HealthIndexWindows, RegularSeries, SeriesOptions
from rul.predictors.forecast.representation import NO_MEMBER, HeldOutSet

MIN_EXAMPLE_COUNT = 8  # for a stride to be used
MIN_CALIBRATION_ORIGIN_COUNT = 8
MAX_CALIBRATION_ORIGIN_COUNT = 500  # for each member
_FINAL_SNAPSHOT_COUNT = 3  # their maximum is the level at which a bearing failed


class TrainingExamples(NamedTuple):
    """The examples of one fold, and the probability with which each is drawn."""

    origins: IntArray
    strides: IntArray
    probabilities: FloatArray


class HealthDataModule(ForecastDataModule):
    """The health index of bearings, split by machine or by time.

    Besides the series as recorded, a member trains on every 2nd, 4th, ... snapshot. Degradation accelerates, so a
    bearing's future resembles its past at a higher speed; and a remaining life needs paths of hundreds of snapshots.

    Plain batches are those of the first fold: inputs (batch, lookback, 4) and scaled targets (batch, horizon).
    """

    options_class = SeriesOptions
    batches_per_epoch = 50

    def split_data(self) -> None:
        self.series = RegularSeries.from_fleet(self.dataset.fleet, self.options)
        self.folds, self.plan = split_series(self.series)
        self.examples = [_build_examples(self.series, fold) for fold in self.folds]
        self.calibration_origins = [_select_calibration_origins(self.series, fold) for fold in self.folds]
        self.member_count = len(self.folds)
        # The calibration origins of this member are not test origins.
        self.validation_member = 0 if self.plan.kind == "rolling" else self.member_count - 1

    def sample_examples(self, member: int, count: int, rng: np.random.Generator) -> ForecastBatch:
        examples = self.examples[member]
        indices = rng.choice(len(examples.origins), count, p=examples.probabilities)
        origins = examples.origins[indices]
        strides = examples.strides[indices]
        # Real failures take the place of synthetic degradation.
        failure_count = self.folds[member].find_failed_units(self.series.fleet).sum()
        windows, log_targets = add_synthetic_degradation(
            self.series.get_lookback(origins, strides),
            self.series.build_log_targets(origins, strides),
            self.options.step_offsets,
            self.options.added_wear / max(failure_count, 1),
            rng,
        )
        return windows.inputs, windows.scale_log_values(log_targets)

    def build_metadata(self) -> dict[str, Any]:
        fleet = self.series.fleet
        histories = np.split(self.series.values, fleet.first_row[1:])
        final_levels = [history[-_FINAL_SNAPSHOT_COUNT:].max() for history in histories]
        log_ratios = np.log(final_levels) - self.series.healthy_log_levels
        folds = [
            ForecastFold(
                max_stride=int(examples.strides.max()),
                failure_log_ratios=log_ratios[fold.find_failed_units(fleet)].tolist(),
                exposure=float(np.maximum.reduceat(fleet.age * fold.is_available, fleet.first_row).sum()),
            )
            for fold, examples in zip(self.folds, self.examples, strict=True)
        ]
        members = assign_machine_folds(fleet) if self.plan.kind == "bearings" else np.zeros(len(fleet), np.int64)
        return {"data": self.options, "split": self.plan, "folds": folds} | build_bearing_metadata(
            self.dataset, members
        )

    def build_calibration_sets(self) -> list[HeldOutSet]:
        held_out_sets = []
        for fold, origins in zip(self.folds, self.calibration_origins, strict=True):
            origins = origins[np.argsort(fold.calibration_members[origins], kind="stable")]
            observed = self.series.get_observed_values(origins, fold.is_available_for_calibration)
            windows = HealthIndexWindows(self.series, origins)
            held_out_sets.append(HeldOutSet(windows, fold.calibration_members[origins], observed))
        return held_out_sets

    def build_validation_set(self) -> HeldOutSet:
        return self.build_calibration_sets()[self.validation_member]

    def build_validation_batches(self) -> list[ForecastBatch]:
        origins = self.calibration_origins[self.validation_member]
        inputs, targets = self._build_batch(origins, self.folds[self.validation_member].is_available_for_calibration)
        return [(inputs, targets)] if len(inputs) else []

    def build_plain_loader(self, stage: Stage) -> DataLoader:
        if not self.is_prepared:
            self.prepare()
        fold = self.folds[0]
        is_test = ~fold.is_available_for_calibration
        is_origin, is_available = {
            "train": (fold.is_training_origin, fold.is_available),
            "validation": (fold.calibration_members != NO_MEMBER, fold.is_available_for_calibration),
            "test": (is_test, is_test),
        }[stage]
        batch = self._build_batch(np.flatnonzero(is_origin & self.series.has_full_window), is_available)
        return DataLoader(TensorDataset(*batch), self.batch_size, shuffle=stage == "train")

    def _build_batch(self, origins: IntArray, is_available: BoolArray) -> ForecastBatch:
        """Return the examples at those `origins` whose targets are all available."""
        origins = origins[np.isfinite(self.series.get_observed_values(origins, is_available)).all(1)]
        windows = self.series.get_lookback(origins)
        return windows.inputs, windows.scale_log_values(self.series.build_log_targets(origins))


class IMSDataModule(HealthDataModule):
    """One channel of an IMS test: by default the failed bearing's, with the options of `data=ims1` to `ims3`."""

    def __init__(self, test: int = 2, channel: int | None = None, seed: int = 0, **options: Any) -> None:
        if test not in (1, 2, 3):
            raise InputError(f"There is no IMS test {test}. The tests: 1, 2, 3.")
        defaults = load_default_config(f"data/ims{test}")
        source = Ims.from_mapping(defaults | {"channel": channel or defaults["channel"]})
        super().__init__(source, seed, **SeriesOptions.from_mapping(defaults).model_dump() | options)


def _build_examples(series: RegularSeries, fold: Fold) -> TrainingExamples:
    """Collect every example within the fold's data. Each stride is half as probable as the one before."""
    options = series.options
    stride_count = 1 if options.split == "alternate" else options.coarsest.bit_length()
    parts = []
    for stride in (2**exponent for exponent in range(stride_count)):
        origins = _select_training_origins(series, fold, stride)
        if len(origins) >= MIN_EXAMPLE_COUNT:
            weights = _compute_importance_weights(series, origins, stride)
            parts.append((origins, np.full(len(origins), stride), weights / weights.sum() / stride))
    if not parts:
        raise InputError(
            f"Too few snapshots to train on: one fit has {fold.is_available.sum():,}, and an example requires "
            f"{options.lookback + options.step_offsets[-1]} consecutive ones. Lower data.lookback, or raise data.start."
        )
    origins, strides, weights = map(np.concatenate, zip(*parts, strict=True))
    return TrainingExamples(origins, strides, weights / weights.sum())


def _select_training_origins(series: RegularSeries, fold: Fold, stride: int) -> IntArray:
    """Return the origins whose targets are available, or can be reflected through a failure."""
    fleet = series.fleet
    origins = np.flatnonzero(fold.is_training_origin & (fleet.row_in_unit >= stride * (series.options.lookback - 1)))
    units = fleet.unit_index[origins]
    last_rows = fleet.last_row[units]
    last_targets = series.get_target_rows(origins, stride)[0][:, -1]
    # With split=alternate, reflection would bring test targets into training.
    can_reflect = fold.find_failed_units(fleet)[units] & (series.options.split != "alternate")
    can_reflect &= (origins < last_rows) & (2 * last_rows - last_targets >= fleet.first_row[units])
    is_available = fold.is_available[np.minimum(last_targets, last_rows)]
    return origins[np.where(last_targets <= last_rows, is_available, can_reflect)]


def _compute_importance_weights(series: RegularSeries, origins: IntArray, stride: int) -> FloatArray:
    """Favor origins where the index is high and volatile: errors are largest there, and most of a life is neither.

    The weights depend only on the past, so they do not bias the optimal forecast.
    """
    windows = series.get_lookback(origins, stride)
    return ((windows.log_values[:, -1] - windows.healthy_log_level).exp() * windows.volatility[:, 0]).numpy()


def _select_calibration_origins(series: RegularSeries, fold: Fold) -> IntArray:
    """Sample the fold's calibration origins systematically by importance, so that some repeat."""
    origins = np.flatnonzero((fold.calibration_members != NO_MEMBER) & series.has_full_window)
    origins = origins[np.isfinite(series.get_observed_values(origins, fold.is_available_for_calibration)[:, 0])]
    if len(origins) < MIN_CALIBRATION_ORIGIN_COUNT:
        raise InputError(
            f"Too few snapshots to calibrate on: {len(origins)} can be held out, and at least "
            f"{MIN_CALIBRATION_ORIGIN_COUNT} are required."
        )
    cumulative_weights = _compute_importance_weights(series, origins, 1).cumsum()
    count = min(len(origins), MAX_CALIBRATION_ORIGIN_COUNT)
    return origins[np.searchsorted(cumulative_weights / cumulative_weights[-1], (np.arange(count) + 0.5) / count)]
