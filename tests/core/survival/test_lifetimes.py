"""The lifetimes that a fleet implies."""

from dataclasses import replace

import numpy as np

from rul.core.fleet import Fleet
from rul.core.survival.lifetimes import Lifetimes

FLEET = Fleet(
    names=np.array(["reported", "logged", "censored"]),
    lengths=np.full(3, 3),
    end_age=np.array([20.0, 23, 20]),
    failed=np.array([True, True, False]),
    age=np.tile([0.0, 10, 20], 3),
    readings=np.zeros((9, 1)),
    columns=("sensor",),
)


def test_only_failure_reported_by_reading_is_interval_censored():
    lifetimes = Lifetimes.from_fleet(FLEET)
    assert lifetimes.interval_start.tolist() == [10, 23, 20]
    assert lifetimes.end_age.tolist() == [20, 23, 20]


def test_stated_intervals_take_precedence_over_readings():
    fleet = replace(FLEET, interval_start=np.array([20.0, 0, 20]), counts=np.array([2, 3, 40]))
    lifetimes = Lifetimes.from_fleet(fleet)
    assert lifetimes.interval_start.tolist() == [20, 0, 20]
    assert (lifetimes.failure_count, lifetimes.unit_count) == (5, 45)


def test_rows_of_lifetime_table_are_not_periodic_readings():
    fleet = FLEET.select_rows(FLEET.age > 0)
    assert fleet.is_regularly_sampled
    lifetimes = Lifetimes.from_fleet(fleet)
    assert not lifetimes.is_interval.any()
    assert lifetimes.entry_age.tolist() == [10, 10, 10]
