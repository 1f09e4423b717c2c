"""`model=persistence`: the naive forecast."""

from collections.abc import Iterator

from rul.core.fleet import Dataset
from rul.models.base.forecast import ForecastModel
from rul.models.base.model import UnusedOptions
from rul.predictors.forecast.architectures import PersistenceForecaster
from rul.predictors.forecast.regular_series import SeriesOptions
from rul.predictors.forecast.signal import SignalOptions


class Persistence(ForecastModel):
    """Repeats the latest value. Only the prediction intervals are fitted."""

    predictor_class = PersistenceForecaster
    epochs = 1
    max_batch_count = 1

    def __init__(self) -> None:
        super().__init__({})

    def iter_unused_options(
        self, data_options: SignalOptions | SeriesOptions, dataset: Dataset
    ) -> Iterator[UnusedOptions]:
        yield UnusedOptions(("data.added_wear",), "for persistence, which learns from no examples")
        yield from super().iter_unused_options(data_options, dataset)
