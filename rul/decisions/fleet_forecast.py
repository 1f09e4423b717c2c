"""The forecast of the signal of each unit in service, ranked by the probability of passing its threshold."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from rul.core.array_types import FloatArray, IntArray
from rul.core.data_quality import DataQualityIssue
from rul.core.errors import InputError
from rul.core.fleet import Fleet
from rul.core.formatting import format_duration
from rul.core.prediction import QUANTILE_LEVELS, Prediction
from rul.core.unit_issues import TableIssueCode, report_units, tabulate_issues
from rul.decisions.limit_state import LimitState
from rul.predictors.forecast.forecast_table import ForecastTable
from rul.predictors.forecast.forecaster import Forecaster
from rul.predictors.forecast.irregular_series import IrregularSeries
from rul.predictors.forecast.signal import OUT_OF_DOMAIN_CODES, SignalMetadata, SignalRepresentation
from rul.predictors.forecast.signal_scaler import SignalWindows
from rul.predictors.validation.sensor_issues import RECENT_ROW_COUNT

_NO_FORECAST_CODES = (*OUT_OF_DOMAIN_CODES, TableIssueCode.FAILED, TableIssueCode.ENDED)


@dataclass(frozen=True, eq=False)
class FleetForecast:
    """Forecasts from each unit's latest reading of the signal."""

    model: Forecaster[SignalRepresentation]
    fleet: Fleet  # whose only column is the signal
    horizon: float | None = None  # at most the model's, which is the default
    input_issues: Sequence[DataQualityIssue] = ()  # found while reading the table

    @cached_property
    def lead_times(self) -> FloatArray:
        """The model's lead times before `horizon`, and then `horizon`."""
        scaler = self._metadata.scaler
        horizon = self.horizon or scaler.horizon
        if horizon > scaler.horizon:
            raise InputError(
                f"horizon={horizon:g} is beyond the {format_duration(scaler.horizon, self.fleet.time_unit)} that this "
                f"model forecasts. Train it with horizon={horizon:g}."
            )
        return np.array([*(lead_time for lead_time in scaler.lead_times if lead_time < horizon), horizon], float)

    @cached_property
    def series(self) -> IrregularSeries:
        """The valid readings. Units without any are left out."""
        return self.model.representation.build_series(self.fleet)

    @cached_property
    def forecast(self) -> Prediction:
        """(units, steps), NaN for a unit that gets no forecast."""
        step_count = len(self.lead_times)
        point = np.full((len(self.fleet), step_count), np.nan)
        quantiles = np.full((*point.shape, len(QUANTILE_LEVELS)), np.nan)
        if len(self._origin_units):
            prediction = self.model.forecast(self._windows)[:, :step_count]
            point[self._origin_units] = prediction.point
            quantiles[self._origin_units] = prediction.quantiles
        excluded_names = [str(issue.unit) for issue in self.issues if issue.code in _NO_FORECAST_CODES]
        is_excluded = np.isin(self.fleet.names, excluded_names)
        point[is_excluded] = np.nan
        quantiles[is_excluded] = np.nan
        return Prediction(point, quantiles)

    @cached_property
    def issues(self) -> list[DataQualityIssue]:
        fleet = self.fleet
        representation = self.model.representation
        is_past_limit = LimitState(fleet, self._metadata.table_schema).failed_probability[fleet.last_row] == 1
        unit_masks = {
            TableIssueCode.FAILED: fleet.failed | is_past_limit,
            TableIssueCode.ENDED: fleet.is_retired & ~fleet.failed,
            TableIssueCode.TOO_FEW_READINGS: ~np.isin(np.arange(len(fleet)), self._origin_units),
            TableIssueCode.NO_RECENT_READINGS: fleet.last_row - self._latest_reading_rows >= RECENT_ROW_COUNT,
        }
        issues = list(self.input_issues)
        for code, unit_mask in unit_masks.items():
            issues += report_units(fleet, unit_mask, code, column=representation.signal)
        if len(self._origin_units):
            issues += representation.check_inputs(self._windows)
        return issues

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each unit and step, indexed by unit. With a threshold, the most likely to pass it come first."""
        fleet = self.fleet
        step_count = len(self.lead_times)
        current_values = np.full(len(fleet), np.nan)
        current_values[self._series_units] = self.series.values[self.series.fleet.last_row]
        lead_times = np.tile(self.lead_times, (len(fleet), 1))
        observed = np.full(lead_times.shape, np.nan)
        forecasts = ForecastTable.from_fleet_rows(
            fleet, self._latest_reading_rows, current_values, lead_times, self.forecast, observed
        )
        table = forecasts.to_frame(include_unobserved=True).drop(columns="truth")
        unit_order = np.arange(len(fleet))
        table.index = pd.Index(unit_order.repeat(step_count))

        threshold = self._metadata.table_schema.limit
        if threshold is not None:
            probability = self.model.representation.compute_exceedance_probability(self.forecast)
            probability = np.where(np.isnan(self.forecast.point), np.nan, probability)
            table["chance_past_limit"] = probability.ravel()
            final_margin = self._metadata.direction * (threshold - self.forecast.point[:, -1])
            unit_order = np.lexsort((final_margin, -probability.sum(1).round(3)))
        for column, values in tabulate_issues(self.issues, fleet).items():
            table[column] = np.repeat(values, step_count)
        return table.loc[unit_order]

    @property
    def at_horizon(self) -> pd.DataFrame:
        """The row of each unit's last step, in the order of `table`."""
        return self.table[self.table.step == len(self.lead_times)]

    @property
    def _metadata(self) -> SignalMetadata:
        return self.model.representation.metadata

    @cached_property
    def _windows(self) -> SignalWindows:
        """The latest reading of each unit with enough history. The steps beyond `horizon` keep their lead times."""
        scaler = self._metadata.scaler
        last_rows = self.series.fleet.last_row
        lead_times = np.r_[self.lead_times, scaler.lead_times[len(self.lead_times) :]]
        return SignalWindows(scaler, self.series, last_rows[self.series.has_enough_history[last_rows]], lead_times)

    @cached_property
    def _series_units(self) -> IntArray:
        """The index in `fleet` of each unit of `series`."""
        return np.flatnonzero(np.isin(self.fleet.names, self.series.fleet.names))

    @cached_property
    def _origin_units(self) -> IntArray:
        """The index in `fleet` of the unit of each origin of `_windows`."""
        return self._series_units[self.series.fleet.unit_index[self._windows.origins]]

    @cached_property
    def _latest_reading_rows(self) -> IntArray:
        """(units,): the row of `fleet` with the latest valid reading, or else the last row."""
        series_fleet = self.series.fleet
        latest_ages = series_fleet.age[series_fleet.last_row]
        rows = self.fleet.last_row.copy()
        rows[self._series_units] = self.fleet.find_latest_rows(self._series_units, latest_ages)
        return rows
