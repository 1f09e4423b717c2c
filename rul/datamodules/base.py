"""The base class of all DataModules."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar, Literal, Protocol

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader, IterableDataset

from rul.core.errors import InputError
from rul.core.fleet import Dataset
from rul.core.settings import Settings

Stage = Literal["train", "validation", "test"]


class Source(Protocol):
    """Anything that loads a `Dataset`."""

    def load(self) -> Dataset: ...


class EpochDataset(IterableDataset):
    """The first `length` batches of a stream, which `create_stream` creates anew for each epoch."""

    def __init__(self, create_stream: Callable[[], Iterable[Any]], length: int) -> None:
        self.create_stream = create_stream
        self.length = length

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Any]:
        # A generator defers the call: a resumed Trainer creates the iterator before it restores the epoch number.
        yield from islice(self.create_stream(), self.length)


class DataModule(LightningDataModule):
    """Serves plain (inputs, target) batches, or member batches to a model that calls `request_member_batches`.

    Args:
        source: The data, or an object that loads it.
        seed: The seed of the validation split and of the batches.
        **options: The `data.*` options of `rul train`.

    Raises:
        InputError: If `seed` or an option is invalid.
    """

    options_class: ClassVar[type[Settings]] = Settings

    def __init__(self, source: Source | Dataset, seed: int = 0, **options: Any) -> None:
        super().__init__()
        if isinstance(seed, bool) or not (isinstance(seed, int | np.integer) and 0 <= seed < 2**32):
            raise InputError(f"seed={seed} is not valid: give an integer from 0 to {2**32 - 1}.")
        self.source = source
        self.seed = seed
        self.options: Any = self.options_class(**options)
        self.is_prepared = False
        self.prepared_for: object = None  # the model for whose ensemble members the data is split
        self._serves_member_batches = False

    @cached_property
    def dataset(self) -> Dataset:
        """The data, loaded on first use."""
        dataset = self.source if isinstance(self.source, Dataset) else self.source.load()
        if not isinstance(dataset, Dataset):
            raise InputError(f"{type(self.source).__name__}.load() must return a Dataset, as Table.load() does.")
        return dataset

    def request_member_batches(self) -> None:
        """Serve member batches until the current Trainer run ends. A model calls this in its `setup` hook.

        A training batch then has one part for each ensemble member, and the only test batch is the whole `dataset`.
        """
        self._serves_member_batches = True

    def setup(self, stage: str) -> None:
        """Discard the request of an earlier run. Lightning calls this before the model's `setup`."""
        self._serves_member_batches = False

    def teardown(self, stage: str) -> None:
        self._serves_member_batches = False

    def on_exception(self, exception: BaseException) -> None:
        self._serves_member_batches = False

    def build_training_epoch(self) -> EpochDataset:
        """Return the member batches of one training epoch."""
        raise NotImplementedError

    def build_validation_batches(self) -> list[Any]:
        """Return the held-out batches that the model scores after each epoch."""
        raise NotImplementedError

    def build_plain_loader(self, stage: Stage) -> DataLoader:
        """Return a loader of the (inputs, target) batches of `stage`."""
        raise NotImplementedError

    def train_dataloader(self) -> DataLoader:
        if self._serves_member_batches:
            return _build_batch_loader(self.build_training_epoch())
        return self.build_plain_loader("train")

    def val_dataloader(self) -> DataLoader:
        if self._serves_member_batches:
            return _build_batch_loader(self.build_validation_batches())
        return self.build_plain_loader("validation")

    def test_dataloader(self) -> DataLoader:
        if self._serves_member_batches:
            return _build_batch_loader([self.dataset])
        return self.build_plain_loader("test")

    def predict_dataloader(self) -> DataLoader:
        return self.test_dataloader()

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        """Move `batch` to `device`, unless it is a whole `Dataset`."""
        return batch if isinstance(batch, Dataset) else super().transfer_batch_to_device(batch, device, dataloader_idx)

    @property
    def seed_components(self) -> list[int]:
        """The epoch and the process rank. They seed the batches, so a resumed run equals an uninterrupted one."""
        return [self.trainer.current_epoch, self.trainer.global_rank] if self.trainer else [0, 0]


def _build_batch_loader(batches: EpochDataset | list[Any]) -> DataLoader:
    """Pass `batches` through unchanged. The loader has its own generator, so it leaves torch's global one alone."""
    epoch = batches if isinstance(batches, EpochDataset) else EpochDataset(lambda: batches, len(batches))
    return DataLoader(epoch, batch_size=None, collate_fn=lambda batch: batch, generator=torch.Generator())
