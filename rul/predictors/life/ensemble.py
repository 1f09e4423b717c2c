"""The base class of the life predictors that are an ensemble of neural networks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar, Self

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.data_quality import DataQualityIssue
from rul.core.fleet import AgeOrigin, Fleet
from rul.core.prediction import LOWER_INDEX, MEDIAN_INDEX, UPPER_INDEX, Prediction
from rul.core.survival.weibull import WeibullDistribution
from rul.core.unit_issues import TableIssueCode, report_units
from rul.predictors.base import NetworkFactory, NetworkOptions
from rul.predictors.calibration.location_scale import LocationScaleCalibrator, LogLifeEstimate
from rul.predictors.calibration.pipeline import NetworkUncertainty
from rul.predictors.features.preprocessor import Preprocessor
from rul.predictors.features.sequences import FeatureSequences
from rul.predictors.life.base import LifeMetadata, LifePredictor, iter_unit_chunks
from rul.predictors.validation.initial_readings import flag_initial_readings
from rul.predictors.validation.sensor_validation import ValidatedReadings
from rul.predictors.validation.unlogged_repairs import detect_unlogged_repairs

# Each ablation costs a prediction. With more sensors than the limit, only a few are ablated for each unit:
# those whose last rows are furthest from healthy.
_MAX_EXHAUSTIVE_SENSOR_COUNT = 24
_ABLATED_SENSOR_COUNT = 4
_ABLATION_RANKING_ROW_COUNT = 10


class EnsembleOptions(NetworkOptions):
    """The `model.*` options that all ensembles of life networks have."""

    hidden: PositiveInt
    members: PositiveInt | None
    calibrate: bool


class EnsembleMetadata(LifeMetadata):
    """What an ensemble stores in addition."""

    preprocessor: Preprocessor
    weibull: WeibullDistribution  # a point estimate of the lifetimes, which an ONNX graph can hold
    example_count: int  # on which each member was trained
    has_censored_units: bool


class EnsemblePredictor(LifePredictor):
    """Validates the readings, runs the networks, and calibrates their estimate.

    A subclass implements `build_member` and `compute_moments`.
    """

    metadata_class = EnsembleMetadata
    supports_fine_tuning = True
    has_capped_targets: ClassVar[bool]  # whether it is trained on lives that are capped at data.cap
    metadata: EnsembleMetadata

    def __init__(
        self, options: EnsembleOptions, metadata: EnsembleMetadata, network: NetworkFactory | None = None
    ) -> None:
        super().__init__(options, metadata)
        self.preprocessor = metadata.preprocessor
        self.weibull = metadata.weibull
        self.cap = self.data.cap if self.has_capped_targets else None
        self.members = nn.ModuleList(self.build_member(network) for _ in metadata.held_out_indices)
        self.calibrator = LocationScaleCalibrator(self.cap and self.cap / self.preprocessor.time_scale)

    def build_member(self, network: NetworkFactory | None) -> nn.Module:
        """Return a new member, built around `network` if that is given."""
        raise NotImplementedError

    def compute_moments(
        self, histories: FeatureSequences, steps: Tensor, members: Sequence[nn.Module], is_approximate: bool
    ) -> Tensor:
        """Return (3, steps): the first three fields of a `LogLifeEstimate`. `is_approximate` allows a rough spread."""
        raise NotImplementedError

    def select_point(self, estimated_life: Tensor, quantiles: Tensor) -> Tensor:
        """Return the point prediction (rows,): `estimated_life`, moved into the interval of `quantiles`."""
        return estimated_life.maximum(quantiles[:, LOWER_INDEX]).minimum(quantiles[:, UPPER_INDEX])

    @property
    def ensemble(self) -> Self:
        return self

    @property
    def uncertainty(self) -> NetworkUncertainty:
        return NetworkUncertainty(
            calibrator=self.calibrator,
            time_scale=self.preprocessor.time_scale,
            cap=self.cap,
            max_supported_age=self.training_domain.max_supported_age,
            follow_up=self.follow_up,
            weibull=self.weibull,
            age_only_baseline=self.age_only_baseline,
            lead_times=self.lead_times,
        )

    @torch.no_grad()
    def estimate_log_life(
        self, histories: FeatureSequences, steps: Tensor, member: int | None = None, is_approximate: bool = False
    ) -> LogLifeEstimate:
        """Return the uncalibrated estimate at `steps` of `histories`, by one `member` or by all together."""
        members = list(self.members) if member is None else [self.members[member]]
        moments = self.compute_moments(histories.to(self.device), steps.to(self.device), members, is_approximate)
        location, aleatoric_std, epistemic_std = moments.cpu()
        baseline_fraction = ((histories.step_in_unit[steps] + 1) / histories.baseline_step_count).clamp(max=1)
        return LogLifeEstimate(location, aleatoric_std, epistemic_std, histories.entry_age[steps], baseline_fraction)

    def predict_rows(self, fleet: Fleet, rows: IntArray, member: int | None) -> Prediction:
        return self.uncertainty.predict(partial(self._predict_at_known_age, rows=rows, member=member), fleet, rows)

    def read_sensors(self, fleet: Fleet) -> Fleet:
        validated = self.validate_readings(fleet)
        flags = validated.flags
        is_faulty = flags.is_unavailable | flags.is_degradation_outlier | flags.is_unseen_regime.any(1, keepdim=True)
        scaled = self.preprocessor.scale_readings(validated.readings).masked_fill(is_faulty, torch.nan)
        sensors = fleet.select_columns([fleet.columns[index] for index in self.preprocessor.sensor_indices])
        return replace(sensors, readings=scaled.numpy())

    def compute_ablation_attributions(self, fleet: Fleet) -> Iterator[tuple[str, FloatArray]]:
        fleet = self.align_columns(fleet)
        conditions = self.preprocessor.conditions

        def predict_median(readings: ValidatedReadings) -> FloatArray:
            return self._predict_at_known_age(fleet, fleet.last_row, None, readings).quantiles[:, MEDIAN_INDEX]

        validated = self.validate_readings(fleet)
        actual_life = predict_median(validated)
        ablated_columns = self._select_ablated_columns(fleet, validated.readings)
        attributions = np.zeros((len(fleet), len(fleet.columns)))
        for column_by_unit in ablated_columns.T:
            # The preprocessor takes a sensor that was never read to be healthy.
            column_by_row = column_by_unit[fleet.unit_index, None]
            ablated = validated._replace(
                readings=validated.readings.scatter(1, column_by_row, torch.nan),
                readings_with_outliers=validated.readings_with_outliers.scatter(1, column_by_row, torch.nan),
            )
            if conditions is None or not conditions.is_missing(ablated.readings).all():
                attributions[np.arange(len(fleet)), column_by_unit.numpy()] = predict_median(ablated) - actual_life
        return ((fleet.columns[column], attributions[:, column]) for column in ablated_columns.unique().tolist())

    def validate_readings(self, fleet: Fleet) -> ValidatedReadings:
        """Flag and impute the readings of `fleet`, which has the model's columns."""
        return self.training_domain.validate_fleet_sensors(fleet, self.preprocessor)

    def find_irregular_rows(self, fleet: Fleet) -> tuple[Fleet, BoolArray]:
        """Return `fleet` with validated readings, and (rows,): where these make the ensemble adjust its interval."""
        validated = self.validate_readings(self.align_columns(fleet))
        readings = fleet.readings.copy()
        readings[:, [fleet.columns.index(name) for name in self.columns]] = validated.readings.numpy()
        is_irregular = (
            validated.has_unconfirmed_outlier
            | validated.flags.is_degradation_outlier.any(1)
            | (validated.model_weight < 1)
            | (validated.informative_row != torch.arange(len(readings)))
            | validated.readings[:, self.preprocessor.sensor_indices].isnan().all(1)
        )
        return replace(fleet, readings=readings), is_irregular.numpy()

    def check_readings(self, fleet: Fleet) -> list[DataQualityIssue]:
        issues = []
        for _, chunk in iter_unit_chunks(fleet):
            issues += self.training_domain.check_readings(chunk, self.preprocessor)
        issues += self.training_domain.check_age(fleet, self.age_only_baseline)
        if fleet.age_origin is not None:
            issues += report_units(fleet, fleet.age_origin == AgeOrigin.UNKNOWN, TableIssueCode.AGE_UNKNOWN)
            issues += report_units(fleet, fleet.age_origin == AgeOrigin.RENEWED, TableIssueCode.UNLOGGED_REPAIR)
        return issues

    def check_initial_readings(self, fleet: Fleet) -> Fleet:
        first_rows = self.align_columns(fleet.select_rows(fleet.row_in_unit == 0))
        return flag_initial_readings(self.training_domain, self.preprocessor, fleet, first_rows)

    def prepare_inputs(self, fleet: Fleet) -> tuple[Fleet, list[str]]:
        return self._split_at_unlogged_repairs(self.check_initial_readings(fleet)), []

    def _split_at_unlogged_repairs(self, fleet: Fleet) -> Fleet:
        is_repaired = np.zeros(len(fleet.age), bool)
        for units, chunk in iter_unit_chunks(self.align_columns(fleet)):
            chunk_rows = np.isin(fleet.unit_index, units)
            is_repaired[chunk_rows] = detect_unlogged_repairs(self.training_domain, self.preprocessor, chunk)
        return fleet.split_lives(is_repaired, self.preprocessor.origin_age)

    def _predict_at_known_age(
        self, fleet: Fleet, rows: IntArray, member: int | None, validated: ValidatedReadings | None = None
    ) -> Prediction:
        age = torch.tensor(fleet.age)

        def estimate_at_rows(readings: Tensor, rows: Tensor) -> tuple[LogLifeEstimate, Tensor]:
            histories, step_by_row = FeatureSequences.from_fleet(
                replace(fleet, readings=readings.numpy()), self.preprocessor
            )
            steps, inverse = step_by_row[rows].unique(return_inverse=True)
            estimate = self.estimate_log_life(histories, steps, member)
            step_age = age[torch.searchsorted(step_by_row, step_by_row[rows])]
            return LogLifeEstimate(*(values[inverse] for values in estimate)), step_age

        validated = validated or self.validate_readings(fleet)
        output = self.uncertainty.compute_quantiles(estimate_at_rows, validated, age, torch.from_numpy(rows))
        point = self.select_point(output.estimated_life, output.quantiles)
        return Prediction(point.numpy(), output.quantiles.numpy(), self.cap or np.inf, output.model_sd.numpy())

    def _select_ablated_columns(self, fleet: Fleet, readings: Tensor) -> Tensor:
        """Return the column indices (units, ablations)."""
        preprocessor = self.preprocessor
        if len(preprocessor.sensor_indices) <= _MAX_EXHAUSTIVE_SENSOR_COUNT:
            return preprocessor.sensor_indices.expand(len(fleet), -1)
        rows = np.maximum(fleet.last_row[:, None] - np.arange(_ABLATION_RANKING_ROW_COUNT), fleet.first_row[:, None])
        deviations = preprocessor.scale_readings(readings[rows.ravel()]) - preprocessor.baseline_mean
        mean_deviations = deviations.view(*rows.shape, -1).nanmean(1).nan_to_num()
        return preprocessor.sensor_indices[mean_deviations.abs().topk(_ABLATED_SENSOR_COUNT).indices]
