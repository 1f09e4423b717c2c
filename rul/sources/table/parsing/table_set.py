"""The tables of one fleet: readings, static covariates and event logs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from rul.core.errors import InputError
from rul.core.formatting import format_names
from rul.sources.table.covariates.static_table import join_static_table
from rul.sources.table.events.log_table import LOG_OPTIONS, LogTable, open_side_table, read_log_table
from rul.sources.table.events.observation_grid import build_observation_rows
from rul.sources.table.implied_columns import add_implied_columns, list_implied_columns
from rul.sources.table.options import DecimalMark, ReaderOptions, TableSchema
from rul.sources.table.parsing.columns import ParsedColumns, read_columns
from rul.sources.table.parsing.files import TableSource, open_table
from rul.sources.table.parsing.formats.dataframe import open_dataframe
from rul.sources.table.parsing.long_format import pivot_long_table
from rul.sources.table.parsing.names import match_columns
from rul.sources.table.parsing.nevada_chart import NevadaLifetimes, convert_nevada_chart
from rul.sources.table.parsing.nevada_layout import find_nevada_layout
from rul.sources.table.parsing.reader import (
    FILE_COLUMN,
    MAX_LISTED_COLUMN_COUNT,
    ROW_COLUMN,
    ROW_NUMBER_COLUMN,
    translate_read_errors,
)


class TableSet:
    """Opens a fleet's tables. `reader` has the columns of the readings, the static table and the implied columns.

    Args:
        sources: The tables, by the name of their option. Without "path", the rows are built from the event logs.
        options: The column names and parsing options.
        expected_columns: Names that identify the header of the readings.
        schema: The schema of a trained model, when reading for inference.
        as_of: The time after which log entries are ignored.
        option_prefix: The prefix of the options that messages name. It is empty for inference.
        accepts_lifetimes: Whether a table without a unit column has a unit in each row, or may be a Nevada chart.

    Raises:
        InputError: A table cannot be opened, or there are neither readings nor logs.
    """

    def __init__(
        self,
        sources: Mapping[str, TableSource],
        options: ReaderOptions,
        expected_columns: Sequence[str],
        schema: TableSchema | None = None,
        as_of: np.datetime64 | float | None = None,
        option_prefix: str = "data.",
        accepts_lifetimes: bool = False,
    ) -> None:
        self.sources = sources
        self.options = options
        self.schema = schema
        self.as_of = as_of
        self.option_prefix = "" if schema else option_prefix
        self.notes: list[str] = []
        self.grid_step: float | None = None  # the time between rows, if the fleet is built from logs alone
        self.metadata_columns: list[str] = []  # of a long table, which its wide form lacks
        self.nevada_chart: NevadaLifetimes | None = None
        self._logs: list[LogTable] = []
        self._static_table = None
        if "attributes" in sources:
            self._static_table = open_side_table("attributes", sources["attributes"], options, self.option_prefix)
        if "path" in sources:
            self._open_readings(expected_columns)
            if accepts_lifetimes and len(sources) == 1 and not options.tag:
                self._convert_nevada_chart()
                self._assign_row_names()
        else:
            self._open_observation_grid()
        self.joined_columns: list[str] = []
        if self._static_table:
            static_reader, key = self._static_table
            self.joined_columns = [
                name for name in static_reader.header if name and name != key and not self._main_reader.has_column(name)
            ]
        implied_names = list_implied_columns(self._main_reader, self.options)
        self.reader = replace(
            self._main_reader,
            header=[*self._main_reader.header, *self.joined_columns, *implied_names],
            implied_columns=implied_names,
        )

    @property
    def has_event_logs(self) -> bool:
        """Whether there is a log of failures or replacements."""
        return any(option in self.sources for option in LOG_OPTIONS if option != "codes")

    def read_columns(
        self, unit_column: str, raw_columns: Sequence[str], numeric_columns: Sequence[str]
    ) -> ParsedColumns:
        """Read `raw_columns` and `numeric_columns`, and join those of the static table on `unit_column`."""
        decimal = self.options.decimal
        stored_decimal = self.schema.decimal if self.schema else None
        added_columns = {*self.joined_columns, *self.reader.implied_columns}
        table = read_columns(
            self._main_reader,
            [name for name in raw_columns if name not in added_columns],
            [name for name in numeric_columns if name not in added_columns],
            decimal,
            stored_decimal,
        )
        add_implied_columns(table, self.reader.implied_columns, unit_column, self.options)
        static_columns = [name for name in self.joined_columns if name in {*raw_columns, *numeric_columns}]
        if self._static_table and static_columns:
            static_reader, key = self._static_table
            static_numeric = [name for name in static_columns if name in numeric_columns]
            static_table = read_columns(
                static_reader, [key, *static_columns], static_numeric, decimal, table.decimal or stored_decimal
            )
            self.notes += join_static_table(table, unit_column, static_table, key)
        return table

    def read_logs(
        self, options: ReaderOptions, has_dates: bool | None, decimal: DecimalMark | None = None
    ) -> list[LogTable]:
        """Return the event logs, truncated at `as_of`. They are read once, with the arguments of the first call."""
        if not self._logs:
            log_options = [option for option in LOG_OPTIONS if option in self.sources]
            self._logs = [
                read_log_table(name, self.sources[name], options, self.option_prefix, has_dates, decimal)
                for name in log_options
            ]
            if self.as_of is not None:
                for log in self._logs:
                    log.truncate_after(self.as_of)
        return self._logs

    def _open_readings(self, expected_columns: Sequence[str]) -> None:
        options = self.options
        schema = self.schema
        long_columns = [name for name in (options.tag, options.value) if name]
        reader = open_table(
            self.sources["path"],
            [*expected_columns, *long_columns],
            options.sheet,
            options.encoding,
            self.option_prefix,
        )
        # A model that was trained on a long table also reads its wide form.
        accepts_wide = schema is not None and schema.tag is not None and not any(map(reader.has_column, long_columns))
        if not long_columns or accepts_wide:
            self._main_reader = reader
            return
        pivoted = pivot_long_table(reader, options)
        self._main_reader = pivoted
        self.metadata_columns = pivoted.metadata_columns
        tag_list = format_names(pivoted.tags, MAX_LISTED_COLUMN_COUNT)
        self.notes.append(f'Each tag in "{options.tag}" was read as a column: {tag_list}.')
        if self.metadata_columns:
            column_list = format_names(self.metadata_columns, MAX_LISTED_COLUMN_COUNT)
            self.notes.append(f"Excluded (describes a tag or a single value): {column_list}.")

    def _convert_nevada_chart(self) -> None:
        """Replace a table that has no time column, and has the layout of a Nevada chart, by its lifetimes."""
        reader = self._main_reader
        options = self.options
        # The header of the shipping periods may match a model's time column, as "Month" does.
        time_headers = reader.header if self.schema and self.schema.columns else reader.header[1:]
        has_time = options.time and (not self.schema or match_columns(options.time, time_headers))
        if has_time or options.installed or reader.files or reader.accepts_cmapss_names:
            return
        with translate_read_errors(reader.name, self.option_prefix):
            layout = find_nevada_layout(reader, options.date_order)
        if layout is None:
            return
        if self.as_of is not None:
            raise InputError(f"as_of does not apply to the Nevada chart {reader.name}. Remove its later columns.")
        self.nevada_chart = convert_nevada_chart(layout, options, self.option_prefix, includes_returns=not self.schema)
        self._main_reader = replace(
            open_dataframe(self.nevada_chart.table, reader.name), option_prefix=self.option_prefix
        )
        self.options = options.model_copy(update=self.nevada_chart.column_by_option)
        self.notes.append(self.nevada_chart.note)

    def _assign_row_names(self) -> None:
        unit = self.options.unit
        reader = self._main_reader
        lacks_stored_unit = self.schema and unit == self.schema.unit and not reader.has_column(self.schema.unit)
        has_histories = reader.accepts_cmapss_names or self.options.time == ROW_COLUMN
        if not has_histories and (not unit or (lacks_stored_unit and unit != FILE_COLUMN)):
            self.options = self.options.model_copy(update={"unit": ROW_NUMBER_COLUMN})
            self.notes.append(
                f"Units are named by their row. To name them by a column, give {self.option_prefix}unit=..."
            )

    def _open_observation_grid(self) -> None:
        logs = self.read_logs(self.options, self.schema.has_dates if self.schema else None)
        machine_names = []
        if not logs:
            raise InputError(
                f"Without readings, give the logs: {self.option_prefix}failures=... and {self.option_prefix}changes=..."
            )
        if self._static_table:
            static_reader, key = self._static_table
            machine_names = read_columns(static_reader, [key], [], None).encode_labels(key)[0]
        rows, self.grid_step, note = build_observation_rows(logs, machine_names, self.schema, self.as_of)
        names = {"unit": self.options.unit or logs[0].unit_column, "time": self.options.time or logs[0].time_column}
        self.options = self.options.model_copy(update=names)
        self._main_reader = open_table(rows.rename(columns=names), [], None, None, self.option_prefix)
        self._main_reader.name = "the logged fleet"
        self.notes.append(note)
