"""The mean predicted probability of failure against the truth, on simulated fleets with known Weibull lives.

python -m benchmarks.known_laws [FAILURES] [SEEDS] [MODEL]
"""

import sys
from itertools import product

import numpy as np
import pandas as pd

import rul
from benchmarks.reporting import format_markdown_table
from rul.sources.simulated_field import field_table

FOLLOW_UP_DAYS = 30
RELATIVE_HORIZONS = (0.25, 1, 2, 5)  # multiples of the follow-up
INFERENCE_UNIT_COUNT = 3000
DEFAULT_ARGUMENTS = ("30", "1", "auto")


def run_trial(
    model: str, failure_count: int, shape: float, failed_fraction: float, precursor_fraction: float, seed: int
) -> dict[str, object]:
    """Train on a fleet with about `failure_count` failures, and return predicted over true probability by horizon."""
    history, _ = field_table(
        round(failure_count / failed_fraction), shape, failed_fraction, FOLLOW_UP_DAYS, precursor_fraction, seed
    )
    predictor = rul.fit(history, model=model, unit="unit", time="date", failed="failed", test=0)
    inference_table, lives = field_table(
        INFERENCE_UNIT_COUNT, shape, failed_fraction, FOLLOW_UP_DAYS, precursor_fraction, seed + 1
    )
    horizons = [multiple * FOLLOW_UP_DAYS for multiple in RELATIVE_HORIZONS]
    ranking = predictor.predict(inference_table[inference_table.unit.map(lives) > FOLLOW_UP_DAYS], horizon=horizons)
    ratios = {}
    for multiple, horizon in zip(RELATIVE_HORIZONS, horizons, strict=True):
        true_probability = 1 - (1 - failed_fraction) ** ((1 + multiple) ** shape - 1)
        ratios[f"{multiple:g}"] = ranking[f"failure_chance_{horizon:g}"].mean() / true_probability
    return {
        "shape": shape,
        "failed fraction": failed_fraction,
        "precursor": bool(precursor_fraction),
        "verdict": predictor.verdict.name,
    } | ratios


def main(failure_count: int, seed_count: int, model: str) -> None:
    cases = enumerate(product((0.7, 1, 2, 3), (0.01, 0.05, 0.2), (0, 0.6), range(seed_count)))
    trials = pd.DataFrame([run_trial(model, failure_count, *case[:3], 2 * seed) for seed, case in cases])
    rows = [
        {"horizon / follow-up": name, "median": ratios.median(), "min": ratios.min(), "max": ratios.max()}
        | {"within 1.5": f"{(abs(np.log(ratios)) <= np.log(1.5)).sum()} of {len(ratios)}"}
        for name, ratios in trials[[f"{multiple:g}" for multiple in RELATIVE_HORIZONS]].items()
    ]
    print(
        trials.round(2).to_string(),
        format_markdown_table(rows),
        pd.crosstab(trials.precursor, trials.verdict),
        sep="\n\n",
    )


if __name__ == "__main__":
    arguments = [*sys.argv[1:], *DEFAULT_ARGUMENTS[len(sys.argv) - 1 :]]
    main(int(arguments[0]), int(arguments[1]), arguments[2])
