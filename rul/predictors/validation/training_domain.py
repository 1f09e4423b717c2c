"""The range of a model's training data, with which every predictor compares its input."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from rul.core.array_types import BoolArray, FloatArray
from rul.core.data_quality import DataQualityIssue
from rul.core.fleet import Fleet
from rul.core.invalid_values import PlausibleRange
from rul.core.survival.weibull_regression import WeibullRegression
from rul.core.unit_issues import TableIssueCode, report_units
from rul.predictors.features.preprocessor import Preprocessor
from rul.predictors.features.row_index import RowIndex
from rul.predictors.validation.column_validation import ColumnStatistics, ValidatedColumns, validate_columns
from rul.predictors.validation.reading_rules import MaskedReadings, mask_invalid_readings
from rul.predictors.validation.sensor_issues import report_column_flags, report_sensor_flags
from rul.predictors.validation.sensor_statistics import SensorStatistics
from rul.predictors.validation.sensor_validation import ValidatedReadings, validate_sensors
from rul.predictors.validation.static_covariates import list_complete_covariates

MAX_AGE_RATIO = 1.2  # to the oldest training unit; an older unit probably belongs to another population
_MAX_PLAUSIBLE_CUMULATIVE_HAZARD = np.log(1000)  # one new unit in 1,000 reaches the age that has it


@dataclass(frozen=True)
class ValueRange:
    """The minimum and maximum of one quantity in the training data."""

    low: float
    high: float

    @classmethod
    def from_values(cls, values: ArrayLike) -> Self:
        return cls(float(np.min(values)), float(np.max(values)))

    def __str__(self) -> str:
        return f"{self.high:.4g}" if self.low == self.high else f"{self.low:.4g} to {self.high:.4g}"

    def compute_excess(self, values: FloatArray) -> FloatArray:
        """Return the distance of `values` from the range, in widths of the range. It is negative inside."""
        return np.maximum(self.low - values, values - self.high) / (self.high - self.low)

    def compute_ratio(self, values: ArrayLike) -> FloatArray:
        """Return the factor by which non-negative `values` lie below or above the range. It is at most 1 inside."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.fmax(np.divide(self.low, values), np.divide(values, self.high))


@dataclass(frozen=True)
class TrainingDomain:
    """The ages and readings on which a model was trained.

    Attributes:
        max_age: The age of the oldest training unit, in the data's unit of time.
        plausible_range: The fields of a `PlausibleRange`, with shape (5, columns).
        value_ranges: The ranges of any derived quantities, by name.
        column_statistics: Of the unscaled columns, for trees and Weibull regressions.
        sensor_statistics: Of the preprocessed sensors, for networks.
        complete_covariates: The static covariates that were known for almost every unit.
    """

    max_age: float
    plausible_range: list[list[float]] = field(default_factory=list)
    value_ranges: dict[str, ValueRange] = field(default_factory=dict)
    column_statistics: ColumnStatistics | None = None
    sensor_statistics: SensorStatistics | None = None
    complete_covariates: list[str] = field(default_factory=list)

    @classmethod
    def fit(cls, fleet: Fleet, value_ranges: dict[str, ValueRange] | None = None) -> Self:
        """Return the domain of the training `fleet`, with these `value_ranges` and no further statistics."""
        plausible_range = np.array(PlausibleRange.fit(fleet)).tolist() if fleet.columns else []
        max_age = float(fleet.end_age.max())
        return cls(max_age, plausible_range, value_ranges or {}, complete_covariates=list_complete_covariates(fleet))

    @classmethod
    def fit_columns(cls, fleet: Fleet) -> Self:
        """Return the domain of a model that reads the columns of `fleet` unscaled."""
        return replace(cls.fit(fleet), column_statistics=ColumnStatistics.fit(fleet))

    @classmethod
    def fit_sensors(cls, fleet: Fleet, preprocessor: Preprocessor) -> Self:
        """Return the domain of a network that reads `fleet` through `preprocessor`."""
        return replace(cls.fit(fleet), sensor_statistics=SensorStatistics.fit(fleet, preprocessor))

    @property
    def max_supported_age(self) -> float:
        return MAX_AGE_RATIO * self.max_age

    def is_too_old(self, age: FloatArray) -> BoolArray:
        """Return whether each `age` is beyond `max_supported_age`."""
        return age > self.max_supported_age

    def check_age(self, fleet: Fleet, lifetime_model: WeibullRegression | None = None) -> list[DataQualityIssue]:
        """Report the units of `fleet` that are too old at their last row.

        Where lifetimes hardly vary, `lifetime_model` rules out ages between `max_age` and `max_supported_age` too.
        """
        age = fleet.age[fleet.last_row]
        is_out_of_range = self.is_too_old(age)
        if lifetime_model is not None:
            new_units = replace(fleet, age=np.zeros_like(fleet.age))
            cumulative_hazard = lifetime_model.compute_cumulative_hazard(new_units, fleet.last_row, age[:, None])[:, 0]
            is_out_of_range |= (age > self.max_age) & (cumulative_hazard > _MAX_PLAUSIBLE_CUMULATIVE_HAZARD)
        return report_units(fleet, is_out_of_range, TableIssueCode.AGE_OUT_OF_RANGE)

    def check_readings(self, fleet: Fleet, preprocessor: Preprocessor | None = None) -> list[DataQualityIssue]:
        """Report the faulty and out-of-range readings of `fleet`. The domain of a network needs its `preprocessor`."""
        if preprocessor is not None:
            return report_sensor_flags(fleet, self.validate_fleet_sensors(fleet, preprocessor).flags, preprocessor)
        return report_column_flags(fleet, self.validate_columns(fleet)) if fleet.columns else []

    def validate_columns(self, fleet: Fleet) -> ValidatedColumns:
        """Flag each reading of `fleet` by `column_statistics`."""
        assert self.column_statistics is not None
        masked = self._mask_readings(RowIndex.from_fleet(fleet), torch.tensor(fleet.readings))
        return validate_columns(self.column_statistics, fleet, masked)

    def validate_fleet_sensors(self, fleet: Fleet, preprocessor: Preprocessor) -> ValidatedReadings:
        """Flag and impute the readings of `fleet` by `sensor_statistics`."""
        is_shifted = torch.from_numpy(np.isin(fleet.columns, fleet.shifted_columns))[preprocessor.sensor_indices]
        return self.validate_sensors(
            preprocessor, RowIndex.from_fleet(fleet), torch.tensor(fleet.age), torch.tensor(fleet.readings), is_shifted
        )

    def validate_sensors(
        self, preprocessor: Preprocessor, row_index: RowIndex, age: Tensor, readings: Tensor, is_shifted: Tensor
    ) -> ValidatedReadings:
        """Like `validate_fleet_sensors`, but on tensors, so that the ONNX exporter can trace it."""
        assert self.sensor_statistics is not None
        masked = self._mask_readings(row_index, readings)
        return validate_sensors(self.sensor_statistics, preprocessor, row_index, age, masked, is_shifted)

    def _mask_readings(self, row_index: RowIndex, readings: Tensor) -> MaskedReadings:
        limits = torch.tensor(self.plausible_range, dtype=torch.float64)
        return mask_invalid_readings(PlausibleRange(*limits.unbind()), row_index, readings)
