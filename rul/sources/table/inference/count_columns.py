"""The column of counts in a table of units in service, which training need not have had."""

from rul.sources.table.life_data.column_names import NameRole, classify_name
from rul.sources.table.life_data.column_roles import find_count_column
from rul.sources.table.life_data.row_units import split_counted_rows
from rul.sources.table.options import ReaderOptions, TableSchema
from rul.sources.table.parsing.columns import ParsedColumns
from rul.sources.table.parsing.names import match_columns
from rul.sources.table.parsing.reader import TableReader


def list_count_columns(reader: TableReader, schema: TableSchema, used_columns: set[str]) -> list[str]:
    """Return the columns that are named like counts, and to which training gave no other role."""
    names = [name for name in reader.header if name not in used_columns and classify_name(name) is NameRole.COUNT]
    return [name for name in names if schema.is_lifetime_table and not match_columns(name, schema.ignored_columns)]


def resolve_counts(
    table: ParsedColumns, options: ReaderOptions, candidates: list[str], notes: list[str]
) -> ReaderOptions:
    """Return `options` with the one of `candidates` that holds counts, and make each counted row a unit."""
    if column := find_count_column(table, candidates):
        table.load_raw_columns([column])
        notes.append(f'"{column}" was read as the number of units in each row.')
        options = options.model_copy(update={"count": column})
    if options.count:
        split_counted_rows(table, str(options.unit), options.count, str(options.time or options.installed))
    return options
