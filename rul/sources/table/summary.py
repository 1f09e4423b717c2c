"""The opening notes on a training table: what was read, and which columns are used."""

from rul.core.fleet import Fleet
from rul.core.formatting import format_names
from rul.sources.table.machine_histories import MachineHistories
from rul.sources.table.options import TableSchema
from rul.sources.table.parsing.long_format import PivotedTableReader
from rul.sources.table.parsing.reader import MAX_LISTED_COLUMN_COUNT
from rul.sources.table.parsing.table_set import TableSet


def summarize_table(fleet: Fleet, schema: TableSchema, histories: MachineHistories, tables: TableSet) -> list[str]:
    """Return the notes on `fleet`, which was read from `tables` by way of `histories`."""
    return [_describe_units(fleet, schema, _count_input_rows(histories, tables)), *_describe_columns(fleet)]


def _count_input_rows(histories: MachineHistories, tables: TableSet) -> int:
    """Count the data rows of the table, before any are merged or added, or those of the logs if there is no table."""
    if histories.event_log.is_log_only:
        return sum(len(log.rows) for log in tables.read_logs(tables.options, None))
    reader = histories.sorted_rows.table.reader
    return reader.source_row_count if isinstance(reader, PivotedTableReader) else len(histories.sorted_rows.order)


def _describe_units(fleet: Fleet, schema: TableSchema, row_count: int) -> str:
    machine_count = len(set(fleet.machines.tolist()))
    units = f"{len(fleet):,} units"
    if machine_count != len(fleet):
        units = f"{len(fleet):,} lives of {machine_count:,} machines"
    if fleet.counts is not None:
        units = f'{fleet.counts.sum():,} units by "{schema.count}"'
    if fleet.timestamps is None:
        origin = ""
    elif schema.age:
        origin = f', counted on from the first reading of "{schema.age}"'
    elif schema.installed:
        origin = ", counted from installation or repair"
    else:
        origin = ", counted from installation or repair, else from the first row"
    summary = (
        f"Read {row_count:,} rows: {units}, of which {fleet.unit_counts[fleet.failed].sum():,} failed. "
        f"Ages are in {fleet.time_unit}{origin}."
    )
    if schema.parts:
        summary += f" {'Causes' if schema.has_causes else 'Parts'}: {format_names(schema.parts)}."
    return summary


def _describe_columns(fleet: Fleet) -> list[str]:
    columns = format_names(fleet.columns, MAX_LISTED_COLUMN_COUNT) or "none, so age is the only predictor"
    notes = [f"Columns used: {columns}."]
    if fleet.static_covariates:
        notes.append(
            "Static covariates, assumed known from a unit's start: "
            f"{format_names(fleet.static_covariates, MAX_LISTED_COLUMN_COUNT)}. "
            "If one was filled in later, name it in data.ignore."
        )
    return notes
