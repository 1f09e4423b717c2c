"""The additions to the report of `rul predict` without a run: a fan chart of each unit's signal up to its limit."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rul.core.array_types import FloatArray, IntArray
from rul.core.fleet import Fleet
from rul.core.prediction import LOWER_INDEX, MEDIAN_INDEX, UPPER_INDEX
from rul.nn.first_passage import MARGIN_FRACTIONS
from rul.predictors.life.first_passage import MAX_EXTRAPOLATION_RATIO
from rul.predictors.life.trend import TrendPredictor
from rul.reports.life.figures import subsample_evenly
from rul.reports.page import Page, Section
from rul.reports.style import BLUE, RED, TEXT_COLOR, create_panels, use_report_style

_MAX_FAN_COUNT = 12
# (lower quantile index, upper quantile index, opacity)
_BAND_BY_LABEL = {
    "95% of paths": (LOWER_INDEX, UPPER_INDEX, 0.13),
    "54% of paths": (MEDIAN_INDEX - 3, MEDIAN_INDEX + 3, 0.25),
}


def add_trend_section(page: Page, model: TrendPredictor, fleet: Fleet, unit_indices: IntArray) -> Page:
    """Return the ranking `page` with an introduction to `model` and fan charts of the first of `unit_indices`."""
    introduction = (
        f'The time until "{model.signal}" reaches {model.limit:g}. A remaining life of over {MAX_EXTRAPOLATION_RATIO} '
        "times the length of a unit's history has only a lower bound. The spares do not include failures of "
        "replacement units, whose lifetime is unknown."
    )
    sections = list(page.sections)
    if len(unit_indices):
        caption = (
            "Each fan shows when the signal is predicted to first reach each level up to the limit. "
            f"At most {_MAX_FAN_COUNT} are drawn. For other units, run again with units=[NAME,...]."
        )
        figure = plot_trend_fans(model, fleet, unit_indices[:_MAX_FAN_COUNT])
        sections.insert(1, Section("Future paths", [caption, figure]))
    return replace(page, introduction=introduction, sections=sections)


@use_report_style()
def plot_trend_fans(model: TrendPredictor, fleet: Fleet, unit_indices: IntArray) -> Figure:
    """Plot the signal and its predicted first-passage times, in a panel for each of `unit_indices`."""
    predictor = model.get_first_passage_predictor(fleet)
    values = fleet.get_column(model.signal)
    figure, panels = create_panels(len(unit_indices), columns=2 if len(unit_indices) <= 4 else 3, height=2.6)
    for axes, unit_index in zip(panels, unit_indices, strict=True):
        row_indices = np.flatnonzero((fleet.unit_index == unit_index) & predictor.crossing_detector.is_valid)
        plotted_rows = subsample_evenly(row_indices, 400)
        axes.plot(fleet.age[plotted_rows], values[plotted_rows], ".-", color=TEXT_COLOR, ms=2.5, lw=0.6)
        axes.axhline(model.limit, color=RED, ls="--", lw=1, label="limit")
        axes.set(title=f"Unit {fleet.names[unit_index]}", xlabel=f"age, {fleet.time_unit}", ylabel=model.signal)
        last_row = fleet.last_row[[unit_index]]
        if len(row_indices) > 1 and not predictor.is_past_threshold(last_row)[0]:
            [margin] = predictor.trajectory_features.compute_recent_margin(predictor.latest_reading_indices[last_row])
            levels = model.limit - margin * (1 - np.r_[0, MARGIN_FRACTIONS])
            draw_fan(axes, fleet.age[row_indices], levels, predictor.predict_passage_times(last_row)[0])
    max(panels, key=lambda axes: len(axes.collections)).legend(loc="best", fontsize=8)
    return figure


def draw_fan(axes: Axes, ages: FloatArray, levels: FloatArray, passage_times: FloatArray) -> None:
    """Draw the quantile bands of the time at which a signal first reaches each level.

    Args:
        axes: The target, with age on the x axis.
        ages: The ages of the readings so far.
        levels: The current level, followed by the future ones up to the limit.
        passage_times: (future levels, quantiles), counted from `ages[-1]`. NaN is drawn beyond the right edge.
    """
    history_duration = float(np.ptp(ages))
    finite_times = np.nan_to_num(passage_times, nan=100 * MAX_EXTRAPOLATION_RATIO * history_duration)
    passage_ages = ages[-1] + np.vstack([np.zeros(passage_times.shape[1]), finite_times])
    for label, (lower_index, upper_index, opacity) in _BAND_BY_LABEL.items():
        lower = passage_ages[:, lower_index]
        upper = passage_ages[:, upper_index]
        axes.fill_betweenx(levels, lower, upper, color=BLUE, alpha=opacity, lw=0, label=label)
    axes.plot(passage_ages[:, MEDIAN_INDEX], levels, color=BLUE, label="median")
    life = passage_times[-1]
    future_duration = np.fmin(1.1 * life[UPPER_INDEX], 2.5 * life[MEDIAN_INDEX])
    if np.isnan(future_duration):
        future_duration = max(2 * history_duration, 1.5 * float(life[LOWER_INDEX]))
    axes.set_xlim(ages[0] - 0.02 * history_duration, ages[-1] + max(future_duration, 0.05 * history_duration))
