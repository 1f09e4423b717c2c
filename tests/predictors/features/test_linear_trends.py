"""Lines fitted to the recent part of each unit's history."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rul.core.fleet import Fleet
from rul.predictors.features.linear_trends import LinearTrends


@given(st.floats(-5, 5), st.integers(0, 99))
def test_straight_line_is_recovered_from_irregular_times(slope, seed):
    age = np.random.default_rng(seed).uniform(0.1, 3, (2, 20)).cumsum(1).ravel()
    readings = (7 + slope * age)[:, None]
    fleet = Fleet(np.array(["a", "b"]), np.array([20, 20]), age[[19, 39]], np.ones(2, bool), age, readings, ("x",))
    rows = np.flatnonzero(fleet.row_in_unit > 0)
    levels, slopes = LinearTrends(fleet, np.array([7.0]), np.array([np.inf])).fit_lines(rows, [0.05, 1])
    np.testing.assert_allclose(slopes, slope, atol=1e-6)
    np.testing.assert_allclose(levels - readings[rows], 0, atol=1e-6)
