"""The maximum a posteriori weights of a mixture of fitted candidates."""

import numpy as np
from scipy.optimize import minimize

from rul.core.array_types import FloatArray

_MIN_WEIGHT = 1e-6  # keeps the logarithms finite


def fit_mixture_weights(likelihoods: FloatArray, sample_weights: FloatArray, prior_weights: FloatArray) -> FloatArray:
    """Return the weights that maximize mean(log(weights @ likelihoods)) + prior_weights @ log(weights).

    Expectation maximization is unsuitable: with rare failures, the candidates agree on most outcomes, and it is still
    far from the optimum after hundreds of iterations.

    Args:
        likelihoods: (candidates, outcomes) The positive probability that each candidate gave to each outcome.
        sample_weights: (outcomes,) The weights in the mean.
        prior_weights: (candidates,) The Dirichlet pseudo-counts, relative to the sample size.
    """
    sample_weights = sample_weights / sample_weights.sum()
    multiplier = 1 + prior_weights.sum()  # the Lagrange multiplier with which the optimal weights sum to 1

    def compute_loss(weights: FloatArray) -> tuple[float, FloatArray]:
        mixture = weights @ likelihoods
        loss = multiplier * weights.sum() - sample_weights @ np.log(mixture) - prior_weights @ np.log(weights)
        return loss, multiplier - likelihoods @ (sample_weights / mixture) - prior_weights / weights

    candidate_count = len(likelihoods)
    weights = minimize(
        compute_loss,
        np.full(candidate_count, 1 / candidate_count),
        jac=True,
        method="L-BFGS-B",
        bounds=[(_MIN_WEIGHT, 1)] * candidate_count,
        tol=1e-12,
    ).x
    return weights / weights.sum()
