"""The estimates that describe the lifetimes of one part or cause of failure. Each is computed on first use."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import gamma, inf, nan
from typing import NamedTuple

import numpy as np

from rul.core.array_types import BoolArray, FloatArray
from rul.core.survival.life_data.bounds import Estimate
from rul.core.survival.life_data.fitting import LifeFit, NotEstimableError
from rul.core.survival.life_data.relations import build_design
from rul.core.survival.life_data.weibayes import WeibayesBound, fit_weibayes
from rul.core.survival.lifetimes import Lifetimes
from rul.predictors.life_data.sample import LifeSample
from rul.predictors.life_data.selection import FitSelection, select_fit

MIN_FAILURE_COUNT = 3  # one more than the parameters of a Weibull distribution
MAX_WEIBAYES_FAILURE_COUNT = 3  # with more, two-sided 95% bounds of the rate span less than a factor of 8
_MAX_LEVEL_COUNT = 8  # more distinct stress levels cannot be told apart in a figure
_POOLED_LEVEL_COUNT = 4  # groups that stand for more levels than that
_EFFECT_NAME_BY_RELATION = {"arrhenius": "activation_energy", "power": "exponent", None: "coefficient"}
PROBABILITY_BY_LIFE = {"b10": 0.1, "median": 0.5}

Condition = Mapping[str, float]


class StressLevel(NamedTuple):
    """A value of each stress, and which units (units,) were tested at it. No unit is, at the use condition."""

    stresses: dict[str, float]
    unit_mask: BoolArray


@dataclass(frozen=True, eq=False)
class PartAnalysis:
    """The analysis of `sample`: a Weibayes `bound` if it has one, and else maximum-likelihood fits."""

    sample: LifeSample

    @cached_property
    def lifetimes(self) -> Lifetimes:
        return self.sample.lifetimes

    @cached_property
    def bound(self) -> WeibayesBound | None:
        """The Weibayes bound, if a shape was stated and at most `MAX_WEIBAYES_FAILURE_COUNT` units failed."""
        sample = self.sample
        if sample.shape is None or sample.relations or self.lifetimes.failure_count > MAX_WEIBAYES_FAILURE_COUNT:
            return None
        return fit_weibayes(self.lifetimes, sample.shape)

    @cached_property
    def selection(self) -> FitSelection:
        """The fits.

        Raises:
            NotEstimableError: If the lifetimes do not determine the parameters.
        """
        failure_count = self.lifetimes.failure_count
        if failure_count < MIN_FAILURE_COUNT:
            raise NotEstimableError(
                f"Too few failures: {failure_count} of the {self.lifetimes.unit_count:,} units failed, and a life "
                f"distribution requires at least {MIN_FAILURE_COUNT}."
            )
        return select_fit(self.sample)

    @cached_property
    def estimation_error(self) -> NotEstimableError | None:
        """Why there is neither a `bound` nor a `selection`, or None if there is one."""
        try:
            _ = self.bound or self.selection
        except NotEstimableError as error:
            return error
        return None

    @cached_property
    def tested_levels(self) -> list[StressLevel]:
        """The tested stress levels, mildest first. Without stresses, one level has all units."""
        names = list(self.sample.relations)
        if not names:
            return [StressLevel({}, np.ones(len(self.lifetimes.counts), bool))]
        values = np.column_stack([self.sample.values_by_covariate[name] for name in names])
        distinct_values, level_indices = np.unique(values, axis=0, return_inverse=True)
        columns = {name: np.full(len(distinct_values), value) for name, value in self.build_condition({}).items()}
        columns |= dict(zip(names, distinct_values.T, strict=True))
        first_condition = {name: float(column[0]) for name, column in columns.items()}
        order = self.selection.selected.distribution.compute_acceleration(columns, first_condition).argsort()
        groups = np.array_split(order, len(order) if len(order) <= _MAX_LEVEL_COUNT else _POOLED_LEVEL_COUNT)
        return [
            StressLevel(
                dict(zip(names, distinct_values[group[len(group) // 2]].tolist(), strict=True)),
                np.isin(level_indices.ravel(), group),
            )
            for group in groups
        ]

    def list_levels(self, use_condition: Condition | None = None) -> list[StressLevel]:
        """Return the level of `use_condition` or of the stored one, if there is any, followed by the tested levels."""
        stresses = dict(use_condition or self.sample.use_condition)
        use_levels = [StressLevel(stresses, np.zeros(len(self.lifetimes.counts), bool))] if stresses else []
        return [*use_levels, *self.tested_levels]

    @property
    def reference_stresses(self) -> dict[str, float]:
        """The use condition, or else the mildest tested level. Parameters and lives are stated at it."""
        return self.list_levels()[0].stresses

    @cached_property
    def max_observed_age(self) -> float:
        """The highest age of any unit, as its equivalent at `reference_stresses`. A longer life is extrapolated."""
        all_units = StressLevel(self.reference_stresses, np.ones(len(self.lifetimes.counts), bool))
        return float(self.convert_lifetimes(all_units).end_age.max())

    def build_condition(self, stresses: Condition) -> dict[str, float]:
        """Return `stresses` together with the training mean of each attribute."""
        defaults = {covariate.name: covariate.default for covariate in self.sample.covariates}
        return {name: value for name, value in defaults.items() if value is not None} | dict(stresses)

    def convert_lifetimes(self, level: StressLevel) -> Lifetimes:
        """Return the lifetimes of the units of `level`, as their equivalents at its exact stresses."""
        lifetimes = self.lifetimes[level.unit_mask]
        if not self.sample.covariates:
            return lifetimes
        covariates = {name: values[level.unit_mask] for name, values in self.sample.values_by_covariate.items()}
        condition = self.build_condition(level.stresses)
        factor = self.selection.selected.distribution.compute_acceleration(covariates, condition)
        ages = {name: getattr(lifetimes, name) * factor for name in ("entry_age", "end_age", "interval_start")}
        return replace(lifetimes, **ages)

    def compute_cumulative_hazard(self, ages: FloatArray, stresses: Condition) -> FloatArray:
        """Return the cumulative hazard at `ages` (ages,) by the bound, or else by the selected fit at `stresses`."""
        if self.bound:
            return np.asarray(self.bound.distribution.compute_cumulative_hazard(ages))
        distribution = self.selection.selected.distribution
        return distribution.compute_cumulative_hazard(ages[None], self.build_condition(stresses))[0]

    def compute_quantile(self, probability: float, stresses: Condition) -> float:
        """Return the age at which the fraction `probability` has failed at `stresses`, without confidence bounds."""
        if self.bound:
            return self.bound.compute_quantile(probability)
        distribution = self.selection.selected.distribution
        design = build_design(distribution.terms, self.build_condition(stresses))
        z = distribution.standard.compute_quantile(probability)
        return float(np.exp(distribution.compute_log_life(np.array(distribution.parameters), design, z)[0]))

    def estimate_parameters(self, fit: LifeFit) -> dict[str, Estimate]:
        """Return the parameters of `fit` at `reference_stresses`, by name."""
        return fit.estimate_parameters(self.build_condition(self.reference_stresses))

    def estimate_effects(self, fit: LifeFit) -> dict[tuple[str, str], Estimate]:
        """Return the effect of each covariate in `fit`, by the covariate's name and the parameter's."""
        return {
            (name, _EFFECT_NAME_BY_RELATION[self.sample.relations.get(name)]): estimate
            for name, estimate in fit.estimate_effects().items()
        }

    def estimate_lives(self, fit: LifeFit, stresses: Condition) -> dict[str, Estimate]:
        """Return the B10, median and mean life of `fit` at `stresses`."""
        condition = self.build_condition(stresses)
        lives = {name: fit.estimate_quantile(level, condition) for name, level in PROBABILITY_BY_LIFE.items()}
        return lives | {"mean": fit.estimate_mean(condition)}


def list_bound_estimates(bound: WeibayesBound) -> dict[str, Estimate]:
    """Return the scale and the lives of `bound`, each as a lower bound without a point estimate."""
    lower_bounds = {
        "scale": bound.scale,
        **{name: bound.compute_quantile(probability) for name, probability in PROBABILITY_BY_LIFE.items()},
        "mean": bound.scale * gamma(1 + 1 / bound.shape),
    }
    return {name: Estimate(nan, float(lower), inf) for name, lower in lower_bounds.items()}
