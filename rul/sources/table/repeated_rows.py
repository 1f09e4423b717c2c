"""Statistics of rows that share a machine and a time: repeated measurements, or series that must not be averaged.

A group is the set of rows at one machine and time. Groups are in order of machine and time.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtri

from rul.core.array_types import BoolArray, FloatArray, IntArray

_MIN_GROUP_COUNT = 5  # groups of a machine whose rows must differ, to show a pattern
_MIN_VARIANCE_RATIO = 4  # within groups over between successive groups; repeated measurements give about 1
_SIGNIFICANCE_LEVEL = 1e-6  # small, since every column of every machine is tested
_MIN_SWEEP_RATIO = 50  # range of a group over the step of its maximum; Gaussian noise gives 20 with 1,000 repeats


class ColumnConflict(NamedTuple):
    """Where the repeated rows of one column disagree."""

    has_differences: BoolArray  # (groups,)
    mixed_machines: IntArray  # indices of the machines whose groups hold several series


def average_groups(
    values: FloatArray, group_starts: IntArray, machine_index: IntArray, has_differences: BoolArray
) -> tuple[FloatArray, IntArray]:
    """Average each group, and test each machine for several series.

    Repeated measurements scatter about as much as their mean does from one time to the next. Several series stay
    further apart, which an F-test of the two variances detects.

    Args:
        values: (rows,) with NaN where missing.
        group_starts: (groups,) the index of each group's first row.
        machine_index: (groups,) the machine of each group.
        has_differences: (groups,) whether a group's values differ.

    Returns:
        The mean of each group, and the indices of the machines that hold several series.
    """
    counts = np.add.reduceat(~np.isnan(values), group_starts).clip(min=1)
    means = np.add.reduceat(np.nan_to_num(values), group_starts) / counts
    deviations = values - np.repeat(means, np.diff(group_starts, append=len(values)))
    within_variance = np.add.reduceat(np.nan_to_num(deviations) ** 2, group_starts) / (counts - 1).clip(min=1)
    groups = _find_successive_groups(has_differences, machine_index)
    between_variance = (means[groups] - means[groups - 1]) ** 2 / (1 / counts[groups] + 1 / counts[groups - 1])
    pair_count = np.bincount(machine_index[groups])
    within_sum = np.bincount(machine_index[groups], within_variance[groups])
    between_sum = np.bincount(machine_index[groups], between_variance)
    degrees_of_freedom = pair_count.clip(min=_MIN_GROUP_COUNT)
    # Successive differences overlap, which leaves them two thirds of the degrees of freedom.
    critical_ratio = fdtri(degrees_of_freedom, degrees_of_freedom * 2 / 3, 1 - _SIGNIFICANCE_LEVEL)
    is_mixed = within_sum > np.maximum(critical_ratio, _MIN_VARIANCE_RATIO) * between_sum
    return means, np.flatnonzero(is_mixed & (pair_count >= _MIN_GROUP_COUNT))


def select_last_values(values: FloatArray, group_starts: IntArray) -> FloatArray:
    """Return the last value that is not NaN in each group. `group_starts` has each group's first index."""
    last_indices = np.maximum.reduceat(np.where(np.isnan(values), -1, np.arange(len(values))), group_starts)
    return values[np.maximum(last_indices, group_starts)]


def find_sweeping_machines(minima: FloatArray, maxima: FloatArray, machine_index: IntArray) -> IntArray:
    """Return the machines whose groups sweep between bounds that hardly move, as within a charge cycle.

    Unlike the mean, the `minima` and `maxima` of the groups do not depend on where the sweep was sampled.
    """
    ranges = maxima - minima
    groups = _find_successive_groups(ranges > 0, machine_index)
    machines = machine_index[groups]
    minimum_steps = np.bincount(machines, abs(minima[groups] - minima[groups - 1]))
    maximum_steps = np.bincount(machines, abs(maxima[groups] - maxima[groups - 1]))
    is_sweep = np.bincount(machines, ranges[groups]) > _MIN_SWEEP_RATIO * np.minimum(minimum_steps, maximum_steps)
    return np.flatnonzero(is_sweep & (np.bincount(machines) >= _MIN_GROUP_COUNT))


def find_overlapping_machines(machine_index: IntArray, has_differences: BoolArray) -> IntArray:
    """Return the machines whose groups differ in one interval and nowhere else, as where two lives share their ages."""
    starts_interval = has_differences & ~np.r_[False, has_differences[:-1] & (np.diff(machine_index) == 0)]
    interval_count = np.bincount(machine_index, starts_interval)
    differing_count = np.bincount(machine_index, has_differences)
    agreeing_count = np.bincount(machine_index) - differing_count
    return np.flatnonzero((interval_count == 1) & (np.minimum(differing_count, agreeing_count) >= _MIN_GROUP_COUNT))


def _find_successive_groups(mask: BoolArray, machine_index: IntArray) -> IntArray:
    """Return the groups in `mask` whose predecessor in the same machine is in `mask` too."""
    return np.flatnonzero(mask[1:] & mask[:-1] & (np.diff(machine_index) == 0)) + 1
