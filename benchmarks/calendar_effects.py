"""Coverage of the 95% interval of a fleet's failure count, on simulated fleets whose failure rate varies by date.

python -m benchmarks.calendar_effects series [SEEDS]
python -m benchmarks.calendar_effects fleets [SEEDS] [MODEL]

`series` tests the count model alone, on daily counts. `fleets` trains a model on each fleet and reads its spares.
"""

import sys
from itertools import product

import numpy as np
import pandas as pd

import rul
from benchmarks.count_series import SIMULATORS
from benchmarks.reporting import format_markdown_table
from rul.core.array_types import FloatArray
from rul.core.counts.effect import MIN_FAILURE_COUNT, CalendarEffect
from rul.core.counts.history import CountHistory
from rul.core.counts.simulation import compute_count_interval
from rul.sources.simulated_field import START_DATE

HORIZON_DAYS = 7
PERIOD_COUNT = 4
SERIES_HISTORY_DAYS = (21, 60, 180, 365)
SERIES_DAILY_COUNTS = (0.5, 3, 30)
FLEET_DESIGNS = ((56, True), (35, False), (56, False), (35, True))  # days of history; whether the ages are known
UNIT_COUNT = 700
FAILED_FRACTION = 0.15  # during the history
COLUMNS = {"unit": "unit", "time": "date", "failed": "failed"}


def score_periods(spares: pd.DataFrame, reference: pd.DataFrame, observed: FloatArray) -> dict[str, float]:
    """Score the rows of `spares`, and those of a `reference` without calendar effects, against `observed`."""
    return {
        "coverage": ((spares.lower <= observed) & (observed <= spares.upper)).mean(),
        "reference coverage": ((reference.lower <= observed) & (observed <= reference.upper)).mean(),
        "relative width": (spares.upper - spares.lower).sum() / (reference.upper - reference.lower).sum(),
        "expected / observed": spares.expected.sum(),
        "observed": observed.sum(),
    }


def run_series_trial(name: str, day_count: int, daily_count: float, rng: np.random.Generator) -> dict[str, float]:
    """Predict a count series from its first `day_count` days. The reference is Poisson with an estimated rate."""
    counts = rng.poisson(daily_count * SIMULATORS[name](day_count + PERIOD_COUNT * HORIZON_DAYS, rng)).astype(float)
    known, future = np.split(counts, [day_count])
    if known.sum() < MIN_FAILURE_COUNT:
        return {}
    effect = CalendarEffect(CountHistory.from_counts(0, 1, known, np.full(day_count, known.mean())), HORIZON_DAYS)
    daily_factors = effect.compute_mean_factor(np.arange(len(future)) + 0.5)
    expected = known.mean() * daily_factors.reshape(PERIOD_COUNT, -1).sum(1)
    samples = rng.poisson(expected * effect.sample_relative_factors(HORIZON_DAYS, PERIOD_COUNT, rng))
    reference_samples = rng.poisson(HORIZON_DAYS * rng.gamma(known.sum(), 1 / day_count, samples.shape))
    spares, reference = (
        pd.DataFrame(map(compute_count_interval, values.T), columns=["lower", "upper"])
        for values in (samples, reference_samples)
    )
    return score_periods(spares.assign(expected=expected), reference, future.reshape(PERIOD_COUNT, -1).sum(1))


def simulate_fleet(daily_hazard: FloatArray, has_known_ages: bool, rng: np.random.Generator) -> pd.DataFrame:
    """Return daily rows of units that share `daily_hazard`. An error count rises before 60% of the failures."""
    day_count = len(daily_hazard)
    lives = np.searchsorted(daily_hazard.cumsum(), rng.exponential(size=UNIT_COUNT)) + 1
    unit, day = np.nonzero(np.arange(day_count + 1) <= lives[:, None])
    lead_days = np.where((rng.random(UNIT_COUNT) < 0.6) & (lives <= day_count), rng.gamma(3, 7 / 3, UNIT_COUNT), -1)
    errors = rng.poisson(np.where(lives[unit] - day <= lead_days[unit], 1.5, 0.002))
    table = pd.DataFrame({"unit": unit, "date": START_DATE + pd.to_timedelta(day, "D"), "failed": day == lives[unit]})
    table["errors"] = pd.Series(errors).groupby(unit).cumsum()
    if has_known_ages:
        table["installed"] = START_DATE - pd.to_timedelta(rng.integers(0, 1000, UNIT_COUNT)[unit], "D")
    return table


def run_fleet_trial(
    name: str, day_count: int, has_known_ages: bool, model: str, rng: np.random.Generator
) -> dict[str, float]:
    """Train on the first `day_count` days of a fleet. The reference is the same model without its count history."""
    factors = SIMULATORS[name](day_count + (PERIOD_COUNT + 2) * HORIZON_DAYS, rng)  # later failures have precursors too
    table = simulate_fleet(FAILED_FRACTION / day_count * factors, has_known_ages, rng)
    days_ahead = (table.date - START_DATE).dt.days - day_count
    known = table[days_ahead <= 0]
    installed = "installed" if has_known_ages else None
    predictor = rul.fit(known, model=model, horizon=HORIZON_DAYS, installed=installed, **COLUMNS)
    spares = predictor.spares(known, periods=PERIOD_COUNT)
    predictor.model.metadata.count_history = None
    observed, _ = np.histogram(days_ahead[table.failed], HORIZON_DAYS * np.arange(PERIOD_COUNT + 1) + 0.5)
    scores = score_periods(spares, predictor.spares(known, periods=PERIOD_COUNT), observed)
    return scores | {"rejected": predictor.verdict.name == "do_not_use"}


def summarize_trials(trials: pd.DataFrame, key: str) -> str:
    """Return a table of the mean scores of `trials` for each value of the column `key`."""
    means = trials.drop(columns={"rate", "days"} - {key}).groupby(key, sort=False).mean()
    means["expected / observed"] /= means.pop("observed")
    return format_markdown_table(means.round(3).reset_index().to_dict("records"))


def main(part: str, seed_count: int = 1, model: str = "auto") -> None:
    rows = []
    if part == "series":
        cases = product(range(seed_count), SIMULATORS, SERIES_HISTORY_DAYS, SERIES_DAILY_COUNTS)
        for index, (_, name, day_count, daily_count) in enumerate(cases):
            scores = run_series_trial(name, day_count, daily_count, np.random.default_rng(index))
            rows.append({"rate": name, "days": day_count} | scores)
    else:
        for index, (seed, name) in enumerate(product(range(seed_count), SIMULATORS)):
            day_count, has_known_ages = FLEET_DESIGNS[(seed + index % len(SIMULATORS)) % len(FLEET_DESIGNS)]
            scores = run_fleet_trial(name, day_count, has_known_ages, model, np.random.default_rng(index))
            rows.append({"rate": name, "days": day_count} | scores)
    trials = pd.DataFrame(rows).dropna()
    print(summarize_trials(trials, "rate"), summarize_trials(trials[trials.rate != "stationary"], "days"), sep="\n\n")


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:3]), *sys.argv[3:])
