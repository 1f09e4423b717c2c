"""The checks of a fit, on simulated lifetimes."""

import numpy as np
import pytest

from rul.core.survival.life_data.fitting import fit_life_distribution
from rul.core.survival.life_data.goodness_of_fit import assess_fit
from rul.core.survival.lifetimes import Lifetimes

CELSIUS = np.repeat([60.0, 90, 120], 60)


def list_rejections(fit):
    return [name for name, test in assess_fit(fit).tests.items() if test.is_rejected]


def fit_accelerated_test(scales, shapes):
    ages = np.repeat(scales, 60) * np.random.default_rng(0).weibull(np.repeat(shapes, 60))
    return fit_life_distribution(
        Lifetimes.from_arrays(ages, True), "weibull", {"celsius": CELSIUS}, {"celsius": "arrhenius"}
    )


def test_true_model_is_rarely_rejected(benchmark_module, design):
    fits = benchmark_module.fit_samples(design, benchmark_module.SAMPLERS["weibull"], "weibull", 30, 25)
    assert np.mean([bool(list_rejections(fit)) for fit in fits]) < 0.1


@pytest.mark.parametrize("distribution", ["mixture", "bathtub"])
@pytest.mark.parametrize("design", ["right-censored", "truncated", "one inspection", "periodic inspections"])
def test_wrong_family_is_rejected(simulate_sample, design, distribution):
    assert list_rejections(fit_life_distribution(simulate_sample(design, distribution, 1000).lifetimes)) == ["family"]


def test_wrong_fixed_shape_is_rejected(simulate_sample):
    lifetimes = simulate_sample("complete", failure_count=8).lifetimes
    assert list_rejections(fit_life_distribution(lifetimes, shape=0.5)) == ["family"]


def test_significant_but_small_error_is_accepted():
    rng = np.random.default_rng(0)
    ages = rng.weibull(2, 50_000) * np.where(rng.random(50_000) < 0.5, 1, 1.35)
    test = assess_fit(fit_life_distribution(Lifetimes.from_arrays(ages, True))).tests["family"]
    assert test.p_value < 1e-4
    assert not test.is_rejected


def test_flexible_fit_finds_that_only_defective_units_fail(simulate_sample):
    fit = fit_life_distribution(simulate_sample("right-censored", "defective", 1000).lifetimes)
    hazard = assess_fit(fit).flexible_distribution.compute_cumulative_hazard(np.array([[300.0, 1000, 1400]]))
    np.testing.assert_allclose(-np.expm1(-hazard[0]), [0.4 * (1 - np.exp(-1)), 0.4, 0.4], atol=0.025)


@pytest.mark.parametrize(
    ("scales", "shapes", "name", "expected"),
    [
        ([1000, 133, 24], [2, 2, 2], "relation", False),
        ([1000, 300, 24], [2, 2, 2], "relation", True),
        ([1000, 300, 24], [2, 2, 2], "common_shape", False),
        ([1000, 133, 24], [1, 2, 3], "common_shape", True),
    ],
)
def test_stress_assumptions_are_tested_separately(scales, shapes, name, expected):
    assert assess_fit(fit_accelerated_test(scales, shapes)).tests[name].is_rejected == expected


def test_curved_relation_of_continuous_stress_is_rejected():
    rng = np.random.default_rng(0)
    volts = rng.uniform(1, 10, 200)
    lifetimes = Lifetimes.from_arrays(rng.weibull(2, 200) * np.exp(-volts), True)
    assert "relation" in list_rejections(
        fit_life_distribution(lifetimes, "weibull", {"volts": volts}, {"volts": "power"})
    )


def test_few_failures_support_no_test():
    assessment = assess_fit(fit_life_distribution(Lifetimes.from_arrays([3, 5, 8, 9], True)))
    assert (assessment.tests, assessment.flexible_fit) == ({}, None)


def test_true_model_of_continuous_stress_is_accepted():
    rng = np.random.default_rng(0)
    volts = rng.uniform(1, 10, 1000)
    lifetimes = Lifetimes.from_arrays(rng.weibull(2, 1000) / volts**3, True)
    tests = assess_fit(fit_life_distribution(lifetimes, "weibull", {"volts": volts}, {"volts": "power"})).tests
    assert [test.is_rejected for test in tests.values()] == [False] * 3
