"""Bayesian Weibull proportional-hazards regression of lifetimes on static covariates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from rul.core.array_types import FloatArray, IntArray
from rul.core.fleet import Fleet
from rul.core.survival.design_matrix import CovariateTerm, build_design_matrix
from rul.core.survival.lifetimes import Lifetimes
from rul.core.survival.likelihood import MIN_AGE
from rul.core.survival.standard_distributions import MAX_EXPONENT
from rul.core.survival.weibull import WeibullDistribution
from rul.core.survival.weibull_fit import fit_weibull

_QUADRATURE_NODES, _QUADRATURE_WEIGHTS = np.polynomial.hermite_e.hermegauss(7)  # integrates over log(shape)
_MAX_SMOOTH_SHAPE = 15  # above this shape, the geometric lead time grid is too coarse for the hazard
_MAX_DENSE_LEAD_TIME_COUNT = 200
_KNOTS_PER_LOG_TIME = 2.5  # exact evaluations of a smooth curve per unit of log(lead time)
# The inverse Fisher information of (intercept, log(shape)) for one uncensored lifetime.
_SINGLE_FAILURE_COVARIANCE = np.array([[1.109, -0.257], [-0.257, 0.608]])


class _LogRateMoments(NamedTuple):
    """The posterior of each unit's log rate, x @ coefficients. Every array has shape (units,)."""

    mean: FloatArray
    shape_slope: FloatArray  # the change of the mean per standard deviation of log(shape)
    conditional_variance: FloatArray  # given the shape


@dataclass(frozen=True)
class WeibullPosterior:
    """The normal posterior of the parameters of log H(age) = x @ coefficients + shape * log(age / reference_age).

    Attributes:
        reference_age: The age at which the log cumulative hazard equals x @ coefficients.
        min_entry_age: The lowest age at which a training unit was under observation.
        mean: The coefficients, followed by log(shape).
        covariance: The covariance matrix of those parameters.
    """

    reference_age: float
    min_entry_age: float
    mean: list[float]
    covariance: list[list[float]]

    @classmethod
    def fit(cls, lifetimes: Lifetimes, design: sparse.csr_array, prior_groups: IntArray) -> Self:
        """Return the Laplace approximation. The arguments are those of `fit_weibull`."""
        estimate = fit_weibull(lifetimes, design, prior_groups)
        min_entry_age = float(lifetimes.entry_age.min())
        return cls(estimate.reference_age, min_entry_age, estimate.mode.tolist(), estimate.covariance.tolist())

    @classmethod
    def from_point_estimate(cls, distribution: WeibullDistribution, failure_count: int) -> Self:
        """Center a posterior on `distribution`, with the asymptotic covariance of `failure_count` lifetimes."""
        covariance = _SINGLE_FAILURE_COVARIANCE / failure_count
        return cls(distribution.scale, 0.0, [0.0, float(np.log(distribution.shape))], covariance.tolist())

    @property
    def baseline_distribution(self) -> WeibullDistribution:
        """The distribution at the posterior mode for a unit whose covariate columns are all 0."""
        return WeibullDistribution.from_log_hazard(self.reference_age, self.mean[0], self.mean[-1])

    @property
    def _log_shape_std(self) -> float:
        return float(self.covariance[-1][-1] ** 0.5)

    def compute_cumulative_hazard(
        self, design: sparse.csr_array, unit_indices: IntArray, ages: FloatArray
    ) -> FloatArray:
        """Return -log of the posterior predictive probability of surviving to `ages`.

        The shape is integrated by quadrature. Given the shape, the rate is approximated by a gamma distribution,
        which has a closed-form integral. Below `min_entry_age` there is no data, and the posterior mode is used.

        Args:
            design: The design matrix, with a row for each unit.
            unit_indices: (rows,) Row indices into `design`.
            ages: (rows, ages) The ages, which is also the shape of the result.
        """
        log_rate, shape_slope, variance = (values[unit_indices, None] for values in self._compute_moments(design))
        log_age = np.log(np.maximum(ages, MIN_AGE) / self.reference_age)
        log_entry_age = np.log(np.maximum(self.min_entry_age, MIN_AGE) / self.reference_age)
        log_survival = np.full(ages.shape, -np.inf)
        for node, weight in zip(_QUADRATURE_NODES, _QUADRATURE_WEIGHTS / _QUADRATURE_WEIGHTS.sum(), strict=True):
            shape = np.exp(self.mean[-1] + self._log_shape_std * node)
            node_log_rate = log_rate + shape_slope * node
            hazard_at_age = _compute_bounded_exp(node_log_rate + shape * log_age)
            hazard_at_entry = np.minimum(_compute_bounded_exp(node_log_rate + shape * log_entry_age), hazard_at_age)
            node_hazard = np.log1p(variance * (hazard_at_age - hazard_at_entry)) / variance
            log_survival = np.logaddexp(log_survival, np.log(weight) - node_hazard)
        early_hazard = _compute_bounded_exp(log_rate + np.exp(self.mean[-1]) * np.minimum(log_age, log_entry_age))
        return early_hazard - log_survival

    def compute_log_hazard_std(self, design: sparse.csr_array, unit_indices: IntArray, ages: FloatArray) -> FloatArray:
        """Return the delta-method standard deviation of the log hazard rate of `unit_indices` at `ages` (rows,)."""
        _, shape_slope, variance = (values[unit_indices] for values in self._compute_moments(design))
        shape_derivative = 1 + np.exp(self.mean[-1]) * np.log(np.maximum(ages / self.reference_age, 1e-3))
        return np.sqrt(variance + (shape_slope + self._log_shape_std * shape_derivative) ** 2)

    def compute_interval_quantiles(
        self, design: sparse.csr_array, start: FloatArray, end: FloatArray, level: FloatArray
    ) -> FloatArray:
        """Return each unit's `level` quantile of the failure age at the mode, given that it is in (`start`, `end`]."""
        shape = np.exp(self.mean[-1])
        log_rate = design @ np.array(self.mean[:-1])
        end_hazard = np.exp((log_rate + shape * np.log(end / self.reference_age)).clip(-MAX_EXPONENT, MAX_EXPONENT))
        start_fraction = (start / end) ** shape  # of the cumulative hazard at the end
        increment = -np.log1p(level * np.expm1(-end_hazard * (1 - start_fraction)))
        return end * (start_fraction + increment / end_hazard) ** (1 / shape)

    def _compute_moments(self, design: sparse.csr_array) -> _LogRateMoments:
        covariance = np.array(self.covariance)
        shape_slope = design @ covariance[:-1, -1] / self._log_shape_std
        variance = design.multiply(design @ covariance[:-1, :-1]).sum(1) - shape_slope**2
        return _LogRateMoments(design @ np.array(self.mean[:-1]), shape_slope, variance.clip(min=1e-9))


@dataclass(frozen=True)
class WeibullRegression:
    """A Weibull proportional-hazards regression, fitted separately for each part or cause of failure.

    Attributes:
        terms: The encoding of the static covariates. It is empty for the age-only baseline.
        posteriors: The posterior of each part, by name. The name is "" if machines have only one part.
    """

    terms: list[CovariateTerm]
    posteriors: dict[str, WeibullPosterior]

    @classmethod
    def fit(cls, fleet: Fleet, use_covariates: bool = False) -> Self:
        """Fit the lifetimes of `fleet`, with its static covariates if `use_covariates`."""
        terms = CovariateTerm.list_from_fleet(fleet) if use_covariates else []
        design = build_design_matrix(terms, fleet)
        prior_groups = np.repeat(np.arange(len(terms)), [term.column_count for term in terms]).astype(int)
        lifetimes = Lifetimes.from_fleet(fleet)
        posteriors = {}
        for part in np.unique(fleet.parts):
            unit_indices = np.flatnonzero((fleet.parts == part) & (lifetimes.exposure > 0))
            if len(unit_indices):
                posteriors[str(part)] = WeibullPosterior.fit(
                    lifetimes[unit_indices], design[unit_indices], prior_groups
                )
        return cls(terms, posteriors)

    @property
    def baseline_distribution(self) -> WeibullDistribution:
        """The baseline distribution of the part with the shortest median life."""
        distributions = (posterior.baseline_distribution for posterior in self.posteriors.values())
        return min(distributions, key=lambda distribution: distribution.median)

    @property
    def dense_lead_times(self) -> list[float]:
        """Evenly spaced lead times that resolve the parts, if any, whose lifetimes are nearly deterministic."""
        lead_times: list[float] = []
        for posterior in self.posteriors.values():
            scale, shape = posterior.baseline_distribution
            if shape > _MAX_SMOOTH_SHAPE:
                lead_times.extend(np.linspace(0, 1.2 * scale, int(min(2 * shape, _MAX_DENSE_LEAD_TIME_COUNT))))
        return lead_times

    def compute_cumulative_hazard(self, fleet: Fleet, rows: IntArray, lead_times: FloatArray) -> FloatArray:
        """Return the cumulative hazard (rows, lead_times) from the age in each of `rows` of `fleet`.

        `lead_times` is in `fleet.time_unit`, and has shape (lead_times,) or (rows, lead_times).
        """
        age = fleet.age[rows, None]
        ages = np.c_[age, age + lead_times]
        hazard = self._evaluate_by_part(WeibullPosterior.compute_cumulative_hazard, fleet, rows, ages)
        return (hazard[:, 1:] - hazard[:, :1]).clip(min=0)

    def compute_cumulative_hazard_curve(self, fleet: Fleet, rows: IntArray, lead_times: FloatArray) -> FloatArray:
        """Approximate `compute_cumulative_hazard` on a long grid of `lead_times` that begins at 0.

        A smooth curve is evaluated at a few knots and interpolated on log-log axes.
        """
        if self.dense_lead_times:
            return self.compute_cumulative_hazard(fleet, rows, lead_times)
        knot_count = int(_KNOTS_PER_LOG_TIME * np.log(lead_times[-1] / lead_times[1])) + 2
        knots = np.linspace(np.log(lead_times[1]), np.log(lead_times[-1]), knot_count)
        weights = np.array([np.interp(np.log(lead_times[1:]), knots, basis) for basis in np.eye(knot_count)])
        log_hazard = np.log(self.compute_cumulative_hazard(fleet, rows, np.exp(knots)).clip(min=1e-30))
        return np.c_[np.zeros(len(rows)), np.exp(log_hazard @ weights)]

    def compute_log_hazard_std(self, fleet: Fleet, rows: IntArray, lead_time: FloatArray | float) -> FloatArray:
        """Return the posterior standard deviation (rows,) of the log hazard rate at each row's age + `lead_time`."""
        ages = fleet.age[rows] + lead_time
        return self._evaluate_by_part(WeibullPosterior.compute_log_hazard_std, fleet, rows, ages)

    def draw_failure_ages(self, fleet: Fleet, rng: np.random.Generator) -> FloatArray:
        """Return `fleet.end_age`, with each interval-censored failure drawn from within its interval.

        The draw follows the fitted distribution. It is uniform for a part that the regression does not know.
        """
        ages = fleet.end_age.astype(float)
        if fleet.interval_start is None:
            return ages
        lifetimes = Lifetimes.from_fleet(fleet)
        units = np.flatnonzero(lifetimes.is_interval)
        start = lifetimes.interval_start[units]
        end = ages[units]
        level = rng.random(len(units))
        quantiles = start + level * (end - start)
        design = build_design_matrix(self.terms, fleet)
        for part, posterior in self.posteriors.items():
            mask = fleet.parts[units] == part
            quantiles[mask] = posterior.compute_interval_quantiles(
                design[units[mask]], start[mask], end[mask], level[mask]
            )
        ages[units] = quantiles.clip(np.nextafter(start, np.inf), end)
        return ages

    def _evaluate_by_part(
        self, method: Callable[..., FloatArray], fleet: Fleet, rows: IntArray, ages: FloatArray
    ) -> FloatArray:
        """Call `method` of each part's posterior on that part's rows. The result is 0 for an unknown part."""
        design = build_design_matrix(self.terms, fleet)
        unit_indices = fleet.unit_index[rows]
        result = np.zeros(ages.shape)
        for part, posterior in self.posteriors.items():
            row_mask = (fleet.parts == part)[unit_indices]
            if row_mask.any():
                result[row_mask] = method(posterior, design, unit_indices[row_mask], ages[row_mask])
        return result


def _compute_bounded_exp(exponent: FloatArray) -> FloatArray:
    return np.exp(exponent.clip(max=MAX_EXPONENT))
