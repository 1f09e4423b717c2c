"""Features of a history for the boosted hazard model: exponentially weighted levels, trends and change counts.

Each signal is treated as a step function of age, so a row that repeats the previous values only advances the time.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rul.core.array_types import FloatArray, IntArray
from rul.core.fleet import Fleet

FEATURES_PER_SIGNAL = 9  # listed in `_compute_signal_features`
TIME_SINCE_CHANGE_INDEX = 6  # within the features of one signal
MAX_CATEGORY_COUNT = 12  # the most frequent categories of a column each become a signal
_UNIT_FEATURE_COUNT = 3  # the age, the entry age and the part
_PART_INDEX = 2
_MIN_POOLED_RARITY = 1  # a signal that changes in fewer than 1/e of the units is treated as an error code


@dataclass(frozen=True)
class Signal:
    """A numeric sensor, or the indicator of one category of a categorical sensor.

    Attributes:
        column: The sensor's name.
        category_code: The index of the category, or None for a numeric sensor.
        rarity: -log of the fraction of training units in which the signal ever changes.
    """

    column: str
    category_code: float | None
    rarity: float

    @classmethod
    def list_from_fleet(cls, fleet: Fleet) -> list[Self]:
        """Return the signals of `fleet` that change in a unit or, for a category, differ between units."""
        signals = []
        for name in fleet.sensors:
            column = fleet.get_column(name)
            categories = column[~np.isnan(column)] if name in fleet.category_levels else np.zeros(0)
            codes, counts = np.unique(categories, return_counts=True)
            for code in codes[np.argsort(-counts, kind="stable")[:MAX_CATEGORY_COUNT]].tolist() or [None]:
                values = cls(name, code, 0).get_values(fleet)
                has_change = np.fmin.reduceat(values, fleet.first_row) < np.fmax.reduceat(values, fleet.first_row)
                if has_change.any():
                    signals.append(cls(name, code, float(-np.log(has_change.mean()))))
                elif code is not None and np.ptp(values) > 0:
                    signals.append(cls(name, code, 0.0))
        return signals

    def get_values(self, fleet: Fleet) -> FloatArray:
        """Return the signal (rows,) in `fleet`."""
        column = fleet.get_column(self.column)
        return np.array(column if self.category_code is None else column == self.category_code, float)


@dataclass(frozen=True)
class ChangeFeatureExtractor:
    """Maps a row and its history to these features, in order:

    1. the age, the age at the first row or 0, and the index of the part;
    2. the static covariates;
    3. `FEATURES_PER_SIGNAL` for each signal, and as many for all rare signals pooled;
    4. the age at the latest change of any signal that is constant in some training units.

    Attributes:
        static_covariates: The names of the static covariates.
        categorical_covariates: Those of them that are categorical.
        parts: The sorted part names.
        signals: The time-varying inputs.
        decay_times: The three time constants of the exponential weights, in increasing order.
        time_step: See `Fleet.time_step`.
        uses_entry_age: Whether the age at the first row is a feature. Without readings or logs it only tells how a
            table was written: the input of a prediction may begin at age 0, at an entry age or at the present age.
    """

    static_covariates: list[str]
    categorical_covariates: list[str]
    parts: list[str]
    signals: list[Signal]
    decay_times: list[float]
    time_step: float
    uses_entry_age: bool = True

    @classmethod
    def from_fleet(cls, fleet: Fleet) -> Self:
        """Choose the signals and the decay times for the training `fleet`."""
        median_follow_up = float(np.median(fleet.end_age - fleet.age[fleet.first_row])) or fleet.max_follow_up
        shortest_decay = max(2 * fleet.time_step, median_follow_up / 200)
        longest_decay = max(8 * fleet.time_step, median_follow_up / 4)
        return cls(
            static_covariates=list(fleet.static_covariates),
            categorical_covariates=[name for name in fleet.static_covariates if name in fleet.category_levels],
            parts=np.unique(fleet.parts).tolist(),
            signals=Signal.list_from_fleet(fleet),
            decay_times=np.geomspace(shortest_decay, longest_decay, 3).tolist(),
            time_step=fleet.time_step,
            uses_entry_age=bool(fleet.sensors) or fleet.is_event_log,
        )

    @property
    def source_columns(self) -> list[str]:
        """The input column of each feature, or "" if it has no single one."""
        signal_columns = [signal.column for signal in self.signals for _ in range(FEATURES_PER_SIGNAL)]
        return [""] * _UNIT_FEATURE_COUNT + self.static_covariates + signal_columns + [""] * (FEATURES_PER_SIGNAL + 1)

    @property
    def categorical_indices(self) -> list[int]:
        """The indices of the categorical features."""
        covariate_indices = [self.static_covariates.index(name) for name in self.categorical_covariates]
        return [_PART_INDEX, *(_UNIT_FEATURE_COUNT + index for index in covariate_indices)]

    def __call__(self, fleet: Fleet, rows: IntArray, start_rows: IntArray | None = None) -> NDArray[np.float32]:
        """Return the features (rows, features) of `rows`, from histories that begin at `start_rows` or at entry."""
        rows, first_occurrence, row_index = np.unique(rows, return_index=True, return_inverse=True)
        unit_indices = fleet.unit_index[rows]
        start_rows = fleet.first_row[unit_indices] if start_rows is None else start_rows[first_occurrence]
        age = np.array(fleet.age, float)
        features = np.zeros((len(self.source_columns), len(rows)), np.float32)
        features[0] = age[rows]
        features[1] = age[start_rows] * self.uses_entry_age
        features[_PART_INDEX] = np.searchsorted(self.parts, fleet.parts)[unit_indices]
        for index, name in enumerate(self.static_covariates, _UNIT_FEATURE_COUNT):
            features[index] = fleet.get_static_covariate(name)[unit_indices]

        signal_features = features[_UNIT_FEATURE_COUNT + len(self.static_covariates) : -1]
        *blocks, pooled = signal_features.reshape(len(self.signals) + 1, FEATURES_PER_SIGNAL, len(rows))  # views
        pooled[TIME_SINCE_CHANGE_INDEX] = np.inf
        decay_times = np.array(self.decay_times)
        for signal, block in zip(self.signals, blocks, strict=True):
            _load_kernel()(age, signal.get_values(fleet), start_rows, rows, decay_times, self.time_step, block)
            if signal.rarity > 0:
                features[-1] = np.fmax(features[-1], features[0] - block[TIME_SINCE_CHANGE_INDEX])
            if signal.rarity > _MIN_POOLED_RARITY:
                time_since_change = np.fmin(pooled[TIME_SINCE_CHANGE_INDEX], block[TIME_SINCE_CHANGE_INDEX])
                pooled += np.arcsinh(np.abs(np.nan_to_num(block, posinf=0)))
                pooled[TIME_SINCE_CHANGE_INDEX] = time_since_change
        return features.T[row_index]


@cache
def _load_kernel() -> Callable[..., None]:
    import numba  # slow to import

    from rul.core.compilation import load_or_compile

    floats = numba.float64[::1]
    integers = numba.int64[::1]
    signature = (floats, floats, integers, integers, floats, numba.float64, numba.float32[:, ::1])
    return load_or_compile(_compute_signal_features, signature)


def _compute_signal_features(
    age: FloatArray,
    values: FloatArray,
    start_rows: IntArray,
    rows: IntArray,
    decay_times: FloatArray,
    time_step: float,
    out: FloatArray,
) -> None:
    """Fill `out` (FEATURES_PER_SIGNAL, rows) in one pass over `values`. `rows` must be sorted."""
    # Exponentially decayed sums: of the changes with all three decay times, and of their count with the longer two.
    decayed = np.zeros(5)
    sum_decay_times = np.concatenate((decay_times, decay_times[1:]))
    step_decay = np.exp(-time_step / decay_times)  # gives the latest reading the weight of one step in the means
    start_row = -1
    row = 0
    value = baseline = change_age = start_age = np.nan
    for index in range(len(rows)):
        if start_rows[index] != start_row:
            start_row = row = start_rows[index]
            value = np.nan
            decayed[:] = 0
        while row <= rows[index]:
            if np.isnan(value):
                value = baseline = values[row]
                change_age = start_age = age[row]
            elif values[row] != value and not np.isnan(values[row]):
                for k in range(5):
                    decayed[k] *= np.exp((change_age - age[row]) / sum_decay_times[k])
                    decayed[k] += values[row] - value if k < 3 else 1
                value = values[row]
                change_age = age[row]
                # The baseline of a noisy signal is the mean of its first few values.
                if change_age - start_age <= 3 * decay_times[0] and decayed[4] > 1:
                    baseline += (value - baseline) / decayed[4]
            row += 1
        time_since_change = age[rows[index]] - change_age
        # The value minus its exponential moving average, for each decay time.
        fast = decayed[0] * np.exp(-time_since_change / decay_times[0]) * step_decay[0]
        medium = decayed[1] * np.exp(-time_since_change / decay_times[1]) * step_decay[1]
        slow = decayed[2] * np.exp(-time_since_change / decay_times[2]) * step_decay[2]
        # Levels
        out[0, index] = value
        out[1, index] = value - medium
        out[2, index] = value - fast - baseline
        # Trends
        out[3, index] = fast
        out[4, index] = medium - fast
        out[5, index] = slow - medium
        # Recency and frequency of changes
        out[TIME_SINCE_CHANGE_INDEX, index] = time_since_change if decayed[4] else np.inf
        out[7, index] = decayed[3] * np.exp(-time_since_change / sum_decay_times[3])
        out[8, index] = decayed[4] * np.exp(-time_since_change / sum_decay_times[4])
        if np.isnan(value):
            out[:, index] = np.nan
