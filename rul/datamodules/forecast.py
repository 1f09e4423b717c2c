"""The base class of the DataModules of forecast models."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from torch import Tensor

from rul.datamodules.base import DataModule, EpochDataset
from rul.predictors.forecast.representation import HeldOutSet

ForecastBatch = tuple[Tensor, Tensor]  # inputs (batch, lookback, channels) and scaled targets (batch, steps)


class ForecastDataModule(DataModule):
    """Splits series into folds, and serves each member of a forecaster its batches and its held-out origins."""

    batches_per_epoch: ClassVar[int]
    # Set by `prepare`.
    member_count: int
    validation_member: int  # whose held-out loss is logged

    def prepare(self, batch_size: int = 64, max_batch_count: int | None = None) -> None:
        """Split the data. An epoch has at most `max_batch_count` batches, by default `batches_per_epoch`."""
        self.batch_size = batch_size
        self.batch_count = max_batch_count or self.batches_per_epoch
        self.split_data()
        self.is_prepared = True

    def split_data(self) -> None:
        """Assign the data to the members, and set `member_count` and `validation_member`."""
        raise NotImplementedError

    def sample_examples(self, member: int, count: int, rng: np.random.Generator) -> ForecastBatch:
        """Return `count` random training examples of `member`."""
        raise NotImplementedError

    def build_metadata(self) -> dict[str, Any]:
        """Return the fields of the forecaster's metadata that describe the data and the split."""
        raise NotImplementedError

    def build_calibration_sets(self) -> list[HeldOutSet]:
        """Return the argument of `Forecaster.calibrate`."""
        raise NotImplementedError

    def build_validation_set(self) -> HeldOutSet:
        """Return the origins of the validation metrics, which are not test origins."""
        raise NotImplementedError

    def build_training_epoch(self) -> EpochDataset:
        return EpochDataset(self._iter_batches, self.batch_count)

    def _iter_batches(self) -> Iterator[list[ForecastBatch]]:
        """Yield a batch for each member. Each has its own random stream, which no other member's data affects."""
        member_batches = []
        for member in range(self.member_count):
            rng = np.random.default_rng([self.seed, member, *self.seed_components])
            inputs, targets = self.sample_examples(member, self.batch_size * self.batch_count, rng)
            member_batches.append(zip(inputs.split(self.batch_size), targets.split(self.batch_size), strict=True))
        return map(list, zip(*member_batches, strict=True))
