"""`model=hinn`: the hybrid invertible neural network."""

from torch import Tensor

from rul.core.settings import load_default_config
from rul.datamodules.forecast import ForecastBatch
from rul.models.base.forecast import ForecastModel
from rul.predictors.forecast.architectures import HinnForecaster
from rul.predictors.forecast.forecaster import ForecastMember

DEFAULTS = load_default_config("model/hinn")


class HINN(ForecastModel):
    """The state of an LSTM conditions a normalizing flow over a signal's future path.

    conf/model/hinn.yaml describes the arguments.

    >>> HINN(blocks=4).hparams.blocks
    4
    """

    predictor_class = HinnForecaster

    def __init__(
        self,
        hidden: int = DEFAULTS["hidden"],
        blocks: int = DEFAULTS["blocks"],
        examples: int = DEFAULTS["examples"],
        learning_rate: float = DEFAULTS["learning_rate"],
        weight_decay: float = DEFAULTS["weight_decay"],
    ) -> None:
        super().__init__(locals())

    def loss(self, member: ForecastMember, batch: ForecastBatch) -> dict[str, Tensor]:
        """Return the negative log-likelihood of the future path, per step."""
        inputs, targets = batch
        return {"loss": -member.network.log_prob(inputs, targets).mean() / targets.shape[1]}
