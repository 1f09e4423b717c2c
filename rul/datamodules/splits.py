"""Test and validation splits, grouped by machine and stratified by failure."""

import math

import numpy as np
import pandas as pd

from rul.core.array_types import BoolArray
from rul.core.errors import InputError
from rul.core.fleet import Fleet

MIN_FAILURE_COUNT = 4  # training machines with a failure: three to fit a lifetime distribution, one to validate it
_CALIBRATION_FAILURE_COUNT = 80  # to hold out; with 40, coverage still varies by several points with the seed


def split_off_test(fleet: Fleet, test_fraction: float, seed: int) -> tuple[Fleet, Fleet]:
    """Return the training units and the test units, which belong to `test_fraction` of the machines.

    Raises:
        InputError: If too few machines have a failure.
    """
    _validate_failure_count(fleet, test_fraction)
    [is_test] = sample_holdout_masks(fleet, test_fraction, 1, seed)
    return fleet.select_units(~is_test), fleet.select_units(is_test)


def build_validation_folds(fleet: Fleet, fraction: float, member_count: int | None, seed: int) -> BoolArray:
    """Return (members, units): the `fraction` of the machines that each ensemble member holds out for calibration.

    If `member_count` is None, it is the smallest for which the members together hold out enough failures.

    Raises:
        InputError: If too few machines have a failure.
    """
    _validate_failure_count(fleet)
    if fraction == 0:
        return np.zeros((member_count or 1, len(fleet)), bool)
    failure_count = _count_failed_machines(fleet)
    failures_per_fold = max(fraction * failure_count, 1)
    required_count = math.ceil(min(_CALIBRATION_FAILURE_COUNT, failure_count) / failures_per_fold - 1e-9)
    return sample_holdout_masks(fleet, fraction, member_count or required_count, seed)


def sample_holdout_masks(fleet: Fleet, fraction: float, fold_count: int, seed: int) -> BoolArray:
    """Return (`fold_count`, units): consecutive slices of the shuffled machines, each with at least one failure."""
    rng = np.random.default_rng(seed)
    machine_indices, _ = pd.factorize(fleet.machines)  # in order of appearance, so the names do not affect the split
    has_failure = np.bincount(machine_indices, fleet.failed) > 0
    machine_masks = np.zeros((fold_count, len(has_failure)), bool)
    for stratum, min_size in ((np.flatnonzero(has_failure), 1), (np.flatnonzero(~has_failure), 0)):
        shuffled_machines = rng.permutation(stratum)
        fold_size = min(max(fraction * len(stratum), min_size), len(stratum) - min_size)
        for fold_index in range(fold_count):
            indices = np.arange(int(fold_index * fold_size + 0.5), int((fold_index + 1) * fold_size + 0.5))
            machine_masks[fold_index, shuffled_machines.take(indices, mode="wrap")] = True
    return machine_masks[:, machine_indices]


def _count_failed_machines(fleet: Fleet) -> int:
    return len(set(fleet.machines[fleet.failed]))


def _validate_failure_count(fleet: Fleet, test_fraction: float = 0) -> None:
    failure_count = _count_failed_machines(fleet)
    machine_count = len(set(fleet.machines))
    min_count = MIN_FAILURE_COUNT + 1 if test_fraction else MIN_FAILURE_COUNT
    if machine_count - failure_count >= min_count:  # that many censored machines make up for one failure
        min_count -= 1
    if failure_count >= min_count:
        return
    message = (
        f"Too few units: {failure_count} of the {machine_count} failed, and training requires at least {min_count} "
        "machines with a failure."
    )
    if test_fraction:
        message += f" With data.test=0 instead of {test_fraction:g}, it requires one fewer."
    raise InputError(f"{message} With fewer, a known Weibull shape as data.shape gives a bound of the life.")
