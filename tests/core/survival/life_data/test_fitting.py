"""Maximum-likelihood fits against SciPy, and the data for which none exists."""

import numpy as np
import pytest
from scipy import constants, optimize, stats

from rul.core.errors import InputError
from rul.core.survival.life_data.fitting import NotEstimableError, compare_families, fit_life_distribution
from rul.core.survival.lifetimes import Lifetimes

SCIPY_FAMILIES = {"weibull": stats.weibull_min, "lognormal": stats.lognorm}
USE_CONDITION = {"celsius": 40.0, "volts": 10.0}
FOUR_FAILURES = Lifetimes.from_arrays([3, 5, 8, 9, 10, 10], [1, 1, 1, 1, 0, 0])


def list_values(estimates):
    return [estimate.value for estimate in estimates.values()]


@pytest.mark.parametrize("family", SCIPY_FAMILIES)
@pytest.mark.parametrize("design", ["right-censored", "counts", "one inspection", "periodic inspections"])
def test_parameters_match_scipy_censored_fit(simulate_sample, design, family):
    lifetimes = simulate_sample(design).lifetimes
    lower = np.where(lifetimes.interval_start > 0, lifetimes.interval_start, -np.inf)
    upper = np.where(lifetimes.failed, lifetimes.end_age, np.inf)
    data = stats.CensoredData.interval_censored(lower.repeat(lifetimes.counts), upper.repeat(lifetimes.counts))
    shape, _, scale = SCIPY_FAMILIES[family].fit(data, 1, floc=0, scale=1000)
    parameters = fit_life_distribution(lifetimes, family).estimate_parameters()
    assert list_values(parameters) == pytest.approx([scale, shape], rel=1e-3)


@pytest.mark.parametrize("family", SCIPY_FAMILIES)
@pytest.mark.parametrize("design", ["truncated", "truncated intervals", "two stresses"])
def test_fit_maximizes_likelihood_written_with_scipy(simulate_sample, design, family):
    lifetimes, covariates, relations = simulate_sample(design)
    fit = fit_life_distribution(lifetimes, family, covariates, relations)

    def compute_log_likelihood(parameters):
        scale, shape, *effects = parameters
        if effects:
            inverse_kelvin = 1 / (covariates["celsius"] + 273.15) - 1 / 313.15
            scale *= np.exp(effects[0] * constants.eV / constants.k * inverse_kelvin)
            scale *= (covariates["volts"] / 10) ** -effects[1]
        distribution = SCIPY_FAMILIES[family]
        entry, start, end = distribution.sf(
            [lifetimes.entry_age, lifetimes.interval_start, lifetimes.end_age], shape, scale=scale
        )
        density = distribution.pdf(lifetimes.end_age, shape, scale=scale)
        return np.log(np.select([lifetimes.is_interval, lifetimes.failed], [start - end, density], end) / entry).sum()

    parameters = np.array(list_values(fit.estimate_parameters(USE_CONDITION) | fit.estimate_effects()))
    assert fit.log_likelihood == pytest.approx(compute_log_likelihood(parameters))
    gradient = optimize.approx_fprime(
        np.ones(len(parameters)), lambda ratio: compute_log_likelihood(parameters * ratio)
    )
    np.testing.assert_allclose(gradient, 0, atol=1e-3)


@pytest.mark.parametrize("scale", [1e-3, 1e9])
@pytest.mark.parametrize("shape", [0.3, 50])
def test_extreme_scales_and_shapes_are_recovered(scale, shape):
    ages = stats.weibull_min(shape, scale=scale).ppf((np.arange(1000) + 0.5) / 1000)
    lifetimes = Lifetimes.from_arrays(ages, True, interval_start=ages * (1 - np.geomspace(1e-15, 1e-3, 1000)))
    assert list_values(fit_life_distribution(lifetimes).estimate_parameters()) == pytest.approx(
        [scale, shape], rel=0.01
    )


def test_fixed_shape_has_closed_form():
    exposure = (FOUR_FAILURES.end_age**3).sum()
    assert fit_life_distribution(FOUR_FAILURES, shape=3).estimate_parameters() == {
        "scale": pytest.approx(((exposure / 4) ** (1 / 3), 7.13, 14.02), rel=0.01),
        "shape": pytest.approx((3, 3, 3)),
    }
    assert list_values(fit_life_distribution(FOUR_FAILURES, "exponential").estimate_parameters()) == pytest.approx(
        [45 / 4]
    )


@pytest.mark.parametrize("family", ["weibull", "lognormal", "exponential"])
def test_true_family_has_lowest_aicc(simulate_sample, family):
    assert compare_families(*simulate_sample("right-censored", family, 500))[0].family == family


@pytest.mark.parametrize(
    "lifetimes",
    [
        pytest.param(Lifetimes.from_arrays([5, 9], False), id="no failure"),
        pytest.param(Lifetimes.from_arrays([5, 9, 9], [1, 0, 0]), id="one failure"),
        pytest.param(Lifetimes.from_arrays([5, 5, 5, 3], [1, 1, 1, 0]), id="equal lifetimes"),
        pytest.param(Lifetimes.from_arrays([5, 5], [1, 0], interval_start=4, counts=9), id="one interval"),
        pytest.param(Lifetimes.from_arrays([5, 6], True, interval_start=[4, 5], counts=9), id="adjacent intervals"),
        pytest.param(Lifetimes.from_arrays([5, 5], [1, 0], interval_start=0, counts=9), id="one inspection age"),
        pytest.param(Lifetimes.from_arrays([3, 5, 7], True, interval_start=0), id="all left-censored"),
        pytest.param(Lifetimes.from_arrays([1, 2, 3, 4], [0, 0, 1, 1], interval_start=0), id="separated by age"),
        pytest.param(Lifetimes.from_arrays([1, 2, 3, 4], [1, 0, 1, 0], interval_start=0), id="decreasing fraction"),
    ],
)
def test_missing_maximum_raises(lifetimes):
    with pytest.raises(NotEstimableError):
        compare_families(lifetimes)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"covariates": {"celsius": [80, 80, 80, 80, 40, 120]}}, "all failures occurred at one value"),
        ({"covariates": {"a": [1, 1, 2, 2, 1, 2], "b": [5, 5, 7, 7, 7, 5]}}, '"b".*together with "a"'),
        ({"covariates": {"volts": [0, 1, 2, 3, 4, 5]}, "relations": {"volts": "power"}}, '"volts" has the value 0'),
        ({"covariates": {"load": [np.nan, 1, 2, 3, 4, 5]}}, '"load" has the value nan'),
        ({"covariates": {"volts": [1, 1, 2, 3, 4, 5]}, "relations": {"volts": "eyring"}}, '"eyring"'),
        ({"relations": {"volts": "power"}}, "no values"),
        ({"family": "gamma"}, '"gamma" is not one of'),
        ({"family": "lognormal", "shape": 2}, "Weibull shape"),
        ({"shape": 0}, "shape=0"),
    ],
)
def test_invalid_arguments_raise(arguments, message):
    with pytest.raises(InputError, match=message):
        fit_life_distribution(FOUR_FAILURES, **arguments)
