"""`auto`: the stack of candidate models that has the best likelihood on held-out units."""

from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor, nn

from rul.core.fleet import Fleet
from rul.core.settings import load_default_config
from rul.datamodules.fleet import FleetDataModule
from rul.models.base.ensemble import NetworkModel, build_ensemble_metadata
from rul.models.base.stacking import DEFAULT_FOLD_COUNT, StackingModel, fit_fold_regressions
from rul.models.estimators.network_screening import should_train_network
from rul.models.history_rnn import HistoryRNN, build_history_sampler, compute_history_loss
from rul.predictors.features.degradation import DegradationFeatureExtractor, SignalThreshold
from rul.predictors.features.samplers import Batch
from rul.predictors.life.extra_trees import ExtraTreesLifeModel
from rul.predictors.life.stacking import AutoPredictor, SurvivalStack
from rul.predictors.validation.training_domain import TrainingDomain
from rul.sources.table import TableSchema
from rul.sources.table.inference.signal_screening import has_threshold

_DEFAULTS = load_default_config("model/auto")
_MIN_MEDIAN_ROW_COUNT = 5  # shorter histories give a recurrent network nothing to read


class Auto(StackingModel, NetworkModel):
    """Chooses its candidates from the data. conf/model/auto.yaml describes the arguments.

    Weibull regressions are always candidates. If a signal has a threshold, extra trees are added; otherwise boosted
    trees are, and also extra trees if the data shows whole lives at regular intervals. `history_rnn` then joins them,
    unless the extra trees show that the sensors carry too little information.
    """

    predictor_class = AutoPredictor
    distribution_family = "auto"

    def __init__(
        self,
        trees: int = _DEFAULTS["trees"],
        leaves: int = _DEFAULTS["leaves"],
        examples: int = _DEFAULTS["examples"],
        hidden: int = _DEFAULTS["hidden"],
        members: int | None = _DEFAULTS["members"],
        calibrate: bool = _DEFAULTS["calibrate"],
        learning_rate: float = _DEFAULTS["learning_rate"],
        weight_decay: float = _DEFAULTS["weight_decay"],
    ) -> None:
        super().__init__(locals())
        self._network_proxy: ExtraTreesLifeModel | None = None  # fitted by `build_metadata`

    @property
    def epochs(self) -> int:  # type: ignore[override]
        return HistoryRNN.epochs if self.has_trainable_parameters else StackingModel.epochs

    @property
    def fold_count(self) -> int:
        return self.options.members or DEFAULT_FOLD_COUNT

    def build_stack_metadata(self, data: FleetDataModule) -> dict[str, Any]:
        metadata = super().build_stack_metadata(data)
        fleet = data.training_fleet
        self._network_proxy = None
        if data.has_weighted_units or not _is_suitable_for_network(fleet, metadata):
            return metadata
        data.prepare(build_history_sampler(data), self.fold_count)
        schema = metadata["table_schema"]
        columns = [name for name in fleet.columns if name in {*schema["columns"], *data.fleet.columns}]
        if columns != schema["columns"]:  # the network also reads operating conditions
            metadata["table_schema"] = schema | {"columns": columns}
            metadata["training_domain"] = TrainingDomain.fit_columns(fleet.select_columns(columns))

        imputed_fleet = data.imputed_fleet.select_columns(columns)
        self._network_proxy = _fit_extra_trees(imputed_fleet, data, metadata["follow_up"].time_scale, threshold=None)
        regressions = fit_fold_regressions(fleet.select_columns(columns), data)
        if should_train_network(imputed_fleet, data.holdout_fold_indices, self._network_proxy, regressions):
            provenance = {"trained_on": data.dataset.name, "simulated": data.dataset.simulated}
            metadata["network"] = build_ensemble_metadata(data) | provenance
        else:
            data.sampler = None  # no batches are needed
        return metadata

    def loss(self, member: nn.Module, batch: Batch) -> dict[str, Tensor]:
        return compute_history_loss(member, batch, not self.datamodule.training_fleet.failed.all())

    def fit_candidates(self, fleet: Fleet, data: FleetDataModule) -> SurvivalStack:
        stack = super().fit_candidates(fleet, data)
        schema = self.predictor.metadata.table_schema
        fleet = self.predictor.align_columns(data.imputed_fleet)
        if data.has_weighted_units or not has_threshold(schema, fleet):
            return replace(stack, extra_trees=self._network_proxy)
        threshold = SignalThreshold.fit(fleet, str(schema.signal), schema.limit or 0.0)
        return replace(stack, extra_trees=_fit_extra_trees(fleet, data, self.predictor.follow_up.time_scale, threshold))

    def should_fit_booster(self, fleet: Fleet) -> bool:
        """Boosted trees add nothing where many units degrade to a threshold."""
        predictor = self.predictor
        return (
            predictor.follow_up.is_heavily_censored
            or self.datamodule.has_weighted_units
            or not has_threshold(predictor.metadata.table_schema, self.datamodule.training_fleet)
        )

    def calibrate_stack(self, data: FleetDataModule) -> dict[str, Any]:
        if self.predictor.network:
            self.calibrate_networks(data)
        return super().calibrate_stack(data)


def _fit_extra_trees(
    fleet: Fleet, data: FleetDataModule, time_scale: float, threshold: SignalThreshold | None
) -> ExtraTreesLifeModel:
    # scikit-learn is slow to import, and the other models do not need it.
    from rul.models.estimators.extra_trees import fit_extra_trees

    extractor = DegradationFeatureExtractor.fit(fleet, time_scale, threshold)
    return fit_extra_trees(fleet, data.holdout_masks, extractor, data.seed)


def _is_suitable_for_network(fleet: Fleet, metadata: dict[str, Any]) -> bool:
    follow_up = metadata["follow_up"]
    return bool(
        follow_up.is_regularly_sampled
        and not follow_up.is_heavily_censored
        and np.median(fleet.lengths) >= _MIN_MEDIAN_ROW_COUNT
        and set(fleet.sensors) - set(fleet.category_levels)
        and fleet.part_names is None
        and not has_threshold(TableSchema(**metadata["table_schema"]), fleet)
    )
