"""Rules below the alarm level: they make a bearing `suspect`, or `unknown` for lack of a baseline."""

from collections.abc import Iterator, Mapping
from operator import attrgetter

import numpy as np
import pandas as pd

from rul.core.array_types import BoolArray
from rul.monitoring.detection.alarms import BearingStatus
from rul.monitoring.health_table import (
    FAULT_STRENGTH_COLUMNS,
    GAUSSIAN_KURTOSIS,
    IMPULSIVE_KURTOSIS,
    LIMIT_MEASURE_LABELS,
    MIN_KURTOSIS_RATIO,
    compute_impact_indicators,
    detect_clear_defects,
    is_abnormal,
    label_operating_conditions,
    to_decibels,
)
from rul.vibration.diagnosis.evidence import NOTABLE_STRENGTH_DB
from rul.vibration.onset import (
    ALARM_RUN_LENGTH,
    MIN_BASELINE_LENGTH,
    MIN_SNAPSHOT_COUNT,
    detect_early_warnings,
    exceeds_baseline,
    find_run_start,
)

_RESONANCE_GAIN_DB = 6.0  # another speed may excite a resonance, and so double the level
_SINGLE_RECORDING_STRENGTH_DB = 18.0  # sufficient in one recording; healthy bearings of IMS and FEMTO reach 16
_APERIODIC_KURTOSIS = 6.0  # sufficient without a cyclic frequency, which a damaged ball often lacks
_MAX_FREQUENCY_CHANGE = 0.03  # relative, of a defect's frequency between recordings
_LONG_WINDOW_LENGTH = 30  # snapshots; healthy bearings show transients and lines only for shorter periods

_Alert = tuple[BoolArray, str]  # whether each recording meets a rule, and the reason to report


def evaluate_alert_rules(name: str, histories: Mapping[int, pd.DataFrame]) -> BearingStatus | None:
    """Return `suspect` for the oldest rule that a channel meets in its last recording, or in two of its last five.

    Args:
        name: The bearing's name.
        histories: Each of its channels' rows of the health table, oldest first.
    """
    statuses = []
    for channel, history in histories.items():
        for iter_alerts in (_iter_limit_alerts, _iter_fault_line_alerts, _iter_level_alerts, _iter_persistent_alerts):
            for flags, reason in iter_alerts(history):
                if flags[-1] or flags[-ALARM_RUN_LENGTH:].sum() > 1:
                    start_index = find_run_start(flags[: np.flatnonzero(flags)[-1] + 1])
                    since = int(history["snapshot"].iloc[start_index])
                    statuses.append(BearingStatus(name, "suspect", channel=channel, since=since, reason=reason))
    return min(statuses, key=attrgetter("since"), default=None)


def check_baseline_length(name: str, history: pd.DataFrame) -> BearingStatus | None:
    """Return `unknown` for the bearing `name` if a channel's `history` is too short at its last operating condition."""
    labels = label_operating_conditions(history)
    comparable = history[labels == labels[-1]]
    if len(comparable) >= MIN_SNAPSHOT_COUNT:
        return None
    qualifier = f" at {_describe_operating_condition(comparable.iloc[-1])}" if len(comparable) < len(history) else ""
    reason = f"A baseline needs {MIN_SNAPSHOT_COUNT} snapshots{qualifier}, and it has {len(comparable)}."
    return BearingStatus(name, "unknown", since=int(comparable["snapshot"].iloc[0]), reason=reason)


def _iter_limit_alerts(history: pd.DataFrame) -> Iterator[_Alert]:
    exceeded_measures = history.reindex(columns=["over_limit"])["over_limit"]
    for measure, label in LIMIT_MEASURE_LABELS.items():
        yield exceeded_measures.isin([measure]).to_numpy(), f"Its {label} is above the alarm limit."


def _iter_fault_line_alerts(history: pd.DataFrame) -> Iterator[_Alert]:
    for (location, column), is_defect in zip(
        FAULT_STRENGTH_COLUMNS.items(), detect_clear_defects(history), strict=True
    ):
        flags = is_defect & (history[column] > _SINGLE_RECORDING_STRENGTH_DB)
        flags |= _keep_persistent(is_defect) | _keep_persistent(is_defect, _LONG_WINDOW_LENGTH, 1 / 3)
        flags |= _keep_persistent(history[column] > NOTABLE_STRENGTH_DB, MIN_SNAPSHOT_COUNT)
        reason = f"It shows the lines of a damaged {location.replace('_', ' ')}, but below the alarm criteria."
        yield np.asarray(flags), reason


def _iter_level_alerts(history: pd.DataFrame) -> Iterator[_Alert]:
    is_rising, is_high, is_unexplained = np.zeros((3, len(history)), bool)
    groups = list(history.groupby(label_operating_conditions(history)).indices.values())
    for indices in groups:
        rows = history.iloc[indices]
        level = to_decibels(rows["rms"])
        is_rising[indices] = detect_early_warnings(level, compute_impact_indicators(rows), rows["time"].to_numpy(float))
        is_high[indices] = exceeds_baseline(level)
        if indices[-1] < len(history) - ALARM_RUN_LENGTH:
            continue
        for other_indices in groups:
            reference_indices = other_indices[other_indices < indices[0]][:MIN_SNAPSHOT_COUNT]
            if len(reference_indices):
                is_unexplained[indices] |= _exceeds_scaled_baseline(rows, history.iloc[reference_indices])
    yield is_rising, "Its vibration has risen, but in too few snapshots for an alarm."
    yield (
        is_high,
        "Its level is far above an earlier baseline. That is damage, or else a start-up, which you can declare with "
        "changes=...",
    )
    yield is_unexplained, "Its level or kurtosis is higher than the change of speed or sample rate explains."


def _iter_persistent_alerts(history: pd.DataFrame) -> Iterator[_Alert]:
    has_stable_frequency = history["cyclic_frequency"].pct_change(fill_method=None).abs() < _MAX_FREQUENCY_CHANGE
    has_impacts = _keep_persistent(
        has_stable_frequency & (history["kurtosis"] > IMPULSIVE_KURTOSIS), MIN_SNAPSHOT_COUNT
    )
    has_impacts |= _keep_persistent(history["kurtosis"] > _APERIODIC_KURTOSIS, _LONG_WINDOW_LENGTH)
    yield has_impacts, "Most of its recent recordings have impacts, as those of a damaged bearing do."
    yield (
        _keep_persistent(is_abnormal(history), MIN_SNAPSHOT_COUNT),
        "Most of its recent recordings are abnormal. Run `rul diagnose` on one for details.",
    )


def _keep_persistent(
    flags: BoolArray | pd.Series, window_length: int = ALARM_RUN_LENGTH, min_fraction: float = 0.5
) -> BoolArray:
    """Keep the true `flags` inside any window in which more than `min_fraction`, and at least three, are true."""
    windows = pd.Series(np.asarray(flags)).rolling(window_length, min_periods=1)
    is_window_end = (windows.mean() > min_fraction) & (windows.sum() > ALARM_RUN_LENGTH // 2)
    is_in_window = is_window_end[::-1].rolling(window_length, min_periods=1).max()[::-1] > 0
    return np.asarray(flags) & is_in_window.to_numpy()


def _exceeds_scaled_baseline(rows: pd.DataFrame, reference_rows: pd.DataFrame) -> BoolArray:
    """Flag the `rows` beyond what a healthy bearing gives, extrapolated from another speed or sample rate.

    The level scales with a power of the speed from 0.5 to 2, and with the square root of the bandwidth.
    """
    speed_ratio = np.nan_to_num(rows["rpm"].to_numpy(float) / reference_rows["rpm"].iloc[0], nan=1)
    bandwidth_ratio = max(rows["sample_rate"].iloc[0] / reference_rows["sample_rate"].iloc[0], 1)
    max_rms = reference_rows["rms"].median() * np.maximum(speed_ratio**2, speed_ratio**0.5) * bandwidth_ratio**0.5
    margin_db = _RESONANCE_GAIN_DB * (1 + 1 / min(len(reference_rows), MIN_BASELINE_LENGTH))
    max_kurtosis = MIN_KURTOSIS_RATIO * max(reference_rows["kurtosis"].median(), GAUSSIAN_KURTOSIS)
    is_high = to_decibels(rows["rms"] / max_rms) > margin_db
    return np.asarray(is_high | _keep_persistent(rows["kurtosis"] > max_kurtosis))


def _describe_operating_condition(row: pd.Series) -> str:
    sample_rate = f"a sample rate of {row['sample_rate']:g} Hz"
    return f"{row['rpm']:g} rpm and {sample_rate}" if row["rpm"] > 0 else sample_rate
