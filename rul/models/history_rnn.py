"""`history_rnn`: the distribution of the uncapped remaining life, from a unit's whole history."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from rul.core.fleet import Dataset
from rul.core.settings import load_default_config
from rul.datamodules.fleet import FleetDataModule
from rul.models.base.ensemble import MAX_IMPUTED_LIFE, EnsembleModel
from rul.models.base.life import WINDOW_OPTIONS
from rul.models.base.model import UnusedOptions
from rul.predictors.calibration.location_scale import compute_censored_normal_loss, from_log_life, to_log_life
from rul.predictors.features.samplers import Batch, SequenceSampler
from rul.predictors.life.fleet_options import FleetOptions
from rul.predictors.life.history_rnn import HistoryPredictor

_DEFAULTS = load_default_config("model/history_rnn")
_DEFAULT_BATCH_SIZE = 16  # sequences
_CENSORED_WEIGHT = 0.4  # a record may stop for a reason that the sensors do not show, which biases its label
_DISTANT_LOG_LIFE = -0.1  # about 0.8 time scales
_DISTANT_WEIGHT = 0.25  # of steps with a longer predicted life, which matter least for decisions
_QUADRATURE_NODES, _QUADRATURE_WEIGHTS = torch.tensor(np.array(np.polynomial.hermite_e.hermegauss(5))).float()


class HistoryRNN(EnsembleModel):
    """An ensemble of causal LSTMs, trained on the right-censored likelihood of log(life + offset).

    conf/model/history_rnn.yaml describes the arguments.
    """

    predictor_class = HistoryPredictor
    epochs = 16

    def __init__(
        self,
        hidden: int = _DEFAULTS["hidden"],
        members: int | None = _DEFAULTS["members"],
        calibrate: bool = _DEFAULTS["calibrate"],
        learning_rate: float = _DEFAULTS["learning_rate"],
        weight_decay: float = _DEFAULTS["weight_decay"],
    ) -> None:
        super().__init__(locals())

    def build_sampler(self, data: FleetDataModule) -> SequenceSampler:
        return build_history_sampler(data)

    def loss(self, member: nn.Module, batch: Batch) -> dict[str, Tensor]:
        return compute_history_loss(member, batch, self.predictor.metadata.has_censored_units)

    def iter_unused_options(self, data_options: FleetOptions, dataset: Dataset) -> Iterator[UnusedOptions]:
        yield UnusedOptions(WINDOW_OPTIONS, "for history_rnn, which reads whole histories")
        yield from super().iter_unused_options(data_options, dataset)


def build_history_sampler(data: FleetDataModule) -> SequenceSampler:
    """Return a sampler of whole histories, with the batch size of `data`."""
    return SequenceSampler(data.options.batch_size or _DEFAULT_BATCH_SIZE)


def compute_history_loss(member: nn.Module, batch: Batch, has_censored_units: bool) -> dict[str, Tensor]:
    """Return the weighted negative log-likelihood of `batch` under `member`, with the key "loss"."""
    location, scale = member(*batch.inputs)
    losses = compute_censored_normal_loss(to_log_life(batch.remaining) - location, scale, batch.failed)
    if has_censored_units:
        imputed_losses = _compute_imputed_censored_loss(location, scale, batch)
        losses = torch.where(batch.failed, losses, (losses + imputed_losses) / 2)
    # Unweighted, the last few steps would dominate the gradient, since their scale is small. Weights that depend on
    # the prediction, unlike weights that depend on the label, do not move the optimum.
    weights = batch.is_valid * scale.detach() * torch.where(location > _DISTANT_LOG_LIFE, _DISTANT_WEIGHT, 1)
    weights = weights * torch.where(batch.failed, 1, _CENSORED_WEIGHT)
    return {"loss": (losses * weights).sum() / weights.sum()}


def _compute_imputed_censored_loss(location: Tensor, scale: Tensor, batch: Batch) -> Tensor:
    """Return the expected loss if each unit's life follows the network's prediction at its last step.

    The censored likelihood says only that a life was longer than its record. The last readings often show that
    failure is near, and this passes that information to the earlier steps.
    """
    assert batch.is_valid is not None
    last_step = batch.is_valid.sum(1, keepdim=True) - 1
    last_location, last_scale, censored_life = (
        values.detach().gather(1, last_step) for values in (location, scale, batch.remaining)
    )
    nodes = _QUADRATURE_NODES.to(location)
    weights = _QUADRATURE_WEIGHTS.to(location)
    survival = torch.special.ndtr((last_location - to_log_life(censored_life)) / last_scale).clamp(min=1e-6)
    # (units, nodes): quantiles of the predicted life, given that it exceeds the censored life
    lives = from_log_life(last_location - last_scale * torch.special.ndtri(survival * torch.special.ndtr(nodes)))
    labels = to_log_life(batch.remaining[..., None] + (lives - censored_life).clamp(0, MAX_IMPUTED_LIFE)[:, None])
    return (labels - location[..., None]).square() @ weights / (2 * weights.sum() * scale.square()) + scale.log()
