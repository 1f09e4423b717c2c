"""The base class of all predictors, and the metadata that each stores beside its weights."""

from collections.abc import Callable
from itertools import chain
from typing import Any, ClassVar, Literal

import torch
from pydantic import BaseModel, ConfigDict, NonNegativeFloat, PositiveFloat
from torch import nn

from rul.core.counts.history import FleetCountHistory
from rul.core.settings import Settings
from rul.core.verdict import NOT_EVALUATED, Verdict

Task = Literal["life", "forecast", "signal", "bearing_life"]
NetworkFactory = Callable[[int], nn.Module]  # takes the number of input channels


class NetworkOptions(Settings):
    """The optimizer's options of a model that is trained by gradient descent."""

    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat


class ModelMetadata(BaseModel):
    """The fitted state of a predictor other than its weights. It serializes to tensors and plain values."""

    model_config = ConfigDict(arbitrary_types_allowed=True, defer_build=True)

    name: str = "A model"
    trained_on: str  # the name of the data set
    simulated: bool
    fingerprint: str = ""  # of the training data
    source_options: dict[str, Any] = {}  # the `data.*` options, with which `rul evaluate` loads that data again
    custom_model_spec: dict[str, Any] | None = None  # the `_target_` and arguments of a user's model class
    validation_metrics: dict[str, Any] | None = None  # None until the predictor is calibrated
    verdict: Verdict | None = None  # from cross-validation, unless a backtest or the test split overruled it
    # Only for a life model of dated data.
    count_history: FleetCountHistory | None = None
    backtest: dict[str, Any] | None = None  # as in metrics.json


class BasePredictor(nn.Module):
    """A trained model: its options, its metadata and an ensemble of `members`.

    Args:
        options: An instance of `options_class`.
        metadata: The result of `parse_metadata`.
        network: Builds the network of each member in place of the built-in one.
    """

    kind: ClassVar[str]  # identifies the class in model files, which contain no import paths
    options_class: ClassVar[type[Settings]]
    metadata_class: ClassVar[type[ModelMetadata]]
    supports_fine_tuning: ClassVar[bool] = False  # whether `init=` can start a training from it
    supports_onnx_export: ClassVar[bool] = False
    task: Task
    members: Any

    def __init__(self, options: Any, metadata: Any, network: NetworkFactory | None = None) -> None:
        super().__init__()
        self.options = options
        self.metadata = metadata

    @classmethod
    def parse_metadata(cls, values: dict[str, Any]) -> ModelMetadata:
        """Validate the metadata fields in `values`, as a model builds them or a model file stores them."""
        return cls.metadata_class(**values)

    @property
    def device(self) -> torch.device:
        return next(chain(self.parameters(), self.buffers())).device

    @property
    def verdict(self) -> Verdict:
        """Whether to use the model, as decided in training."""
        return self.metadata.verdict or NOT_EVALUATED

    @property
    def notes(self) -> list[str]:
        """Sentences that describe the choices made in training."""
        return []
