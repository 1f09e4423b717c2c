"""Coverage and flags for fleets that degrade faster or slower than the training fleet.

python -m benchmarks.degradation_rates simulated [MODEL,...]
python -m benchmarks.degradation_rates FILE:SIGNAL:LIMIT ...

A FILE is a Parquet table of complete lives, with the columns `unit` and `time`. Each third of its units is tested.
"""

import contextlib
import io
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import rul
from benchmarks.reporting import Row, format_markdown_table

RATES = {"1/3": 1 / 3, "1/2": 1 / 2, "2/3": 2 / 3, "1": 1, "1.5": 1.5, "2": 2, "2.5": 2.5, "3": 3}
DEGRADATION_CURVES = {  # of the fraction of the life
    "linear": lambda fraction: fraction,
    "exponential": lambda fraction: np.expm1(3.75 * fraction) / np.expm1(3.75),
    "late onset": lambda fraction: ((fraction - 0.6) / 0.4).clip(0) ** 1.5,
}
LOG_LIFE_STDS = (0.1, 0.2, 0.4)
FLEET_SHAPES = ((8, 1), (30, 3))  # training units, sensors
MEDIAN_LIFE = 100
NOISE_STD = 0.05  # of the wear at failure
INPUT_UNIT_COUNT = 60
OBSERVED_FRACTION_RANGE = (0.1, 0.97)  # of a life in the input
INPUT_COUNT = 2  # for each fold and rate of a real fleet, with other cuts


def simulate_lives(
    rng: np.random.Generator, unit_count: int, curve: str, log_life_std: float, sensor_count: int, rate: float = 1
) -> pd.DataFrame:
    """Return a row a day for each unit until it fails, when `sensor0` reaches 11."""
    lives = np.ceil(MEDIAN_LIFE / rate * rng.lognormal(0, log_life_std, unit_count)).astype(int).clip(min=4)
    table = pd.DataFrame({"unit": np.arange(unit_count).repeat(lives)})
    table["time"] = table.groupby("unit").cumcount() + 1
    wear = DEGRADATION_CURVES[curve](table.time.to_numpy() / lives[table.unit])
    for sensor in range(sensor_count):
        offsets = rng.normal(size=unit_count)[table.unit] * (1 - wear)
        table[f"sensor{sensor}"] = 10 + wear + NOISE_STD * (offsets + rng.normal(size=len(table)))
    return table


def scale_times(table: pd.DataFrame, rate: float) -> pd.DataFrame:
    return table.assign(time=table.time / rate)


def skip_rows(table: pd.DataFrame, rate: float) -> pd.DataFrame:
    """Keep one row in `rate` and the failure, and divide the times by `rate`. Below 1, that keeps all rows."""
    is_kept = (table.groupby("unit").cumcount() % rate < 1) | ~table.unit.duplicated(keep="last")
    return scale_times(table[is_kept], rate)


def fit_quietly(table: pd.DataFrame, **options: Any) -> rul.Predictor:
    with contextlib.redirect_stdout(io.StringIO()):
        return rul.fit(table, unit="unit", time="time", failed=True, test=0, **options)


def score_input(predictor: rul.Predictor, lives: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Cut each of the complete `lives` at a random age, and return whether its prediction is covered and flagged."""
    end_times = lives.groupby("unit").time.max()
    cut_times = end_times * rng.uniform(*OBSERVED_FRACTION_RANGE, len(end_times))
    records = lives[(lives.time <= lives.unit.map(cut_times)) | (lives.groupby("unit").cumcount() == 0)]
    ranking = predictor.predict(records)
    true_life = ranking.unit.map(end_times.rename(str)) - ranking.time
    is_covered = true_life.between(ranking.lower, ranking.upper.fillna(np.inf))
    return pd.DataFrame({"covered": is_covered, "flagged": ranking.unreliable == 1})


def score_rates(
    predictor: rul.Predictor, build_lives: Callable[[float], pd.DataFrame], rng: np.random.Generator
) -> pd.DataFrame:
    scores = (score_input(predictor, build_lives(rate), rng).assign(rate=label) for label, rate in RATES.items())
    return pd.concat(scores)


def iter_simulated_scores(models: list[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    """`threshold` is `auto` with a limit, and is tried on every fleet. Other models get each curve once."""
    for model in models:
        cases = list(product(DEGRADATION_CURVES, LOG_LIFE_STDS, FLEET_SHAPES))
        options = {"signal": "sensor0", "limit": 11} if model == "threshold" else {"model": model}
        for seed in range(len(cases)) if model == "threshold" else (5, 9, 12):
            curve, log_life_std, (unit_count, sensor_count) = cases[seed]
            rng = np.random.default_rng(seed)
            predictor = fit_quietly(simulate_lives(rng, unit_count, curve, log_life_std, sensor_count), **options)
            build_lives = partial(simulate_lives, rng, INPUT_UNIT_COUNT, curve, log_life_std, sensor_count)
            yield (
                f"{model}: {curve}, spread {log_life_std}, {unit_count} units",
                score_rates(predictor, build_lives, rng),
            )


def iter_real_scores(specifications: list[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    for specification in specifications:
        path, signal, limit = specification.rsplit(":", 2)
        table = pd.read_parquet(path).astype({"unit": str, "time": float}).sort_values(["unit", "time"])
        rng = np.random.default_rng(0)
        names = rng.permutation(table.unit.unique())
        scores: dict[str, list[pd.DataFrame]] = {"scale_times": [], "skip_rows": []}
        for fold in range(3):
            is_tested = table.unit.isin(names[fold::3])
            predictor = fit_quietly(table[~is_tested], signal=signal, limit=float(limit))
            for change_rate, _ in product((scale_times, skip_rows), range(INPUT_COUNT)):
                scores[change_rate.__name__].append(score_rates(predictor, partial(change_rate, table[is_tested]), rng))
        yield from ((f"{Path(path).stem}: {name}", pd.concat(parts)) for name, parts in scores.items())


def summarize_scores(name: str, scores: pd.DataFrame) -> Row:
    """Each rate's cell has the percentage covered or flagged, and then that covered."""
    means = scores.assign(either=scores.covered | scores.flagged).groupby("rate").mean() * 100
    cells = {label: f"{means.either[label]:.0f} / {means.covered[label]:.0f}" for label in RATES}
    return {"fleet": name, **cells, "flagged at 1": f"{means.flagged['1']:.1f}%"}


def main(arguments: list[str]) -> None:
    if arguments[0] == "simulated":
        results = dict(iter_simulated_scores(arguments[1].split(",") if arguments[1:] else ["threshold"]))
    else:
        results = dict(iter_real_scores(arguments))
    results["all"] = pd.concat(results.values())
    print(format_markdown_table([summarize_scores(name, scores) for name, scores in results.items()]))


if __name__ == "__main__":
    main(sys.argv[1:] or ["simulated"])
