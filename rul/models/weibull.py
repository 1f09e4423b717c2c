"""`weibull`: a Weibull regression of the lifetime on the static covariates."""

from rul.models.base.stacking import StackingModel
from rul.predictors.life.stacking import WeibullPredictor


class Weibull(StackingModel):
    """log H(age) = covariates @ coefficients + shape * log(age), averaged over the posterior of censored data."""

    predictor_class = WeibullPredictor
    distribution_family = "weibull"

    def __init__(self) -> None:
        super().__init__({})
