"""The result of a maximum-likelihood fit, and the quantities that it estimates."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from rul.core.array_types import FloatArray
from rul.core.survival.life_data.bounds import ConfidenceRegion, Estimate, Quantity, compute_shape_correction
from rul.core.survival.life_data.distribution import LifeDistribution
from rul.core.survival.life_data.relations import Covariates, build_design
from rul.core.survival.lifetimes import Lifetimes

_INTEGRATION_GRID, _INTEGRATION_STEP = np.linspace(-30, 30, 1201, retstep=True)  # values of z, for the mean life
_BAND_KNOT_COUNT = 9  # ages at which a band is computed exactly; its ratio to the standard error varies slowly
_MAX_STANDARDIZED_BOUND = 1e6  # stands for an infinite bound in the interpolation


@dataclass(frozen=True, eq=False)
class LifeFit:
    """A life distribution with the likelihood that it maximizes.

    In every method, `condition` has one value for each covariate of the distribution.

    Attributes:
        distribution: The fitted distribution.
        lifetimes: The observations that entered the likelihood.
        design: Their design matrix (units, coefficients).
        log_likelihood: The log likelihood at the estimate, with densities in the unit of the ages.
        region: The confidence region of the free parameters, which exclude `fixed_shape`.
        fixed_shape: The Weibull shape, if it was not estimated.
    """

    distribution: LifeDistribution
    lifetimes: Lifetimes
    design: FloatArray
    log_likelihood: float
    region: ConfidenceRegion
    fixed_shape: float | None = None

    @property
    def family(self) -> str:
        return self.distribution.family

    @property
    def parameter_count(self) -> int:
        return len(self.region.maximum.parameters)

    @property
    def aicc(self) -> float:
        """Akaike's information criterion with the small-sample correction. It is infinite with too few units."""
        unit_count = self.lifetimes.unit_count
        residual_count = unit_count - self.parameter_count - 1
        if residual_count <= 0:
            return np.inf
        return 2 * self.parameter_count * unit_count / residual_count - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return float(self.parameter_count * np.log(self.lifetimes.unit_count) - 2 * self.log_likelihood)

    def estimate_parameters(self, condition: Covariates | None = None) -> dict[str, Estimate]:
        """Return the family's usual parameters at `condition`. A piecewise fit has none.

        They are `scale` and `shape` (Weibull), `median` and `sigma` (lognormal), or `scale` (exponential).
        """
        if self.distribution.knots:
            return {}
        scale = self._estimate_life(0.0, condition)
        if self.family == "exponential" and self.fixed_shape is not None:
            return {"scale": scale}
        correction = compute_shape_correction(self.lifetimes.unit_count, self.distribution.coefficient_count)
        fit = replace(self, region=replace(self.region, critical_value=self.region.critical_value + correction))
        if self.family == "lognormal":
            return {"median": scale, "sigma": fit._estimate_positive(lambda parameters: -np.log(parameters[-1]))}
        return {"scale": scale, "shape": fit._estimate_positive(lambda parameters: np.log(parameters[-1]))}

    def estimate_effects(self) -> dict[str, Estimate]:
        """Return the effect of each covariate on log life. A piecewise fit has none.

        It is the activation energy in eV (arrhenius), the n in life ~ stress ** -n (power), or the slope (linear).
        """

        def estimate_effect(index: int, scale: float) -> Estimate:
            return self._estimate(lambda parameters: -parameters[index] / parameters[-1] / scale)

        terms = [] if self.distribution.knots else self.distribution.terms
        return {term.name: estimate_effect(index, term.scale) for index, term in enumerate(terms, 1)}

    def estimate_quantile(self, probability: float, condition: Covariates | None = None) -> Estimate:
        """Return the age by which the fraction `probability` has failed: 0.1 for B10, and 0.5 for the median."""
        return self._estimate_life(float(self.distribution.standard.compute_quantile(probability)), condition)

    def estimate_mean(self, condition: Covariates | None = None) -> Estimate:
        """Return the mean life."""
        design = build_design(self.distribution.terms, condition)

        def compute_log_mean(parameters: FloatArray) -> float:
            log_terms = self.distribution.compute_log_life(parameters, design, _INTEGRATION_GRID) + self._log_weights
            return log_terms.max() + np.log(np.exp(log_terms - log_terms.max()).sum())

        return self._estimate_positive(compute_log_mean)

    def estimate_acceleration(self, condition: Covariates, use_condition: Covariates) -> Estimate:
        """Return the acceleration factor: the median life at `use_condition` divided by that at `condition`."""
        distribution = self.distribution
        design = np.vstack([build_design(distribution.terms, values) for values in (condition, use_condition)])
        z = distribution.standard.compute_quantile(0.5)
        return self._estimate_positive(
            lambda parameters: np.diff(distribution.compute_log_life(parameters, design, z))[0]
        )

    def estimate_cdf(self, ages: ArrayLike, condition: Covariates | None = None) -> Estimate:
        """Return the probability of failure by each of `ages` (ages,), with its pointwise confidence band."""
        distribution = self.distribution
        design = build_design(distribution.terms, condition)
        ages = np.atleast_1d(np.asarray(ages, float))
        is_positive = ages > 0
        distinct_ages = np.unique(ages[is_positive])
        if not len(distinct_ages):
            return Estimate(*np.zeros((3, len(ages))))
        knots = distinct_ages
        if len(knots) > _BAND_KNOT_COUNT:
            knots = np.geomspace(knots[0], knots[-1], _BAND_KNOT_COUNT)
        all_ages = np.r_[knots, np.where(is_positive, ages, knots[0])]
        points = np.c_[design.repeat(len(all_ages), 0), distribution.build_basis(all_ages[None], design)[:, 0].T]
        z = points @ np.array(distribution.parameters)
        std = np.sqrt((points @ np.array(distribution.covariance) * points).sum(1))
        at_knots = slice(len(knots))
        knot_estimates = np.array([self._estimate(point.dot) for point in points[at_knots]]).T
        offsets = ((knot_estimates - z[at_knots]) / std[at_knots]).clip(
            -_MAX_STANDARDIZED_BOUND, _MAX_STANDARDIZED_BOUND
        )
        band = np.array([z + std * np.interp(np.log(all_ages), np.log(knots), offset) for offset in offsets])
        hazard = distribution.standard.compute_cumulative_hazard(band[:, len(knots) :])
        return Estimate(*-np.expm1(-hazard * is_positive))

    @cached_property
    def _log_weights(self) -> FloatArray:
        """The log probability of each cell of `_INTEGRATION_GRID`."""
        terms = self.distribution.standard.compute_hazard_terms(_INTEGRATION_GRID)
        return terms.log_rate - terms.cumulative + np.log(_INTEGRATION_STEP)

    def _estimate_life(self, z: float, condition: Covariates | None) -> Estimate:
        design = build_design(self.distribution.terms, condition)
        return self._estimate_positive(lambda parameters: self.distribution.compute_log_life(parameters, design, z)[0])

    def _estimate_positive(self, log_quantity: Quantity) -> Estimate:
        with np.errstate(over="ignore"):
            return Estimate(*np.exp(self._estimate(log_quantity)).tolist())

    def _estimate(self, quantity: Quantity) -> Estimate:
        """Return the estimate of `quantity`, a function of all parameters, including a fixed shape."""
        if self.fixed_shape is None:
            return self.region.estimate(quantity)
        fixed_slopes = [self.fixed_shape]
        return self.region.estimate(lambda coefficients: quantity(np.append(coefficients, fixed_slopes)))
