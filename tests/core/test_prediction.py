"""`Prediction` against the normal distribution."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from rul.core.prediction import LOWER_INDEX, MEDIAN_INDEX, QUANTILE_LEVELS, QUANTILE_Z_SCORES, UPPER_INDEX, Prediction


def build_normal_prediction(mean, sd):
    return Prediction(np.array([mean]), mean + sd * QUANTILE_Z_SCORES[None])


def test_named_indices_select_interval_bounds_and_median():
    assert QUANTILE_LEVELS[[LOWER_INDEX, MEDIAN_INDEX, UPPER_INDEX]] == pytest.approx([0.025, 0.5, 0.975])


@given(st.floats(-100, 100), st.floats(0.1, 50), st.floats(0.001, 0.999))
def test_quantile_cdf_and_sd_match_normal_distribution(mean, sd, level):
    prediction = build_normal_prediction(mean, sd)
    assert prediction.compute_quantile(level)[0] == pytest.approx(norm.ppf(level, mean, sd), abs=1e-6)
    assert prediction.compute_cdf(prediction.compute_quantile(level))[0] == pytest.approx(level, abs=0.003)
    assert prediction.sd[0] == pytest.approx(sd, rel=0.01)


def test_cdf_at_cap_excludes_capped_mass():
    assert build_normal_prediction(125.0, 10).apply_cap(125).compute_cdf(125)[0] == pytest.approx(0.5, abs=0.01)
    assert build_normal_prediction(500.0, 10).apply_cap(125).compute_cdf(125)[0] == 0


def test_from_samples_clips_infinite_samples_at_cap():
    prediction = Prediction.from_samples(np.array([[1.0, 2, np.inf, np.inf, np.inf]]), cap=10)
    assert prediction.point[0] == prediction.compute_interval()[1][0] == 10


def test_truncate_lower_tail_gives_conditional_median():
    truncated = build_normal_prediction(100.0, 10).truncate_lower_tail(np.array([0.5]))
    assert truncated.point[0] == pytest.approx(norm.ppf(0.75, 100, 10), abs=1e-4)


def test_subtract_elapsed_time_makes_capped_quantiles_unknown():
    prediction = build_normal_prediction(100.0, 10).apply_cap(110).subtract_elapsed_time(np.array([90.0]))
    assert prediction.point[0] == 10
    assert prediction.quantiles[0, LOWER_INDEX] == 0
    assert np.isnan(prediction.quantiles[0, UPPER_INDEX])
