"""Detection of a bearing replacement: a damaged bearing, followed by a sustained drop in level on a running machine."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from rul.monitoring.detection.alarms import BearingStatus
from rul.monitoring.health_table import (
    detect_clear_defects,
    get_signal_content,
    has_damage_signature,
    label_operating_conditions,
    to_decibels,
)
from rul.monitoring.verdict import judge
from rul.vibration.onset import ALARM_RUN_LENGTH, LARGE_RISE_DB, MIN_BASELINE_LENGTH
from rul.vibration.signal_content import SignalContent

_MIN_DROP_LENGTH = MIN_BASELINE_LENGTH  # snapshots
_SMALL_DROP_DB = 1.0  # sufficient if the lines of a clear defect vanish too
_LARGE_DROP_DB = 12.0  # neither running-in nor load explains it, so the old bearing was damaged even without an alarm


class _LevelDrop(NamedTuple):
    confirmation_snapshot: int  # at which it has lasted for _MIN_DROP_LENGTH
    start_snapshot: int
    bearing: str
    channel: int
    depth_db: float


def find_installation_snapshots(
    table: pd.DataFrame, declared_replacements: Mapping[str, Sequence[int]], rename_snapshots: Collection[int]
) -> pd.Series:
    """Return, for each row, the first snapshot of the installed bearing, as far as it was known at that row.

    Args:
        table: The health table.
        declared_replacements: For each bearing, the snapshots at which the user says that it was replaced.
        rename_snapshots: Snapshots at which no replacement is inferred, as the files may be another machine's.
    """
    table = table.assign(fitted=1)
    snapshots = table["snapshot"]
    for bearing, replacements in declared_replacements.items():
        for snapshot in sorted(replacements):
            table.loc[(table["bearing"] == bearing) & (snapshots >= snapshot), "fitted"] = snapshot
    drops = [drop for _, history in table.groupby(["channel", "fitted"]) for drop in _iter_level_drops(history)]
    for drop in sorted(drops):
        start = drop.start_snapshot
        confirmation = drop.confirmation_snapshot
        is_bearing = table["bearing"] == drop.bearing
        previous_snapshot = snapshots[is_bearing & (snapshots < start)].max()
        if any(previous_snapshot < snapshot <= start for snapshot in rename_snapshots):
            continue
        if table.loc[is_bearing & (snapshots == confirmation), "fitted"].max() > start - ALARM_RUN_LENGTH // 2:
            continue  # already detected on another channel of this bearing
        statuses = {status.name: status for status in judge(table[snapshots < start])}
        if _is_replacement(drop, statuses[drop.bearing], table[is_bearing & (snapshots <= confirmation)]):
            table.loc[is_bearing & (snapshots >= confirmation) & (table["fitted"] < start), "fitted"] = start
    return table["fitted"]


def _iter_level_drops(history: pd.DataFrame) -> Iterator[_LevelDrop]:
    """Yield the sustained drops of one channel's level between consecutive recordings of one operating condition."""
    labels = label_operating_conditions(history)
    level = pd.Series(to_decibels(history["rms"]))
    windows = level.groupby(labels).rolling(ALARM_RUN_LENGTH, min_periods=ALARM_RUN_LENGTH // 2 + 1)
    previous_level = windows.median().droplevel(0).sort_index().groupby(labels).shift()
    has_defect = pd.Series(detect_clear_defects(history).any(axis=0))
    follows_defect = has_defect.rolling(ALARM_RUN_LENGTH, min_periods=1).min().shift(fill_value=0)
    min_depths = np.where(follows_defect, _SMALL_DROP_DB, LARGE_RISE_DB)
    is_low = (previous_level - level > min_depths).to_numpy()
    for start in np.flatnonzero(is_low & ~np.r_[False, is_low[:-1]]).tolist():
        window = np.arange(start, min(start + _MIN_DROP_LENGTH, len(level)))
        depths = previous_level[window].groupby(labels[window]).transform(lambda rows: rows.iloc[0]) - level[window]
        if len(window) == _MIN_DROP_LENGTH and not (depths <= min_depths[start]).any():
            first = history.iloc[start]
            confirmation = int(history["snapshot"].iloc[window[-1]])
            yield _LevelDrop(confirmation, int(first["snapshot"]), first["bearing"], first["channel"], depths.median())


def _is_replacement(drop: _LevelDrop, previous: BearingStatus, rows: pd.DataFrame) -> bool:
    """Tell a replacement from a defect whose edges wear smooth, which keeps its lines or some of its level."""
    rows = rows[rows["snapshot"] >= (previous.changed or 1)]
    old_rows = rows[rows["snapshot"] < drop.start_snapshot]
    new_rows = rows[rows["snapshot"] >= drop.start_snapshot]
    healthy_rows = old_rows[old_rows["snapshot"] < (previous.since or drop.start_snapshot)]
    is_damaged = pd.Series(has_damage_signature(new_rows), new_rows.index).groupby(new_rows["channel"]).median().any()
    if previous.status == "cross_talk" or is_damaged or _has_lost_signal(healthy_rows, new_rows, drop.channel):
        return False
    shows_machine = pd.Series(get_signal_content(new_rows) == SignalContent.MACHINE, new_rows.index)
    is_running = bool(shows_machine.groupby(new_rows["snapshot"]).any().mean() >= 0.5)
    if previous.status in ("healthy", "unknown"):
        return is_running and drop.depth_db > _LARGE_DROP_DB
    abnormal_count = old_rows["snapshot"].nunique() - healthy_rows["snapshot"].nunique()
    if previous.status == "suspect" and abnormal_count < ALARM_RUN_LENGTH and len(healthy_rows):
        return False  # only a few transients
    if is_running and len(healthy_rows) and np.median(get_signal_content(healthy_rows)) <= SignalContent.NOISE:
        return True  # the baseline may have been a standstill
    excess_db = _compute_excess_level(new_rows, healthy_rows)
    return is_running if np.isnan(excess_db) else excess_db < min(LARGE_RISE_DB, drop.depth_db / 3)


def _has_lost_signal(healthy_rows: pd.DataFrame, new_rows: pd.DataFrame, channel: int) -> bool:
    """Return True if `channel` mostly showed the machine in `healthy_rows`, and never does in `new_rows`."""
    before, after = (
        get_signal_content(rows[rows["channel"] == channel]) == SignalContent.MACHINE
        for rows in (healthy_rows, new_rows)
    )
    return bool(2 * before.sum() > len(before) and not after.any())


def _compute_excess_level(new_rows: pd.DataFrame, healthy_rows: pd.DataFrame) -> float:
    """Return the largest dB by which a channel exceeds its healthy level, or NaN without a shared condition."""
    rows = pd.concat([new_rows, healthy_rows], ignore_index=True)
    rows = rows.assign(level=to_decibels(rows["rms"]), operating_condition=label_operating_conditions(rows))
    keys = ["channel", "operating_condition"]
    new_levels = rows[: len(new_rows)].groupby(keys)["level"].median()
    healthy_levels = rows[len(new_rows) :].groupby(keys)["level"].median()
    return float((new_levels - healthy_levels).max())
