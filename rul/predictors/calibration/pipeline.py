"""From the raw output of a life model to its final distribution.

A predictor returns the result of these steps unchanged, and the held-out coverage and the verdict are computed from
that result. Each kind of model passes through the steps that apply to it, in this order:

| step | applies to | change |
|---|---|---|
| 1 | networks, extra trees | fitted shift and scale of the log life |
| 2 | networks | an unconfirmed outlier shortens the lower quantiles |
| 3 | networks, first passage | the time since the last informative reading is subtracted |
| 4 | networks | unavailable sensors or an unseen regime move it towards the age-only Weibull |
| 5 | networks | an age beyond the training domain lengthens the upper quantiles |
| 6 | networks | lives are limited to the range from 0 to the cap |
| 7 | networks | an unknown age is marginalized |
| 8 | networks | under heavy censoring, the age-only hazard continues the curve |
| 9 | stacks | the candidates' survival functions are averaged with fitted weights |
| 10 | stacks | a lower bound of less than one time step becomes 0 |
| 11 | trained models | if the ages were stretched by an unusual degradation rate, the life is divided by it |

The pretrained first-passage network has no step 1. In its place, `limit_passage_time_ratios` bounds the extrapolation.
For dated units in service, `calendar_effect.py` then scales the hazard. The backtest checks that result.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.fleet import Fleet
from rul.core.prediction import LOWER_INDEX, MEDIAN_INDEX, Prediction
from rul.core.survival.follow_up import FollowUpSummary
from rul.core.survival.hazard_curves import HazardPrediction, interpolate_cumulative_hazard, splice_cumulative_hazards
from rul.core.survival.weibull import QUANTILE_CUMULATIVE_HAZARDS, WeibullDistribution
from rul.core.survival.weibull_regression import WeibullRegression
from rul.predictors.calibration import adjustments
from rul.predictors.calibration.location_scale import (
    LOG_LIFE_OFFSET,
    LocationScaleCalibrator,
    LogLifeEstimate,
    from_log_life,
)
from rul.predictors.validation.sensor_validation import ValidatedReadings

WINDOW_NETWORK_ALEATORIC_STD = 0.12  # of the log life, as on FD001: the start of step 1 for networks that give no scale
EXTRA_TREES_SMALL_SAMPLE_FACTOR = 0.5  # one fold's trees err more than all folds', which already widens the interval
PRETRAINED_LOG_HAZARD_STD = 0.7  # assumed: a fleet's hazard may be twice or half that of simulated units

_MAX_LOWER_BOUND_RATIO = 2  # to the follow-up, if the median is unknown: unlike simulated units, real ones do end
_EXTRAPOLATION_EPISTEMIC_STD = 0.2  # of the extra trees' log life, if all of it lies beyond the oldest training unit
_MAX_NETWORK_LEAD_FRACTION = 1 / 3  # of the time scale, for which a heavily censored network's hazard is used

# Takes readings (rows, columns) and row indices. Returns the estimate at each row's latest step, and that step's age.
LogLifeEstimator = Callable[[Tensor, Tensor], tuple[LogLifeEstimate, Tensor]]


class NetworkQuantiles(NamedTuple):
    """The result of steps 1 to 6, in the data's unit of time."""

    estimated_life: Tensor  # (rows,) the networks' point estimate, moved with the median by steps 2 to 5
    quantiles: Tensor  # (rows, levels)
    model_sd: Tensor  # (rows,)


@dataclass(frozen=True)
class NetworkUncertainty:
    """Steps 1 to 8 for an ensemble of networks. Ages and times are in the data's unit of time."""

    calibrator: LocationScaleCalibrator
    time_scale: float  # of the networks
    cap: float | None
    max_supported_age: float
    follow_up: FollowUpSummary
    weibull: WeibullDistribution  # the point estimate, which an ONNX graph can hold
    age_only_baseline: WeibullRegression
    lead_times: FloatArray

    @property
    def has_weibull_tail(self) -> bool:
        return self.follow_up.is_heavily_censored and not self.cap

    def compute_quantiles(
        self, estimator: LogLifeEstimator, validated: ValidatedReadings, age: Tensor, rows: Tensor
    ) -> NetworkQuantiles:
        """Apply steps 1 to 6 at `rows`, where `age` and `validated` cover all rows. The ONNX exporter traces this."""
        time_scale = self.time_scale
        is_tracing = torch.jit.is_tracing()  # a graph needs every branch
        informative_rows = validated.informative_row[rows]
        estimate, step_age = estimator(validated.readings, informative_rows)
        time_since_step = ((age[informative_rows] - step_age) / time_scale).float()
        calibrated = self.calibrator(estimate) - time_since_step[:, None]

        quantiles = calibrated
        has_outlier = validated.has_unconfirmed_outlier[rows]
        if is_tracing or has_outlier.any():
            outlier_estimate, _ = estimator(validated.readings_with_outliers, informative_rows)
            with_outlier = self.calibrator(outlier_estimate) - time_since_step[:, None]
            adjusted = adjustments.adjust_for_outlier(quantiles, with_outlier)
            quantiles = torch.where(has_outlier[:, None], adjusted, quantiles)

        time_without_data = ((age[rows] - age[informative_rows]) / time_scale).float()
        model_weight = validated.model_weight[rows]
        if is_tracing or time_without_data.any() or (model_weight < 1).any():
            quantiles = adjustments.adjust_for_stale_data(quantiles, time_without_data)
            baseline = self.weibull.compute_remaining_life(age[rows], torch.from_numpy(QUANTILE_CUMULATIVE_HAZARDS))
            quantiles = adjustments.pool_with_baseline(quantiles, (baseline / time_scale).float(), model_weight.float())

        quantiles = adjustments.adjust_for_age_extrapolation(quantiles, (age[rows] / self.max_supported_age).float())
        estimated_life = from_log_life(estimate.location) - time_since_step + (quantiles - calibrated)[:, MEDIAN_INDEX]
        return NetworkQuantiles(
            estimated_life=estimated_life * time_scale,
            quantiles=(quantiles * time_scale).clamp(0, self.cap),
            model_sd=estimate.epistemic_std * estimate.location.exp() * time_scale,
        )

    def predict(self, predict_at_known_age: Callable[[Fleet], Prediction], fleet: Fleet, rows: IntArray) -> Prediction:
        """Apply steps 7 and 8 at `rows` of `fleet`, whose units' ages are either all known or all unknown.

        `predict_at_known_age` gives the result of `compute_quantiles` at those rows, for a fleet with any ages.
        """
        if fleet.is_age_unknown.any():
            prediction = adjustments.marginalize_entry_age(
                lambda entry_age: predict_at_known_age(fleet.shift_ages(entry_age)), fleet.age[rows], self.weibull
            )
        else:
            prediction = predict_at_known_age(fleet)
        if self.has_weibull_tail:
            return self._add_weibull_tail(prediction, fleet, rows)
        assert prediction.model_sd is not None
        return replace(prediction, model_sd=np.minimum(prediction.model_sd, prediction.sd).astype(np.float32))

    def _add_weibull_tail(self, prediction: Prediction, fleet: Fleet, rows: IntArray) -> HazardPrediction:
        follow_up = self.follow_up
        cumulative_hazard = splice_cumulative_hazards(
            interpolate_cumulative_hazard(prediction, self.lead_times),
            self.age_only_baseline.compute_cumulative_hazard_curve(fleet, rows, self.lead_times),
            self.lead_times,
            np.minimum(follow_up.max_age - fleet.age[rows], follow_up.time_scale * _MAX_NETWORK_LEAD_FRACTION),
        )
        log_hazard_std = self.age_only_baseline.compute_log_hazard_std(fleet, rows, follow_up.time_scale)
        return HazardPrediction.from_cumulative_hazard(self.lead_times, cumulative_hazard, log_hazard_std)


def summarize_tree_outputs(
    log_lives: FloatArray, time_to_max_age: FloatArray, entry_age: FloatArray, baseline_fraction: FloatArray
) -> LogLifeEstimate:
    """Return the input of step 1 from the extra trees' `log_lives` (folds, trees, rows).

    The other arguments have shape (rows,), and times are in multiples of the time scale.
    """
    location = log_lives.mean((0, 1))
    # Errors grow with the disagreement between trees, but less than in proportion.
    aleatoric_std = np.sqrt(0.1 * (log_lives.std(1).mean(0) + 0.01))
    extrapolated_fraction = (1 - (time_to_max_age + LOG_LIFE_OFFSET) / np.exp(location)).clip(0, 1)
    fields = location, aleatoric_std, _EXTRAPOLATION_EPISTEMIC_STD * extrapolated_fraction, entry_age, baseline_fraction
    return LogLifeEstimate(*(torch.tensor(values).float() for values in fields))


def calibrate_tree_estimate(
    calibrator: LocationScaleCalibrator, estimate: LogLifeEstimate, fold_std: FloatArray, time_scale: float
) -> Prediction:
    """Apply step 1 to the extra trees' `estimate`, and convert it to the data's unit of time.

    `fold_std` (rows,), between the folds' log lives, enters only `model_sd`: the held-out errors already include it.
    """
    quantiles = (calibrator(estimate) * time_scale).clamp(min=0).numpy()
    model_sd = np.hypot(estimate.epistemic_std.numpy(), fold_std) * estimate.location.exp().numpy() * time_scale
    return Prediction(quantiles[:, MEDIAN_INDEX], quantiles, model_sd=model_sd)


class HazardCurves(NamedTuple):
    """One candidate's prediction on the lead times of a stack."""

    cumulative_hazard: FloatArray  # (rows, lead times)
    log_hazard_std: FloatArray  # (rows,), epistemic

    @classmethod
    def from_quantiles(cls, prediction: Prediction, lead_times: FloatArray) -> "HazardCurves":
        assert prediction.model_sd is not None
        epistemic_fraction = (prediction.model_sd / prediction.sd.clip(min=1e-9)).clip(max=1)
        return cls(interpolate_cumulative_hazard(prediction, lead_times), epistemic_fraction)


def stack_candidates(
    weighted_curves: Iterable[tuple[FloatArray, HazardCurves]], lead_times: FloatArray, time_resolution: float
) -> HazardPrediction:
    """Apply steps 9 and 10.

    Args:
        weighted_curves: For each candidate, its weights (rows,) and its curves. The weights of a row sum to 1.
        lead_times: Of the curves.
        time_resolution: The time within which a failure may already have occurred unnoticed, or 0.
    """
    survival = log_hazard_std = np.zeros(())
    for weights, curves in weighted_curves:
        survival = survival + weights[:, None] * np.exp(-curves.cumulative_hazard)
        log_hazard_std = log_hazard_std + weights * curves.log_hazard_std
    prediction = HazardPrediction.from_cumulative_hazard(lead_times, -np.log(survival.clip(min=1e-30)), log_hazard_std)
    lower_quantiles = prediction.quantiles[:, : LOWER_INDEX + 1]
    lower_quantiles[lower_quantiles < time_resolution] = 0
    return prediction


def restore_exact_quantiles(stacked: HazardPrediction, mask: BoolArray, exact: Prediction) -> None:
    """At the rows in `mask`, where one candidate has all the weight, replace `stacked` with its `exact` quantiles.

    This removes the error of interpolating them to lead times and back.
    """
    stacked.point[mask] = exact.point
    stacked.quantiles[mask] = exact.quantiles


def limit_passage_time_ratios(ratios: FloatArray, max_ratio: float) -> FloatArray:
    """Bound quantiles (..., levels) of first-passage time / follow-up. Those above `max_ratio` become NaN."""
    is_median_unknown = ratios[..., MEDIAN_INDEX, None] > max_ratio
    max_lower_bound = np.where(is_median_unknown, _MAX_LOWER_BOUND_RATIO, max_ratio)
    ratios = ratios.copy()
    ratios[..., : LOWER_INDEX + 1] = np.minimum(ratios[..., : LOWER_INDEX + 1], max_lower_bound)
    return np.where(ratios > max_ratio, np.nan, ratios)


def convert_passage_times_to_life(passage_times: FloatArray, time_since_reading: FloatArray) -> Prediction:
    """Apply step 3 to quantiles (rows, levels) of the time from the latest reading to the threshold."""
    quantiles = (passage_times - time_since_reading[:, None]).clip(min=0).astype(np.float32)
    return Prediction(quantiles[:, MEDIAN_INDEX], quantiles)
