"""Predictions from a series of calendar origins, and the observed and expected failure counts that follow each."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.counts.calendar import FleetCalendar
from rul.core.counts.history import CountHistory
from rul.core.fleet import Fleet
from rul.core.prediction import Prediction
from rul.core.survival.observations import impute_failure_ages, prepare_observations
from rul.predictors.life.base import LifePredictor

_MAX_LANDMARK_COUNT = 10_000  # roughly; bounds the time of the predictions
# Censored units beyond both limits are sampled. That adds less variance to a count than the failures have themselves.
_MAX_CENSORED_UNIT_COUNT = 5000
_MAX_CENSORED_UNITS_PER_FAILURE = 3


def build_calendar(fleet: Fleet) -> FleetCalendar:
    """Return the calendar of the dated `fleet`, with exact failure ages and a weighted sample of the censored units."""
    fleet = impute_failure_ages(prepare_observations(fleet))
    max_count = max(_MAX_CENSORED_UNIT_COUNT, _MAX_CENSORED_UNITS_PER_FAILURE * fleet.failed.sum())
    stride = int(np.ceil((~fleet.failed).sum() / max_count))
    if stride <= 1:
        return FleetCalendar(fleet)
    is_sampled = np.random.default_rng(0).permutation(len(fleet)) % stride == 0
    weighted = replace(fleet, counts=fleet.unit_counts * np.where(fleet.failed, 1, stride))
    return FleetCalendar(weighted.select_units(fleet.failed | is_sampled))


def choose_origin_spacing(calendar: FleetCalendar, bin_edges: FloatArray, min_bin_count: int) -> int:
    """Return the number of bins between origins, at least `min_bin_count`, for which predicting is affordable."""
    entry_dates, exit_dates = np.clip([calendar.entry_dates, calendar.exit_dates], bin_edges[0], bin_edges[-1])
    unit_bin_count = (exit_dates - entry_dates).sum() / (bin_edges[1] - bin_edges[0])
    return max(min_bin_count, int(np.ceil(unit_bin_count / _MAX_LANDMARK_COUNT)))


@dataclass(frozen=True, eq=False)
class RollingForecast:
    """A prediction for each landmark: a unit in one segment of bins, from the segment's origin or its own later entry.

    The last origin is the last bin edge. Its segment is empty, and it only gives the final risk ratio.

    Attributes:
        model: The predictor.
        calendar: The units.
        bin_edges: Equally spaced dates.
        origin_edges: (landmarks,) The index in `bin_edges` of the origin.
        end_edges: (landmarks,) The index in `bin_edges` of the next origin.
        unit_indices: (landmarks,) The index of the unit.
        landmark_fleet: The units with a row for each landmark.
        rows: (landmarks,) Those rows.
        members: (units,) The ensemble member that predicts each unit before the last origin, or -1 for all.
    """

    model: LifePredictor
    calendar: FleetCalendar
    bin_edges: FloatArray
    origin_edges: IntArray
    end_edges: IntArray
    unit_indices: IntArray
    landmark_fleet: Fleet
    rows: IntArray
    members: IntArray

    @classmethod
    def from_calendar(
        cls, model: LifePredictor, calendar: FleetCalendar, bin_edges: FloatArray, spacing: int, is_training: bool
    ) -> Self:
        """Place an origin every `spacing` bins, back from the last edge.

        If the bins cover the period of the model's training (`is_training`), each unit is predicted out of fold.
        """
        fleet = calendar.fleet
        bin_count = len(bin_edges) - 1
        origins = np.unique(np.r_[0, np.arange(bin_count, 0, -spacing)])
        ends = np.r_[origins[1:], bin_count]
        # At the last origin, the units that were censored within the last bin are those in service.
        min_exit_dates = bin_edges[np.r_[origins[:-1], bin_count - 1], None] + calendar.tolerance
        is_observed = (calendar.exit_dates > min_exit_dates) & (calendar.entry_dates < bin_edges[ends, None])
        is_observed[-1] &= ~fleet.failed | (calendar.exit_dates > bin_edges[-1] + calendar.tolerance)
        segments, unit_indices = np.nonzero(is_observed)
        dates = bin_edges[origins[segments]].clip(calendar.entry_dates[unit_indices], calendar.exit_dates[unit_indices])
        rows = calendar.find_latest_rows(unit_indices, dates)
        landmark_fleet = fleet
        if not model.follow_up.is_regularly_sampled:
            delays = calendar.compute_ages(unit_indices, dates) - fleet.age[rows]
            landmark_fleet, rows = fleet.carry_rows_forward(rows, delays * (delays > calendar.tolerance))
        members = model.find_held_out_members(fleet, True) if is_training else np.full(len(fleet), -1)
        return cls(
            model, calendar, bin_edges, origins[segments], ends[segments], unit_indices, landmark_fleet, rows, members
        )

    @cached_property
    def prediction(self) -> Prediction:
        """The model's remaining life at each landmark."""
        final_count = (self.origin_edges == self.end_edges).sum()
        earlier_rows, final_rows = np.split(self.rows, [len(self.rows) - final_count])
        predictions = [self.model.predict_by_member(self.members, self.landmark_fleet, earlier_rows)]
        if final_count:
            predictions.append(self.model.predict(self.landmark_fleet, final_rows))
        return predictions[0].concatenate(predictions)

    @cached_property
    def age_only_prediction(self) -> Prediction:
        """The age-only baseline's remaining life at each landmark."""
        return self.model.predict_from_age(self.landmark_fleet, self.rows)

    @cached_property
    def parts(self) -> np.ndarray:
        """(landmarks,) The part or cause of failure."""
        return self.calendar.fleet.parts[self.unit_indices]

    @cached_property
    def weights(self) -> IntArray:
        """(landmarks,) The number of machines that each stands for."""
        return self.calendar.fleet.unit_counts[self.unit_indices]

    def find_outcomes(self, edges: IntArray) -> tuple[FloatArray, BoolArray, BoolArray]:
        """Follow each landmark to its entry of `edges`, an index in `bin_edges`.

        Returns:
            The lead time until that date or an earlier censoring; whether the unit has failed by then; and whether
            it is still under observation.
        """
        calendar = self.calendar
        dates = self.bin_edges[edges]
        exit_dates = calendar.exit_dates[self.unit_indices]
        failed = calendar.fleet.failed[self.unit_indices]
        has_left = exit_dates <= dates + calendar.tolerance
        dates = np.where(failed, dates, np.minimum(dates, exit_dates))
        ages = calendar.compute_ages(self.unit_indices, dates, self.model.follow_up.is_regularly_sampled)
        return (ages - self.landmark_fleet.age[self.rows]).clip(min=0), failed & has_left, ~has_left

    def build_histories(self, horizon: float) -> dict[str, CountHistory]:
        """Return the failure counts of each part. The risk ratios are those within `horizon`."""
        part_names, part_indices = np.unique(self.parts, return_inverse=True)
        edge_count = len(self.bin_edges)
        predictions = self.prediction, self.age_only_prediction

        def sum_by_edge(edges: IntArray, values: FloatArray) -> FloatArray:
            sums = np.bincount(part_indices * edge_count + edges, self.weights * values, len(part_names) * edge_count)
            return sums.astype(float).reshape(-1, edge_count)

        counts = np.zeros((3, len(part_names), edge_count))  # at the end of each bin
        earlier_cdfs = np.zeros((2, len(self.rows)))
        is_at_risk = np.ones(len(self.rows), bool)
        for offset in range(1, (self.end_edges - self.origin_edges).max() + 1):
            edges = np.minimum(self.origin_edges + offset, self.end_edges)
            lead_times, has_failed, is_in_service = self.find_outcomes(edges)
            is_at_risk &= (self.origin_edges + offset <= self.end_edges) & (lead_times < self.prediction.cap)
            cdfs = np.array([prediction.compute_cdf(lead_times) for prediction in predictions]) * (lead_times > 0)
            probabilities = ((cdfs - earlier_cdfs) / (1 - earlier_cdfs).clip(min=1e-9)).clip(0, 1)
            counts += [sum_by_edge(edges, is_at_risk * values) for values in (has_failed, *probabilities)]
            is_at_risk &= is_in_service
            earlier_cdfs = cdfs

        # One pseudo-count limits the ratio where few failures are expected.
        model_risk, age_only_risk = (
            sum_by_edge(self.origin_edges, prediction.compute_cdf(horizon)) + 1 for prediction in predictions
        )
        origins = np.union1d(self.origin_edges, [0, edge_count - 1])
        latest_origins = origins[np.searchsorted(origins, np.arange(edge_count), "right") - 1]
        series = np.array([*counts, (model_risk / age_only_risk)[:, latest_origins]])[:, :, 1:]
        start = float(self.bin_edges[0])
        bin_width = float(self.bin_edges[-1] - start) / (edge_count - 1)
        return {
            part: CountHistory(start, bin_width, *series[:, index].tolist())
            for index, part in enumerate(part_names.tolist())
        }
