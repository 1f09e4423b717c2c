"""`model=cnn`: a point forecast by a convolutional network, as a baseline for HINN."""

from rul.core.settings import load_default_config
from rul.models.base.forecast import ForecastModel
from rul.predictors.forecast.architectures import CnnForecaster

DEFAULTS = load_default_config("model/cnn")


class CNN(ForecastModel):
    """Two convolutions with a linear head. conf/model/cnn.yaml describes the arguments."""

    predictor_class = CnnForecaster

    def __init__(
        self,
        hidden: int = DEFAULTS["hidden"],
        examples: int = DEFAULTS["examples"],
        learning_rate: float = DEFAULTS["learning_rate"],
        weight_decay: float = DEFAULTS["weight_decay"],
    ) -> None:
        super().__init__(locals())
