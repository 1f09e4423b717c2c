"""Figures of forecasts and of their scores."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from rul.core.array_types import FloatArray
from rul.core.prediction import NOMINAL_COVERAGE, Prediction
from rul.predictors.forecast.forecast_table import ForecastTable
from rul.predictors.forecast.irregular_series import IrregularSeries, subsample_rows
from rul.predictors.forecast.signal_scaler import ORIGINS_PER_HORIZON, SignalWindows
from rul.reports.style import BLUE, GRAY, GREEN, ORANGE, RED, TEXT_COLOR, create_panels, use_report_style

MAX_UNIT_COUNT = 6  # panels in a figure of test forecasts
MAX_PLOTTED_ORIGIN_COUNT = 200  # the latest of each bearing
_FANS_PER_BEARING = 8
_FANS_PER_UNIT = 12
_MAX_PLOTTED_READING_COUNT = 400
_MAX_MARKED_READING_COUNT = 60  # longer histories are drawn without markers
_STEP_METRIC_TITLES = {"rmse": "RMSE", "crps": "CRPS", "coverage": "Coverage of the 95% interval"}


def draw_forecast(axis: Axes, times: FloatArray, forecast: Prediction) -> None:
    """Draw the point `forecast` (steps,) at `times`, with its 50% and 95% prediction intervals."""
    if len(times) == 1:  # a single step would have no width
        times = times + np.ptp(axis.get_xlim()) * np.array([-0.01, 0.01])
        forecast = forecast[[0, 0]]
    for level in (0.5, NOMINAL_COVERAGE):
        axis.fill_between(times, *forecast.compute_interval(level), color=BLUE, alpha=0.17, lw=0)
    axis.plot(times, forecast.point, color=BLUE, lw=1.3, label="forecast")


def draw_signal_history(axis: Axes, series: IrregularSeries, unit_name: str, threshold: float | None) -> FloatArray:
    """Draw the readings of the unit `unit_name` and the `threshold`, and return the ages of the readings."""
    fleet = series.fleet
    rows = np.flatnonzero((fleet.names == unit_name)[fleet.unit_index])
    plotted_rows = subsample_rows(rows, _MAX_PLOTTED_READING_COUNT)
    line_style = ".-" if len(rows) < _MAX_MARKED_READING_COUNT else "-"
    axis.plot(fleet.age[plotted_rows], series.values[plotted_rows], line_style, color=TEXT_COLOR, ms=3, lw=0.8)
    if threshold is not None:
        axis.axhline(threshold, color=RED, ls="--", lw=1)
    axis.set(title=f"Unit {unit_name}", xlabel=f"age, {fleet.time_unit}", ylabel=fleet.columns[0])
    return fleet.age[rows]


@use_report_style()
def plot_health_index_forecasts(forecasts: ForecastTable, index_label: str) -> Figure:
    """Plot the end of the history of the first bearings, with the forecasts from a few origins."""
    units = pd.unique(forecasts.units)[:MAX_UNIT_COUNT]
    is_single_panel = len(units) == 1
    fan_count = 2 * _FANS_PER_BEARING if is_single_panel else _FANS_PER_BEARING
    step_count = len(forecasts.steps)
    figure, axes = create_panels(len(units), height=3.8 if is_single_panel else 2.9)
    for axis, unit in zip(axes, units, strict=True):
        rows = np.flatnonzero(forecasts.units == unit)[-MAX_PLOTTED_ORIGIN_COUNT:]
        axis.plot(
            forecasts.origin_times[rows], forecasts.current_values[rows], color=TEXT_COLOR, lw=1, label="measured"
        )
        stride = max(len(rows) // fan_count, step_count + 1)
        for row in rows[-min(step_count, len(rows)) :: -stride]:
            draw_forecast(axis, forecasts.origin_times[row] + forecasts.steps, forecasts.prediction[row])
        top = min(axis.get_ylim()[1], 1.5 * forecasts.current_values[rows].max())
        axis.set(title=unit, xlabel="snapshot", ylabel=index_label, ylim=(None, top))
    axes[0].legend(handles=axes[0].lines[:2], loc="upper left")
    return figure


@use_report_style()
def plot_signal_forecasts(forecasts: ForecastTable, windows: SignalWindows, threshold: float | None) -> Figure:
    """Plot units from the shortest record to the longest, with the forecasts from a few origins of `windows`."""
    series = windows.series
    fleet = series.fleet
    origin_units = fleet.unit_index[windows.origins]
    units = np.unique(origin_units)
    units = units[np.argsort(series.elapsed_time[fleet.last_row[units]], kind="stable")]
    units = subsample_rows(units, MAX_UNIT_COUNT)
    figure, axes = create_panels(len(units))
    for axis, unit in zip(axes, units, strict=True):
        draw_signal_history(axis, series, fleet.names[unit], threshold)
        rows = np.flatnonzero(origin_units == unit)
        stride = max(ORIGINS_PER_HORIZON + 1, len(rows) // _FANS_PER_UNIT)
        for row in rows[-min(2, len(rows)) :: -stride]:
            draw_forecast(axis, fleet.age[windows.origins[row]] + windows.lead_times[row], forecasts.prediction[row])
    return figure


@use_report_style()
def plot_scores_by_step(
    scores: Mapping[str, Sequence[Mapping[str, float]]], lead_times: Sequence[float], time_unit: str
) -> Figure:
    """Plot the `scores` of each method against `lead_times`. The last method is the model, after its baselines."""
    colors = [*(ORANGE, GREEN)[: len(scores) - 1], BLUE]
    figure, axes = create_panels(3, columns=3)
    for axis, (metric, title) in zip(axes, _STEP_METRIC_TITLES.items(), strict=True):
        for (label, step_scores), color in zip(scores.items(), colors, strict=True):
            axis.plot(lead_times, [step[metric] for step in step_scores], "o-", color=color, ms=3, label=label)
        axis.set(title=title, xlabel=f"{time_unit} ahead", ylim=(0, None))
    axes[0].legend(loc="best")
    axes[2].axhline(NOMINAL_COVERAGE, color=GRAY, ls="--", lw=1)
    axes[2].set_ylim(0, 1.03)
    axes[2].yaxis.set_major_formatter(PercentFormatter(1))
    return figure
