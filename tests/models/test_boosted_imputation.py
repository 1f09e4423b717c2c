"""Failure ages that are imputed after one inspection of each unit, against the simulated true ones."""

import numpy as np
import pytest

from rul.core.fleet import Fleet
from rul.core.survival.observations import impute_failure_ages
from rul.core.survival.weibull_regression import WeibullRegression
from rul.datamodules.splits import sample_holdout_masks
from rul.models.estimators.boosted_imputation import refine_failure_ages

UNIT_COUNT = 3000
GROUP = np.arange(UNIT_COUNT) % 2


def impute_and_refine(shapes):
    """Return the true lifetimes, and the fleet before and after the refinement. `shapes` has one for each group."""
    rng = np.random.default_rng(0)
    lifetimes = 60 * rng.weibull(np.take(shapes, GROUP))
    inspection_ages = rng.uniform(5, 90, UNIT_COUNT)
    fleet = Fleet(
        names=np.arange(UNIT_COUNT).astype(str),
        lengths=np.ones(UNIT_COUNT, int),
        end_age=inspection_ages,
        failed=lifetimes <= inspection_ages,
        age=np.zeros(UNIT_COUNT),
        readings=GROUP[:, None].astype(float),
        columns=("group",),
        static_covariates=("group",),
        interval_start=np.where(lifetimes <= inspection_ages, 0, inspection_ages),
    )
    imputed = impute_failure_ages(fleet)
    regression = WeibullRegression.fit(fleet, use_covariates=True)
    return lifetimes, imputed, refine_failure_ages(imputed, regression, sample_holdout_masks(fleet, 0.2, 5, 0), 0)


def test_refined_ages_follow_crossing_hazards_within_the_intervals():
    lifetimes, imputed, refined = impute_and_refine([1.1, 4])
    is_worn_out = imputed.failed & (GROUP == 1)
    true_median = np.median(lifetimes[is_worn_out])
    assert np.median(imputed.end_age[is_worn_out]) != pytest.approx(true_median, rel=0.08)
    assert np.median(refined.end_age[is_worn_out]) == pytest.approx(true_median, rel=0.08)
    start_age, end_age = refined.failure_bounds[refined.failed].T
    assert ((start_age < refined.end_age[refined.failed]) & (refined.end_age[refined.failed] <= end_age)).all()
    assert np.array_equal(refined.end_age[~refined.failed], imputed.end_age[~refined.failed])


def test_useless_covariate_leaves_the_ages_of_the_regression():
    _, imputed, refined = impute_and_refine([2, 2])
    assert np.array_equal(refined.end_age, imputed.end_age)
