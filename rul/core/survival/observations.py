"""Counted and interval-censored units, converted to the form in which models are trained and scored."""

from dataclasses import replace

import numpy as np

from rul.core.array_types import IntArray
from rul.core.fleet import Fleet
from rul.core.survival.weibull_regression import WeibullRegression

# These bound the time and the memory of training on counted units.
MAX_DIVIDED_UNIT_COUNT = 10_000
_MAX_DIVIDED_ROW_COUNT = 2_000_000


def prepare_observations(fleet: Fleet) -> Fleet:
    """Return `fleet` as it is split, fitted and scored. Without counts and intervals, that is `fleet` itself."""
    return divide_counts(drop_rows_in_intervals(fleet))


def divide_counts(fleet: Fleet, max_unit_count: int = MAX_DIVIDED_UNIT_COUNT) -> Fleet:
    """Divide each counted machine into copies that share its count, so that a split can separate them.

    Up to `max_unit_count` in all, every copy has the count 1. Beyond that, copies keep larger counts: first those of
    the censored machines, as the failed ones carry the information. The copies of "A" are "A", "A #2" and so on.
    """
    if fleet.counts is None:
        return fleet
    _, first_units, machine_index = np.unique(fleet.machines, return_index=True, return_inverse=True)
    machine_counts = fleet.counts[first_units]
    has_failure = np.bincount(machine_index, fleet.failed) > 0
    budget = min(max_unit_count, _MAX_DIVIDED_ROW_COUNT * len(fleet) / len(fleet.age))
    failure_budget = max(budget / 2, budget - machine_counts[~has_failure].sum())
    copy_counts = np.empty(len(first_units), np.int64)
    copy_counts[has_failure] = _count_copies(machine_counts[has_failure], failure_budget)
    censored_budget = max(budget / 2, budget - copy_counts[has_failure].sum())
    copy_counts[~has_failure] = _count_copies(machine_counts[~has_failure], censored_budget)

    unit_copy_counts = copy_counts[machine_index]
    units = np.repeat(np.arange(len(fleet)), unit_copy_counts)
    copy_index = np.arange(len(units)) - np.searchsorted(units, units)
    quotient, remainder = np.divmod(fleet.counts[units], unit_copy_counts[units])
    suffixes = np.where(copy_index > 0, np.char.mod(" #%d", copy_index + 1), "")
    copies = fleet.take_units(units)
    return replace(
        copies,
        names=np.char.add(copies.names, suffixes),
        machine_names=None if copies.machine_names is None else np.char.add(copies.machine_names, suffixes),
        counts=quotient + (copy_index < remainder),
    )


def drop_rows_in_intervals(fleet: Fleet) -> Fleet:
    """Drop the rows after the last age at which a failed unit was known to work, as they can follow its failure."""
    is_known_working = fleet.age <= fleet.last_working_age[fleet.unit_index]
    row_mask = is_known_working | ~fleet.is_interval_censored[fleet.unit_index] | (fleet.row_in_unit == 0)
    if row_mask.all():
        return fleet
    shortened = fleet.select_rows(row_mask)
    for name in fleet.static_covariates:  # a value that only a dropped row has must not go missing for failures alone
        is_missing = np.isnan(shortened.get_static_covariate(name))
        column = fleet.columns.index(name)
        shortened.readings[shortened.last_row[is_missing], column] = fleet.get_static_covariate(name)[is_missing]
    return shortened


def impute_failure_ages(fleet: Fleet, seed: int = 0) -> Fleet:
    """Replace each censoring interval by an age drawn within it, from a Weibull regression of `fleet`.

    The result has the rows of `drop_rows_in_intervals`, and the intervals as `failure_bounds`.
    """
    if not fleet.is_interval_censored.any():
        return fleet
    fleet = drop_rows_in_intervals(fleet)
    ages = WeibullRegression.fit(fleet, use_covariates=True).draw_failure_ages(fleet, np.random.default_rng(seed))
    return replace(
        fleet, end_age=ages, interval_start=ages, failure_bounds=np.c_[fleet.last_working_age, fleet.end_age]
    )


def _count_copies(counts: IntArray, budget: float) -> IntArray:
    """Return the number of copies of each of `counts`, for copies of equal size and about `budget` in all."""
    copy_size = max(np.ceil(counts.sum() / budget), 1)
    return np.ceil(counts / copy_size).astype(np.int64)
