"""A fitted life distribution, as it is stored in a model. `rul.core.survival.likelihood` defines its parameters."""

from dataclasses import dataclass, field

import numpy as np

from rul.core.array_types import FloatArray
from rul.core.survival.life_data.relations import Covariates, RelationTerm, build_design
from rul.core.survival.likelihood import MIN_AGE, build_age_basis
from rul.core.survival.standard_distributions import (
    MAX_EXPONENT,
    SmallestExtremeValue,
    StandardDistribution,
    StandardNormal,
)

STANDARD_DISTRIBUTIONS: dict[str, StandardDistribution] = {
    "weibull": SmallestExtremeValue(),
    "lognormal": StandardNormal(),
    "exponential": SmallestExtremeValue(),
}
_SATURATED_HAZARD = np.exp(MAX_EXPONENT - 1)  # the cumulative hazard is clipped just above this, and stops growing
_MIN_RELATIVE_AGE = 1e-3  # of the reference age; the uncertainty of the log hazard rate diverges at age 0


@dataclass(frozen=True)
class LifeDistribution:
    """The distribution of the lifetime as a function of the covariates, with the uncertainty of its parameters.

    In every method, `covariates` has a scalar or an array (rows,) for each of `covariate_names`.

    Attributes:
        family: A key of `STANDARD_DISTRIBUTIONS`.
        reference_age: The age at which z equals x @ coefficients.
        terms: The columns of the design matrix after the intercept.
        parameters: The coefficients, followed by the slope of each segment of log age.
        covariance: The inverse observed information. It is 0 for a fixed slope.
        draws: Equally likely parameter vectors, over which predictions average.
        knots: The values of log(age / reference_age) at which the slope changes. Empty unless the fit is piecewise.
        log_acceleration: For a piecewise fit, the shift of log age per unit of each term. The knots then move with
            the covariates, as in an accelerated failure time model.
    """

    family: str
    reference_age: float
    terms: list[RelationTerm]
    parameters: list[float]
    covariance: list[list[float]]
    draws: list[list[float]]
    knots: list[float] = field(default_factory=list)
    log_acceleration: list[float] = field(default_factory=list)

    @property
    def covariate_names(self) -> list[str]:
        return [term.name for term in self.terms]

    @property
    def standard(self) -> StandardDistribution:
        return STANDARD_DISTRIBUTIONS[self.family]

    @property
    def coefficient_count(self) -> int:
        return 1 + len(self.terms)

    def compute_cumulative_hazard(self, ages: FloatArray, covariates: Covariates | None = None) -> FloatArray:
        """Return the cumulative hazard from age 0 to `ages` (rows, ages), at the maximum-likelihood estimate."""
        design = build_design(self.terms, covariates, len(ages))
        return self._compute_hazard(np.array(self.parameters), design, self.build_basis(ages, design)) * (ages > 0)

    def compute_predictive_hazard(
        self, age: FloatArray, lead_times: FloatArray, covariates: Covariates | None = None
    ) -> FloatArray:
        """Return -log P(survival for `lead_times` | survival to `age`), averaged over the parameters' uncertainty.

        `age` has shape (rows,), `lead_times` (lead_times,) or (rows, lead_times), and the result (rows, lead_times).
        """
        design = build_design(self.terms, covariates, len(age))
        ages = np.c_[age, age[:, None] + lead_times]
        basis = self.build_basis(ages, design)
        draws = np.array(self.draws)
        probability = np.zeros(ages[:, 1:].shape)
        for parameters in draws:
            hazard = self._compute_hazard(parameters, design, basis) * (ages > 0)
            is_saturated = (hazard[:, :1] >= _SATURATED_HAZARD) & (lead_times > 0)
            probability += np.where(is_saturated, 1, -np.expm1(hazard[:, :1] - hazard[:, 1:])) / len(draws)
        return -np.log1p(-probability.clip(0, np.nextafter(1, 0)))

    def compute_log_hazard_std(self, ages: FloatArray, covariates: Covariates | None = None) -> FloatArray:
        """Return the delta-method standard deviation (rows,) of the log hazard rate at `ages` (rows,)."""
        design = build_design(self.terms, covariates, len(ages))
        ages = np.maximum(ages, _MIN_RELATIVE_AGE * self.compute_reference_ages(design))
        parameters = np.array(self.parameters)
        points = np.c_[design, self.build_basis(ages[:, None], design)[..., 0].T]
        gradient = points * self.standard.compute_hazard_terms(points @ parameters).log_rate_slope[:, None]
        segments = np.searchsorted(self.knots, np.log(ages / self.compute_reference_ages(design)))
        slope_indices = self.coefficient_count + segments
        gradient[np.arange(len(ages)), slope_indices] += 1 / parameters[slope_indices]
        return np.sqrt((gradient @ np.array(self.covariance) * gradient).sum(1))

    def compute_acceleration(self, covariates: Covariates, condition: Covariates) -> FloatArray:
        """Return the median life at `condition` divided by that at `covariates`, with shape (rows,)."""
        parameters = np.array(self.parameters)
        median_z = self.standard.compute_quantile(0.5)
        at_covariates, at_condition = (
            self.compute_log_life(parameters, build_design(self.terms, values), median_z)
            for values in (covariates, condition)
        )
        return np.exp(at_condition - at_covariates)

    def compute_log_life(self, parameters: FloatArray, design: FloatArray, z: FloatArray | float) -> FloatArray:
        """Return the log age at which the rows of `design` reach `z`, under any `parameters` of this model."""
        slopes = parameters[self.coefficient_count :]
        z_at_knots = slopes @ build_age_basis(np.array(self.knots), self.knots) if self.knots else np.zeros(0)
        distances = build_age_basis(z - design @ parameters[: self.coefficient_count], z_at_knots)
        return np.log(self.compute_reference_ages(design)) + (1 / slopes) @ distances

    def compute_reference_ages(self, design: FloatArray) -> FloatArray:
        """Return the age (rows,) from which each row of `design` measures its log age."""
        if not self.log_acceleration:
            return np.full(len(design), self.reference_age)
        return self.reference_age * np.exp(-design[:, 1:] @ self.log_acceleration)

    def build_basis(self, ages: FloatArray, design: FloatArray) -> FloatArray:
        """Return the derivatives (segments, rows, ages) of z at `ages` (rows, ages) with respect to the slopes."""
        log_ages = np.log(np.maximum(ages, MIN_AGE)) - np.log(self.compute_reference_ages(design))[:, None]
        return build_age_basis(log_ages, self.knots)

    def _compute_hazard(self, parameters: FloatArray, design: FloatArray, basis: FloatArray) -> FloatArray:
        coefficients, slopes = np.split(parameters, [self.coefficient_count])
        return self.standard.compute_cumulative_hazard(
            (design @ coefficients)[:, None] + np.tensordot(slopes, basis, 1)
        )
