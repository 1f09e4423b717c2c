"""The evaluation report of a remaining-life model."""

from typing import Any

import numpy as np
import pandas as pd

from rul.core.fleet import Fleet
from rul.evaluation.life import LifeEvaluationDetails
from rul.evaluation.metrics.prognostics import ALPHA, HORIZON_ALPHA
from rul.evaluation.result import EvaluationResult
from rul.evaluation.verdict import MIN_COVERAGE
from rul.predictors.life.base import LifePredictor
from rul.reports.life import figures
from rul.reports.life.policy import build_policy_sections
from rul.reports.life.sensor_figures import plot_sensor_overview
from rul.reports.life.survival import (
    build_lifetime_section,
    build_ranking_cards,
    build_ranking_score_table,
    build_ranking_section,
)
from rul.reports.life_data.sections import build_pooled_sections
from rul.reports.life_data.tables import build_life_data_tables
from rul.reports.page import Card, Page, Section, format_cell, format_percent
from rul.reports.scores import METRIC_LABELS, build_coverage_card, build_score_table

LifeResult = EvaluationResult[LifeEvaluationDetails]

_MIN_RELIABLE_FAILURE_COUNT = 20  # in the test; with fewer, even the bootstrap intervals are too narrow
# The PHM score's constants assume capped lives in cycles, and SMAPE is 200% wherever the true life is 0.
_CAPPED_ONLY_METRICS = ("smape", "score", "mean_score")
_MAX_IMPORTANT_FEATURE_COUNT = 10
_MIN_FEATURE_IMPORTANCE = 0.01
_DEFAULT_CURVE_COUNT = 4
_CURVE_CANDIDATE_COUNT = 12  # units whose histories end closest to failure


def build_summary_tables(result: LifeResult) -> list[pd.DataFrame]:
    """Return the errors and the ranking scores of `result`. Under heavy censoring, only the latter are meaningful."""
    model = result.details.model
    tables = [build_ranking_score_table(result.metrics)]
    if not model.follow_up.is_heavily_censored:
        tables.insert(0, _build_error_table(result.metrics, result.details.scorer.cap))
    if model.metadata.table_schema.is_lifetime_table:
        pooled_tables = build_life_data_tables(model.life_data)
        tables += [table.rename(columns={"": "all units, not the model"}) for table in pooled_tables]
    return tables


def build_evaluation_page(result: LifeResult, summary: pd.DataFrame) -> Page:
    """Return the page of `result`. `summary` is the first of its summary tables."""
    details = result.details
    model = details.model
    if model.follow_up.is_heavily_censored:
        cards = build_ranking_cards(result.metrics)
        sections = [
            build_ranking_section(details, result.metrics),
            *build_policy_sections(result.metrics, model.time_unit),
            build_lifetime_section(details),
            *_build_model_sections(model),
            Section("Data", [details.dataset.notes]),
        ]
    else:
        cards = _build_error_cards(result)
        sections = _build_error_sections(result, summary)
    sections[-1:-1] = build_pooled_sections(model.life_data, model.metadata.table_schema.has_causes)  # before "Data"
    title = f"{model.metadata.name} on {details.dataset.name}"
    return Page(title, _describe_split(result), sections, cards, result.metrics["simulated"])


def _build_error_table(metrics: dict[str, Any], cap: float | None) -> pd.DataFrame:
    split = "validation" if metrics["validation_only"] else "test"
    rows = {f"{split}, last row": metrics["last"], f"{split}, all rows": metrics["all"]}
    rows.setdefault("validation, all rows", metrics["validation"])
    rows["age alone, all rows"] = metrics["age_only"]["all"]
    metric_names = [name for name in METRIC_LABELS if cap or name not in _CAPPED_ONLY_METRICS]
    return build_score_table({label: scores for label, scores in rows.items() if scores}, metric_names)


def _build_error_sections(result: LifeResult, summary: pd.DataFrame) -> list[Section]:
    details = result.details
    metrics = result.metrics
    model = details.model
    scorer = details.scorer
    fleet = scorer.fleet
    curve_units = _select_curve_units(fleet, details.options.shown)
    calibration_figure = figures.plot_calibration(scorer, list(metrics["bands"].values()))
    prognostics_figure = figures.plot_prognostic_metrics(fleet, scorer.prediction)
    sections = [
        Section("Accuracy", [summary, _describe_protocols(result), _describe_sampling_error(result)]),
        *_build_model_sections(model),
        *build_policy_sections(metrics, fleet.time_unit),
        Section("Remaining life over time", [figures.plot_life_curves(fleet, scorer.prediction, curve_units)]),
        Section("Predicted against true remaining life", [figures.plot_predicted_against_true(scorer)]),
        Section("Calibration of the prediction intervals", [_describe_calibration(model), calibration_figure]),
        Section("Prognostic metrics", [_describe_prognostics(metrics, fleet.time_unit), prognostics_figure]),
        build_ranking_section(details, metrics),
    ]
    if model.ensemble:
        sensor_fleet = details.dataset.fleet if details.dataset.fleet.failed.any() else fleet
        sensor_figures = plot_sensor_overview(model.ensemble.align_columns(sensor_fleet), model.ensemble.preprocessor)
        caption = "The scaled readings of each sensor for a sample of failed units, with failure at the right."
        sections.append(Section("Sensors", [caption, *sensor_figures]))
    return [*sections, Section("Data", [[*details.dataset.notes, *_describe_preprocessing(model)]])]


def _build_error_cards(result: LifeResult) -> list[Card]:
    metrics = result.metrics
    scores = metrics["all"]
    time_unit = result.details.scorer.fleet.time_unit
    if result.details.dataset.test is not None:  # only there is the true life at the last row other than 0
        second_card = Card("RMSE, last row", format_cell(metrics["last"]["rmse"]), time_unit)
    else:
        baseline_rmse = metrics["age_only"]["all"]["rmse"]
        tone = "" if scores["rmse"] < baseline_rmse else "bad"
        second_card = Card("RMSE from age alone", format_cell(baseline_rmse), f"{time_unit}, without sensors", tone)
    return [
        Card("RMSE, all rows", format_cell(scores["rmse"]), time_unit),
        second_card,
        build_coverage_card("Coverage of the 95% interval", scores["coverage"], "of all rows", MIN_COVERAGE),
        Card("Mean interval width", format_cell(scores["width"]), time_unit),
    ]


def _build_model_sections(model: LifePredictor) -> list[Section]:
    importance = pd.Series(model.feature_importance, dtype=float).nlargest(_MAX_IMPORTANT_FEATURE_COUNT)
    importance = importance[importance >= _MIN_FEATURE_IMPORTANCE]
    notes = list(model.notes)
    if len(importance):
        features = ", ".join(f"{name} ({format_percent(fraction)})" for name, fraction in importance.items())
        notes.append(f"The most important columns, by their fraction of the trees' gain: {features}.")
    return [Section("Model", [notes])] if notes else []


def _describe_split(result: LifeResult) -> str:
    metadata = result.details.model.metadata
    fleet = result.details.scorer.fleet
    if backtest_date := result.metrics["ranked"]["backtest"]:
        test = f"with the records up to {backtest_date}, and tested on the later records"
    elif result.metrics["validation_only"]:
        test = "without a test split: all results come from the validation units, which also calibrated the intervals"
    else:
        test = f"and tested on {fleet.unit_counts.sum():,} other units"
    training_count = metadata.follow_up.unit_count or len(metadata.unit_index)
    text = f"Trained on {training_count:,} units of {metadata.trained_on}, {test}. "
    text += f"Remaining life is in {fleet.time_unit}."
    if fleet.failure_bounds is not None:
        text += (
            " Failures are interval-censored. The verdict and the coverage use the intervals; errors, ranking scores "
            "and figures use an age drawn within each interval, which makes an accurate model look worse."
        )
    return text


def _describe_protocols(result: LifeResult) -> str:
    scorer = result.details.scorer
    skipped_rows = f" after each unit's first {scorer.unscored_row_count}" if scorer.unscored_row_count else ""
    text = (
        f'"Last row" scores each unit once, and "all rows" scores every row{skipped_rows}; the two are not comparable. '
        "Choose settings by the validation scores, which come from cross-validation on the training units."
    )
    if scorer.cap:
        uncapped_rmse = format_cell(result.metrics["uncapped"]["last"]["rmse"])
        text += f" Remaining life is capped at {scorer.cap:g}; without the cap, the last-row RMSE is {uncapped_rmse}."
    if not scorer.fleet.failed.all():
        text += " Rows are weighted to correct for censored units, which have not failed yet."
    return text


def _describe_sampling_error(result: LifeResult) -> str:
    training_count = result.details.model.metadata.failure_count
    fleet = result.details.scorer.fleet
    test_count = int(fleet.unit_counts[fleet.failed].sum())
    text = f"These results are based on {training_count:,} failures in training and {test_count:,} in the test."
    if intervals := result.metrics["margins"]:
        rmse_range = " to ".join(map(format_cell, intervals["rmse"]))
        coverage_range = " to ".join(map(format_percent, intervals["coverage"]))
        text += (
            f" The 95% confidence interval, by bootstrap over the test units, is {rmse_range} for the RMSE of all "
            f"rows and {coverage_range} for the coverage."
        )
    if test_count < _MIN_RELIABLE_FAILURE_COUNT:
        text += " With so few failures the results are approximate, and confidence intervals may be too narrow."
    return text


def _describe_calibration(model: LifePredictor) -> str:
    if not model.is_calibrated:
        return "These intervals are NOT calibrated. They include only model uncertainty: do not use them for decisions."
    return (
        "The intervals were calibrated on held-out units. Model uncertainty decreases with more failures in the "
        "training data. Noise is the variability of the machines and their sensors, and does not."
    )


def _describe_prognostics(metrics: dict[str, Any], time_unit: str) -> str:
    scores = metrics["prognostics"]
    return (
        f"At 75% of their life, {format_percent(scores['alpha_lambda']['0.75'])} of the units have at least half of "
        f"their predicted probability within {ALPHA:.0%} of the true remaining life, and the relative accuracy is "
        f"{format_cell(scores['relative_accuracy']['0.75'])}. On average, the error first falls within "
        f"{HORIZON_ALPHA:.0%} of the lifetime {format_cell(scores['prognostic_horizon'])} {time_unit} before failure."
    )


def _describe_preprocessing(model: LifePredictor) -> list[str]:
    if model.ensemble is None:
        return []
    preprocessor = model.ensemble.preprocessor
    sensors = [model.ensemble.columns[index] for index in preprocessor.sensor_indices]
    notes = [
        f"The networks read {len(sensors)} sensors as {preprocessor.feature_count} features: {', '.join(sensors)}."
    ]
    if preprocessor.conditions and len(preprocessor.conditions.regimes) > 1:
        notes.append(f"Readings are normalized for {len(preprocessor.conditions.regimes)} operating conditions.")
    if len(preprocessor.condition_coefficients):
        notes.append("The effect of the continuous operating conditions is regressed out.")
    median_lifetime = format_cell(model.age_only_baseline.baseline_distribution.median)
    notes.append(
        f"The median lifetime is {median_lifetime} {model.time_unit}, and the time step {preprocessor.time_step:.4g}."
    )
    return notes


def _select_curve_units(fleet: Fleet, requested_names: list[str]) -> list[int]:
    """Return the requested units or else some of those observed closest to failure, from short lifetimes to long."""
    if names := [name for name in requested_names if name in fleet.machines]:
        return fleet.find_units(names).tolist()
    final_life = np.where(fleet.failed, fleet.remaining_life[fleet.last_row], np.inf)
    candidate_count = np.clip(fleet.failed.sum(), 1, _CURVE_CANDIDATE_COUNT)
    candidates = np.flatnonzero(final_life <= np.sort(final_life)[candidate_count - 1])
    return figures.subsample_evenly(candidates[fleet.end_age[candidates].argsort()], _DEFAULT_CURVE_COUNT).tolist()
