"""Calibration of an ensemble's estimate of the log life, by censored maximum likelihood on held-out units.

Lives and ages are in multiples of the model's time scale, which is about the median lifetime.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rul.core.prediction import QUANTILE_LEVELS, QUANTILE_Z_SCORES

LOG_LIFE_OFFSET = 0.1  # keeps the log life finite at failure

_KNOTS = (0.0, 0.15, 0.35, 0.6, 0.8, 0.92, 0.97, 1.0)  # of the estimated life, as a fraction of the cap if there is one
_SATURATION_KNOT = 0.8  # from here on, a capped estimate may stand for any longer life
_BASIS_SIZE = len(_KNOTS) + 3  # a constant and two terms for late entry follow the knots
_LATE_ENTRY_AGE = 0.25  # at which the terms for late entry reach their full size
_EFFECTIVE_ROWS_PER_UNIT = 8  # the effective sample size of one unit's autocorrelated rows
_OUTLIER_SCALE = 3.5  # the standard deviation of the outlier component, relative to the inlier component
_MAX_OUTLIER_FRACTION = 0.2
_OUTLIER_PRIOR_LOGIT = -2  # centres the prior at 2.4% of outliers
_MAX_LOG_LIFE = 5  # prevents an overflow in the far tail


def to_log_life(life: Tensor) -> Tensor:
    """Return log(`life` + offset). Errors grow with the remaining life, and are close to normal on this scale."""
    return (life + LOG_LIFE_OFFSET).log()


def from_log_life(log_life: Tensor) -> Tensor:
    """Invert `to_log_life`."""
    return log_life.exp() - LOG_LIFE_OFFSET


def compute_censored_normal_loss(error: Tensor, scale: Tensor, is_uncensored: Tensor) -> Tensor:
    """Return the negative log-likelihood of `error` under N(0, `scale`), or of exceeding it where it is censored."""
    z_score = error / scale
    density_loss = z_score.square() / 2 + scale.log()
    if is_uncensored.all():
        return density_loss
    return torch.where(is_uncensored, density_loss, -torch.special.log_ndtr(-z_score))


class LogLifeEstimate(NamedTuple):
    """An ensemble's uncalibrated estimate of the log life. Each field has shape (steps,)."""

    location: Tensor
    aleatoric_std: Tensor  # the noise, which calibration rescales
    epistemic_std: Tensor  # between members and between samples of their weights
    entry_age: Tensor  # at which the unit's record began
    baseline_fraction: Tensor  # how much of the unit's baseline window has been observed, up to 1


class LocationScaleCalibrator(nn.Module):
    """Shifts the location and rescales the noise, each as a function of the estimated life and of late entry.

    A normal prior keeps both close to the identity. The error is a mixture with a small outlier component, so that
    one atypical unit widens the far tails instead of every interval. Few failures widen it as in Student's t.
    Until it is fitted, the spread is the epistemic one alone.

    Args:
        cap: The life at which the estimates saturate, or None.
    """

    shift: Tensor
    log_scale: Tensor
    standardized_quantiles: Tensor
    is_fitted: Tensor

    def __init__(self, cap: float | None) -> None:
        super().__init__()
        self.cap = cap
        self.register_buffer("shift", torch.zeros(_BASIS_SIZE))
        self.register_buffer("log_scale", torch.zeros(_BASIS_SIZE))
        self.register_buffer("standardized_quantiles", torch.tensor(QUANTILE_Z_SCORES).float())
        self.register_buffer("is_fitted", torch.tensor(0.0))

    def forward(self, estimate: LogLifeEstimate) -> Tensor:
        """Return the quantiles (steps, levels) of the remaining life."""
        basis = self._build_basis(estimate)
        location, scale = self._transform(estimate, basis, self.shift.cpu(), self.log_scale.cpu())
        log_life = location[:, None] + scale[:, None] * self.standardized_quantiles.cpu()
        return from_log_life(log_life.clamp(max=_MAX_LOG_LIFE))

    def fit(
        self,
        estimate: LogLifeEstimate,
        remaining_life: Tensor,
        failed: Tensor,
        unit_count: int,
        failure_count: int,
        small_sample_factor: float = 1,
    ) -> None:
        """Maximize the posterior on held-out steps.

        Args:
            estimate: At each step, by a member that was not trained on its unit.
            remaining_life: (steps,), until failure or censoring.
            failed: (steps,), false where `remaining_life` is censored.
            unit_count: The number of units to which the steps belong.
            failure_count: How many of them failed; at least 1.
            small_sample_factor: Scales the widening for few failures.
        """
        cap = self.cap or torch.inf
        target = to_log_life(remaining_life.clamp(max=cap))
        is_uncensored = failed & (remaining_life < cap)
        prior_std = self._build_prior_std(failure_count / unit_count)
        standardized_coefficients = torch.zeros_like(prior_std, requires_grad=True)
        outlier_logit = torch.zeros((), requires_grad=True)
        optimizer = torch.optim.LBFGS(
            [standardized_coefficients, outlier_logit], max_iter=50, line_search_fn="strong_wolfe"
        )
        basis = self._build_basis(estimate)
        self.is_fitted.fill_(1)

        def compute_outlier_fraction() -> Tensor:
            return _MAX_OUTLIER_FRACTION * (outlier_logit + _OUTLIER_PRIOR_LOGIT).sigmoid()

        def compute_loss() -> Tensor:
            optimizer.zero_grad()
            location, scale = self._transform(estimate, basis, *(standardized_coefficients * prior_std))
            inlier, outlier = (
                -compute_censored_normal_loss(target - location, scale * factor, is_uncensored)
                for factor in (1, _OUTLIER_SCALE)
            )
            log_likelihood = torch.logaddexp(
                inlier + (-compute_outlier_fraction()).log1p(), outlier + compute_outlier_fraction().log()
            )
            penalty = standardized_coefficients.square().sum() + outlier_logit.square()
            loss = -log_likelihood.mean() + penalty / (2 * _EFFECTIVE_ROWS_PER_UNIT * unit_count)
            loss.backward()
            return loss

        optimizer.step(compute_loss)
        coefficients = standardized_coefficients.detach() * prior_std
        self.shift = coefficients[0].clone()
        self.log_scale = coefficients[1].clone()
        self.standardized_quantiles = _compute_standardized_quantiles(
            compute_outlier_fraction().item(), failure_count / small_sample_factor
        )

    def _build_prior_std(self, failed_fraction: float) -> Tensor:
        """Return (2, basis): the prior standard deviations of `shift` and `log_scale`."""
        # A record often stops because failure is near, which would look like a shift. So censoring tightens its prior.
        shift_factor = failed_fraction**3
        knot_shifts = [0.5 if self.cap and knot >= _SATURATION_KNOT else 0.03 * shift_factor for knot in _KNOTS]
        shifts = [*knot_shifts, 0.01 * shift_factor, 0.05, 0.05]
        log_scales = [0.4] * len(_KNOTS) + [2.0, 0.5, 0.5]
        return torch.tensor([shifts, log_scales])

    def _transform(
        self, estimate: LogLifeEstimate, basis: Tensor, shift: Tensor, log_scale: Tensor
    ) -> tuple[Tensor, Tensor]:
        noise = self.is_fitted.cpu() * estimate.aleatoric_std * (basis @ log_scale).clamp(-8, 8).exp()
        return estimate.location + basis @ shift, (noise.square() + estimate.epistemic_std.square() + 1e-12).sqrt()

    def _build_basis(self, estimate: LogLifeEstimate) -> Tensor:
        """Return (steps, basis): linear B-splines of the estimated life, a constant, and two terms for late entry."""
        knots = torch.tensor(_KNOTS)
        life_fraction = from_log_life(estimate.location)[:, None] / (self.cap or 1.0)
        ramps = ((life_fraction - knots[:-1]) / (knots[1:] - knots[:-1])).clamp(0, 1)
        ones = torch.ones_like(life_fraction)
        splines = torch.cat([ones, ramps], 1) - torch.cat([ramps, ones * 0], 1)
        late_entry = (estimate.entry_age[:, None] / _LATE_ENTRY_AGE).clamp(0, 1)
        return torch.cat([splines, ones, late_entry, late_entry * (1 - estimate.baseline_fraction[:, None])], 1)


def _compute_standardized_quantiles(outlier_fraction: float, failure_count: float) -> Tensor:
    """Return the quantiles of a mixture of two Student t distributions, inflated for the error of the location."""
    from scipy.special import stdtr

    grid = np.linspace(-40, 40, 16_001)
    inlier_cdf = stdtr(2 * failure_count, grid)
    outlier_cdf = stdtr(2 * failure_count, grid / _OUTLIER_SCALE)
    quantiles = np.interp(QUANTILE_LEVELS, (1 - outlier_fraction) * inlier_cdf + outlier_fraction * outlier_cdf, grid)
    return torch.tensor(quantiles * (1 + 0.5 / failure_count) ** 0.5).float()
