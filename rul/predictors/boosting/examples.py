"""Training examples of the discrete-time hazard model.

An example is a prediction origin in a unit's life and one time bin of lead times that the unit survived to.
Its label is whether the unit failed in that bin.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.fleet import Fleet

MAX_TIME_BIN_COUNT = 12
BIN_EDGE_TOLERANCE = 1e-6  # relative: a failure on an edge belongs to the earlier bin despite rounding
_BIN_GROWTH_RATIOS = 2 ** np.array([1 / 3, 1 / 2, 2 / 3, 1, 1.5, 2, 4])  # tried in turn
_UNITS_PER_IGNORED_FOLLOW_UP = 50  # the bins ignore the longest 2% of the follow-up times
_POSITIVE_FRACTION = 0.15  # the target fraction of failures among the examples
_EXAMPLES_PER_FAILURE = 60  # in one bin; further examples would be redundant
_MIN_EXAMPLES_PER_BIN = 3000
_MAX_ORIGIN_SPACING = 1 / 80  # relative to the longest follow-up, for irregularly sampled units
_TRUNCATED_UNIT_FRACTION = 0.2  # the target fraction of units with a left-truncated history
_LATE_ENTRY_FRACTION = 0.1  # of the maximum age: a history that begins later counts as left-truncated


def build_time_bin_edges(fleet: Fleet, fixed_bin_edge: float) -> FloatArray:
    """Return lead times from 0 to the longest follow-up, which grow geometrically through `fixed_bin_edge`."""
    follow_up = np.sort(fleet.end_age - fleet.age[fleet.first_row])
    time_step = fleet.time_step
    max_lead_time = max(follow_up[-1 - len(fleet) // _UNITS_PER_IGNORED_FOLLOW_UP], time_step)
    for ratio in _BIN_GROWTH_RATIOS:
        min_power, max_power = np.log(np.array([time_step, max_lead_time]) / fixed_bin_edge) / np.log(ratio)
        powers = np.arange(np.ceil(min_power - 1e-6), max_power - 0.5)
        edges = np.where(powers == 0, fixed_bin_edge, np.round(fixed_bin_edge * ratio**powers / time_step) * time_step)
        edges = edges[np.diff(edges, prepend=0) > time_step / 2]
        if len(edges) < MAX_TIME_BIN_COUNT:
            break
    return np.r_[0, edges[edges < max_lead_time], max_lead_time]


@dataclass(frozen=True)
class HazardExamples:
    """A case-control sample of examples. Every array has shape (examples,).

    Attributes:
        fleet: The sampled fleet, with a row added for each origin between two rows.
        rows: The row of the origin in `fleet`.
        start_rows: The first row of the history that the features may use.
        time_bin: The index of the time bin.
        failed: The label.
        observed_fraction: The fraction of the bin before censoring; 1 for a failure.
        sampling_logit_offset: The log ratio of the sampling rates of failures and of survivals.
    """

    fleet: Fleet
    rows: IntArray
    start_rows: IntArray
    time_bin: IntArray
    failed: BoolArray
    observed_fraction: FloatArray
    sampling_logit_offset: FloatArray

    @classmethod
    def sample(cls, fleet: Fleet, bin_edges: FloatArray, max_count: int, rng: np.random.Generator) -> Self:
        """Sample at most about `max_count` examples from `fleet`, equally many for each bin of `bin_edges`."""
        rows, delays = _sample_origins(fleet, rng)
        remaining_life = fleet.remaining_life[rows] - delays
        unit_failed = fleet.failed[fleet.unit_index[rows]]
        end_bin = np.searchsorted(bin_edges * (1 + BIN_EDGE_TOLERANCE), remaining_life) - 1
        bin_count = len(bin_edges) - 1
        target_count = min(
            max(_EXAMPLES_PER_FAILURE * fleet.failed.sum(), _MIN_EXAMPLES_PER_BIN), max_count / bin_count
        )

        columns_by_bin = []
        for time_bin in range(bin_count):
            is_positive = unit_failed & (end_bin == time_bin)
            negatives = np.flatnonzero((end_bin >= time_bin) & ~is_positive)
            positives = np.flatnonzero(is_positive)
            negative_rate, positive_rate = _compute_sampling_rates(len(negatives), len(positives), target_count)
            sampled = np.r_[
                negatives[rng.random(len(negatives)) < negative_rate],
                positives[rng.random(len(positives)) < positive_rate],
            ]
            bin_start, bin_end = bin_edges[time_bin : time_bin + 2]
            elapsed_fraction = ((remaining_life[sampled] - bin_start) / (bin_end - bin_start)).clip(max=1)
            observed_fraction = np.where(is_positive[sampled], 1, elapsed_fraction)
            logit_offset = np.log(positive_rate / negative_rate)
            columns_by_bin.append(
                np.broadcast_arrays(sampled, time_bin, is_positive[sampled], observed_fraction, logit_offset)
            )
        sampled, *label_columns = map(np.concatenate, zip(*columns_by_bin, strict=True))

        origins, origin_index = np.unique(sampled, return_inverse=True)
        rows = rows[origins]
        delays = delays[origins]
        start_rows = _sample_history_starts(fleet, rng)[rows]
        fleet, new_rows = fleet.carry_rows_forward(np.r_[rows, start_rows], np.r_[delays, np.zeros_like(delays)])
        return cls(fleet, new_rows[origin_index], new_rows[len(rows) + origin_index], *label_columns)


def _compute_sampling_rates(negative_count: int, positive_count: int, target_count: float) -> tuple[float, float]:
    """Return the rates of negatives and of positives that give about `target_count` examples."""
    negative_rate = min((1 - _POSITIVE_FRACTION) * target_count / max(negative_count, 1), 1)
    positive_rate = min(max(_POSITIVE_FRACTION * target_count / max(positive_count, 1), negative_rate), 1)
    scale = min(1, target_count / max(negative_rate * negative_count + positive_rate * positive_count, 1))
    return negative_rate * scale, positive_rate * scale


def _sample_origins(fleet: Fleet, rng: np.random.Generator) -> tuple[IntArray, FloatArray]:
    """Return prediction origins as rows and delays after them, chosen independently of the later outcome."""
    rows = np.flatnonzero(fleet.remaining_life > 0)
    if fleet.is_regularly_sampled:
        return rows, np.zeros(len(rows))
    next_age = np.roll(fleet.age, -1)
    next_age[fleet.last_row] = fleet.end_age
    interval = (next_age - fleet.age)[rows]
    max_spacing = max(_MAX_ORIGIN_SPACING * fleet.max_follow_up, fleet.time_step)
    delay = fleet.time_step * rng.random(len(rows))
    origins = []
    while (is_before_next_row := delay < interval).any():  # the spacing grows geometrically after each row
        rows = rows[is_before_next_row]
        interval = interval[is_before_next_row]
        delay = delay[is_before_next_row]
        origins.append((rows, delay))
        delay = delay + np.clip(2 * delay, fleet.time_step, max_spacing)
    rows, delays = map(np.concatenate, zip(*origins, strict=True))
    return rows, delays


def _sample_history_starts(fleet: Fleet, rng: np.random.Generator) -> IntArray:
    """Return for each row the first row of its history, after cutting some units into windows of random length.

    This augmentation prepares the trees for an input that holds only the latest weeks of each unit.
    """
    has_late_entry = fleet.age[fleet.first_row] > _LATE_ENTRY_FRACTION * fleet.end_age.max()
    is_truncated = rng.random(len(fleet)) < (_TRUNCATED_UNIT_FRACTION - has_late_entry.mean()) * bool(fleet.sensors)
    log_uniform_length = fleet.time_step * (fleet.max_follow_up / fleet.time_step) ** rng.random(len(fleet))
    window_length = np.where(is_truncated, log_uniform_length, np.inf)
    window_index = np.floor(fleet.age / window_length[fleet.unit_index] + rng.random(len(fleet))[fleet.unit_index])
    is_start = (np.diff(window_index, prepend=0) != 0) | (fleet.row_in_unit == 0)
    return np.maximum.accumulate(np.arange(len(is_start)) * is_start)
