"""`rul.fit` on simulated tables of bare lifetimes: its speed, and its accuracy where no standard family fits.

python -m benchmarks.bare_lifetimes
"""

import time
from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.reporting import Row, format_markdown_table

CumulativeHazard = Callable[[np.ndarray], np.ndarray]

COLUMNS = {"unit": "unit", "time": "age", "failed": "failed"}
CENSORING_AGE_RANGE = (20, 200)
HORIZON = 10
SEED_COUNT = 2
HAZARDS: dict[str, CumulativeHazard] = {
    "bathtub": lambda age: np.sqrt(age / 3000) + (age / 100) ** 5,
    "15% early failures": lambda age: -np.logaddexp(np.log(0.15) - (age / 15) ** 2, np.log(0.85) - (age / 120) ** 4),
    "10% defective": lambda age: -np.logaddexp(np.log(0.1) - (age / 30) ** 1.5, np.log(0.9) - age / 5000),
    "two populations": lambda age: np.log(2) - np.logaddexp(-((age / 40) ** 5), -((age / 120) ** 6)),
}


def simulate_table(hazard: CumulativeHazard, unit_count: int, seed: int) -> pd.DataFrame:
    """Return right-censored lifetimes with the cumulative `hazard`."""
    rng = np.random.default_rng(seed)
    ages = np.r_[0, np.geomspace(1e-6, 1e6, 5000)]
    lifetimes = np.interp(rng.exponential(size=unit_count), hazard(ages), ages)
    censoring_ages = rng.uniform(*CENSORING_AGE_RANGE, unit_count)
    end_ages = np.minimum(lifetimes, censoring_ages)
    return pd.DataFrame({"unit": range(unit_count), "age": end_ages, "failed": lifetimes <= censoring_ages})


def measure_speed() -> list[Row]:
    """CPU seconds of `rul.fit`, without imports."""
    import rul

    table = simulate_table(lambda age: (age / 100) ** 2, 10_000, 0)
    rul.fit(table[:100], **COLUMNS)
    rows: list[Row] = []
    for name, options in (("10,000 lifetimes", {"ignore": "n"}), ("a million in 10,000 counted rows", {"count": "n"})):
        start_time = time.process_time()
        rul.fit(table.assign(n=100), **COLUMNS, **options)
        rows.append({"table": name, "seconds": time.process_time() - start_time})
    return rows


def compute_divergence(hazard: CumulativeHazard, table: pd.DataFrame, model: str) -> float:
    """Return the Kullback-Leibler divergence of the probability of failure within `HORIZON`, over the ages at risk."""
    import rul

    ages = np.arange(1.0, 140, 2)
    predictions = rul.fit(table, model=model, test=0, **COLUMNS).predict(
        pd.DataFrame({"unit": range(len(ages)), "age": ages}), horizon=HORIZON
    )
    predicted = predictions.sort_values("time").failure_chance.to_numpy().clip(1e-6, 1 - 1e-6)
    truth = -np.expm1(hazard(ages) - hazard(ages + HORIZON))
    divergence = truth * np.log(truth / predicted) + (1 - truth) * np.log((1 - truth) / (1 - predicted))
    at_risk = np.exp(-hazard(ages)) * np.interp(ages, CENSORING_AGE_RANGE, [1, 0])
    return float(np.average(divergence, weights=at_risk))


def measure_accuracy() -> list[Row]:
    """1,000 times the Kullback-Leibler divergence from the true probability of failure, for 1,000 units."""
    rows: list[Row] = []
    for name, hazard in HAZARDS.items():
        tables = [simulate_table(hazard, 1000, seed) for seed in range(SEED_COUNT)]
        scores = {
            model: 1000 * float(np.mean([compute_divergence(hazard, table, model) for table in tables]))
            for model in ("auto", "weibull", "trees")
        }
        rows.append({"hazard": name, **scores})
    return rows


if __name__ == "__main__":
    for measure in (measure_speed, measure_accuracy):
        print(f"{measure.__doc__}\n\n{format_markdown_table(measure())}\n", flush=True)
