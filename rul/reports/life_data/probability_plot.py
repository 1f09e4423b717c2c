"""The probability plot: the fitted distribution with its confidence band, over the nonparametric estimate."""

from itertools import cycle
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from rul.core.array_types import FloatArray
from rul.core.survival.life_data.distribution import STANDARD_DISTRIBUTIONS
from rul.core.survival.life_data.nonparametric import estimate_nonparametric_cdf
from rul.predictors.life_data.analysis import PROBABILITY_BY_LIFE, Condition, PartAnalysis, StressLevel
from rul.predictors.life_data.description import format_family, format_stresses
from rul.predictors.life_data.tables import LifeDataAnalysis
from rul.reports.style import BLUE, COLOR_CYCLE, TEXT_COLOR, create_panels, use_report_style

MAX_PART_COUNT = 6
_MAX_POINT_COUNT = 300  # for each level; more would overlap, and enlarge the page
_LINE_POINT_COUNT = 60
_AXIS_MARGIN_FACTOR = 1.5
_TICK_PROBABILITIES = (*10.0 ** np.arange(-9, -2), 0.003, 0.01, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 0.999)
_MIN_AXIS_RANGE = (0.01, 0.7)  # of the probability axis: it always shows B10 and the median
_PROBABILITY_LIMITS = (1e-15, 1 - 1e-15)
_MAX_DECADE_COUNT_WITH_SUBTICKS = 3


class ObservedCdf(NamedTuple):
    """The steps of a nonparametric estimate."""

    ages: FloatArray
    cdf: FloatArray
    plotting_positions: FloatArray


def estimate_observed_cdf(analysis: PartAnalysis, level: StressLevel) -> ObservedCdf:
    """Return the estimate of the units of `level`. Under left truncation, the fit supplies the earlier failures."""
    lifetimes = analysis.convert_lifetimes(level)
    if not lifetimes.failed.any():
        return ObservedCdf(*np.zeros((3, 0)))
    estimate = estimate_nonparametric_cdf(lifetimes)
    [initial] = -np.expm1(-analysis.compute_cumulative_hazard(np.array([estimate.start_age]), level.stresses))
    # Geometric spacing from both ends keeps every point of the tails, where they are far apart.
    offsets = np.geomspace(1, max(len(estimate.ages), 1), _MAX_POINT_COUNT // 2).astype(int)[: len(estimate.ages)]
    is_thinned = len(estimate.ages) > _MAX_POINT_COUNT
    indices = np.union1d(offsets - 1, len(estimate.ages) - offsets) if is_thinned else slice(None)
    probabilities = (
        initial + (1 - initial) * values[indices] for values in (estimate.cdf, estimate.plotting_positions)
    )
    return ObservedCdf(estimate.ages[indices], *probabilities)


def list_level_colors(levels: list[StressLevel]) -> list[str]:
    """Return a color for each of `levels`. That of the use condition is the text color."""
    colors = cycle(COLOR_CYCLE)
    return [next(colors) if level.unit_mask.any() else TEXT_COLOR for level in levels]


def format_level_label(level: StressLevel) -> str:
    """Return the legend entry of `level`, which is empty without stresses."""
    return format_stresses(level.stresses) + ("" if level.unit_mask.any() else " (use)")


def set_log_age_axis(axes: Axes, axis_name: str) -> None:
    """Make the "x" or "y" axis of `axes` logarithmic with plain labels. Its limits must be set."""
    axes.set(**{f"{axis_name}scale": "log"})
    axis = getattr(axes, f"{axis_name}axis")
    low, high = axis.get_view_interval()
    has_subticks = np.log10(high / low) <= _MAX_DECADE_COUNT_WITH_SUBTICKS
    if high / low < 4:
        axis.set_major_locator(LogLocator(subs="all"))
    else:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if has_subticks else (1,)))
    axis.set_major_formatter(lambda value, _: f"{value:,.0f}" if 1000 <= value < 1e8 else f"{value:.3g}")
    axis.set_minor_formatter("")


@use_report_style()
def plot_probability(life_data: LifeDataAnalysis, use_condition: Condition | None = None) -> Figure:
    """Plot a panel for each part or cause, with a line for each stress level and for `use_condition`."""
    life_data.validate_use_condition(use_condition)
    parts = list(life_data.estimable_parts.items())[:MAX_PART_COUNT]
    figure, panels = create_panels(len(parts), height=4.8 if len(parts) == 1 else 3.8)
    for axes, (part, analysis) in zip(panels, parts, strict=True):
        family = "weibull" if analysis.bound else analysis.selection.parametric.family
        paper = "lognormal" if family == "lognormal" else "weibull"
        _draw_probability_plot(axes, analysis, analysis.list_levels(use_condition), paper)
        title = f"{format_family(paper)} probability plot: {part}".removesuffix(": ")
        axes.set(title=title[0].upper() + title[1:], xlabel=f"age, {life_data.time_unit}", ylabel="fraction failed")
    return figure


def _draw_probability_plot(axes: Axes, analysis: PartAnalysis, levels: list[StressLevel], paper: str) -> None:
    def convert_to_paper(probability: FloatArray) -> FloatArray:
        return np.asarray(STANDARD_DISTRIBUTIONS[paper].compute_quantile(np.clip(probability, *_PROBABILITY_LIMITS)))

    observations = [estimate_observed_cdf(analysis, level) for level in levels]
    positions = np.concatenate([observed.plotting_positions for observed in observations])
    probability_range = np.array([positions.min(initial=_MIN_AXIS_RANGE[0]), positions.max(initial=_MIN_AXIS_RANGE[1])])
    ages = _build_age_grid(analysis, levels, observations)
    for level, observed, color in zip(levels, observations, list_level_colors(levels), strict=True):
        label = format_level_label(level)
        if analysis.bound:
            cdf = -np.expm1(-analysis.compute_cumulative_hazard(ages, {}))
            axes.plot(ages, convert_to_paper(cdf), color=color, label=f"{analysis.bound.confidence:.0%} upper bound")
        else:
            fit = analysis.selection.selected
            cdf, lower, upper = map(convert_to_paper, fit.estimate_cdf(ages, analysis.build_condition(level.stresses)))
            band_label = None if label else "95% confidence band"
            axes.fill_between(ages, lower, upper, color=color, alpha=0.14, lw=0, label=band_label)
            axes.plot(ages, cdf, color=color, label=label or "maximum-likelihood fit")
        point_style = {"color": color, "label": None} if label else {"color": TEXT_COLOR, "label": "observed"}
        if len(observed.ages):
            axes.plot(observed.ages, convert_to_paper(observed.plotting_positions), "o", ms=3.5, mew=0, **point_style)
    if not analysis.bound and analysis.selection.is_flexible and len(levels) == 1:
        parametric = analysis.selection.parametric
        hazard = parametric.distribution.compute_cumulative_hazard(ages[None], analysis.build_condition({}))[0]
        label = f"{format_family(parametric.family)} fit, rejected"
        axes.plot(ages, convert_to_paper(-np.expm1(-hazard)), "--", color=BLUE, lw=1, label=label)
    axes.set_yticks(convert_to_paper(np.array(_TICK_PROBABILITIES)), [f"{100 * p:g}%" for p in _TICK_PROBABILITIES])
    axes.set(xlim=ages[[0, -1]], ylim=convert_to_paper(probability_range) + np.array([-0.3, 0.3]))
    set_log_age_axis(axes, "x")
    axes.legend(loc="upper left" if len(levels) == 1 else "lower right")


def _build_age_grid(analysis: PartAnalysis, levels: list[StressLevel], observations: list[ObservedCdf]) -> FloatArray:
    """Return log-spaced ages that cover the points, the oldest unit, and the B10 life at every level."""
    b10_lives = [analysis.compute_quantile(PROBABILITY_BY_LIFE["b10"], level.stresses) for level in levels]
    ages = np.concatenate([*(observed.ages for observed in observations), b10_lives])
    ages = np.append(ages[(ages > 0) & np.isfinite(ages)], analysis.lifetimes.end_age.max())
    end_factor = 10 if analysis.bound or len(levels) > 1 else _AXIS_MARGIN_FACTOR
    start_factor = 10 if analysis.bound else _AXIS_MARGIN_FACTOR
    return np.geomspace(ages.min() / start_factor, ages.max() * end_factor, _LINE_POINT_COUNT)
