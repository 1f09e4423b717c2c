"""Comparison of ages, readings and derived quantities with the training data."""

from dataclasses import replace

import numpy as np
import pytest

from rul.core.survival.weibull_regression import WeibullRegression
from rul.predictors.validation.training_domain import TrainingDomain, ValueRange
from rul.sources.simulated_fleet import simulate_fleet

FLEET = simulate_fleet(30, 60, np.random.default_rng(0))
DOMAIN = TrainingDomain.fit_columns(FLEET)


def list_issues(issues):
    return [(issue.code.name, issue.unit, issue.column) for issue in issues]


def test_value_range_measures_excess_and_ratio():
    value_range = ValueRange.from_values([4, 2, 6])
    values = np.array([1.0, 4, 18])
    assert value_range.compute_excess(values).tolist() == [0.25, -0.5, 3]
    assert value_range.compute_ratio(values).tolist() == pytest.approx([2, 2 / 3, 3])
    assert str(value_range) == "2 to 6"


def test_training_data_has_no_issues():
    assert DOMAIN.check_readings(FLEET) + DOMAIN.check_age(FLEET, WeibullRegression.fit(FLEET)) == []


@pytest.mark.parametrize(("age_ratio", "issue_count"), [(1.19, 0), (1.21, 1)])
def test_age_is_reported_beyond_max_age_ratio(age_ratio, issue_count):
    unit = FLEET.select_units([0])
    unit = unit.shift_ages(age_ratio * FLEET.end_age.max() - unit.age[-1])
    assert len(DOMAIN.check_age(unit)) == issue_count


def test_only_invalid_values_are_masked():
    readings = FLEET.readings.copy()
    readings[10, 1] = -9999
    masked = DOMAIN.validate_columns(replace(FLEET, readings=readings)).fleet.readings
    assert np.argwhere(masked != FLEET.readings).tolist() == [[10, 1]]
    assert np.isnan(masked[10, 1])


@pytest.mark.parametrize(
    ("corrupt", "code"),
    [
        (lambda values: values * 2, "SCALE_MISMATCH"),
        (lambda values: np.full_like(values, values[0]), "FLATLINE"),
        (lambda values: values * np.nan, "NO_READINGS"),
    ],
)
def test_faulty_column_is_reported_for_its_unit_only(corrupt, code):
    readings = FLEET.readings.copy()
    cells = (FLEET.unit_index == 3, FLEET.columns.index("flow"))
    readings[cells] = corrupt(readings[cells])
    assert list_issues(DOMAIN.check_readings(replace(FLEET, readings=readings))) == [(code, FLEET.names[3], "flow")]
