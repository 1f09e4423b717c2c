"""Batches of windows or of whole sequences, gathered on demand on the device of the `FeatureSequences`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from rul.nn.history import TIME_INPUT_COUNT, encode_time_inputs
from rul.predictors.features.sequences import FeatureSequences

_MIN_BATCHES_PER_EPOCH = 20  # gives a small fleet enough optimizer steps
# An epoch of sequences makes this many passes over up to this many units. Above that, it grows as the square root.
_PASSES_PER_EPOCH = 10
_MAX_FULL_PASS_UNIT_COUNT = 80


class Batch(NamedTuple):
    """A training batch.

    Attributes:
        inputs: The arguments of the network.
        remaining: The remaining life, in multiples of the time scale. It is a lower bound unless `failed`.
        failed: The event indicator of each example's unit.
        is_valid: For sequences, the mask of the steps that are not padding.
        last_step_batch: For windows of a fleet with censored units, the last window of each example's unit.
    """

    inputs: tuple[Tensor, ...]
    remaining: Tensor
    failed: Tensor
    is_valid: Tensor | None = None
    last_step_batch: "Batch | None" = None


class Sampler(Protocol):
    """Cuts sequences into the examples of one kind of network."""

    def count_examples(self, sequences: FeatureSequences) -> int:
        """Return the number of examples in one pass over `sequences`."""

    def count_batches(self, example_count: int) -> int:
        """Return the number of batches in an epoch, which may take several passes."""

    def __call__(self, sequences: FeatureSequences, generator: torch.Generator) -> Iterator[Batch]:
        """Yield the batches of one pass over `sequences`."""


@dataclass(frozen=True)
class WindowSampler:
    """A `Sampler` of shuffled sliding windows.

    Attributes:
        length: The number of steps in a window.
        context: Whether to subtract the unit's baseline, and add channels that summarize the earlier history.
        pad: Whether to also train on windows that begin before the unit's first step.
        batch_size: The number of windows in a batch.
    """

    length: int
    context: bool
    pad: bool
    batch_size: int

    def count_channels(self, feature_count: int) -> int:
        """Return the number of channels of a window of `feature_count` features."""
        return 4 * feature_count + TIME_INPUT_COUNT if self.context else feature_count

    def find_end_steps(self, sequences: FeatureSequences) -> Tensor:
        """Return the last step of each training window. Without `pad`, n steps give n - `length`, as in the paper."""
        return (sequences.step_in_unit >= (0 if self.pad else self.length)).nonzero()[:, 0]

    def count_examples(self, sequences: FeatureSequences) -> int:
        return len(self.find_end_steps(sequences))

    def count_batches(self, example_count: int) -> int:
        return max(math.ceil(example_count / self.batch_size), _MIN_BATCHES_PER_EPOCH)

    def __call__(self, sequences: FeatureSequences, generator: torch.Generator) -> Iterator[Batch]:
        end_steps = self.find_end_steps(sequences)
        last_step = sequences.first_step + sequences.lengths - 1
        has_censored_units = not sequences.failed.all()
        for steps in end_steps[torch.randperm(len(end_steps), generator=generator)].split(self.batch_size):
            batch = self._build_batch(sequences, steps)
            if has_censored_units:
                last_steps = last_step[sequences.unit_index[steps]]
                batch = batch._replace(last_step_batch=self._build_batch(sequences, last_steps))
            yield batch

    def gather_windows(self, sequences: FeatureSequences, steps: Tensor) -> Tensor:
        """Return the windows (steps, length, channels) that end at `steps`, padded with the unit's first step."""
        first_step = steps - sequences.step_in_unit[steps]
        offsets = torch.arange(1 - self.length, 1, device=steps.device)
        windows = sequences.features[(steps[:, None] + offsets).maximum(first_step[:, None])]
        if not self.context:
            return windows
        stop = steps + 1
        baseline_step_count = sequences.baseline_step_count
        baseline = sequences.compute_mean(first_step, stop.minimum(first_step + baseline_step_count))
        overall_change = sequences.compute_mean(first_step, stop) - baseline
        recent_change = sequences.compute_mean(first_step.maximum(stop - baseline_step_count), stop) - baseline
        baseline_fraction = (stop - first_step) / baseline_step_count
        time_inputs = encode_time_inputs(sequences.age[steps], sequences.entry_age[steps], baseline_fraction)
        context = torch.cat([baseline, overall_change, recent_change, time_inputs], 1)
        return torch.cat([windows - baseline[:, None], context[:, None].expand(-1, self.length, -1)], 2)

    def _build_batch(self, sequences: FeatureSequences, steps: Tensor) -> Batch:
        failed = sequences.failed[sequences.unit_index[steps]]
        return Batch((self.gather_windows(sequences, steps),), sequences.remaining_life[steps], failed)


@dataclass(frozen=True)
class SequenceSampler:
    """A `Sampler` of whole padded sequences, in their stored order, with at least `batch_size` units in a batch."""

    batch_size: int

    def count_examples(self, sequences: FeatureSequences) -> int:
        return len(sequences.lengths)

    def count_batches(self, example_count: int) -> int:
        effective_count = min(example_count, (_MAX_FULL_PASS_UNIT_COUNT * example_count) ** 0.5)
        return max(math.ceil(round(_PASSES_PER_EPOCH * effective_count) / self.batch_size), _MIN_BATCHES_PER_EPOCH)

    def __call__(self, sequences: FeatureSequences, generator: torch.Generator) -> Iterator[Batch]:
        all_units = torch.arange(len(sequences.lengths), device=sequences.age.device)
        for unit_indices in all_units.tensor_split(max(len(all_units) // self.batch_size, 1)):
            steps, is_valid = sequences.pad_step_indices(unit_indices)
            inputs = (sequences.features[steps], sequences.age[steps])
            yield Batch(inputs, sequences.remaining_life[steps], sequences.failed[unit_indices, None], is_valid)
