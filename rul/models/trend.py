"""The LightningModule that pretrains the first-passage network of `rul.trend`."""

from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor

from rul.core.prediction import QUANTILE_LEVELS, QUANTILE_Z_SCORES
from rul.nn.first_passage import FirstPassageNetwork
from rul.predictors.features.trajectory import TRAJECTORY_FEATURE_COUNT

_MARGIN_FRACTION_WEIGHTS = (0.15, 0.15, 0.15, 1)  # the time to the threshold itself matters most


class TrendModel(LightningModule):
    """Quantile regression on simulated degradation. Its optimum is the posterior, with the simulator as the prior."""

    def __init__(self, learning_rate: float = 2e-3, weight_decay: float = 0.02) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.network = FirstPassageNetwork(TRAJECTORY_FEATURE_COUNT)
        self.levels = torch.nn.Buffer(torch.tensor(QUANTILE_LEVELS).float())
        # The pinball loss of an extreme quantile is small, so without a weight it would converge last.
        level_weights = torch.tensor(1 + QUANTILE_Z_SCORES**2 / 2).float()
        self.loss_weights = torch.nn.Buffer(torch.tensor(_MARGIN_FRACTION_WEIGHTS)[:, None] * level_weights)

    def training_step(self, batch: tuple[Tensor, Tensor], index: int) -> Tensor:
        """Return the pinball loss of `batch`: features (rows, features) and log time ratios (rows, fractions)."""
        features, log_time_ratios = batch
        errors = log_time_ratios[..., None] - self.network(features)
        return (self.loss_weights * errors * (self.levels - (errors < 0).float())).mean()

    def configure_optimizers(self) -> Any:
        learning_rate = self.hparams["learning_rate"]
        optimizer = torch.optim.AdamW(
            self.parameters(), learning_rate, weight_decay=self.hparams["weight_decay"], fused=True
        )
        scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, learning_rate, self.trainer.max_steps, pct_start=0.1)
        return [optimizer], [{"scheduler": scheduler, "interval": "step"}]
