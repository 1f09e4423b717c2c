"""Fixed adjustments of life quantiles, for inputs unlike those on which a model was calibrated.

Only `pipeline` applies them. Quantiles have shape (rows, levels), and tensors are in multiples of the time scale.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from rul.core.array_types import FloatArray
from rul.core.prediction import (
    LOWER_INDEX,
    MEDIAN_INDEX,
    QUANTILE_LEVELS,
    QUANTILE_WEIGHTS,
    QUANTILE_Z_SCORES,
    UPPER_INDEX,
    Prediction,
)
from rul.core.survival.weibull import WeibullDistribution
from rul.predictors.calibration.location_scale import from_log_life, to_log_life

_REAL_OUTLIER_PROBABILITY = 0.75  # assumed: that an unconfirmed outlier is degradation and not a sensor error
_OUTLIER_TRANSITION_WIDTH = 0.15  # in probability, between the quantiles with the outlier and those without it
_MAX_AGE_EXTRAPOLATION_RATIO = 3  # to the largest supported age; an older unit's quantiles grow no further
_AGE_EXTRAPOLATION_EXPONENT = 3  # of that ratio, at the upper bound of the interval
_ENTRY_AGE_GRID = np.linspace(0, 1.2, 7)  # median lifetimes at which a record of unknown age may have begun
_ENTRY_AGE_ITERATION_COUNT = 2


def adjust_for_outlier(quantiles: Tensor, quantiles_with_outlier: Tensor) -> Tensor:
    """Take the lower levels from `quantiles_with_outlier`, where it is the shorter, and the upper from `quantiles`."""
    sensor_error_weight = (QUANTILE_LEVELS - _REAL_OUTLIER_PROBABILITY) / _OUTLIER_TRANSITION_WIDTH
    weight = torch.tensor(sensor_error_weight).clamp(0, 1).float()
    return torch.lerp(quantiles_with_outlier.minimum(quantiles), quantiles, weight)


def adjust_for_stale_data(quantiles: Tensor, time_without_data: Tensor) -> Tensor:
    """Subtract all of `time_without_data` (rows,) at the lower bound and none at the upper: the unit may have stood."""
    running_fraction = torch.tensor(0.5 - QUANTILE_Z_SCORES / (2 * QUANTILE_Z_SCORES[UPPER_INDEX])).clamp(0, 1).float()
    return quantiles - time_without_data[:, None] * running_fraction


def pool_with_baseline(quantiles: Tensor, baseline_quantiles: Tensor, model_weight: Tensor) -> Tensor:
    """Return the logarithmic pool of two distributions that are taken to be normal in the log life.

    The result goes from `baseline_quantiles` at a `model_weight` (rows,) of 0 to `quantiles` at 1.
    """
    log_lives = to_log_life(torch.stack([quantiles, baseline_quantiles]).clamp(min=0))
    center = log_lives[..., MEDIAN_INDEX, None]
    width = (log_lives[..., UPPER_INDEX, None] - log_lives[..., LOWER_INDEX, None]).clamp(min=1e-3)
    precision = torch.stack([model_weight, 1 - model_weight])[..., None] / width.square()
    rescaled = center + (log_lives - center) / width / precision.sum(0).sqrt()
    pooled = from_log_life((rescaled * precision).sum(0) / precision.sum(0))
    return torch.where(model_weight[:, None] < 1, pooled, quantiles)


def adjust_for_age_extrapolation(quantiles: Tensor, age_ratio: Tensor) -> Tensor:
    """Lengthen the upper quantiles where `age_ratio` (rows,), to the largest supported age, exceeds 1.

    Such a unit degrades more slowly than any training unit.
    """
    exponent = torch.tensor(_AGE_EXTRAPOLATION_EXPONENT * QUANTILE_Z_SCORES / QUANTILE_Z_SCORES[UPPER_INDEX])
    exponent = exponent.clamp(0, _AGE_EXTRAPOLATION_EXPONENT).float()
    factor = age_ratio.clamp(1, _MAX_AGE_EXTRAPOLATION_RATIO)[:, None] ** exponent
    return torch.where(quantiles > 0, quantiles * factor, quantiles)


def marginalize_entry_age(
    predict: Callable[[float], Prediction], recorded_age: FloatArray, weibull: WeibullDistribution
) -> Prediction:
    """Return a mixture over the ages at which the records may have begun.

    The weights start from the probability of survival to each age. A unit with little life left is probably old, so
    they are then updated with the density of the lifetime that the mixture implies.

    Args:
        predict: Gives the prediction for an assumed entry age.
        recorded_age: (rows,), since the start of each record.
        weibull: The distribution of lifetimes.
    """
    entry_ages = _ENTRY_AGE_GRID * weibull.median
    predictions = [predict(entry_age) for entry_age in entry_ages]
    ages = entry_ages[:, None] + recorded_age
    mixture = _mix_quantiles(predictions, softmax(-weibull.compute_cumulative_hazard(ages), 0))
    for _ in range(_ENTRY_AGE_ITERATION_COUNT):
        lifetimes = (ages[..., None] + mixture.quantiles).clip(min=1e-3 * weibull.median)
        log_hazard = (mixture.quantiles < mixture.cap) * (weibull.shape - 1) * np.log(lifetimes)
        log_likelihood = log_hazard - weibull.compute_cumulative_hazard(lifetimes)
        mixture = _mix_quantiles(predictions, softmax(log_likelihood, 0) @ QUANTILE_WEIGHTS)
    return replace(mixture, model_sd=predictions[0].model_sd)


def _mix_quantiles(components: Sequence[Prediction], weights: FloatArray) -> Prediction:
    """`weights` has shape (components, rows)."""
    values = np.concatenate([component.quantiles for component in components], 1)
    masses = np.concatenate([weight[:, None] * QUANTILE_WEIGHTS for weight in weights / weights.sum(0)], 1)
    order = values.argsort(1)
    values = np.take_along_axis(values, order, 1)
    masses = np.take_along_axis(masses, order, 1)
    levels = masses.cumsum(1) - masses / 2
    quantiles = np.array([np.interp(QUANTILE_LEVELS, *row) for row in zip(levels, values, strict=True)], np.float32)
    return Prediction(quantiles[:, MEDIAN_INDEX], quantiles, components[0].cap)
