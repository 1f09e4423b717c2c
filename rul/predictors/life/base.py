"""The interface of all predictors of a unit's remaining life."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.data_quality import DataQualityIssue
from rul.core.errors import InputError
from rul.core.fleet import Fleet
from rul.core.prediction import Prediction
from rul.core.settings import Settings
from rul.core.survival.follow_up import FollowUpSummary
from rul.core.survival.hazard_curves import HazardPrediction, build_lead_time_grid
from rul.core.survival.weibull_regression import WeibullRegression
from rul.core.verdict import UNCALIBRATED, Verdict
from rul.predictors.base import BasePredictor, ModelMetadata, NetworkFactory
from rul.predictors.life.fleet_options import FleetOptions
from rul.predictors.life.segments import predict_by_segment, predict_in_scaled_time
from rul.predictors.life_data.sample import LifeSample
from rul.predictors.life_data.tables import POOLED_PART_KEY, LifeDataAnalysis
from rul.predictors.validation.degradation_rate import RateEvidence, RateReference, select_reference_units
from rul.predictors.validation.fleet_rate import compute_distinct_fraction, estimate_fleet_ratio, report_rates
from rul.predictors.validation.static_covariates import check_static_covariates
from rul.predictors.validation.training_domain import TrainingDomain
from rul.predictors.validation.unit_index import LegacyUnitIndex, TrainingUnitIndex
from rul.sources.table import TableSchema

if TYPE_CHECKING:
    from rul.predictors.life.ensemble import EnsemblePredictor

MAX_CHUNK_CELL_COUNT = 500_000  # readings that are processed together, which bounds the memory
_DEFAULT_HORIZON_FRACTION = 0.15  # of the time scale


class LifeMetadata(ModelMetadata):
    """What every life predictor stores about its training data."""

    data: FleetOptions
    table_schema: TableSchema
    follow_up: FollowUpSummary
    training_domain: TrainingDomain
    age_only_baseline: WeibullRegression
    failure_count: int
    unit_index: TrainingUnitIndex | LegacyUnitIndex
    held_out_indices: list[list[int]]  # for each member, the units of `unit_index` on which it was not trained
    ancestor_unit_indices: list[TrainingUnitIndex | LegacyUnitIndex] = Field([])  # of the models it was fine-tuned from
    rate_reference: RateReference | None = None  # None if the sensors show no degradation rate
    life_samples: dict[str, LifeSample] = Field({})  # the lifetimes of a training table, by part


class LifePredictor(BasePredictor):
    """Predicts the distribution of the remaining life, in the data's unit of time, at any row of a fleet.

    A member is a network of an ensemble or a fold of a stack. Each was trained without some of the units.
    """

    task = "life"
    cap: float | None = None  # a life at the cap means "this or longer"
    metadata: LifeMetadata

    def __init__(self, options: Settings, metadata: LifeMetadata, network: NetworkFactory | None = None) -> None:
        super().__init__(options, metadata)
        self.data = metadata.data
        self.follow_up = metadata.follow_up
        self.training_domain = metadata.training_domain
        self.age_only_baseline = metadata.age_only_baseline
        self.columns = metadata.table_schema.columns
        self.time_unit = metadata.table_schema.time_unit

    def predict(self, fleet: Fleet, rows: IntArray | None = None, member: int | None = None) -> Prediction:
        """Return the remaining life at `rows` of `fleet` (default: all), by one `member` or by all together.

        Each row is predicted with the static covariates that it has, and on the time axis of its degradation rate.

        Raises:
            InputError: If `fleet` does not fit the model; see `align_columns`.
        """

        def predict_chunk(chunk: Fleet, chunk_rows: IntArray) -> Prediction:
            factors = self.select_time_factors(chunk)[chunk_rows]
            return predict_by_segment(chunk, chunk_rows, factors, partial(predict_in_scaled_time, self, member=member))

        return predict_in_chunks(self.align_columns(fleet), rows, predict_chunk)

    def predict_rows(self, fleet: Fleet, rows: IntArray, member: int | None) -> Prediction:
        """Implement `predict` for a chunk with the model's columns, and with each unit's last static covariates."""
        raise NotImplementedError

    def select_time_factors(self, fleet: Fleet) -> FloatArray:
        """Return (rows,): what `predict` multiplies the ages by. `fleet` has the model's columns."""
        reference = self.metadata.rate_reference
        if not reference:
            return np.ones(len(fleet.age))
        return reference.select_time_factors(reference.measure_rates(self.read_sensors(fleet), fleet), fleet.rate_ratio)

    def read_sensors(self, fleet: Fleet) -> Fleet:
        """Return `fleet`, which has the model's columns, with only those that measure degradation. Faults are NaN."""
        names = [name for name in self.sensors if name in fleet.sensors and name not in fleet.category_levels]
        validated = self.training_domain.validate_columns(fleet)
        readings = np.where(validated.is_unavailable | validated.is_out_of_range, np.nan, validated.fleet.readings)
        return replace(fleet, readings=readings).select_columns(names)

    def fit_rate_reference(self, fleet: Fleet) -> None:
        """Store the degradation rates of the training `fleet`, if it shows whole lives."""
        has_whole_lives = self.follow_up.is_regularly_sampled and not self.follow_up.is_heavily_censored
        sample = select_reference_units(self.align_columns(fleet)) if has_whole_lives else None
        if sample and sample.sensors:
            self.metadata.rate_reference = RateReference.fit(self.read_sensors(sample), sample)

    def infer_fleet_rate(self, fleet: Fleet) -> Fleet:
        """Return `fleet` with its `rate_ratio`. That uses every row of every unit, so it suits only the last rows."""
        reference = self.metadata.rate_reference
        if not reference:
            return fleet
        evidence = self._measure_latest_rates(reference, fleet)
        return replace(fleet, rate_ratio=estimate_fleet_ratio(reference, evidence, compute_distinct_fraction(fleet)))

    def compute_ablation_attributions(self, fleet: Fleet) -> Iterator[tuple[str, FloatArray]]:
        """Yield a sensor's name, and how much longer each unit's life would be had that sensor stayed healthy."""
        raise NotImplementedError

    def check_inputs(self, fleet: Fleet) -> list[DataQualityIssue]:
        """Report how each unit of `fleet` differs from the training domain."""
        fleet = self.align_columns(fleet)
        issues = self.check_readings(fleet)
        issues += check_static_covariates(
            fleet, self.metadata.table_schema, self.training_domain.complete_covariates, self.used_covariates
        )
        if reference := self.metadata.rate_reference:
            issues += report_rates(reference, self._measure_latest_rates(reference, fleet), fleet)
        return issues

    def check_readings(self, fleet: Fleet) -> list[DataQualityIssue]:
        """Report the faulty or out-of-range readings and ages of `fleet`, which has the model's columns."""
        issues = [issue for _, chunk in iter_unit_chunks(fleet) for issue in self.training_domain.check_readings(chunk)]
        return issues + self.training_domain.check_age(fleet, self.age_only_baseline)

    def check_initial_readings(self, fleet: Fleet) -> Fleet:
        """Return `fleet` with the shifted sensors and unknown ages that the model can infer from its first rows."""
        return fleet

    def prepare_inputs(self, fleet: Fleet) -> tuple[Fleet, list[str]]:
        """Return the in-service `fleet` with what the model can infer about its units' ages, and notes on that."""
        unit_index = self.metadata.unit_index
        if isinstance(unit_index, LegacyUnitIndex):
            return fleet, []
        entry_ages = unit_index.find_entry_ages(fleet)
        if not entry_ages.any():
            return fleet, []
        fleet = fleet.shift_ages(entry_ages)
        unit_count = np.count_nonzero(entry_ages)
        return fleet, [f"Units whose age was taken from the training data, which begins earlier: {unit_count:,}."]

    @property
    def ensemble(self) -> "EnsemblePredictor | None":
        """The predictor's networks, if it has any."""
        return None

    @property
    def used_covariates(self) -> list[str]:
        """The columns on which a prediction depends if they are static covariates."""
        return self.columns

    @property
    def depends_on_reading_interval(self) -> bool:
        """Whether the model expects readings as often as in training."""
        return True

    @property
    def candidate_weights(self) -> dict[str, float]:
        """The weight of each candidate of a stack. Any other predictor is its only candidate."""
        return {self.metadata.name: 1.0}

    @property
    def feature_importance(self) -> dict[str, float]:
        """Each column's fraction of the total gain of the predictor's trees, if it has any."""
        return {}

    @property
    def has_test_split(self) -> bool:
        """Whether units or dates of the training data were withheld for a test."""
        return bool(self.data.test or self.data.backtest)

    @cached_property
    def life_data(self) -> LifeDataAnalysis:
        """The life distributions of the training table. It has no parts if the model stores no lifetimes."""
        return LifeDataAnalysis(self.metadata.life_samples, self.time_unit)

    def build_fit_metrics(self) -> dict[str, Any]:
        """Return the entries of metrics.json that describe the model itself."""
        posteriors = self.age_only_baseline.posteriors.items()
        return {
            "weibull": {part or POOLED_PART_KEY: each.baseline_distribution._asdict() for part, each in posteriors},
            "chosen": self.candidate_weights,
            "life_data": self.life_data.to_metrics(),
        }

    @property
    def is_calibrated(self) -> bool:
        """False if it was trained with model.calibrate=false."""
        return getattr(self.options, "calibrate", True)

    @property
    def verdict(self) -> Verdict:
        return super().verdict if self.is_calibrated else UNCALIBRATED

    @property
    def sensors(self) -> list[str]:
        """The input columns other than the operating conditions."""
        return [name for name in self.columns if name not in self.metadata.table_schema.conditions]

    @cached_property
    def lead_times(self) -> FloatArray:
        """The grid on which hazard curves are represented."""
        return build_lead_time_grid(
            self.follow_up.lead_time_step, self.follow_up.max_age, self.age_only_baseline.dense_lead_times
        )

    def resolve_horizon(self, requested_horizon: float | None = None) -> float:
        """Return `requested_horizon`, or else that of the training, or else about 15% of the time scale.

        Raises:
            InputError: If the horizon reaches the cap or the limit of extrapolation.
        """
        max_horizon = self.cap or self.follow_up.max_extrapolation
        horizon = requested_horizon or self.data.horizon
        if not horizon:
            return float(f"{min(_DEFAULT_HORIZON_FRACTION * self.follow_up.time_scale, max_horizon / 2):.2g}")
        if horizon >= max_horizon:
            raise InputError(
                f"horizon={horizon:g} is too long: the model sees less than {max_horizon:g} {self.time_unit} ahead."
            )
        return horizon

    def get_scoring_cap(self, data: FleetOptions) -> float | None:
        """Return the life at which metrics are capped with the options `data`, if any.

        Under heavy censoring this is the horizon, since longer lives would be scored only on early failures.
        """
        horizon = self.resolve_horizon(data.horizon) if self.follow_up.is_heavily_censored else None
        return min(filter(None, [data.cap, self.cap, horizon]), default=None)

    def predict_from_age(
        self, fleet: Fleet, rows: IntArray | None = None, baseline: WeibullRegression | None = None
    ) -> HazardPrediction:
        """Return the life at `rows` (default: all) by `baseline`, which defaults to the model's age-only one."""
        rows = resolve_rows(fleet, rows)
        baseline = baseline or self.age_only_baseline
        return HazardPrediction.from_cumulative_hazard(
            self.lead_times,
            baseline.compute_cumulative_hazard_curve(fleet, rows, self.lead_times),
            baseline.compute_log_hazard_std(fleet, rows, 0),
        )

    def compute_log_hazard_std(self, fleet: Fleet, rows: IntArray, lead_time: float) -> FloatArray:
        """Return (rows,): the standard deviation of the error in the log hazard at `lead_time` that all units share."""
        return self.age_only_baseline.compute_log_hazard_std(fleet, rows, lead_time)

    def compute_new_unit_failure_probability(self, fleet: Fleet, row: IntArray, ages: FloatArray) -> FloatArray | None:
        """Return the probability that a new unit like that of `row` (1,) fails by each of `ages`; None if unknown."""
        new_units = replace(fleet, age=np.zeros_like(fleet.age))
        return -np.expm1(-self.age_only_baseline.compute_cumulative_hazard(new_units, row, ages * fleet.rate_ratio)[0])

    def find_held_out_members(self, fleet: Fleet, is_training_data: bool = False) -> IntArray:
        """Return (units,): the member from which each unit of `fleet` was held out, or -1.

        With `is_training_data`, `fleet` comes from the training table, so that its names identify the units.
        """
        member_by_index = {
            index: member for member, indices in enumerate(self.metadata.held_out_indices) for index in indices
        }
        return np.array([member_by_index.get(index, -1) for index in self._find_units(fleet, is_training_data)])

    def find_unseen_units(self, fleet: Fleet, is_training_data: bool = False) -> BoolArray:
        """Return (units,): whether each unit was used for neither training nor calibration, also before fine-tuning."""
        is_unseen = self._find_units(fleet, is_training_data) < 0
        for unit_index in self.metadata.ancestor_unit_indices:
            is_unseen &= unit_index.find(fleet) < 0
        return is_unseen

    def predict_by_member(self, members: IntArray, fleet: Fleet, rows: IntArray | None = None) -> Prediction:
        """Like `predict`, with a member for each unit in `members` (units,), where -1 stands for all together."""
        rows = resolve_rows(fleet, rows)
        member_by_row = members[fleet.unit_index[rows]]
        predictions = [
            self.predict(fleet, rows[member_by_row == member], None if member < 0 else member)
            for member in np.unique(member_by_row).tolist()
        ]
        return predictions[0].concatenate(predictions)[np.argsort(member_by_row, kind="stable").argsort()]

    def predict_held_out(self, fleet: Fleet) -> tuple[Fleet, Prediction] | None:
        """Return the held-out units of `fleet` with their out-of-fold predictions, or None if there are none."""
        members = self.find_held_out_members(self.align_columns(fleet))
        is_held_out = members >= 0
        if not is_held_out.any():
            return None
        fleet = fleet.select_units(is_held_out)
        return fleet, self.predict_by_member(members[is_held_out], fleet)

    def align_columns(self, fleet: Fleet) -> Fleet:
        """Return `fleet` with the model's columns and category codes.

        Raises:
            InputError: If `fleet` lacks a column, has another unit of time, or has a part that the model does not know.
        """
        if missing := [name for name in self.columns if name not in fleet.columns]:
            raise InputError(f'The model needs "{missing[0]}", but the data has only {", ".join(fleet.columns)}.')
        if fleet.time_unit != self.time_unit:
            raise InputError(f"The model counts time in {self.time_unit}, but this data in {fleet.time_unit}.")
        training_parts = self.age_only_baseline.posteriors
        if unknown_parts := sorted(set(np.unique(fleet.parts).tolist()) - set(training_parts)):
            raise InputError(
                f"The model knows the lives of {', '.join(training_parts) or 'whole machines'}, "
                f"but this data has those of {unknown_parts[0] or 'whole machines'}."
            )
        if list(fleet.columns) != self.columns:
            fleet = fleet.select_columns(self.columns)
        for name, levels in self.metadata.table_schema.category_levels.items():
            if name in self.columns and list(fleet.category_levels.get(name, ())) != levels:
                fleet = _recode_categories(fleet, name, levels)
        return fleet

    def _measure_latest_rates(self, reference: RateReference, fleet: Fleet) -> RateEvidence:
        """Return the evidence at each unit's last row."""
        values = np.empty((len(RateEvidence._fields), len(fleet)))
        for units, chunk in iter_unit_chunks(self.align_columns(fleet)):
            values[:, units] = reference.measure_rates(self.read_sensors(chunk), chunk).select_rows(chunk.last_row)
        log_rate, std, is_upper_bound, log_life_fraction = values
        return RateEvidence(log_rate, std, is_upper_bound > 0, log_life_fraction)

    def _find_units(self, fleet: Fleet, is_training_data: bool) -> IntArray:
        unit_index = self.metadata.unit_index
        if is_training_data and isinstance(unit_index, TrainingUnitIndex):
            return unit_index.find_by_name(fleet)
        return unit_index.find(fleet)


def resolve_rows(fleet: Fleet, rows: IntArray | None) -> IntArray:
    """Return `rows`, or all row indices of `fleet` if it is None."""
    return np.arange(len(fleet.age)) if rows is None else rows


def iter_unit_chunks(fleet: Fleet, units: IntArray | None = None) -> Iterator[tuple[IntArray, Fleet]]:
    """Yield the indices and the fleet of each chunk of `units` (default: all).

    A chunk has about `MAX_CHUNK_CELL_COUNT` readings, and its units' ages are either all known or all unknown.
    """
    units = np.arange(len(fleet)) if units is None else units
    cell_offsets = np.cumsum(np.r_[0, fleet.lengths[units[:-1]]]) * len(fleet.columns)
    labels = 2 * (cell_offsets // MAX_CHUNK_CELL_COUNT) + fleet.is_age_unknown[units]
    for label in np.unique(labels):
        chunk_units = units[labels == label]
        yield chunk_units, fleet if len(chunk_units) == len(fleet) else fleet.select_units(chunk_units)


def predict_in_chunks(
    fleet: Fleet, rows: IntArray | None, predict: Callable[[Fleet, IntArray], Prediction]
) -> Prediction:
    """Call `predict(chunk, chunk_rows)` on each chunk of `fleet` that has some of `rows`, and join the results."""
    rows = resolve_rows(fleet, rows)
    unit_by_row = fleet.unit_index[rows]
    positions = []
    predictions = []
    for units, chunk in iter_unit_chunks(fleet, np.unique(unit_by_row)):
        in_chunk = np.flatnonzero(np.isin(unit_by_row, units))
        unit_in_chunk = np.searchsorted(units, unit_by_row[in_chunk])
        chunk_rows = rows[in_chunk] - fleet.first_row[unit_by_row[in_chunk]] + chunk.first_row[unit_in_chunk]
        positions.append(in_chunk)
        predictions.append(predict(chunk, chunk_rows))
    return predictions[0].concatenate(predictions)[np.concatenate(positions).argsort()]


def _recode_categories(fleet: Fleet, name: str, levels: list[str]) -> Fleet:
    """Number the categories of the column `name` as in `levels`. Any other category becomes NaN."""
    new_codes = [levels.index(level) if level in levels else np.nan for level in fleet.category_levels.get(name, ())]
    old_codes = np.nan_to_num(fleet.get_column(name), nan=-1).astype(int).clip(-1, len(new_codes))
    readings = fleet.readings.copy()
    readings[:, fleet.columns.index(name)] = np.array([*new_codes, np.nan])[old_codes]
    return replace(fleet, readings=readings, category_levels={**fleet.category_levels, name: levels})
