"""The evaluation report of a life distribution."""

import pandas as pd

from rul.evaluation.life import LifeEvaluationDetails
from rul.evaluation.result import EvaluationResult
from rul.predictors.life_data.description import format_estimate, format_number, format_stresses
from rul.predictors.life_data.tables import LifeDataAnalysis
from rul.reports.life.policy import build_policy_sections
from rul.reports.life.survival import build_ranking_score_table, build_ranking_section
from rul.reports.life_data.sections import build_distribution_sections
from rul.reports.life_data.tables import LIFE_LABELS, build_life_data_tables, read_estimate
from rul.reports.page import Card, Page, Section

_MAX_CARD_COUNT = 4


def build_summary_tables(result: EvaluationResult) -> list[pd.DataFrame]:
    """Return the estimates and, for data that was not fitted, the scores."""
    tables = build_life_data_tables(result.details.model.life_data)
    return [*tables, build_ranking_score_table(result.metrics)] if _has_test_scores(result) else tables


def build_evaluation_page(result: EvaluationResult, summary: pd.DataFrame) -> Page:
    """Return the page of `result`. `summary` is not used, since the sections have all tables."""
    details = result.details
    model = details.model
    metadata = model.metadata
    sections = build_distribution_sections(model.life_data, metadata.table_schema.has_causes)
    introduction = f"Fitted to all units of {metadata.trained_on}."
    if model.has_test_split:
        introduction = f"Fitted to {metadata.trained_on} without its test data."
    if result.validated_on:
        introduction += f" Only the ranking scores and the verdict describe {details.dataset.name}."
    if _has_test_scores(result):
        assert isinstance(details, LifeEvaluationDetails)
        sections.append(build_ranking_section(details, result.metrics))
    sections += build_policy_sections(result.metrics, model.time_unit)
    if notes := [*details.dataset.notes, *metadata.training_notes]:
        sections.append(Section("Data", [notes]))
    return Page(
        f"{metadata.name} on {details.dataset.name}",
        f"{introduction} Ages are in {model.time_unit}.",
        sections,
        _build_cards(model.life_data),
        result.metrics["simulated"],
    )


def _has_test_scores(result: EvaluationResult) -> bool:
    """Scores on the very data of the fit are in metrics.json only."""
    return bool(result.validated_on) or not result.metrics["in_sample"]


def _build_cards(life_data: LifeDataAnalysis) -> list[Card]:
    """Return the shape and the lives of a single part, or else the B10 of each part."""
    cards = []
    names = ["shape", "sigma", *LIFE_LABELS] if len(life_data.family_records) == 1 else ["b10"]
    for part, [record, *_] in life_data.family_records.items():
        analysis = life_data.estimable_parts[part]
        stresses = format_stresses(analysis.reference_stresses)
        for name in (name for name in names if name in record):
            estimate = read_estimate(record, name)
            label = LIFE_LABELS.get(name, name)
            label = label[0].upper() + label[1:]
            if name in LIFE_LABELS:
                label = ", ".join(filter(None, [label, part, life_data.time_unit])) + (stresses and f", at {stresses}")
            if pd.isna(estimate.value):
                cards.append(Card(label, format_estimate(estimate), "95% confidence, one-sided"))
            else:
                bounds = f"95% bounds: {format_number(estimate.lower)} to {format_number(estimate.upper)}"
                detail = "stated" if estimate.lower == estimate.upper else bounds
                is_extrapolated = name in LIFE_LABELS and estimate.value > analysis.max_observed_age
                cards.append(Card(label, format_number(estimate.value), detail + "; extrapolated" * is_extrapolated))
    return cards[:_MAX_CARD_COUNT]
