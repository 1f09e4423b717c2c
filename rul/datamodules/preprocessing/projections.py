"""Dimensionality reduction of the scaled sensors, by PCA or by slow feature analysis."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from rul.core.errors import InputError
from rul.core.fleet import Fleet
from rul.predictors.features.preprocessor import Preprocessor
from rul.predictors.features.row_index import RowIndex
from rul.predictors.features.sequences import FeatureSequences

_MIN_VARIANCE_RATIO = 1.06  # of a slow feature's variance to its noise variance; pure noise has 1
_MIN_FEATURE_COUNT = 3  # so that a noisy fleet keeps more than its slowest feature
_EXTRA_REGIME_FEATURE_COUNT = 2  # weak features that the weights of each regime may still lift above the noise
_REGIME_ITERATION_COUNT = 3
_NOISE_RIDGE = 0.003  # relative to a sensor's variance; avoids amplifying the difference of two near-duplicates
_MIN_NOISE_DIVISOR = 2  # a slow feature's noise has a standard deviation of at most 1/2
_MAX_FEATURE_STD = 2.5  # of a slow feature with a high signal-to-noise ratio
# Subsampling bounds the time of the fit.
_MAX_ROW_COUNT = 300_000
_MIN_UNIT_COUNT = 30
_MAX_COVARIANCE_ROW_COUNT = 200_000


def fit_projection(fleet: Fleet, preprocessor: Preprocessor, pca: float | None) -> Preprocessor:
    """Return `preprocessor` with a projection that is fitted to `fleet`.

    `pca` is a number of principal components, a fraction of the variance below 1, or None for slow features.

    Raises:
        InputError: If `pca` exceeds the number of sensors.
    """
    unit_stride = min(math.ceil(len(fleet.age) / _MAX_ROW_COUNT), max(len(fleet) // _MIN_UNIT_COUNT, 1))
    fleet = fleet.select_units(np.arange(0, len(fleet), unit_stride))
    sequences, _ = FeatureSequences.from_fleet(fleet, preprocessor)
    is_per_regime = not pca and preprocessor.conditions and len(preprocessor.conditions.regimes) > 1
    if pca:
        components = _select_principal_components(sequences.features, pca)
    else:
        components = _compute_slow_components(sequences, _EXTRA_REGIME_FEATURE_COUNT if is_per_regime else 0)
    preprocessor = replace(preprocessor, center=sequences.features.mean(0).double(), components=components[None])
    return _fit_regime_components(fleet, preprocessor) if is_per_regime else preprocessor


def compute_principal_components(features: Tensor) -> tuple[Tensor, Tensor]:
    """Return the explained variance ratios of `features` (rows, sensors), descending, and the components as columns."""
    variances, components = torch.linalg.eigh(_compute_covariance(features))
    return variances.flip(0) / variances.sum(), _normalize_signs(components.flip(1))


def _select_principal_components(features: Tensor, pca: float) -> Tensor:
    variance_ratios, components = compute_principal_components(features)
    count = int((variance_ratios.cumsum(0) < pca).sum()) + 1 if pca < 1 else int(pca)
    if count > len(variance_ratios):
        raise InputError(f"pca={count} is more than the {len(variance_ratios)} sensors in use.")
    return components[:, :count].clone()


def _compute_slow_components(sequences: FeatureSequences, extra_count: int) -> Tensor:
    """Return the combinations of sensors that vary more over a life than from step to step, slowest first.

    Unlike PCA, this keeps a weak degradation trend and drops strong white noise.
    """
    total_covariance = _compute_covariance(sequences.features)
    differences = sequences.features.diff(dim=0)[sequences.step_in_unit[1:] > 0]
    noise_covariance = _compute_covariance(differences) / 2 + (_NOISE_RIDGE * total_covariance.diag() + 1e-12).diag()
    whitening = torch.linalg.inv(torch.linalg.cholesky(noise_covariance)).T
    variance_ratios, rotation = torch.linalg.eigh(whitening.T @ total_covariance @ whitening)
    divisors = (variance_ratios.clamp(min=0).sqrt() / _MAX_FEATURE_STD).clamp(min=_MIN_NOISE_DIVISOR)
    components = whitening @ rotation / divisors
    count = max(int((variance_ratios > _MIN_VARIANCE_RATIO).sum()), _MIN_FEATURE_COUNT) + extra_count
    return _normalize_signs(components.flip(1))[:, :count].clone()


def _fit_regime_components(fleet: Fleet, preprocessor: Preprocessor) -> Preprocessor:
    """Give each regime its own weights, since a sensor may show degradation in only some regimes.

    Each iteration regresses the features of the neighboring steps on the sensors, and repeats the slow feature
    analysis on the result.
    """
    assert preprocessor.conditions
    regime_count = len(preprocessor.conditions.regimes)
    readings = torch.tensor(fleet.readings)
    values = preprocessor.center_readings(readings, RowIndex.from_fleet(fleet))
    regime_indices = preprocessor.conditions.assign_regime(readings)
    shared_weights = preprocessor.components[0]
    sensor_count = values.shape[1]
    ridge = sensor_count * values.var() * torch.eye(sensor_count)  # shrinks a rare regime to the shared weights
    for iteration in range(1, _REGIME_ITERATION_COUNT + 1):
        has_neighbors, neighbor_means = _compute_neighbor_means(fleet, preprocessor)
        weights = []
        for regime_index in range(regime_count):
            is_in_regime = regime_indices[has_neighbors] == regime_index
            inputs = values[has_neighbors][is_in_regime]
            residuals = neighbor_means[is_in_regime].double() - inputs @ shared_weights
            weights.append(shared_weights + torch.linalg.solve(inputs.T @ inputs + ridge, inputs.T @ residuals))
        preprocessor = replace(preprocessor, components=torch.stack(weights))
        sequences, _ = FeatureSequences.from_fleet(fleet, preprocessor)
        extra_count = 0 if iteration == _REGIME_ITERATION_COUNT else shared_weights.shape[1]  # prune only at the end
        rotation = _compute_slow_components(sequences, extra_count)
        preprocessor = replace(preprocessor, components=preprocessor.components @ rotation)
        shared_weights = shared_weights @ rotation
    return preprocessor


def _compute_neighbor_means(fleet: Fleet, preprocessor: Preprocessor) -> tuple[Tensor, Tensor]:
    """Return a mask of the rows that have steps -3..-1 and +2..+4, and the mean features of those steps."""
    sequences, steps = FeatureSequences.from_fleet(fleet, preprocessor)
    first_step = steps - sequences.step_in_unit[steps]
    last_step = first_step + sequences.lengths[sequences.unit_index[steps]] - 1
    has_neighbors = (steps - 3 >= first_step) & (steps + 4 <= last_step)
    steps = steps[has_neighbors]
    return has_neighbors, (sequences.compute_mean(steps - 3, steps) + sequences.compute_mean(steps + 2, steps + 5)) / 2


def _compute_covariance(features: Tensor) -> Tensor:
    stride = math.ceil(len(features) / _MAX_COVARIANCE_ROW_COUNT)
    return torch.atleast_2d(features[::stride].double().T.cov(correction=0))


def _normalize_signs(components: Tensor) -> Tensor:
    """Make the largest entry of each column positive, since an eigenvector's sign is arbitrary."""
    return components * components.gather(0, components.abs().argmax(0, keepdim=True)).sign()
