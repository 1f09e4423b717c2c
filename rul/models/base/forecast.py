"""The base class of forecast models."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from torch import Tensor, nn

from rul.core.fleet import Dataset
from rul.datamodules.base import DataModule
from rul.datamodules.forecast import ForecastBatch, ForecastDataModule
from rul.datamodules.health import HealthDataModule
from rul.datamodules.signals import SignalDataModule
from rul.evaluation.forecasts import compute_validation_metrics
from rul.models.base.model import FoldModel, UnusedOptions
from rul.predictors.base import Task
from rul.predictors.forecast.forecaster import ForecastMember
from rul.predictors.forecast.regular_series import SeriesOptions
from rul.predictors.forecast.signal import SignalOptions

_VALIDATION_SAMPLE_STRIDE = 16  # leaves 16 of the 256 samples, which is enough for their mean


class ForecastModel(FoldModel):
    """Trains a `Forecaster` on a table's signal or on the health index of bearings.

    Attributes:
        max_batch_count: A bound on the batches in an epoch; 1 for a model that is fitted without gradients.
    """

    datamodule_classes: ClassVar[Mapping[Task, type[DataModule]]] = {
        "signal": SignalDataModule,  # type: ignore[dict-item]
        "forecast": HealthDataModule,  # type: ignore[dict-item]
    }
    epochs = 8
    max_batch_count: ClassVar[int | None] = None

    def build_metadata(self, data: ForecastDataModule) -> dict[str, Any]:
        batch_size = getattr(self.options, "examples", 1)  # persistence and drift use no examples
        data.prepare(batch_size, self.max_batch_count)
        return data.build_metadata()

    def loss(self, member: ForecastMember, batch: ForecastBatch) -> dict[str, Tensor]:
        """Return the mean squared error of a point forecast."""
        inputs, targets = batch
        return {"loss": nn.functional.mse_loss(member.network(inputs), targets)}

    def validation_step(self, batch: ForecastBatch, index: int) -> None:
        """Log the loss and the RMSE of one member on the scale of the networks, where a typical change is 1."""
        inputs, targets = batch
        member = self.predictor.members[self.datamodule.validation_member]
        latent = self.predictor.latent[::_VALIDATION_SAMPLE_STRIDE].to(self.device)
        errors = member.sample(inputs, latent).mean(1) - targets
        scores = {"held_out/loss": self.loss(member, batch)["loss"], "held_out/rmse": errors.square().mean().sqrt()}
        self.log_dict(scores, batch_size=1, sync_dist=True)

    def calibrate(self, data: ForecastDataModule) -> dict[str, Any]:
        self.predictor.calibrate(data.build_calibration_sets())
        return compute_validation_metrics(self.predictor, data.build_validation_set())

    def iter_unused_options(
        self, data_options: SignalOptions | SeriesOptions, dataset: Dataset
    ) -> Iterator[UnusedOptions]:
        if isinstance(data_options, SignalOptions):
            if not data_options.test:
                yield UnusedOptions(("data.split_seed",), "with data.test=0")
        elif data_options.split == "alternate":
            yield UnusedOptions(("data.refit", "data.coarsest"), "with data.split=alternate")
        elif data_options.split != "rolling" and len(set(dataset.fleet.machines)) > 1:
            yield UnusedOptions(("data.refit",), "where each machine is left out in turn")
