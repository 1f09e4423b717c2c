"""`trees`: a discrete-time hazard, from gradient-boosted trees on features of a unit's history."""

from rul.core.settings import load_default_config
from rul.models.base.stacking import StackingModel
from rul.predictors.life.stacking import TreesPredictor

_DEFAULTS = load_default_config("model/trees")


class Trees(StackingModel):
    """logit P(failure in a time bin | survival to it) = Weibull offset + trees(history, bin).

    The Weibull regression continues the hazard after the last bin. conf/model/trees.yaml describes the arguments.
    """

    predictor_class = TreesPredictor

    def __init__(
        self, trees: int = _DEFAULTS["trees"], leaves: int = _DEFAULTS["leaves"], examples: int = _DEFAULTS["examples"]
    ) -> None:
        super().__init__(locals())
