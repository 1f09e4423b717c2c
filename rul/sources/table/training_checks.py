"""Checks that reject a training table, or exclude some of its machines."""

import numpy as np

from rul.core.errors import InputError
from rul.core.fleet import Fleet
from rul.core.formatting import format_names
from rul.sources.table.episodes.fleet_builder import FleetBuilder
from rul.sources.table.machine_histories import MachineHistories
from rul.sources.table.parsing import limits
from rul.sources.table.sorted_rows import SortedRows
from rul.sources.table.training_options import TableOptions

MIN_UNIT_COUNT = 3  # one each to train, validate and test
_SHAPE_ADVICE = " For a Weibayes bound, state the Weibull shape with data.shape=..."


def validate_sample_size(
    fleet: Fleet, options: TableOptions, histories: MachineHistories, has_event_logs: bool
) -> None:
    """Raise InputError if `fleet` has too few machines or no failure, which only a stated shape makes up for."""
    table_name = histories.sorted_rows.table.reader.name
    if options.needs_failures and not (fleet.end_age > 0).any():
        raise InputError(f"{table_name} has no running time to train on: every unit ends at age 0.")
    if options.shape:
        return
    advice = _SHAPE_ADVICE if options.needs_failures else ""
    if options.needs_failures and not fleet.failed.any():
        if has_event_logs:
            reason = " ".join(["the log has none that follows a unit's readings.", *histories.notes])
        elif options.censored:
            reason = f"data.censored={options.censored} holds in every unit's last row."
        elif (options.ended or options.interval_start) and not options.failure_flags:
            reason = f'"{options.ended or options.time}" is empty.'
        else:
            reason = f"data.failed={format_names(options.failure_flags) or options.failed} holds in no unit's last row."
        raise InputError(f"{table_name} has no failures to train on: {reason}{advice}")
    if fleet.unit_counts.sum() < MIN_UNIT_COUNT:
        raise InputError(
            f'{table_name} has too few units to train on: "{options.unit}" names only {format_names(fleet.names)}, '
            f"and the minimum is {MIN_UNIT_COUNT}.{advice}"
        )


def drop_inconsistent_machines(builder: FleetBuilder, sorted_rows: SortedRows) -> FleetBuilder:
    """Return `builder` without the machines that have a validation error in `sorted_rows`.

    Raises:
        InputError: If more than `limits.MAX_INCONSISTENT_FRACTION` of the machines have one.
    """
    errors = sorted_rows.validation_errors
    if len(errors) > limits.MAX_INCONSISTENT_FRACTION * len(sorted_rows.machine_names):
        message = str(next(iter(errors.values())))
        if 2 * len(sorted_rows.time) < len(sorted_rows.order):
            message += " Most rows repeat a unit and time: does data.unit name the machines?"
        raise InputError(message)
    is_inconsistent = np.isin(builder.machine_index, list(errors))
    if not is_inconsistent.any():
        return builder
    machines = builder.machine_index[is_inconsistent]
    names = format_names(sorted_rows.machine_names[machine] for machine in np.unique(machines))
    sorted_rows.notes.append(f"Units excluded, whose rows contradict each other: {names}. {errors[machines[0]]}")
    return builder.select_rows(~is_inconsistent[builder.fleet.unit_index])


def reject_side_table(sorted_rows: SortedRows, columns: list[str]) -> None:
    """Raise InputError if a table that is given beside an event log holds static covariates or error codes.

    Read as readings, it would end each machine's follow-up at its only row, or at its last code.

    Args:
        sorted_rows: The rows of the table given as `path`.
        columns: Its candidate covariates, without those of other tables.
    """
    table = sorted_rows.table
    if len(sorted_rows.time) == len(sorted_rows.machine_names):
        raise InputError(
            f"{table.reader.name} has one row per unit. Beside a log, give it as data.attributes, and omit "
            "data.path. As a table of lifetimes, it takes data.failed or data.ended, and no log."
        )
    if len(columns) == 1 and table.numbers[columns[0]].unparsed_count >= len(sorted_rows.order):
        intervals = sorted_rows.time_intervals.astype(float)
        if not len(intervals) or np.mean(intervals == np.median(intervals)) < 0.5:
            raise InputError(
                f'{table.reader.name} has only the text in "{columns[0]}", at irregular times, as a log of '
                "error codes has. Give it as data.codes, and omit data.path."
            )
