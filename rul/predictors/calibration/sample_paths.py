"""Calibration of a forecaster's sample paths to its errors on held-out data."""

import math

import torch
from torch import Tensor, nn

from rul.core.prediction import NOMINAL_COVERAGE

INNER_COVERAGE = 0.5  # of the inner interval; the outer one has NOMINAL_COVERAGE
ORIGINS_PER_INDEPENDENT_CASE = 4  # neighboring origins share their targets
PRIOR_ORIGIN_COUNT = 200  # at this many origins half of the correction applies, so that one jump does not decide it
_MAX_SAMPLED_ORIGIN_COUNT = 64  # enough to estimate the quantiles of the samples


class SamplePathCalibrator(nn.Module):
    """Rescales samples about their mean, step by step, so that the 50% and 95% intervals cover held-out targets.

    The map is piecewise linear and monotonic, so a path keeps its rank at every step and a second mode is preserved.
    Distances are measured in mean absolute deviations of the samples.
    """

    sample_quantiles: Tensor  # (2, steps) distances that contain 50% and 95% of the samples
    error_quantiles: Tensor  # (2, steps) distances that contain 50% and 95% of the held-out targets

    def __init__(self, step_count: int) -> None:
        super().__init__()
        self.register_buffer("sample_quantiles", torch.tensor([[1.0], [2.0]]).repeat(1, step_count))
        self.register_buffer("error_quantiles", self.sample_quantiles.clone())

    def forward(self, samples: Tensor) -> Tensor:
        """Return the calibrated `samples` (origins, samples, steps)."""
        center, scale = _compute_center_and_scale(samples)
        distance = (samples - center).abs() / scale
        inner, outer = self.sample_quantiles.cpu()
        calibrated_inner, calibrated_outer = self.error_quantiles.cpu()
        calibrated_distance = (
            distance.minimum(inner) * (calibrated_inner / inner)
            + (distance.clamp(inner, outer) - inner) * ((calibrated_outer - calibrated_inner) / (outer - inner))
            + (distance - outer).relu() * (calibrated_outer / outer)
        )
        return center + (samples - center).sign() * calibrated_distance * scale

    def fit(self, samples: Tensor, targets: Tensor, case_count: int | None = None) -> None:
        """Fit the map to held-out origins.

        Args:
            samples: Uncalibrated samples (origins, samples, steps).
            targets: Observed values (origins, steps) on the same scale, NaN where unknown.
            case_count: Number of independent cases; few of them widen the outer interval. None estimates it from the
                number of origins, as within one bearing, and then few origins also shrink the map towards identity.
        """
        origin_count = len(targets)
        if case_count:
            finite_sample_correction = 1 / case_count
            correction_weight = 1.0
        else:
            finite_sample_correction = ORIGINS_PER_INDEPENDENT_CASE / origin_count
            correction_weight = origin_count / (origin_count + PRIOR_ORIGIN_COUNT)
        outer_coverage = min(NOMINAL_COVERAGE * (1 + finite_sample_correction), 1)

        center, scale = _compute_center_and_scale(samples)
        stride = math.ceil(origin_count / _MAX_SAMPLED_ORIGIN_COUNT)
        distances = ((samples - center).abs() / scale)[::stride].flatten(0, 1)
        errors = ((targets[:, None] - center).abs() / scale)[:, 0]
        error_quantiles = errors.nanquantile(torch.tensor([INNER_COVERAGE, outer_coverage]), 0).clamp(min=1e-3)
        self.sample_quantiles = distances.quantile(torch.tensor([INNER_COVERAGE, NOMINAL_COVERAGE]), 0)
        ratio = (error_quantiles / self.sample_quantiles).nan_to_num(1)
        self.error_quantiles = self.sample_quantiles * ratio**correction_weight


def _compute_center_and_scale(samples: Tensor) -> tuple[Tensor, Tensor]:
    center = samples.mean(1, keepdim=True)
    return center, (samples - center).abs().mean(1, keepdim=True).clamp(min=1e-6)
