"""A Bayesian state-space model of the calendar factor, which multiplies the hazard of every unit.

    observed[t] ~ Poisson(expected[t] * shock[t] * exp(level + drift[t]) / risk_ratio[t] ** shrinkage)

- `shock` has mean 1 and is independent between bins: gamma for bursts, with a mass at 0 for batch bookings.
- `drift` is a stationary Gaussian process, of Matern order 1/2 (regimes) or 3/2 (trends and seasons).
- `risk_ratio` is the model's expected count over the age-only baseline's. `shrinkage` is 0 if the failure count
  follows the model's fleet total, and 1 if the model only distributes the age-only total among the units.

A hypothesis fixes the variances, the correlation time and the shrinkage. Each is filtered by moment matching and
weighted by its marginal likelihood, so a short history leaves the dispersion itself uncertain. Times are in bins.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import gammaln, logsumexp

from rul.core.array_types import BoolArray, FloatArray
from rul.core.counts.history import CountHistory

_HYPOTHESIS_COUNT = 1024
_NO_EFFECT_PRIOR_PROBABILITY = 0.4  # of hypothesis 0: no shocks, no drift and no shrinkage
_SHOCK_PRIOR_PROBABILITY = 0.6  # in the other hypotheses
_DRIFT_PRIOR_PROBABILITY = 0.85
_BATCH_PRIOR_PROBABILITY = 0.25
_LEVEL_PRIOR_VARIANCE = 0.5  # nearly flat: the model's own level was fitted to the same failures
# The bounds of the log-uniform priors. The lower ones are about the smallest effects that the history could show.
_MIN_EXCESS_DISPERSION = 0.25  # the shocks' variance in a bin's count, relative to the Poisson variance
_MAX_SHOCK_VARIANCE = 10  # in one bin
_BOOKING_PROBABILITY_RANGE = (0.03, 0.9)  # from monthly bookings in daily bins
_MAX_DRIFT_STD = 1.2
_MAX_CORRELATION_TIME_RATIO = 4  # to the length of the history
_DRIFT_TAIL_DEGREES = 6  # of Student's t for future drift, since regimes change by jumps
_POISSON_SHAPE = 1e8  # the gamma shape that stands for no shocks
_MIN_EXPECTED_COUNT = 1e-3  # relative to the mean; limits the weight of one failure that the model ruled out
_MAX_LOG_FACTOR = 8
_NEWTON_STEP_COUNT = 3
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(7)
_LOG_NODE_WEIGHTS = np.log(_NODE_WEIGHTS / _NODE_WEIGHTS.sum()) + _NODES**2 / 2


@dataclass(frozen=True)
class Hypotheses:
    """A quasi-random sample from the prior of the hyperparameters. Every array has shape (hypotheses,)."""

    shock_shape: FloatArray  # the inverse variance of the shock in one bin
    booking_probability: FloatArray  # that the shock of a bin is not 0
    drift_std: FloatArray
    correlation_time: FloatArray
    is_smooth: BoolArray  # whether the drift has Matern order 3/2
    shrinkage: FloatArray

    @classmethod
    def sample_prior(cls, mean_count: float, bin_count: int) -> Self:
        """Cover the prior for a history of `bin_count` bins, with `mean_count` failures in each."""
        uniform = np.sqrt([[2], [3], [5], [7], [11], [13], [17], [19], [23]]) * np.arange(_HYPOTHESIS_COUNT) % 1
        has_shocks = uniform[0] > 1 - _SHOCK_PRIOR_PROBABILITY
        has_drift = uniform[1] > 1 - _DRIFT_PRIOR_PROBABILITY

        def scale_log_uniform(values: FloatArray, lower: float, upper: float) -> FloatArray:
            lower = min(lower, upper / 4)
            return lower * (upper / lower) ** values

        shock_variance = scale_log_uniform(uniform[2], _MIN_EXCESS_DISPERSION / mean_count, _MAX_SHOCK_VARIANCE)
        has_batches = uniform[7] > 1 - _BATCH_PRIOR_PROBABILITY
        return cls(
            shock_shape=np.where(has_shocks, 1 / shock_variance, _POISSON_SHAPE),
            booking_probability=np.where(has_batches, scale_log_uniform(uniform[8], *_BOOKING_PROBABILITY_RANGE), 1),
            drift_std=has_drift * scale_log_uniform(uniform[3], 2 / (mean_count * bin_count) ** 0.5, _MAX_DRIFT_STD),
            correlation_time=scale_log_uniform(uniform[4], 2, _MAX_CORRELATION_TIME_RATIO * bin_count),
            is_smooth=uniform[5] > 0.5,
            shrinkage=(3 * uniform[6] - 1).clip(0, 1),  # a third of the mass at each end
        )

    @property
    def stationary_covariance(self) -> FloatArray:
        """(hypotheses, 3, 3) Of the state: the level, the drift, and its slope per correlation time."""
        variances = np.c_[np.zeros_like(self.drift_std), self.drift_std**2, self.drift_std**2]
        return variances[:, :, None] * np.eye(3)

    def compute_transition(self, duration: float) -> tuple[FloatArray, FloatArray]:
        """Return the state's transition matrix over `duration` and its noise covariance, each (hypotheses, 3, 3)."""
        time = duration / self.correlation_time
        coupling = (self.is_smooth * time)[:, None, None] * np.array([[1, 1], [-1, -1]])
        matrix = np.tile(np.eye(3), (len(time), 1, 1))
        matrix[:, 1:, 1:] = np.exp(-time)[:, None, None] * (np.eye(2) + coupling)
        return matrix, self.stationary_covariance - matrix @ self.stationary_covariance @ matrix.swapaxes(1, 2)

    def update_log_rate(
        self, count: float, prior_mean: FloatArray, prior_variance: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the result of `_match_moments` for the `count` of a bin whose shock may have been 0."""
        log_probability = np.log(self.booking_probability)
        log_likelihood, shift, variance = _match_moments(
            count, prior_mean - log_probability, prior_variance, self.shock_shape
        )
        log_likelihood += log_probability
        if count > 0:
            return log_likelihood, shift, variance
        log_total = np.logaddexp(log_likelihood, np.log((1 - self.booking_probability).clip(min=1e-300)))
        weight = np.exp(log_likelihood - log_total)
        return log_total, weight * shift, weight * variance + (1 - weight) * (prior_variance + weight * shift**2)


@dataclass(frozen=True)
class FactorPosterior:
    """The posterior in the last bin of a history. Lead times count from that bin's end, in the fleet's time unit.

    Attributes:
        history: The counts that it was fitted to.
        hypotheses: The hyperparameters.
        weights: (hypotheses,) Their posterior probabilities.
        mean: (hypotheses, 3) The mean of the state.
        covariance: (hypotheses, 3, 3) The covariance of the state.
    """

    history: CountHistory
    hypotheses: Hypotheses
    weights: FloatArray
    mean: FloatArray
    covariance: FloatArray

    @classmethod
    def fit(cls, history: CountHistory) -> Self:
        """Filter `history` under each hypothesis."""
        observed = np.array(history.observed)
        mean_count = max(float(observed.sum()), 1) / len(observed)
        hypotheses = Hypotheses.sample_prior(mean_count, len(observed))
        counts = np.array([history.expected, history.age_only_expected])
        log_counts = np.log(counts.clip(min=_MIN_EXPECTED_COUNT * mean_count))
        matrix, noise = hypotheses.compute_transition(1)
        mean = np.outer(-(hypotheses.drift_std**2) / 2, [1, 0, 0])
        covariance = hypotheses.stationary_covariance + np.diag([_LEVEL_PRIOR_VARIANCE, 0, 0])
        log_weights = np.full(_HYPOTHESIS_COUNT, np.log((1 - _NO_EFFECT_PRIOR_PROBABILITY) / (_HYPOTHESIS_COUNT - 1)))
        log_weights[0] = np.log(_NO_EFFECT_PRIOR_PROBABILITY)
        for count, log_expected, log_age_only, exposure in zip(observed, *log_counts, counts.sum(0), strict=True):
            mean = np.einsum("hij,hj->hi", matrix, mean)
            covariance = matrix @ covariance @ matrix.swapaxes(1, 2) + noise
            if not exposure:
                continue
            cross_covariance = covariance[:, 0] + covariance[:, 1]  # of the state with the log rate
            prior_variance = cross_covariance[:, 0] + cross_covariance[:, 1]
            prior_mean = mean[:, 0] + mean[:, 1] + log_expected + hypotheses.shrinkage * (log_age_only - log_expected)
            log_likelihood, shift, variance = hypotheses.update_log_rate(count, prior_mean, prior_variance)
            gain = cross_covariance / prior_variance[:, None]
            mean = mean + gain * shift[:, None]
            covariance -= (prior_variance - variance)[:, None, None] * gain[:, :, None] * gain[:, None]
            log_weights += log_likelihood
        return cls(history, hypotheses, np.exp(log_weights - logsumexp(log_weights)), mean, covariance)

    @property
    def effect_probability(self) -> float:
        """The posterior probability that the counts depart from the model's Poisson process."""
        return float(1 - self.weights[0])

    def estimate_log_factor(self, lead_times: FloatArray) -> FloatArray:
        """Return the log of the expected factor at each of `lead_times`.

        Only the drift's variance enters the log-normal mean. That of the level would bias a short history upwards.
        """
        log_factors = []
        for lead_time in lead_times / self.history.bin_width:
            matrix, noise = self.hypotheses.compute_transition(lead_time + 0.5)  # the state is that in mid-bin
            loading = matrix[:, 0] + matrix[:, 1]
            variance = np.einsum("hi,hij,hj->h", loading, self.covariance, loading) + noise[:, 1, 1]
            drift_variance = np.minimum(variance, self.hypotheses.drift_std**2)
            log_factors.append((loading * self.mean).sum(1) + drift_variance / 2 + self._log_shrinkage_factor)
        return np.array(log_factors) @ self.weights

    def sample_factors(
        self, delay: float, step: float, step_count: int, sample_count: int, rng: np.random.Generator
    ) -> FloatArray:
        """Return (`sample_count`, `step_count`): paths of the factor, in steps that begin `delay` after the history."""
        indices = rng.choice(_HYPOTHESIS_COUNT, sample_count, p=self.weights)
        step /= self.history.bin_width
        noise_scale = rng.gamma(_DRIFT_TAIL_DEGREES / 2, 2 / _DRIFT_TAIL_DEGREES, (sample_count, 1, 1)) ** -0.5

        def sample_noise(root: FloatArray) -> FloatArray:
            return np.einsum("sij,sj->si", root, rng.standard_normal((sample_count, 3)))

        matrix, noise = self.hypotheses.compute_transition(delay / self.history.bin_width + 0.5 + step / 2)
        state = self.mean[indices] + sample_noise(_compute_root(self.covariance)[indices])
        state = np.einsum("sij,sj->si", matrix[indices], state)
        state += sample_noise(_compute_root(noise)[indices] * noise_scale)
        matrix, noise = self.hypotheses.compute_transition(step)
        matrix = matrix[indices]
        noise_root = _compute_root(noise)[indices] * noise_scale
        log_factors = np.empty((sample_count, step_count))
        for index in range(step_count):
            log_factors[:, index] = state[:, 0] + state[:, 1] + self._log_shrinkage_factor[indices]
            state = np.einsum("sij,sj->si", matrix, state) + sample_noise(noise_root)
        shape = self.hypotheses.shock_shape[indices, None] * step
        probability = self.hypotheses.booking_probability[indices, None]
        bin_count = max(round(step), 1)
        booked_fraction = rng.binomial(bin_count, probability, log_factors.shape) / bin_count
        shocks = rng.gamma(shape * booked_fraction, 1 / (shape * probability))
        return np.exp(log_factors.clip(max=_MAX_LOG_FACTOR)) * shocks

    @property
    def _log_shrinkage_factor(self) -> FloatArray:
        return -self.hypotheses.shrinkage * np.log(self.history.risk_ratios[-1])


def _match_moments(
    count: float, prior_mean: FloatArray, prior_variance: FloatArray, shape: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Update a normal prior of the log mean of a negative binomial `count`, by adaptive Gauss-Hermite quadrature.

    Returns:
        The log marginal likelihood up to a constant, the shift of the mean, and the posterior variance.
    """
    information = count / (1 + count / shape)
    mode = prior_mean + (np.log(max(count, 0.5)) - prior_mean) * information / (information + 1 / prior_variance)
    for _ in range(_NEWTON_STEP_COUNT):
        rate = np.exp(mode)
        damping = shape / (shape + rate)
        precision = rate * damping * (shape + count) / (shape + rate) + 1 / prior_variance
        mode = mode + (((count - rate) * damping - (mode - prior_mean) / prior_variance) / precision).clip(-2, 2)
    log_rates = mode + _NODES[:, None] / np.sqrt(precision)  # (nodes, hypotheses)
    shifts = log_rates - prior_mean
    log_terms = count * log_rates - (count + shape) * np.log1p(np.exp(log_rates) / shape)
    log_terms += _LOG_NODE_WEIGHTS[:, None] - shifts**2 / (2 * prior_variance)
    log_scale = log_terms.max(0)
    terms = np.exp(log_terms - log_scale)
    total = terms.sum(0)
    shift = (terms * shifts).sum(0) / total
    variance = (terms * (shifts - shift) ** 2).sum(0) / total
    log_normalizer = gammaln(count + shape) - gammaln(shape) - count * np.log(shape)
    log_likelihood = log_scale + np.log(total / np.sqrt(precision * prior_variance)) + log_normalizer
    return log_likelihood, shift, variance.clip(1e-12, prior_variance)


def _compute_root(covariance: FloatArray) -> FloatArray:
    """Return a square root of each matrix in `covariance`, which may be singular."""
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    return eigenvectors * np.sqrt(eigenvalues.clip(min=0))[:, None]
