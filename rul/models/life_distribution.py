"""`life_distribution`: a parametric distribution of the lifetime, fitted by maximum likelihood."""

from collections.abc import Iterator
from typing import Any

from rul.core.fleet import Dataset
from rul.core.settings import load_default_config
from rul.datamodules.fleet import FleetDataModule
from rul.models.base.distribution import VALIDATION_METRICS, build_distribution_metadata
from rul.models.base.life import NETWORK_OPTIONS, WINDOW_OPTIONS, LifeModel
from rul.models.base.model import UnusedOptions
from rul.predictors.life.distribution import DistributionPredictor
from rul.predictors.life.fleet_options import FleetOptions

_DEFAULTS = load_default_config("model/life_distribution")


class LifeDistribution(LifeModel):
    """log(life) = covariates @ coefficients + noise, which is extreme-value (Weibull) or normal (lognormal).

    `auto` and `weibull` give this predictor on bare lifetimes. conf/model/life_distribution.yaml describes `family`.
    """

    predictor_class = DistributionPredictor
    refit_policy = "restart"
    epochs = 1

    def __init__(self, family: str = _DEFAULTS["family"]) -> None:
        super().__init__(locals())

    def build_metadata(self, data: FleetDataModule) -> dict[str, Any]:
        return build_distribution_metadata(data, self.options.family)

    def calibrate(self, data: FleetDataModule) -> dict[str, Any]:
        return dict(VALIDATION_METRICS)

    def iter_unused_options(self, data_options: FleetOptions, dataset: Dataset) -> Iterator[UnusedOptions]:
        yield UnusedOptions((*WINDOW_OPTIONS, *NETWORK_OPTIONS, "data.sensors"), "for a life distribution")
        yield UnusedOptions(("data.validation",), "for a life distribution, which needs no validation units")
        yield from super().iter_unused_options(data_options, dataset)
