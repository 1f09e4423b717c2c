"""The report of a forecast for units in service."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from rul.core.fleet import Dataset
from rul.core.formatting import format_duration
from rul.core.verdict import Verdict
from rul.decisions.fleet_forecast import FleetForecast
from rul.reports.forecast.figures import draw_forecast, draw_signal_history
from rul.reports.page import Card, Page, Section, format_percent
from rul.reports.style import create_panels, use_report_style

MAX_PLOTTED_UNIT_COUNT = 12
MAX_TABLE_ROW_COUNT = 200


def build_fleet_forecast_table(fleet_forecast: FleetForecast, max_row_count: int) -> pd.DataFrame:
    """Return the forecasts at the horizon of the first `max_row_count` units, formatted for display."""
    rows = fleet_forecast.at_horizon.head(max_row_count)
    table = rows[["unit", "origin", "current", "forecast", "lower", "upper"]].rename(columns={"origin": "last reading"})
    if "chance_past_limit" in rows:
        table["probability past the limit"] = rows.chance_past_limit.map(format_percent)
    return table.assign(warning=rows.warning) if rows.unreliable.any() else table


def build_fleet_forecast_page(
    fleet_forecast: FleetForecast, dataset: Dataset, units: Sequence[int], verdict: Verdict
) -> Page:
    """Return the report of `rul predict` on `dataset`, with the model's `verdict` and plots of the indices `units`."""
    representation = fleet_forecast.model.representation
    metadata = representation.metadata
    rows = fleet_forecast.at_horizon
    horizon = format_duration(fleet_forecast.lead_times[-1], fleet_forecast.fleet.time_unit)
    introduction = (
        f'"{representation.signal}", {horizon} after each unit\'s latest reading, with its 95% prediction interval. '
        f"By {metadata.name}, trained on {metadata.trained_on}."
    )
    table_notes = []
    if len(rows) > MAX_TABLE_ROW_COUNT:
        table_notes.append(f"These are the first {MAX_TABLE_ROW_COUNT} units. predictions.csv has all of them.")
    sections = [Section("Forecasts", [build_fleet_forecast_table(fleet_forecast, MAX_TABLE_ROW_COUNT), *table_notes])]
    if plotted_units := list(units)[:MAX_PLOTTED_UNIT_COUNT]:
        caption = (
            f"With 50% and 95% prediction intervals. At most {MAX_PLOTTED_UNIT_COUNT} units are plotted. For others, "
            "run again with units=[NAME,...]."
        )
        sections.append(Section("Future paths", [caption, plot_fleet_forecast(fleet_forecast, plotted_units)]))
    if dataset.notes:
        sections.append(Section("Data", [dataset.notes]))
    cards = [Card("Units", f"{len(rows):,}"), Card("Unreliable", f"{rows.unreliable.sum():,}")]
    return Page(f"Forecasts for {dataset.name}", introduction, sections, cards, metadata.simulated, verdict)


@use_report_style()
def plot_fleet_forecast(fleet_forecast: FleetForecast, units: Sequence[int]) -> Figure:
    """Plot the readings and the forecast of the units with the indices `units`."""
    threshold = fleet_forecast.model.representation.metadata.table_schema.limit
    figure, axes = create_panels(len(units), columns=2 if len(units) <= 4 else 3, height=2.6)
    for axis, unit in zip(axes, units, strict=True):
        ages = draw_signal_history(axis, fleet_forecast.series, fleet_forecast.fleet.names[unit], threshold)
        if len(ages):
            draw_forecast(axis, ages[-1] + fleet_forecast.lead_times, fleet_forecast.forecast[unit])
    return figure
