"""The checks of a signal with a threshold in units in service, shared by `rul.trend` and trained models."""

from dataclasses import replace

import numpy as np

from rul.core.array_types import BoolArray, FloatArray
from rul.core.data_quality import DataQualityIssue, Severity
from rul.core.fleet import Dataset, Fleet
from rul.core.unit_issues import TableIssueCode, report_units
from rul.sources.table.events.signal_faults import find_constant_units, find_flatline, find_recoveries, find_standstill
from rul.sources.table.events.signal_steps import find_latest
from rul.sources.table.events.threshold_crossings import ThresholdCrossingDetector, find_sentinels
from rul.sources.table.options import TableSchema

_SCALE_RATIO = 8  # between levels that are taken for different units of measure
_MIN_PEER_COUNT = 3  # other units, to define the fleet's initial level


def screen_signal(dataset: Dataset, checks_sensor: bool) -> Dataset:
    """Replace invalid readings of the schema's signal by NaN, begin a life at each reset, and report both.

    Args:
        dataset: Units in service. Without a threshold that defines failure, it is returned unchanged.
        checks_sensor: Whether to check flatlines, sentinels and scales, which a trained life model does itself.
    """
    schema = TableSchema(**dataset.table_schema)
    fleet = dataset.fleet
    if not schema.fails_at_limit or not has_threshold(schema, fleet):
        return dataset
    signal = str(schema.signal)
    limit = float(schema.limit or 0)
    values = fleet.get_column(signal).copy()
    if np.isnan(values).all():
        return dataset
    excluded: dict[TableIssueCode, BoolArray] = {}

    def exclude_readings(code: TableIssueCode, reading_mask: BoolArray, is_valid: BoolArray) -> None:
        excluded[code] = _expand_to_rows(reading_mask, is_valid)
        values[excluded[code]] = np.nan

    is_valid = ~np.isnan(values) & (~find_sentinels(fleet, values, limit) | (values == 0))
    is_standstill = find_standstill(fleet.select_rows(is_valid), values[is_valid], limit)
    exclude_readings(TableIssueCode.STANDSTILL, is_standstill, is_valid)
    issues = []
    detector = ThresholdCrossingDetector(fleet, values, signal, limit, schema.direction)
    if checks_sensor:
        issues += _check_sensor(fleet, values, detector, signal)
        is_flatline = find_flatline(detector.readings, values[detector.is_valid])
        exclude_readings(TableIssueCode.FLATLINE, is_flatline, detector.is_valid)
        if is_flatline.any():
            detector = ThresholdCrossingDetector(fleet, values, signal, limit, schema.direction)

    if not schema.direction and detector.has_opposite_direction.any() and (direction := detector.infer_direction()):
        detector = ThresholdCrossingDetector(fleet, values, signal, limit, direction)
        schema = schema.model_copy(update={"direction": direction})
        issues += _report_inferred_direction(detector, signal)
    recoveries = find_recoveries(detector.steps)
    exclude_readings(TableIssueCode.UNCONFIRMED_RECOVERY, recoveries.is_unconfirmed, detector.is_valid)
    is_reset = _expand_to_rows(recoveries.is_reset, detector.is_valid)
    issues += _report_resets(fleet, is_reset, signal) + _report_exclusions(fleet, values, excluded, signal)

    screened = fleet.readings.copy()
    screened[:, fleet.columns.index(signal)] = values
    fleet = replace(fleet, readings=screened).split_lives(is_reset)
    return replace(dataset, fleet=fleet, table_schema=schema.model_dump(), issues=dataset.issues + issues)


def has_threshold(schema: TableSchema, fleet: Fleet) -> bool:
    """Return whether `schema` gives the fleet's units a signal with a threshold."""
    return schema.signal in schema.columns and schema.limit is not None and fleet.part_names is None


def _expand_to_rows(reading_mask: BoolArray, is_valid: BoolArray) -> BoolArray:
    """Convert a mask of the valid readings to a mask of all rows."""
    row_mask = np.zeros(len(is_valid), bool)
    row_mask[is_valid] = reading_mask
    return row_mask


def _check_sensor(
    fleet: Fleet, values: FloatArray, detector: ThresholdCrossingDetector, signal: str
) -> list[DataQualityIssue]:
    """Report sentinel values, constant signals, and signals on another scale than the fleet's."""
    readings = detector.readings
    measured = values[detector.is_valid]
    is_constant = find_constant_units(readings, measured)
    is_mismatch = _find_scale_mismatch(readings, measured)
    return [
        *_report_sentinels(fleet, values, ~np.isnan(values) & ~detector.is_valid, signal),
        *report_units(readings, is_constant, TableIssueCode.FLATLINE, column=signal),
        *report_units(readings, is_mismatch, TableIssueCode.FLEET_SCALE_MISMATCH, column=signal),
    ]


def _report_inferred_direction(detector: ThresholdCrossingDetector, signal: str) -> list[DataQualityIssue]:
    readings = detector.readings
    started_past = detector.started_past
    issues = report_units(
        readings, started_past, TableIssueCode.STARTED_PAST_LIMIT, column=signal, value=detector.direction
    )
    supports_direction = ~started_past | (detector.trend_sign > 0)
    if supports_direction.mean() <= 0.5:  # the few units that approach the threshold may be returning from beyond it
        issues += report_units(readings, ~started_past, TableIssueCode.UNKNOWN_DIRECTION, column=signal)
    return issues


def _find_scale_mismatch(readings: Fleet, values: FloatArray) -> BoolArray:
    """Return (units,): those that begin far from the fleet's initial level, and never reach it."""
    magnitude = abs(values)
    initial = magnitude[readings.first_row]
    low, high = np.quantile(initial, [0.25, 0.75], method="nearest")
    if len(readings) <= _MIN_PEER_COUNT or high >= 2 * low:  # the units share no initial level
        return np.zeros(len(readings), bool)
    is_too_small = (initial < low / _SCALE_RATIO) & (np.maximum.reduceat(magnitude, readings.first_row) < low)
    is_too_large = (initial > high * _SCALE_RATIO) & (np.minimum.reduceat(magnitude, readings.first_row) > high)
    return is_too_small | is_too_large


def _report_sentinels(fleet: Fleet, values: FloatArray, is_sentinel: BoolArray, signal: str) -> list[DataQualityIssue]:
    latest = find_latest(is_sentinel, fleet)[fleet.last_row]
    is_current = latest == find_latest(~np.isnan(values), fleet)[fleet.last_row]
    return [
        DataQualityIssue(
            TableIssueCode.IMPOSSIBLE_VALUE,
            Severity.CRITICAL if is_current[unit] else Severity.INFO,
            str(fleet.names[unit]),
            signal,
            f"{values[latest[unit]]:.10g}",
        )
        for unit in np.flatnonzero(latest >= 0)
    ]


def _report_resets(fleet: Fleet, is_reset: BoolArray, signal: str) -> list[DataQualityIssue]:
    counts = np.add.reduceat(is_reset, fleet.first_row, dtype=int)
    return [
        DataQualityIssue(
            TableIssueCode.RESET, Severity.CRITICAL, name, signal, f"{count} times" if count > 1 else "once"
        )
        for name, count in zip(fleet.names[counts > 0].tolist(), counts[counts > 0], strict=True)
    ]


def _report_exclusions(
    fleet: Fleet, values: FloatArray, excluded: dict[TableIssueCode, BoolArray], signal: str
) -> list[DataQualityIssue]:
    """An exclusion is critical if no valid reading follows it."""
    is_current = np.arange(len(values)) > find_latest(~np.isnan(values), fleet)[fleet.last_row][fleet.unit_index]
    issues = []
    for code, row_mask in excluded.items():
        issues += report_units(
            fleet, np.logical_or.reduceat(row_mask & is_current, fleet.first_row), code, column=signal
        )
    counts = np.add.reduceat(np.any(list(excluded.values()), 0) & ~is_current, fleet.first_row, dtype=int)
    return issues + [
        DataQualityIssue(TableIssueCode.EARLIER_GAPS, Severity.INFO, name, signal, count)
        for name, count in zip(fleet.names[counts > 0].tolist(), counts[counts > 0].tolist(), strict=True)
    ]
