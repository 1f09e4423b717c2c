"""Causal detection of the onset of degradation in a series of snapshots. Levels and indicators are in dB."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rul.core.array_types import BoolArray
from rul.vibration.signals import Signal

ALARM_RUN_LENGTH = 5  # consecutive snapshots that raise an alarm
MIN_BASELINE_LENGTH = 8  # snapshots
MIN_SNAPSHOT_COUNT = MIN_BASELINE_LENGTH + ALARM_RUN_LENGTH
LARGE_RISE_DB = 3.5  # 50% in amplitude
_SMALL_RISE_DB = 0.3  # 3.5% in amplitude
_INDICATOR_RISE_DB = 2.0  # 26% in amplitude
_DOUBLING_DB = 6.0  # load and temperature may change a healthy bearing's level by this much
_BASELINE_FRACTION = 0.75  # of the preceding snapshots; the rest may hold the start of a slow rise
_RESET_RUN_LENGTH = 30  # consecutive snapshots without a trigger that reset an alarm
_WARNING_RUN_LENGTH = 3  # consecutive snapshots that give an early warning
_Z_THRESHOLD = 4.0  # as in the literature's rule of mean + 4 standard deviations
_MAX_RESTART_STEP_DB = 6.0  # the largest change of level that is attributed to a pause
_MIN_PAUSE_INTERVALS = 5  # the length of a pause, in median intervals between snapshots
_IQR_PER_STD = 1.349  # of a normal distribution
_MEDIAN_STEP_PER_STD = 0.954  # the median absolute difference of two independent normal values


@dataclass(frozen=True)
class Alarm:
    """The snapshot indices at which a rise began and at which it was detected."""

    onset: int
    raised: int


def find_threshold_onset(values: Signal, baseline_length: int) -> int | None:
    """Return the index of the first of five consecutive `values` above the threshold, or None.

    The threshold is the literature's: mean + 4 standard deviations of the first `baseline_length` values.
    """
    baseline = values[:baseline_length]
    is_above = values[baseline_length:] > baseline.mean() + _Z_THRESHOLD * baseline.std()
    run_ends = np.flatnonzero(_is_run_end(is_above, ALARM_RUN_LENGTH))
    return baseline_length + int(run_ends[0]) - ALARM_RUN_LENGTH + 1 if run_ends.size else None


def find_active_alarm(level: Signal, indicators: Signal, times: Signal) -> Alarm | None:
    """Return the alarm that is active at the end of a series, or None.

    A large rise of the level triggers an alarm by itself. A small one needs an indicator to rise with it,
    since load and temperature also change the level.

    Args:
        level: The vibration level of each snapshot.
        indicators: Measures of impacts, with shape (snapshot, indicator).
        times: The time of each snapshot, in any unit.
    """
    corrected = np.column_stack([_remove_restart_steps(level, times), indicators])
    median, std = _compute_baselines(corrected)
    is_triggered = _detect_triggers(corrected, median, std)
    start = 0
    while is_triggered[start:].any():
        raised = start + int(is_triggered[start:].argmax())
        # While an alarm is active, the baseline is frozen, and steps across pauses count.
        series = corrected.copy()
        series[raised:, 0] = level[raised:] + corrected[raised, 0] - level[raised]
        is_reset = _is_run_end(~_detect_triggers(series, median[raised], std[raised])[raised:], _RESET_RUN_LENGTH)
        if not is_reset.any():
            z_scores = (series - median[raised])[: raised + 1] / std[raised]
            return Alarm(_find_rise_start(z_scores), raised)
        start = raised + int(is_reset.argmax())
    return None


def compute_alarm_threshold(healthy_level: Signal) -> float:
    """Return the sustained level that raises an alarm by itself after `healthy_level`, or NaN without a baseline."""
    median, std = _compute_baselines(healthy_level[:, None])
    return float(median[-1, 0] + np.maximum(_Z_THRESHOLD * std[-1, 0], LARGE_RISE_DB))


def find_recurring_alarm(is_detected: BoolArray) -> Alarm | None:
    """Return the active alarm for a finding in consecutive snapshots of `is_detected`. It needs no baseline."""
    is_triggered = _is_run_end(is_detected, max(3, min(ALARM_RUN_LENGTH, len(is_detected))))
    resets = np.flatnonzero(_is_run_end(~is_detected, _RESET_RUN_LENGTH))
    start = resets[-1] if resets.size else 0
    if not is_triggered[start:].any():
        return None
    raised = int(start + is_triggered[start:].argmax())
    return Alarm(find_run_start(is_detected[: raised + 1]), raised)


def detect_early_warnings(level: Signal, indicators: Signal, times: Signal) -> BoolArray:
    """Flag the snapshots at twice the baseline level, and runs too short for an alarm. See `find_active_alarm`."""
    series = np.column_stack([_remove_restart_steps(level, times), indicators])
    median, std = _compute_baselines(series)
    has_doubled = series[:, 0] - median[:, 0] > np.maximum(_Z_THRESHOLD * std[:, 0], _DOUBLING_DB)
    is_run_end = _detect_triggers(series, median, std, _WARNING_RUN_LENGTH)
    is_in_run = np.convolve(is_run_end, np.ones(_WARNING_RUN_LENGTH))[_WARNING_RUN_LENGTH - 1 :] > 0
    return np.asarray(has_doubled | is_in_run)


def exceeds_baseline(level: Signal) -> BoolArray:
    """Flag each `level` that is twice that of the first snapshots, or four times any later rolling median.

    An alarm misses a rise that comes before there is a baseline, in steps across pauses, or after a drop.
    """
    levels = pd.Series(level)
    counts = np.arange(1, len(level) + 1)
    medians = levels.rolling(MIN_BASELINE_LENGTH, min_periods=1).median()
    # The median of few values may be too low.
    margins = np.where(counts <= MIN_BASELINE_LENGTH, _DOUBLING_DB * (1 + 1 / counts), 2 * _DOUBLING_DB)
    median_steps = levels.diff().abs().expanding().median()
    noise_margins = (_Z_THRESHOLD * median_steps / _MEDIAN_STEP_PER_STD).clip(upper=2 * _DOUBLING_DB)
    initial_levels = medians.head(MIN_BASELINE_LENGTH).cummin().reindex(levels.index).ffill()
    thresholds = np.fmax((medians + margins).cummin(), initial_levels + noise_margins)
    return np.asarray(levels > thresholds.shift())


def find_run_start(flags: BoolArray) -> int:
    """Return the index at which the final run of true `flags` starts. A single false value does not end a run."""
    gap_ends = np.flatnonzero(_is_run_end(~flags, 2))
    start = int(gap_ends[-1]) + 1 if gap_ends.size else 0
    return min(start + int(np.append(flags[start:], True).argmax()), len(flags) - 1)


def _compute_baselines(series: Signal) -> tuple[Signal, Signal]:
    """Return each snapshot's baseline: the median and the robust standard deviation of its earlier snapshots."""
    history = pd.DataFrame(series).expanding(MIN_BASELINE_LENGTH)
    std = np.array((history.quantile(0.75) - history.quantile(0.25)) / _IQR_PER_STD)
    # The level's std comes from successive differences, so that a slow rise does not inflate it.
    median_steps = pd.Series(series[:, 0]).diff().abs().expanding(MIN_BASELINE_LENGTH - 1).median()
    std[:, 0] = median_steps / _MEDIAN_STEP_PER_STD
    indices = np.arange(len(series))
    baseline_ends = np.maximum(np.minimum(indices * _BASELINE_FRACTION, indices - ALARM_RUN_LENGTH), 0).astype(int)
    small_sample_factor = 1 + 4 / (baseline_ends[:, None] + 1)
    return history.median().to_numpy()[baseline_ends], np.maximum(std[baseline_ends], 1e-6) * small_sample_factor


def _detect_triggers(series: Signal, median: Signal, std: Signal, run_length: int = ALARM_RUN_LENGTH) -> BoolArray:
    """Flag the ends of runs that meet the alarm rule. Column 0 of `series` is the level, and the rest indicators."""
    windows = pd.DataFrame(series).rolling(run_length)
    min_rise = windows.min().to_numpy() - median
    median_rise = windows.median().to_numpy() - median
    required_rise = np.r_[_SMALL_RISE_DB, np.full(series.shape[1] - 1, _INDICATOR_RISE_DB)]
    is_strong = min_rise > np.maximum(_Z_THRESHOLD * std, required_rise)
    is_moderate = median_rise > np.maximum(_Z_THRESHOLD / 2 * std, required_rise)
    is_level_trigger = is_strong[:, 0] & ((min_rise[:, 0] > LARGE_RISE_DB) | is_moderate[:, 1:].any(axis=1))
    return np.asarray(is_level_trigger | (is_moderate[:, 0] & is_strong[:, 1:].any(axis=1)))


def _find_rise_start(z_scores: Signal) -> int:
    """Return the index at which the column with the strongest final rise left its baseline."""
    column = np.nanargmax(z_scores[-ALARM_RUN_LENGTH:].min(axis=0))
    return find_run_start(z_scores[:, column] > _Z_THRESHOLD * 0.75)


def _remove_restart_steps(level: Signal, times: Signal) -> Signal:
    """Subtract the steps across pauses, as a machine seldom restarts at the level at which it stopped."""
    intervals = pd.Series(times).diff()
    median_intervals = intervals.rolling(ALARM_RUN_LENGTH, min_periods=1).median().shift()
    noise = pd.Series(level).diff().abs().expanding().median().to_numpy()
    corrected = level.copy()
    for restart in np.flatnonzero(intervals > _MIN_PAUSE_INTERVALS * median_intervals).tolist():
        previous_level = np.median(corrected[max(0, restart - ALARM_RUN_LENGTH) : restart])
        new_levels = pd.Series(corrected[restart : restart + ALARM_RUN_LENGTH]).expanding().median().to_numpy()
        steps = new_levels - previous_level
        is_significant = np.abs(steps) > 2 * noise[restart - 1]
        steps = np.where(is_significant, steps.clip(-_MAX_RESTART_STEP_DB, _MAX_RESTART_STEP_DB), 0)
        corrected[restart:] -= np.pad(steps, (0, len(level) - restart - len(steps)), "edge")
    return corrected


def _is_run_end(flags: BoolArray, run_length: int) -> BoolArray:
    """Return whether each of `flags` is the last of `run_length` consecutive true values."""
    return (pd.Series(flags).rolling(run_length).sum() == run_length).to_numpy()
