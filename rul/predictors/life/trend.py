"""The predictor of `rul.trend`: the pretrained first-passage network behind the interface of a life model."""

from functools import lru_cache
from typing import Any

import numpy as np

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.data_quality import DataQualityIssue, Severity
from rul.core.fleet import Dataset, Fleet
from rul.core.prediction import Prediction
from rul.core.survival.follow_up import FollowUpSummary
from rul.core.unit_issues import TableIssueCode, report_units
from rul.core.verdict import PRETRAINED_ONLY
from rul.predictors.base import BasePredictor, ModelMetadata
from rul.predictors.calibration.pipeline import PRETRAINED_LOG_HAZARD_STD
from rul.predictors.life.base import LifePredictor, resolve_rows
from rul.predictors.life.first_passage import FirstPassagePredictor
from rul.predictors.life.fleet_options import FleetOptions
from rul.predictors.validation.sensor_issues import RECENT_ROW_COUNT
from rul.sources.table import TableSchema

MIN_READING_COUNT = 5  # with fewer, a unit's prediction is flagged as unreliable
_MIN_AGREEING_UNIT_COUNT = 10  # so many units are not all past their threshold from their first readings on


class UnboundedFollowUp(FollowUpSummary):
    """The fleet's follow-up does not limit the extrapolation, because each unit's own follow-up does."""

    @property
    def max_extrapolation(self) -> float:
        return np.inf


class TrendMetadata(ModelMetadata):
    """The fields of `LifeMetadata` that exist without training."""

    table_schema: TableSchema
    failure_count: int = 0


class TrendPredictor(LifePredictor):
    """A life model that has no training data. `dataset` gives it only column names and a scale for the horizon."""

    metadata: Any

    def __init__(self, dataset: Dataset) -> None:
        schema = TableSchema(**dataset.table_schema)
        metadata = TrendMetadata(
            name="trend", trained_on="simulated wear", simulated=False, table_schema=schema, verdict=PRETRAINED_ONLY
        )
        BasePredictor.__init__(self, None, metadata)
        self.signal = str(schema.signal)
        self.limit = float(schema.limit or 0)
        self.data = FleetOptions.from_mapping({})
        self.columns = schema.columns
        self.time_unit = schema.time_unit
        max_follow_up = dataset.fleet.max_follow_up or 1.0
        self.follow_up = UnboundedFollowUp(
            time_step=dataset.fleet.time_step,
            is_regularly_sampled=True,
            max_age=max_follow_up,
            time_scale=max_follow_up,
            is_heavily_censored=False,
        )
        self.get_first_passage_predictor = lru_cache(maxsize=1)(self._build_first_passage_predictor)

    def predict(self, fleet: Fleet, rows: IntArray | None = None, member: int | None = None) -> Prediction:
        predictor = self.get_first_passage_predictor(fleet)
        if rows is fleet.last_row:
            return predictor.latest_prediction
        return predictor.predict_remaining_life(resolve_rows(fleet, rows))

    def prepare_inputs(self, fleet: Fleet) -> tuple[Fleet, list[str]]:
        return fleet, []

    def compute_log_hazard_std(self, fleet: Fleet, rows: IntArray, lead_time: float) -> FloatArray:
        return np.full(len(rows), PRETRAINED_LOG_HAZARD_STD)

    def compute_new_unit_failure_probability(self, fleet: Fleet, row: IntArray, ages: FloatArray) -> None:
        return None

    def check_inputs(self, fleet: Fleet) -> list[DataQualityIssue]:
        """Report the units whose signal does not support a prediction."""
        predictor = self.get_first_passage_predictor(fleet)
        reading_counts = predictor.reading_counts[fleet.last_row]
        is_past = predictor.is_past_threshold(fleet.last_row)
        is_on_healthy_side = (reading_counts > 0) & ~is_past
        has_enough_readings = reading_counts >= MIN_READING_COUNT
        is_unbounded = is_on_healthy_side & has_enough_readings & np.isnan(predictor.latest_prediction.point)
        checks = [
            (~is_past & ~has_enough_readings, TableIssueCode.TOO_FEW_READINGS),
            (is_on_healthy_side & _has_unusual_final_gap(predictor), TableIssueCode.NO_RECENT_READINGS),
            (is_on_healthy_side & self._may_be_past_limit(predictor, is_unbounded), TableIssueCode.UNKNOWN_DIRECTION),
        ]
        issues = [issue for mask, code in checks for issue in report_units(fleet, mask, code, column=self.signal)]
        return issues + report_units(fleet, is_unbounded, TableIssueCode.NO_END_IN_SIGHT, Severity.INFO, self.signal)

    def _build_first_passage_predictor(self, fleet: Fleet) -> FirstPassagePredictor:
        return FirstPassagePredictor(fleet, self.signal, self.limit, self.metadata.table_schema.direction)

    def _may_be_past_limit(self, predictor: FirstPassagePredictor, is_unbounded: BoolArray) -> BoolArray:
        """Return (units,): those for which nothing shows that they began on the healthy side of the threshold."""
        detector = predictor.crossing_detector
        readings = detector.readings
        has_both_sides = detector.has_opposite_direction.any()
        is_direction_evident = bool(detector.infer_direction()) or len(readings) >= _MIN_AGREEING_UNIT_COUNT
        if detector.direction or (is_direction_evident and not has_both_sides):
            return np.zeros(len(is_unbounded), bool)
        latest = predictor.latest_reading_indices[predictor.fleet.last_row]
        units = readings.unit_index[latest]
        is_side_disputed = detector.has_opposite_direction[units] | (has_both_sides and not is_direction_evident)
        is_suspect = is_side_disputed & (detector.trend_sign[units] <= 0)
        if is_direction_evident:
            return is_suspect
        # A falling signal seldom stays in service at under half of its threshold.
        is_far_below = (self.limit > 0) & (readings.readings[latest, 0] > self.limit / 2)
        return is_suspect | detector.is_receding[units] | (is_unbounded & ~is_far_below)


def _has_unusual_final_gap(predictor: FirstPassagePredictor) -> BoolArray:
    """Return (units,): whether the last rows lack the signal for longer than any earlier rows, or all recent ones."""
    last_row = predictor.fleet.last_row
    detector = predictor.crossing_detector
    longest_gap = (np.diff(detector.row_indices) - 1)[detector.readings.row_in_unit[1:] > 0].max(initial=0)
    final_gap = last_row - detector.row_indices[predictor.latest_reading_indices[last_row]]
    return final_gap > min(longest_gap, RECENT_ROW_COUNT - 1)
