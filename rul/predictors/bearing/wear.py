"""The predictor of `model=wear`: an accelerated failure time (AFT) regression on a bearing's degradation features."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn

from rul.core.array_types import FloatArray, IntArray
from rul.core.fleet import Fleet
from rul.core.prediction import MEDIAN_INDEX, QUANTILE_LEVELS, Prediction
from rul.core.survival.weibull import WeibullDistribution
from rul.predictors.base import BasePredictor, NetworkFactory, NetworkOptions
from rul.predictors.bearing.degradation_features import DEGRADATION_FEATURE_NAMES, compute_degradation_features
from rul.predictors.bearing.metadata import BearingMetadata
from rul.predictors.bearing.trend_prior import estimate_failure_rms, pool_quantiles, predict_trend_quantiles
from rul.predictors.calibration.bearing_life import inflate_regression_noise

RELATIVE_LIFE_OFFSET = 0.005  # in typical lives; keeps the logarithm finite at the last row
_FEATURE_KNOT = 0.5  # a feature gets a second slope above this log ratio
_AGE_DECAY_LOG_STD = 0.25  # age loses its weight as the standard deviation of the log lives exceeds this
_MAX_RELATIVE_AGE = 1.2  # in typical lives; the effect of age is not extrapolated further
_AGE_GAIN = 3  # brings the relative age to the scale of the other features
_PRIOR_LOG_LIFE_VARIANCE = 0.1  # divided by the failure count, because a few similar lives may be a coincidence


class WearOptions(NetworkOptions):
    """The `model.*` options of `wear`; see conf/model/wear.yaml."""

    shrinkage: NonNegativeFloat
    symptoms: bool
    prior: NonNegativeFloat = 0


@dataclass(frozen=True)
class WearFold:
    """Statistics of the bearings that one member trains on."""

    typical_life: float  # geometric mean, in seconds
    log_life_std: float
    failure_count: int  # of machines
    max_features: list[float]
    weibull: WeibullDistribution
    failure_rms: float | None = None  # None in model files from before the trend prior

    @classmethod
    def from_fleet(cls, fleet: Fleet) -> Self:
        log_lives = np.log(fleet.end_age[fleet.failed].clip(min=1e-9))
        return cls(
            typical_life=float(np.exp(log_lives.mean())),
            log_life_std=float(np.sqrt(log_lives.var() + _PRIOR_LOG_LIFE_VARIANCE / len(log_lives))),
            failure_count=len(set(fleet.machines[fleet.failed])),
            max_features=compute_degradation_features(fleet).max(0).tolist(),
            weibull=WeibullDistribution.fit(fleet),
            failure_rms=estimate_failure_rms(fleet),
        )


class WearMetadata(BearingMetadata):
    """The metadata of `wear`, with a fold for each member."""

    folds: list[WearFold]


class BearingAFTRegression(nn.Module):
    """log(remaining life / typical life) = intercept - weights . covariates + noise / shape.

    The weights are positive, so more degradation never means a longer life. The noise is that of a Weibull
    distribution whose rate has a gamma posterior from n failures: P(noise > z) = (1 + e^z / n)^-n.
    """

    def __init__(self, fold: WearFold, options: WearOptions) -> None:
        super().__init__()
        self.fold = fold
        self.options = options
        self.intercept = nn.Parameter(torch.zeros(()))
        self.log_shape = nn.Parameter(torch.zeros(()))
        self.raw_weights = nn.Parameter(torch.full((1 + 2 * len(DEGRADATION_FEATURE_NAMES),), -2.0))

    @property
    def weights(self) -> Tensor:
        """The weights of the age, of the features, and of the features' excess over the knot."""
        return nn.functional.softplus(self.raw_weights)

    def compute_location(self, features: Tensor, age: Tensor) -> Tensor:
        """Return the location (rows,) for `features` (rows, 5), clipped to the training range, and `age` in seconds."""
        features = features.minimum(features.new_tensor(self.fold.max_features)) * self.options.symptoms
        age_weight = np.exp(-((self.fold.log_life_std / _AGE_DECAY_LOG_STD) ** 2))
        age_feature = (age / self.fold.typical_life).clamp(max=_MAX_RELATIVE_AGE) * _AGE_GAIN * age_weight
        covariates = torch.cat([age_feature[:, None], features, (features - _FEATURE_KNOT).relu()], 1)
        return self.intercept - covariates @ self.weights

    def compute_quantiles(self, features: Tensor, age: Tensor) -> Tensor:
        """Return the quantiles (rows, levels) of the remaining life in seconds."""
        failure_count = self.fold.failure_count
        noise = np.log(failure_count * ((1 - QUANTILE_LEVELS) ** (-1 / failure_count) - 1))
        inflated_noise = torch.tensor(inflate_regression_noise(noise, failure_count))
        location = self.compute_location(features.to(self.weights), age.to(self.weights)).cpu()
        relative_lives = (location[:, None] + inflated_noise / self.log_shape.exp().cpu()).exp()
        return (relative_lives - RELATIVE_LIFE_OFFSET).relu() * self.fold.typical_life

    @torch.no_grad()
    def compute_doubling_effects(self) -> list[float]:
        """Return the factor on the life when each feature alone is at twice its healthy level."""
        feature_count = len(DEGRADATION_FEATURE_NAMES)
        features = torch.cat([torch.zeros(1, feature_count), np.log(2) * torch.eye(feature_count)])
        locations = self.compute_location(features, torch.zeros(len(features)))
        return (locations[1:] - locations[0]).exp().tolist()


class WearPredictor(BasePredictor):
    """Has a member for each fold of held-out machines, and a last member that trained on all of them."""

    kind = "wear"
    task = "bearing_life"
    options_class = WearOptions
    metadata_class = WearMetadata
    metadata: WearMetadata

    def __init__(self, options: WearOptions, metadata: WearMetadata, network: NetworkFactory | None = None) -> None:
        super().__init__(options, metadata)
        self.members = nn.ModuleList(BearingAFTRegression(fold, options) for fold in metadata.folds)

    def select_members(self, fleet: Fleet) -> IntArray:
        """Return for each bearing a member that did not train on its machine: the last one for a new machine."""
        members = self.metadata.find_held_out_members(fleet)
        return np.where(members < 0, len(self.members) - 1, members)

    @torch.no_grad()
    def predict(self, fleet: Fleet, age_only: bool = False) -> Prediction:
        """Return the remaining life in seconds at every row; with `age_only`, by each member's Weibull baseline."""
        features = torch.tensor(compute_degradation_features(fleet)).float()
        age = torch.tensor(fleet.age).float()
        row_members = self.select_members(fleet)[fleet.unit_index]
        quantiles = np.empty((len(age), len(QUANTILE_LEVELS)))
        for member_index in np.unique(row_members):
            rows = row_members == member_index
            member = self.members[member_index]
            if age_only:
                quantiles[rows] = member.fold.weibull.predict(fleet.age[rows]).quantiles
                continue
            quantiles[rows] = member.compute_quantiles(features[rows], age[rows]).numpy()
            if self.options.prior and self.options.symptoms:
                quantiles[rows] = self._pool_with_prior(member.fold, fleet.select_rows(rows), quantiles[rows])
        return Prediction(quantiles[:, MEDIAN_INDEX], quantiles)

    def _pool_with_prior(self, fold: WearFold, fleet: Fleet, quantiles: FloatArray) -> FloatArray:
        """The prior counts as `options.prior` failures."""
        assert fold.failure_rms
        prior_weight = self.options.prior / (self.options.prior + fold.failure_count)
        prior = predict_trend_quantiles(fleet, fold.failure_rms)
        return pool_quantiles(quantiles, prior, prior_weight, RELATIVE_LIFE_OFFSET * fold.typical_life)
