"""The cache of crossing detectors."""

import weakref

import numpy as np

from rul.sources.table.events.threshold_crossings import get_crossing_detector


def test_detector_is_shared_only_for_same_fleet_and_threshold(pumps, load_table):
    fleet = load_table(pumps).fleet
    detector = get_crossing_detector(fleet, "oil temp", 68)
    assert get_crossing_detector(fleet, "oil temp", 68) is detector
    np.testing.assert_allclose(get_crossing_detector(fleet, "oil temp", 70).margin, detector.margin + 2)
    np.testing.assert_allclose(get_crossing_detector(fleet, "oil temp", 68, "falling").margin, -detector.margin)
    assert len(get_crossing_detector(fleet.select_units([0]), "oil temp", 68).margin) == fleet.lengths[0]


def test_detector_is_released_with_its_fleet(pumps, load_table):
    fleet = load_table(pumps).fleet
    detector_reference = weakref.ref(get_crossing_detector(fleet, "oil temp", 68))
    assert detector_reference() is not None
    del fleet
    assert detector_reference() is None
