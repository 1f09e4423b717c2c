"""The `cross_talk` status: alarms that are caused by another bearing's vibration."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from rul.monitoring.detection.alarms import BearingStatus, DetectionResult, detect_degradation
from rul.monitoring.health_table import GAUSSIAN_KURTOSIS, MIN_KURTOSIS_RATIO
from rul.vibration.onset import ALARM_RUN_LENGTH

_MAX_POWER_RATIO = 0.7  # to the source's added power; a bearing that gains more is a source itself
_MAX_LEAD_FRACTION = 0.15  # of a fault's age; a low-noise sensor may detect it that much earlier than the source's own
_MIN_CUMULANT_GROWTH = 2.0  # 19% in amplitude; less cannot make undetected impacts detectable


def attribute_cross_talk(
    result: DetectionResult, all_results: Sequence[DetectionResult], last_snapshot: int
) -> BearingStatus:
    """Return the status in `result`, or `cross_talk` if one of `all_results` explains it at `last_snapshot`."""
    sources = [other for other in all_results if _is_cross_talk_source(other, result, last_snapshot)]
    if not sources:
        return result.bearing_status
    source_name = max(sources, key=lambda source: source.added_power).bearing_status.name
    return replace(result.bearing_status, status="cross_talk", onset=None, fault=None, source=source_name)


def remove_past_cross_talk(table: pd.DataFrame, installation_snapshots: Mapping[str, int]) -> pd.DataFrame:
    """Drop the rows with cross-talk from a bearing that was since replaced, which would count against the receiver.

    Args:
        table: The health table.
        installation_snapshots: For each bearing's name, the first snapshot of the one now installed.
    """
    recorded = table[["bearing", "fitted"]].drop_duplicates().itertuples(index=False, name=None)
    installations = {*installation_snapshots.items(), *recorded}
    for snapshot, source_name in sorted((snapshot, name) for name, snapshot in installations if snapshot > 1):
        for status in _find_alarms_before(table, snapshot):
            if status.source == source_name and status.since:
                is_affected = (table["bearing"] == status.name) & table["snapshot"].between(status.since, snapshot - 1)
                table = table[~is_affected]
    return table


def _is_cross_talk_source(source: DetectionResult, receiver: DetectionResult, last_snapshot: int) -> bool:
    """A source has the higher power, began no later, and has any fault that the receiver shows."""
    source_onset = source.bearing_status.onset or 0
    receiver_lead = source_onset - (receiver.bearing_status.onset or 0)
    return (
        source is not receiver
        and source.bearing_status.status == receiver.bearing_status.status == "degrading"
        and receiver.added_power < _MAX_POWER_RATIO * source.added_power
        and receiver_lead <= max(2 * ALARM_RUN_LENGTH, _MAX_LEAD_FRACTION * (last_snapshot - source_onset))
        and receiver.bearing_status.fault in (None, source.bearing_status.fault)
        and not _has_independent_impacts(receiver, source)
    )


def _has_independent_impacts(receiver: DetectionResult, source: DetectionResult) -> bool:
    """Transmitted impacts are weaker than at their source, and appear only when those at the source have grown."""
    assert receiver.rows is not None and source.rows is not None
    onset = receiver.bearing_status.since or 0
    kurtosis = _smooth_by_channel(receiver.rows, receiver.rows["kurtosis"])
    baseline_kurtosis = kurtosis[kurtosis.index < onset].median().fillna(GAUSSIAN_KURTOSIS)
    is_impulsive = kurtosis > MIN_KURTOSIS_RATIO * baseline_kurtosis
    receiver_impacts = _compute_fourth_cumulant(receiver.rows).where(is_impulsive).loc[onset:].max(axis=1).dropna()
    source_impacts = _compute_fourth_cumulant(source.rows).max(axis=1)
    concurrent = source_impacts.reindex(receiver_impacts.index)
    max_undetected = source_impacts.loc[: onset - ALARM_RUN_LENGTH].max()
    is_independent = (receiver_impacts > concurrent) | (concurrent < _MIN_CUMULANT_GROWTH * max_undetected)
    return bool(is_independent.sum() >= ALARM_RUN_LENGTH)


def _compute_fourth_cumulant(rows: pd.DataFrame) -> pd.DataFrame:
    """It measures impacts alone, as Gaussian noise adds nothing to it."""
    return _smooth_by_channel(rows, (rows["kurtosis"] - GAUSSIAN_KURTOSIS) * rows["rms"] ** 4)


def _smooth_by_channel(rows: pd.DataFrame, values: pd.Series) -> pd.DataFrame:
    """Return the rolling median of `values`, with a row for each snapshot and a column for each channel."""
    by_channel = pd.Series(values.to_numpy(), pd.MultiIndex.from_frame(rows[["snapshot", "channel"]])).unstack()
    return by_channel.rolling(ALARM_RUN_LENGTH, min_periods=1).median()


def _find_alarms_before(table: pd.DataFrame, snapshot: int) -> list[BearingStatus]:
    results = []
    for name, rows in table[table["snapshot"] < snapshot].groupby("bearing"):
        if result := detect_degradation(str(name), rows[rows["snapshot"] >= rows["fitted"].max()]):
            results.append(result)
    return [attribute_cross_talk(result, results, snapshot - 1) for result in results]
