"""Metrics as tables and cards, for the evaluation reports of every task."""

from collections.abc import Mapping, Sequence

import pandas as pd

from rul.reports.page import Card, format_cell, format_percent

METRIC_LABELS = {
    "rmse": "RMSE",
    "mae": "MAE",
    "smape": "SMAPE %",
    "score": "PHM score",
    "mean_score": "mean PHM score",
    "coverage": "coverage",
    "width": "interval width",
    "crps": "CRPS",
    "count": "rows",
}
_BEARING_METRIC_LABELS = {"interval_score": "interval score", "phm_2012": "PHM 2012 score"}


def build_score_table(scores_by_label: Mapping[str, Mapping[str, float]], metric_names: Sequence[str]) -> pd.DataFrame:
    """Return a row for each entry of `scores_by_label`, and a column for each of `metric_names`, such as "coverage"."""
    table = pd.DataFrame(
        {"": label} | {name: scores.get(name) for name in metric_names} for label, scores in scores_by_label.items()
    )
    table["coverage"] = table.coverage.map(format_percent)
    return table.rename(columns=METRIC_LABELS | _BEARING_METRIC_LABELS)


def build_error_card(label: str, error: float, baseline_name: str, baseline_error: float) -> Card:
    """Return a card of `error`, which is red if it exceeds `baseline_error`."""
    tone = "bad" if error > baseline_error else ""
    return Card(label, format_cell(error), f"{baseline_name}: {format_cell(baseline_error)}", tone)


def build_coverage_card(label: str, coverage: float, detail: str, min_coverage: float) -> Card:
    """Return a card of `coverage`, which is green from `min_coverage` and red below."""
    return Card(label, format_percent(coverage), detail, "good" if coverage >= min_coverage else "bad")
