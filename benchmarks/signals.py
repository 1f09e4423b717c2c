"""Forecast accuracy a tenth of a life ahead, by three-fold cross-validation over units.

python -m benchmarks.signals MODEL[,MODEL] FILE:SIGNAL:LIMIT ...

Each file is a Parquet table with the columns `unit` and `time`. The horizon is at least one reading.
"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import rul

FOLD_COUNT = 3


def iter_fold_scores(model: str, path: str, signal: str, limit: str) -> Iterator[dict[str, float]]:
    """Yield the scores of `model` and of the baselines in each fold of the table at `path`."""
    table = pd.read_parquet(path, columns=["unit", "time", signal])
    units = np.random.default_rng(0).permutation(sorted(table.unit.unique()))
    options = {"unit": "unit", "time": "time", "signal": signal, "limit": float(limit)}
    times = table.groupby("unit").time
    horizon = max(times.max().median() / 10, times.diff().median())
    for fold in range(FOLD_COUNT):
        is_test = table.unit.isin(units[fold::FOLD_COUNT])
        start_time = time.perf_counter()
        fitted = rul.fit(table[~is_test], model=model, horizon=horizon, test=0, **options)
        seconds = time.perf_counter() - start_time
        metrics = fitted.evaluate(table[is_test]).metrics
        yield {
            **{name: metrics[name]["at_horizon"]["crps"] for name in ("persistence", "drift")},
            "crps": metrics["at_horizon"]["crps"],
            "coverage": metrics["at_horizon"]["coverage"],
            "coverage, all steps": metrics["horizon"]["coverage"],
            **{name: metrics["limit"][name] for name in ("came", "foretold")},
            "seconds": seconds,
        }


def main(models: str, *specifications: str) -> None:
    rows = {}
    for path, signal, limit in (specification.rsplit(":", 2) for specification in specifications):
        for model in models.split(","):
            mean = pd.DataFrame(iter_fold_scores(model, path, signal, limit)).mean()
            rows[Path(path).stem, model] = {"ratio": mean.crps / min(mean.persistence, mean.drift), **mean}
    print(pd.DataFrame(rows).T.to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main(*sys.argv[1:])
