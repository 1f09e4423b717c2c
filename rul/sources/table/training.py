"""The data source `data=table`: a table of histories or lifetimes to train on."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from rul.core.errors import InputError
from rul.core.fleet import Dataset, Fleet
from rul.core.invalid_values import remove_invalid_values
from rul.sources.table.covariates.exclusion_reasons import ExclusionReason
from rul.sources.table.covariates.selection import CovariateSelector
from rul.sources.table.episodes.fleet_builder import FleetBuilder, expand_by_cause
from rul.sources.table.episodes.lifetime_table import is_lifetime_table
from rul.sources.table.episodes.outcomes import (
    apply_censored_flag,
    apply_end_times,
    apply_failure_flags,
    assign_causes,
    mark_failed,
)
from rul.sources.table.episodes.segmentation import select_operating_episodes
from rul.sources.table.episodes.threshold_failures import apply_threshold
from rul.sources.table.episodes.unobserved import add_unobserved_episodes, count_unused_failures
from rul.sources.table.life_data.column_roles import find_open_interval_column
from rul.sources.table.life_data.counts import apply_counts
from rul.sources.table.life_data.design import apply_intervals, assign_columns, expand_lifetimes, infer_design_columns
from rul.sources.table.life_data.entry import drop_units_before_records, read_entry_ages, start_at_entry
from rul.sources.table.life_data.row_units import split_counted_rows
from rul.sources.table.life_data.stress import report_possible_stresses, validate_stresses, validate_use_condition
from rul.sources.table.machine_histories import MachineHistories, read_machine_histories
from rul.sources.table.options import PATH_OPTIONS
from rul.sources.table.parsing.columns import ParsedColumns
from rul.sources.table.parsing.files import TableSource
from rul.sources.table.parsing.table_set import TableSet
from rul.sources.table.summary import summarize_table
from rul.sources.table.training_checks import drop_inconsistent_machines, reject_side_table, validate_sample_size
from rul.sources.table.training_options import TableOptions
from rul.sources.table.training_schema import build_schema


class Table(TableOptions):
    """The options of `data=table`, and the steps that turn its files into a `Dataset`."""

    @classmethod
    def read(cls, histories: TableSource | None, options: Mapping[str, Any]) -> Dataset:
        """Read `histories` with the fields of this class in `options`. Any table may be a path or a DataFrame."""
        values = {**options, "path": histories}
        frames = {name: values.pop(name) for name in PATH_OPTIONS if isinstance(values.get(name), pd.DataFrame)}
        return cls.from_mapping(values).load(frames.pop("path", None), **frames)

    def load(
        self, frame: pd.DataFrame | None = None, events: pd.DataFrame | None = None, **frames: pd.DataFrame
    ) -> Dataset:
        """Read the table and its side tables.

        Args:
            frame: Replaces the file `path`.
            events: Replaces the file `events`.
            **frames: Replace the other side tables, by option name.

        Returns:
            The fleet, the notes on what was excluded or assumed, and the schema for reading later tables.

        Raises:
            InputError: If the options are inconsistent, or the table is invalid or has too few units or no failures.
        """
        frame_by_option = {"path": frame, "events": events, **frames}
        sources = {option: getattr(self, option) for option in PATH_OPTIONS}
        sources |= {option: frame_by_option[option] for option in sources if frame_by_option.get(option) is not None}
        sources = {option: source for option, source in sources.items() if source is not None}
        self._validate_options(set(sources))
        expected_columns = [name for name in (self.unit, self.time, self.installed, self.ended) if name]
        tables = TableSet(sources, self, expected_columns, accepts_lifetimes=not self.signal)
        return self._resolve_column_names(tables)._build_dataset(tables)

    def _build_dataset(self, tables: TableSet) -> Dataset:
        table = self._read_columns(tables)
        options = self._assign_open_intervals(table, tables)
        options.validate_outcomes_stated(tables.sources)
        histories = options._read_histories(tables, table)
        builder = options._build_units(histories, tables)
        has_lifetimes = not tables.has_event_logs and is_lifetime_table(builder)
        if self.interval_censored and builder.fleet.lengths.max() > 1:  # a second row is a second inspection
            has_lifetimes = False
        if self.needs_failures and not tables.has_event_logs:
            options = infer_design_columns(builder, histories, options, has_lifetimes)
        return options._build_fleet(builder, histories, tables, has_lifetimes)

    def _build_fleet(
        self, builder: FleetBuilder, histories: MachineHistories, tables: TableSet, has_lifetimes: bool
    ) -> Dataset:
        sorted_rows = histories.sorted_rows
        if self.signal and self.limit is not None and not self.has_explicit_outcomes(tables.sources):
            builder = apply_threshold(builder, histories, self.signal, self.limit, self.direction, self.needs_failures)
        if self.count:
            builder = apply_counts(builder, sorted_rows, self.count)
        if self.entry:
            builder = drop_units_before_records(builder, histories, self.entry)
        if has_lifetimes:
            builder = expand_lifetimes(builder, histories, self)
        builder = drop_inconsistent_machines(builder, sorted_rows)
        validate_sample_size(builder.fleet, self, histories, tables.has_event_logs)
        validate_stresses(builder, sorted_rows, self.stress)
        validate_use_condition(self.use, self.stress)

        kept_columns = [*self.keep, *self.stress, *filter(None, [self.signal])]
        selector = CovariateSelector(histories, builder, self.conditions, kept_columns)
        candidate_columns = self.list_candidate_columns(tables.reader.header)
        builder = replace(builder, fleet=self._select_covariates(selector, candidate_columns))
        if self.entry and not has_lifetimes:
            builder = start_at_entry(builder, read_entry_ages(builder, histories, self.entry))
        sorted_rows.validate_repeated_rows(selector.used_columns, self.merge)
        builder = drop_inconsistent_machines(builder, sorted_rows)
        histories.notes.extend(remove_invalid_values(builder.fleet))
        builder = add_unobserved_episodes(builder, histories)
        if unused_count := count_unused_failures(builder, histories):
            histories.notes.append(
                f"Logged failures that were excluded: {unused_count:,}. They repeat an entry, or end a life that "
                "lies outside the readings of its machine."
            )
        if histories.error_codes:
            builder = histories.error_codes.add_count_columns(builder)

        builder = apply_intervals(builder, histories, self, has_lifetimes)
        if not self.stress:
            histories.notes.extend(report_possible_stresses(builder.fleet))

        schema = build_schema(self, builder, histories, selector, tables, has_lifetimes)
        notes = [*summarize_table(builder.fleet, schema, histories, tables), *selector.notes, *histories.notes]
        fleet = expand_by_cause(builder.fleet, builder.failed_by_cause) if builder.failed_by_cause else builder.fleet
        fleet = replace(fleet, is_event_log=histories.event_log.is_log_only)
        return Dataset(tables.reader.name.removeprefix("the "), fleet, notes=notes, table_schema=schema.model_dump())

    def _read_columns(self, tables: TableSet) -> ParsedColumns:
        header = tables.reader.header
        candidate_columns = self.list_candidate_columns(header)
        if self.signal and self.signal not in candidate_columns:
            raise InputError(f'data.signal names "{self.signal}", as another option does. It must be a reading.')
        raw_columns = [*self.list_key_columns(header), *self.conditions, *self.stress]
        table = tables.read_columns(str(self.unit), raw_columns, [*self.numeric_key_columns, *candidate_columns])
        if self.count:
            split_counted_rows(table, str(self.unit), self.count, str(self.time or self.installed))
        return table

    def _assign_open_intervals(self, table: ParsedColumns, tables: TableSet) -> Self:
        """Return the options with the column that starts the intervals whose end is empty, if there is one."""
        if self.interval_start or not self.time or self.interval_censored is False or len(tables.sources) > 1:
            return self
        column = find_open_interval_column(table, self.time, self.list_unassigned_columns(tables.reader.header))
        return assign_columns(self, {"interval_start": column}, table, tables.notes) if column else self

    def _read_histories(self, tables: TableSet, table: ParsedColumns) -> MachineHistories:
        header = tables.reader.header
        histories = read_machine_histories(
            tables,
            table,
            self,
            self.time_unit,
            all_failures=self.failed is True,
            cause_column=None if self.cause in header else self.cause,
            signal=self.signal,
        )
        if tables.has_event_logs:
            main_columns = [name for name in self.list_candidate_columns(header) if name not in tables.joined_columns]
            reject_side_table(histories.sorted_rows, main_columns)
        return histories

    def _build_units(self, histories: MachineHistories, tables: TableSet) -> FleetBuilder:
        """Return a unit for each operating episode, with the outcome that the logs and the columns give it."""
        sorted_rows = histories.sorted_rows
        episodes = select_operating_episodes(histories.episodes, sorted_rows.time)
        if not episodes:
            raise InputError(f"{tables.reader.name} has no readings from a time when a unit was running.")
        builder = FleetBuilder.from_episodes(sorted_rows, episodes, histories.time_unit)
        unused_row_count = np.sum(np.bincount(builder.source_rows, minlength=len(sorted_rows.time)) == 0)
        if unused_row_count and not histories.event_log.is_log_only:
            histories.notes.append(
                f"Rows from a stop for repair, or from its day, were excluded: {unused_row_count:,}."
            )
        if self.failure_flags:
            builder = apply_failure_flags(builder, histories, self.failure_flags, tables.has_event_logs)
        elif self.censored:
            builder = apply_censored_flag(builder, histories, self.censored, tables.has_event_logs)
        elif self.interval_start and self.failed is not False and not self.ended:
            last_rows = sorted_rows.source_rows[builder.source_rows[builder.fleet.last_row]]
            if self.failed is None and not histories.is_open_ended.any():
                raise InputError(
                    f'No row has an empty "{self.time}", which would mean a unit that has not failed. Give '
                    "data.failed=true if every unit failed, or data.failed=COLUMN if a column says which did."
                )
            builder = mark_failed(builder, ~histories.is_open_ended[last_rows])
        elif self.failed and not tables.has_event_logs and not self.ended:
            builder = mark_failed(builder, np.ones(len(episodes), bool))
        if self.ended:
            has_outcomes = self.outcome_columns or self.failed is False or {"events", "failures"} & set(tables.sources)
            builder = apply_end_times(builder, histories, self.ended, is_failure=not has_outcomes)
        if self.cause:
            builder = assign_causes(builder, sorted_rows, self.cause if self.cause in tables.reader.header else None)
        return builder

    def _select_covariates(self, selector: CovariateSelector, candidate_columns: list[str]) -> Fleet:
        selector.excluded[ExclusionReason.FAILURE_FLAG] += self.outcome_columns
        selector.excluded[ExclusionReason.IGNORED] += self.ignore
        fleet = selector.select_columns(candidate_columns)
        if self.signal:
            if self.signal not in fleet.columns or self.signal in selector.category_levels:
                raise InputError(f'data.signal needs a column of numbers that vary, and "{self.signal}" is not one.')
            selector.exclude_redundant_suspects(fleet.get_column(self.signal))
        return fleet
