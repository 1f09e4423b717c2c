"""Reading one signal of units in service without a trained model, whose schema is then inferred from the input."""

from typing import Any

from rul.core.errors import InputError
from rul.core.fleet import Dataset
from rul.core.settings import Settings
from rul.sources.table.inference.reader import MISSING_INPUT_MESSAGE, read_inference_table
from rul.sources.table.inference.signal_screening import screen_signal
from rul.sources.table.machine_histories import resolve_time_unit
from rul.sources.table.options import PATH_OPTIONS, ColumnMapping, Direction, ReaderOptions, TableSchema
from rul.sources.table.parsing.files import TableSource
from rul.sources.table.parsing.table_set import TableSet
from rul.sources.table.parsing.times import TimestampParser, is_datetime
from rul.sources.table.sorted_rows import sort_rows


class ThresholdOptions(Settings):
    """The signal whose crossing of a threshold is a failure."""

    signal: str
    limit: float
    direction: Direction | None = None  # inferred if None
    time_unit: str | None = None


def read_signal(
    source: TableSource | None, threshold: ThresholdOptions, as_of: object = None, **reader_options: Any
) -> Dataset:
    """Read and screen each machine's signal since its last logged change. Each reset of the signal starts a unit.

    Args:
        source: The readings, as a path or a DataFrame.
        threshold: The signal and its failure threshold.
        as_of: A date or a number, like the table's times. Later rows and events are ignored.
        **reader_options: Fields of `ReaderOptions`. A side table may be a DataFrame.

    Raises:
        InputError: If `source` is None or invalid.
    """
    if source is None:
        raise InputError(MISSING_INPUT_MESSAGE)
    options = ReaderOptions(**{name: value for name, value in reader_options.items() if name not in PATH_OPTIONS})
    dataset = read_inference_table(source, _infer_schema(source, threshold, options), as_of=as_of, **reader_options)
    return screen_signal(dataset, checks_sensor=True)


def _infer_schema(source: TableSource, threshold: ThresholdOptions, options: ReaderOptions) -> TableSchema:
    """Resolve the column names and the type of the times, as training would have."""
    expected_columns = [name for name in (options.unit, options.time, threshold.signal) if name]
    tables = TableSet({"path": source}, options, expected_columns, option_prefix="")
    reader = tables.reader
    default_unit, default_time = reader.default_key_columns
    unit_column = reader.find_column(options.unit or default_unit, "unit")
    time_column = reader.find_column(options.time or default_time, "time")
    signal = reader.find_column(threshold.signal, "signal")
    if len({unit_column, time_column, signal}) < 3:
        raise InputError(
            f'unit, time and signal must be three columns, not "{unit_column}", "{time_column}" and "{signal}".'
        )
    numeric_column = signal if time_column in reader.implied_columns else time_column
    table = tables.read_columns(unit_column, [unit_column, time_column], [numeric_column])
    parser = TimestampParser(table, options.date_order, options.serial_dates)
    times = parser.parse_column(time_column)
    options = options.model_copy(update={"unit": unit_column, "time": time_column})
    sorted_rows = sort_rows(table, unit_column, time_column, times) if is_datetime(times) else None
    return TableSchema(
        **options.model_dump(include=set(ColumnMapping.model_fields)),
        columns=[signal],
        signal=signal,
        limit=threshold.limit,
        direction=threshold.direction,
        fails_at_limit=True,
        time_unit=resolve_time_unit(sorted_rows, options, threshold.time_unit, reader.option_prefix),
        has_dates=is_datetime(times),
        date_order=parser.date_order,
    )
