"""The last adjustment of a prediction for units in service: the calendar factor on their hazard."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rul.core.array_types import FloatArray
from rul.core.counts.effect import CalendarEffect
from rul.core.prediction import MEDIAN_INDEX, Prediction
from rul.core.survival.hazard_curves import HazardPrediction
from rul.core.survival.weibull import QUANTILE_CUMULATIVE_HAZARDS


def apply_calendar_effects(
    prediction: Prediction, effects: Mapping[str, CalendarEffect], parts: NDArray[np.str_], origin_delays: FloatArray
) -> Prediction:
    """Multiply the hazard of each row of `prediction` by the mean factor of its part.

    Args:
        prediction: The remaining lives (rows,).
        effects: The effect of each part that has one.
        parts: (rows,) The part of each row.
        origin_delays: (rows,) The time from each row's prediction to the origin of `effects`.
    """
    effects = {part: effect for part, effect in effects.items() if effect.changes_mean}
    if not effects:
        return prediction

    def scale_hazard(lead_times: FloatArray, cumulative_hazard: FloatArray) -> FloatArray:
        midpoints = ((lead_times[..., 1:] + lead_times[..., :-1]) / 2 - origin_delays[:, None]).clip(min=0)
        factors = np.ones(midpoints.shape)
        for part, effect in effects.items():
            factors[parts == part] = effect.compute_mean_factor(midpoints[parts == part])
        return np.c_[np.zeros(len(parts)), (np.diff(cumulative_hazard) * factors).cumsum(1)]

    if isinstance(prediction, HazardPrediction):
        hazard = scale_hazard(prediction.lead_times, prediction.cumulative_hazard)
        scaled = HazardPrediction.from_cumulative_hazard(prediction.lead_times, hazard, np.zeros(len(parts)))
        quantiles = scaled.quantiles * (prediction.quantiles > 0)  # a failure may already have occurred unnoticed
        prediction = replace(prediction, cumulative_hazard=scaled.cumulative_hazard)
    else:
        lives = np.c_[np.zeros(len(parts)), prediction.quantiles]
        hazard = scale_hazard(lives, np.r_[0, QUANTILE_CUMULATIVE_HAZARDS])
        rows = [np.interp(QUANTILE_CUMULATIVE_HAZARDS, *curve) for curve in zip(hazard, lives, strict=True)]
        quantiles = np.array(rows, prediction.quantiles.dtype)
    point = prediction.point + (quantiles - prediction.quantiles)[:, MEDIAN_INDEX]
    return replace(prediction, point=point.clip(0, prediction.cap), quantiles=quantiles)
