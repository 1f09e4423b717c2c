"""The survival and hazard curves of a life data analysis, and the life-stress plot of an accelerated test."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from rul.predictors.life_data.analysis import PROBABILITY_BY_LIFE, PartAnalysis
from rul.predictors.life_data.description import format_stresses
from rul.predictors.life_data.tables import LifeDataAnalysis
from rul.reports.life_data.probability_plot import (
    MAX_PART_COUNT,
    estimate_observed_cdf,
    set_log_age_axis,
)
from rul.reports.life_data.tables import LIFE_LABELS
from rul.reports.style import BLUE, COLOR_CYCLE, GRAY, ORANGE, REFERENCE_LINE, create_panels, use_report_style

_CURVE_POINT_COUNT = 200
_FOLLOW_UP_FACTOR = 2  # the curves end at this multiple of the highest observed age
_MAX_PLOTTED_PROBABILITY = 0.999
_STRESS_POINT_COUNT = 7  # the bounds at each cost a search, and are nearly straight in between
_MAX_FAILURE_POINT_COUNT = 500


@use_report_style()
def plot_survival_and_hazard(life_data: LifeDataAnalysis) -> Figure:
    """Plot the fitted survival function and hazard rate of each part, at its reference stresses."""
    figure, (survival_axes, hazard_axes) = create_panels(2, height=3.3)
    parts = list(life_data.estimable_parts.items())[:MAX_PART_COUNT]
    end_age = max(_select_end_age(analysis) for _, analysis in parts)
    ages = np.linspace(0, end_age, _CURVE_POINT_COUNT)
    for (part, analysis), color in zip(parts, COLOR_CYCLE, strict=False):
        level = analysis.list_levels()[0]
        hazard = analysis.compute_cumulative_hazard(ages, level.stresses)
        survival_axes.plot(ages, np.exp(-hazard), color=color, label=part or ("bound" if analysis.bound else "fit"))
        hazard_axes.plot((ages[1:] + ages[:-1]) / 2, np.diff(hazard) / np.diff(ages), color=color)
        if not analysis.bound:
            band = analysis.selection.selected.estimate_cdf(ages[1:], analysis.build_condition(level.stresses))
            survival_axes.fill_between(ages[1:], 1 - band.upper, 1 - band.lower, color=color, alpha=0.14, lw=0)
        observed = estimate_observed_cdf(analysis, level)
        if len(observed.ages):
            style = {"color": color} if part else {"color": REFERENCE_LINE["color"], "label": "observed"}
            survival_axes.step(observed.ages, 1 - observed.cdf, where="post", lw=1, **style)
    first_analysis = parts[0][1]
    condition = f" at {format_stresses(first_analysis.reference_stresses)}".removesuffix(" at ")
    max_age = max(analysis.max_observed_age for _, analysis in parts)
    if max_age < end_age:
        for axes in (survival_axes, hazard_axes):
            axes.axvspan(max_age, end_age, color=GRAY, alpha=0.08, lw=0, label="extrapolated")
    survival_axes.set(title=f"Fraction surviving{condition}", xlabel=f"age, {life_data.time_unit}", xlim=(0, end_age))
    survival_axes.set_ylim(max(survival_axes.get_ylim()[0], 0), min(survival_axes.get_ylim()[1], 1.02))
    survival_axes.yaxis.set_major_formatter(PercentFormatter(1))
    survival_axes.legend(loc="best")
    hazard_axes.set(title=f"Hazard rate{condition}", xlabel=f"age, {life_data.time_unit}", xlim=(0, end_age))
    hazard_axes.set_ylim(0, 1.05 * hazard_axes.get_ylim()[1])
    hazard_axes.yaxis.set_major_formatter("{x:.3g}")
    return figure


def _select_end_age(analysis: PartAnalysis) -> float:
    longest_life = analysis.compute_quantile(_MAX_PLOTTED_PROBABILITY, analysis.reference_stresses)
    return min(longest_life, _FOLLOW_UP_FACTOR * analysis.max_observed_age)


@use_report_style()
def plot_life_stress(life_data: LifeDataAnalysis) -> Figure:
    """Plot the B10 and median life against each stress, with the other stresses at their reference values."""
    parts = list(life_data.estimable_parts.items())[:MAX_PART_COUNT]
    cases = [(part, analysis, name) for part, analysis in parts for name in analysis.sample.relations]
    figure, panels = create_panels(len(cases), height=3.8)
    for axes, (part, analysis, name) in zip(panels, cases, strict=True):
        _draw_life_stress(axes, analysis, name)
        title = f"Life against stress, {analysis.sample.relations[name].replace('arrhenius', 'Arrhenius')} relation"
        axes.set(title=f"{title}: {part}".removesuffix(": "), xlabel=name, ylabel=f"age, {life_data.time_unit}")
    panels[0].legend(loc="best")
    return figure


def _draw_life_stress(axes: Axes, analysis: PartAnalysis, name: str) -> None:
    fit = analysis.selection.selected
    reference = analysis.build_condition(analysis.reference_stresses)
    tested = analysis.sample.values_by_covariate
    extremes = (min(tested[name].min(), reference[name]), max(tested[name].max(), reference[name]))
    is_power = analysis.sample.relations[name] == "power"
    stresses = (np.geomspace if is_power else np.linspace)(*extremes, _STRESS_POINT_COUNT)
    for (life_name, probability), color in zip(PROBABILITY_BY_LIFE.items(), (ORANGE, BLUE), strict=True):
        estimates = [fit.estimate_quantile(probability, reference | {name: stress}) for stress in stresses]
        life, lower, upper = np.array(estimates).T
        axes.plot(stresses, life, color=color, label=f"{LIFE_LABELS[life_name]}, with 95% bounds")
        axes.fill_between(stresses, lower, upper, color=color, alpha=0.14, lw=0)
    lifetimes = analysis.lifetimes
    ages = lifetimes.midpoint_age * fit.distribution.compute_acceleration(tested, reference | {name: tested[name]})
    for is_shown, marker, label in ((lifetimes.failed, "o", "failed"), (~lifetimes.failed, "^", "censored")):
        points = np.unique(np.c_[tested[name], ages][is_shown & (ages > 0)], axis=0)
        points = points[:: len(points) // _MAX_FAILURE_POINT_COUNT + 1]
        if len(points):
            axes.plot(*points.T, marker, color=REFERENCE_LINE["color"], ms=4, mfc="none", mew=0.7, label=label)
    if analysis.sample.use_condition:
        axes.axvline(reference[name], label="use condition", **REFERENCE_LINE)
    axes.set_yscale("log")
    set_log_age_axis(axes, "y")
    if is_power:
        axes.set_xscale("log")
        set_log_age_axis(axes, "x")
