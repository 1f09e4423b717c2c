"""Grouped and stratified validation folds."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rul.core.errors import InputError
from rul.datamodules.splits import build_validation_folds, sample_holdout_masks, split_off_test


@given(st.integers(4, 30), st.integers(0, 99))
def test_folds_are_grouped_by_machine_and_stratified_by_failure(pumps, failure_count, seed):
    machines = (np.arange(30) // 2 if failure_count > 8 else np.arange(30)).astype(str)
    fleet = replace(pumps.fleet, failed=np.arange(30) < failure_count, machine_names=machines)
    holdout_masks = build_validation_folds(fleet, 0.2, None, seed)
    for mask in holdout_masks:
        assert fleet.failed[mask].any()
        assert fleet.failed[~mask].any()
        assert not set(machines[mask]) & set(machines[~mask])
    assert holdout_masks.any(0)[fleet.failed].all()


def test_five_folds_hold_out_each_unit_once(pumps):
    assert (sample_holdout_masks(pumps.fleet, 0.2, 5, seed=1).sum(0) == 1).all()


def test_test_split_requires_one_more_failure(pumps):
    fleet = pumps.fleet.select_units(np.arange(4))
    assert build_validation_folds(fleet, 0.2, None, 0).shape == (4, 4)
    with pytest.raises(InputError, match=r"4 of the 4 failed.*at least 5.*data\.test=0 instead of 0\.2"):
        split_off_test(fleet, 0.2, 0)
