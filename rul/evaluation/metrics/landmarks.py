"""Landmarks: prediction times spread evenly over the units' follow-up, with the censored outcome of each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.fleet import Fleet
from rul.core.prediction import Prediction
from rul.core.survival.kaplan_meier import compute_log_censoring_survival
from rul.core.survival.observations import impute_failure_ages
from rul.evaluation.metrics.interval_outcomes import LifeBounds

MAX_LANDMARK_COUNT = 30_000  # bounds the time of an evaluation
_MAX_MEAN_LANDMARKS_PER_UNIT = 400  # further landmarks of a unit add little information
_MIN_FOLLOW_UP_PROBABILITY = 0.2  # of remaining uncensored for a whole horizon; limits a censoring weight to 5
_BIN_EDGE_RATIO = 2**0.5  # between consecutive edges of the geometric bins of remaining life


@dataclass(frozen=True, eq=False)
class LandmarkSet:
    """Rows of a fleet that are selected regardless of their outcome, so censored units count like failed ones.

    Every array has shape (landmarks,), and every time is in `fleet.time_unit`.

    Attributes:
        fleet: The units. Interval-censored failures have imputed ages, which `compute_likelihood` does not rely on.
        row_indices: The row of each landmark.
        is_observed_working: Whether the unit would be known to work at the landmark, whatever its outcome. Only those
            landmarks enter the skill. None means all.
    """

    fleet: Fleet
    row_indices: IntArray
    is_observed_working: BoolArray | None = None

    @classmethod
    def from_fleet(cls, fleet: Fleet, max_count: int = MAX_LANDMARK_COUNT) -> Self:
        """Select up to about `max_count` equally spaced landmarks, with a random offset for each unit.

        In a regularly sampled fleet they are existing rows, as they are if the sensors are read at inspections.
        Otherwise the latest row is carried forward to each. With interval censoring, the first is then at entry.
        """
        fleet = impute_failure_ages(fleet)
        has_intervals = fleet.failure_bounds is not None
        is_regular = _has_landmarks_at_rows(fleet)
        entry_age = fleet.age[fleet.first_row]
        exit_age = np.minimum(fleet.end_age, fleet.age[fleet.last_row]) if is_regular else fleet.end_age
        target_count = min(max_count, _MAX_MEAN_LANDMARKS_PER_UNIT * len(fleet))
        spacing = max((exit_age - entry_age).sum() / target_count, fleet.time_step * (1 - 1e-9))
        offsets = np.random.default_rng(0).random(len(fleet)) - is_regular * fleet.time_step / spacing
        start_age = entry_age + spacing * offsets * (is_regular or not has_intervals)
        counts = np.ceil((exit_age - start_age) / spacing).clip(min=0).astype(int)
        unit_indices = np.repeat(np.arange(len(fleet)), counts)
        index_in_unit = np.arange(len(unit_indices)) - np.repeat(np.cumsum(counts) - counts, counts)
        ages = start_age[unit_indices] + spacing * index_in_unit
        row_indices = fleet.find_latest_rows(unit_indices, ages)
        if not is_regular:
            is_observed_working = index_in_unit == 0 if has_intervals else None
            return cls(*fleet.carry_rows_forward(row_indices, ages - fleet.age[row_indices]), is_observed_working)
        row_indices = np.unique(row_indices + (fleet.age[row_indices] < ages))  # round up to the next row
        return cls(fleet, row_indices[fleet.remaining_life[row_indices] > 0])

    @classmethod
    def from_ages(cls, fleet: Fleet, ages: FloatArray) -> Self:
        """Select one landmark for each unit that was under observation at its entry of `ages` (units,)."""
        fleet = impute_failure_ages(fleet)
        is_at_rows = _has_landmarks_at_rows(fleet)
        end_age = fleet.failure_bounds[:, 1] if is_at_rows and fleet.failure_bounds is not None else fleet.end_age
        unit_indices = np.flatnonzero((fleet.age[fleet.first_row] <= ages) & (ages < end_age))
        row_indices = fleet.find_latest_rows(unit_indices, ages[unit_indices])
        if is_at_rows:
            return cls(fleet, row_indices)
        return cls(*fleet.carry_rows_forward(row_indices, ages[unit_indices] - fleet.age[row_indices]))

    @cached_property
    def unit_indices(self) -> IntArray:
        """The index of each landmark's unit in `fleet`."""
        return self.fleet.unit_index[self.row_indices]

    @cached_property
    def remaining_life(self) -> FloatArray:
        """The time until failure or censoring."""
        return self.fleet.remaining_life[self.row_indices]

    @cached_property
    def failed(self) -> BoolArray:
        """Whether `remaining_life` ends in failure."""
        return self.fleet.failed[self.unit_indices]

    @cached_property
    def life_bounds(self) -> LifeBounds:
        """What was observed of `remaining_life`."""
        return LifeBounds.from_rows(self.fleet, self.row_indices)

    @cached_property
    def weights(self) -> FloatArray:
        """The number of machines that each landmark stands for."""
        return self.fleet.unit_counts[self.unit_indices].astype(float)

    @cached_property
    def skill_weights(self) -> FloatArray:
        """The weight of each landmark's likelihood."""
        return self.weights if self.is_observed_working is None else self.weights * self.is_observed_working

    @cached_property
    def machine_indices(self) -> IntArray:
        """The cluster of each landmark, from 0. Landmarks of one machine are not independent."""
        machine_of_unit, _ = pd.factorize(self.fleet.machines)
        return pd.factorize(machine_of_unit[self.unit_indices])[0]

    def count_machines(self, mask: BoolArray | slice = slice(None)) -> int:
        """Return the number of machines that have a landmark in `mask`, by default any."""
        _, first_indices = np.unique(self.machine_indices[mask], return_index=True)
        return int(self.weights[mask][first_indices].sum())

    def find_failures_within(self, horizon: float) -> BoolArray:
        """Return whether a failure was observed within `horizon` of each landmark."""
        return self.failed & (self.remaining_life <= horizon * (1 + 1e-9))

    def compute_weighted_outcomes(self, horizon: float) -> tuple[BoolArray, FloatArray]:
        """Return `find_failures_within(horizon)`, and the inverse-probability-of-censoring weight of each landmark.

        The weights include the counts. A landmark near the end of the follow-up has weight 0 whatever its outcome, as
        only failures are observable.
        """
        entry_times, exit_times = self._follow_up_times
        landmark_time = exit_times[self.unit_indices] - self.remaining_life
        outcome_time = landmark_time + np.minimum(self.remaining_life, horizon)
        # A landmark exists only if its unit is uncensored at that time; an outcome is known if censoring ties with it.
        tolerance = 1e-9 * horizon
        times = np.array([landmark_time + tolerance, outcome_time - tolerance, landmark_time + horizon - tolerance])
        at_landmark, at_outcome, at_horizon = compute_log_censoring_survival(
            entry_times, exit_times, self.fleet.failed, times, self.fleet.counts
        )
        is_observed = self.failed | (self.remaining_life >= horizon - tolerance)
        is_scored = is_observed & (at_horizon - at_landmark > np.log(_MIN_FOLLOW_UP_PROBABILITY))
        weights = np.exp(at_landmark - at_outcome, out=np.zeros(len(landmark_time)), where=is_scored)
        return self.find_failures_within(horizon), weights * self.weights

    @cached_property
    def _follow_up_times(self) -> tuple[FloatArray, FloatArray]:
        """Each unit's entry and exit, on the time scale where censoring varies least: age, time on study or date."""
        fleet = self.fleet
        entry_age = fleet.age[fleet.first_row]
        if fleet.failed.all():
            return entry_age, fleet.end_age
        origins = [np.zeros(len(fleet)), entry_age]
        if fleet.timestamps is not None:
            origins.append(fleet.compute_ages_at(fleet.timestamps.min()))
        origin = min(origins, key=lambda candidate: np.std((fleet.end_age - candidate)[~fleet.failed]))
        return entry_age - origin, fleet.end_age - origin

    def compute_likelihood(self, prediction: Prediction, time_step: float, cap: float = np.inf) -> FloatArray:
        """Return the predicted probability of each outcome: failure in its time bin, or survival until censoring.

        The bin of an interval-censored failure is its interval.

        Args:
            prediction: The remaining life at each landmark.
            time_step: The width of the first bin. Later bins grow geometrically.
            cap: The time at which all outcomes are censored.
        """
        bin_index = np.ceil(np.log(self.remaining_life / time_step / (1 + 1e-6)).clip(min=0) / np.log(_BIN_EDGE_RATIO))
        bin_end = time_step * (1 + 1e-6) * _BIN_EDGE_RATIO**bin_index
        bin_start = np.where(bin_index > 0, bin_end / _BIN_EDGE_RATIO, -1)  # the first bin includes a life of 0
        bounds = self.life_bounds
        bin_start = np.where(bounds.is_interval, bounds.start, bin_start)
        bin_end = np.where(bounds.is_interval, bounds.end, bin_end)
        max_time = cap * (1 - 1e-6)
        is_uncensored = self.failed & (self.remaining_life < max_time)
        start_time = np.where(is_uncensored, bin_start, np.minimum(self.remaining_life, max_time))
        end_probability = np.where(is_uncensored, prediction.compute_cdf(np.minimum(bin_end, max_time)), 1)
        return (end_probability - prediction.compute_cdf(start_time)).clip(min=1e-9)

    def estimate_mean(self, values: FloatArray, weights: FloatArray | None = None) -> tuple[float, float]:
        """Return the mean of `values` and its standard error, clustered by machine. `weights` default to the counts."""
        weights = self.weights if weights is None else weights
        mean = float(np.average(values, weights=weights))
        residual_sums = np.bincount(self.machine_indices, weights * (values - mean))
        machine_count = len(residual_sums)
        total_variance = residual_sums @ residual_sums * machine_count / max(machine_count - 1, 1e-9)
        return mean, float(np.sqrt(total_variance) / weights.sum())

    def estimate_skill(self, likelihood: FloatArray, baseline_likelihood: FloatArray) -> tuple[float, float]:
        """Return the relative reduction of the baseline's log loss, and its standard error.

        The model is mixed with 1% of the baseline, which limits the loss of a single landmark to ln 100.
        """
        gains = np.log(0.99 * likelihood / baseline_likelihood + 0.01)
        gain, standard_error = self.estimate_mean(gains, self.skill_weights)
        baseline_loss = max(float(np.average(-np.log(baseline_likelihood), weights=self.skill_weights)), 1e-12)
        return gain / baseline_loss, standard_error / baseline_loss


def _has_landmarks_at_rows(fleet: Fleet) -> bool:
    """Return whether the units are known to work only at their rows: periodic readings, or those of inspections."""
    return fleet.is_regularly_sampled or (fleet.failure_bounds is not None and bool(fleet.sensors))
