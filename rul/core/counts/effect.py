"""The calendar effect on the hazard after a prediction origin: its mean, and its variation between periods."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rul.core.array_types import FloatArray
from rul.core.counts.dynamics import FactorPosterior
from rul.core.counts.history import CountHistory

MIN_FAILURE_COUNT = 5  # in a history; fewer show no effect, and the model's own uncertainty dominates
SAMPLE_COUNT = 6000
# The mean factor is 1 up to the first posterior probability of an effect, and is applied in full from the second.
_EFFECT_PROBABILITY_RANGE = (0.75, 0.95)
_MEAN_GRID = np.r_[0, np.geomspace(1e-3, 3, 24)]  # lead times at which it is evaluated, in durations of the history
_MAX_STEPS_PER_PERIOD = 8  # of the sampled drift
_MAX_STEP_COUNT = 240


@dataclass(frozen=True)
class CalendarEffect:
    """The factor on the hazard of one part. Lead times count from the prediction origin.

    Attributes:
        history: The failure counts up to the origin, with at least `MIN_FAILURE_COUNT` failures.
        horizon: The model's horizon, which is about the lead time of the expected counts in `history`.
        delay: The time from the end of `history` to the origin.
    """

    history: CountHistory
    horizon: float
    delay: float = 0.0

    @cached_property
    def _posterior(self) -> FactorPosterior:
        return FactorPosterior.fit(self.history.merge_bins(self.horizon))

    @cached_property
    def _log_mean_factors(self) -> FloatArray:
        """At `_MEAN_GRID`. The history says little about times beyond its own length, so the factor fades to 1."""
        log_factors = self._posterior.estimate_log_factor(_MEAN_GRID * self.history.duration)
        return self.evidence_weight * np.exp(-(_MEAN_GRID**2)) * log_factors

    @property
    def evidence_weight(self) -> float:
        """From 0, if the history is compatible with the model's Poisson process, to 1 if it clearly is not."""
        return float(np.interp(self._posterior.effect_probability, _EFFECT_PROBABILITY_RANGE, (0, 1)))

    @property
    def changes_mean(self) -> bool:
        """False without evidence of an effect, or if the history ended long before the origin."""
        return self.delay < _MEAN_GRID[-1] * self.history.duration and self.evidence_weight > 0

    @property
    def level_variance(self) -> float:
        """The Poisson variance of the log failure rate. The sampled factors include it, as does a model's error."""
        return 1 / sum(self.history.observed)

    def compute_mean_factor(self, lead_times: FloatArray) -> FloatArray:
        """Return the expected factor at `lead_times`, of any shape."""
        if not self.changes_mean:
            return np.ones(np.shape(lead_times))
        relative_times = (self.delay + lead_times) / self.history.duration
        return np.exp(np.interp(relative_times, _MEAN_GRID, self._log_mean_factors, right=0))

    def sample_relative_factors(self, period: float, period_count: int, rng: np.random.Generator) -> FloatArray:
        """Return (`SAMPLE_COUNT`, `period_count`): the factor in consecutive periods, divided by its estimate.

        A model that sees a burst coming within its horizon cannot foresee one beyond it. Periods that end later
        therefore vary at least as much as the counts have around the age-only baseline.
        """
        history = self.history.merge_bins(period)
        posterior = self._posterior if history == self._posterior.history else FactorPosterior.fit(history)
        factors = self._sample_period_factors(posterior, period, period_count, rng)
        is_beyond_horizon = period * np.arange(1, period_count + 1) > 1.5 * self.horizon
        if not is_beyond_horizon.any() or np.allclose(history.expected, history.age_only_expected, rtol=0.01):
            return factors
        age_only = self._sample_period_factors(FactorPosterior.fit(history.age_only_history), period, period_count, rng)
        is_wider = np.abs(age_only - 1).mean(0) > np.abs(factors - 1).mean(0)
        # Sorting pairs the two sets of paths, which keeps the periods correlated.
        age_only = age_only[age_only.sum(1).argsort()][factors.sum(1).argsort().argsort()]
        return np.where(is_beyond_horizon & is_wider, age_only, factors)

    def _sample_period_factors(
        self, posterior: FactorPosterior, period: float, period_count: int, rng: np.random.Generator
    ) -> FloatArray:
        max_step_count = min(_MAX_STEPS_PER_PERIOD, _MAX_STEP_COUNT // period_count)
        step_count = max(min(round(period / posterior.history.bin_width), max_step_count), 1)
        paths = posterior.sample_factors(self.delay, period / step_count, step_count * period_count, SAMPLE_COUNT, rng)
        log_means = posterior.estimate_log_factor(self.delay + period * (np.arange(period_count) + 0.5))
        return paths.reshape(SAMPLE_COUNT, period_count, step_count).mean(2) / np.exp(log_means)
