"""Tests of the pooling of the regression with the trend prior."""

import numpy as np
import pytest

from rul.core.prediction import MEDIAN_INDEX, QUANTILE_Z_SCORES
from rul.predictors.bearing.trend_prior import pool_quantiles


def build_log_normal_quantiles(log_mean):
    return np.exp(log_mean + 0.8 * QUANTILE_Z_SCORES)[None]


def test_pooling_log_normals_averages_log_means_and_keeps_lower_quantiles():
    fitted = build_log_normal_quantiles(4)
    [pooled] = pool_quantiles(fitted, build_log_normal_quantiles(6), 0.25, 0.5)
    upper_levels = slice(MEDIAN_INDEX, MEDIAN_INDEX + 8)
    assert pooled[upper_levels] == pytest.approx(build_log_normal_quantiles(4.5)[0, upper_levels], rel=0.05)
    np.testing.assert_array_equal(pooled[:MEDIAN_INDEX], fitted[0, :MEDIAN_INDEX])


def test_row_without_prior_is_unchanged():
    fitted = build_log_normal_quantiles(4).repeat(2, axis=0)
    prior = build_log_normal_quantiles(6) * [[1], [np.nan]]
    np.testing.assert_array_equal(pool_quantiles(fitted, prior, 0.25, 0.5)[1], fitted[1])
