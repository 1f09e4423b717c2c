"""The interface between `Forecaster` and one kind of time series."""

from typing import ClassVar, NamedTuple, Protocol

from torch import Tensor

from rul.core.array_types import FloatArray, IntArray
from rul.core.prediction import Prediction
from rul.predictors.base import Task
from rul.predictors.forecast.forecast_table import ForecastTable

NO_MEMBER = -1  # in an array of member indices: no member is assigned to this origin


class Dimensions(NamedTuple):
    """The sizes from which a forecaster builds its networks."""

    lookback: int
    channel_count: int
    step_count: int
    member_count: int


class Representation(Protocol):
    """How a kind of series shapes a forecaster. It is derived from the model's metadata."""

    task: ClassVar[Task]
    baselines: ClassVar[tuple[str, ...]]  # calibrated beside the model; networks forecast the residual of the last
    is_calibrated_per_member: ClassVar[bool]  # False if all members share one calibration

    @property
    def dimensions(self) -> Dimensions: ...

    @property
    def default_members(self) -> list[int]:
        """The members whose samples are pooled for an origin with `NO_MEMBER`."""


class Windows(Protocol):
    """The history of a series up to some origins, and the scaling of the values that follow them."""

    @property
    def inputs(self) -> Tensor:
        """The network inputs (origins, lookback, channels)."""

    def decompress_samples(self, samples: Tensor) -> Tensor:
        """Map network outputs (origins, samples, steps) to the scale on which they are calibrated."""

    def encode_values(self, values: FloatArray, baseline: str) -> Tensor:
        """Map `values` (origins, steps) to that scale, as residuals of `baseline`."""

    def decode_forecast(self, mean: Tensor, quantiles: Tensor, baseline: str) -> Prediction:
        """Map the `mean` (origins, steps) and `quantiles` (origins, steps, levels) of residuals back to values."""

    def label_forecast(self, prediction: Prediction, observed: FloatArray) -> ForecastTable:
        """Attach units and times to `prediction` and `observed` (origins, steps)."""


class HeldOutSet(NamedTuple):
    """Origins whose future the assigned members did not train on, for calibration or evaluation."""

    windows: Windows
    members: IntArray  # (origins,)
    observed: FloatArray  # (origins, steps), NaN where unknown
    case_count: int | None = None  # number of independent cases, if it is known
