"""The predictor of a parametric life distribution, to which `auto` and `weibull` resolve on bare lifetimes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.data_quality import DataQualityIssue, Severity
from rul.core.fleet import Fleet
from rul.core.settings import Settings
from rul.core.survival.hazard_curves import HazardPrediction
from rul.core.survival.life_data.distribution import LifeDistribution
from rul.core.survival.life_data.weibayes import WeibayesBound
from rul.core.unit_issues import TableIssueCode, report_units
from rul.predictors.base import NetworkFactory
from rul.predictors.life.base import LifeMetadata, LifePredictor
from rul.predictors.life.stacking import AGE_ONLY
from rul.predictors.life_data.hazard_grid import build_distribution_lead_times, interpolate_predictive_hazard
from rul.predictors.life_data.sample import FamilyOption
from rul.predictors.life_data.tables import WEIBAYES
from rul.predictors.validation.training_domain import MAX_AGE_RATIO

_CHUNK_ROW_COUNT = 10_000  # bounds the memory of the hazard curves


class DistributionOptions(Settings):
    """The `model.*` options of `life_distribution`."""

    family: FamilyOption


class DistributionMetadata(LifeMetadata):
    """What a life distribution stores in addition. A part in neither mapping is predicted by `age_only_baseline`."""

    distributions: dict[str, LifeDistribution]  # by part
    bounds: dict[str, WeibayesBound]  # by part
    has_test_split: bool  # whether units or dates were withheld from the fit
    training_notes: list[str]


class DistributionPredictor(LifePredictor):
    """Predicts from a unit's age and static covariates alone, averaged over the uncertainty of the parameters."""

    kind = "life_distribution"
    options_class = DistributionOptions
    metadata_class = DistributionMetadata
    metadata: DistributionMetadata
    members = ()

    def __init__(
        self, options: Settings, metadata: DistributionMetadata, network: NetworkFactory | None = None
    ) -> None:
        """`options` may be those of `auto` or `weibull`, of which only the family applies."""
        super().__init__(DistributionOptions(family=next(iter(metadata.life_samples.values())).family), metadata)

    @cached_property
    def fine_lead_times(self) -> FloatArray:
        """The grid of the distribution's hazard curves. That of the age-only baseline is `lead_times`."""
        return build_distribution_lead_times(self.follow_up, self.age_only_baseline.dense_lead_times)

    @property
    def has_test_split(self) -> bool:
        return self.metadata.has_test_split

    @property
    def notes(self) -> list[str]:
        return self.metadata.training_notes

    @property
    def candidate_weights(self) -> dict[str, float]:
        return {self.kind if self.columns else AGE_ONLY: 1.0}

    def build_fit_metrics(self) -> dict[str, Any]:
        """Give `weibull` the maximum-likelihood estimates or the Weibayes bounds, where a part has them."""
        metrics = super().build_fit_metrics()
        for part, summary in metrics["life_data"].items():
            if record := summary["families"].get("weibull"):
                metrics["weibull"][part] = {"scale": record["scale"], "shape": record["shape"]}
            elif record := summary["families"].get(WEIBAYES):
                metrics["weibull"][part] = {"scale": record["scale_lower"], "shape": record["shape"]}
        return metrics

    def predict_rows(self, fleet: Fleet, rows: IntArray, member: int | None) -> HazardPrediction:
        _, part_indices = np.unique(fleet.parts, return_inverse=True)
        inputs = [part_indices, *map(fleet.get_static_covariate, self.columns)]
        keys = np.c_[fleet.age[rows], np.column_stack(inputs)[fleet.unit_index[rows]]]
        _, first_indices, key_indices = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        predictions = [
            HazardPrediction.from_cumulative_hazard(
                self.fine_lead_times,
                self._compute_cumulative_hazard(fleet, chunk_rows, self.fine_lead_times),
                self.compute_log_hazard_std(fleet, chunk_rows, self.follow_up.time_scale),
            )
            for chunk_rows in np.array_split(rows[first_indices], len(first_indices) // _CHUNK_ROW_COUNT + 1)
        ]
        return HazardPrediction.concatenate(predictions)[key_indices.ravel()]

    def compute_log_hazard_std(self, fleet: Fleet, rows: IntArray, lead_time: float) -> FloatArray:
        result = np.zeros(len(rows))  # a bound has its uncertainty built in
        for part, mask in _iter_part_masks(fleet, rows):
            if distribution := self.metadata.distributions.get(part):
                covariates = self._encode_covariates(fleet, rows[mask], part)
                result[mask] = distribution.compute_log_hazard_std(fleet.age[rows[mask]] + lead_time, covariates)
            elif part not in self.metadata.bounds:
                result[mask] = super().compute_log_hazard_std(fleet, rows[mask], lead_time)
        return result

    def compute_new_unit_failure_probability(self, fleet: Fleet, row: IntArray, ages: FloatArray) -> FloatArray:
        new_units = replace(fleet, age=np.zeros_like(fleet.age))
        return -np.expm1(-self._compute_cumulative_hazard(new_units, row, ages)[0])

    def compute_ablation_attributions(self, fleet: Fleet) -> Iterator[tuple[str, FloatArray]]:
        yield from ()

    def check_readings(self, fleet: Fleet) -> list[DataQualityIssue]:
        if self.metadata.table_schema.stress:
            issues = report_units(fleet, self._find_extrapolated_ages(fleet), TableIssueCode.AGE_OUT_OF_RANGE)
        else:
            issues = self.training_domain.check_age(fleet, self.age_only_baseline)
        is_bounded = np.isin(fleet.parts, list(self.metadata.bounds))
        return issues + report_units(fleet, is_bounded, TableIssueCode.WEIBAYES_BOUND, Severity.INFO)

    def _compute_cumulative_hazard(self, fleet: Fleet, rows: IntArray, lead_times: FloatArray) -> FloatArray:
        """Return the cumulative hazard (rows, lead_times) from the age in each of `rows`."""
        result = np.empty((len(rows), len(lead_times)))
        for part, mask in _iter_part_masks(fleet, rows):
            age = fleet.age[rows[mask]]
            if distribution := self.metadata.distributions.get(part):
                covariates = self._encode_covariates(fleet, rows[mask], part)
                result[mask] = interpolate_predictive_hazard(distribution, age, lead_times, covariates)
            elif bound := self.metadata.bounds.get(part):
                hazard = bound.distribution.compute_cumulative_hazard(age[:, None] + np.r_[0, lead_times])
                result[mask] = hazard[:, 1:] - hazard[:, :1]
            else:
                result[mask] = self.age_only_baseline.compute_cumulative_hazard(fleet, rows[mask], lead_times)
        return result

    def _encode_covariates(self, fleet: Fleet, rows: IntArray, part: str) -> dict[str, FloatArray]:
        covariates = self.metadata.life_samples[part].covariates
        return {covariate.name: covariate.encode_units(fleet)[fleet.unit_index[rows]] for covariate in covariates}

    def _find_extrapolated_ages(self, fleet: Fleet) -> BoolArray:
        """Return (units,): whether a unit is well beyond every tested one, with all ages at the same condition."""
        result = np.zeros(len(fleet), bool)
        for part, mask in _iter_part_masks(fleet, fleet.last_row):
            sample = self.metadata.life_samples[part]
            distribution = self.metadata.distributions[part]
            tested = sample.values_by_covariate
            condition = {name: float(values[0]) for name, values in tested.items()}
            max_age = (sample.lifetimes.end_age * distribution.compute_acceleration(tested, condition)).max()
            rows = fleet.last_row[mask]
            factor = distribution.compute_acceleration(self._encode_covariates(fleet, rows, part), condition)
            result[mask] = fleet.age[rows] * factor > MAX_AGE_RATIO * max_age
        return result


def _iter_part_masks(fleet: Fleet, rows: IntArray) -> Iterator[tuple[str, BoolArray]]:
    """Yield each part that occurs in `rows`, with the mask (rows,) of its rows."""
    parts = fleet.parts[fleet.unit_index[rows]]
    for part in np.unique(parts).tolist():
        yield part, parts == part
