"""Reading a table of units in service with the schema of a model's training table."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rul.core.array_types import BoolArray, FloatArray
from rul.core.data_quality import DataQualityIssue
from rul.core.errors import InputError
from rul.core.fleet import Dataset, Fleet
from rul.core.formatting import format_names
from rul.sources.table.covariates.categories import build_indicator, format_indicator_name, read_levels, recode_levels
from rul.sources.table.episodes.fleet_builder import FleetBuilder, allocate_readings, expand_by_cause
from rul.sources.table.events.labels import read_failure_flags
from rul.sources.table.inference.attribute_checks import AttributeChecker
from rul.sources.table.inference.count_columns import list_count_columns, resolve_counts
from rul.sources.table.inference.current_episodes import (
    check_ages,
    find_episodes_without_rows,
    find_retirements,
    select_current_episodes,
    select_episodes_at,
)
from rul.sources.table.life_data.counts import apply_counts
from rul.sources.table.machine_histories import MachineHistories, read_machine_histories
from rul.sources.table.options import PATH_OPTIONS, ColumnMapping, ReaderOptions, TableSchema
from rul.sources.table.parsing.files import TableSource
from rul.sources.table.parsing.names import find_cmapss_column, has_cmapss_numbering
from rul.sources.table.parsing.reader import MAX_LISTED_COLUMN_COUNT, TableReader
from rul.sources.table.parsing.table_set import TableSet
from rul.sources.table.parsing.time_option import parse_time
from rul.sources.table.parsing.times import find_time_unit

MISSING_INPUT_MESSAGE = "Name the table of units in service with input=..."


def read_inference_table(
    source: TableSource | None, schema: TableSchema, *, as_of: object = None, **overrides: Any
) -> Dataset:
    """Read each machine's current life.

    Args:
        source: The readings, as a path or a DataFrame. None for a model that was trained on logs alone.
        schema: The schema of the model's training table.
        as_of: A date or a number, like the table's times. Later rows and events are ignored.
        **overrides: Fields of `ReaderOptions`. A side table may be a DataFrame.

    Returns:
        A fleet with the columns of `schema`, with notes and with the data-quality issues of its units.

    Raises:
        InputError: If a table or column that the model needs is missing, or a machine's rows contradict each other.
    """
    sources = {option: overrides.pop(option, None) for option in PATH_OPTIONS} | {"path": source}
    options = _merge_options(schema, overrides)
    training_names = _map_to_training_columns(schema)
    sources = _validate_sources(sources, schema, training_names)
    if as_of is not None:
        as_of = parse_time(as_of, schema.has_dates, "as_of", options.date_order or schema.date_order)
    expected_columns = [*filter(None, (options.unit, options.time, options.installed)), *training_names.values()]
    tables = TableSet(sources, options, expected_columns, schema, as_of, accepts_lifetimes=schema.is_lifetime_table)
    reader = tables.reader
    if training_names and all(map(find_cmapss_column, training_names)) and has_cmapss_numbering(reader.header):
        reader.accepts_cmapss_names = True
    is_aged_to_cutoff = (
        as_of is not None and schema.is_lifetime_table and schema.has_dates and not tables.has_event_logs
    )
    options = _resolve_key_columns(reader, tables.options, schema, is_aged_to_cutoff)
    input_names = _resolve_covariate_columns(reader, training_names, schema)

    unit_column = str(options.unit)
    time_columns = [name for name in (options.time, options.installed, options.ended, options.age) if name]
    time_columns += filter(None, (options.count, options.interval_start))
    flag_columns = _find_flag_columns(reader, schema)
    key_columns = [unit_column, *time_columns, *flag_columns]
    text_columns = [
        input_names[name]
        for name, training_name in training_names.items()
        if training_name != name or name in schema.category_levels
    ]
    numeric_columns = [name for name in input_names.values() if name not in text_columns]
    used_columns = {*key_columns, *input_names.values()}
    count_columns = list_count_columns(reader, schema, used_columns) if not options.count else []
    numeric_columns += [*time_columns, *count_columns]
    attribute_checker = AttributeChecker(schema, reader)
    text_columns += attribute_checker.text_columns.values()
    numeric_columns += attribute_checker.numeric_columns.values()
    table = tables.read_columns(unit_column, [*key_columns, *text_columns], numeric_columns)
    if schema.is_lifetime_table:
        options = resolve_counts(table, options, count_columns, tables.notes)
    row_cutoff = None if is_aged_to_cutoff and options.time else as_of
    histories = read_machine_histories(tables, table, options, None, schema=schema, as_of=row_cutoff, all_failures=True)

    issues: list[DataQualityIssue] = []
    if is_aged_to_cutoff:
        builder = select_episodes_at(histories, as_of)
    else:
        builder, issues = select_current_episodes(histories, as_of)
    issues += check_ages(builder, histories, options.age)
    issues += attribute_checker.check_units(builder, histories.sorted_rows)
    builder = _add_readings(builder, histories, schema, training_names, input_names)
    is_flagged = _find_flagged_rows(histories, flag_columns, schema.is_lifetime_table)
    if options.interval_start and options.time and not flag_columns and not options.ended:
        is_flagged = ~histories.is_open_ended
    has_failed, has_ended = find_retirements(builder, histories, unit_column, is_flagged, as_of)
    histories.sorted_rows.validate_repeated_rows(list(input_names.values()), options.merge)
    if errors := histories.sorted_rows.validation_errors:
        raise next(iter(errors.values()))

    histories.notes.extend(_report_missing_logs(schema, tables))
    if unused_columns := [name for name in reader.header if name and name not in {*used_columns, options.count}]:
        names = format_names(unused_columns, MAX_LISTED_COLUMN_COUNT)
        histories.notes.append(f"Columns that the model does not use: {names}.")
    if histories.error_codes:
        builder = histories.error_codes.add_count_columns(builder)
    builder = builder.replace_fleet_fields(failed=has_failed, ended=has_ended)
    if options.count:
        builder = apply_counts(builder, histories.sorted_rows, options.count)
    fleet = builder.fleet
    if list(fleet.columns) != schema.columns:
        fleet = fleet.select_columns(schema.columns)
    if schema.has_causes:
        fleet, issues = _expand_units_by_cause(fleet, issues, schema.parts)
    notes = list(dict.fromkeys(histories.notes))
    return Dataset(
        reader.name.removeprefix("the "), fleet, notes=notes, table_schema=schema.model_dump(), issues=issues
    )


def _merge_options(schema: TableSchema, overrides: dict[str, Any]) -> ReaderOptions:
    stored_options = {name: getattr(schema, name) for name in ColumnMapping.model_fields}
    if not schema.has_dates:
        stored_options["serial_dates"] = False
    requested_options = {name: value for name, value in overrides.items() if value not in (None, [])}
    requested_options["merge"] = schema.merge or requested_options.get("merge", False)
    return ReaderOptions(**stored_options | requested_options)


def _map_to_training_columns(schema: TableSchema) -> dict[str, str]:
    """Map each of the model's columns, except code counts, to the column of the training table that it came from."""
    condition_by_indicator = {
        format_indicator_name(name, level): name for name, levels in schema.condition_levels.items() for level in levels
    }
    return {
        name: condition_by_indicator.get(name, name) for name in schema.columns if name not in schema.code_count_columns
    }


def _validate_sources(
    sources: dict[str, Any], schema: TableSchema, training_names: dict[str, str]
) -> dict[str, TableSource]:
    """Return the sources that are given and that the model uses. Raise InputError if it lacks one."""
    sources = {option: source for option, source in sources.items() if source is not None}
    for option, source in sources.items():
        if not isinstance(source, str | Path | pd.DataFrame):
            raise InputError(f"{option} must be a table, as a DataFrame or a path, and not a {type(source).__name__}.")
    is_log_only = schema.grid_step is not None
    if "path" in sources and is_log_only:
        raise InputError(
            "The model was trained on logs alone. Give them as in training, such as codes=..., and no input."
        )
    needs_readings = bool(set(training_names.values()) - set(schema.joined_columns)) or not sources
    if "path" not in sources and not is_log_only and needs_readings:
        raise InputError(MISSING_INPUT_MESSAGE)
    if "codes" not in sources and len(training_names) < len(schema.columns):
        raise InputError("The model counts error codes. Give their log with codes=...")
    if "path" in sources and not schema.code_count_columns:
        sources.pop("codes", None)
    return sources


def _report_missing_logs(schema: TableSchema, tables: TableSet) -> list[str]:
    missing_options = format_names(
        f"{option}=..." for option in schema.log_options if option != "codes" and option not in tables.sources
    )
    if schema.has_event_logs and not tables.has_event_logs:
        return [
            f"No log was given with {missing_options or 'events=...'}, so no unit is assumed to have been repaired."
        ]
    if missing_options:
        return [f"Training also had {missing_options}, without which units may seem older than they are."]
    return []


def _resolve_key_columns(
    reader: TableReader, options: ReaderOptions, schema: TableSchema, is_aged_to_cutoff: bool
) -> ReaderOptions:
    """Return `options` with the unit and time columns spelled as in the header."""
    key_options = ("unit", "time", "installed", "age", "ended", "count", "interval_start")
    names = {option: getattr(options, option) for option in key_options}
    for option in ("count", "interval_start"):  # optional, unless the request names another column than training did
        if names[option] == getattr(schema, option) and not reader.has_column(names[option] or ""):
            names[option] = None
    if names["interval_start"] == names["time"]:
        names["interval_start"] = None
    if is_aged_to_cutoff and options.installed and not reader.has_column(names["time"]):
        names["time"] = None  # the age runs from the installation to `as_of`
    if not reader.has_column(names["ended"] or ""):
        names["ended"] = None
    resolved = {option: name and reader.find_column(name, option) for option, name in names.items()}
    input_unit = find_time_unit(resolved["time"] or "")
    training_unit = find_time_unit(schema.time_unit)
    has_known_units = not schema.has_dates and input_unit and training_unit
    if has_known_units and input_unit not in (training_unit, find_time_unit(schema.time)):
        raise InputError(
            f'"{resolved["time"]}" in {reader.name} counts {input_unit}, but the model was trained on {training_unit}.'
        )
    return options.model_copy(update=resolved)


def _resolve_covariate_columns(
    reader: TableReader, training_names: dict[str, str], schema: TableSchema
) -> dict[str, str]:
    """Map each of the model's columns to its column in the header. Raise InputError if one is missing."""
    missing_names = [name for name in dict.fromkeys(training_names.values()) if not reader.has_column(name)]
    input_names = {
        name: reader.find_column(training_name)
        for name, training_name in training_names.items()
        if reader.has_column(training_name)
    }
    # Names are matched without punctuation, but "T+" must not substitute for a missing "T-".
    missing_names += [
        training_names[name]
        for name, input_name in input_names.items()
        if input_name != training_names[name] and input_name in training_names.values()
    ]
    if missing_names:
        quoted_names = format_names(f'"{name}"' for name in missing_names)
        message = f"{reader.name} has no column {quoted_names}, which the model needs. {reader.column_summary}"
        if set(missing_names) & set(schema.joined_columns):
            message += " Give the table of static covariates with attributes=..."
        raise InputError(message)
    return input_names


def _find_flag_columns(reader: TableReader, schema: TableSchema) -> dict[str, bool]:
    """Map each outcome column of `schema` that the header has to whether true means failed in it."""
    polarities = dict.fromkeys(schema.failure_flags, True)
    if schema.censored_flag:
        polarities[schema.censored_flag] = False
    return {reader.find_column(name): polarity for name, polarity in polarities.items() if reader.has_column(name)}


def _find_flagged_rows(
    histories: MachineHistories, flag_columns: dict[str, bool], is_lifetime_table: bool
) -> BoolArray:
    """Return whether each row of the table is marked as failed. An export of a whole fleet includes such units."""
    table = histories.sorted_rows.table
    is_flagged = np.zeros(len(table.row_numbers), bool)
    if histories.event_log.parts:  # the log says which part failed
        return is_flagged
    for column, true_means_failed in flag_columns.items():
        flags = read_failure_flags(table, column, histories.sorted_rows.order, true_means_failed)
        is_flagged |= flags == 1
        if is_lifetime_table and not true_means_failed and np.unique(flags[~np.isnan(flags)]).tolist() == [0]:
            is_flagged |= np.isnan(flags)  # only censored units are marked, as by "x" among empty cells
    return is_flagged


def _add_readings(
    builder: FleetBuilder,
    histories: MachineHistories,
    schema: TableSchema,
    training_names: dict[str, str],
    input_names: dict[str, str],
) -> FleetBuilder:
    fleet = builder.fleet
    is_before_episode = find_episodes_without_rows(builder)[fleet.unit_index]
    readings = allocate_readings(len(builder.source_rows), len(input_names))
    for index, (name, input_name) in enumerate(input_names.items()):
        values = _read_covariate(histories, schema, name, training_names[name], input_name)[builder.source_rows]
        if name in schema.static_covariates:
            values = _fill_within_units(values, fleet)
        else:
            values[is_before_episode] = np.nan
        readings[:, index] = values
    return builder.replace_fleet_fields(
        readings=readings,
        columns=tuple(input_names),
        static_covariates=tuple(name for name in input_names if name in schema.static_covariates),
        category_levels={name: schema.category_levels[name] for name in input_names if name in schema.category_levels},
    )


def _fill_within_units(values: FloatArray, fleet: Fleet) -> FloatArray:
    """Fill each gap in `values` (rows,) with the unit's previous value, or else with its first."""
    if not np.isnan(values).any():
        return values
    return pd.Series(values).groupby(fleet.unit_index).ffill().groupby(fleet.unit_index).bfill().to_numpy()


def _read_covariate(
    histories: MachineHistories, schema: TableSchema, name: str, training_name: str, input_name: str
) -> FloatArray:
    """Return the model's column `name` for the sorted rows, encoded as in training."""
    if training_levels := schema.category_levels.get(name) or schema.condition_levels.get(training_name):
        levels, level_indices = read_levels(histories.sorted_rows, input_name)
        if new_levels := [level for level in levels if level not in training_levels]:
            histories.notes.append(
                f'"{input_name}" has values that were absent or rare in training: {format_names(new_levels)}.'
            )
        if name in schema.category_levels:
            return recode_levels(level_indices, levels, training_levels)
        level = name.removeprefix(format_indicator_name(training_name, ""))
        return build_indicator(level, levels, level_indices)
    table = histories.sorted_rows.table
    numbers = table.numbers[input_name]
    if numbers.is_text and any(map(str.isdigit, numbers.unparsed_example)):
        raise InputError(
            f'"{input_name}" in {table.reader.name} holds text, such as "{numbers.unparsed_example}", not numbers.'
        )
    return histories.pop_column(input_name)


def _expand_units_by_cause(
    fleet: Fleet, issues: list[DataQualityIssue], causes: list[str]
) -> tuple[Fleet, list[DataQualityIssue]]:
    """Repeat each unit, and each of its issues, for every cause."""
    expanded = expand_by_cause(fleet, dict.fromkeys(causes, fleet.failed))
    expanded_names = dict(zip(fleet.names.tolist(), expanded.names.reshape(-1, len(causes)).tolist(), strict=True))
    return expanded, [replace(issue, unit=name) for issue in issues for name in expanded_names[issue.unit]]
