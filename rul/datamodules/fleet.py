"""The DataModules of the remaining-life models."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from rul.core.array_types import BoolArray, IntArray
from rul.core.errors import InputError
from rul.core.fleet import Dataset, Fleet
from rul.core.settings import load_default_config
from rul.core.survival.observations import MAX_DIVIDED_UNIT_COUNT, impute_failure_ages, prepare_observations
from rul.core.survival.weibull import WeibullDistribution
from rul.core.survival.weibull_regression import WeibullRegression
from rul.datamodules.augmentation import (
    MAX_HISTORY_STEP_COUNT,
    Augmenter,
    crop_long_histories,
    estimate_time_warp_std,
    select_histories,
)
from rul.datamodules.base import DataModule, EpochDataset, Source, Stage
from rul.datamodules.planned_replacements import reject_planned_replacements
from rul.datamodules.preprocessing.pipeline import FittedPreprocessing, fit_preprocessing
from rul.datamodules.splits import build_validation_folds, split_off_test
from rul.datamodules.suspected_leaks import reject_suspected_leaks
from rul.predictors.features.samplers import Sampler
from rul.predictors.features.sequences import FeatureSequences
from rul.predictors.life.fleet_options import FleetOptions, compute_backtest_ages
from rul.sources.cmapss import Cmapss
from rul.sources.table import Table

_MAX_VALIDATION_UNIT_COUNT = 100  # of each member; bounds the time of the validation after each epoch
_MIN_SHUFFLE_UNIT_COUNT = 160  # a smaller fleet is repeated, so that it fills whole batches
_UNIT_CHUNK_SIZE = 500  # bounds the memory of the augmented histories


class FleetDataModule(DataModule):
    """Splits a data set by machine, and fits the preprocessing.

    Plain batches are windows (batch, window, `channels`) and their capped remaining lives (batch,), in the data's
    time unit.

    >>> from rul.sources.simulated_fleet import SimulatedFleet
    >>> data = FleetDataModule(SimulatedFleet(units=20), window=10, context=False)
    >>> windows, lives = next(iter(data.train_dataloader()))
    >>> windows.shape == (128, 10, data.channels), lives.shape
    (True, torch.Size([128]))
    """

    options_class = FleetOptions
    options: FleetOptions

    # Set by `split_units`.
    training_fleet: Fleet  # as observed: it can have counts and censoring intervals
    imputed_fleet: Fleet  # the same units and rows with exact failure ages, for trees and networks
    test_fleet: Fleet | None
    holdout_masks: BoolArray  # (members, training units): the validation units of each member
    age_only_baseline: WeibullRegression  # fitted to all training units
    fold_baselines: list[WeibullRegression]  # each fitted without one member's validation units

    sampler: Sampler | None = None  # set by `prepare`; None if the model trains no network

    def __init__(self, source: Source | Dataset, seed: int = 0, **options: Any) -> None:
        super().__init__(source, seed, **options)
        # A life distribution withholds no units by default.
        self.is_test_requested = "test" in options or bool(self.options.split_seed)

    def select_training_units(self, withholds_test: bool = True) -> None:
        """Censor at the backtest date or, if `withholds_test`, split off the test units. No folds are assigned.

        Raises:
            InputError: If there are too few failures, planned replacements labelled as failures, or suspected leaks.
        """
        options = self.options
        dataset = self.dataset
        reject_planned_replacements(dataset)
        reject_suspected_leaks(dataset)
        fleet = dataset.fleet
        self.sampler = None
        self.test_fleet = dataset.test
        if options.backtest:
            fleet = fleet.censor_at(compute_backtest_ages(fleet, options.backtest))
        fleet = prepare_observations(fleet)
        if not options.backtest and dataset.test is None and options.test and withholds_test:
            fleet, self.test_fleet = split_off_test(fleet, options.test, options.split_seed)
        self.training_fleet = fleet
        self.holdout_masks = np.zeros((0, len(fleet)), bool)
        self.age_only_baseline = WeibullRegression.fit(fleet)

    def split_units(self, members: int | None) -> None:
        """Call `select_training_units`, and assign validation folds to `members`.

        Raises:
            InputError: As `select_training_units`, or if the data states assumptions of a life distribution.
        """
        for name in ("stress", "shape"):
            if self.dataset.table_schema.get(name):
                raise InputError(f"data.{name} requires model=auto, model=weibull or model=life_distribution.")
        self.select_training_units()
        fleet = self.training_fleet
        self.imputed_fleet = impute_failure_ages(fleet, self.seed)
        self.holdout_masks = build_validation_folds(fleet, self.options.validation, members, self.seed)
        self.fold_baselines = [WeibullRegression.fit(fleet.select_units(~mask)) for mask in self.holdout_masks]

    @property
    def holdout_fold_indices(self) -> IntArray:
        """(training units,): the last member that holds out each unit, or -1."""
        return (self.holdout_masks * np.arange(1, len(self.holdout_masks) + 1)[:, None]).max(0) - 1

    @property
    def has_weighted_units(self) -> bool:
        """Whether a training unit stands for several machines, which networks and extra trees do not support."""
        return bool((self.training_fleet.unit_counts > 1).any())

    def prepare(
        self,
        sampler: Sampler | None = None,
        members: int | None = 1,
        pretrained: FittedPreprocessing | None = None,
        is_same_data: bool = False,
    ) -> None:
        """Split the units, fit the preprocessing, and compute the feature sequences that a network trains on.

        Args:
            sampler: Cuts the sequences into batches; by default into windows.
            members: The ensemble size, or None for the smallest that holds out enough failures for calibration.
            pretrained: The preprocessing of a model that is fine-tuned. Its features are kept.
            is_same_data: Whether `pretrained` was fitted to this data, so that its scaling is kept too.

        Raises:
            InputError: If the data yields no training example, or its counts are too large to repeat its histories.
        """
        self.split_units(members)
        if self.has_weighted_units:
            raise InputError(
                f"data.count gives {self.dataset.fleet.unit_counts.sum():,} histories, and a network takes at most "
                f"{MAX_DIVIDED_UNIT_COUNT:,}, or fewer if they are long. Use model=auto or model=trees."
            )
        options = self.options
        self.sampler = sampler or options.window_sampler
        # All members share one preprocessor, which is fitted to the units that any of them trains on.
        fitting_fleet = self.imputed_fleet.select_units(~self.holdout_masks.all(0))
        self.weibull = WeibullDistribution.fit(fitting_fleet)
        if pretrained and is_same_data:
            columns, self.preprocessor = pretrained
        else:
            condition_columns = self.dataset.table_schema.get("conditions", [])
            columns, self.preprocessor = fit_preprocessing(fitting_fleet, options, condition_columns, pretrained)
        self.fleet = self.imputed_fleet.select_columns(columns)
        self.histories, _ = FeatureSequences.from_fleet(self.fleet, self.preprocessor)
        self.augmenter = None
        if options.augment:
            time_warp_std = estimate_time_warp_std(fitting_fleet.shift_ages(-self.preprocessor.origin_age))
            self.augmenter = Augmenter(self.histories, time_warp_std)
        if not self.example_count:
            raise InputError(f"No history is longer than data.window={options.window}. Set data.pad=true.")
        self.is_prepared = True

    @property
    def channels(self) -> int:
        """The size of the last dimension of a window."""
        if not self.is_prepared:
            self.prepare()
        return self.options.window_sampler.count_channels(self.preprocessor.feature_count)

    @property
    def example_count(self) -> int:
        """The number of windows or sequences that the first member trains on."""
        assert self.sampler
        unit_indices = _to_indices(~self.holdout_masks[0])
        histories = select_histories(self.histories, unit_indices, max_step_count=MAX_HISTORY_STEP_COUNT)
        return self.sampler.count_examples(histories)

    def build_training_epoch(self) -> EpochDataset:
        if self.sampler is None:
            return EpochDataset(lambda: [0], 1)  # the Trainer needs one batch, which the model ignores
        process_count = self.trainer.world_size if self.trainer else 1
        batch_count = math.ceil(self.sampler.count_batches(self.example_count) / process_count)
        return EpochDataset(self._iter_ensemble_batches, batch_count)

    def build_validation_batches(self) -> list[tuple[int, FeatureSequences]]:
        """Return the index and the validation histories of each member that has any."""
        if self.sampler is None:
            return []
        return [
            (member_index, select_histories(self.histories, _to_indices(mask)[:_MAX_VALIDATION_UNIT_COUNT]))
            for member_index, mask in enumerate(self.holdout_masks)
            if mask.any()
        ]

    def build_plain_loader(self, stage: Stage) -> DataLoader:
        """Load the windows whose capped life is uncensored; of a published test set, only each unit's last one."""
        if not self.is_prepared:
            self.prepare()
        sampler = self.options.window_sampler
        if stage != "test":
            unit_mask = self.holdout_masks[0] == (stage == "validation")
            histories = select_histories(self.histories, _to_indices(unit_mask))
        elif self.test_fleet:
            test_fleet = impute_failure_ages(self.test_fleet).select_columns(self.fleet.columns)
            histories, _ = FeatureSequences.from_fleet(test_fleet, self.preprocessor)
        else:
            raise InputError(f"There are no test units with test={self.options.test:g}. Set test above 0.")
        if stage == "test" and self.dataset.test:
            end_steps = histories.first_step + histories.lengths - 1
        else:
            end_steps = sampler.find_end_steps(histories)
        cap = self.options.cap or torch.inf
        lives = (histories.remaining_life * self.preprocessor.time_scale).clamp(max=cap)
        is_uncensored = histories.failed[histories.unit_index[end_steps]] | (lives[end_steps] == cap)
        examples: Any = end_steps[is_uncensored].tolist()  # a list serves as a map-style dataset

        def collate_windows(steps: list[int]) -> tuple[Tensor, Tensor]:
            return sampler.gather_windows(histories, torch.tensor(steps)), lives[steps]

        return DataLoader(examples, sampler.batch_size, shuffle=stage == "train", collate_fn=collate_windows)

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        """Move a plain batch to `device`. Member batches are gathered there."""
        if self._serves_member_batches:
            return batch
        return super().transfer_batch_to_device(batch, device, dataloader_idx)

    def _iter_ensemble_batches(self) -> Iterator[tuple[Any, ...]]:
        seeds = np.random.SeedSequence([self.seed, *self.seed_components]).generate_state(len(self.holdout_masks))
        return zip(*(self._iter_member_batches(index, int(seed)) for index, seed in enumerate(seeds)), strict=True)

    def _iter_member_batches(self, member_index: int, seed: int) -> Iterator[Any]:
        assert self.sampler
        generator = torch.Generator().manual_seed(seed)
        unit_indices = _to_indices(~self.holdout_masks[member_index])
        device = self.trainer.strategy.root_device if self.trainer else torch.device("cpu")
        repeat_count = math.ceil(_MIN_SHUFFLE_UNIT_COUNT / len(unit_indices))
        while True:
            permutations = [torch.randperm(len(unit_indices), generator=generator) for _ in range(repeat_count)]
            shuffled_indices = unit_indices[torch.cat(permutations)]
            for chunk in shuffled_indices.tensor_split(math.ceil(len(shuffled_indices) / _UNIT_CHUNK_SIZE)):
                if self.augmenter:
                    histories = self.augmenter(chunk, generator)
                else:
                    histories = select_histories(self.histories, chunk)
                yield from self.sampler(crop_long_histories(histories, generator).to(device), generator)


class CMAPSSDataModule(FleetDataModule):
    """NASA's turbofans. `subset` is "FD001" to "FD004", or a list of them to pool. Lives are capped at 125 cycles."""

    def __init__(self, subset: str | Sequence[str] = "FD001", seed: int = 0, **options: Any) -> None:
        defaults = {name: load_default_config("data/_turbofan")[name] for name in ("cap", "unscored")}
        super().__init__(Cmapss.from_mapping({"subset": subset}), seed, **defaults | options)


class TableDataModule(FleetDataModule):
    """A table of `histories`. `options` also takes those of `Table`, such as `unit`, `time` and `failed`."""

    def __init__(self, histories: pd.DataFrame | str | Path, seed: int = 0, **options: Any) -> None:
        reader_options = {name: options.pop(name) for name in Table.model_fields if name in options}
        super().__init__(Table.read(histories, reader_options), seed, **options)


def _to_indices(mask: BoolArray) -> Tensor:
    return torch.from_numpy(np.flatnonzero(mask))
