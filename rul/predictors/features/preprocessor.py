"""The transform from raw readings to network inputs. It is written in torch, so that it exports to ONNX."""

from dataclasses import dataclass

import torch
from torch import Tensor

from rul.predictors.features.row_index import RowIndex

MAX_SCALED_MAGNITUDE = 12.0  # clips scaled readings, so that one outlier cannot dominate a history
_MAX_CONDITION_Z_SCORE = 4  # limits the extrapolation of the polynomial
_BASELINE_LIFE_FRACTION = 0.15  # of the time scale: the initial period that defines a unit's baseline
_STEP_ROUNDING_OFFSET = 0.499  # with 0.5, regularly spaced ages would lie exactly on the boundaries of steps


@dataclass(frozen=True)
class OperatingConditions:
    """The operating condition of a row: a discrete regime, and a point in the continuous conditions.

    The methods take readings of shape (rows, columns).

    Attributes:
        column_indices: (conditions,) The columns of the readings that are conditions.
        center: (conditions,) The offset of the standardization.
        scale: (conditions,) Its divisor.
        regimes: (regimes, conditions) The standardized centroids. There is one if no condition is discrete.
        is_discrete: (conditions,) Whether the condition determines the regime.
        powers: (terms, conditions) The exponents of a polynomial in the continuous conditions.
    """

    column_indices: Tensor
    center: Tensor
    scale: Tensor
    regimes: Tensor
    is_discrete: Tensor
    powers: Tensor

    def standardize(self, readings: Tensor) -> Tensor:
        """Return the standardized conditions (rows, conditions)."""
        return (readings[:, self.column_indices] - self.center) / self.scale

    def assign_regime(self, readings: Tensor) -> Tensor:
        """Return the index (rows,) of the nearest regime, by L1 distance over the observed discrete conditions."""
        if len(self.regimes) == 1:
            return torch.zeros_like(readings[:, 0], dtype=torch.long)
        distance = (self.standardize(readings)[:, None] - self.regimes).abs()
        return (fill_missing_with_zero(distance) * self.is_discrete).sum(-1).argmin(-1)

    def compute_polynomial_terms(self, readings: Tensor) -> Tensor:
        """Return the monomials (rows, terms) of the continuous conditions."""
        conditions = fill_missing_with_zero(self.standardize(readings))
        return (conditions.clamp(-_MAX_CONDITION_Z_SCORE, _MAX_CONDITION_Z_SCORE)[:, None] ** self.powers).prod(-1)

    def is_missing(self, readings: Tensor) -> Tensor:
        """Return whether each row lacks all discrete conditions or any continuous one."""
        is_nan = readings[:, self.column_indices].isnan()
        lacks_regime = ((~is_nan & self.is_discrete).sum(-1) == 0) & self.is_discrete.any()
        return lacks_regime | ((is_nan & ~self.is_discrete).sum(-1) > 0)


@dataclass(frozen=True)
class Preprocessor:
    """Removes the effect of the operating conditions, scales, imputes, projects, and averages rows into time steps.

    Attributes:
        conditions: The model of the operating conditions, if there are any.
        sensor_indices: (sensors,) The columns of the readings that are sensors.
        condition_coefficients: (terms, sensors) The regression of the sensors on the continuous conditions.
        offset: (regimes, sensors) The offset of the scaling.
        scale: (regimes, sensors) Its divisor.
        baseline_mean: (sensors,) The scaled readings of a healthy unit, imputed before a sensor's first reading.
        center: (sensors,) Subtracted from the scaled readings before the projection.
        components: (regimes or 1, sensors, features) The projection.
        origin_age: The age in the first row of a new unit, typically 0 or 1.
        time_scale: About the median lifetime. Networks measure time in multiples of it.
        time_step: The duration of one step.
    """

    conditions: OperatingConditions | None
    sensor_indices: Tensor
    condition_coefficients: Tensor
    offset: Tensor
    scale: Tensor
    baseline_mean: Tensor
    center: Tensor
    components: Tensor
    origin_age: float
    time_scale: float
    time_step: float

    @property
    def feature_count(self) -> int:
        return self.components.shape[2]

    @property
    def baseline_step_count(self) -> int:
        """The number of initial steps whose mean is a unit's baseline."""
        return max(round(_BASELINE_LIFE_FRACTION * self.time_scale / self.time_step), 1)

    def normalize_age(self, age: Tensor) -> Tensor:
        """Return the time since `origin_age` in multiples of `time_scale`."""
        return (age - self.origin_age) / self.time_scale

    def scale_readings(self, readings: Tensor) -> Tensor:
        """Map `readings` (rows, columns) to (rows, sensors), NaN where the value or the row's condition is missing."""
        values = readings[:, self.sensor_indices]
        if self.conditions is None:
            return (values - self.offset) / self.scale
        if len(self.condition_coefficients):
            values = values - self.conditions.compute_polynomial_terms(readings) @ self.condition_coefficients
        regime = self.conditions.assign_regime(readings)
        values = (values - self.offset[regime]) / self.scale[regime]
        return values.masked_fill(self.conditions.is_missing(readings)[:, None], torch.nan)

    def unscale_readings(self, scaled: Tensor, readings: Tensor) -> Tensor:
        """Invert `scale_readings` for `scaled` (rows, sensors), under the operating conditions in `readings`."""
        if self.conditions is None:
            return scaled * self.scale + self.offset
        regime = self.conditions.assign_regime(readings)
        values = scaled * self.scale[regime] + self.offset[regime]
        if len(self.condition_coefficients):
            values = values + self.conditions.compute_polynomial_terms(readings) @ self.condition_coefficients
        return values

    def center_readings(self, readings: Tensor, rows: RowIndex) -> Tensor:
        """Return the scaled, clipped and centered sensors (rows, sensors), with missing values filled forward."""
        values = self.scale_readings(readings).clamp(-MAX_SCALED_MAGNITUDE, MAX_SCALED_MAGNITUDE)
        if torch.jit.is_tracing() or values.isnan().any():
            values = rows.fill_forward(values, ~values.isnan(), self.baseline_mean)
        return values - self.center

    def __call__(self, age: Tensor, readings: Tensor, rows: RowIndex) -> tuple[Tensor, Tensor, Tensor]:
        """Resample `age` (rows,) and `readings` (rows, columns) to time steps.

        The first row in each interval of length `time_step` ends a step, whose features are the mean of the rows
        since the previous step. So no step uses a later row, and rows that are `time_step` apart are kept unchanged.

        Returns:
            The normalized ages (steps,), the features (steps, features), and each row's latest step index (rows,).
        """
        values = self.center_readings(readings, rows)
        if self.conditions is None or len(self.components) == 1:
            features = values @ self.components[0]
        else:
            features = (values[:, None] @ self.components[self.conditions.assign_regime(readings)])[:, 0]
        interval_index = ((age - age[rows.first_row]) / self.time_step + _STEP_ROUNDING_OFFSET).floor()
        ends_step = ~rows.is_repeated(interval_index[:, None])[:, 0]
        latest_step = ends_step.long().cumsum(0) - 1
        target_step = latest_step + (~ends_step).long()
        summands = torch.cat([torch.ones_like(age)[:, None], features], 1)  # column 0 counts the rows
        sums = torch.zeros_like(summands).scatter_add(0, target_step[:, None].expand_as(summands), summands)
        sums = sums[latest_step[ends_step]]
        # The sum of a unit's first step includes the trailing rows of the previous unit, so it is not used.
        is_first_step = (rows.index == rows.first_row)[ends_step]
        means = torch.where(is_first_step[:, None], features[ends_step], sums[:, 1:] / sums[:, :1])
        return self.normalize_age(age[ends_step]), means.float(), latest_step


def fill_missing_with_zero(values: Tensor) -> Tensor:
    """Return `values` with 0 for NaN. Unlike `nan_to_num`, this leaves infinities unchanged."""
    return values.masked_fill(values.isnan(), 0)
