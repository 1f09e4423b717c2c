"""The report of `rul predict`: the fleet's ranking, the spares, and a panel for each of the most urgent units."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from rul.core.array_types import IntArray
from rul.core.fleet import Dataset
from rul.core.formatting import format_duration, format_names
from rul.core.prediction import MEDIAN_INDEX, Prediction
from rul.core.unit_issues import TableIssueCode
from rul.core.verdict import LIFE_DISTRIBUTION, USE
from rul.decisions.ranking import FleetRiskRanking
from rul.predictors.life.base import LifePredictor
from rul.reports.page import Block, Card, Fragment, Page, Section

MAX_TABLE_ROW_COUNT = 1000  # on the page; predictions.csv has all
_UNKNOWN = "unknown"
_DISPLAY_RESOLUTION = 0.001  # of a probability
_MAX_INCREASE_ROW_COUNT = 15
_MAX_LISTED_NAME_COUNT = 6
_MAX_ATTRIBUTION_COUNT = 3
_MIN_ATTRIBUTION_FRACTION = 0.005  # of a typical lifetime; a smaller effect rounds to about 0
_CURVE_POINT_COUNT = 48
# The plot area of the SVG in units.html.
_CURVE_WIDTH = 280
_CURVE_HEIGHT = 100


def format_ranking_table(ranking: FleetRiskRanking, max_row_count: int) -> pd.DataFrame:
    """Return the first `max_row_count` units of `ranking`, formatted for display."""
    table = ranking.in_service_table.head(max_row_count)

    def format_lives(column: str) -> list[str]:
        return [_format_life(value, ranking.model) for value in table[column]]

    has_no_trend = table.rul.isna() & table.issues.str.contains(TableIssueCode.NO_END_IN_SIGHT.name.lower())
    columns: dict[str, Any] = {name: table[name] for name in ("rank", "unit", "part", "count") if name in table}
    columns[f"remaining life, {ranking.fleet.time_unit}"] = np.select(
        [table.status == "past_limit", has_no_trend], ["past its limit", "no end in sight"], format_lives("rul")
    ).tolist()
    columns["95% prediction interval"] = [
        lower if lower == upper else f"{lower} to {upper}"
        for lower, upper in zip(format_lives("lower"), format_lives("upper"), strict=True)
    ]
    for horizon in ranking.horizons:
        probabilities = table.get(f"failure_chance_{horizon:g}", table.failure_chance)
        columns[f"probability of failure within {horizon:g}"] = probabilities.map(_format_probability)
    columns[f"act within, at {100 * ranking.options.risk:g}% risk"] = format_lives("act_within")
    if ranking.fleet.timestamps is not None:
        columns["act by"] = table.act_by.dt.strftime("%Y-%m-%d %H:%M").fillna(_UNKNOWN)
    if table.unreliable.any():
        columns["unreliable"] = table.warning.where(table.unreliable == 1, "")
    return pd.DataFrame(columns)


def format_spares_table(spares: pd.DataFrame, time_unit: str) -> pd.DataFrame:
    """Return `spares`, the rows of spares.csv, formatted for display."""
    columns: dict[str, Any] = {"part": spares.part} if "part" in spares else {}
    columns |= {
        f"{time_unit} ahead": [f"{start:,g} to {end:,g}" for start, end in zip(spares["from"], spares.to, strict=True)],
        "expected failures": spares.expected,
        "95% interval": [f"{lower:,} to {upper:,}" for lower, upper in zip(spares.lower, spares.upper, strict=True)],
        "failures of replacement units": spares.of_replacements,
        "cumulative spares, 95% service level": spares.spares,
    }
    return pd.DataFrame(columns)


def build_changes_section(table: pd.DataFrame, removed_names: list[str]) -> Section:
    """Return the section on the changes since an earlier ranking, from the two results of `compare_rankings`."""
    text = (
        "Since the earlier ranking, the probability of failure rose by a percentage point or more for "
        f"{(table.change >= 0.01).sum():,} units, and fell as much for {(table.change <= -0.01).sum():,}."
    )
    new_names = list(dict.fromkeys(table.unit[table.earlier_rank.isna()]))
    for label, names in (("New", new_names), ("No longer ranked", removed_names)):
        if names:
            text += f" {label}: {format_names(names, _MAX_LISTED_NAME_COUNT)}."
    blocks: list[Block] = [text]
    increases = table[table.change >= _DISPLAY_RESOLUTION].nlargest(_MAX_INCREASE_ROW_COUNT, "change")
    if len(increases):
        columns = {name: increases[name] for name in ("unit", "part") if name in increases} | {
            "earlier rank": increases.earlier_rank,
            "current rank": increases["rank"],
            "earlier probability": increases.earlier_chance.map(_format_probability),
            "current probability": (increases.earlier_chance + increases.change).map(_format_probability),
        }
        blocks.append(pd.DataFrame(columns))
    return Section("What changed", blocks)


def build_ranking_page(
    ranking: FleetRiskRanking,
    dataset: Dataset,
    unit_indices: IntArray,
    spares: pd.DataFrame,
    changes: Section | None,
) -> Page:
    """Return the page of `ranking`.

    Args:
        ranking: The predictions.
        dataset: The input, for its name and notes.
        unit_indices: The units that get a panel each.
        spares: The rows of spares.csv.
        changes: The result of `build_changes_section`, if there is an earlier ranking.
    """
    model = ranking.model
    sections = [Section("Ranking", [_describe_ranking(ranking), format_ranking_table(ranking, MAX_TABLE_ROW_COUNT)])]
    if changes:
        sections.append(changes)
    caption = "Failures of the units now in service, without preventive maintenance, and of their replacements."
    sections.append(Section("Failures and spares", [caption, format_spares_table(spares, ranking.fleet.time_unit)]))
    if len(unit_indices) and ranking.fleet.sensors:
        sections.append(_build_units_section(ranking, unit_indices))
    if notes := dataset.notes + ranking.notes + model.notes:
        sections.append(Section("Data", [notes]))
    metadata = model.metadata
    introduction = f"{metadata.name}, trained on {metadata.failure_count:,} failures in {metadata.trained_on}."
    title = f"Remaining life: {dataset.name}"
    return Page(title, introduction, sections, _build_cards(ranking), metadata.simulated, ranking.verdict)


def _build_cards(ranking: FleetRiskRanking) -> list[Card]:
    table = ranking.in_service_table
    within = f"within {format_duration(ranking.horizon, ranking.fleet.time_unit)}"
    in_service_count = int(ranking.fleet.unit_counts[table.index].sum())
    due_count = int(ranking.compute_weighted_sum(table.act_within <= ranking.horizon))
    unreliable_count = int(ranking.compute_weighted_sum(table.unreliable))
    expected_count = ranking.compute_weighted_sum(table.failure_chance)
    cards = []
    due_tone = "bad" if due_count else ""
    if len(table):
        first = table.iloc[0]
        detail = f"{_format_probability(first.failure_chance)} probability of failure {within}"
        cards.append(Card("Most urgent unit", _format_unit_name(first), detail))
        if not due_count and not unreliable_count and ranking.verdict.name in (USE, LIFE_DISTRIBUTION):
            due_tone = "good"
    unreliable_tone = "warn" if unreliable_count else ""
    return [
        *cards,
        Card("Units to act on", f"{due_count:,} of {in_service_count:,}", within, due_tone),
        Card("Expected failures", f"{expected_count:,.1f}", f"{within}, without maintenance"),
        Card("Unreliable predictions", f"{unreliable_count:,}", "implausible or missing readings", unreliable_tone),
    ]


def _describe_ranking(ranking: FleetRiskRanking) -> str:
    table = ranking.in_service_table
    origin = "each unit's last reading" if ranking.as_of is None else str(ranking.options.as_of)
    text = f"Remaining life counts from {origin}. Inspect a unit marked unreliable: its prediction may be far off."
    if ranking.is_overdue.any() and ranking.as_of is None:
        text += (
            " For a unit whose reading is overdue, the probability of failure and the time to act count from the "
            "other units' last readings."
        )
    if "count" in table:
        text += " A row's life and probability apply to each of the identical units that it counts."
    if ranking.model.follow_up.gives_bounds_only:
        text += " Probabilities and failure counts are upper bounds, and a life has only a lower bound."
    elif table.upper.isna().any():
        text += " A life far beyond the observed ages is shown as unknown."
    if retired_count := ranking.fleet.unit_counts[ranking.fleet.is_retired].sum():
        text += f" Units that have failed or ended are not ranked: {retired_count:,}."
    if len(table) > MAX_TABLE_ROW_COUNT:
        text += f" These are the {MAX_TABLE_ROW_COUNT:,} most urgent; predictions.csv has all."
    return text


def _build_units_section(ranking: FleetRiskRanking, unit_indices: IntArray) -> Section:
    time_unit = ranking.fleet.time_unit
    quantity = "the remaining life, with its 95% prediction interval,"
    if ranking.model.follow_up.is_heavily_censored:
        quantity = f"the probability of failure within {format_duration(ranking.horizon, time_unit)},"
    text = (
        f"Each curve is {quantity} as predicted at each age. Below it are the sensors that shorten the predicted "
        f"life most, with the {time_unit} that the unit would gain had each stayed at its healthy level."
    )
    if len(unit_indices) < len(ranking.in_service_table):
        text += " For other units, run again with units=[NAME,...] or a larger curves=..."
    return Section("Units", [text, Fragment("units.html", list(_iter_unit_panels(ranking, unit_indices)))])


def _iter_unit_panels(ranking: FleetRiskRanking, unit_indices: IntArray) -> Iterator[dict[str, Any]]:
    model = ranking.model
    fleet = ranking.fleet.select_units(unit_indices)  # in the fleet's order, not that of `unit_indices`
    attributions = ranking.compute_sensor_attributions(unit_indices)
    row_indices = np.linspace(fleet.first_row, fleet.last_row, _CURVE_POINT_COUNT, axis=1).round().astype(np.int64)
    curves = model.predict(fleet, row_indices.ravel())[np.arange(row_indices.size).reshape(row_indices.shape)]
    for unit_index, index in zip(unit_indices, np.searchsorted(np.sort(unit_indices), unit_indices), strict=True):
        row = ranking.table.loc[unit_index]
        gains = attributions.loc[unit_index].nlargest(_MAX_ATTRIBUTION_COUNT)
        gains = gains[gains > _MIN_ATTRIBUTION_FRACTION * model.follow_up.time_scale]
        headline = f"{_format_life(row.rul, model)} {fleet.time_unit}"
        if model.follow_up.is_heavily_censored:
            headline = _format_probability(row.failure_chance)
        yield _build_curve_svg(fleet.age[row_indices[index]], curves[index], ranking) | {
            "name": _format_unit_name(row),
            "headline": headline,
            "warning": f"Unreliable. {row.warning}" if row.unreliable else row.warning,
            "attributions": [
                (sensor, _format_time(gain, model), 100 * gain / gains.max()) for sensor, gain in gains.items()
            ],
        }


def _build_curve_svg(age: np.ndarray, curve: Prediction, ranking: FleetRiskRanking) -> dict[str, str]:
    """Return SVG points and labels. For a page of many units, that is much faster than matplotlib."""
    model = ranking.model
    shows_probability = model.follow_up.is_heavily_censored
    center = curve.point if np.isfinite(curve.cap) else curve.quantiles[:, MEDIAN_INDEX]
    lower, upper = curve.compute_interval()
    if shows_probability:
        lower = upper = center = curve.compute_cdf(ranking.horizon)
    max_value = float(upper.max()) or 1.0
    x = _CURVE_WIDTH * (age - age[0]) / (np.ptp(age) or 1)

    def format_points(x_values: np.ndarray, values: np.ndarray) -> str:
        y_values = _CURVE_HEIGHT * (1 - values / max_value)
        return " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(x_values, y_values, strict=True))

    return {
        "line": format_points(x, center),
        "band": format_points(np.r_[x, x[::-1]], np.r_[lower, upper[::-1]]),
        "max_value": _format_probability(max_value) if shows_probability else _format_life(max_value, model),
        "first_age": _format_time(age[0], model),
        "last_age": _format_time(age[-1], model),
    }


def _format_unit_name(row: pd.Series) -> str:
    return f"{row.unit} {row.get('part', '')}".rstrip()


def _format_life(life: float, model: LifePredictor) -> str:
    text = _format_time(life, model)
    return f"{model.cap:g} or more" if model.cap and text == _format_time(model.cap, model) else text


def _format_time(time: float, model: LifePredictor) -> str:
    """Use the number of decimals that gives a typical lifetime three significant digits."""
    decimal_count = max(2 - int(np.floor(np.log10(model.follow_up.time_scale))), 0)
    return _UNKNOWN if np.isnan(time) else f"{time:,.{decimal_count}f}"


def _format_probability(probability: float) -> str:
    if np.isnan(probability):
        return _UNKNOWN
    if probability < _DISPLAY_RESOLUTION:
        return "<0.1%"
    if probability > 1 - _DISPLAY_RESOLUTION:
        return ">99.9%"
    return f"{probability:.1%}"
