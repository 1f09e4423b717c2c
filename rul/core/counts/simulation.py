"""The predictive distribution of a fleet's failure count in consecutive periods, by simulation."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from rul.core.array_types import FloatArray, IntArray
from rul.core.counts.effect import SAMPLE_COUNT, CalendarEffect
from rul.core.prediction import NOMINAL_COVERAGE

# A scenario is one of equally probable values of the error in the hazard. All units share it, so it does not average
# out. Of the 6,000 samples of all scenarios, 150 lie beyond each bound of the interval.
_SCENARIO_COUNT = 60
_SAMPLES_PER_SCENARIO = SAMPLE_COUNT // _SCENARIO_COUNT
_SCENARIO_Z_SCORES = ndtri((np.arange(_SCENARIO_COUNT) + 0.5) / _SCENARIO_COUNT)[:, None]
_MAX_LOG_HAZARD_STD = 1.5  # with a larger one, the z-score grid underestimates the mean of the log-normal factor


@dataclass(frozen=True)
class FailureCountSimulation:
    """Independent failures of units, given the model's error and the calendar factor.

    Attributes:
        probabilities: (periods, units) The probability of failure by each period's end, with the mean of `effect`.
        log_hazard_stds: (periods, units) The standard deviation of the model's error in the log hazard.
        unit_counts: (units,) The number of machines that each unit stands for.
        period: The duration of a period.
        effect: The calendar effect, or None for a fleet without dates.
    """

    probabilities: FloatArray
    log_hazard_stds: FloatArray
    unit_counts: IntArray
    period: float
    effect: CalendarEffect | None = None

    def iter_samples(self, rng: np.random.Generator) -> Iterator[tuple[IntArray, IntArray]]:
        """Yield for each period `SAMPLE_COUNT` samples of its failure count, and as many of the running total."""
        hazards = -np.log1p(-self.probabilities.clip(0, 1 - 1e-9))
        factors = self._iter_calendar_factors(self.effect, rng) if self.effect else self._iter_model_factors()
        earlier_hazard = np.zeros(len(self.unit_counts))
        for hazard, (earlier_factor, period_factor, total_factor) in zip(hazards, factors, strict=True):
            survival = np.exp(-earlier_hazard * earlier_factor)
            period_counts = self._sample_counts(survival * -np.expm1((earlier_hazard - hazard) * period_factor), rng)
            yield period_counts, self._sample_counts(-np.expm1(-hazard * total_factor), rng)
            earlier_hazard = hazard

    def _iter_model_factors(self) -> Iterator[tuple[FloatArray, FloatArray, FloatArray]]:
        """Yield the factors (scenarios, units) on the hazard before each period, within it, and up to its end."""
        for log_hazard_std in self.log_hazard_stds:
            factor = _compute_log_normal_factor(log_hazard_std, _SCENARIO_Z_SCORES)
            yield factor, factor, factor

    def _iter_calendar_factors(
        self, effect: CalendarEffect, rng: np.random.Generator
    ) -> Iterator[tuple[FloatArray, FloatArray, FloatArray]]:
        """Like `_iter_model_factors`, but the scenarios are quantiles of sampled paths, the same for all units."""
        paths = effect.sample_relative_factors(self.period, len(self.probabilities), rng)
        z_scores = rng.standard_normal(SAMPLE_COUNT)
        expected = np.diff(self.probabilities, axis=0, prepend=0).clip(min=0) * self.unit_counts
        period_weights = expected.sum(1) + 1e-12
        running_means = (paths * period_weights).cumsum(1) / period_weights.cumsum()
        mean_stds = (expected * self.log_hazard_stds.clip(max=_MAX_LOG_HAZARD_STD)).sum(1) / period_weights
        scenario_ranks = slice(_SAMPLES_PER_SCENARIO // 2, None, _SAMPLES_PER_SCENARIO)
        for index, log_hazard_std in enumerate(np.sqrt((mean_stds**2 - effect.level_variance).clip(min=0))):
            model_factor = _compute_log_normal_factor(log_hazard_std, z_scores)
            period_factor = model_factor * paths[:, index]
            earlier_factor = model_factor * running_means[:, max(index - 1, 0)]
            total_factor = np.sort(model_factor * running_means[:, index])[scenario_ranks, None]
            scenarios = period_factor.argsort()[scenario_ranks, None]
            yield earlier_factor[scenarios], period_factor[scenarios], total_factor

    def _sample_counts(self, probabilities: FloatArray, rng: np.random.Generator) -> IntArray:
        """Sample the failure count of each row of `probabilities`, from a binomial with the same mean and variance."""
        mean = probabilities @ self.unit_counts
        trial_count = np.ceil(mean**2 / (probabilities**2 @ self.unit_counts).clip(min=1e-300) - 1e-9).clip(min=1)
        shape = (_SAMPLES_PER_SCENARIO, len(mean))
        return rng.binomial(trial_count.astype(int), (mean / trial_count).clip(0, 1), shape).ravel()


def compute_count_interval(samples: IntArray) -> tuple[int, int]:
    """Return the 95% prediction interval of a count from its `samples`."""
    levels = [(1 - NOMINAL_COVERAGE) / 2, (1 + NOMINAL_COVERAGE) / 2]
    lower, upper = np.quantile(samples, levels, method="inverted_cdf")
    return int(lower), int(upper)


def _compute_log_normal_factor(log_std: FloatArray, z_scores: FloatArray) -> FloatArray:
    """Return a factor with the mean 1."""
    log_std = log_std.clip(max=_MAX_LOG_HAZARD_STD)
    return np.exp(log_std * z_scores - log_std**2 / 2)
