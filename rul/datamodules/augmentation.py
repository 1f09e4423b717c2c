"""Data augmentation and cropping of feature sequences. A typical fleet has too few failures to train on as it is."""

import torch
from torch import Tensor

from rul.core.fleet import Fleet
from rul.core.survival.weibull import WeibullDistribution
from rul.predictors.features.sequences import FeatureSequences

MAX_LATE_ENTRY_FRACTION = 0.85  # of a history that a simulated late entry removes
MAX_HISTORY_STEP_COUNT = 768  # in training; a typical lifetime has at most 300 steps
_LATE_ENTRY_PROBABILITY = 0.2  # teaches the network to predict units whose records begin in mid-life
_OFFSET_STD = 0.2  # of a unit's random level shift, in standard deviations of the noise
_MIN_NOISE_STEP_COUNT = 12  # three steps for each coefficient of the trend curve
_MAX_NOISE_AUTOCORRELATION = 0.2  # at lag 1; a more correlated residual may be degradation


class Augmenter:
    """Warps time, flips the signs of the noise, shifts the level, and simulates late entry.

    Args:
        histories: The recorded sequences.
        time_warp_std: The standard deviation of the logarithm of the time-warp factor.
    """

    def __init__(self, histories: FeatureSequences, time_warp_std: float) -> None:
        self.histories = histories
        self.time_warp_std = time_warp_std
        lengths = histories.lengths.tolist()
        units = zip(histories.age.split(lengths), histories.features.split(lengths), strict=True)
        self.noise = torch.cat([_extract_white_noise(age, features) for age, features in units])
        self.offset_std = _OFFSET_STD * self.noise.std(0)

    def __call__(self, unit_indices: Tensor, generator: torch.Generator) -> FeatureSequences:
        """Return one random variant for each of `unit_indices`."""
        source = self.histories
        unit_count = len(unit_indices)
        spans = source.lengths[unit_indices] - 1
        warped_spans = (spans * (self.time_warp_std * torch.randn(unit_count, generator=generator)).exp()).round()
        warp_factors = (warped_spans + 1) / (spans + 1)
        skip_counts = _sample_late_entries(warped_spans + 1, _LATE_ENTRY_PROBABILITY, generator)
        lengths = warped_spans.long() + 1 - skip_counts

        # Map each output step to a fractional step of its source unit.
        unit_of_step = torch.repeat_interleave(lengths)
        warped_step = torch.arange(len(unit_of_step)) - (lengths.cumsum(0) - lengths - skip_counts)[unit_of_step]
        source_step = (warped_step * (spans / warped_spans.clamp(min=1))[unit_of_step]).minimum(spans[unit_of_step])
        first_step = source.first_step[unit_indices][unit_of_step]
        nearest_step = first_step + source_step.round().long()
        age_before = source.age[first_step + source_step.floor().long()]
        age_after = source.age[first_step + source_step.ceil().long()]

        is_flipped = torch.rand(len(unit_of_step), 1, generator=generator) < 0.5
        offsets = self.offset_std * torch.randn(unit_count, len(self.offset_std), generator=generator)
        return FeatureSequences(
            features=source.features[nearest_step] - 2 * is_flipped * self.noise[nearest_step] + offsets[unit_of_step],
            age=torch.lerp(age_before, age_after, source_step.frac()) * warp_factors[unit_of_step],
            lengths=lengths,
            end_age=source.end_age[unit_indices] * warp_factors,
            failed=source.failed[unit_indices],
            baseline_step_count=source.baseline_step_count,
        )


def estimate_time_warp_std(fleet: Fleet) -> float:
    """Return the `time_warp_std` of an `Augmenter` for `fleet`, whose ages count from 0."""
    # About 40% of the standard deviation of the log lifetime, which is 1.28 / shape.
    lifetime_based_std = min(0.5 / WeibullDistribution.fit(fleet).shape, 0.15)
    # The lifetimes of a few units can be similar by chance, so a small fleet is warped more.
    min_std = min(4 / len(fleet), 0.3)
    return max(lifetime_based_std, min_std)


def select_histories(
    histories: FeatureSequences, unit_indices: Tensor, skip_counts: Tensor | int = 0, max_step_count: int | None = None
) -> FeatureSequences:
    """Return the units at `unit_indices` without their first `skip_counts` steps, cut to `max_step_count` steps."""
    lengths = (histories.lengths[unit_indices] - skip_counts).clamp(0, max_step_count)
    step_offsets = histories.first_step[unit_indices] + skip_counts - (lengths.cumsum(0) - lengths)
    steps = torch.arange(int(lengths.sum())) + step_offsets.repeat_interleave(lengths)
    return FeatureSequences(
        features=histories.features[steps],
        age=histories.age[steps],
        lengths=lengths,
        end_age=histories.end_age[unit_indices],
        failed=histories.failed[unit_indices],
        baseline_step_count=histories.baseline_step_count,
    )


def crop_long_histories(histories: FeatureSequences, generator: torch.Generator) -> FeatureSequences:
    """Keep either the start or the end of each overlong history, which would otherwise dominate the loss."""
    excess_counts = (histories.lengths - MAX_HISTORY_STEP_COUNT).clamp(min=0)
    if not excess_counts.any():
        return histories
    skip_counts = excess_counts * torch.randint(2, excess_counts.shape, generator=generator)
    return select_histories(histories, torch.arange(len(excess_counts)), skip_counts, MAX_HISTORY_STEP_COUNT)


def add_late_entry_copies(
    histories: FeatureSequences, unit_indices: Tensor, generator: torch.Generator
) -> FeatureSequences:
    """Return the units at `unit_indices`, followed by a copy of each with a random late entry."""
    skip_counts = _sample_late_entries(histories.lengths[unit_indices], 1.0, generator)
    return select_histories(histories, unit_indices.repeat(2), torch.cat([torch.zeros_like(skip_counts), skip_counts]))


def _sample_late_entries(lengths: Tensor, probability: float, generator: torch.Generator) -> Tensor:
    """Return the number of initial steps to skip, which is random with `probability` and otherwise 0."""
    selection_samples, fractions = torch.rand(2, len(lengths), generator=generator)
    return ((selection_samples < probability) * fractions * MAX_LATE_ENTRY_FRACTION * lengths).long()


def _extract_white_noise(age: Tensor, features: Tensor) -> Tensor:
    """Return each feature's residual from a smooth degradation curve, or zeros if it is autocorrelated."""
    if len(age) < _MIN_NOISE_STEP_COUNT:
        return torch.zeros_like(features)
    time = ((age - age[-1]) / (age[-1] - age[0]).clamp(min=1e-9)).double()  # from -1 to 0
    curves = torch.stack([time**0, time, (4 * time).exp(), (10 * time).exp()], 1)
    basis = torch.linalg.qr(curves).Q.float()
    residuals = features - basis @ (basis.T @ features)
    is_white = (residuals[1:] * residuals[:-1]).sum(0) < _MAX_NOISE_AUTOCORRELATION * residuals.square().sum(0)
    return residuals * is_white
