"""A prior on a bearing's life: the time that `rul.trend` predicts until its RMS reaches the failure level."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr

from rul.core.array_types import FloatArray
from rul.core.fleet import Fleet
from rul.core.prediction import MEDIAN_INDEX, QUANTILE_LEVELS, QUANTILE_Z_SCORES
from rul.predictors.bearing.degradation_features import CURRENT_LEVEL_ROW_COUNT
from rul.predictors.life.first_passage import FirstPassagePredictor

# Densities are evaluated on the scale of log(1 + life / offset).
_LOG_LIFE_GRID = np.linspace(0, 10, 200)
_TAIL_WIDTH = 3.0  # beyond each outermost quantile
_UNKNOWN_QUANTILE_SPACING = 0.4  # between quantiles beyond the trend's extrapolation limit


def estimate_failure_rms(fleet: Fleet) -> float:
    """Return the geometric mean of the final RMS of the failed bearings of `fleet`."""
    return float(np.exp(np.log(_smooth_rms(fleet)[fleet.last_row[fleet.failed]]).mean()))


def predict_trend_quantiles(fleet: Fleet, failure_rms: float) -> FloatArray:
    """Return the quantiles (rows, levels) of the time until the RMS reaches `failure_rms`.

    Quantiles beyond the extrapolation limit are NaN, and so are all from the first crossing of a bearing on.
    """
    rms = _smooth_rms(fleet)
    predictor = FirstPassagePredictor(replace(fleet, readings=rms[:, None], columns=("rms",)), "rms", failure_rms)
    rows = np.arange(len(rms))
    has_crossed = predictor.crossing_detector.latest_crossing[predictor.latest_reading_indices] >= 0
    starts_above = (rms[fleet.first_row] >= failure_rms)[fleet.unit_index]
    is_undefined = predictor.is_past_threshold(rows) | has_crossed | starts_above
    return np.where(is_undefined[:, None], np.nan, predictor.predict_remaining_life(rows).quantiles)


def pool_quantiles(fitted: FloatArray, prior: FloatArray, prior_weight: float, offset: float) -> FloatArray:
    """Return the quantiles of the logarithmic pool of two distributions of a life.

    Quantiles below the median never exceed the fitted ones, because real bearings fail without warning more often
    than the simulations behind the prior.

    Args:
        fitted: Quantiles (rows, levels) of the regression.
        prior: Quantiles of the prior. A row of NaN keeps `fitted`.
        prior_weight: Exponent of the prior's density, between 0 and 1.
        offset: A short time that keeps the logarithm of a life of 0 finite.
    """
    pooled = fitted.copy()
    has_prior = np.isfinite(prior[:, 0])
    if has_prior.any():
        fitted_masses = _compute_grid_masses(fitted[has_prior], offset)
        prior_masses = _compute_grid_masses(prior[has_prior], offset)
        masses = fitted_masses ** (1 - prior_weight) * prior_masses**prior_weight
        cdf = masses.cumsum(axis=1) / masses.sum(axis=1, keepdims=True)
        pooled[has_prior] = offset * np.expm1([np.interp(QUANTILE_LEVELS, row, _LOG_LIFE_GRID) for row in cdf])
    pooled[:, :MEDIAN_INDEX] = np.minimum(pooled, fitted)[:, :MEDIAN_INDEX]
    return pooled


def _compute_grid_masses(quantiles: FloatArray, offset: float) -> FloatArray:
    """Return the probability (rows, grid) of each interval of `_LOG_LIFE_GRID`."""
    log_quantiles = np.log1p(quantiles / offset, dtype=np.float64)
    spacings = np.nan_to_num(np.diff(log_quantiles), nan=_UNKNOWN_QUANTILE_SPACING) + 1e-6
    tail = np.full(len(spacings), _TAIL_WIDTH)
    knots = np.c_[log_quantiles[:, 0] - _TAIL_WIDTH, tail, spacings, tail].cumsum(axis=1)
    z_scores = np.r_[2 * QUANTILE_Z_SCORES[0], QUANTILE_Z_SCORES, 2 * QUANTILE_Z_SCORES[-1]]
    return np.diff(ndtr([np.interp(_LOG_LIFE_GRID, row, z_scores) for row in knots]), prepend=0) + 1e-12


def _smooth_rms(fleet: Fleet) -> NDArray[np.float64]:
    rms_by_unit = pd.Series(fleet.get_column("rms")).groupby(fleet.unit_index)
    return rms_by_unit.rolling(CURRENT_LEVEL_ROW_COUNT, min_periods=1).median().to_numpy()
