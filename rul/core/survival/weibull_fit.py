"""The posterior mode of the Weibull proportional-hazards model, which exists for any data.

    log H(age | x) = x @ coefficients + shape * log(age / reference_age)

The parameter vector holds the coefficients, beginning with the intercept, followed by log(shape).
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rul.core.array_types import FloatArray, IntArray
from rul.core.survival.lifetimes import Lifetimes
from rul.core.survival.likelihood import LifeLikelihood
from rul.core.survival.newton import Evaluation, find_maximum
from rul.core.survival.standard_distributions import SmallestExtremeValue

_INTERCEPT_PRIOR_STD = 10.0
_LOG_SHAPE_PRIOR_STD = 1.5  # the prior is centered on shape 1, a constant hazard rate
_MAX_LOG_SHAPE = 14.0  # equal lifetimes would drive the shape to overflow, so the excess over this is penalized
_COEFFICIENT_PRIOR_STD_RANGE = (0.02, 5.0)  # bounds of the empirical-Bayes estimate
_EMPIRICAL_BAYES_UPDATE_COUNT = 5
_TOLERANCE = 1e-4  # in standard errors
_INTERMEDIATE_TOLERANCE = 0.05  # while the prior variances still change
_MAX_DENSE_COLUMN_COUNT = 24  # up to this width, dense products are faster than sparse ones


class WeibullEstimate(NamedTuple):
    """The Laplace approximation of the posterior of the parameter vector."""

    reference_age: float
    mode: FloatArray  # (parameters,)
    covariance: FloatArray  # (parameters, parameters)


def fit_weibull(
    lifetimes: Lifetimes, design: sparse.csr_array | None = None, prior_groups: IntArray | None = None
) -> WeibullEstimate:
    """Maximize the posterior under independent zero-mean normal priors.

    The priors of the intercept and of log(shape) are weak and fixed. The coefficients of one group share a prior
    variance, which is estimated by MacKay's evidence approximation, so that an irrelevant covariate is shrunk to 0.

    Args:
        lifetimes: At least one observation, all with positive exposure.
        design: The design matrix (units, coefficients), beginning with the intercept. None fits no covariates.
        prior_groups: The group index of each column of `design` after the intercept.

    Returns:
        The posterior mode and covariance, relative to the median failure age.
    """
    if design is None:
        design = sparse.csr_array(np.ones((len(lifetimes.failed), 1)))
    if prior_groups is None:
        prior_groups = np.arange(design.shape[1] - 1)
    reference_age = lifetimes.reference_age
    matrix = design.toarray() if design.shape[1] <= _MAX_DENSE_COLUMN_COUNT else design
    likelihood = LifeLikelihood(lifetimes, matrix, SmallestExtremeValue(), reference_age)
    prior_variance = np.r_[_INTERCEPT_PRIOR_STD**2, np.ones(len(prior_groups)), _LOG_SHAPE_PRIOR_STD**2]
    failure_count = lifetimes.failure_count

    @lru_cache(maxsize=1)  # each update of the prior restarts at the last mode
    def evaluate_likelihood(*parameters: float) -> Evaluation:
        return _evaluate_in_log_shape(likelihood, np.array(parameters), failure_count)

    def evaluate_posterior(parameters: FloatArray) -> Evaluation:
        _, value, gradient, information = evaluate_likelihood(*parameters)
        return Evaluation(
            parameters,
            value - parameters**2 @ (0.5 / prior_variance),
            gradient - parameters / prior_variance,
            information + np.diag(1 / prior_variance),
        )

    mode: FloatArray = np.zeros(len(prior_variance))
    total_exposure = lifetimes.counts @ (lifetimes.midpoint_age - lifetimes.entry_age)
    mode[0] = np.log((failure_count + 0.5) * reference_age / total_exposure)  # the exponential fit
    update_count = _EMPIRICAL_BAYES_UPDATE_COUNT if len(prior_groups) else 0
    for tolerance in [_INTERMEDIATE_TOLERANCE] * update_count + [_TOLERANCE]:
        maximum = find_maximum(evaluate_posterior, mode, tolerance)
        mode = maximum.parameters
        covariance = maximum.covariance
        effective_count = np.bincount(prior_groups, 1 - (covariance.diagonal() / prior_variance)[1:-1])
        group_std = np.sqrt(np.bincount(prior_groups, mode[1:-1] ** 2) / effective_count.clip(min=1e-9))
        prior_variance[1:-1] = group_std.clip(*_COEFFICIENT_PRIOR_STD_RANGE)[prior_groups] ** 2
    return WeibullEstimate(reference_age, mode, covariance)


def _evaluate_in_log_shape(likelihood: LifeLikelihood, parameters: FloatArray, failure_count: int) -> Evaluation:
    shape = np.exp(parameters[-1])
    _, value, gradient, information = likelihood.evaluate(np.append(parameters[:-1], shape))
    jacobian = np.append(np.ones(len(parameters) - 1), shape)
    gradient = gradient * jacobian
    information = information * jacobian * jacobian[:, None]
    information[-1, -1] -= gradient[-1]
    if (excess := parameters[-1] - _MAX_LOG_SHAPE) > 0:
        value -= failure_count * excess**2 / 2
        gradient[-1] -= failure_count * excess
        information[-1, -1] += failure_count
    return Evaluation(parameters, value, gradient, information)
