"""Fixed adjustments of the prediction intervals of bearing lives, for which failures are too few to calibrate on."""

import numpy as np

from rul.core.array_types import FloatArray
from rul.core.prediction import MEDIAN_INDEX, QUANTILE_LEVELS, QUANTILE_Z_SCORES

# Real bearings jump and recover, which the simulated training data seldom does. These factors multiply the distance
# of each quantile from the median of log(life): more on the early side, where an error is dangerous.
_LOG_SPREAD_FACTORS = np.where(QUANTILE_Z_SCORES < 0, 2.0, 1.5)


def widen_trend_quantiles(quantiles: FloatArray) -> FloatArray:
    """Return the positive `quantiles` (rows, levels) of the pretrained trend network, widened about their median."""
    medians = quantiles[:, [MEDIAN_INDEX]]
    return medians * (quantiles / medians) ** _LOG_SPREAD_FACTORS


def inflate_regression_noise(noise: FloatArray, failure_count: int) -> FloatArray:
    """Scale the quantiles `noise` for the estimation error of a regression, which its residuals do not show."""
    return noise * np.sqrt(1 + 2 / failure_count)


def bound_by_constant_hazard(quantiles: FloatArray, failure_rate: float) -> FloatArray:
    """Bound the `quantiles` (..., levels) below the median by those of a constant hazard of `failure_rate`.

    Sample paths cannot predict damage that has not started. Half of the probability is given to such damage, at twice
    the rate, which keeps the initial hazard and leaves the median unchanged.
    """
    bounds = np.full(len(QUANTILE_LEVELS), np.inf)
    bounds[:MEDIAN_INDEX] = -np.log1p(-2 * QUANTILE_LEVELS[:MEDIAN_INDEX]) / (2 * failure_rate)
    return np.minimum(quantiles, bounds)
