"""Inference of the columns of counts, entry ages and interval starts that no option names.

A column is used if its name and its contents agree. If only one of them suggests a role, reading stops: as a covariate
or as an excluded column, it would bias every estimate without a sign.
"""

import re
from collections.abc import Iterable

import numpy as np

from rul.core.array_types import FloatArray
from rul.core.errors import InputError
from rul.core.fleet import Fleet
from rul.sources.table.covariates.static_leakage import find_static_leakage
from rul.sources.table.episodes.fleet_builder import FleetBuilder, get_last_observed
from rul.sources.table.life_data.ages import read_row_ages
from rul.sources.table.life_data.column_names import NameRole, classify_name
from rul.sources.table.life_data.counts import is_count
from rul.sources.table.machine_histories import MachineHistories
from rul.sources.table.parsing.columns import ParsedColumns

DESCRIPTION_BY_OPTION = {
    "count": "the number of units in each row",
    "entry": "the age at which observation began",
    "interval_start": "the last age at which the unit was known to work",
}
_START_ROLES = (NameRole.ENTRY, NameRole.INTERVAL_START, NameRole.START)
_MIN_AGREEING_FRACTION = 0.9  # of the rows; the others are typing errors, which reading the column then reports
_MIN_SERIAL_COUNT = 5  # consecutive numbers that may be a row number
_MIN_SETTING_LEVEL_COUNT = 4  # fewer distinct values without a 1 may be a frequency of 50 or 60 Hz
_MIN_MEAN_SURVIVOR_COUNT = 5  # in a row of survivors, beside rows of single failures
_MIN_CHANCE_VIOLATION_COUNT = 5  # values above the end age if they were unrelated; none has a probability under 1%
_MIN_CHANCE_VIOLATION_FRACTION = 0.05


def find_open_interval_column(table: ParsedColumns, time_column: str, columns: Iterable[str]) -> str | None:
    """Return the one of `columns` that is named like a start, and is filled in rows where `time_column` is empty."""
    if table.numbers[time_column].is_text:
        return None
    lacks_end = np.isnan(table.numbers[time_column].values)
    for column in columns:
        if classify_name(column) in _START_ROLES and np.isfinite(table.numbers[column].values[lacks_end]).any():
            return column
    return None


def find_count_column(table: ParsedColumns, columns: Iterable[str]) -> str | None:
    """Return the one of `columns` whose name and contents are those of a count, if there is exactly one."""
    matches = [column for column in columns if _is_named_count(column, table.numbers[column].values)]
    return matches[0] if len(matches) == 1 else None


def infer_column_roles(
    builder: FleetBuilder,
    histories: MachineHistories,
    columns: Iterable[str],
    open_options: list[str],
    is_lifetime: bool,
) -> dict[str, str]:
    """Return the column for each of `open_options` that one of `columns` evidently is.

    Args:
        builder: The units and their outcomes.
        histories: Their table.
        columns: The candidate covariates that no option names.
        open_options: Those keys of `DESCRIPTION_BY_OPTION` that have no value.
        is_lifetime: Whether each unit has one row. In histories, only a name suggests a role.

    Raises:
        InputError: If a column may have a role, or two columns have the same one.
    """
    column_by_option: dict[str, str] = {}
    suspects = []
    for column in columns:
        options, is_certain = _classify_count(builder, histories, column, is_lifetime)
        if not options:
            options, is_certain = _classify_start(builder, histories, column, is_lifetime)
        options = [option for option in options if option in open_options]
        if options and is_certain and column_by_option.setdefault(options[0], column) != column:
            raise _build_ambiguity_error(column, options, f' So may "{column_by_option[options[0]]}".')
        if options and not is_certain:
            suspects.append((column, options))
    for column, options in suspects:
        if not column_by_option.keys() & options:
            raise _build_ambiguity_error(column, options)
    return column_by_option


def _build_ambiguity_error(column: str, options: list[str], addition: str = "") -> InputError:
    name = column if re.fullmatch(r"\w+", column, re.ASCII) else f'"{column}"'
    roles = ", or ".join(DESCRIPTION_BY_OPTION[option] for option in options)
    remedies = " or ".join(f"data.{option}={name}" for option in options)
    return InputError(
        f'"{column}" may be {roles}.{addition} If it is, give {remedies}. Otherwise give data.keep=[{name}] to use it '
        f"as a covariate, or data.ignore=[{name}]."
    )


def _has_count_values(values: FloatArray) -> bool:
    observed = values[~np.isnan(values)]
    return bool(observed.any() and is_count(observed).mean() >= _MIN_AGREEING_FRACTION)


def _is_serial(values: FloatArray) -> bool:
    return bool(len(values) >= _MIN_SERIAL_COUNT and (np.diff(np.sort(values)) == 1).all())


def _is_named_count(column: str, values: FloatArray) -> bool:
    if classify_name(column) is not NameRole.COUNT or not _has_count_values(values) or _is_serial(values):
        return False
    levels = np.unique(values[~np.isnan(values)])
    return bool("freq" not in column.casefold() or levels[0] <= 1 or len(levels) >= _MIN_SETTING_LEVEL_COUNT)


def _classify_count(
    builder: FleetBuilder, histories: MachineHistories, column: str, is_lifetime: bool
) -> tuple[list[str], bool]:
    """Return ["count"] if `column` may hold counts, and whether that is certain. Reject a count of survivors."""
    sorted_rows = histories.sorted_rows
    fleet = builder.fleet
    row_values = sorted_rows.table.numbers[column].values[sorted_rows.source_rows[builder.source_rows]]
    values = row_values[fleet.last_row]
    role = classify_name(column)
    is_named_count = _is_named_count(column, sorted_rows.table.numbers[column].values[sorted_rows.order])
    if not is_lifetime:
        # Groups that share a name look like histories that contradict themselves. A varying column is else a sensor.
        is_static = (row_values == values[fleet.unit_index]).all() and values.max() > 1
        is_inconsistent = bool(sorted_rows.validation_errors or sorted_rows.conflicts)
        return ["count"] if is_named_count and (is_static or is_inconsistent) else [], False
    if is_named_count:
        return ["count"], len(sorted_rows.order) == len(fleet)  # rows that share a name may be groups or duplicates
    if not _has_count_values(values) or np.nanmax(values) <= 1:
        return [], False
    if role is NameRole.SURVIVOR_COUNT:
        raise InputError(
            f'"{column}" counts units that have not failed, in the rows of the failures. Give the failures and the '
            "survivors separate rows, with their numbers in one column, data.count. If it is no such count, name it "
            "in data.keep or data.ignore."
        )
    is_measure = column.casefold().startswith(("w", "amount", "total")) and np.nanmin(values) > 1  # such as kilograms
    is_possible = (role is NameRole.POSSIBLE_COUNT and not is_measure) or _is_grouped(values, fleet)
    return ["count"] if role is NameRole.COUNT or (is_possible and not _is_serial(values)) else [], False


def _is_grouped(values: FloatArray, fleet: Fleet) -> bool:
    """Return whether `values` (units,) are small for failures and large for survivors, as the counts of groups are."""
    failed = fleet.failed
    if failed.all() or not failed.any() or not is_count(values).all():
        return False
    if values[~failed].mean() < max(_MIN_MEAN_SURVIVOR_COUNT, 3 * values[failed].mean()):
        return False
    failure_ages = fleet.end_age[failed]
    has_row_per_age = len(np.unique(failure_ages)) == len(failure_ages)
    shares_ages = np.isin(fleet.end_age[~failed], failure_ages).mean() > 0.5
    return bool(np.mean(values[failed] == 1) >= 0.5 or (has_row_per_age and shares_ages and np.ptp(values[failed]) > 0))


def _classify_start(
    builder: FleetBuilder, histories: MachineHistories, column: str, is_lifetime: bool
) -> tuple[list[str], bool]:
    """Return which of "entry" and "interval_start" `column` may hold, and whether that is certain."""
    fleet = builder.fleet
    sorted_rows = histories.sorted_rows
    role = classify_name(column)
    numbers = sorted_rows.table.numbers[column]
    if role not in _START_ROLES:
        if not is_lifetime or numbers.is_text:
            return [], False
        values = numbers.values[sorted_rows.source_rows[builder.source_rows[fleet.last_row]]]
        return [_infer_start_option(values, fleet) or "entry"] if _is_bounded_by_end_age(values, fleet) else [], False

    sorted_rows.table.load_raw_columns([column])
    try:
        row_ages = read_row_ages(builder, histories, column)
    except InputError:  # not times of this table's kind
        return ["entry"] if role is NameRole.ENTRY and is_lifetime else [], False
    ages = get_last_observed(row_ages, fleet)
    is_observed = ~np.isnan(ages)
    if not (ages > 0).any():
        return [], False
    precedes_end = np.mean(ages[is_observed] <= fleet.end_age[is_observed]) >= _MIN_AGREEING_FRACTION
    if not is_lifetime:
        is_static = not (np.abs(row_ages - ages[fleet.unit_index]) > 0).any()
        return ["entry"] if role is NameRole.ENTRY and precedes_end and is_static else [], True
    if not precedes_end:
        return ["entry"] if role is NameRole.ENTRY else [], False
    option = _infer_start_option(ages, fleet)
    if role is NameRole.INTERVAL_START or option == "interval_start":
        is_side = (
            role is NameRole.INTERVAL_START and option == "entry" and not re.search("last|prev", column.casefold())
        )
        return (["interval_start", "entry"], False) if is_side else (["interval_start"], True)
    return (["entry"], True) if role is NameRole.ENTRY else (["entry", "interval_start"], False)


def _infer_start_option(ages: FloatArray, fleet: Fleet) -> str | None:
    """A survivor was last known to work at its end age, but entered before it. Return None if there is no survivor."""
    censored_ages = ages[~fleet.failed]
    if not len(censored_ages):
        return None
    if (censored_ages == fleet.end_age[~fleet.failed]).all() or np.isnan(censored_ages).all():
        return "interval_start"
    return "entry" if np.nanmax(censored_ages) > 0 else None


def _is_bounded_by_end_age(values: FloatArray, fleet: Fleet) -> bool:
    """Return whether no value exceeds its unit's end age, although many would if the two were unrelated."""
    if not ((values >= 0) & (values <= fleet.end_age)).all() or (values == fleet.end_age).all():
        return False
    chance_count = np.searchsorted(np.sort(fleet.end_age), values).sum() / len(fleet)
    if chance_count < max(_MIN_CHANCE_VIOLATION_COUNT, _MIN_CHANCE_VIOLATION_FRACTION * len(fleet)):
        return False
    return find_static_leakage(values, fleet, is_numeric=True) is None
