"""Counts and censoring intervals through the methods of `Fleet`."""

from dataclasses import replace

import numpy as np
import pytest

from rul.core.fleet import Dataset, Fleet


@pytest.fixture
def inspected_fleet():
    """Inspections every 12 months: "a" is found failed at 24, and "b" still works at 36."""
    age = np.array([0.0, 12, 24, 0, 12, 24, 36])
    return Fleet(
        names=np.array(["a", "b"]),
        lengths=np.array([3, 4]),
        end_age=np.array([24.0, 36]),
        failed=np.array([True, False]),
        age=age,
        readings=np.empty((len(age), 0)),
        columns=(),
        counts=np.array([2, 50]),
        interval_start=np.array([12.0, 36]),
    )


def test_shift_ages_moves_the_intervals(inspected_fleet):
    shifted = inspected_fleet.shift_ages(np.array([5.0, 1]))
    assert shifted.interval_start.tolist() == [17, 37]
    assert shifted.is_interval_censored.tolist() == [True, False]


def test_censor_at_ends_every_unit_at_its_last_inspection_whatever_its_outcome(inspected_fleet):
    censored = inspected_fleet.censor_at(np.full(2, 20.0))
    assert censored.end_age.tolist() == censored.interval_start.tolist() == [12, 12]
    assert not censored.failed.any()


def test_censor_at_keeps_the_interval_of_a_failure_that_was_found(inspected_fleet):
    censored = inspected_fleet.censor_at(np.full(2, 30.0))
    assert (censored.interval_start.tolist(), censored.end_age.tolist()) == ([12, 24], [24, 24])
    assert censored.counts.tolist() == [2, 50]


def test_split_lives_gives_the_interval_to_the_latest_life(inspected_fleet):
    lives = inspected_fleet.split_lives(np.arange(7) == 1)
    assert (lives.interval_start.tolist(), lives.end_age.tolist()) == ([0, 0, 36], [0, 12, 36])
    assert lives.counts.tolist() == [2, 2, 50]


def test_concatenate_fills_the_fields_that_a_fleet_lacks(inspected_fleet):
    joined = Fleet.concatenate([replace(inspected_fleet, counts=None, interval_start=None), inspected_fleet])
    assert joined.counts.tolist() == [1, 1, 2, 50]
    assert joined.interval_start.tolist() == [24, 36, 12, 36]


@pytest.mark.parametrize("name", ["counts", "interval_start"])
def test_fingerprint_depends_on_the_field(inspected_fleet, name):
    changed = replace(inspected_fleet, **{name: getattr(inspected_fleet, name) - 1})
    assert Dataset("a", changed).fingerprint != Dataset("a", inspected_fleet).fingerprint
