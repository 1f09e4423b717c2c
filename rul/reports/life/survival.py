"""The parts of the evaluation report that remain valid under heavy censoring: ranking scores and lifetimes."""

from typing import Any

import pandas as pd

from rul.core.formatting import format_duration
from rul.evaluation.life import LifeEvaluationDetails
from rul.evaluation.metrics.life_evidence import MAX_FAILURE_COUNT_RATIO
from rul.reports.life.survival_figures import plot_lifetime_distributions, plot_ranking_quality
from rul.reports.page import Card, Section, format_cell, format_percent


def build_ranking_score_table(metrics: dict[str, Any]) -> pd.DataFrame:
    """Return the ranking scores in `metrics`: of the model, of each part, and of the age-only baseline."""
    protocol = metrics["ranked"]
    split = "validation" if metrics["validation_only"] else "test"
    if protocol["backtest"]:
        split = "backtest"
    elif metrics["in_sample"]:
        split = "in sample"
    scores_by_label = {
        f"{split}, horizon {protocol['horizon']:g}": metrics["ranking"],
        **metrics.get("parts", {}),
        "age alone": metrics["age_only"]["ranking"],
    }
    return pd.DataFrame(
        {
            "": label,
            "concordance": scores["concordance"],
            "Brier score": scores["brier"],
            "average precision": scores["average_precision"],
            f"precision, top {protocol['top']}": format_percent(scores["precision_at_top"]),
            "expected / observed failures": scores["expected"] / scores["observed"] if scores["observed"] else None,
        }
        for label, scores in scores_by_label.items()
    )


def build_ranking_section(details: LifeEvaluationDetails, metrics: dict[str, Any]) -> Section:
    """Return the table, the explanation and the figure of the ranking scores in `metrics`."""
    protocol = metrics["ranked"]
    times = f"at {protocol['moments']:,} points in their time in service"
    if protocol["backtest"]:
        times = f"once, on {protocol['backtest']}, by a model trained on the records up to that date"
    horizon = format_duration(protocol["horizon"], details.model.time_unit)
    text = (
        f"Units were ranked {times}, by their probability of failure within {horizon}. Censored units count for as "
        "long as they were observed. Concordance is the fraction of pairs in the right order, and precision the "
        f"fraction of the {protocol['top']} highest-ranked units that failed. A lower Brier score is better."
    )
    figure = plot_ranking_quality(details, protocol["horizon"])
    return Section("Ranking by probability of failure", [build_ranking_score_table(metrics), text, figure])


def build_ranking_cards(metrics: dict[str, Any]) -> list[Card]:
    """Return the main ranking scores in `metrics`, each with that of the age-only baseline."""
    scores = metrics["ranking"]
    baseline_scores = metrics["age_only"]["ranking"]
    cards = [
        Card(label, format_score(scores[name]), f"age alone: {format_score(baseline_scores[name])}")
        for label, name, format_score in (
            (f"Failed among the top {metrics['ranked']['top']}", "precision_at_top", format_percent),
            ("Concordance", "concordance", format_cell),
            ("Average precision", "average_precision", format_cell),
        )
    ]
    ratio = scores["expected"] / max(scores["observed"], 1)
    tone = "" if 1 / MAX_FAILURE_COUNT_RATIO < ratio < MAX_FAILURE_COUNT_RATIO else "warn"
    return [*cards, Card("Expected / observed failures", format_cell(ratio), "1 is unbiased", tone)]


def build_lifetime_section(details: LifeEvaluationDetails) -> Section:
    """Return the observed and the fitted lifetime distribution of the data in `details`."""
    model = details.model
    text = (
        f"No unit was observed beyond an age of {format_cell(model.follow_up.max_age)} {model.time_unit}. Later "
        "failures are extrapolated with the Weibull fit, which cannot anticipate a wear-out that has not begun."
    )
    return Section("Lifetime distribution", [text, plot_lifetime_distributions(details)])
