"""Predicted against true probabilities of failure, for models trained on simulated tables of each design.

python -m benchmarks.censored_designs [MODEL] [DESIGN:EFFECT[:UNITS[:SEED]] ...]
"""

import sys
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd

import rul
from benchmarks.reporting import Row, format_markdown_table
from rul.core.array_types import FloatArray

DESIGNS = ("exact", "entry", "once", "uneven", "counts+monthly", "counts+entry+yearly")
EFFECTS = ("useless", "strong", "interacting", "crossing")
SENSOR_DESIGNS = ("yearly", "uneven")
SCALE = 60.0  # months
SERVICE_AGES = (12.0, 24.0, 36.0, 48.0)
HORIZONS = (3, 12)
_INSPECTION_COUNT = 84
_LOG_SCALE_EFFECT = 0.8  # between the two groups: a hazard ratio of 5
_WEAR_BASE_HAZARD = 2e-4  # per month, of a new unit
_WEAR_LOG_HAZARD = 6.0  # per unit of wear


@dataclass(frozen=True)
class Machines:
    """Simulated machines with two binary attributes and a wear rate, of which `effect` says which matter."""

    effect: str
    attributes: pd.DataFrame
    wear_rate: FloatArray  # (machines,) per month

    @classmethod
    def sample(cls, effect: str, count: int, rng: np.random.Generator) -> Self:
        attributes = pd.DataFrame(rng.choice(["a", "b"], (count, 2)), columns=["make", "site"])
        return cls(effect, attributes, rng.lognormal(0, 0.35, count) / SCALE)

    def compute_cumulative_hazard(self, ages: FloatArray) -> FloatArray:
        """Return the true cumulative hazard of each machine at its entry of `ages`."""
        if self.effect == "sensor":
            slope = _WEAR_LOG_HAZARD * self.wear_rate
            return _WEAR_BASE_HAZARD / slope * np.expm1((slope * ages).clip(max=100))
        is_make_a, is_site_a = (self.attributes == "a").to_numpy().T
        group = {"strong": is_make_a, "interacting": is_make_a != is_site_a}.get(self.effect, 0.5)
        shape = np.where(is_make_a, 4.0, 1.1) if self.effect == "crossing" else 2.0
        return (ages / SCALE / np.exp(_LOG_SCALE_EFFECT * (group - 0.5))) ** shape

    def sample_lifetimes(self, rng: np.random.Generator) -> FloatArray:
        """Invert the cumulative hazard at exponential draws, by bisection."""
        target = rng.exponential(size=len(self.wear_rate))
        ages = np.zeros(len(target))
        for step in 20 * SCALE / 2 ** np.arange(30):
            ages += step * (self.compute_cumulative_hazard(ages + step) < target)
        return ages

    def build_histories(self, ages: FloatArray, rng: np.random.Generator) -> pd.DataFrame:
        """Return a row for each finite entry of `ages` (machines, inspections)."""
        units = np.nonzero(np.isfinite(ages))[0]
        months = ages[np.isfinite(ages)]
        wear = self.wear_rate[units] * months + rng.normal(0, 0.01, len(units))
        return pd.DataFrame({"unit": units, "months": months, "wear": wear})


def simulate_table(
    design: str, effect: str, unit_count: int, rng: np.random.Generator
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return a training table, and the options of `rul.fit` that describe it. `design` joins its parts with "+"."""
    machines = Machines.sample(effect, unit_count, rng)
    lifetimes = machines.sample_lifetimes(rng)
    entry = 12.0 * rng.integers(0, 5, unit_count) * ("entry" in design)
    follow_up = 12.0 * rng.integers(2, 4 if "entry" in design else 8, unit_count)
    steps = np.full((unit_count, _INSPECTION_COUNT), 12.0 if "yearly" in design else 1.0)
    if "uneven" in design:
        steps = rng.integers(4, 21, steps.shape).astype(float)
    if "once" in design:
        steps[:] = follow_up[:, None] - rng.integers(0, 12, (unit_count, 1))
        steps[:, 1:] = np.inf
    inspections = entry[:, None] + np.c_[np.zeros(unit_count), steps.cumsum(1)]
    inspections[inspections > (entry + follow_up)[:, None]] = np.nan
    failed = lifetimes <= np.nanmax(inspections, 1)
    inspections[:, 1:][inspections[:, :-1] >= lifetimes[:, None]] = np.nan
    end = np.nanmax(inspections, 1)
    options: dict[str, Any] = {"unit": "unit", "time": "months", "failed": "failed"}
    if effect == "sensor":
        table = machines.build_histories(inspections, rng)
        table["failed"] = table.months >= lifetimes[table.unit]
        table["wear"] += 0.3 * table.failed  # a reading after the failure, which would leak it
        return table, options | {"interval_censored": True, "keep": ["wear"]}

    table = machines.attributes.assign(months=end, failed=failed)
    if {"once", "yearly", "uneven", "monthly"} & set(design.split("+")):
        table["start"] = np.where(inspections < lifetimes[:, None], inspections, 0).max(1)
        options["interval_start"] = "start"
    else:
        table["months"] = np.where(failed, lifetimes, end).round(3)
    if "entry" in design:
        table["entry"] = entry
        options["entry"] = "entry"
    table = table[lifetimes > entry]
    if "counts" in design:
        table = table.value_counts().reset_index(name="quantity")
        options["count"] = "quantity"
    return table.assign(unit=np.arange(len(table))), options


def measure_errors(predictor: Any, effect: str, rng: np.random.Generator) -> Row:
    """Return how far the predictions for units in service are from the truth, which also gives the coverage."""
    machines = Machines.sample(effect, 400, rng)
    ages = rng.choice(SERVICE_AGES, 400)
    table = machines.attributes.assign(unit=np.arange(len(ages)), months=ages)
    if effect == "sensor":
        inspections = np.r_[0, SERVICE_AGES]
        table = machines.build_histories(np.where(inspections <= ages[:, None], inspections, np.nan), rng)
    ranking = predictor.predict(table, horizon=HORIZONS)
    ranking = ranking.set_index(ranking.unit.astype(int)).sort_index()
    hazard = machines.compute_cumulative_hazard(ages)
    weights = np.exp(-hazard)  # the probability that such a unit is in service

    def compute_true_probability(lead_time: Any) -> FloatArray:
        return -np.expm1(hazard - machines.compute_cumulative_hazard(ages + lead_time))

    row: Row = {}
    for horizon in HORIZONS:
        predicted = ranking[f"failure_chance_{horizon}"].to_numpy()
        true = compute_true_probability(horizon)
        row[f"predicted / true, {horizon} months"] = weights @ predicted / (weights @ true)
        row[f"relative error, {horizon} months"] = weights @ np.abs(predicted - true) / (weights @ true)
    lower, upper = ranking[["lower", "upper"]].fillna(100 * SCALE).to_numpy().T
    coverage = compute_true_probability(upper) - compute_true_probability(lower)
    return row | {"coverage": float(np.average(coverage, weights=weights))}


def run_trial(model: str, design: str, effect: str, unit_count: int = 2000, seed: int = 0) -> Row:
    """Train `model` on one simulated table, and return its row of the results."""
    rng = np.random.default_rng(seed)
    table, options = simulate_table(design, effect, unit_count, rng)
    predictor = rul.fit(table, model=model, **options)
    return {"design": design, "effect": effect, "verdict": predictor.verdict.name} | measure_errors(
        predictor, effect, rng
    )


def main(model: str = "auto", *specifications: str) -> None:
    cases = [*product(DESIGNS, EFFECTS), *product(SENSOR_DESIGNS, ["sensor"])]
    rows = []
    for specification in specifications or map(":".join, cases):
        design, effect, *numbers = specification.split(":")
        rows.append(run_trial(model, design, effect, *map(int, numbers)))
    print(format_markdown_table(rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
