"""The representation of a table's signal: an irregular series, with members that share one calibration."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.data_quality import DataQualityIssue
from rul.core.fleet import Dataset, Fleet
from rul.core.invalid_values import SENTINEL_VALUES, PlausibleRange
from rul.core.prediction import Prediction
from rul.core.settings import Settings
from rul.core.unit_issues import TableIssueCode, report_units
from rul.core.verdict import Verdict
from rul.predictors.base import ModelMetadata, Task
from rul.predictors.forecast.irregular_series import MIN_READING_COUNT, IrregularSeries
from rul.predictors.forecast.representation import NO_MEMBER, Dimensions, HeldOutSet
from rul.predictors.forecast.signal_scaler import (
    BASELINES,
    BIN_COUNT,
    CHANNEL_COUNT,
    ORIGINS_PER_HORIZON,
    SignalScaler,
    SignalWindows,
)
from rul.predictors.validation.training_domain import TrainingDomain, ValueRange
from rul.predictors.validation.unit_index import TrainingUnitIndex
from rul.sources.table import TableSchema

MEMBER_COUNT = 4  # each holds out one fold of the training machines, and is calibrated on it
OUT_OF_DOMAIN_CODES = (TableIssueCode.FAR_OUT_OF_RANGE, TableIssueCode.RATE_OUT_OF_RANGE)  # get no forecast
_CASES_PER_MACHINE = 4  # effective sample size of one machine's correlated errors
# Distances outside the training range, in widths of that range.
_MAX_LEVEL_EXCESS = 0.25
_WARNING_LEVEL_EXCESS = 0.05
_MAX_CHANGE_RATE_RATIO = 2  # to the highest rate in training
_MAX_JUMP_ERRORS = 8  # of the last reading, in typical errors of drift over a horizon


class SignalOptions(Settings):
    """The `data.*` options of a forecaster of a table's signal."""

    config_name = "data/table"

    horizon: PositiveFloat | None
    test: Annotated[float, Field(ge=0, lt=1)]
    split_seed: NonNegativeInt


class SignalMetadata(ModelMetadata):
    """The metadata of a forecaster of a table's signal."""

    data: SignalOptions
    table_schema: TableSchema
    scaler: SignalScaler
    direction: float  # 1 if the signal rises to its threshold, and -1 if it falls
    training_domain: TrainingDomain  # with the ranges of "level" and "change rate"
    unit_index: TrainingUnitIndex
    held_out_members: list[int]  # for each entry of `unit_index`, the member that did not train on its machine
    verdict: Verdict | None = None

    def build_representation(self) -> "SignalRepresentation":
        return SignalRepresentation(self)


@dataclass(frozen=True)
class SignalRepresentation:
    """The `Representation` of a table's signal."""

    task: ClassVar[Task] = "signal"
    baselines: ClassVar[tuple[str, ...]] = BASELINES
    is_calibrated_per_member: ClassVar[bool] = False

    metadata: SignalMetadata

    @property
    def dimensions(self) -> Dimensions:
        return Dimensions(BIN_COUNT, CHANNEL_COUNT, len(self.metadata.scaler.lead_times), MEMBER_COUNT)

    @property
    def default_members(self) -> list[int]:
        return list(range(MEMBER_COUNT))

    @property
    def signal(self) -> str:
        """The name of the column that is forecast."""
        return str(self.metadata.table_schema.signal)

    def build_series(self, fleet: Fleet) -> IrregularSeries:
        """Return the series of a `fleet` whose only column is the signal, without sentinels and gross outliers."""
        values = fleet.readings
        previous_values = values[np.arange(len(values)) - (fleet.row_in_unit > 0)]
        plausible_range = PlausibleRange(*np.array(self.metadata.training_domain.plausible_range))
        is_invalid = plausible_range.find_invalid_values(values, previous_values, SENTINEL_VALUES)
        readings = np.where(is_invalid, np.nan, values)
        return IrregularSeries.from_fleet(replace(fleet, readings=readings, columns=(self.signal,)))

    def find_held_out_members(self, series: IrregularSeries, is_training_data: bool) -> IntArray:
        """Return for each unit the member that did not train on it, or `NO_MEMBER` if no member trained on it.

        With `is_training_data`, units are matched by name, and otherwise by their readings.
        """
        unit_index = self.metadata.unit_index
        entries = unit_index.find_by_name(series.fleet) if is_training_data else unit_index.find(series.fleet)
        return np.array([*self.metadata.held_out_members, NO_MEMBER])[entries]

    def compute_exceedance_probability(self, forecast: Prediction) -> FloatArray:
        """Return the highest probability (origins, steps) of a reading past the threshold at any step so far."""
        cdf = forecast.compute_cdf(self.metadata.table_schema.limit or 0)
        return np.maximum.accumulate(1 - cdf if self.metadata.direction > 0 else cdf, 1)

    def check_inputs(self, windows: SignalWindows) -> list[DataQualityIssue]:
        """Report each unit that has an origin outside the training domain."""
        fleet = windows.series.fleet
        level_range = str(self.metadata.training_domain.value_ranges["level"])
        issues = []
        for origin_mask, code in self._check_origins(windows):
            unit_mask = np.isin(np.arange(len(fleet)), fleet.unit_index[windows.origins[origin_mask]])
            issues += report_units(fleet, unit_mask, code, column=self.signal, value=level_range)
        return issues

    def _check_origins(self, windows: SignalWindows) -> Iterator[tuple[BoolArray, TableIssueCode]]:
        """Yield a mask (origins,) for each kind of issue."""
        domain = self.metadata.training_domain
        series = windows.series
        level_excess = domain.value_ranges["level"].compute_excess(windows.current_values[:, 0])
        is_far_out = level_excess > _MAX_LEVEL_EXCESS
        max_change_rate = _MAX_CHANGE_RATE_RATIO * domain.value_ranges["change rate"].high
        min_history = windows.scaler.horizon / ORIGINS_PER_HORIZON
        yield is_far_out, TableIssueCode.FAR_OUT_OF_RANGE
        yield (level_excess > _WARNING_LEVEL_EXCESS) & ~is_far_out, TableIssueCode.OUT_OF_RANGE
        yield windows.normalized_change_rate[:, 0] > max_change_rate, TableIssueCode.RATE_OUT_OF_RANGE
        yield domain.is_too_old(series.fleet.age[windows.origins]), TableIssueCode.AGE_OUT_OF_RANGE
        yield series.elapsed_time[windows.origins] < min_history, TableIssueCode.SHORT_HISTORY
        yield _detect_jumps(windows) & ~is_far_out, TableIssueCode.LAST_READING_JUMP


def build_signal_metadata(dataset: Dataset, windows: SignalWindows, held_out_members: IntArray) -> dict[str, Any]:
    """Return the fields of `SignalMetadata` that describe the training units.

    Args:
        dataset: The data as it was loaded.
        windows: The origins of the training series to which the scaler was fitted.
        held_out_members: The member that holds out each unit of that series.
    """
    series = windows.series
    table_schema = TableSchema(**dataset.table_schema)
    starts_below_threshold = np.median(series.values[series.fleet.first_row]) < (table_schema.limit or 0)
    value_ranges = {
        "level": ValueRange.from_values(series.values),
        "change rate": ValueRange(0.0, float(windows.normalized_change_rate.max())),
    }
    return {
        "table_schema": table_schema,
        "scaler": windows.scaler,
        "direction": 1.0 if starts_below_threshold else -1.0,
        "training_domain": TrainingDomain.fit(series.fleet, value_ranges),
        "unit_index": TrainingUnitIndex.from_fleet(series.fleet),
        "held_out_members": held_out_members.tolist(),
    }


def build_held_out_set(windows: SignalWindows, unit_members: IntArray) -> HeldOutSet:
    """Pair each origin with the readings that followed it, and move each step to the time of its reading.

    `unit_members` has the member that forecasts each unit of the series.
    """
    fleet = windows.series.fleet
    units = fleet.unit_index[windows.origins]
    observed, lead_times = windows.series.find_future_readings(windows.origins, windows.lead_times)
    case_count = _CASES_PER_MACHINE * len(set(fleet.machines[units]))
    return HeldOutSet(replace(windows, lead_time_override=lead_times), unit_members[units], observed, case_count)


def _detect_jumps(windows: SignalWindows) -> BoolArray:
    """Return whether each origin's reading is far from the drift forecast from the previous reading."""
    fleet = windows.series.fleet
    previous_origins = windows.origins - (fleet.row_in_unit[windows.origins] >= MIN_READING_COUNT)
    previous = SignalWindows(windows.scaler, windows.series, previous_origins)
    intervals = (fleet.age[windows.origins] - fleet.age[previous_origins])[:, None]
    typical_errors = previous.horizon_error * np.maximum(intervals / windows.scaler.horizon, 1)
    errors = np.abs(windows.current_values - previous.predict_baseline("drift", intervals))
    return (errors > _MAX_JUMP_ERRORS * typical_errors)[:, 0]
