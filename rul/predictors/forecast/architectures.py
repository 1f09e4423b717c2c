"""The kinds of forecaster, each with its `model.*` options and its network."""

from typing import Annotated, Any

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import nn

from rul.core.settings import Settings
from rul.nn import forecasters
from rul.predictors.base import NetworkOptions
from rul.predictors.forecast.forecaster import Forecaster


class NeuralOptions(NetworkOptions):
    """The options of `lstm` and `cnn`: the hidden size, and the number of examples in a batch."""

    hidden: PositiveInt
    examples: PositiveInt


class HinnOptions(NeuralOptions):
    """The options of `hinn`, which add the number of coupling blocks."""

    blocks: NonNegativeInt


class SvmOptions(Settings):
    """The options of `svm`. The Gram matrix grows with the square of `examples`, which bounds it."""

    examples: Annotated[int, Field(ge=10, le=10_000)]
    penalty: PositiveFloat
    epsilon: NonNegativeFloat
    gamma: PositiveFloat


class HinnForecaster(Forecaster[Any]):
    kind = "hinn"
    options_class = HinnOptions

    def build_network(self, channel_count: int) -> nn.Module:
        return forecasters.Hinn(channel_count, self.dimensions.step_count, self.options.hidden, self.options.blocks)


class LstmForecaster(Forecaster[Any]):
    kind = "lstm"
    options_class = NeuralOptions

    def build_network(self, channel_count: int) -> nn.Module:
        return forecasters.Lstm(channel_count, self.dimensions.step_count, self.options.hidden)


class CnnForecaster(Forecaster[Any]):
    kind = "cnn"
    options_class = NeuralOptions

    def build_network(self, channel_count: int) -> nn.Module:
        return forecasters.Cnn(channel_count, self.dimensions.lookback, self.dimensions.step_count, self.options.hidden)


class SvmForecaster(Forecaster[Any]):
    kind = "svm"
    options_class = SvmOptions

    def build_network(self, channel_count: int) -> nn.Module:
        return forecasters.SupportVectorRegression(
            self.dimensions.lookback * channel_count,
            self.dimensions.step_count,
            self.options.examples,
            self.options.gamma,
        )


class BaselineForecaster(Forecaster[Any]):
    """Forecasts with the baseline that its `kind` names."""

    options_class = Settings

    def build_network(self, channel_count: int) -> nn.Module:
        return forecasters.ZeroResidual(self.dimensions.step_count)


class PersistenceForecaster(BaselineForecaster):
    kind = "persistence"


class DriftForecaster(BaselineForecaster):
    kind = "drift"
