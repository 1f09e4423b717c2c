"""The Weibull distribution without covariates."""

import numpy as np
import pytest

from rul.core.errors import InputError
from rul.core.survival.weibull import WeibullDistribution
from rul.core.survival.weibull_regression import WeibullRegression


def test_fit_recovers_parameters_from_censored_lifetimes(build_fleet):
    rng = np.random.default_rng(0)
    fleet = build_fleet(100 * rng.weibull(3, 6000)).censor_at(rng.uniform(0, 220, 6000))
    assert WeibullDistribution.fit(fleet) == pytest.approx((100, 3), rel=0.04)


def test_predict_conditions_on_survival():
    lifetimes = 100 * np.random.default_rng(0).weibull(3, 6000)
    expected = np.median(lifetimes[lifetimes > 80]) - 80
    assert WeibullDistribution(100, 3).predict(np.array([80.0])).point[0] == pytest.approx(expected, abs=1.5)


def test_fit_equals_baseline_of_regression(build_fleet):
    rng = np.random.default_rng(1)
    fleet = build_fleet(100 * rng.weibull(2, 60), follow_up=50, entry_age=rng.uniform(0, 40, 60))
    assert WeibullDistribution.fit(fleet) == WeibullRegression.fit(fleet).baseline_distribution


def test_fit_bounds_shape_of_equal_lifetimes(build_fleet):
    assert WeibullDistribution.fit(build_fleet(np.full(20, 100.0))) == pytest.approx((100, 40))


def test_fit_without_time_at_risk_raises(build_fleet):
    with pytest.raises(InputError, match="no time at risk"):
        WeibullDistribution.fit(build_fleet(np.full(3, 100.0), follow_up=0, entry_age=10))
