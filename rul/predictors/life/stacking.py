"""The predictors of `weibull`, `trees` and `auto`: weighted averages of their candidates' survival functions."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt
from torch import nn

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.data_quality import DataQualityIssue
from rul.core.fleet import Fleet
from rul.core.prediction import QUANTILE_WEIGHTS, Prediction
from rul.core.settings import Settings
from rul.core.survival.hazard_curves import (
    HazardPrediction,
    add_bin_trends,
    interpolate_bin_hazards,
    splice_cumulative_hazards,
)
from rul.core.survival.weibull_regression import WeibullRegression
from rul.predictors.base import NetworkFactory
from rul.predictors.boosting.booster import DiscreteHazardBooster
from rul.predictors.calibration.pipeline import HazardCurves, restore_exact_quantiles, stack_candidates
from rul.predictors.life.base import LifeMetadata, LifePredictor, iter_unit_chunks
from rul.predictors.life.ensemble import EnsembleMetadata, EnsembleOptions
from rul.predictors.life.extra_trees import SIBLINGS, TREND, ExtraTreesLifeModel
from rul.predictors.life.history_rnn import HistoryPredictor

# The names of the candidates, as `chosen` in metrics.json and the model file have them.
AGE_ONLY = "age alone"
WEIBULL = "weibull"  # with static covariates
TREES = "trees"
NETWORK = "history_rnn"
ALL_CANDIDATES = (AGE_ONLY, WEIBULL, TREES, TREND, SIBLINGS, NETWORK)

_CHUNK_ROW_COUNT = 20_000  # bounds the memory of the hazard curves
_MAX_ABLATED_SENSOR_COUNT = 12  # each costs a prediction
_MAX_UNAVAILABLE_IMPORTANCE = 0.02  # trees are not used where the unavailable sensors have more of their gain


class TreeOptions(Settings):
    """The `model.*` options of the boosted trees."""

    trees: PositiveInt
    leaves: int = Field(ge=2, le=1024)
    examples: int = Field(ge=1000)


class AutoOptions(TreeOptions, EnsembleOptions):
    """The options of `auto`: those of its trees and of its network."""


@dataclass(frozen=True)
class SurvivalStack:
    """The fitted candidates other than the network, and the weights of all."""

    regressions: dict[str, list[WeibullRegression]]  # `AGE_ONLY` and `WEIBULL`: one a fold, then one of all units
    booster: DiscreteHazardBooster | None
    weights: dict[str, float]  # of the chosen candidates
    skill_scores: dict[str, float]  # of all candidates, relative to `AGE_ONLY` on held-out units
    extra_trees: ExtraTreesLifeModel | None = None

    @property
    def column_importances(self) -> dict[str, dict[str, float]]:
        """For each candidate that consists of trees, each column's fraction of its gain."""
        ensembles = {TREES: self.booster, **(self.extra_trees.forests if self.extra_trees else {})}
        return {name: trees.column_importance for name, trees in ensembles.items() if trees}

    @property
    def best_regression_name(self) -> str:
        return WEIBULL if WEIBULL in self.regressions else AGE_ONLY


class StackingMetadata(LifeMetadata):
    """What a stack stores in addition."""

    network: EnsembleMetadata | None = None
    stack: SurvivalStack | None = None  # None until the candidates are fitted


class StackingPredictor(LifePredictor):
    """Averages its candidates. At a row with faulty readings, their weight goes to one that can handle the fault."""

    metadata_class = StackingMetadata
    candidates: ClassVar[tuple[str, ...]]  # those that may get a weight
    metadata: StackingMetadata

    def __init__(self, options: Any, metadata: StackingMetadata, network: NetworkFactory | None = None) -> None:
        super().__init__(options, metadata)
        self.network = HistoryPredictor(options, metadata.network, network) if metadata.network else None

    @property
    def ensemble(self) -> HistoryPredictor | None:
        return self.network

    @property
    def members(self) -> nn.ModuleList:
        return self.network.members if self.network else nn.ModuleList()

    @property
    def stack(self) -> SurvivalStack:
        assert self.metadata.stack
        return self.metadata.stack

    @property
    def lead_times(self) -> FloatArray:
        bin_edges = self.stack.booster.bin_edges if self.stack.booster else ()
        extra_tree_lead_times = self.stack.extra_trees.lead_times if self.stack.extra_trees else ()
        return np.union1d(super().lead_times, [*bin_edges, *extra_tree_lead_times])

    @property
    def used_covariates(self) -> list[str]:
        if set(self.stack.weights) - {AGE_ONLY, NETWORK}:
            return self.columns
        return self.network.columns if self.network else []

    @property
    def depends_on_reading_interval(self) -> bool:
        return bool({TREES, NETWORK} & set(self.stack.weights))

    @property
    def candidate_weights(self) -> dict[str, float]:
        return self.stack.weights

    @property
    def feature_importance(self) -> dict[str, float]:
        importances = pd.DataFrame(self.stack.column_importances).fillna(0)
        weights = pd.Series(self.candidate_weights).reindex(importances.columns, fill_value=0)
        return (importances @ weights / weights.sum()).to_dict() if weights.any() else {}

    @property
    def notes(self) -> list[str]:
        notes = []
        weights = self.stack.weights
        chosen = ", ".join(f"{name} ({weights[name]:.0%})" for name in sorted(weights, key=lambda name: -weights[name]))
        scores = ", ".join(
            f"{name} {skill:+.1%}" for name, skill in self.stack.skill_scores.items() if name != AGE_ONLY
        )
        if scores:
            notes.append(f"Chosen on held-out units: {chosen}. Skill relative to the age-only baseline: {scores}.")
        for part, posterior in self.age_only_baseline.posteriors.items():
            scale, shape = posterior.baseline_distribution
            decimals = max(4 - int(np.log10(scale)), 0)
            notes.append(
                f"Weibull of {part or 'the fleet'}: shape {shape:.3g}, scale {scale:,.{decimals}f} {self.time_unit}."
            )
        return notes

    def predict_rows(self, fleet: Fleet, rows: IntArray, member: int | None) -> Prediction:
        if self.network and list(self.stack.weights) == [NETWORK]:
            return self.network.predict(fleet, rows, member)
        validated_fleet, weights = self._compute_row_weights(fleet)
        batches = []
        for batch_rows in np.array_split(rows, -(-len(rows) // _CHUNK_ROW_COUNT)):
            names = {name for name, weight in weights.items() if weight[batch_rows].max() > 1e-9}
            candidates = chain(
                self.predict_candidates(validated_fleet, batch_rows, member, names - {NETWORK}),
                self.predict_candidates(fleet, batch_rows, member, names & {NETWORK}),  # it validates for itself
            )
            weighted_curves = ((weights[name][batch_rows], curves) for name, curves in candidates)
            batches.append(self._stack(weighted_curves, weights))
        prediction = HazardPrediction.concatenate(batches)
        if self.network and (is_network_only := weights[NETWORK][rows] == 1).any():
            exact = self.network.predict(fleet, rows[is_network_only], member)
            restore_exact_quantiles(prediction, is_network_only, exact)
        return prediction

    def read_sensors(self, fleet: Fleet) -> Fleet:
        network = self.network
        return network.read_sensors(network.align_columns(fleet)) if network else super().read_sensors(fleet)

    def predict_candidates(
        self, fleet: Fleet, rows: IntArray, member: int | None, names: Collection[str]
    ) -> Iterator[tuple[str, HazardCurves]]:
        """Yield the name and the curves at `rows` of each fitted candidate in `names`, by one fold or by all."""
        lead_times = self.lead_times
        extra_trees = self.stack.extra_trees
        if extra_trees and (forest_names := [name for name in extra_trees.forests if name in names]):
            for name, prediction in extra_trees.predict(fleet, rows, member, forest_names):
                yield name, HazardCurves.from_quantiles(prediction, lead_times)
        if self.network and NETWORK in names:
            yield NETWORK, HazardCurves.from_quantiles(self.network.predict(fleet, rows, member), lead_times)
        if {AGE_ONLY, WEIBULL, TREES} & set(names):
            yield from self._predict_hazard_candidates(fleet, rows, member, names)

    def predict_from_curves(self, fleet: Fleet, rows: IntArray, curves: dict[str, HazardCurves]) -> Prediction | None:
        """Return the result of `predict` from the `curves` that `predict_candidates` gave for `fleet` and `rows`.

        This saves predicting twice. It returns None where the result could differ: with a network, if time is
        rescaled, or if validation changes a reading.
        """
        if self.network or (self.select_time_factors(fleet)[rows] != 1).any():
            return None
        weights: dict[str, FloatArray] = {}
        for units, chunk in iter_unit_chunks(fleet):
            validated_chunk, chunk_weights = self._compute_row_weights(chunk)
            if not np.array_equal(validated_chunk.readings, chunk.readings, equal_nan=True):
                return None
            in_chunk = np.isin(fleet.unit_index, units)
            for name, weight in chunk_weights.items():
                weights.setdefault(name, np.zeros(len(fleet.age)))[in_chunk] = weight
        return self._stack(((weight[rows], curves[name]) for name, weight in weights.items()), weights)

    def compute_ablation_attributions(self, fleet: Fleet) -> Iterator[tuple[str, FloatArray]]:
        importance = self.feature_importance
        fleet = self.align_columns(fleet)
        if self.network and (self.candidate_weights.get(NETWORK, 0) > 0.5 or not importance):
            yield from self.network.compute_ablation_attributions(fleet)
        elif importance:
            actual_life = self._predict_restricted_mean(fleet)
            sensors = sorted(set(importance) & set(fleet.sensors), key=lambda name: (-importance[name], name))
            for name in sensors[:_MAX_ABLATED_SENSOR_COUNT]:
                yield name, self._predict_restricted_mean(self._ablate_sensor(fleet, name)) - actual_life

    def check_readings(self, fleet: Fleet) -> list[DataQualityIssue]:
        network = self.network
        return network.check_readings(network.align_columns(fleet)) if network else super().check_readings(fleet)

    def check_initial_readings(self, fleet: Fleet) -> Fleet:
        return self.network.check_initial_readings(fleet) if self.network else fleet

    def prepare_inputs(self, fleet: Fleet) -> tuple[Fleet, list[str]]:
        return self.network.prepare_inputs(fleet) if self.network else super().prepare_inputs(fleet)

    def _predict_hazard_candidates(
        self, fleet: Fleet, rows: IntArray, member: int | None, names: Collection[str]
    ) -> Iterator[tuple[str, HazardCurves]]:
        """The Weibull regressions, and the boosted trees, which have the best regression as their offset and tail."""
        lead_times = self.lead_times
        regressions = {name: folds[-1 if member is None else member] for name, folds in self.stack.regressions.items()}
        best_name = self.stack.best_regression_name
        hazards = {
            name: regression.compute_cumulative_hazard_curve(fleet, rows, lead_times)
            for name, regression in regressions.items()
            if name in names or name == best_name
        }
        log_hazard_std = regressions[best_name].compute_log_hazard_std(fleet, rows, self.follow_up.time_scale)
        yield from ((name, HazardCurves(hazard, log_hazard_std)) for name, hazard in hazards.items() if name in names)
        booster = self.stack.booster
        if booster and TREES in names:
            hazard_at_edges, fold_std = booster.predict_cumulative_hazard(regressions[best_name], fleet, rows, member)
            edges = np.array(booster.bin_edges)
            shape = lead_times[None]  # a constant hazard within each bin
            if self.follow_up.is_interval_censored:  # a bin can be as long as the time between two inspections
                shape = add_bin_trends(hazards[best_name], hazard_at_edges, edges, lead_times)
            hazard = interpolate_bin_hazards(hazard_at_edges, edges, shape, lead_times)
            hazard = splice_cumulative_hazards(hazard, hazards[best_name], lead_times, edges[-1])
            yield TREES, HazardCurves(hazard, np.hypot(log_hazard_std, fold_std))

    def _stack(
        self, weighted_curves: Iterable[tuple[FloatArray, HazardCurves]], names: Collection[str]
    ) -> HazardPrediction:
        # A failure shows only at the next reading, unless a threshold lets the model see it coming.
        has_time_resolution = self.follow_up.has_discrete_failure_times and TREND not in names
        time_resolution = self.follow_up.time_step if has_time_resolution else 0
        return stack_candidates(weighted_curves, self.lead_times, time_resolution)

    def _compute_row_weights(self, fleet: Fleet) -> tuple[Fleet, dict[str, FloatArray]]:
        """Return `fleet` with validated readings, and each candidate's weight (rows,).

        The weight of an unusable candidate goes to the network or, without one, to the trend and then to a regression.
        """
        if self.network:
            fleet, is_usable = self._find_usable_rows_by_network(fleet, self.network)
            fallbacks = [NETWORK]
        else:
            fleet, is_usable = self._find_usable_rows_by_importance(fleet)
            fallbacks = [TREND] if TREND in self.stack.column_importances else []
            fallbacks.append(self.stack.best_regression_name)
        all_rows = np.ones(len(fleet.age), bool)
        weights: dict[str, Any] = {
            name: weight * is_usable.get(name, all_rows) for name, weight in self.candidate_weights.items()
        }
        for name in fallbacks:
            remainder = 1 - sum(weight for other_name, weight in weights.items() if other_name != name)
            weights[name] = remainder * is_usable.get(name, all_rows)
        return fleet, weights

    def _find_usable_rows_by_network(
        self, fleet: Fleet, network: HistoryPredictor
    ) -> tuple[Fleet, dict[str, BoolArray]]:
        fleet, has_irregular_readings = network.find_irregular_rows(fleet)
        is_irregular = fleet.is_age_unknown[fleet.unit_index] | self.training_domain.is_too_old(fleet.age)
        if not set(self.candidate_weights) <= {AGE_ONLY, WEIBULL}:  # those two read no sensors
            is_irregular |= has_irregular_readings
        return fleet, {name: ~is_irregular for name in self.candidate_weights if name != NETWORK}

    def _find_usable_rows_by_importance(self, fleet: Fleet) -> tuple[Fleet, dict[str, BoolArray]]:
        importances = self.stack.column_importances
        if not (importances and fleet.columns):
            return fleet, {}
        validated = self.training_domain.validate_columns(fleet)
        fleet = validated.fleet
        is_unavailable = validated.is_unavailable
        if TREND in importances:  # the signal is also unavailable before its first reading
            column = fleet.columns.index(str(self.metadata.table_schema.signal))
            filled = pd.Series(fleet.readings[:, column]).groupby(fleet.unit_index).ffill()
            is_unavailable[:, column] |= filled.isna().to_numpy()
        is_usable = {}
        for name, importance in importances.items():
            unavailable_importance = is_unavailable @ np.array([importance.get(each, 0) for each in fleet.columns])
            is_usable[name] = unavailable_importance <= _MAX_UNAVAILABLE_IMPORTANCE
        return fleet, is_usable

    def _ablate_sensor(self, fleet: Fleet, name: str) -> Fleet:
        """Set the observed values of the sensor `name` to its healthy level."""
        statistics = self.training_domain.column_statistics
        assert statistics is not None
        column = fleet.columns.index(name)
        level = np.nan if name in fleet.category_levels else statistics.baseline_levels[column]
        jitter = 1e-6 * (fleet.row_in_unit % 2) * statistics.is_continuous[column]  # a constant would be a flatline
        readings = fleet.readings.copy()
        readings[:, column] = np.where(np.isnan(readings[:, column]), np.nan, level + jitter)
        return replace(fleet, readings=readings)

    def _predict_restricted_mean(self, fleet: Fleet) -> FloatArray:
        """The mean life at each unit's last row, restricted to the longest follow-up."""
        return self.predict(fleet, fleet.last_row).quantiles.clip(max=self.follow_up.max_age) @ QUANTILE_WEIGHTS


class WeibullPredictor(StackingPredictor):
    """A Weibull regression on the static covariates."""

    kind = "weibull"
    options_class = Settings
    candidates = (WEIBULL,)


class TreesPredictor(StackingPredictor):
    """Boosted trees over a Weibull regression."""

    kind = "trees"
    options_class = TreeOptions
    candidates = (WEIBULL, TREES)


class AutoPredictor(StackingPredictor):
    """Any of the candidates."""

    kind = "auto"
    options_class = AutoOptions
    candidates = ALL_CANDIDATES
