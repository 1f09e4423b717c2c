"""A preprocessed fleet: the feature sequences that the networks read."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from torch import Tensor

from rul.core.fleet import Fleet
from rul.predictors.features.preprocessor import Preprocessor
from rul.predictors.features.row_index import RowIndex

_CHUNK_CELL_COUNT = 200_000  # readings that are preprocessed together; bounds the memory
_PADDING_MULTIPLE = 16  # torch caches a compiled LSTM for each sequence length, so few lengths should occur


@dataclass(frozen=True, eq=False)
class FeatureSequences:
    """The time steps of all units, concatenated. Times are in multiples of the preprocessor's `time_scale`.

    Attributes:
        features: (steps, features)
        age: (steps,)
        lengths: (units,) The step counts.
        end_age: (units,) The age at failure or at censoring.
        failed: (units,) The event indicator.
        baseline_step_count: The number of initial steps whose mean is a unit's baseline.
    """

    features: Tensor
    age: Tensor
    lengths: Tensor
    end_age: Tensor
    failed: Tensor
    baseline_step_count: int

    @classmethod
    def from_fleet(cls, fleet: Fleet, preprocessor: Preprocessor) -> tuple[Self, Tensor]:
        """Return the sequences of `fleet`, and for each of its rows the index of the latest step up to that row."""
        chunk_index = fleet.first_row * len(fleet.columns) // _CHUNK_CELL_COUNT
        chunk_starts = fleet.first_row[np.unique(chunk_index, return_index=True)[1]].tolist()
        row_age = torch.tensor(fleet.age)
        chunks = []
        for start, stop in pairwise([*chunk_starts, len(row_age)]):
            first_row = torch.from_numpy(fleet.first_row[fleet.unit_index[start:stop]] - start)
            rows = RowIndex(torch.arange(stop - start), first_row)
            age, features, latest_step = preprocessor(
                row_age[start:stop], torch.tensor(fleet.readings[start:stop]), rows
            )
            chunks.append((age, features, latest_step - latest_step[first_row]))
        age, features, step_in_unit = map(torch.cat, zip(*chunks, strict=True))
        sequences = cls(
            features=features,
            age=age.float(),
            lengths=step_in_unit[fleet.last_row] + 1,
            end_age=preprocessor.normalize_age(torch.tensor(fleet.end_age)).float(),
            failed=torch.tensor(fleet.failed),
            baseline_step_count=preprocessor.baseline_step_count,
        )
        return sequences, step_in_unit + sequences.first_step[fleet.unit_index]

    def to(self, device: torch.device) -> Self:
        """Return the sequences on `device`."""
        return replace(
            self,
            features=self.features.to(device),
            age=self.age.to(device),
            lengths=self.lengths.to(device),
            end_age=self.end_age.to(device),
            failed=self.failed.to(device),
        )

    @cached_property
    def first_step(self) -> Tensor:
        """(units,) The index of each unit's first step."""
        return self.lengths.cumsum(0) - self.lengths

    @cached_property
    def unit_index(self) -> Tensor:
        """(steps,) The index of each step's unit."""
        return torch.repeat_interleave(self.lengths)

    @cached_property
    def step_in_unit(self) -> Tensor:
        """(steps,) The index of each step within its unit, from 0."""
        return torch.arange(len(self.age), device=self.age.device) - self.first_step[self.unit_index]

    @cached_property
    def remaining_life(self) -> Tensor:
        """(steps,) The time until `end_age`, which is a lower bound for a censored unit."""
        return (self.end_age[self.unit_index] - self.age).clamp(min=0)

    @cached_property
    def entry_age(self) -> Tensor:
        """(steps,) The age at the first step of each step's unit."""
        return self.age[self.first_step][self.unit_index]

    @cached_property
    def cumulative_sums(self) -> Tensor:
        """(steps + 1, features) The prefix sums of the features, in float64."""
        return torch.cat([torch.zeros_like(self.features[:1]), self.features]).double().cumsum(0)

    def compute_mean(self, start: Tensor, stop: Tensor) -> Tensor:
        """Return the mean features of the steps in each half-open range [`start`, `stop`)."""
        return ((self.cumulative_sums[stop] - self.cumulative_sums[start]) / (stop - start)[:, None]).float()

    def pad_step_indices(self, unit_indices: Tensor) -> tuple[Tensor, Tensor]:
        """Return the step indices (units, length) of `unit_indices`, padded with the last, and the non-padding mask."""
        lengths = self.lengths[unit_indices, None]
        padded_length = -(-int(lengths.max()) // _PADDING_MULTIPLE) * _PADDING_MULTIPLE
        step_in_unit = torch.arange(padded_length, device=lengths.device)
        return self.first_step[unit_indices, None] + step_in_unit.minimum(lengths - 1), step_in_unit < lengths
