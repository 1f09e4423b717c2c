"""The options of `data=table`, their consistency, and the columns that they name."""

from collections.abc import Collection
from typing import Annotated, ClassVar, Self

from pydantic import BeforeValidator, Field

from rul.core.errors import InputError
from rul.sources.table.options import Direction, FilePath, NameList, ReaderOptions, StressRelation
from rul.sources.table.parsing.names import match_columns, sort_columns
from rul.sources.table.parsing.nevada_chart import FAILED_COLUMN
from rul.sources.table.parsing.table_set import TableSet

_StressByColumn = Annotated[dict[str, StressRelation], BeforeValidator(lambda stress: stress or {})]
_ValueByColumn = Annotated[dict[str, float], BeforeValidator(lambda values: values or {})]
_MIN_SHAPE = 0.1
_MAX_SHAPE = 50  # beyond these, powers of the ages overflow or say nothing


class TableOptions(ReaderOptions):
    """The options of a training table, as conf/data/table.yaml describes them."""

    needs_failures: ClassVar[bool] = True

    path: FilePath | None = None
    failed: bool | str | list[str] | None = None  # true if all units failed, or the column, or one for each cause
    censored: str | None = None  # the column that is true for units that have not failed
    cause: str | None = None  # the column, in the table or a log, with the cause of each failure
    signal: str | None = None  # the column that is compared with `limit`
    limit: float | None = None  # the failure threshold
    direction: Direction | None = None  # in which `signal` crosses `limit` at failure; inferred if None
    time_unit: str | None = None
    conditions: NameList = Field([])  # the columns of operating conditions
    ignore: NameList = Field([])  # columns to exclude
    keep: NameList = Field([])  # columns to use although they look like target leakage, a clock or an id
    entry: str | None = None  # the column of the ages or dates at which observation began
    interval_censored: bool | None = None  # whether a failure happened since the previous row; inferred if None
    stress: _StressByColumn = Field({})  # the life-stress relation of each stress column
    use: _ValueByColumn = Field({})  # the value of each stress at the use condition
    shape: float | None = Field(None, ge=_MIN_SHAPE, le=_MAX_SHAPE)  # a stated Weibull shape

    @property
    def failure_flags(self) -> list[str]:
        if isinstance(self.failed, str):
            return [self.failed]
        return self.failed if isinstance(self.failed, list) else []

    @property
    def outcome_columns(self) -> list[str]:
        return [self.censored] if self.censored else self.failure_flags

    @property
    def numeric_key_columns(self) -> list[str]:
        """The columns of times and of counts."""
        names = (self.time, self.installed, self.ended, self.age, self.count, self.entry, self.interval_start)
        return [name for name in names if name]

    def list_key_columns(self, header: list[str]) -> list[str]:
        """Return the columns of `header` that define the units and their outcomes."""
        cause_columns = [name for name in header if name == self.cause]
        return [str(self.unit), *self.numeric_key_columns, *self.outcome_columns, *cause_columns]

    def list_candidate_columns(self, header: list[str]) -> list[str]:
        """Return the columns of `header` that may be covariates."""
        return sort_columns(set(header) - {*self.list_key_columns(header), *self.ignore})

    def list_unassigned_columns(self, header: list[str]) -> list[str]:
        """Return the columns of `header` that no option names."""
        named_columns = {"", self.signal, *self.keep, *self.conditions, *self.stress}
        return [name for name in self.list_candidate_columns(header) if name not in named_columns]

    def has_explicit_outcomes(self, source_options: Collection[str]) -> bool:
        """Return False if only the threshold determines which units failed."""
        has_column = self.failed not in (None, []) or bool(self.censored or self.ended or self.interval_start)
        return has_column or "events" in source_options or "failures" in source_options

    def _validate_options(self, source_options: set[str]) -> None:
        log_options = source_options & {"events", "failures", "changes"}
        has_flag_per_cause = len(self.failure_flags) > 1
        if "path" not in source_options and not log_options:
            raise InputError("Name the table of histories with data.path=..., or a log with data.failures=...")
        self._validate_outcome_options(source_options)
        if self.censored and self.failed not in (None, []):
            raise InputError("data.failed and data.censored both say which units failed. Give only one of them.")
        if self.direction and self.limit is None:
            raise InputError(f"data.direction={self.direction} requires data.signal and data.limit.")
        if self.part and not log_options:
            raise InputError("data.part names a column of the logs. Give them with data.failures and data.changes.")
        if sum(map(bool, (self.part, self.cause, has_flag_per_cause))) > 1:
            raise InputError("Give only one of data.part, data.cause and a list of columns in data.failed.")
        if has_flag_per_cause and log_options - {"changes"}:
            raise InputError("With a log of failures, name its column of causes with data.cause, not in data.failed.")
        if self.age and self.installed:
            raise InputError("data.age and data.installed both say when a unit was new. Give one of them.")
        for option in ("count", "entry", "interval_start"):
            if getattr(self, option) and log_options:
                raise InputError(f"data.{option} describes a table with its own outcomes. It does not apply to a log.")
        if self.interval_start and self.interval_censored is False:
            raise InputError("data.interval_start contradicts data.interval_censored=false. Give only one of them.")

    def _validate_outcome_options(self, source_options: Collection[str]) -> None:
        if (self.signal is None) != (self.limit is None):
            raise InputError("data.signal names a column, and data.limit its failure threshold. Give both.")

    def validate_outcomes_stated(self, source_options: Collection[str]) -> None:
        """Raise InputError unless an option, a log or a threshold says which units failed."""
        if not self.has_explicit_outcomes(source_options) and not self.signal:
            raise InputError(
                "data.failed has no default, since censored units must not be taken for failed ones. Give "
                "data.failed=true if every unit ran to failure, data.failed=COLUMN if a column says which "
                "did, data.censored=COLUMN if one says which did not, data.ended=COLUMN if one says when, "
                "a log of failures as data.failures=FILE, or data.signal=COLUMN and data.limit=VALUE "
                "if a unit fails when a reading reaches a threshold."
            )

    def _resolve_column_names(self, tables: TableSet) -> Self:
        """Return a copy whose column names are spelled as in the header."""
        options = self
        if chart := tables.nevada_chart:
            outcomes = {"failed": FAILED_COLUMN, "censored": None, "time_unit": self.time_unit or chart.time_unit}
            options = self.model_copy(update=chart.column_by_option | outcomes)
        return options._match_header(tables)

    def _match_header(self, tables: TableSet) -> Self:
        reader = tables.reader
        default_unit, default_time = reader.default_key_columns
        resolved: dict[str, object] = {"unit": reader.find_column(tables.options.unit or default_unit, "unit")}
        for option in ("installed", "age", "ended", "signal", "censored", "count", "entry", "interval_start"):
            if column := getattr(self, option):
                resolved[option] = reader.find_column(column, option)
        resolved["stress"] = {reader.find_column(name, "stress"): relation for name, relation in self.stress.items()}
        resolved["use"] = {reader.find_column(name, "use"): value for name, value in self.use.items()}
        resolved["conditions"] = [reader.find_column(name) for name in self.conditions]
        resolved["ignore"] = [
            reader.find_column(name) for name in self.ignore if not match_columns(name, tables.metadata_columns)
        ]
        # A name with "=" may be that of an indicator column, which the header does not have.
        resolved["keep"] = [
            reader.find_column(name) for name in self.keep if reader.has_column(name) or "=" not in name
        ]

        time_column = tables.options.time or default_time
        if tables.has_event_logs and not (time_column and reader.has_column(time_column)):
            raise InputError(
                f"{reader.name} needs data.time to name its column of times. {reader.column_summary} "
                "If it has one row per unit, give it as data.attributes, and omit data.path."
            )
        if time_column or not (self.installed and self.ended):
            resolved["time"] = reader.find_column(time_column, "time")
        if resolved["unit"] == resolved.get("time"):
            raise InputError(f'data.unit and data.time both name the column "{resolved["unit"]}".')

        if isinstance(self.failed, str) and self.failed.lower() in ("true", "false"):
            resolved["failed"] = self.failed.lower() == "true"
        elif isinstance(self.failed, str) and "events" in tables.sources and not reader.has_column(self.failed):
            resolved |= {"failed": None, "event_kind": self.event_kind or self.failed}
        elif self.failure_flags:
            resolved["failed"] = [reader.find_column(name, "failed") for name in self.failure_flags]
        if self.cause and (reader.has_column(self.cause) or not tables.has_event_logs):
            resolved["cause"] = reader.find_column(self.cause, "cause")
        if self.cause or len(self.failure_flags) > 1:
            resolved["part"] = False
        options = self.model_copy(update=resolved)
        options._reject_shared_columns()
        return options

    def _reject_shared_columns(self) -> None:
        """Raise InputError if a column of the sampling design has a second role."""
        roles = [(option, getattr(self, option)) for option in ("unit", "time", "ended", "censored")]
        roles += [("failed", name) for name in self.failure_flags] + [("ignore", name) for name in self.ignore]
        option_by_column = {column: option for option, column in roles}
        design_roles = [(option, getattr(self, option)) for option in ("count", "entry", "interval_start")]
        for option, column in [*design_roles, *(("stress", name) for name in self.stress)]:
            if column and option_by_column.setdefault(column, option) != option:
                raise InputError(f'data.{option_by_column[column]} and data.{option} both name the column "{column}".')
