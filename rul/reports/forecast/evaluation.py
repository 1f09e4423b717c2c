"""The summary table and the page of a forecaster's evaluation."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from rul.core.formatting import format_duration
from rul.evaluation.forecasts import ForecastDetails
from rul.evaluation.result import EvaluationResult
from rul.predictors.forecast.signal_scaler import SignalWindows
from rul.reports.forecast.figures import (
    MAX_PLOTTED_ORIGIN_COUNT,
    plot_health_index_forecasts,
    plot_scores_by_step,
    plot_signal_forecasts,
)
from rul.reports.page import Card, Page, Section, format_cell, format_percent
from rul.reports.scores import build_coverage_card, build_error_card, build_score_table

_MIN_COVERAGE = 0.88  # below this, the card is marked as bad
_BASELINE_DESCRIPTIONS = {
    "persistence": "Persistence repeats the last value.",
    "drift": "Drift extrapolates the linear trend that did best on the training units.",
}
_RESULTS_NOTE = (
    "Baselines are calibrated in the same way as the model. CRPS scores the whole forecast distribution, and lower is "
    "better. Choose options by the validation row: its origins neither trained nor test the networks, but the "
    "prediction intervals were fitted to them."
)
_SPLIT_DESCRIPTIONS = {
    "bearings": "Each bearing is forecast by a member that never saw it, or any other on its machine.",
    "rolling": "Each forecast comes from a member that was trained and calibrated only on earlier snapshots.",
    "alternate": (
        "This is the paper's split: alternate snapshots train and test. Training has seen the future of every "
        "forecast, so these figures overstate the accuracy in service."
    ),
}


class _TaskContent(NamedTuple):
    """The parts of the page that depend on the kind of series."""

    scope: str  # what is forecast, and how far
    split: str
    cards: list[Card]
    figure: Figure
    caption: str
    lead_times: Sequence[float]
    time_unit: str
    crossing_section: Section


def build_summary_tables(result: EvaluationResult[ForecastDetails]) -> list[pd.DataFrame]:
    """Return the table of the main scores of the model and its baselines."""
    metrics = result.metrics
    columns = ["rmse", "mae", "coverage", "width", "crps"]
    if result.details.model.task == "signal":
        source = "held out" if metrics["validation_only"] else "test"
        rows = {f"{source}, at the horizon": metrics["at_horizon"]}
        for name in result.details.model.representation.baselines:
            rows[f"{name}, at the horizon"] = metrics[name]["at_horizon"]
        rows |= {f"{source}, all steps": metrics["horizon"], "validation, at the horizon": metrics["validation"]}
        columns.append("crps_ratio")
    else:
        rows = {
            "test, one step": metrics["one_step"],
            "test, horizon": metrics["horizon"],
            "persistence, one step": metrics["persistence"]["one_step"],
            "persistence, horizon": metrics["persistence"]["horizon"],
            "validation, horizon": metrics["validation"],
        }
    return [build_score_table(rows, [*columns, "count"]).rename(columns={"crps_ratio": "CRPS / best baseline"})]


def build_evaluation_page(result: EvaluationResult[ForecastDetails], summary: pd.DataFrame) -> Page:
    """Return the report of `result`, which starts with the table `summary`."""
    metrics = result.metrics
    details = result.details
    metadata = details.model.metadata
    build_content = _build_signal_content if details.model.task == "signal" else _build_health_index_content
    content = build_content(details, metrics)
    baselines = details.model.representation.baselines
    results_note = " ".join([*(_BASELINE_DESCRIPTIONS[name] for name in baselines), _RESULTS_NOTE])
    step_scores = details.baseline_step_scores | {f"{metadata.name} (this model)": metrics["by_step"]}
    caption = f"{content.caption}, with the forecast and its 50% and 95% prediction intervals from a few origins."
    sections = [
        Section("Results", [summary, results_note]),
        Section("Forecasts", [caption, content.figure]),
        Section("Scores by step", [plot_scores_by_step(step_scores, content.lead_times, content.time_unit)]),
        content.crossing_section,
        Section("Data", [details.dataset.notes]),
    ]
    introduction = (
        f"{content.scope} ahead, from {len(details.forecasts.units):,} origins. Trained on {metadata.trained_on}. "
        f"{content.split}"
    )
    title = f"{metadata.name} on {details.dataset.name}"
    return Page(title, introduction, sections, content.cards, metrics["simulated"])


def _build_health_index_content(details: ForecastDetails, metrics: dict[str, Any]) -> _TaskContent:
    metadata = details.model.metadata
    index_label = metadata.data.index.replace("_", " ")
    persistence = metrics["persistence"]
    cards = [
        build_error_card(label, metrics[protocol][metric], "persistence", persistence[protocol][metric])
        for label, protocol, metric in (
            ("RMSE, one step", "one_step", "rmse"),
            ("RMSE, horizon", "horizon", "rmse"),
            ("CRPS, horizon", "horizon", "crps"),
        )
    ]
    return _TaskContent(
        scope=f"The {index_label}, up to {details.forecasts.steps[-1]} snapshots",
        split=_SPLIT_DESCRIPTIONS[metadata.split.kind],
        cards=[*cards, _build_coverage_card(metrics["horizon"], "over the horizon")],
        figure=plot_health_index_forecasts(details.forecasts, index_label),
        caption=f"At most the last {MAX_PLOTTED_ORIGIN_COUNT} snapshots",
        lead_times=details.forecasts.steps.tolist(),
        time_unit="snapshots",
        crossing_section=Section("Remaining life", [_describe_crossing_times(metrics["life"])]),
    )


def _build_signal_content(details: ForecastDetails, metrics: dict[str, Any]) -> _TaskContent:
    assert isinstance(details.windows, SignalWindows)
    scores = metrics["at_horizon"]
    baseline = scores["baseline"]
    baseline_scores = metrics[baseline]["at_horizon"]
    cards = [
        Card(
            f"CRPS relative to {baseline}",
            format_cell(scores["crps_ratio"]),
            f"95% margin: {format_cell(scores['crps_ratio_margin'])}",
            "bad" if scores["crps_ratio"] > 1 else "",
        ),
        build_error_card("CRPS at the horizon", scores["crps"], baseline, baseline_scores["crps"]),
        build_error_card("RMSE at the horizon", scores["rmse"], baseline, baseline_scores["rmse"]),
        _build_coverage_card(scores, "at the horizon"),
    ]
    split = "It never saw these units."
    if metrics["validation_only"]:
        split = "There are no test units: each is forecast by a member that never saw it, but calibration used it."
    return _TaskContent(
        scope=f'"{metrics["signal"]}", up to {format_duration(metrics["leads"][-1], metrics["time_unit"])}',
        split=split,
        cards=cards,
        figure=plot_signal_forecasts(details.forecasts, details.windows, details.model.metadata.table_schema.limit),
        caption="From the shortest record to the longest",
        lead_times=metrics["leads"],
        time_unit=metrics["time_unit"],
        crossing_section=Section("Threshold crossings", [_describe_threshold_crossings(metrics["limit"])]),
    )


def _build_coverage_card(scores: dict[str, float], detail: str) -> Card:
    return build_coverage_card("Coverage of the 95% interval", scores["coverage"], detail, _MIN_COVERAGE)


def _describe_crossing_times(scores: dict[str, float] | None) -> str:
    if not scores:
        return "Not tested: this requires a failed bearing, and failures of other machines or data.failure_level."
    return (
        f"At {scores['count']} origins late in life, the time at which the sample paths cross the failure level had a "
        f"mean absolute error of {format_cell(scores['mae'])} seconds, and its 95% prediction interval had a coverage "
        f"of {format_percent(scores['coverage'])}. The upper bound was beyond the end of the paths at "
        f"{format_percent(scores['upper_beyond'])} of these origins, and the median at "
        f"{format_percent(scores['median_beyond'])}; there, the error is measured from the end of the paths."
    )


def _describe_threshold_crossings(scores: dict[str, float] | None) -> str:
    if not scores:
        return "Not tested. Only readings are scored, so nothing checks a forecast beyond the end of a unit's record."
    return (
        f"From {scores['came']:,} of {scores['count']:,} origins, the unit reached its threshold within the horizon. "
        f"The forecast probabilities add up to {format_cell(scores['foretold'])}, with a Brier score of "
        f"{format_cell(scores['brier'])}."
    )
