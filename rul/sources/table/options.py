"""The options of the table reader, and the schema that a trained model stores."""

import codecs
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, field_validator

from rul.core.io.numbers import DecimalMark
from rul.core.settings import Settings

PATH_OPTIONS = ("path", "events", "attributes", "codes", "failures", "changes")
OUTCOME_OPTIONS = ("failed", "censored")  # alternatives: giving one replaces a stored value of the other

DateOrder = Literal["dmy", "mdy"]
Aggregate = Literal["mean", "max", "min", "last"]
Direction = Literal["rising", "falling"]
StressRelation = Literal["arrhenius", "power"]
NameList = Annotated[list[str], BeforeValidator(lambda names: [names] if isinstance(names, str) else names or [])]
FilePath = Annotated[str, BeforeValidator(lambda path: str(path) if isinstance(path, Path) else path)]
DecimalOption = Annotated[DecimalMark, BeforeValidator(lambda mark: {"point": ".", "comma": ","}.get(mark, mark))]


class ColumnMapping(Settings):
    """The column roles and event labels that a fleet's training table and its later tables share."""

    unit: str | None = None
    time: str | None = None
    installed: str | None = None  # the column of installation times
    age: str | None = None  # with dates: the column of a usage counter that gives the unit's age
    ended: str | None = None  # the column of failure or censoring times
    count: str | None = None  # the column of the number of units that a row stands for
    interval_start: str | None = None  # the column of the last age at which a unit was known to work
    tag: str | None = None  # in a long table: the column that names the quantity of each row
    value: str | None = None  # in a long table: the column that holds the quantity's value
    nevada: Literal["calendar", "age"] | None = None  # what the numbered columns of a Nevada chart are
    aggregate: Aggregate | None = None  # how to merge rows at one time; if None, their mean where they are repeats
    merge: bool = False  # whether to average rows at one time even if they look like several series
    part: Literal[False] | str | None = None  # the logs' column of parts; False treats each machine as one part
    code: str | None = None  # the column of error codes, in their log
    serial_dates: bool | None = None  # whether numbers in the time column encode dates; inferred if None
    event_unit: str | None = None  # the side tables' column of units, if it differs from `unit`
    event_time: str | None = None  # the logs' column of times, if it differs from `time`
    event_kind: str | None = None  # the event log's column of event labels
    failure_events: NameList = Field([])
    repair_events: NameList = Field([])
    ignored_events: NameList = Field([])


class ReaderOptions(ColumnMapping):
    """The paths of the side tables, and the file format of one table and its side tables."""

    events: FilePath | None = None
    attributes: FilePath | None = None
    codes: FilePath | None = None
    failures: FilePath | None = None
    changes: FilePath | None = None
    sheet: str | None = None
    event_sheet: str | None = None
    date_order: DateOrder | None = None
    decimal: DecimalOption | None = None
    encoding: str | None = None

    @field_validator("encoding")
    @classmethod
    def _normalize_encoding(cls, encoding: str | None) -> str | None:
        try:
            return encoding and codecs.lookup(encoding).name
        except LookupError:
            raise ValueError("there is no such encoding") from None


class AttributeRange(Settings):
    """The values of a numeric attribute or operating condition in training, and how far beyond them one may lie."""

    low: float
    high: float
    margin: float


class TableSchema(ColumnMapping):
    """What a model needs to read a later table like its training table. The field names are keys of the model file."""

    unit: str
    time: str  # empty for lifetimes that run from `installed` to `ended`
    columns: list[str]  # of the fleet
    time_unit: str = "cycles"
    signal: str | None = None  # the one of `columns` that is compared with `limit`, or forecast
    limit: float | None = None  # the threshold of `signal`
    direction: Direction | None = None  # in which `signal` crosses `limit` at failure
    fails_at_limit: bool = False  # whether a crossing of `limit` is a failure
    conditions: list[str] = Field([])  # those of `columns` that are operating conditions
    condition_levels: dict[str, list[str]] = Field({})  # the levels of each one-hot encoded condition
    static_covariates: list[str] = Field([])  # those of `columns` that are constant within each unit
    category_levels: dict[str, list[str]] = Field({})  # the levels of each column that holds a level's index
    attribute_ranges: dict[str, AttributeRange] = Field({})  # of the table's attributes, conditions and constants
    attribute_levels: dict[str, list[str]] = Field({})  # of the table's text conditions and text constants
    parts: list[str] = Field([])  # or causes of failure
    has_causes: bool = False  # whether `parts` are competing risks, any of which ends the life for all
    code_count_columns: list[str] = Field([])  # those of `columns` that count an error code
    failure_flags: list[str] = Field([])  # the table's columns that are true for failed units
    censored_flag: str | None = None  # the table's column that is true for censored units
    suspected_leaks: dict[str, str] = Field({})  # evidence by column; training stops unless this is empty
    joined_columns: list[str] = Field([])  # the columns of the table given as `attributes`
    log_options: list[str] = Field([])  # the options by which logs were given
    is_lifetime_table: bool = False  # whether the table had one row per unit
    entry: str | None = None  # the column of the ages at which observation began
    stress: dict[str, StressRelation] = Field({})  # the life-stress relation of each of these `static_covariates`
    use: dict[str, float] = Field({})  # the value of each of `stress` at the use condition, if the user stated it
    ignored_columns: list[str] = Field([])  # those that the user excluded, and that have no role in a later table
    shape: float | None = None  # the Weibull shape, if the user stated it
    grid_step: float | None = None  # for logs without readings: the time between rows, in days if they are dated
    has_dates: bool = False
    has_event_logs: bool = False  # whether logged events split the histories into episodes
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
