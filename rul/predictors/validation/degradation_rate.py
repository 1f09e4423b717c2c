"""Comparison of the rate at which units degrade with that of the training units.

A unit whose degradation index has changed by some amount at the age t has the relative rate T / t, where T is the
typical age by which training units had changed as much. While the change is within the noise, that is an upper bound.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.fleet import Fleet
from rul.predictors.validation.degradation_index import DegradationIndex, measure_index_changes
from rul.predictors.validation.passage_ages import ENTRY_FRACTIONS, PassageAges
from rul.predictors.validation.static_covariates import count_covariate_changes

MIN_LOG_RATE = np.log(1.15)  # a smaller difference from the training rate is within what every model tolerates
MAX_RATE_RATIO = 8  # by which time is rescaled, in either direction
_MAX_UNIT_COUNT = 500  # bounds the time of the fit
_MIN_FAILURE_COUNT = 3
_MIN_ROW_COUNT = 3  # the fewest that show a unit's noise
_MAX_NEW_UNIT_AGE = 0.15  # of the median life; a record that begins by this age shows a new unit
_TAIL_PROBABILITY = 0.0075  # beyond each limit, for a unit like the training ones
_OUTLIER_LIMIT_RATIO = 1.5  # fewer than one such unit in 1,000 is so far out
_LOG_FACTOR_STEP = 0.15  # each distinct time factor costs a prediction
# A change of the index is detected above both of these.
_MIN_CHANGE = 0.03
_MIN_CHANGE_Z_SCORE = 3
# A record begins degraded if its first index exceeds the mean of new units by both of these.
_INITIAL_INDEX_MARGIN = 0.15
_INITIAL_INDEX_Z_SCORE = 4


class RateEvidence(NamedTuple):
    """What a unit's rows up to each row show of its rate. All fields have shape (rows,)."""

    log_rate: FloatArray  # 0 for a typical training unit with the same static covariates; NaN without evidence
    std: FloatArray  # of `log_rate` among the training units at this stage of degradation
    is_upper_bound: BoolArray
    log_life_fraction: FloatArray  # the log of the age over the typical lifetime

    def select_rows(self, rows: IntArray | BoolArray) -> "RateEvidence":
        return RateEvidence(
            self.log_rate[rows], self.std[rows], self.is_upper_bound[rows], self.log_life_fraction[rows]
        )


@dataclass(frozen=True)
class RateReference:
    """The degradation rates of the training units.

    In each method, `sensors` has the readings that measure degradation, and `fleet` has the static covariates too.

    Attributes:
        index: Combines the sensors.
        passage_ages: By which the index changes.
        noise_std: Of the index in one reading.
        max_new_unit_age: In the data's unit of time.
        max_initial_index: The highest that a new unit plausibly has.
        failure_count: The sample size of `passage_ages`.
        z_limits: Of `log_rate` / `std`, outside which a unit is slower or faster than the training units.
    """

    index: DegradationIndex
    passage_ages: PassageAges
    noise_std: float
    max_new_unit_age: float
    max_initial_index: float
    failure_count: int
    z_limits: tuple[float, float]

    @classmethod
    def fit(cls, sensors: Fleet, fleet: Fleet) -> Self | None:
        """Fit to the result of `select_reference_units`, or return None if no sensor shows consistent degradation."""
        index = DegradationIndex.fit(sensors)
        if index is None:
            return None
        series, has_index = index.compute_series(sensors)
        is_long_enough = (series.lengths >= _MIN_ROW_COUNT)[series.unit_index]
        covariates = fleet.select_rows(has_index).select_rows(is_long_enough)
        series = series.select_rows(is_long_enough)
        failure_count = int(series.failed.sum())
        if failure_count < _MIN_FAILURE_COUNT:
            return None
        initial_index = series.readings[series.first_row, 0]
        initial_margin = max(_INITIAL_INDEX_Z_SCORE * initial_index.std(), _INITIAL_INDEX_MARGIN)
        # The prediction interval of a new unit, which is wide for a small sample.
        t_limit = float(stdtrit(failure_count - 1, 1 - _TAIL_PROBABILITY) * np.sqrt(1 + 1 / failure_count))
        reference = cls(
            index=index,
            passage_ages=PassageAges.fit(series, covariates),
            noise_std=float(np.median(measure_index_changes(series).noise_std[series.last_row])),
            max_new_unit_age=_compute_max_new_unit_age(fleet),
            max_initial_index=float(initial_index.mean() + initial_margin),
            failure_count=failure_count,
            z_limits=(-t_limit, t_limit),
        )
        # Where the training rates have heavier tails than that, their own quantiles are the limits.
        evidence = reference.measure_rates(sensors, fleet)
        z_scores = np.nan_to_num(evidence.log_rate / evidence.std)
        weights = 1 / fleet.lengths[fleet.unit_index]
        low, high = (
            float(np.quantile(values, level, weights=weights, method="inverted_cdf"))
            for values, level in (
                (z_scores, _TAIL_PROBABILITY),
                (z_scores * ~evidence.is_upper_bound, 1 - _TAIL_PROBABILITY),
            )
        )
        return replace(reference, z_limits=(min(low, -t_limit), max(high, t_limit)))

    def measure_rates(self, sensors: Fleet, fleet: Fleet) -> RateEvidence:
        """Return the evidence at each row. It uses no later row, and ends where a static covariate changes."""
        series, has_index = self.index.compute_series(sensors)
        if not has_index.any():
            unknown = np.full(len(has_index), np.nan)
            return RateEvidence(unknown, unknown, has_index, unknown)
        is_unchanged = count_covariate_changes(fleet).sum(1) == 0
        covariate_effects = self.passage_ages.compute_covariate_effects(fleet.select_rows(is_unchanged))
        latest_rows = (np.cumsum(has_index) - 1).clip(min=0)  # of `series`
        evidence = self._measure_series(series, covariate_effects[fleet.unit_index[has_index]]).select_rows(latest_rows)
        source_rows = np.flatnonzero(has_index)[latest_rows]
        is_known = (fleet.first_row[fleet.unit_index] <= source_rows) & (source_rows <= np.arange(len(has_index)))
        return evidence._replace(log_rate=np.where(is_known & is_unchanged, evidence.log_rate, np.nan))

    def find_outliers(self, evidence: RateEvidence) -> BoolArray:
        """Return (rows,): whether the rate is far enough beyond `z_limits` to be reported."""
        return self._compute_limit_ratios(evidence, 1) >= _OUTLIER_LIMIT_RATIO

    def select_time_factors(self, evidence: RateEvidence, fleet_ratio: float) -> FloatArray:
        """Return (rows,): `fleet_ratio` for a rate within the limits around it, and the unit's own for an outlier."""
        own_weight = np.interp(self._compute_limit_ratios(evidence, fleet_ratio), [1, _OUTLIER_LIMIT_RATIO], [0, 1])
        log_excess = own_weight * np.nan_to_num(evidence.log_rate - np.log(fleet_ratio))
        factors = fleet_ratio * np.exp(_LOG_FACTOR_STEP * (log_excess / _LOG_FACTOR_STEP).round())
        return factors.clip(1 / MAX_RATE_RATIO, MAX_RATE_RATIO)

    def _compute_limit_ratios(self, evidence: RateEvidence, fleet_ratio: float) -> FloatArray:
        """Return (rows,): the rate's distance from `fleet_ratio`, in multiples of the limit on its side."""
        residual = evidence.log_rate - np.log(fleet_ratio)
        low, high = (np.maximum(abs(limit) * evidence.std, MIN_LOG_RATE) for limit in self.z_limits)
        return np.nan_to_num(np.maximum(-residual / low, residual / high * ~evidence.is_upper_bound))

    def _measure_series(self, series: Fleet, covariate_effects: FloatArray) -> RateEvidence:
        changes = measure_index_changes(series)
        error = np.maximum(changes.noise_std, self.noise_std) * changes.relative_error
        detection_limit = np.maximum(_MIN_CHANGE_Z_SCORE * error, _MIN_CHANGE)
        change = np.maximum(changes.change, detection_limit)
        first_rows = series.first_row[series.unit_index]
        age = series.age.clip(min=np.finfo(float).eps)
        entry_fraction = age[first_rows] / age
        mean, std = self.passage_ages.interpolate(entry_fraction, change)
        lower, upper = (self.passage_ages.interpolate(entry_fraction, change + offset)[0] for offset in (-error, error))
        log_age = np.log(age) - covariate_effects
        # Such a record probably begins in mid-life, so that its ages are too low.
        begins_degraded = (series.age <= self.max_new_unit_age) & (series.readings[:, 0] > self.max_initial_index)
        has_evidence = (
            (series.row_in_unit >= _MIN_ROW_COUNT - 1)
            & (entry_fraction <= ENTRY_FRACTIONS[-1])
            & ~begins_degraded[first_rows]
            & ~series.is_age_unknown[series.unit_index]
        )
        return RateEvidence(
            log_rate=np.where(has_evidence, mean - log_age, np.nan),
            std=np.hypot(std, (upper - lower) / 2),
            is_upper_bound=changes.change < detection_limit,
            log_life_fraction=log_age - self.passage_ages.log_mean[0][-1],
        )


def select_reference_units(fleet: Fleet) -> Fleet | None:
    """Return a sample of the training units that were recorded from new, or None if too few of them failed.

    A machine with several parts has no single rate, so that also gives None.
    """
    if not fleet.failed.any() or fleet.part_names is not None:
        return None
    is_new = fleet.age[fleet.first_row] <= _compute_max_new_unit_age(fleet)
    units = np.flatnonzero(is_new & (fleet.lengths >= _MIN_ROW_COUNT))
    units = units[:: len(units) // _MAX_UNIT_COUNT + 1]
    return fleet.select_units(units) if fleet.failed[units].sum() >= _MIN_FAILURE_COUNT else None


def _compute_max_new_unit_age(fleet: Fleet) -> float:
    return _MAX_NEW_UNIT_AGE * float(np.median(fleet.end_age[fleet.failed]))
