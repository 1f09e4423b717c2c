"""The predictor of BiGRU-IVBI and of the other networks that read a fixed window of steps."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from rul.core.instantiation import instantiate_class
from rul.core.settings import Proportion
from rul.nn.encoders import EncoderName, WindowRegressor, build_encoder
from rul.nn.variational import DeterministicNetwork, GaussianMixture, VariationalNetwork
from rul.predictors.base import NetworkFactory
from rul.predictors.calibration.location_scale import LOG_LIFE_OFFSET, to_log_life
from rul.predictors.calibration.pipeline import WINDOW_NETWORK_ALEATORIC_STD
from rul.predictors.features.sequences import FeatureSequences
from rul.predictors.life.ensemble import EnsembleOptions, EnsemblePredictor

_BATCH_STEP_COUNT = 4096  # bounds the memory


class WindowOptions(EnsembleOptions):
    """The `model.*` options of the window networks. conf/model/bigru_ivbi.yaml describes each."""

    config_name = "model/bigru_ivbi"

    encoder: EncoderName | dict[str, Any]
    layers: PositiveInt
    dropout: Annotated[float, Field(ge=0, lt=1)]
    bayesian: bool
    rho: Proportion
    mixture: Literal["prior", "posterior"]
    means: tuple[float, float]
    scales: tuple[PositiveFloat, PositiveFloat]
    initial_scale: PositiveFloat
    kl_weight: NonNegativeFloat
    samples: Annotated[int, Field(ge=2)]


class WindowPredictor(EnsemblePredictor):
    """Each member regresses the capped life on a window. A Bayesian member gives several samples of it."""

    kind = "bigru_ivbi"
    options_class = WindowOptions
    has_capped_targets = True
    options: WindowOptions

    @property
    def unit(self) -> float:
        """The scale of the networks' target: the life, in multiples of the time scale, for which they output 1."""
        return self.calibrator.cap or 1.0

    def build_member(self, network: NetworkFactory | None) -> nn.Module:
        options = self.options
        channel_count = self.data.window_sampler.count_channels(self.preprocessor.feature_count)
        regressor = (network or self._build_regressor)(channel_count)
        if not options.bayesian:
            return DeterministicNetwork(regressor)
        mixture = GaussianMixture(options.rho, options.means, options.scales)
        return VariationalNetwork(regressor, mixture, options.mixture, options.initial_scale)

    def compute_moments(
        self, histories: FeatureSequences, steps: Tensor, members: Sequence[Any], is_approximate: bool
    ) -> Tensor:
        # Samples come in antithetic pairs.
        pair_count = 1 if is_approximate else -(-self.options.samples // (2 * len(members)))
        batches = []
        for batch_steps in steps.split(_BATCH_STEP_COUNT):
            windows = self.data.window_sampler.gather_windows(histories, batch_steps)
            samples = [member.sample_outputs(windows, 2 * pair_count, seed) for seed, member in enumerate(members)]
            batches.append(torch.cat(samples))
        lives = torch.cat(batches, 1) * self.unit
        mean = lives.mean(0).clamp(0, self.calibrator.cap)
        aleatoric_std = torch.full_like(mean, WINDOW_NETWORK_ALEATORIC_STD)
        return torch.stack([to_log_life(mean), aleatoric_std, lives.std(0) / (mean + LOG_LIFE_OFFSET)])

    def _build_regressor(self, channel_count: int) -> nn.Module:
        options = self.options
        window = self.data.window
        if isinstance(options.encoder, dict):
            encoder = instantiate_class(options.encoder | {"channels": channel_count}, nn.Module, window=window)
        else:
            encoder = build_encoder(
                options.encoder, channel_count, window, options.hidden, options.layers, options.dropout
            )
        return WindowRegressor(encoder, channel_count, window, options.hidden)
