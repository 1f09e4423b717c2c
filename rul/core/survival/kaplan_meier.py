"""Kaplan-Meier estimates of the failure and censoring distributions, and the weights that correct for censoring."""

import numpy as np

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.fleet import Fleet

_TIE_TOLERANCE = 1e-12  # relative: times that differ only by floating-point rounding are tied
_MIN_SURVIVAL_FACTOR = 1e-12  # replaces zero, where every unit at risk is censored at once


def estimate_kaplan_meier(
    entry: FloatArray, end: FloatArray, has_event: BoolArray, times: FloatArray, counts: IntArray | None = None
) -> FloatArray:
    """Return the Kaplan-Meier estimate of P(event time >= t) at each t in `times`.

    Each unit is at risk from `entry` to `end`, and is censored there unless `has_event`. It stands for `counts`
    identical units, by default 1.
    """
    event_times, hazards = _estimate_discrete_hazards(entry, end, has_event & (end > entry), counts)
    return np.r_[1, np.cumprod(1 - hazards)][np.searchsorted(event_times, times)]


def compute_log_censoring_survival(
    entry: FloatArray, end: FloatArray, failed: BoolArray, times: FloatArray, counts: IntArray | None = None
) -> FloatArray:
    """Return the Kaplan-Meier estimate of log P(censoring time >= t) at each t in `times`.

    `entry` and `end` bound each unit's record, on the clock of `times`; `failed` is false where `end` is censored.
    A unit that fails at t could not have been observed to be censored at t, so tied failures leave the risk set
    before the censorings. The result is finite, so that differences remain valid after the risk set has been empty.
    Each unit stands for `counts` identical units, by default 1.
    """
    tolerance = _TIE_TOLERANCE * np.abs(end).max(initial=0)
    exit_time = np.maximum(end - tolerance * failed, entry)
    censoring_times, hazards = _estimate_discrete_hazards(entry, exit_time, ~failed & (end > entry), counts)
    log_factors = np.log((1 - hazards).clip(min=_MIN_SURVIVAL_FACTOR))
    return np.r_[0, log_factors.cumsum()][np.searchsorted(censoring_times, times)]


def compute_censoring_weights(fleet: Fleet, cap: float | None = None) -> FloatArray:
    """Return the inverse probability of censoring weight (rows,) of each row of `fleet`.

    Long lives are censored most often, so an unweighted metric of the failed units would favor short predictions.
    The weight is 0 where the remaining life, clipped at `cap`, is unknown. It is 1 if no unit is censored.
    The counts of the units enter the censoring distribution, but are no factor of the weight.
    """
    horizon = np.inf if cap is None else cap
    is_uncensored = fleet.failed[fleet.unit_index] | (fleet.remaining_life >= horizon)
    outcome_age = np.minimum(fleet.end_age[fleet.unit_index], fleet.age + horizon)
    entry = np.full(len(fleet), -np.inf)
    at_row, at_outcome = compute_log_censoring_survival(
        entry, fleet.end_age, fleet.failed, np.array([fleet.age, outcome_age]), fleet.counts
    )
    return np.exp(at_row - at_outcome) * is_uncensored


def _estimate_discrete_hazards(
    entry: FloatArray, end: FloatArray, has_event: BoolArray, counts: IntArray | None
) -> tuple[FloatArray, FloatArray]:
    """Return the distinct event times, and the fraction of the units at risk that has its event at each."""
    weights = np.ones(len(end)) if counts is None else counts
    event_times, event_index = np.unique(end[has_event], return_inverse=True)

    def count_earlier(times: FloatArray) -> FloatArray:
        next_event = np.searchsorted(event_times, times, "right")
        return np.bincount(next_event, weights, len(event_times) + 1).cumsum()[:-1]

    at_risk = count_earlier(entry) - count_earlier(np.maximum(end, entry))
    return event_times, np.bincount(event_index, weights[has_event]) / at_risk
