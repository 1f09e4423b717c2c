"""`model=wear`: a bearing's remaining life from a few degradation features, for data with a handful of failures."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from torch import Tensor, nn

from rul.core.settings import load_default_config
from rul.datamodules.base import DataModule
from rul.datamodules.symptoms import SymptomDataModule, WearBatch
from rul.evaluation.metrics.bearing_life import compute_life_scores, select_fixed_age_rows
from rul.models.base.model import FoldModel
from rul.predictors.base import Task
from rul.predictors.bearing.metadata import build_bearing_metadata
from rul.predictors.bearing.wear import RELATIVE_LIFE_OFFSET, BearingAFTRegression, WearFold, WearPredictor

DEFAULTS = load_default_config("model/wear")


class Wear(FoldModel):
    """A censored Weibull regression with an L2 penalty. conf/model/wear.yaml describes the arguments."""

    predictor_class = WearPredictor
    datamodule_classes: ClassVar[Mapping[Task, type[DataModule]]] = {"bearing_life": SymptomDataModule}
    epochs = 5

    def __init__(
        self,
        shrinkage: float = DEFAULTS["shrinkage"],
        symptoms: bool = DEFAULTS["symptoms"],
        learning_rate: float = DEFAULTS["learning_rate"],
        weight_decay: float = DEFAULTS["weight_decay"],
        prior: float = DEFAULTS["prior"],
    ) -> None:
        super().__init__(locals())

    def build_metadata(self, data: SymptomDataModule) -> dict[str, Any]:
        data.prepare()
        folds = [WearFold.from_fleet(fleet) for fleet in data.training_fleets]
        return {"folds": folds} | build_bearing_metadata(data.dataset, data.unit_folds)

    def loss(self, member: BearingAFTRegression, batch: WearBatch) -> dict[str, Tensor]:
        """Return the mean negative log-likelihood of the log lives, plus a penalty that fades with more failures."""
        failure_count = member.fold.failure_count
        log_life = (batch.remaining_life / member.fold.typical_life + RELATIVE_LIFE_OFFSET).log()
        noise = (log_life - member.compute_location(batch.features, batch.age)) * member.log_shape.exp()
        hazard_term = nn.functional.softplus(noise - np.log(failure_count))  # the cumulative hazard over failure_count
        log_likelihood = batch.failed * (member.log_shape + noise - hazard_term) - failure_count * hazard_term
        penalty = self.options.shrinkage / failure_count * member.weights.square().sum() / 2
        return {"loss": penalty - log_likelihood.mean()}

    def validation_step(self, batch: tuple[int, WearBatch], index: int) -> None:
        """Log a member's loss on its held-out machines. Bearings are so few that the same ones also test it."""
        member_index, held_out_batch = batch
        loss = self.loss(self.predictor.members[member_index], held_out_batch)["loss"]
        self.log("held_out/loss", loss, batch_size=1, sync_dist=True)

    def calibrate(self, data: SymptomDataModule) -> dict[str, Any]:
        """Return the validation metrics. The intervals are those of the regression, and need no calibration."""
        fleet = data.dataset.fleet
        rows = select_fixed_age_rows(fleet)
        return compute_life_scores(self.predictor.predict(fleet)[rows], fleet.remaining_life[rows])
