"""The predictor of every forecast model: sampling, calibration and quantiles."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Generic, TypeVar, cast

import numpy as np
import torch
from torch import Tensor, nn

from rul.core.array_types import IntArray
from rul.core.prediction import QUANTILE_LEVELS, Prediction
from rul.core.settings import Settings
from rul.nn.forecasters import Hinn
from rul.predictors.base import BasePredictor, NetworkFactory
from rul.predictors.calibration.sample_paths import SamplePathCalibrator
from rul.predictors.forecast.health_index import HealthIndexMetadata
from rul.predictors.forecast.representation import NO_MEMBER, HeldOutSet, Representation, Windows
from rul.predictors.forecast.sampling import (
    SAMPLE_COUNT,
    compute_sample_quantiles,
    sample_random_walk,
    sample_sobol_normals,
)
from rul.predictors.forecast.signal import SignalMetadata

MODEL_METHOD = "model"  # the trained networks; every other method is a baseline
_ORIGINS_PER_CHUNK = 64  # keeps the samples within the CPU cache

RepresentationT = TypeVar("RepresentationT", bound=Representation)


class ForecastMember(nn.Module):
    """The network of one cross-validation fold."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network: Any = network

    def sample(self, inputs: Tensor, latent: Tensor) -> Tensor:
        """Return uncalibrated paths (origins, samples, steps), from standard normal `latent` that broadcasts to them.

        A point forecast is surrounded with a random walk, whose scale the calibration then sets.
        """
        if isinstance(self.network, Hinn):
            return self.network.sample(inputs, latent)
        return self.network(inputs)[:, None] + sample_random_walk(latent)


class Forecaster(BasePredictor, Generic[RepresentationT]):
    """Forecasts a series with an ensemble of networks, and with the baselines that the ensemble is compared with.

    A subclass defines `build_network`. The metadata decides the `representation`, and with it the task.
    """

    metadata: Any  # HealthIndexMetadata or SignalMetadata; `representation.metadata` has the exact type

    def __init__(
        self, options: Settings, metadata: HealthIndexMetadata | SignalMetadata, network: NetworkFactory | None = None
    ) -> None:
        super().__init__(options, metadata)
        representation = self.representation
        self.task = representation.task
        self.dimensions = representation.dimensions
        build_network = network or self.build_network
        self.members = nn.ModuleList(
            ForecastMember(build_network(self.dimensions.channel_count)) for _ in range(self.dimensions.member_count)
        )
        self.calibrators: Any = nn.ModuleList(
            nn.ModuleDict({method: SamplePathCalibrator(self.dimensions.step_count) for method in self.methods})
            for _ in range(len(self.members) if representation.is_calibrated_per_member else 1)
        )

    @classmethod
    def parse_metadata(cls, values: dict[str, Any]) -> HealthIndexMetadata | SignalMetadata:
        """Validate `values` as the metadata of a table's signal if they describe a table, or else of a health index."""
        return SignalMetadata(**values) if "table_schema" in values else HealthIndexMetadata(**values)

    def build_network(self, channel_count: int) -> nn.Module:
        """Return the network of one member, for inputs with `channel_count` channels."""
        raise NotImplementedError

    @property
    def representation(self) -> RepresentationT:
        return cast(RepresentationT, self.metadata.build_representation())

    @property
    def methods(self) -> tuple[str, ...]:
        """The valid values of the `method` arguments: "model", then the baselines."""
        return (MODEL_METHOD, *self.representation.baselines)

    @cached_property
    def latent(self) -> Tensor:
        """Standard normal samples (samples, steps). All origins share them, which makes forecasts reproducible."""
        return sample_sobol_normals(self.dimensions.step_count)

    @torch.no_grad()
    def forecast(self, windows: Windows, members: IntArray | None = None, method: str = MODEL_METHOD) -> Prediction:
        """Return the calibrated distribution (origins, steps) of the series after each origin.

        Args:
            windows: The history up to each origin.
            members: The member that forecasts from each origin. None, like `NO_MEMBER`, selects the representation's
                default members.
            method: One of `methods`.
        """
        origin_count = len(windows.inputs)
        if members is None:
            members = np.full(origin_count, NO_MEMBER)
        mean = torch.empty(origin_count, self.dimensions.step_count)
        quantiles = torch.empty(*mean.shape, len(QUANTILE_LEVELS))
        for member, origin_indices, samples in self._iter_sample_chunks(windows, members, method):
            mean[origin_indices] = samples.mean(1)
            quantiles[origin_indices] = compute_sample_quantiles(self.get_calibrator(member, method)(samples))
        return windows.decode_forecast(mean, quantiles, self._get_baseline(method))

    @torch.no_grad()
    def calibrate(self, held_out_sets: Sequence[HeldOutSet]) -> None:
        """Fit the calibration of every method. `held_out_sets` has an entry for each element of `calibrators`."""
        for calibrators, held_out in zip(self.calibrators, held_out_sets, strict=True):
            samples = torch.empty(len(held_out.members), SAMPLE_COUNT, self.dimensions.step_count)
            for method, calibrator in calibrators.items():
                for _, origin_indices, chunk in self._iter_sample_chunks(held_out.windows, held_out.members, method):
                    samples[origin_indices] = chunk
                targets = held_out.windows.encode_values(held_out.observed, self._get_baseline(method))
                calibrator.fit(samples, targets, held_out.case_count)

    def get_calibrator(self, member: int, method: str = MODEL_METHOD) -> SamplePathCalibrator:
        """Return the calibrator for the samples of `member` by `method`."""
        return self.calibrators[member if self.representation.is_calibrated_per_member else 0][method]

    def sample_member(self, member: int, inputs: Tensor, latent: Tensor) -> Tensor:
        """Run `ForecastMember.sample` of `member` on the model's device, and return the paths on the CPU."""
        return self.members[member].sample(inputs.to(self.device), latent.to(self.device)).cpu()

    def _get_baseline(self, method: str) -> str:
        """Return the baseline whose residual `method` forecasts."""
        name = self.kind if method == MODEL_METHOD else method
        baselines = self.representation.baselines
        return name if name in baselines else baselines[-1]

    def _iter_sample_chunks(
        self, windows: Windows, members: IntArray, method: str
    ) -> Iterator[tuple[int, IntArray, Tensor]]:
        """Yield a member, the indices of some of its origins, and their uncalibrated samples."""
        for member in np.unique(members).tolist():
            member_origins = np.flatnonzero(members == member)
            pooled_members = self.representation.default_members if member == NO_MEMBER else [member]
            for start in range(0, len(member_origins), _ORIGINS_PER_CHUNK):
                origin_indices = member_origins[start : start + _ORIGINS_PER_CHUNK]
                if method == MODEL_METHOD:
                    samples = self._sample_pooled(pooled_members, windows.inputs[origin_indices])
                else:
                    samples = sample_random_walk(self.latent).repeat(len(origin_indices), 1, 1)
                yield member, origin_indices, windows.decompress_samples(samples)

    def _sample_pooled(self, members: list[int], inputs: Tensor) -> Tensor:
        """Give each member an equal part of the antithetic pairs, so that disagreement widens the interval."""
        parts = self.latent.view(2, len(members), -1, self.dimensions.step_count).transpose(0, 1).flatten(1, 2)
        samples = [self.sample_member(member, inputs, part) for member, part in zip(members, parts, strict=True)]
        return torch.cat(samples, 1)
