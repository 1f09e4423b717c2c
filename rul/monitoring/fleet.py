"""Conversion of health tables to a fleet: each bearing is a unit, and each table a machine."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from rul.core.errors import InputError
from rul.core.fleet import Dataset, Fleet
from rul.sources.bearing_dataset import BearingDataset

INDEX_COLUMNS = ("health_index", "rms", "kurtosis")
READING_COLUMNS = (*INDEX_COLUMNS, "snapshot")


def build_bearing_dataset(
    name: str, tables: Mapping[str, pd.DataFrame], failed: Collection[str] | bool, channel: int | None
) -> Dataset:
    """Return the dataset of the bearings in `tables`.

    Args:
        name: The dataset's name.
        tables: The health table of each machine, by name.
        failed: Whether all bearings failed, or the names of those that did. Each failed at its last recording.
        channel: The channel to use, or None to combine each bearing's channels.

    Raises:
        InputError: A table lacks times or `channel`, or `failed` does not fit the bearings.
    """
    fleet = build_bearing_fleet(tables, channel)
    fleet = replace(fleet, failed=_resolve_failed_flags(fleet, failed))
    note = f"Bearings: {len(fleet)}, of which {fleet.failed.sum()} failed. Recordings: {len(fleet.age):,}, " + (
        f"of channel {channel}." if channel else "with each bearing's channels combined."
    )
    tables_by_channel = {machine: table.assign(bearing=table.channel) for machine, table in tables.items()}
    related_fleets = (build_bearing_fleet(tables), build_bearing_fleet(tables_by_channel))
    return BearingDataset(
        name, fleet, notes=[note], table_schema={"unit": "bearing", "time": "time"}, related_fleets=related_fleets
    )


def build_bearing_fleet(tables: Mapping[str, pd.DataFrame], channel: int | None = None) -> Fleet:
    """Return the bearings in `tables` as censored units, with ages in seconds. See `build_bearing_dataset`."""
    units = []
    for machine, table in tables.items():
        bearings = _select_channel(machine, table, channel).groupby("bearing", sort=False)
        for bearing, rows in bearings:
            if len(tables) == 1:
                name = str(bearing)
            elif len(bearings) == 1:
                name = machine
            else:
                name = f"{machine}/{bearing}"
            units.append((name, machine, _combine_channels(_select_installed_bearing(rows))))
    names, machines, histories = zip(*units, strict=True)
    rows = pd.concat(histories)
    return Fleet(
        names=np.array(names),
        lengths=np.array([len(history) for history in histories]),
        end_age=np.array([history.time.iloc[-1] for history in histories], float),
        failed=np.zeros(len(names), bool),
        age=rows.time.to_numpy(float),
        readings=rows[list(READING_COLUMNS)].to_numpy(float),
        columns=READING_COLUMNS,
        time_unit="seconds",
        machine_names=np.array(machines),
    )


def _select_channel(machine: str, table: pd.DataFrame, channel: int | None) -> pd.DataFrame:
    if table.time.isna().any():
        raise InputError(
            f"The recordings of {machine} have no times. Give the seconds between them as the rig's interval."
        )
    if channel and not (table.channel == channel).any():
        channel_list = ", ".join(map(str, sorted(table.channel.unique())))
        raise InputError(f"{machine} has no channel {channel}. Its channels: {channel_list}.")
    return table[table.channel == channel] if channel else table


def _select_installed_bearing(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows since the last replacement, with times from their first recording."""
    if "fitted" not in rows or rows.fitted.max() == 1:
        return rows
    rows = rows[rows.snapshot >= rows.fitted.max()]
    return rows.assign(time=rows.time - rows.time.min())


def _combine_channels(rows: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each snapshot, with the RMS of the channels' levels and their highest kurtosis."""
    levels = ["health_index", "rms"]
    snapshots = rows.groupby("snapshot")
    combined = rows[levels].pow(2).groupby(rows.snapshot).mean().pow(0.5)
    return combined.assign(time=snapshots.time.first(), kurtosis=snapshots["kurtosis"].max()).reset_index()


def _resolve_failed_flags(fleet: Fleet, failed: Collection[str] | bool) -> np.ndarray:
    names = ", ".join(fleet.names)
    if isinstance(failed, bool):
        if failed and len(set(fleet.machines)) < len(fleet):
            raise InputError(
                "The bearings of one machine seldom fail together. "
                f"Name those that did with data.failed=[...], from: {names}."
            )
        return np.full(len(fleet), failed)
    for name in failed:
        if name not in fleet.names:
            raise InputError(f'data.failed names "{name}", but the bearings are: {names}.')
    return np.isin(fleet.names, list(failed))
