"""The Weibayes bound against its textbook forms."""

import numpy as np
import pytest
from scipy import stats

from rul.core.errors import InputError
from rul.core.survival.life_data.weibayes import fit_weibayes
from rul.core.survival.lifetimes import Lifetimes


@pytest.mark.parametrize("shape", [0.5, 2, 50])
def test_zero_failures_give_success_run_bound(shape):
    bound = fit_weibayes(Lifetimes.from_arrays([1e9], False, counts=22), shape, confidence=0.9)
    expected = 1 - 0.1 ** (1 / 22)
    assert bound.compute_failure_probability(0, 1e9) == pytest.approx(expected)
    assert bound.compute_quantile(expected) == pytest.approx(1e9)


def test_entry_ages_and_intervals_reduce_exposure():
    lifetimes = Lifetimes.from_arrays([10, 8], [0, 1], entry_age=[4, 0], interval_start=6, counts=[5, 2])
    bound = fit_weibayes(lifetimes, 2)
    assert bound.scale**2 == pytest.approx(2 * (5 * (100 - 16) + 2 * 36) / stats.chi2.ppf(0.95, 6))
    assert bound.compute_failure_probability(3, 1) == pytest.approx(-np.expm1(-7 / bound.scale**2))


def test_bound_holds_at_least_at_its_confidence():
    ages = 100 * np.random.default_rng(0).weibull(2, (500, 30))
    scales = [fit_weibayes(Lifetimes.from_arrays(sample.clip(max=35), sample < 35), 2).scale for sample in ages]
    assert 0.95 <= np.mean(np.array(scales) <= 100) < 0.99


def test_no_known_survival_raises():
    with pytest.raises(InputError, match="no lower bound"):
        fit_weibayes(Lifetimes.from_arrays([5], True, interval_start=0), 2)
