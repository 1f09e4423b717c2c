import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rul.core.fleet import Fleet
from rul.core.prediction import LOWER_INDEX, QUANTILE_LEVELS, UPPER_INDEX, Prediction
from rul.core.survival.hazard_curves import HazardPrediction
from rul.predictors.calibration.time_scaling import resample_readings, scale_ages, unscale_lives


def build_fleet(values):
    age = np.arange(len(values), dtype=float)
    return Fleet(np.array(["A"]), np.array([len(age)]), age[-1:], np.array([False]), age, np.c_[values], ("wear",))


def resample_wear(values, factor, is_faulty=False):
    fleet = scale_ages(build_fleet(np.array(values, float)), factor)
    return resample_readings(fleet, np.arange(len(values)), 1, np.reshape(is_faulty, (-1, 1)), ["wear"])


def test_skipped_steps_are_interpolated():
    fleet, rows = resample_wear([0, 3, 9], 3)
    np.testing.assert_allclose(fleet.age, range(7))
    np.testing.assert_allclose(fleet.get_column("wear"), [0, 1, 2, 3, 5, 7, 9])
    assert rows.tolist() == [0, 3, 6]


def test_faulty_value_is_not_copied():
    fleet, _ = resample_wear([1, 999, 2], 2, [False, True, False])
    assert fleet.get_column("wear").tolist() == [1, 1, 999, 2, 2]


@given(st.lists(st.floats(-9, 9), min_size=2, max_size=20), st.floats(1 / 8, 8))
def test_resampling_ignores_later_rows(values, factor):
    whole, rows = resample_wear(values, factor)
    truncated, _ = resample_wear(values[:-1], factor)
    np.testing.assert_array_equal(truncated.readings, whole.readings[: rows[-2] + 1])
    np.testing.assert_array_equal(truncated.age, whole.age[: rows[-2] + 1])


def test_hazard_and_quantiles_are_unscaled_alike():
    lead_times = np.linspace(0, 100, 101)
    prediction = unscale_lives(
        HazardPrediction.from_cumulative_hazard(lead_times, lead_times[None] / 10, np.ones(1)), 2
    )
    assert prediction.point[0] == pytest.approx(5 * np.log(2))
    assert prediction.compute_cdf(5)[0] == pytest.approx(1 - np.exp(-1))


def test_life_at_the_cap_has_no_upper_bound():
    quantiles = np.full((1, len(QUANTILE_LEVELS)), 120.0)
    unscaled = unscale_lives(Prediction(quantiles[:, 0], quantiles, cap=120), 3).quantiles[0]
    assert unscaled[[LOWER_INDEX, UPPER_INDEX]].tolist() == [40, 120]
