"""Readings of a signal that do not measure degradation. Arguments and results have shape (readings,), with no NaN.

Each result for a reading depends only on that reading and the unit's earlier ones.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaln

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.fleet import Fleet
from rul.sources.table.events.signal_steps import (
    MIN_HISTORY_COUNT,
    NOISE_MULTIPLE,
    SignalSteps,
    compute_differences,
    count_consecutive,
    estimate_noise,
    find_latest,
    shift_rows,
    sum_cumulatively,
)

CONFIRMATION_COUNT = 3  # consecutive readings that confirm a crossing or a reset
MIN_RESET_FRACTION = 0.2  # of the margin range; smaller recoveries are part of ordinary degradation
_RECOVERY_NOISE_MULTIPLE = 3  # for medians of Gaussian noise, about four standard deviations
_STANDSTILL_FRACTION = 0.25  # of the initial level; a running machine does not read less
_STANDSTILL_STEP_MULTIPLE = 3  # of the previous step; a smaller fall to zero continues the trend
_FLATLINE_PROBABILITY = 1e-4  # that a working sensor repeats its value for so long
_MIN_REPEAT_COUNT = 3  # a shorter run can arise by chance at any resolution
_PRIOR_REPEAT_COUNT = 0.05  # small, since most sensors resolve their noise and hardly ever repeat a value
_MIN_PLATEAU_COUNT = 3  # earlier runs of equal values that show a quantized signal


class Recoveries(NamedTuple):
    """Abrupt moves away from the threshold, as after a repair."""

    is_unconfirmed: BoolArray  # the readings of a recovery before the one that confirms it
    is_reset: BoolArray  # the reading that confirms a recovery


def find_standstill(readings: Fleet, values: FloatArray, limit: float) -> BoolArray:
    """Return the runs that begin with an abrupt fall to zero or, for a signal that grows to `limit`, to near zero."""
    magnitude = abs(values)
    first_rows = np.minimum(readings.first_row[:, None] + np.arange(MIN_HISTORY_COUNT), readings.last_row[:, None])
    initial = np.where(magnitude > 0, magnitude, np.inf)[first_rows].min(1)[readings.unit_index]
    is_near_zero = (magnitude < _STANDSTILL_FRACTION * initial) & (initial < abs(limit))
    is_low = (values == 0) | (is_near_zero & (readings.row_in_unit >= MIN_HISTORY_COUNT))
    latest_running = find_latest(~is_low, readings)
    candidates = np.flatnonzero(is_low & (latest_running >= 0))
    if not candidates.size:
        return np.zeros(len(values), bool)
    running = readings.select_rows(~is_low)
    threshold = np.zeros(len(values))
    threshold[~is_low] = np.maximum(
        NOISE_MULTIPLE * estimate_noise(values[~is_low], running),
        _STANDSTILL_STEP_MULTIPLE * abs(compute_differences(values[~is_low], running)),
    )
    previous_rows = latest_running[candidates]
    is_standstill = np.zeros(len(values), bool)
    is_standstill[candidates] = abs(values[previous_rows] - values[previous_rows + 1]) > threshold[previous_rows]
    return is_standstill


def find_flatline(readings: Fleet, values: FloatArray) -> BoolArray:
    """Return the readings that repeat a value for longer than the unit's earlier readings make plausible."""
    is_repeat = _find_repeats(readings, values)
    run_length = count_consecutive(is_repeat, readings)
    if run_length.max() < _MIN_REPEAT_COUNT:
        return np.zeros(len(values), bool)
    repeat_count = sum_cumulatively(is_repeat, readings) - run_length
    change_count = readings.row_in_unit - run_length - repeat_count
    # A value that recurs later shows a coarse resolution, and so counts towards one repeat.
    is_recurrence = pd.DataFrame({"unit": readings.unit_index, "value": values}).duplicated().to_numpy() & ~is_repeat
    repeat_count += sum_cumulatively(is_recurrence, readings) / change_count.clip(min=1)
    # A coarsely quantized signal has plateaus of very uneven length, so there the longest so far sets the scale.
    is_quantized = sum_cumulatively(run_length == 1, readings) > _MIN_PLATEAU_COUNT
    longest_run = pd.Series(run_length).groupby(readings.unit_index).cummax().to_numpy()
    is_plateau = is_quantized & (run_length <= 2 * longest_run[np.arange(len(values)) - run_length])
    return _is_implausible_run(run_length, repeat_count, change_count) & (change_count > 0) & ~is_plateau


def find_constant_units(readings: Fleet, values: FloatArray) -> BoolArray:
    """Return (units,): those that never change, unless the other units repeat their values for as long."""
    repeat_count = np.add.reduceat(_find_repeats(readings, values), readings.first_row, dtype=int)
    change_count = readings.lengths - 1 - repeat_count
    is_constant = (change_count == 0) & (repeat_count >= _MIN_REPEAT_COUNT)
    has_changed = change_count > 0
    if not has_changed.any():
        return is_constant
    typical_repeats = np.full(len(readings), np.median(repeat_count[has_changed]))
    typical_changes = np.full(len(readings), np.median(change_count[has_changed]))
    return is_constant & _is_implausible_run(repeat_count, typical_repeats, typical_changes)


def find_recoveries(steps: SignalSteps) -> Recoveries:
    """Find large, abrupt steps away from the threshold that do not merely undo an abrupt step towards it."""
    recoveries = Recoveries(*np.zeros((2, len(steps.margin)), bool))
    is_candidate = np.logical_or.reduceat(steps.step > _compute_min_reset_step(steps), steps.readings.first_row)
    if is_candidate.any():  # estimating the noise is slow, and most units have no large step
        row_mask = is_candidate[steps.readings.unit_index]
        candidate_recoveries = _confirm_recoveries(steps.select_units(is_candidate))
        recoveries.is_unconfirmed[row_mask] = candidate_recoveries.is_unconfirmed
        recoveries.is_reset[row_mask] = candidate_recoveries.is_reset
    return recoveries


def find_recovered_units(steps: SignalSteps) -> BoolArray:
    """Return (units,): those that have lost much of their earlier degradation, however gradually."""
    lowest_so_far = pd.Series(steps.margin).groupby(steps.readings.unit_index).cummin().to_numpy()
    largest_rise = np.maximum.reduceat(steps.margin - lowest_so_far, steps.readings.first_row)
    is_candidate = largest_rise > MIN_RESET_FRACTION * steps.margin_range[steps.readings.last_row]
    if is_candidate.any():  # smoothing is slow, and cannot enlarge a rise
        is_candidate[is_candidate] = _has_smoothed_recovery(steps.select_units(is_candidate))
    return is_candidate


def _compute_min_reset_step(steps: SignalSteps) -> FloatArray:
    return MIN_RESET_FRACTION * np.maximum(steps.margin_range, steps.margin)


def _confirm_recoveries(steps: SignalSteps) -> Recoveries:
    readings = steps.readings
    margin = steps.margin
    step = steps.step
    min_step = _compute_min_reset_step(steps)
    is_sudden = steps.is_abrupt | (readings.row_in_unit < MIN_HISTORY_COUNT)
    dip_start = find_latest(is_sudden & (step < -min_step / 2), readings)
    ends_dip = (dip_start >= 0) & (-step[dip_start] > step / 2) & (margin - (margin - step)[dip_start] < step / 4)
    best_before = np.max([shift_rows(margin, readings, lag + 1) for lag in range(CONFIRMATION_COUNT)], axis=0)
    start = find_latest(steps.is_abrupt & (margin - best_before > min_step) & ~ends_dip, readings)
    offset = np.arange(len(margin)) - start
    is_recovered = (start >= 0) & (margin > (margin - step / 2)[start])
    has_lasted = count_consecutive(is_recovered, readings) > offset
    return Recoveries(has_lasted & (offset < CONFIRMATION_COUNT - 1), has_lasted & (offset == CONFIRMATION_COUNT - 1))


def _has_smoothed_recovery(steps: SignalSteps) -> BoolArray:
    readings = steps.readings

    def compute_running_median(row_count: int) -> FloatArray:
        return np.median([shift_rows(steps.margin, readings, lag) for lag in range(row_count)], axis=0)

    smoothed = compute_running_median(2 * CONFIRMATION_COUNT + 1)  # which hides a dip of `CONFIRMATION_COUNT` readings
    smoothed[readings.row_in_unit < MIN_HISTORY_COUNT] = np.nan
    level = smoothed.copy()
    level[readings.last_row] = compute_running_median(CONFIRMATION_COUNT)[readings.last_row]
    best_before = (
        pd.Series(smoothed).fillna(pd.Series(steps.margin_range)).groupby(readings.unit_index).cummax().to_numpy()
    )
    best_after = pd.Series(level[::-1]).groupby(readings.unit_index[::-1]).cummax().to_numpy()[::-1]
    # A recovery ceases to matter once the unit has worn through half of it again.
    recovered_level = np.minimum(best_after, 2 * level[readings.last_row][readings.unit_index] - smoothed)
    recovery = np.fmax.reduceat(np.minimum(best_before, recovered_level) - smoothed, readings.first_row)
    thresholds = np.maximum(MIN_RESET_FRACTION * steps.margin_range, _RECOVERY_NOISE_MULTIPLE * steps.noise)
    return recovery > thresholds[readings.last_row]


def _find_repeats(readings: Fleet, values: FloatArray) -> BoolArray:
    return (values == shift_rows(values, readings)) & (readings.row_in_unit > 0)


def _is_implausible_run(run_length: IntArray, repeat_count: FloatArray, change_count: FloatArray) -> BoolArray:
    """Test by the beta-geometric posterior predictive, so that a coarsely quantized signal may repeat for long."""
    is_implausible = run_length >= _MIN_REPEAT_COUNT
    alpha = repeat_count[is_implausible] + _PRIOR_REPEAT_COUNT
    beta = change_count[is_implausible] + 1
    log_probability = betaln(alpha + run_length[is_implausible], beta) - betaln(alpha, beta)
    is_implausible[is_implausible] = log_probability < np.log(_FLATLINE_PROBABILITY)
    return is_implausible
