"""Figures of predicted probabilities of failure against censored outcomes."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from rul.core.array_types import FloatArray
from rul.core.fleet import Fleet
from rul.core.survival.kaplan_meier import estimate_kaplan_meier
from rul.core.survival.life_data.nonparametric import estimate_nonparametric_cdf
from rul.core.survival.lifetimes import Lifetimes
from rul.evaluation.life import LifeEvaluationDetails
from rul.evaluation.metrics.ranking import sum_by_descending_probability
from rul.predictors.life.base import LifePredictor
from rul.reports.style import BLUE, GRAY, REFERENCE_LINE, TEXT_COLOR, create_panels, use_report_style

_MAX_PART_COUNT = 6
_CALIBRATION_BIN_COUNT = 8
_Z_SCORE_95 = 1.96


@use_report_style()
def plot_ranking_quality(details: LifeEvaluationDetails, horizon: float) -> Figure:
    """Plot the cumulative gain and the calibration of the probability of failure within `horizon`."""
    figure, (gain_axes, calibration_axes) = create_panels(2, height=3.4)
    is_positive, weights = details.landmarks.compute_weighted_outcomes(horizon)
    model_probability = details.landmark_prediction.compute_cdf(horizon)
    baseline_probability = details.landmark_baseline.compute_cdf(horizon)
    fractions = np.geomspace(1e-3, 1, 120)
    for label, probability, color in (("age alone", baseline_probability, GRAY), ("model", model_probability, BLUE)):
        failures, totals = sum_by_descending_probability(is_positive, probability, weights)
        unit_fraction = np.r_[0, totals.cumsum()] / (totals.sum() or 1)
        recall = np.r_[0, failures.cumsum()] / max(failures.sum(), 1e-12)
        gain_axes.plot(fractions, np.interp(fractions, unit_fraction, recall), color=color, label=label)
    gain_axes.set(title="Failures found by inspecting the top of the ranking", xscale="log", ylim=(0, 1.02))
    gain_axes.set(xlabel="fraction of units inspected", ylabel="fraction of failures found")
    gain_axes.legend(loc="upper left")
    _draw_calibration(calibration_axes, is_positive, model_probability, weights)
    for axis in (gain_axes.xaxis, gain_axes.yaxis, calibration_axes.xaxis, calibration_axes.yaxis):
        axis.set_major_formatter(lambda fraction, _: f"{100 * fraction:.3g}%")
        axis.set_minor_formatter("")
    return figure


def _draw_calibration(axes: Axes, is_positive: np.ndarray, probability: FloatArray, weights: FloatArray) -> None:
    """Draw observed against predicted probability, in bins with about equal numbers of expected failures."""
    observed, totals = sum_by_descending_probability(is_positive, probability, weights)
    expected, _ = sum_by_descending_probability(probability, probability, weights)
    expected_fraction = expected.cumsum() / max(expected.sum(), 1e-12)
    bins = (_CALIBRATION_BIN_COUNT * expected_fraction).clip(max=_CALIBRATION_BIN_COUNT - 1).astype(int)
    totals, expected, observed = (np.bincount(bins, values) for values in (totals, expected, observed))
    is_drawn = (observed > 0) & (expected > 0)  # the axes are logarithmic
    min_count = np.minimum(expected, observed)[is_drawn].min(initial=np.inf)
    min_probability = min(0.01, min_count / totals.max(initial=1))
    axes.plot([min_probability, 1], [min_probability, 1], **REFERENCE_LINE)
    axes.plot(expected[is_drawn] / totals[is_drawn], observed[is_drawn] / totals[is_drawn], "o-", ms=4)
    axes.set(title="Calibration of the probability of failure", xscale="log", yscale="log")
    axes.set(xlabel="predicted probability", ylabel="observed fraction failed")


@use_report_style()
def plot_lifetime_distributions(details: LifeEvaluationDetails) -> Figure:
    """Plot, for each part, the nonparametric estimate from all units and the extrapolated age-only Weibull fit."""
    fleet = details.dataset.combined_fleet
    parts = list(details.model.age_only_baseline.posteriors)[:_MAX_PART_COUNT]
    figure, panels = create_panels(len(parts), height=3.0)
    for axes, part in zip(panels, parts, strict=True):
        if (fleet.parts == part).any():
            _draw_lifetime_distribution(axes, details.model, fleet.select_units(fleet.parts == part))
            axes.set_title(f"Cumulative probability of failure: {part}".removesuffix(": "))
    panels[0].legend(loc="best")
    return figure


def _draw_lifetime_distribution(axes: Axes, model: LifePredictor, fleet: Fleet) -> None:
    entry_ages = fleet.age[fleet.first_row]
    start_age = entry_ages.min()
    ages = np.linspace(start_age, 2 * model.follow_up.max_age, 200)
    new_unit = replace(fleet.select_rows(np.arange(len(fleet.age)) == 0), age=np.array([start_age]))
    row_indices = np.zeros(len(ages), int)
    baseline = model.age_only_baseline
    [cumulative_hazard] = baseline.compute_cumulative_hazard(new_unit, row_indices[:1], ages[None] - start_age)
    margin_factor = np.exp(_Z_SCORE_95 * baseline.compute_log_hazard_std(new_unit, row_indices, ages - start_age))
    lower = -np.expm1(-cumulative_hazard / margin_factor)
    upper = -np.expm1(-cumulative_hazard * margin_factor)
    axes.fill_between(ages, lower, upper, color=BLUE, alpha=0.15, lw=0, label="95% confidence interval")
    axes.plot(ages, -np.expm1(-cumulative_hazard), color=BLUE, label="Weibull fit")
    if fleet.is_interval_censored.any():
        estimate = estimate_nonparametric_cdf(Lifetimes.from_fleet(fleet))
        initial_survival = np.exp(-np.interp(estimate.start_age, ages, cumulative_hazard))
        cdf = 1 - initial_survival * (1 - estimate.cdf)
        axes.plot(estimate.ages, cdf, "o", color=TEXT_COLOR, ms=3, label="Turnbull estimate")
    else:
        observed_ages = ages[ages <= fleet.end_age.max()]
        survival = estimate_kaplan_meier(entry_ages, fleet.end_age, fleet.failed, observed_ages, fleet.counts)
        axes.step(observed_ages, 1 - survival, color=TEXT_COLOR, lw=1.1, where="post", label="Kaplan-Meier estimate")
    axes.set(xlabel=f"age, {fleet.time_unit}", ylim=(0, None))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
