"""The summary table and the page of the evaluation of `model=wear`."""

from typing import Any

import numpy as np
import pandas as pd

from rul.evaluation.bearing_lives import BearingLifeDetails
from rul.evaluation.metrics.bearing_life import FIXED_AGES_PER_LIFE
from rul.evaluation.result import EvaluationResult
from rul.predictors.bearing.degradation_features import DEGRADATION_FEATURE_NAMES
from rul.predictors.bearing.wear import WearPredictor
from rul.reports.life.figures import plot_life_curves, subsample_evenly
from rul.reports.page import Card, Page, Section, format_cell, format_percent
from rul.reports.scores import build_coverage_card, build_error_card, build_score_table

_PROTOCOL_LABELS = {"fixed_ages": "fixed ages", "challenge": "test bearings", "all": "all rows"}
_MAX_CURVE_COUNT = 18
_MIN_COVERAGE = 0.85  # below this, the card is marked as bad
_RESULTS_NOTE = (
    f"All bearings are scored at the same ages, {FIXED_AGES_PER_LIFE} times in a median life. Age alone is the Weibull "
    "distribution of the other bearings' lives. The interval score is the width plus a penalty for each miss, and "
    "lower is better; the PHM 2012 score is 1 at best."
)
_EFFECTS_NOTE = "The fraction of the predicted life that remains when one feature doubles and the others stay healthy."


def build_summary_tables(result: EvaluationResult[BearingLifeDetails]) -> list[pd.DataFrame]:
    """Return the table of the scores of the model and of age alone, by protocol."""
    metrics = result.metrics
    rows = {
        f"{method}, {label}": scores[protocol]
        for protocol, label in _PROTOCOL_LABELS.items()
        for method, scores in (("model", metrics), ("age alone", metrics["age_only"]))
        if protocol in metrics
    }
    return [build_score_table(rows, ["rmse", "mae", "coverage", "width", "interval_score", "phm_2012", "count"])]


def build_evaluation_page(result: EvaluationResult[BearingLifeDetails], summary: pd.DataFrame) -> Page:
    """Return the report of `result`, which starts with the table `summary`."""
    metrics = result.metrics
    model = result.details.model
    dataset = result.details.dataset
    fleet = dataset.combined_fleet
    sample_size_note = f"The model was trained on {model.metadata.folds[-1].failure_count} failures."
    if metrics["margins"]:
        lower, upper = map(format_percent, metrics["margins"]["coverage"])
        sample_size_note += f" A bootstrap over the bearings puts the coverage of all rows between {lower} and {upper}."
    plotted_units = subsample_evenly(np.arange(len(fleet)), _MAX_CURVE_COUNT).tolist()
    sections = [
        Section("Results", [summary, _RESULTS_NOTE, sample_size_note]),
        Section("Life curves", [plot_life_curves(fleet, result.details.prediction, plotted_units)]),
        Section("Effects of the degradation features", [_EFFECTS_NOTE, _build_effects_table(model)]),
        Section("Data", [dataset.notes]),
    ]
    introduction = (
        f"Trained on {model.metadata.trained_on}. Each of these {len(fleet)} bearings is predicted by a member that "
        "never saw its machine. Lives are in seconds."
    )
    return Page(f"Bearing life on {dataset.name}", introduction, sections, _build_cards(metrics), metrics["simulated"])


def _build_cards(metrics: dict[str, Any]) -> list[Card]:
    scores = metrics["fixed_ages"]
    baseline = metrics["age_only"]["fixed_ages"]
    return [
        build_error_card("Mean absolute error", scores["mae"], "age alone", baseline["mae"]),
        build_error_card("Interval score", scores["interval_score"], "age alone", baseline["interval_score"]),
        build_coverage_card("Coverage of the 95% interval", scores["coverage"], "at fixed ages", _MIN_COVERAGE),
        Card("PHM 2012 score", format_cell(scores["phm_2012"]), f"age alone: {format_cell(baseline['phm_2012'])}"),
    ]


def _build_effects_table(model: WearPredictor) -> pd.DataFrame:
    effects = model.members[-1].compute_doubling_effects()
    return pd.DataFrame({"feature": DEGRADATION_FEATURE_NAMES, "remaining life": map(format_percent, effects)})
