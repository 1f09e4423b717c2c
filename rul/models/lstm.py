"""`model=lstm`: a point forecast by a recurrent network, as a baseline for HINN."""

from rul.core.settings import load_default_config
from rul.models.base.forecast import ForecastModel
from rul.predictors.forecast.architectures import LstmForecaster

DEFAULTS = load_default_config("model/lstm")


class LSTM(ForecastModel):
    """HINN's LSTM with a linear head. conf/model/lstm.yaml describes the arguments."""

    predictor_class = LstmForecaster

    def __init__(
        self,
        hidden: int = DEFAULTS["hidden"],
        examples: int = DEFAULTS["examples"],
        learning_rate: float = DEFAULTS["learning_rate"],
        weight_decay: float = DEFAULTS["weight_decay"],
    ) -> None:
        super().__init__(locals())
