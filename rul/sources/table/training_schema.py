"""The schema that a training table leaves for reading later tables."""

from rul.sources.table.covariates.selection import CovariateSelector
from rul.sources.table.episodes.fleet_builder import FleetBuilder
from rul.sources.table.episodes.threshold_failures import characterize_threshold
from rul.sources.table.events.log_table import LOG_OPTIONS
from rul.sources.table.machine_histories import MachineHistories
from rul.sources.table.options import ColumnMapping, TableSchema
from rul.sources.table.parsing.table_set import TableSet
from rul.sources.table.training_options import TableOptions


def build_schema(
    options: TableOptions,
    builder: FleetBuilder,
    histories: MachineHistories,
    selector: CovariateSelector,
    tables: TableSet,
    has_lifetimes: bool,
) -> TableSchema:
    """Return the column roles and formats that training found. `options` has resolved column names."""
    fleet = builder.fleet
    error_codes = histories.error_codes
    column_mapping = options.model_dump(include=set(ColumnMapping.model_fields))
    column_mapping |= {
        "time": options.time or "",
        "part": histories.part_column,
        "code": error_codes.code_column if error_codes else None,
    }
    direction = None
    fails_at_limit = not options.has_explicit_outcomes(tables.sources)
    if options.signal and options.limit is not None:
        direction, ends_at_limit = characterize_threshold(fleet, options.signal, options.limit, options.direction)
        fails_at_limit |= ends_at_limit and fleet.part_names is None
    return TableSchema(
        **column_mapping,
        columns=list(fleet.columns),
        time_unit=fleet.time_unit,
        signal=options.signal,
        limit=options.limit,
        direction=direction,
        fails_at_limit=fails_at_limit,
        conditions=selector.conditions,
        condition_levels=selector.condition_levels,
        static_covariates=selector.static_covariates,
        category_levels=selector.category_levels,
        attribute_ranges=selector.attribute_domain.ranges,
        attribute_levels=selector.attribute_domain.levels,
        parts=list(builder.failed_by_cause) or histories.event_log.parts,
        has_causes=bool(builder.failed_by_cause),
        code_count_columns=error_codes.count_columns if error_codes else [],
        failure_flags=options.failure_flags,
        censored_flag=options.censored,
        suspected_leaks=selector.suspected_leaks,
        joined_columns=tables.joined_columns,
        log_options=[option for option in LOG_OPTIONS if option in tables.sources],
        is_lifetime_table=has_lifetimes,
        entry=options.entry,
        stress=options.stress,
        use=options.use,
        ignored_columns=options.ignore,
        shape=options.shape,
        grid_step=tables.grid_step,
        has_dates=fleet.timestamps is not None,
        has_event_logs=tables.has_event_logs,
        date_order=histories.date_order,
        decimal=histories.sorted_rows.table.decimal,
    )
