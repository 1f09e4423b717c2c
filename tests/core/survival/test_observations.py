"""The division of counted units, and the imputation of interval-censored failure ages."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rul.core.fleet import Fleet
from rul.core.survival.observations import divide_counts, drop_rows_in_intervals, impute_failure_ages


def build_lifetimes(end_age, failed, **fields):
    count = len(end_age)
    names = np.arange(count).astype(str)
    return Fleet(names, np.ones(count, int), end_age, failed, np.zeros(count), np.empty((count, 0)), (), **fields)


@given(st.lists(st.tuples(st.integers(1, 10**9), st.booleans()), min_size=1, max_size=8), st.integers(2, 300))
def test_division_keeps_every_rows_count_within_the_limit(rows, max_unit_count):
    counts, failed = map(np.array, zip(*rows, strict=True))
    divided = divide_counts(build_lifetimes(np.arange(1.0, len(rows) + 1), failed, counts=counts), max_unit_count)
    assert np.bincount(divided.end_age.astype(int) - 1, divided.counts).tolist() == counts.tolist()
    assert divided.counts.min() >= 1
    assert len(set(divided.names)) == len(divided) <= max_unit_count + 2 * len(rows)


def test_rare_failures_become_single_units_among_millions_of_survivors():
    fleet = build_lifetimes(np.array([5.0, 9]), np.array([True, False]), counts=np.array([300, 5_000_000]))
    divided = divide_counts(fleet)
    assert divided.counts[divided.failed].tolist() == [1] * 300
    assert np.ptp(divided.counts[~divided.failed]) <= 1


def test_causes_of_one_machine_are_divided_alike():
    causes = build_lifetimes(np.full(2, 5.0), np.array([True, False]), counts=np.full(2, 3))
    divided = divide_counts(replace(causes, machine_names=np.array(["A", "A"])))
    assert divided.machines.tolist() == ["A", "A #2", "A #3"] * 2


def test_row_at_which_a_failure_is_found_is_dropped_but_not_its_attribute():
    fleet = Fleet(
        names=np.array(["found failed", "working"]),
        lengths=np.array([3, 2]),
        end_age=np.array([24.0, 12]),
        failed=np.array([True, False]),
        age=np.array([0.0, 12, 24, 0, 12]),
        readings=np.array([[0, np.nan], [1, np.nan], [99, 7], [0, np.nan], [1, 8]]),
        columns=("wear", "size"),
        static_covariates=("size",),
        interval_start=np.array([12.0, 12]),
    )
    shortened = drop_rows_in_intervals(fleet)
    assert shortened.get_column("wear").tolist() == [0, 1, 0, 1]
    assert shortened.get_static_covariate("size").tolist() == [7, 8]


def test_imputed_ages_have_the_true_distribution_and_not_the_grid():
    lifetimes = 60 * np.random.default_rng(0).weibull(2, 3000)
    end_age = np.ceil(lifetimes / 40) * 40
    imputed = impute_failure_ages(build_lifetimes(end_age, np.ones(3000, bool), interval_start=end_age - 40))
    levels = [0.05, 0.25, 0.5, 0.75]
    assert np.quantile(imputed.end_age, levels) == pytest.approx(np.quantile(lifetimes, levels), rel=0.08)
    assert np.array_equal(imputed.failure_bounds, np.c_[end_age - 40, end_age])
    assert impute_failure_ages(imputed) is imputed
