"""The remaining-life section that a model or a limit adds to the report of `rul monitor`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from rul.core.array_types import FloatArray
from rul.core.prediction import NOMINAL_COVERAGE, Prediction
from rul.decisions.prognosis import Prognosis
from rul.reports.bearing.durations import select_time_unit
from rul.reports.bearing.monitoring import format_remaining_life
from rul.reports.life.trend import draw_fan
from rul.reports.page import Block, Section
from rul.reports.style import BLUE, RED, TEXT_COLOR, create_panels, set_log_y_axis, use_report_style

_BAND_LEVELS = (0.5, 0.8, NOMINAL_COVERAGE)
_MIN_PATH_STEP_COUNT = 12  # keeps the forecast visible when the remaining life is almost 0


def build_remaining_life_table(prognoses: Sequence[Prognosis]) -> pd.DataFrame:
    """Return a row for each of `prognoses`, formatted for display."""
    return pd.DataFrame(
        {
            "bearing": prognosis.name,
            "remaining life (95% prediction interval)": format_remaining_life(prognosis.summary) or "unknown",
            "notes": " ".join(prognosis.reasons),
        }
        for prognosis in prognoses
    )


def build_remaining_life_section(prognoses: Sequence[Prognosis]) -> Section:
    """Return the table of `prognoses`, and a figure for each that has a forecast or a nonzero life."""
    blocks: list[Block] = [build_remaining_life_table(prognoses)]
    figures = [
        plot_prognosis(prognosis)
        for prognosis in prognoses
        if prognosis.paths or (prognosis.life and prognosis.life.quantiles.any())
    ]
    if figures:
        caption = "Remaining life counts from the last snapshot. The widest band is the 95% prediction interval."
        blocks += [caption, *figures]
    return Section("Remaining life", blocks)


@use_report_style()
def plot_prognosis(prognosis: Prognosis) -> Figure:
    """Plot the forecast or the life curve of `prognosis` and, if it has a life, the probability of failure."""
    figure, panels = create_panels(2 if prognosis.life else 1, height=3.1)
    axes = panels[0]
    time_unit, unit_seconds = select_time_unit(prognosis.age[-1])
    if prognosis.paths:
        _draw_sample_paths(axes, prognosis, unit_seconds)
    elif prognosis.trajectory:
        _draw_trajectory(axes, prognosis, unit_seconds)
    elif prognosis.life:
        _draw_bands(axes, prognosis.age / unit_seconds, prognosis.life, unit_seconds)
        axes.set(title=f"{prognosis.name}: remaining life, as predicted at each age", ylabel=time_unit, ylim=(0, None))
    axes.set_xlabel(f"age, {time_unit}")
    if prognosis.life:
        _draw_failure_probability(panels[1], prognosis.life[-1])
    return figure


def _draw_bands(axes: Axes, x: FloatArray, prediction: Prediction, y_unit: float = 1) -> None:
    for level in _BAND_LEVELS:
        lower, upper = prediction.compute_interval(level)
        axes.fill_between(x, lower / y_unit, upper / y_unit, color=BLUE, alpha=0.14, lw=0, rasterized=True)
    axes.plot(x, prediction.point / y_unit, color=BLUE, lw=1.2, label="median")


def _draw_trajectory(axes: Axes, prognosis: Prognosis, unit_seconds: float) -> None:
    assert prognosis.trajectory and prognosis.index is not None
    measure, levels, passage_times = prognosis.trajectory
    ages = prognosis.age / unit_seconds
    axes.plot(ages, prognosis.index, ".-", color=TEXT_COLOR, ms=2.5, lw=0.6)
    axes.axhline(levels[-1], color=RED, ls="--", lw=1, label="limit")
    draw_fan(axes, ages, levels, passage_times / unit_seconds)
    axes.set(title=f"{prognosis.name}: {measure}, projected to its limit")
    axes.legend(loc="lower right")


def _draw_sample_paths(axes: Axes, prognosis: Prognosis, unit_seconds: float) -> None:
    paths = prognosis.paths
    health_index = prognosis.index
    assert paths and health_index is not None
    max_lead_time = paths.times[-1] / 4
    if prognosis.life:
        _, upper = prognosis.life.compute_interval()
        max_lead_time = 1.2 * upper[0]
    step_count = max(np.searchsorted(paths.times, max_lead_time), _MIN_PATH_STEP_COUNT) + 1
    axes.plot(prognosis.age / unit_seconds, health_index, color=TEXT_COLOR, lw=0.8, label="measured")
    future_ages = (prognosis.age[-1] + paths.times[:step_count]) / unit_seconds
    _draw_bands(axes, future_ages, Prediction.from_samples(paths.values.T[:step_count]))
    max_value = health_index.max()
    if paths.failure_levels is not None:
        low_level, median_level, high_level = np.quantile(paths.failure_levels, [0.1, 0.5, 0.9])
        axes.axhspan(low_level, high_level, color=RED, alpha=0.08, lw=0)
        axes.axhline(median_level, color=RED, ls="--", lw=1, label="failure threshold")
        max_value = max(max_value, high_level)
    axes.set(title=f"{prognosis.name}: health index and its forecast")
    set_log_y_axis(axes, (1, 2, 5))
    axes.set_ylim(0.7 * health_index.min(), 2 * max_value)
    axes.legend(loc="upper left", ncols=3)


def _draw_failure_probability(axes: Axes, life: Prediction) -> None:
    _, upper = life.compute_interval()
    max_seconds = max(min(1.1 * float(upper), life.cap), 1)
    time_unit, unit_seconds = select_time_unit(max_seconds)
    times = np.linspace(0, max_seconds, 100)
    axes.plot(times / unit_seconds, [life.compute_cdf(time) for time in times], color=RED)
    axes.set(title="Probability of failure", xlabel=f"{time_unit} from now", xlim=(0, None), ylim=(0, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
