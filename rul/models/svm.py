"""`model=svm`: a point forecast by support vector regression, as a baseline for HINN."""

from rul.core.settings import load_default_config
from rul.datamodules.forecast import ForecastBatch
from rul.models.base.forecast import ForecastModel
from rul.predictors.forecast.architectures import SvmForecaster

DEFAULTS = load_default_config("model/svm")


class SVM(ForecastModel):
    """A support vector regression for each step, fitted to one batch. conf/model/svm.yaml describes the arguments."""

    predictor_class = SvmForecaster
    epochs = 1
    max_batch_count = 1

    def __init__(
        self,
        examples: int = DEFAULTS["examples"],
        penalty: float = DEFAULTS["penalty"],
        epsilon: float = DEFAULTS["epsilon"],
        gamma: float = DEFAULTS["gamma"],
    ) -> None:
        super().__init__(locals())

    def training_step(self, batch: list[ForecastBatch], index: int) -> None:
        for member, (inputs, targets) in zip(self.predictor.members, batch, strict=True):
            member.network.fit(inputs, targets, self.options.penalty, self.options.epsilon)
