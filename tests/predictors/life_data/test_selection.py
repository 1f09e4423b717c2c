import numpy as np
import pytest
import torch

from rul.core.survival.lifetimes import Lifetimes
from rul.predictors.life_data.hazard_grid import interpolate_predictive_hazard
from rul.predictors.life_data.sample import LifeSample
from rul.predictors.life_data.selection import select_fit


def build_sample(ages, family="auto"):
    arrays = {name: torch.tensor(values) for name, values in vars(Lifetimes.from_arrays(ages, True)).items()}
    return LifeSample(arrays, [], torch.zeros(len(ages), 0), family=family)


def test_weibull_is_kept_where_lognormal_is_only_slightly_better():
    rng = np.random.default_rng(0)
    selections = [select_fit(build_sample(rng.weibull(2, 15))) for _ in range(30)]
    assert sum(selection.families[0].family == "lognormal" for selection in selections) > 3
    assert {selection.selected.family for selection in selections} == {"weibull"}


@pytest.mark.parametrize(("family", "expected"), [("auto", "lognormal"), ("weibull", "weibull")])
def test_decisively_better_family_is_selected_unless_one_is_prescribed(family, expected):
    selection = select_fit(build_sample(np.random.default_rng(1).lognormal(size=400), family))
    assert (selection.selected.family, selection.is_flexible) == (expected, False)
    assert selection.rejected_assumptions == ([] if family == "auto" else ["family"])


def test_flexible_fit_resolves_gap_between_two_populations():
    rng = np.random.default_rng(3)
    selection = select_fit(build_sample(np.r_[40 * rng.weibull(5, 1000), 120 * rng.weibull(6, 1000)]))
    ages = np.arange(10.0, 150, 10)
    truth = np.diff(-np.log((np.exp(-((ages / 40) ** 5)) + np.exp(-((ages / 120) ** 6))) / 2))
    refined_error, coarse_error = (
        np.abs(np.log(np.diff(fit.distribution.compute_cumulative_hazard(ages[None])[0]) / truth)).mean()
        for fit in (selection.selected, selection.assessment.flexible_fit)
    )
    assert refined_error < 0.7 * coarse_error


@pytest.mark.parametrize("shape", [0.5, 2, 12])
def test_interpolated_hazard_matches_exact_one(shape):
    rng = np.random.default_rng(2)
    lifetimes = 100 * rng.weibull(shape, 40)
    distribution = select_fit(build_sample(lifetimes, "weibull")).selected.distribution
    ages = np.r_[0, lifetimes]
    lead_times = np.r_[0, np.geomspace(0.01, 100, 20)]
    exact = distribution.compute_predictive_hazard(ages, lead_times)
    approximate = interpolate_predictive_hazard(distribution, ages, lead_times, {})
    np.testing.assert_allclose(-np.expm1(-approximate), -np.expm1(-exact), rtol=0.01, atol=1e-12)
