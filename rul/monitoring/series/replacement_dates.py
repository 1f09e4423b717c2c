"""Conversion of the bearing replacements that a user declares with `changes` to snapshot numbers."""

from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np

from rul.core.errors import InputError
from rul.monitoring.series.snapshots import Snapshot
from rul.sources.table import parse_time

ReplacementTime = str | int | date  # a date, with or without a time; a snapshot's number; or its file's name
ReplacementTimes = ReplacementTime | Sequence[ReplacementTime]
Replacements = ReplacementTimes | Mapping[str, ReplacementTimes]  # of all bearings, or by bearing
_SECONDS_PER_DAY = 86_400


def resolve_replacement_snapshots(changes: Replacements, snapshots: Sequence[Snapshot]) -> dict[str | None, list[int]]:
    """Return the number of each new bearing's first snapshot, by bearing name. The key None means all bearings.

    Raises:
        InputError: A time in `changes` matches none of `snapshots`.
    """
    times_by_name = changes if isinstance(changes, Mapping) else {None: changes}
    numbers_by_name = {}
    for name, times in times_by_name.items():
        time_list = times if isinstance(times, list | tuple) else [times]
        numbers_by_name[name and str(name)] = [_resolve_snapshot_number(time, snapshots) for time in time_list]
    return numbers_by_name


def assign_replacements(replacements: Mapping[str | None, list[int]], bearings: Sequence[str]) -> dict[str, list[int]]:
    """Return the sorted snapshot numbers of each of `bearings`, from the result of `resolve_replacement_snapshots`.

    Raises:
        InputError: `replacements` names another bearing.
    """
    for name in replacements:
        if name is not None and name not in bearings:
            raise InputError(f'changes names "{name}", but the bearings are: {", ".join(dict.fromkeys(bearings))}.')
    return {name: sorted(replacements.get(name, replacements.get(None, []))) for name in bearings}


def _resolve_snapshot_number(time: object, snapshots: Sequence[Snapshot]) -> int:
    text = str(time).strip()
    first = snapshots[0]
    last = snapshots[-1]
    if type(time) is int and 1 <= time <= last.number:
        return time
    for snapshot in snapshots:
        if text.casefold() in (snapshot.name.casefold(), snapshot.path.name.casefold(), snapshot.path.stem.casefold()):
            return snapshot.number
    if text.isdecimal() and 1 <= int(text) <= last.number:
        return int(text)
    try:
        seconds = np.array(parse_time(text, True, "changes"), "M8[us]").astype(float) / 1e6
    except InputError:
        raise InputError(
            f'changes has "{text}", which is no date such as 2024-03-01, no file of the series, '
            f"and no snapshot from 1 to {last.number}."
        ) from None
    if first.date is None or last.date is None:
        raise InputError(f"changes has {text}, but the files' names have no dates. Give a snapshot's number or file.")
    if not first.date - _SECONDS_PER_DAY < seconds <= last.date:
        raise InputError(f"changes has {text}, which is outside the recordings, {first.path.name} to {last.path.name}.")
    return next(snapshot.number for snapshot in snapshots if (snapshot.date or 0) >= seconds)
