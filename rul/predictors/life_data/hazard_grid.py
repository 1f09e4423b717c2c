"""The predictive cumulative hazard of a life distribution on a grid of lead times, for many rows at once."""

from collections.abc import Mapping, Sequence

import numpy as np

from rul.core.array_types import FloatArray
from rul.core.survival.follow_up import FollowUpSummary
from rul.core.survival.life_data.distribution import LifeDistribution

# The linear interpolation of a Weibull cumulative hazard then errs by at most 0.1% at shape 2, and 1% at shape 5.
_LEAD_TIMES_PER_OCTAVE = 12
_MIN_LEAD_TIME_FRACTION = 1e-4  # of the time scale
_GRID_END_FACTOR = 4  # of the longest reported life, so that a quantile at the grid's end is never reported
_AGE_KNOTS_PER_LOG_AGE = 40
_MIN_HAZARD = 1e-30


def build_distribution_lead_times(follow_up: FollowUpSummary, extra_times: Sequence[float]) -> FloatArray:
    """Return sorted lead times: 0, a geometric grid that covers every life that is reported, and `extra_times`."""
    start = _MIN_LEAD_TIME_FRACTION * follow_up.time_scale
    end = _GRID_END_FACTOR * follow_up.max_extrapolation
    return np.unique(
        np.r_[0, np.geomspace(start, end, int(_LEAD_TIMES_PER_OCTAVE * np.log2(end / start))), extra_times]
    )


def interpolate_predictive_hazard(
    distribution: LifeDistribution, age: FloatArray, lead_times: FloatArray, covariates: Mapping[str, FloatArray]
) -> FloatArray:
    """Approximate `distribution.compute_predictive_hazard`, whose integral over the parameters is costly.

    It is evaluated at knots of a fixed grid of ages, which rows share, and interpolated on log-log axes.
    """
    linear_range = lead_times[lead_times > 0][0]  # the grid is uniform below this age, and geometric above
    position = _AGE_KNOTS_PER_LOG_AGE * np.arcsinh(age.clip(min=0) / linear_range)
    keys = np.column_stack(
        [np.r_[np.floor(position), np.ceil(position)], *(np.tile(x, 2) for x in covariates.values())]
    )
    knots, knot_indices = np.unique(keys, axis=0, return_inverse=True)
    hazard = distribution.compute_predictive_hazard(
        linear_range * np.sinh(knots[:, 0] / _AGE_KNOTS_PER_LOG_AGE),
        lead_times,
        dict(zip(covariates, knots[:, 1:].T, strict=True)),
    )
    log_hazard = np.log(hazard.clip(min=_MIN_HAZARD)).astype(np.float32)
    log_below, log_above = log_hazard[knot_indices.reshape(2, -1)]
    weight = (position % 1).astype(np.float32)[:, None]
    return np.exp(log_below + weight * (log_above - log_below)) * (lead_times > 0)
