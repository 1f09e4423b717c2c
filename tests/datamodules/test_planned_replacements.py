"""Detection of planned replacements that are labeled as failures."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rul.core.errors import InputError
from rul.core.fleet import Dataset
from rul.datamodules.planned_replacements import reject_planned_replacements
from rul.sources.simulated_fleet import simulate_fleet
from rul.sources.table import Table

LIMIT = {"signal": "wear", "limit": 1.0}


def check_inspections(lifetimes, inspection_ages, planned_age=np.inf, **options):
    """Check units that wear linearly to 1, each recorded up to the first inspection after its failure or the plan."""
    rows = []
    for unit, lifetime in enumerate(lifetimes):
        ages = inspection_ages[: np.searchsorted(inspection_ages, min(lifetime, planned_age)) + 1]
        rows += [(unit, age, age / lifetime + 0.002 * np.sin(age + unit)) for age in ages]
    table = pd.DataFrame(rows, columns=["unit", "age", "wear"])
    reject_planned_replacements(Table.read(table, {"unit": "unit", "time": "age", "failed": True} | options))


def test_failures_at_one_inspection_are_accepted_if_signal_reached_limit():
    lifetimes = np.random.default_rng(0).uniform(111, 119, 40)
    check_inspections(lifetimes, np.arange(0, 200, 10), **LIMIT)
    check_inspections(lifetimes, np.arange(0, 200, 10), **LIMIT, failed=None)
    with pytest.raises(InputError, match=r"40 of the 40 failures.*data\.limit"):
        check_inspections(lifetimes, np.arange(0, 200, 10))


@pytest.mark.parametrize("inspection_ages", [np.arange(0, 400, 40), np.array([0, 5, 10, 15, 20, 40, 80, 160, 320])])
@pytest.mark.parametrize("seed", range(3))
def test_coarse_inspection_grid_is_accepted_without_limit(inspection_ages, seed):
    check_inspections(95 * np.random.default_rng(seed).weibull(6, 60), inspection_ages)


def test_lifetimes_on_coarse_inspection_grid_are_accepted():
    months = 12 * np.ceil(36 * np.random.default_rng(0).weibull(7, 100) / 12)
    table = pd.DataFrame({"unit": range(100), "months": months})
    reject_planned_replacements(Table.read(table, {"unit": "unit", "time": "months", "failed": True}))


@pytest.mark.parametrize("options", [{}, LIMIT])
@pytest.mark.parametrize("interval", [1, 10])
def test_replacements_before_limit_are_rejected(options, interval):
    lifetimes = 170 * np.random.default_rng(0).weibull(2.5, 40)
    with pytest.raises(InputError, match="planned changes"):
        check_inspections(lifetimes, np.arange(0, 200, interval), planned_age=120, **options)


@pytest.mark.parametrize("hours", [[1000], [500, 1000], [24, 48, 168, 500, 1000], [250, 500, 750, 1000]], ids=str)
@pytest.mark.parametrize("shape", [1, 4, 8])
def test_counted_failures_at_the_last_inspection_are_accepted(hours, shape):
    cdf = 1 - 0.2 ** ((np.r_[0, hours] / 1000) ** shape)
    table = pd.DataFrame(
        {
            "start": [0, *hours],
            "hours": [*hours, 1000],
            "failed": [True] * len(hours) + [False],
            "quantity": np.ceil(5000 * np.diff(cdf, append=1)),
        }
    )
    options = {"time": "hours", "failed": "failed", "count": "quantity", "interval_start": "start"}
    reject_planned_replacements(Table.read(table, options))


@pytest.mark.parametrize("inspection_count", [2, 12])
def test_many_failures_at_the_last_regular_inspection_are_accepted(inspection_count):
    months = 6 * np.arange(1, inspection_count + 1)
    cdf = 1 - 0.3 ** ((months / months[-1]) ** 4)
    counts = np.round(10**5 * np.diff(cdf, prepend=0, append=1))
    table = pd.DataFrame({"months": [*months, months[-1]], "failed": [1] * len(months) + [0], "quantity": counts})
    dataset = Table.read(table, {"time": "months", "failed": "failed", "count": "quantity"})
    starts = dataset.fleet.end_age - 6 * dataset.fleet.failed
    reject_planned_replacements(Dataset("table", replace(dataset.fleet, interval_start=starts)))


def test_one_long_life_does_not_make_fine_grid_coarse():
    check_inspections([*range(395, 409), 420], np.arange(0, 500))


@given(st.integers(5, 200), st.sampled_from([3, 8, 60]), st.integers(0, 99))
def test_true_failures_are_accepted(unit_count, lifetime, seed):
    reject_planned_replacements(Dataset("pumps", simulate_fleet(unit_count, lifetime, np.random.default_rng(seed))))
