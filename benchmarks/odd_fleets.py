"""Accuracy and coverage on simulated fleets that differ from the turbofans, through the Python API.

python -m benchmarks.odd_fleets [SEEDS] [MODEL ...]
"""

import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import rul


@dataclass(frozen=True)
class PressSimulator:
    """Presses whose damage is a gamma process with a failure threshold. The sensors have autocorrelated noise."""

    unit_count: int = 30
    life_row_count: int = 1000  # in a typical life, a tenth of a second apart
    recorded_fraction: float = 1.0  # fraction of rows that were recorded
    missing_fraction: float = 0.0  # fraction of empty cells
    censored_fraction: float = 0.0  # fraction of training units whose history stops before failure
    late_entry_fraction: float = 0.0  # fraction of test units whose history begins in mid-life

    def simulate_history(self, name: str, rng: np.random.Generator) -> pd.DataFrame:
        rate = rng.lognormal(0, 0.35) / self.life_row_count
        damage = rng.gamma(40 * rate, 1 / 40, 8 * self.life_row_count).cumsum()
        damage = damage[: max(int(np.searchsorted(damage, rng.normal(1, 0.05))), 3)]
        row_count = len(damage)
        drift = lfilter([0.44], [1, -0.9], rng.normal(size=row_count))
        frame = pd.DataFrame(
            {
                "force": 500 * (1 - 0.3 * damage) + 15 * drift + rng.normal(0, 10),
                "noise": np.exp(damage**2 + rng.normal(0, 0.25, row_count)),
                "oil": 40 + 5 * np.sin(np.arange(row_count) / 37 + rng.uniform(0, 7)) + rng.normal(size=row_count),
            }
        )
        frame = frame.mask(rng.random(frame.shape) < self.missing_fraction)
        frame = frame.assign(press=name, seconds=np.arange(1, row_count + 1) / 10, failed=True)
        return frame[(rng.random(row_count) < self.recorded_fraction) | (np.arange(row_count) == row_count - 1)]

    def simulate_training_table(self, rng: np.random.Generator) -> pd.DataFrame:
        histories = [self.simulate_history(f"P{index}", rng) for index in range(self.unit_count)]
        for index in range(round(self.censored_fraction * self.unit_count)):
            censoring_time = rng.uniform(0.02, 0.12) * self.life_row_count  # independent of the unit's life
            if histories[index].seconds.iloc[0] <= censoring_time < histories[index].seconds.iloc[-1]:
                histories[index] = histories[index][histories[index].seconds <= censoring_time].assign(failed=False)
        return pd.concat(histories)

    def simulate_test_table(self, rng: np.random.Generator) -> pd.DataFrame:
        histories = [
            self.simulate_history(f"T{index}", rng) for index in range(min(100, 600_000 // self.life_row_count))
        ]
        return pd.concat(unit.iloc[len(unit) // 2 * (rng.random() < self.late_entry_fraction) :] for unit in histories)


FLEETS = {
    "30 units, 1,000 rows per life": PressSimulator(),
    "20 rows per life": PressSimulator(life_row_count=20),
    "20,000 rows per life": PressSimulator(life_row_count=20_000),
    "12 failures": PressSimulator(unit_count=12),
    "irregular, 20% of cells empty": PressSimulator(recorded_fraction=0.2, missing_fraction=0.2),
    "60 units, most censored": PressSimulator(unit_count=60, censored_fraction=0.9),
    "histories begin in mid-life": PressSimulator(late_entry_fraction=1.0),
}


def run_trial(model: str, simulator: PressSimulator, seed: int) -> dict[str, float]:
    """Train `model` on simulated presses, and return its errors relative to the age-only baseline and its coverage."""
    rng = np.random.default_rng(seed)
    predictor = rul.fit(
        simulator.simulate_training_table(rng), model=model, unit="press", time="seconds", failed="failed", seed=seed
    )
    metrics = predictor.evaluate(simulator.simulate_test_table(rng)).metrics
    return {
        "RMSE / age only": metrics["all"]["rmse"] / metrics["age_only"]["all"]["rmse"],
        "CRPS / age only": metrics["all"]["crps"] / metrics["age_only"]["all"]["crps"],
        "coverage": metrics["all"]["coverage"],
        "coverage near failure": metrics["bands"]["short"]["coverage"],
    }


def main(seed_count: int, models: list[str]) -> None:
    for model in models:
        for name, simulator in FLEETS.items():
            trials = pd.DataFrame([run_trial(model, simulator, seed) for seed in range(seed_count)])
            means = " | ".join(f"{column} {value:.2f}" for column, value in trials.mean().items())
            print(f"{model} | {name} | {means} | minimum coverage {trials.coverage.min():.2f}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3, sys.argv[2:] or ["history_rnn"])
