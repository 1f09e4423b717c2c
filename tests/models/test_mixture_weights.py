"""The weights of a stack are the exact optimum, also where failures are rare."""

import numpy as np
import pytest

from rul.models.estimators.mixture_weights import fit_mixture_weights


@pytest.mark.parametrize("true_weight", [0.0, 0.3, 1.0])
def test_true_mixture_is_recovered_when_failures_are_rare(true_weight):
    probabilities = np.array([0.002, 0.001])
    likelihoods = np.c_[probabilities, 1 - probabilities]  # of a failure and of a survival
    frequencies = np.array([true_weight, 1 - true_weight]) @ likelihoods
    weights = fit_mixture_weights(likelihoods, frequencies, np.zeros(2))
    assert weights == pytest.approx([true_weight, 1 - true_weight], abs=0.01)


def test_prior_acts_as_pseudo_counts_when_each_outcome_identifies_its_candidate():
    counts = np.array([6.0, 4.0, 0.0])
    pseudo_counts = np.array([0.0, 3.0, 3.0])
    weights = fit_mixture_weights(np.eye(3) + 1e-9, counts, pseudo_counts / counts.sum())
    assert weights == pytest.approx((counts + pseudo_counts) / 16, abs=1e-4)


@pytest.mark.parametrize("seed", range(20))
def test_weights_satisfy_the_optimality_conditions_with_extreme_likelihoods(seed):
    rng = np.random.default_rng(seed)
    likelihoods = (rng.random((5, 200)) ** rng.uniform(1, 20, (5, 1))).clip(min=1e-9)
    prior_weights = rng.choice([0, 0.01, 1], 5)
    weights = fit_mixture_weights(likelihoods, np.ones(200), prior_weights)
    posterior_counts = weights * (likelihoods / (weights @ likelihoods)).mean(1) + prior_weights
    assert weights == pytest.approx(posterior_counts / posterior_counts.sum(), abs=1e-3)
