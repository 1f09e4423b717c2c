"""`bigru_ivbi`: a variational bidirectional GRU, and its baselines, which have other encoders."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from rul.core.fleet import Dataset
from rul.core.settings import load_default_config
from rul.datamodules.fleet import FleetDataModule
from rul.models.base.ensemble import MAX_IMPUTED_LIFE, EnsembleModel
from rul.models.base.model import UnusedOptions
from rul.predictors.features.samplers import Batch, WindowSampler
from rul.predictors.life.fleet_options import FleetOptions
from rul.predictors.life.window import WindowPredictor

_DEFAULTS = load_default_config("model/bigru_ivbi")
_PRIOR_OPTIONS = ("model.rho", "model.means", "model.scales")
_POSTERIOR_OPTIONS = ("model.mixture", "model.initial_scale", "model.kl_weight", "model.samples")


class BiGRUIVBI(EnsembleModel):
    """A variational network from a window to the capped life. conf/model/bigru_ivbi.yaml describes the arguments.

    loss = MSE + kl_weight KL(q || p) / windows, with p = rho N(m1, s1^2) + (1 - rho) N(m2, s2^2)

    >>> BiGRUIVBI(encoder="tcn", bayesian=False).options.rho
    0.25
    """

    predictor_class = WindowPredictor
    epochs = 12

    def __init__(
        self,
        encoder: str | dict[str, Any] = _DEFAULTS["encoder"],
        hidden: int = _DEFAULTS["hidden"],
        layers: int = _DEFAULTS["layers"],
        dropout: float = _DEFAULTS["dropout"],
        bayesian: bool = _DEFAULTS["bayesian"],
        rho: float = _DEFAULTS["rho"],
        mixture: str = _DEFAULTS["mixture"],
        means: Sequence[float] = _DEFAULTS["means"],
        scales: Sequence[float] = _DEFAULTS["scales"],
        initial_scale: float = _DEFAULTS["initial_scale"],
        kl_weight: float = _DEFAULTS["kl_weight"],
        samples: int = _DEFAULTS["samples"],
        members: int | None = _DEFAULTS["members"],
        calibrate: bool = _DEFAULTS["calibrate"],
        learning_rate: float = _DEFAULTS["learning_rate"],
        weight_decay: float = _DEFAULTS["weight_decay"],
    ) -> None:
        super().__init__(locals())

    def forward(self, windows: Tensor) -> Tensor:
        """Return the mean life (batch,), in the data's unit of time, for `windows` (batch, window, channels)."""
        predictor = self.predictor
        samples = [
            member.sample_outputs(windows, self.options.samples, seed) for seed, member in enumerate(predictor.members)
        ]
        lives = torch.cat(samples).mean(0) * predictor.unit * predictor.preprocessor.time_scale
        return lives.clamp(0, predictor.cap)

    def build_sampler(self, data: FleetDataModule) -> WindowSampler:
        return data.options.window_sampler

    def loss(self, member: nn.Module, batch: Batch) -> dict[str, Tensor]:
        output, kl = member(*batch.inputs)
        target_scale = self.predictor.unit
        target = batch.remaining / target_scale
        if last_steps := batch.last_step_batch:  # a censored life is extended by the prediction at its last step
            with torch.no_grad():
                extension = member(*last_steps.inputs)[0] - last_steps.remaining / target_scale
            target = target + ~batch.failed * extension.clamp(0, MAX_IMPUTED_LIFE / target_scale)
        mse = nn.functional.mse_loss(output, target.clamp(max=1) if self.predictor.cap else target)
        kl = kl / self.predictor.metadata.example_count
        return {"loss": mse + self.options.kl_weight * kl, "mse": mse, "kl": kl}

    def iter_unused_options(self, data_options: FleetOptions, dataset: Dataset) -> Iterator[UnusedOptions]:
        options = self.options
        if not options.bayesian:
            yield UnusedOptions(_PRIOR_OPTIONS + _POSTERIOR_OPTIONS, "with model.bayesian=false")
        elif options.mixture == "prior" and not options.kl_weight:
            yield UnusedOptions(_PRIOR_OPTIONS, "with model.kl_weight=0, which turns the prior off")
        if isinstance(options.encoder, dict):
            yield UnusedOptions(("model.layers", "model.dropout"), "for an encoder of your own")
        yield from super().iter_unused_options(data_options, dataset)
