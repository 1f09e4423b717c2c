"""`model=drift`: linear extrapolation of a table's signal."""

from collections.abc import Mapping
from typing import ClassVar

from rul.datamodules.base import DataModule
from rul.datamodules.signals import SignalDataModule
from rul.models.base.forecast import ForecastModel
from rul.predictors.base import Task
from rul.predictors.forecast.architectures import DriftForecaster


class Drift(ForecastModel):
    """Extrapolates the signal's recent trend. Only the trend's two lags and the prediction intervals are fitted."""

    predictor_class = DriftForecaster
    datamodule_classes: ClassVar[Mapping[Task, type[DataModule]]] = {"signal": SignalDataModule}
    epochs = 1
    max_batch_count = 1

    def __init__(self) -> None:
        super().__init__({})
