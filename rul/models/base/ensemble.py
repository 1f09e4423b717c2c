"""Training of an ensemble of life networks, whose members are each calibrated on the units held out from them."""

from typing import Any

import numpy as np
import torch

from rul.core.errors import InputError
from rul.core.prediction import Prediction
from rul.datamodules.augmentation import add_late_entry_copies
from rul.datamodules.fleet import FleetDataModule
from rul.evaluation.metrics.scores import build_metric_collection
from rul.models.base.life import LifeModel, build_held_out_landmarks, build_life_metadata, validate_predictor
from rul.predictors.calibration.location_scale import LogLifeEstimate, from_log_life
from rul.predictors.features.samplers import Sampler
from rul.predictors.features.sequences import FeatureSequences
from rul.predictors.life.ensemble import EnsemblePredictor
from rul.predictors.validation.training_domain import TrainingDomain

# The life after censoring that a network may impute, in time scales. Trained on its own output, it could diverge.
MAX_IMPUTED_LIFE = 3
_MAX_CALIBRATION_STEP_COUNT = 40_000  # of all members together
_MIN_CALIBRATION_STEP_COUNT = 2000  # of one member, if it has so many; otherwise half of its steps are sampled
_VALIDATION_STEP_STRIDE = 3  # neighbouring steps have nearly the same error


class NetworkModel(LifeModel):
    """Validates and calibrates the networks in its predictor's `ensemble`."""

    def __init__(self, arguments: dict[str, Any]) -> None:
        super().__init__(arguments)
        self.metrics = build_metric_collection("rmse", "mae", "smape", "mean_score", prefix="held_out/")

    def validation_step(self, batch: tuple[int, FeatureSequences], index: int) -> None:
        """Log one member's loss on its held-out histories, and its errors on those that end in failure."""
        member, histories = batch
        ensemble = self.predictor.ensemble
        examples = next(self.datamodule.sampler(histories.to(self.device), torch.Generator().manual_seed(0)))
        self.log("held_out/loss", self.loss(ensemble.members[member], examples)["loss"], batch_size=1, sync_dist=True)

        steps = histories.failed[histories.unit_index].nonzero()[::_VALIDATION_STEP_STRIDE, 0]
        if len(steps) < self.trainer.world_size:  # either all processes log, or none
            return
        steps = steps[self.global_rank :: self.trainer.world_size]
        time_scale = ensemble.preprocessor.time_scale
        estimate = ensemble.estimate_log_life(histories, steps, member, is_approximate=True)
        point = (from_log_life(estimate.location) * time_scale).clamp(0, ensemble.data.cap).numpy()
        true_life = (histories.remaining_life[steps] * time_scale).clamp(0, ensemble.data.cap).numpy()
        self.metrics.update(Prediction(point, point), true_life)
        self.log_dict(self.metrics, batch_size=1)

    def calibrate_networks(self, data: FleetDataModule) -> None:
        """Fit the ensemble's calibrator to each member's held-out histories, whole and with late entry."""
        if not self.options.calibrate:
            return
        ensemble = self.predictor.ensemble
        holdout_masks = data.holdout_masks
        generator = torch.Generator().manual_seed(data.seed)
        samples = []
        for member in np.flatnonzero(holdout_masks.any(1)).tolist():
            units = torch.from_numpy(np.flatnonzero(holdout_masks[member]))
            histories = add_late_entry_copies(data.histories, units, generator)
            step_count = len(histories.age)
            sample_count = min(
                max(step_count // 2, _MIN_CALIBRATION_STEP_COUNT), _MAX_CALIBRATION_STEP_COUNT // len(holdout_masks)
            )
            steps = torch.randperm(step_count, generator=generator)[:sample_count]
            estimate = ensemble.estimate_log_life(histories, steps, member)
            samples.append((*estimate, histories.remaining_life[steps], histories.failed[histories.unit_index[steps]]))
        *estimate_fields, remaining_life, failed = map(torch.cat, zip(*samples, strict=True))
        is_held_out = holdout_masks.any(0)
        failure_count = max(int((is_held_out & data.fleet.failed).sum()), 1)
        ensemble.calibrator.fit(
            LogLifeEstimate(*estimate_fields), remaining_life, failed, int(is_held_out.sum()), failure_count
        )


class EnsembleModel(NetworkModel):
    """A model whose predictor is an ensemble of networks. A subclass implements `build_sampler` and `loss`."""

    def build_sampler(self, data: FleetDataModule) -> Sampler:
        """Return the sampler that cuts the histories of `data` into batches."""
        raise NotImplementedError

    def build_metadata(self, data: FleetDataModule) -> dict[str, Any]:
        options = data.options
        if self.options.calibrate and not options.validation:
            raise InputError("Calibration needs held-out units: raise data.validation, or set model.calibrate=false.")
        if not (options.validation or options.test or data.dataset.test):
            raise InputError("Nothing is left to check the model on: raise data.test or data.validation.")
        pretrained = self.predictor
        if pretrained is None:
            data.prepare(self.build_sampler(data), self.options.members)
            return build_ensemble_metadata(data)
        self._prepare_fine_tuning(data, pretrained)
        ancestors = [pretrained.metadata.unit_index, *pretrained.metadata.ancestor_unit_indices]
        return build_ensemble_metadata(data) | {"ancestor_unit_indices": ancestors}

    def fit_estimators(self, data: FleetDataModule) -> None:
        if self.options.calibrate and data.options.context:  # otherwise the model must see only what the options allow
            self.predictor.fit_rate_reference(data.imputed_fleet)

    def calibrate(self, data: FleetDataModule) -> dict[str, Any]:
        if not data.holdout_masks.any():
            return {}
        self.calibrate_networks(data)
        return validate_predictor(self.predictor, data, *build_held_out_landmarks(self.predictor, data))

    def _prepare_fine_tuning(self, data: FleetDataModule, pretrained: EnsemblePredictor) -> None:
        preprocessing = (pretrained.columns, pretrained.preprocessor)
        data.prepare(self.build_sampler(data), len(pretrained.members), preprocessing, self.is_fitted_to(data))
        # A unit of the earlier training can validate only the members from which it was held out then.
        is_seen = ~pretrained.find_unseen_units(data.fleet)
        seen_indices = pretrained.metadata.unit_index.find(data.fleet)[is_seen]
        data.holdout_masks[:, is_seen] = [
            np.isin(seen_indices, held_out) for held_out in pretrained.metadata.held_out_indices
        ]
        if self.options.calibrate and not data.holdout_masks.any():
            raise InputError("The model to fine-tune was trained on all these units, so none can calibrate it.")


def build_ensemble_metadata(data: FleetDataModule) -> dict[str, Any]:
    """Return the fields of `EnsembleMetadata` for the prepared `data`."""
    return build_life_metadata(data, data.fleet, TrainingDomain.fit_sensors(data.fleet, data.preprocessor)) | {
        "preprocessor": data.preprocessor,
        "weibull": data.weibull,
        "example_count": data.example_count,
        "has_censored_units": not data.fleet.failed.all(),
    }
