"""Whether units are past their signal's limit, which overrides any model's estimate of their life."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rul.core.array_types import BoolArray, FloatArray
from rul.core.data_quality import DataQualityIssue, Severity
from rul.core.fleet import Fleet
from rul.core.unit_issues import TableIssueCode, report_units
from rul.sources.table import TableSchema
from rul.sources.table.events.signal_faults import CONFIRMATION_COUNT, find_recovered_units
from rul.sources.table.events.signal_steps import find_latest
from rul.sources.table.events.threshold_crossings import ThresholdCrossingDetector, get_crossing_detector
from rul.sources.table.inference.signal_screening import has_threshold


@dataclass(frozen=True, eq=False)
class LimitState:
    """The state of each unit of `fleet` relative to the limit in `schema`. Without a limit, no unit is past it."""

    fleet: Fleet
    schema: TableSchema

    @cached_property
    def _crossing_detector(self) -> ThresholdCrossingDetector | None:
        schema = self.schema
        if not has_threshold(schema, self.fleet):
            return None
        signal = str(schema.signal)
        if np.isnan(self.fleet.get_column(signal)).all():
            return None
        return get_crossing_detector(self.fleet, signal, schema.limit or 0, schema.direction)

    @cached_property
    def exceedance_probability(self) -> FloatArray:
        """(rows,): the probability that the signal was past its limit at the latest reading."""
        detector = self._crossing_detector
        if not detector:
            return np.zeros(len(self.fleet.age))
        probability = np.zeros(len(self.fleet.age) + 1)  # the last entry serves rows before the first reading
        probability[detector.row_indices] = detector.exceedance_probability
        return probability[find_latest(detector.is_valid, self.fleet)]

    @property
    def failed_probability(self) -> FloatArray:
        """(rows,): `exceedance_probability` if the limit defines failure, and otherwise 0."""
        return self.exceedance_probability * self.schema.fails_at_limit

    @property
    def is_past(self) -> BoolArray:
        """(units,): whether the last reading is past the limit with certainty."""
        return self.exceedance_probability[self.fleet.last_row] == 1

    def check_inputs(self) -> list[DataQualityIssue]:
        """Report the units that are, may be or were past the limit, or have moved far back from it."""
        detector = self._crossing_detector
        if not detector:
            return []
        readings = detector.readings
        last = readings.last_row
        is_past = detector.exceedance_probability[last] == 1
        run_length = detector.run_length[last]
        is_unconfirmed = (run_length > 0) & (run_length < CONFIRMATION_COUNT) & ~detector.is_expected_crossing[last]
        has_recovered = detector.has_recovered[last] & ~is_past
        was_transient = (
            detector.steps.is_abrupt[detector.latest_crossing[last]] if has_recovered.any() else has_recovered
        )
        has_regained_margin = (
            find_recovered_units(detector.steps) & ~has_recovered & ~is_past & self.schema.fails_at_limit
        )
        checks = [
            (is_past, TableIssueCode.PAST_LIMIT, Severity.INFO if self.schema.fails_at_limit else Severity.CRITICAL),
            (is_unconfirmed, TableIssueCode.UNCONFIRMED_CROSSING, Severity.CRITICAL),
            (has_recovered & was_transient, TableIssueCode.EARLIER_CROSSING, Severity.INFO),
            (has_recovered & ~was_transient, TableIssueCode.EARLIER_CROSSING, Severity.CRITICAL),
            (has_regained_margin, TableIssueCode.GRADUAL_RECOVERY, Severity.CRITICAL),
        ]
        signal = self.schema.signal
        return [
            issue for mask, code, severity in checks for issue in report_units(readings, mask, code, severity, signal)
        ]
