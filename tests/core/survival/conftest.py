"""Fleets of simulated lifetimes."""

import numpy as np
import pytest

from rul.core.fleet import Fleet


@pytest.fixture
def build_fleet():
    """A factory of fleets with one row per unit, which is observed from `entry_age` for at most `follow_up`."""

    def build_fleet(lifetimes, follow_up=np.inf, entry_age=0.0, **covariates):
        unit_count = len(lifetimes)
        entry_age = np.broadcast_to(entry_age, unit_count).astype(float)
        fleet = Fleet(
            names=np.arange(unit_count).astype(str),
            lengths=np.ones(unit_count, int),
            end_age=np.minimum(lifetimes, entry_age + follow_up),
            failed=lifetimes <= entry_age + follow_up,
            age=entry_age,
            readings=np.reshape(list(covariates.values()), (len(covariates), unit_count)).T.astype(float),
            columns=tuple(covariates),
            static_covariates=tuple(covariates),
        )
        return fleet.select_units(lifetimes > entry_age)

    return build_fleet
