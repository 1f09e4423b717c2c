"""Detection of the readings at which a signal has crossed its failure threshold."""

from dataclasses import replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.errors import InputError
from rul.core.fleet import Fleet
from rul.core.invalid_values import SENTINEL_VALUES
from rul.sources.table.events.signal_faults import CONFIRMATION_COUNT
from rul.sources.table.events.signal_steps import NOISE_MULTIPLE, SignalSteps, count_consecutive, find_latest
from rul.sources.table.options import Direction

_SIGN_BY_DIRECTION: dict[Direction, float] = {"rising": 1.0, "falling": -1.0}
# A crossing is expected if the margin before it is below either of these two bounds.
_EXPECTED_CROSSING_STEP_COUNT = 3  # steps at the signal's recent rate
_EXPECTED_CROSSING_MARGIN_FRACTION = 0.02  # of the initial margin
_RATE_WINDOW_ROW_COUNT = 4  # three steps, whose median ignores one outlier
_INITIAL_SPIKE_RATIO = 4  # of the first step to the second, above which the first reading is a spike
_SENTINEL_JUMP_RATIO = 3  # of a step to the initial margin; degradation does not move so far in one step
_MIN_INITIAL_SENTINEL_MAGNITUDE = 99  # without an earlier reading, 0 and -1 are plausible measurements
_INITIAL_SENTINEL_RATIO = 10  # to the threshold; without an earlier reading, smaller values are plausible
_SPIKE_PROBABILITY = 2 / 3  # assumed: that a single unexpected reading past the threshold is a sensor error
_RECOVERED_FRACTION = 0.1  # of the margin range; a smaller return from the threshold is scatter around it
_RECEDING_RATIO = 1.05  # of the margin in the last third of a record to that in the first
_TREND_T_THRESHOLD = 4  # t statistic of the slope of a significant trend


class ThresholdCrossingDetector:
    """The valid readings of one signal, as margins to its threshold.

    A property has shape (readings,) and is causal (uses no later reading), unless it states another shape.

    Args:
        fleet: The units.
        values: The signal in each row of `fleet`, NaN where it is missing.
        signal: The signal's name, for messages.
        limit: The threshold.
        direction: The direction of degradation. If None, each unit's healthy side is the one on which it began.

    Attributes:
        is_valid: (rows of the fleet,) whether the value is neither missing nor a sentinel.
        row_indices: The row of `fleet` of each reading.
        readings: `fleet` restricted to those rows, with `limit` minus the signal as its only column.

    Raises:
        InputError: If no value is valid.
    """

    def __init__(
        self, fleet: Fleet, values: FloatArray, signal: str, limit: float, direction: Direction | None = None
    ) -> None:
        self.is_valid = ~np.isnan(values) & ~find_sentinels(fleet, values, limit)
        if not self.is_valid.any():
            raise InputError(f'The signal "{signal}" has no numbers. Name a column of readings as the signal.')
        differences = replace(fleet, readings=(limit - values)[:, None], columns=("margin",))
        self.readings = differences.select_rows(self.is_valid)
        self.row_indices = np.flatnonzero(self.is_valid)
        self.direction = direction

    @cached_property
    def direction_sign(self) -> FloatArray:
        """1 where the signal rises to the threshold, and -1 where it falls."""
        if self.direction:
            return np.full(len(self.row_indices), _SIGN_BY_DIRECTION[self.direction])
        return self._initial_direction_sign

    @cached_property
    def _initial_direction_sign(self) -> FloatArray:
        """1 where the unit began below the threshold, and -1 above it. A spike in the first reading is ignored."""
        fleet = self.readings
        first, second, third = (
            fleet.readings[np.minimum(fleet.first_row + offset, fleet.last_row), 0] for offset in range(3)
        )
        is_spike = (second * third > 0) & (abs(second - first) > _INITIAL_SPIKE_RATIO * abs(third - second))
        is_known_spike = is_spike[fleet.unit_index] & (fleet.row_in_unit >= 2)
        return np.sign(np.where(is_known_spike, second[fleet.unit_index], first[fleet.unit_index]))

    @cached_property
    def margin(self) -> FloatArray:
        """The distance to the threshold, which is positive on the healthy side."""
        return self.readings.readings[:, 0] * self.direction_sign

    @cached_property
    def steps(self) -> SignalSteps:
        return SignalSteps(self.readings, self.margin)

    @cached_property
    def run_length(self) -> IntArray:
        """The number of consecutive readings at or past the threshold that end with each reading."""
        return count_consecutive(self.margin <= 0, self.readings)

    @cached_property
    def is_expected_crossing(self) -> BoolArray:
        """Whether each reading is in a run past the threshold that continues the unit's trend."""
        indices = np.flatnonzero(self.run_length)
        is_expected = np.zeros(len(self.margin), bool)
        is_expected[indices] = self._is_near_threshold_before(indices - self.run_length[indices] + 1)
        return is_expected

    @cached_property
    def latest_crossing(self) -> IntArray:
        """The first reading of the latest confirmed run past the threshold, or -1."""
        confirmation = find_latest(self.run_length == CONFIRMATION_COUNT, self.readings)
        return np.where(confirmation < 0, -1, confirmation - CONFIRMATION_COUNT + 1)

    @cached_property
    def has_recovered(self) -> BoolArray:
        """Whether the signal has clearly returned to the healthy side since `latest_crossing`."""
        start = self.latest_crossing
        steps = self.steps
        if start.max() < 0:
            return start >= 0
        min_margin = np.maximum(_RECOVERED_FRACTION * steps.margin_range, NOISE_MULTIPLE * steps.noise)
        margin_before_crossing = (self.margin - steps.step)[start]
        min_margin = np.where(steps.is_abrupt[start], np.minimum(min_margin, margin_before_crossing / 2), min_margin)
        return (start >= 0) & (find_latest(self.margin > min_margin, self.readings) > start)

    @cached_property
    def exceedance_probability(self) -> FloatArray:
        """The probability that the unit is at or past its threshold at each reading."""
        is_past = (
            (self.run_length > 1) | self.is_expected_crossing | ((self.latest_crossing >= 0) & ~self.has_recovered)
        )
        return np.where(is_past, 1, (1 - _SPIKE_PROBABILITY) * self.run_length)

    def _is_near_threshold_before(self, reading_indices: IntArray) -> BoolArray:
        first_rows = self.readings.first_row[self.readings.unit_index[reading_indices]]
        lags = np.arange(1, _RATE_WINDOW_ROW_COUNT + 1)
        margins = self.margin[np.maximum(reading_indices[:, None] - lags, first_rows[:, None])]  # latest first
        has_one_step = reading_indices - first_rows == 2
        rate = np.where(has_one_step, margins[:, 1] - margins[:, 0], np.median(np.diff(margins), 1))
        return margins[:, 0] <= np.maximum(
            _EXPECTED_CROSSING_STEP_COUNT * rate, _EXPECTED_CROSSING_MARGIN_FRACTION * self.margin[first_rows]
        )

    @cached_property
    def has_opposite_direction(self) -> BoolArray:
        """(units with readings,): those whose side of the threshold is not that of a majority."""
        signs = self.direction_sign[self.readings.last_row]
        return (signs * signs.mean() <= 0) & (signs != 0)

    @property
    def started_past(self) -> BoolArray:
        """(units with readings,): those that began on the failed side of the threshold."""
        return (self._initial_direction_sign * self.direction_sign < 0)[self.readings.last_row]

    @cached_property
    def trend_sign(self) -> FloatArray:
        """(units with readings,): 1 for a significant trend toward the threshold, -1 away from it, else 0."""
        fleet = self.readings

        def sum_by_unit(values: FloatArray) -> FloatArray:
            return np.add.reduceat(values, fleet.first_row)

        margin = fleet.readings[:, 0] * self.direction_sign[fleet.last_row][fleet.unit_index]
        margin = margin - (sum_by_unit(margin) / fleet.lengths)[fleet.unit_index]
        age = fleet.age - (sum_by_unit(fleet.age) / fleet.lengths)[fleet.unit_index]
        covariance = sum_by_unit(age * margin)
        r_squared = covariance**2 / (sum_by_unit(age**2) * sum_by_unit(margin**2)).clip(min=1e-300)
        is_significant = r_squared * (fleet.lengths - 2) > _TREND_T_THRESHOLD**2 * (1 - r_squared).clip(min=1e-9)
        return -np.sign(covariance) * is_significant

    @cached_property
    def is_receding(self) -> BoolArray:
        """(units with readings,): whether the margin grows markedly, and does not level off as after a run-in."""
        fleet = self.readings
        thirds = 3 * fleet.unit_index + 3 * fleet.row_in_unit // fleet.lengths[fleet.unit_index]
        sums = np.bincount(thirds, self.margin, 3 * len(fleet))
        counts = np.bincount(thirds, minlength=3 * len(fleet))
        early, middle, late = (sums / counts.clip(min=1)).reshape(-1, 3).T
        return (self.trend_sign < 0) & (late > _RECEDING_RATIO * early) & (late - middle > (middle - early) / 2)

    def infer_direction(self) -> Direction | None:
        """Return the direction in which units approach the threshold, if some do and all of those agree."""
        signs = self.direction_sign[self.readings.last_row][self.trend_sign > 0]
        return next((name for name, sign in _SIGN_BY_DIRECTION.items() if len(signs) and (signs == sign).all()), None)


_detectors_by_fleet: WeakKeyDictionary[Fleet, dict[tuple[str, float, Direction | None], ThresholdCrossingDetector]] = (
    WeakKeyDictionary()
)


def get_crossing_detector(
    fleet: Fleet, signal: str, limit: float, direction: Direction | None = None
) -> ThresholdCrossingDetector:
    """Return the detector of the column `signal`, cached for the lifetime of `fleet`, whose readings must not change.

    A predictor and the ranking both need it, and so compute its margins and noise once.
    """
    detectors = _detectors_by_fleet.setdefault(fleet, {})
    key = (signal, limit, direction)
    if key not in detectors:
        detectors[key] = ThresholdCrossingDetector(fleet, fleet.get_column(signal), signal, limit, direction)
    return detectors[key]


def find_sentinels(fleet: Fleet, values: FloatArray, limit: float) -> BoolArray:
    """Return the rows of `values` with a sentinel, such as -9999 or 0, that the signal cannot have reached."""
    is_candidate = np.isin(values, SENTINEL_VALUES)
    if not is_candidate.any():
        return is_candidate
    is_measured = ~is_candidate & ~np.isnan(values)
    measured_rows = np.where(is_measured, np.arange(len(values)), len(values) - 1)
    initial_values = values[np.minimum.reduceat(measured_rows, fleet.first_row)][fleet.unit_index]
    previous_rows = find_latest(is_measured, fleet)
    is_jump = abs(values - values[previous_rows]) > _SENTINEL_JUMP_RATIO * abs(limit - initial_values)
    is_extreme = (abs(values) >= _MIN_INITIAL_SENTINEL_MAGNITUDE) & (abs(values) > _INITIAL_SENTINEL_RATIO * abs(limit))
    return is_candidate & np.where(previous_rows >= 0, is_jump, is_extreme)
