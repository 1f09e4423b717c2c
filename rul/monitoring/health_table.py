"""Columns of the health table, and quantities derived from them. `rows` is always a part of that table."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rul.core.array_types import BoolArray
from rul.vibration.geometry import FAULT_LOCATIONS
from rul.vibration.onset import ALARM_RUN_LENGTH
from rul.vibration.signal_content import SignalContent
from rul.vibration.signals import Signal

FAULT_STRENGTH_COLUMNS = {location: f"{location}_db" for location in FAULT_LOCATIONS}
LIMIT_MEASURE_LABELS = {"velocity": "velocity", "rms": "RMS", "kurtosis": "kurtosis"}  # columns with an alarm limit
SIGNAL_CONTENT_NAMES = tuple(content.name.lower() for content in SignalContent)  # values of the column `heard`
GAUSSIAN_KURTOSIS = 3
IMPULSIVE_KURTOSIS = 5.0  # the healthy bearings of IMS test 2 reach 4.4
MIN_KURTOSIS_RATIO = 1.5  # to a healthy bearing's kurtosis, which speed and load barely change
_MIN_CLEAR_STRENGTH_DB = 12.0  # fault lines this strong need no baseline
_SPEED_GROUP_TOLERANCE = 0.05  # speeds within this fraction share a baseline


def split_by_channel(rows: pd.DataFrame) -> dict[int, pd.DataFrame]:
    """Return each channel's part of `rows`, by channel number."""
    return {int(history["channel"].iloc[0]): history for _, history in rows.groupby("channel")}


def label_operating_conditions(rows: pd.DataFrame) -> NDArray[np.intp]:
    """Label comparable `rows` equally: those at one sample rate, and within 5% of their group's first speed."""
    speeds = np.nan_to_num(rows["rpm"].to_numpy(float))
    group_speeds = np.empty(0)
    groups_by_speed = {}
    for speed in pd.unique(speeds):
        if not (np.abs(group_speeds - speed) <= _SPEED_GROUP_TOLERANCE * group_speeds).any():
            group_speeds = np.append(group_speeds, speed)
        groups_by_speed[speed] = int(np.abs(group_speeds - speed).argmin())
    groups = np.array([groups_by_speed[speed] for speed in speeds], int)
    return np.asarray(groups + len(group_speeds) * pd.factorize(rows["sample_rate"])[0])


def get_signal_content(rows: pd.DataFrame) -> NDArray[np.integer]:
    """Return the SignalContent of each of `rows`."""
    return np.asarray(pd.Categorical(rows["heard"], SIGNAL_CONTENT_NAMES).codes)


def detect_clear_defects(rows: pd.DataFrame) -> BoolArray:
    """Flag diagnosed faults with strong lines in one channel's `rows`, with shape (fault location, row).

    A recording that is only `abnormal` counts for a location that was diagnosed within the last five.
    """
    is_diagnosed = pd.DataFrame({column: rows["fault"] == fault for fault, column in FAULT_STRENGTH_COLUMNS.items()})
    was_diagnosed = is_diagnosed.rolling(ALARM_RUN_LENGTH, min_periods=1).max() > 0
    is_unlocated = is_abnormal(rows) & ~is_diagnosed.any(axis=1).to_numpy()
    is_strong = rows[is_diagnosed.columns] > _MIN_CLEAR_STRENGTH_DB
    return np.asarray((is_diagnosed | (was_diagnosed & is_unlocated[:, None])) & is_strong).T


def is_abnormal(rows: pd.DataFrame) -> BoolArray:
    """Flag the `rows` whose `condition` is `abnormal` or `defect`. That column is optional."""
    return np.asarray(rows.reindex(columns=["condition"])["condition"].isin(["abnormal", "defect"]))


def find_exceeded_limits(rows: pd.DataFrame, limits: Mapping[str, float]) -> NDArray[np.object_]:
    """Return, for each of `rows`, the first column that is above its value in `limits`, or None."""
    measures = np.full(len(rows), None)
    for measure in reversed(list(limits)):
        measures[rows[measure] > limits[measure]] = measure
    return measures


def has_damage_signature(rows: pd.DataFrame) -> BoolArray:
    """Flag the `rows` with a diagnosed fault or a high kurtosis."""
    return np.asarray(rows["fault"].isin(FAULT_LOCATIONS) | (rows["kurtosis"] > IMPULSIVE_KURTOSIS))


def to_decibels(amplitudes: pd.Series | pd.DataFrame) -> Signal:
    """Return 20 log10 of `amplitudes`."""
    return np.asarray(20 * np.log10(amplitudes.to_numpy(float)))


def compute_impact_indicators(rows: pd.DataFrame) -> Signal:
    """Return the fault strengths, the kurtosis and kappa of `rows` in dB, with shape (row, indicator)."""
    return np.column_stack([rows[list(FAULT_STRENGTH_COLUMNS.values())], to_decibels(rows[["kurtosis", "kappa"]])])
