"""Maximum-likelihood fits of the Weibull, lognormal and exponential distributions, with life-stress relations."""

from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np

from rul.core.array_types import FloatArray
from rul.core.errors import InputError
from rul.core.survival.life_data.bounds import ConfidenceRegion, compute_critical_value
from rul.core.survival.life_data.distribution import STANDARD_DISTRIBUTIONS, LifeDistribution
from rul.core.survival.life_data.draws import draw_parameters
from rul.core.survival.life_data.life_fit import LifeFit
from rul.core.survival.life_data.relations import LINEAR, Covariates, RelationTerm, build_design
from rul.core.survival.life_data.weibayes import validate_shape
from rul.core.survival.lifetimes import Lifetimes
from rul.core.survival.likelihood import LifeLikelihood
from rul.core.survival.newton import Evaluation, find_maximum

FAMILY_NAMES = tuple(STANDARD_DISTRIBUTIONS)
# At a proper maximum Newton's steps vanish. Where the likelihood only levels off, they keep their length in z.
_TOLERANCE = 1e-6  # in standard errors
_MAX_FINAL_STEP = 1e-3  # of a coefficient, or relative to the slope
_MAX_STD = 1e3  # in the same units; a larger standard error means that the likelihood has a flat ridge
_MAX_SLOPE = 1e6  # lifetimes that agree to six digits are equal, apart from rounding
_RANK_TOLERANCE = 1e-9  # of the singular values of standardized columns
_START_PROBABILITY_RANGE = (1e-9, 0.99)


class NotEstimableError(InputError):
    """The data do not determine the parameters, so that no maximum-likelihood estimate exists."""


def fit_life_distribution(
    lifetimes: Lifetimes,
    family: str = "weibull",
    covariates: Covariates | None = None,
    relations: Mapping[str, str] | None = None,
    shape: float | None = None,
) -> LifeFit:
    """Return the maximum-likelihood fit, in which log life is linear in the transformed covariates.

    Args:
        lifetimes: The observations. Those without exposure are ignored.
        family: One of `FAMILY_NAMES`.
        covariates: The values (units,) of each covariate.
        relations: The relation of each stress among the covariates, "arrhenius" (in °C) or "power". Any other
            covariate enters untransformed.
        shape: The Weibull shape, if it is known.

    Raises:
        NotEstimableError: If the estimate does not exist.
        InputError: If an argument is invalid.
    """
    covariates = covariates or {}
    relations = relations or {}
    _validate_arguments(family, covariates, relations, shape)
    fixed_shape = 1.0 if family == "exponential" else shape
    is_at_risk = (lifetimes.exposure > 0) & (lifetimes.counts > 0)
    lifetimes = lifetimes[is_at_risk]
    columns = {name: np.asarray(values, float)[is_at_risk] for name, values in covariates.items()}
    parameter_count = 1 + len(columns) + (fixed_shape is None)
    if lifetimes.failure_count < parameter_count:
        raise NotEstimableError(
            f"The {family} distribution has {parameter_count} parameter(s) to estimate, and needs as many failures. "
            f"The data have {lifetimes.failure_count}."
        )
    terms = [
        RelationTerm.from_values(name, relations.get(name, LINEAR), values, lifetimes.counts)
        for name, values in columns.items()
    ]
    design = build_design(terms, columns, len(lifetimes.failed))
    _reject_confounded_terms(terms, design[lifetimes.failed])
    reference_age = lifetimes.reference_age
    evaluate, maximum = maximize_likelihood(lifetimes, design, family, reference_age, fixed_shape)
    _reject_improper_maximum(maximum, family, lifetimes, fixed_shape is None, bool(terms))
    fixed_slopes = [] if fixed_shape is None else [float(fixed_shape)]
    covariance = np.pad(maximum.covariance, (0, len(fixed_slopes)))
    parameters = maximum.parameters.tolist() + fixed_slopes
    draws = [draw + fixed_slopes for draw in draw_parameters(evaluate, maximum, design.shape[1]).tolist()]
    distribution = LifeDistribution(family, reference_age, terms, parameters, covariance.tolist(), draws)
    critical_value = compute_critical_value(lifetimes.failure_count, design.shape[1], fixed_shape is not None)
    region = ConfidenceRegion(evaluate, maximum, critical_value)
    return LifeFit(distribution, lifetimes, design, maximum.value, region, fixed_shape)


def compare_families(
    lifetimes: Lifetimes, covariates: Covariates | None = None, relations: Mapping[str, str] | None = None
) -> list[LifeFit]:
    """Return the fits of the estimable families by ascending AICc. See `fit_life_distribution` for the arguments.

    Raises:
        NotEstimableError: If the Weibull distribution is not estimable. An exponential fit would then rest on a shape
            that the data cannot confirm.
    """
    fits = [fit_life_distribution(lifetimes, "weibull", covariates, relations)]
    for family in ("lognormal", "exponential"):
        with suppress(NotEstimableError):
            fits.append(fit_life_distribution(lifetimes, family, covariates, relations))
    if np.isinf(fits[0].aicc):  # too few units for the correction, which would always favor the exponential
        return sorted(fits, key=lambda fit: fit.bic)
    return sorted(fits, key=lambda fit: fit.aicc)


def maximize_likelihood(
    lifetimes: Lifetimes, design: FloatArray, family: str, reference_age: float, fixed_shape: float | None
) -> tuple[Callable[[FloatArray], Evaluation], Evaluation]:
    """Return the log likelihood of the free parameters and its maximum, or a point near its supremum.

    The first column of `design` must be the intercept.
    """
    standard = STANDARD_DISTRIBUTIONS[family]
    likelihood = LifeLikelihood(lifetimes, design, standard, reference_age)
    slope = fixed_shape or 1.0
    log_exposure = lifetimes.compute_log_exposure(lifetimes.midpoint_age, slope) - slope * np.log(reference_age)
    start = np.zeros(design.shape[1])
    start[0] = np.log(lifetimes.failure_count) - log_exposure  # the Weibull estimate for this slope
    if fixed_shape is None:
        probability = -np.expm1(-np.exp(start[0]))
        start[0] = standard.compute_quantile(probability.clip(*_START_PROBABILITY_RANGE))
        return likelihood.evaluate, find_maximum(likelihood.evaluate, np.append(start, slope), _TOLERANCE)

    def evaluate_coefficients(coefficients: FloatArray) -> Evaluation:
        _, value, gradient, information = likelihood.evaluate(np.append(coefficients, slope))
        return Evaluation(coefficients, value, gradient[:-1], information[:-1, :-1])

    return evaluate_coefficients, find_maximum(evaluate_coefficients, start, _TOLERANCE)


def _validate_arguments(family: str, covariates: Covariates, relations: Mapping[str, str], shape: float | None) -> None:
    if family not in FAMILY_NAMES:
        raise InputError(f'family="{family}" is not one of: {", ".join(FAMILY_NAMES)}.')
    if shape is not None:
        validate_shape(shape)
        if family != "weibull":
            raise InputError(f'shape={shape:g} is a Weibull shape, and does not apply to family="{family}".')
    for name in relations:
        if name not in covariates:
            raise InputError(f'The stress "{name}" has a relation, but no values.')


def _reject_confounded_terms(terms: list[RelationTerm], failure_design: FloatArray) -> None:
    for index, term in enumerate(terms, 1):
        if np.linalg.matrix_rank(failure_design[:, : index + 1], rtol=_RANK_TOLERANCE) > index:
            continue
        if np.ptp(failure_design[:, index]) < _RANK_TOLERANCE:
            cause = "all failures occurred at one value of it. Failures at two or more values are needed"
        else:
            other_names = ", ".join(f'"{other.name}"' for other in terms[: index - 1])
            cause = f"among the failures it changes only together with {other_names}"
        raise NotEstimableError(f'The effect of "{term.name}" on life cannot be estimated: {cause}.')


def _reject_improper_maximum(
    maximum: Evaluation, family: str, lifetimes: Lifetimes, is_slope_free: bool, has_covariates: bool
) -> None:
    scale = np.ones(len(maximum.parameters))
    if is_slope_free:
        scale[-1] = maximum.parameters[-1]
    if maximum.is_finite and scale[-1] < _MAX_SLOPE:
        covariance = maximum.covariance
        has_converged = np.abs(covariance @ maximum.gradient / scale).max() < _MAX_FINAL_STEP
        if has_converged and np.sqrt(covariance.diagonal() / scale**2).max() < _MAX_STD:
            return
    has_intervals = lifetimes.is_interval.any()
    is_possible_by_cause = {
        "all failures are at one age or in one interval": is_slope_free,
        "every unit had failed by its first inspection": has_intervals,
        "the fraction found failed does not increase with age": is_slope_free and has_intervals,
        "the hazard rate after entry falls faster than 1 / age": is_slope_free and lifetimes.entry_age.any(),
        "the covariates determine which units fail, or when": has_covariates,
    }
    causes = [cause for cause, is_possible in is_possible_by_cause.items() if is_possible]
    raise NotEstimableError(
        f"The likelihood of the {family} distribution has no maximum, so the data do not determine its parameters. "
        f"This happens if {', or if '.join(causes)}."
    )
