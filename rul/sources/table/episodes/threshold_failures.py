"""Failures in training data that a threshold defines: each unit's first crossing that is not a transient dip."""

import numpy as np

from rul.core.array_types import BoolArray, IntArray
from rul.core.errors import InputError
from rul.core.fleet import Fleet
from rul.core.formatting import format_names
from rul.sources.table.episodes.fleet_builder import FleetBuilder
from rul.sources.table.episodes.outcomes import mark_failed
from rul.sources.table.events.signal_faults import CONFIRMATION_COUNT, find_recoveries
from rul.sources.table.events.threshold_crossings import ThresholdCrossingDetector
from rul.sources.table.machine_histories import MachineHistories
from rul.sources.table.options import Direction


def apply_threshold(
    builder: FleetBuilder,
    histories: MachineHistories,
    signal: str,
    limit: float,
    direction: Direction | None,
    requires_failure: bool,
) -> FleetBuilder:
    """End each unit at its crossing of `limit`, and drop the later rows and the units that began past it.

    Args:
        builder: The units, none of which has failed yet.
        histories: Their table, which receives notes.
        signal: The table's column that is compared with `limit`.
        limit: The failure threshold.
        direction: The direction of degradation, or None to infer it.
        requires_failure: Whether a fleet without crossings is an error.

    Raises:
        InputError: If every unit begins past `limit`, or `requires_failure` and none crosses it.
    """
    fleet = builder.fleet
    sorted_rows = histories.sorted_rows
    notes = histories.notes
    values = sorted_rows.aggregate_column(signal, sorted_rows.table.numbers[signal].values)[builder.source_rows]
    detector = ThresholdCrossingDetector(fleet, values, signal, limit, direction)
    if detector.has_opposite_direction.any() and (inferred_direction := detector.infer_direction()):
        detector = ThresholdCrossingDetector(fleet, values, signal, limit, inferred_direction)
    readings = detector.readings
    crossings, dips = _classify_crossings(detector)
    is_excluded = np.isin(fleet.names, readings.names[detector.started_past])
    failure_rows = detector.row_indices[crossings]
    failure_rows = failure_rows[np.unique(fleet.unit_index[failure_rows], return_index=True)[1]]
    failure_rows = failure_rows[~is_excluded[fleet.unit_index[failure_rows]]]
    dip_notes = []
    if len(dips):
        dip_notes = [
            f'Transient crossings of "{signal}", from which the units recover, are not failures: {len(dips):,}.'
        ]
    if is_excluded.all():
        raise InputError(f'With data.direction={direction}, every unit\'s "{signal}" begins past data.limit={limit:g}.')
    if not len(failure_rows) and requires_failure:
        message = (
            f'No unit\'s "{signal}" stays at or past data.limit={limit:g}, so there are no failures to train on. '
            f"It reads from {np.nanmin(values):.4g} to {np.nanmax(values):.4g}. Without failures, give signal= and "
            "limit= to `rul predict` with no run, or to `rul.trend`."
        )
        raise InputError(" ".join([message, *dip_notes]))
    last_rows = fleet.last_row.copy()
    last_rows[fleet.unit_index[failure_rows]] = failure_rows
    is_kept = np.arange(len(values)) <= last_rows[fleet.unit_index]
    notes.append(
        f'A unit fails once "{signal}" stays at or past {limit:g}. Later rows were excluded: {(~is_kept).sum():,}.'
    )
    is_reset = find_recoveries(detector.steps).is_reset & is_kept[detector.row_indices]
    was_reset = np.logical_or.reduceat(is_reset, readings.first_row)
    unit_notes = {
        "Units that began past the threshold, and were excluded": detector.started_past,
        "Units that began on the opposite side of the threshold; check data.direction": detector.has_opposite_direction,
        f'Units whose "{signal}" was reset; if they were renewed, give data.changes': was_reset,
    }
    notes += dip_notes
    notes += [f"{text}: {format_names(readings.names[mask])}." for text, mask in unit_notes.items() if mask.any()]
    has_failed = np.isin(np.arange(len(fleet)), fleet.unit_index[failure_rows])
    return mark_failed(builder.select_rows(is_kept & ~is_excluded[fleet.unit_index]), has_failed[~is_excluded])


def characterize_threshold(
    fleet: Fleet, signal: str, limit: float, direction: Direction | None
) -> tuple[Direction | None, bool]:
    """Return the direction of failure in training units, and whether they fail when they reach the threshold.

    They do if most failed units end past the threshold, and no unit stays in service beyond it.
    """
    detector = ThresholdCrossingDetector(fleet, fleet.get_column(signal), signal, limit, direction)
    if not direction and not detector.has_opposite_direction.any():
        direction = "rising" if detector.direction_sign[detector.readings.last_row].mean() > 0 else "falling"
    readings = detector.readings
    crossed_count = (detector.run_length[readings.last_row[readings.failed]] > 0).sum()
    is_exceeded_in_service = (detector.run_length > CONFIRMATION_COUNT).any()
    return direction, bool(2 * crossed_count > fleet.failed.sum() and not is_exceeded_in_service)


def _classify_crossings(detector: ThresholdCrossingDetector) -> tuple[IntArray, IntArray]:
    """Return the first readings of the runs past the threshold that are failures, and of those that are transient dips.

    A run is a dip if the unit recovers from it without a reset, and most units recover from their first run. Abrupt
    and gradual runs are counted apart, since a fleet can have abrupt dips and gradual failures.
    """
    readings = detector.readings
    run_length = detector.run_length
    starts = np.flatnonzero(run_length == CONFIRMATION_COUNT) - CONFIRMATION_COUNT + 1
    recovery_rows = np.flatnonzero(detector.has_recovered)
    recovered_starts, first_indices = np.unique(detector.latest_crossing[recovery_rows], return_index=True)
    recoveries = find_recoveries(detector.steps)
    is_renewed = (recoveries.is_unconfirmed | recoveries.is_reset)[recovery_rows[first_indices]]
    is_recovered = np.isin(starts, recovered_starts[~is_renewed])
    is_first = np.diff(readings.unit_index[starts], prepend=-1) > 0
    is_abrupt = detector.steps.is_abrupt[starts]
    is_dip = np.zeros(len(starts), bool)
    for is_same_kind in (is_abrupt, ~is_abrupt):
        if 2 * (is_recovered & is_first & is_same_kind).sum() > (is_first & is_same_kind).sum():
            is_dip |= is_recovered & is_same_kind
    is_dip |= is_abrupt & _is_unfinished_dip(detector, starts, starts[is_dip & is_abrupt])
    last_rows = readings.last_row
    short_runs = last_rows[detector.is_expected_crossing[last_rows] & (run_length[last_rows] < CONFIRMATION_COUNT)]
    return np.sort(np.r_[starts[~is_dip], short_runs - run_length[short_runs] + 1]), starts[is_dip]


def _is_unfinished_dip(detector: ThresholdCrossingDetector, starts: IntArray, dip_starts: IntArray) -> BoolArray:
    """Return which runs end the record, and are no longer than the longest dip."""
    readings = detector.readings
    run_starts = np.arange(len(detector.run_length)) - detector.run_length + 1
    longest_dip = detector.run_length[np.isin(run_starts, dip_starts)].max(initial=0)
    last_rows = readings.last_row[readings.unit_index[starts]]
    return (run_starts[last_rows] == starts) & (detector.run_length[last_rows] <= longest_dip)
