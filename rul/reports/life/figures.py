"""Figures of predicted against true remaining life."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from rul.core.fleet import Fleet
from rul.core.prediction import MEDIAN_INDEX, NOMINAL_COVERAGE, Prediction
from rul.evaluation.metrics import prognostics
from rul.evaluation.metrics.protocols import FleetScorer
from rul.reports.page import format_cell
from rul.reports.style import BLUE, GRAY, ORANGE, REFERENCE_LINE, create_panels, use_report_style

_MAX_POINT_COUNT = 3000  # more points only enlarge the page
_INTERVAL_LABEL = "95% prediction interval"
_LIFE_FRACTION_LABEL = "fraction of life elapsed"


def subsample_evenly(values: np.ndarray, max_count: int = _MAX_POINT_COUNT) -> np.ndarray:
    """Return at most `max_count` equally spaced entries of `values`, including the first and the last."""
    return values[np.linspace(0, len(values) - 1, min(max_count, len(values))).round().astype(int)]


@use_report_style()
def plot_life_curves(fleet: Fleet, prediction: Prediction, unit_indices: Sequence[int]) -> Figure:
    """Plot remaining life against age, in a panel for each of `unit_indices`. `prediction` covers every row."""
    figure, panels = create_panels(len(unit_indices))
    cap = prediction.cap
    for axes, unit_index in zip(panels, unit_indices, strict=True):
        row_indices = subsample_evenly(np.flatnonzero(fleet.unit_index == unit_index), 500)
        age = fleet.age[row_indices]
        curve = prediction[row_indices]
        axes.fill_between(age, *curve.compute_interval(), color=BLUE, alpha=0.15, lw=0, label=_INTERVAL_LABEL)
        center = curve.point if np.isfinite(cap) else curve.quantiles[:, MEDIAN_INDEX]
        axes.plot(age, center, color=BLUE, label="predicted")
        if fleet.failed[unit_index]:
            axes.plot(age, fleet.remaining_life[row_indices].clip(max=cap), label="true", **REFERENCE_LINE)
        axes.set(title=f"Unit {fleet.names[unit_index]}", xlabel=f"age, {fleet.time_unit}", ylim=(0, None))
        axes.set_ylabel(f"remaining life, {fleet.time_unit}")
        if np.isfinite(cap):
            ticks = [tick for tick in axes.get_yticks() if tick < 0.92 * cap]  # leaves room for the cap's label
            axes.set_yticks([*ticks, cap], [*(f"{tick:g}" for tick in ticks), f"{cap:g}\nor more"])
            axes.set_ylim(0, 1.06 * cap)
    panels[0].legend(loc="lower left")
    return figure


@use_report_style()
def plot_predicted_against_true(scorer: FleetScorer) -> Figure:
    """Plot the point predictions and a sample of the intervals, for the rows of `scorer` with an uncensored life."""
    figure, (scatter_axes, interval_axes) = create_panels(2, height=3.6)
    all_rows = scorer.rows_by_protocol["all"]
    all_rows = subsample_evenly(all_rows[scorer.weights[all_rows] > 0])
    last_rows = scorer.rows_by_protocol["last"]
    last_rows = last_rows[scorer.weights[last_rows] > 0]
    true_life = scorer.true_life
    point = scorer.capped_prediction.point
    time_unit = scorer.fleet.time_unit
    scatter_axes.scatter(true_life[all_rows], point[all_rows], s=5, alpha=0.25, lw=0, rasterized=True, label="all rows")
    scatter_axes.scatter(true_life[last_rows[:500]], point[last_rows[:500]], 14, ORANGE, lw=0, label="last rows")
    scatter_axes.axline((0, 0), slope=1, **REFERENCE_LINE)
    scatter_axes.set(title="Point predictions", xlabel=f"true, {time_unit}", ylabel=f"predicted, {time_unit}")
    scatter_axes.legend(loc="upper left")

    # The last rows of units that ran to failure all have a life of 0, so a sample of all rows is more informative.
    shows_last_rows = len(last_rows) > 1 and np.ptp(true_life[last_rows]) > 0.2 * true_life.max()
    sample = subsample_evenly(last_rows if shows_last_rows else all_rows, 100)
    sample = sample[true_life[sample].argsort(kind="stable")]
    positions = np.arange(1, len(sample) + 1)
    lower, upper = scorer.capped_prediction[sample].compute_interval()
    interval_axes.vlines(positions, lower, upper, color=BLUE, alpha=0.3, lw=2.4, label=_INTERVAL_LABEL)
    interval_axes.plot(positions, point[sample], ".", color=BLUE, ms=5, label="predicted")
    interval_axes.plot(positions, true_life[sample], label="true", **REFERENCE_LINE)
    title = "Intervals at each unit's last row" if shows_last_rows else "Intervals at a sample of rows"
    interval_axes.set(title=title, xlabel="in order of true remaining life")
    interval_axes.legend(loc="upper left")
    return figure


@use_report_style()
def plot_calibration(scorer: FleetScorer, band_scores: list[dict[str, float]]) -> Figure:
    """Plot coverage by nominal level and by band of `scorer.score_life_bands`, and the sources of uncertainty."""
    figure, (level_axes, band_axes, uncertainty_axes) = create_panels(3, columns=3, height=3.2)
    levels = np.r_[np.linspace(0.1, 0.9, 9), NOMINAL_COVERAGE, 0.99]
    level_axes.plot([0, 1], [0, 1], **REFERENCE_LINE)
    level_axes.plot(levels, scorer.compute_coverage_curve(levels), "o-", ms=4)
    level_axes.set(title="Coverage by interval level", xlabel="nominal coverage", ylabel="observed coverage")

    bands = [band for band in band_scores if band["count"]]
    bars = band_axes.bar(list(map(_format_band_label, bands)), [band["coverage"] for band in bands], 0.6, alpha=0.85)
    band_axes.bar_label(bars, fmt="{:.0%}", label_type="center", color="white")
    band_axes.axhline(NOMINAL_COVERAGE, **REFERENCE_LINE)
    band_axes.tick_params("x", labelsize=8)
    band_axes.set(title="Coverage of the 95% interval", ylim=(0, 1.03))
    band_axes.set_xlabel(f"true remaining life, {scorer.fleet.time_unit}")
    for axis in (level_axes.xaxis, level_axes.yaxis, band_axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))

    sample_rows = subsample_evenly(np.arange(len(scorer.true_life)), 20_000)
    _draw_uncertainty_sources(uncertainty_axes, scorer.capped_prediction[sample_rows])
    return figure


def _draw_uncertainty_sources(axes: Axes, prediction: Prediction) -> None:
    groups = [group for group in np.array_split(prediction.point.argsort(), 20) if len(group)]
    mean_lives = [prediction.point[group].mean() for group in groups]
    for label, std in (("noise", prediction.noise_sd), ("model uncertainty", prediction.model_sd)):
        if std is not None:
            axes.plot(mean_lives, [std[group].mean() for group in groups], label=label)
    axes.set(title="Sources of uncertainty", xlabel="predicted remaining life", ylabel="standard deviation")
    axes.set_ylim(0, None)
    axes.legend()


def _format_band_label(band: dict[str, float]) -> str:
    start, end = (format_cell(round(edge) if 10 <= edge < np.inf else edge) for edge in (band["from"], band["below"]))
    return f"{start}\nor more" if np.isinf(band["below"]) else f"{start} to\n<{end}"


@use_report_style()
def plot_prognostic_metrics(fleet: Fleet, prediction: Prediction) -> Figure:
    """Plot the alpha-lambda cone, accuracy over life and the prognostic horizons. `prediction` covers every row."""
    figure, (cone_axes, accuracy_axes, horizon_axes) = create_panels(3, columns=3, height=3.2)
    for unit_index in subsample_evenly(np.flatnonzero(fleet.failed), 25):
        row_indices = subsample_evenly(np.flatnonzero(fleet.unit_index == unit_index), 80)
        lifetime = max(fleet.end_age[unit_index] - fleet.age[row_indices[0]], 1e-12)
        elapsed_fraction = 1 - fleet.remaining_life[row_indices] / lifetime
        cone_axes.plot(elapsed_fraction, prediction.point[row_indices] / lifetime, color=BLUE, alpha=0.4, lw=0.8)
    alpha = prognostics.ALPHA
    cone_axes.fill_between([0, 1], [1 - alpha, 0], [1 + alpha, 0], color=ORANGE, alpha=0.25, lw=0)
    cone_axes.set(title="Alpha-lambda cone", xlabel=_LIFE_FRACTION_LABEL, ylim=(0, 1.4))
    cone_axes.set_ylabel("predicted remaining life / lifetime")

    fractions = np.linspace(0.05, 0.95, 19)
    metric_by_label = {
        "units inside the cone": prognostics.compute_alpha_lambda,
        "relative accuracy": prognostics.compute_relative_accuracy,
    }
    for label, compute_metric in metric_by_label.items():
        values = [compute_metric(fleet, prediction, fraction) for fraction in fractions]
        accuracy_axes.plot(fractions, values, label=label)
    accuracy_axes.set(title="Accuracy over life", xlabel=_LIFE_FRACTION_LABEL, ylim=(0, 1.03))
    accuracy_axes.legend(loc="lower right")

    horizons = prognostics.compute_prognostic_horizons(fleet, prediction)
    horizon_axes.hist(horizons, bins=15, color=GRAY, alpha=0.7, rwidth=0.9)
    horizon_axes.set(title="Prognostic horizon", xlabel=f"{fleet.time_unit} before failure", ylabel="units")
    return figure
