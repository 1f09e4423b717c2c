"""The outcome of a prediction whose failure is known only to lie in an interval."""

from typing import NamedTuple, Self

import numpy as np

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.fleet import Fleet
from rul.core.prediction import Prediction

_CDF_RESOLUTION = 1e-6  # relative: a smaller difference is within the rounding error of a float32 prediction


class LifeBounds(NamedTuple):
    """For each prediction, the remaining life is above `start` and at most `end`. They are equal if it is exact."""

    start: FloatArray
    end: FloatArray

    @classmethod
    def from_rows(cls, fleet: Fleet, rows: IntArray) -> Self:
        """Return the bounds at `rows` of `fleet`, which is a result of `impute_failure_ages`."""
        if fleet.failure_bounds is None:
            return cls(fleet.remaining_life[rows], fleet.remaining_life[rows])
        start, end = fleet.failure_bounds[fleet.unit_index[rows]].T - fleet.age[rows]
        return cls(np.where((start <= 0) & (start < end), -1, start), end)  # a life of 0 is then in the interval

    @property
    def is_interval(self) -> BoolArray:
        return self.start < self.end

    def compute_fractions(
        self,
        prediction: Prediction,
        min_level: FloatArray | float,
        max_level: FloatArray | float,
        default: np.ndarray,
        hazard_factor: float = 1,
    ) -> FloatArray:
        """Return the probability that the life lies between two quantile levels of `prediction`, given its bounds.

        Its mean is `max_level - min_level` for a calibrated model, whatever the intervals. The result is `default`
        for an exact life, and where the interval passes the cap or has no predicted probability. The life is
        distributed within its interval as with `hazard_factor` times the predicted hazard.
        """
        if not self.is_interval.any():
            return default.astype(float)
        levels = prediction.compute_cdf(self.start), prediction.compute_cdf(self.end), min_level, max_level
        start_level, end_level, low, high = (1 - (1 - np.asarray(level, float)) ** hazard_factor for level in levels)
        probability = end_level - start_level
        overlap = end_level.clip(low, high) - start_level.clip(low, high)
        is_defined = (probability > _CDF_RESOLUTION * end_level) & (self.end < prediction.cap)
        return np.divide(overlap, probability, out=default.astype(float), where=is_defined)
