"""The DataModule of `model=wear`."""

from itertools import repeat
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rul.core.errors import InputError
from rul.core.fleet import Fleet
from rul.datamodules.base import DataModule, EpochDataset
from rul.datamodules.folds import assign_machine_folds
from rul.predictors.bearing.degradation_features import compute_degradation_features

ROWS_PER_BEARING = 200
MIN_FAILURE_COUNT = 3  # two to estimate a variance from, and one to hold out
STEPS_PER_EPOCH = 50


class WearBatch(NamedTuple):
    """Rows of several bearings. Times are in seconds."""

    features: Tensor  # (rows, features)
    age: Tensor
    remaining_life: Tensor  # a lower bound unless `failed`
    failed: Tensor


class SymptomDataModule(DataModule):
    """Gives each member one full batch, with the same number of rows from each of its training bearings.

    The rows of one bearing are one independent case, so a long life must not outweigh a short one.
    """

    def prepare(self) -> None:
        """Split the machines into folds. Raises InputError with fewer than `MIN_FAILURE_COUNT` failed machines."""
        fleet = self.dataset.fleet
        failure_count = len(set(fleet.machines[fleet.failed]))
        if failure_count < MIN_FAILURE_COUNT:
            raise InputError(
                f"Too few failures: a bearing failed on {failure_count} of the {len(set(fleet.machines))} machines, "
                f"and model=wear requires {MIN_FAILURE_COUNT}. For fewer, use model=hinn."
            )
        self.unit_folds = assign_machine_folds(fleet)
        fold_count = self.unit_folds.max() + 1
        # One more member, the last, trains on all machines.
        self.training_fleets = [fleet.select_units(self.unit_folds != member) for member in range(fold_count + 1)]
        self.held_out_fleets = [fleet.select_units(self.unit_folds == member) for member in range(fold_count)]
        self.is_prepared = True

    def build_training_epoch(self) -> EpochDataset:
        return EpochDataset(lambda: repeat([_build_batch(fleet) for fleet in self.training_fleets]), STEPS_PER_EPOCH)

    def build_validation_batches(self) -> list[tuple[int, WearBatch]]:
        """Return each member's index with the batch of its held-out bearings."""
        return [(member, _build_batch(fleet)) for member, fleet in enumerate(self.held_out_fleets)]


def _build_batch(fleet: Fleet) -> WearBatch:
    rows = np.linspace(fleet.first_row, fleet.last_row, ROWS_PER_BEARING).round().astype(int).ravel()
    return WearBatch(
        features=torch.tensor(compute_degradation_features(fleet)[rows]).float(),
        age=torch.tensor(fleet.age[rows]).float(),
        remaining_life=torch.tensor(fleet.remaining_life[rows]).float(),
        failed=torch.tensor(fleet.failed[fleet.unit_index[rows]]),
    )
