"""A small, fixed sample of the parameters, over which predictions average."""

from collections.abc import Callable

import numpy as np

from rul.core.array_types import FloatArray
from rul.core.survival.newton import Evaluation

_PAIR_COUNT = 16  # antithetic pairs
_RELATIVE_DIFFERENCE_STEP = 1e-3


def draw_parameters(
    evaluate: Callable[[FloatArray], Evaluation], maximum: Evaluation, coefficient_count: int
) -> FloatArray:
    """Return (draws, parameters) an approximate sample of the normalized likelihood `evaluate`.

    The sample is normal, with exactly the covariance of `maximum`, and is then bent: the slopes are made positive, and
    the coefficients follow the ridge of the likelihood, which is linear in a slope without truncation, and tends to be
    linear in its logarithm with truncation.
    """
    parameters = maximum.parameters
    pair_count = max(_PAIR_COUNT, len(parameters))
    orthonormal, _ = np.linalg.qr(np.random.default_rng(0).standard_normal((pair_count, len(parameters))))
    variances, axes = np.linalg.eigh(maximum.covariance)
    offsets = np.r_[orthonormal, -orthonormal] * np.sqrt(pair_count * variances.clip(min=0)) @ axes.T
    draws = parameters + offsets
    coefficients = slice(coefficient_count)
    inverse_information = np.linalg.pinv(maximum.information[coefficients, coefficients], hermitian=True)
    for index in range(coefficient_count, len(parameters)):
        tangent = np.zeros(len(parameters))  # of the ridge, per relative change of this slope
        tangent[index] = parameters[index]
        tangent[coefficients] = -inverse_information @ maximum.information[coefficients] @ tangent
        gradient_change = evaluate(parameters + _RELATIVE_DIFFERENCE_STEP * tangent).gradient - maximum.gradient
        curvature = 2 * inverse_information @ gradient_change[coefficients] / _RELATIVE_DIFFERENCE_STEP**2
        normal_change = offsets[:, index] / parameters[index]
        log_ratio = np.arcsinh(normal_change)  # symmetric in log slope, without the long tail of a lognormal
        change = np.expm1(log_ratio)
        draws += np.outer(change - normal_change, tangent)
        draws[:, coefficients] += np.outer(change - log_ratio, curvature)
    return draws
