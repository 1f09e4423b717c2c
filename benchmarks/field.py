"""`auto` and `weibull` against lifelines and scikit-survival, on field data. Prints Markdown tables.

python -m benchmarks.field lifetimes FANS.csv TITAN.csv
python -m benchmarks.field drives DRIVES.parquet
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import process
from benchmarks.reporting import Row, format_markdown_table

TITAN_COVARIATES = [
    "batch",
    "cage",
    "col",
    "node",
    "row",
    "slot",
]  # the covariates of a GPU that were known at installation
HORIZON_HOURS = 2160  # a quarter of a year


def compare_lifetime_models(fans_path: str, titan_path: str) -> list[Row]:
    """Compare Weibull parameters on the fans, and concordance and Brier score on the GPUs of Titan."""
    from lifelines import CoxPHFitter, WeibullFitter
    from lifelines.utils import concordance_index
    from sksurv.metrics import brier_score
    from sksurv.util import Surv

    import rul
    from rul.evaluation.metrics.landmarks import LandmarkSet
    from rul.evaluation.metrics.ranking import compute_concordance, compute_ranking_scores
    from rul.sources.table import Table

    def build_row(metric: str, rul_value: float, peer_value: float) -> Row:
        return {"metric": metric, "rul": f"{rul_value:.5g}", "peer": f"{peer_value:.5g}"}

    table = pd.read_csv(fans_path)
    fitted = rul.fit(table, model="weibull", unit="fan", time="hours", failed="failed")
    weibull = fitted.distributions.iloc[0]
    peer = WeibullFitter().fit(table.hours, table.failed)
    rows = [
        build_row("fans: shape", weibull["shape"], peer.rho_),
        build_row("fans: scale", weibull.scale, peer.lambda_),
    ]

    table = pd.read_csv(titan_path, dtype={"SN": str}).sample(frac=1, random_state=0)[
        ["SN", "days", "dead", *TITAN_COVARIATES]
    ]
    options = {"unit": "SN", "time": "days", "failed": "dead"}
    training_count = len(table) * 2 // 3
    encoded = pd.get_dummies(table.drop(columns="SN"), columns=TITAN_COVARIATES, drop_first=True)
    train = table[:training_count]
    test = table[training_count:]
    risk = (
        CoxPHFitter()
        .fit(encoded[:training_count], "days", "dead")
        .predict_partial_hazard(encoded[training_count:])
        .to_numpy()
    )
    cox_concordance = concordance_index(test.days, -risk, test.dead)
    for model in ("weibull", "auto"):
        fitted = rul.fit(train, model=model, test=0, **options)
        rows.append(
            build_row(
                f"Titan: concordance, {model} and Cox",
                fitted.evaluate(test).metrics["ranking"]["concordance"],
                cox_concordance,
            )
        )
    rows.append(
        build_row(
            "the concordance of Cox's risks",
            compute_concordance(test.days.to_numpy(), test.dead.to_numpy(), risk),
            cox_concordance,
        )
    )
    fleet = Table.read(test, options).fleet
    prediction = fitted.model.predict(fleet, fleet.first_row)
    outcome = Surv.from_arrays(fleet.failed, fleet.end_age)
    brier = compute_ranking_scores(LandmarkSet(fleet, fleet.first_row), prediction, 1500, 0.01, 2000)["brier"]
    return [
        *rows,
        build_row(
            "a Brier score at 1,500 days",
            brier,
            brier_score(outcome, outcome, 1 - prediction.compute_cdf(1500), 1500)[1][0],
        ),
    ]


def _sample_landmarks(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Return each unit's latest row at random times, one per horizon in service on average, with its outcome."""
    units = table.groupby("unit").agg(start=("time", "min"), end=("time", "max"), has_failure=("failed", "max"))
    units = units.loc[units.index.repeat(rng.poisson((units.end - units.start) / HORIZON_HOURS))].reset_index()
    units["time"] = rng.uniform(units.start, units.end)
    landmarks = pd.merge_asof(
        units.sort_values("time"), table.drop(columns="failed").sort_values("time"), "time", by="unit"
    )
    return landmarks.assign(remaining_time=landmarks.end - landmarks.time)


def compare_drive_rankings(path: str) -> list[Row]:
    """Compare with a survival forest on the latest readings and their changes since the first, at random landmarks."""
    from sklearn.metrics import average_precision_score
    from sksurv.ensemble import RandomSurvivalForest
    from sksurv.util import Surv

    table = pd.read_parquet(path).astype({"unit": str, "time": float})
    options = "data=table", "data.unit=unit", "data.time=time", "data.failed=failed"
    pd.concat(table.assign(unit=table.unit + f"/{copy}") for copy in range(10)).to_parquet("tenfold.parquet")
    rows = [
        process.run_rul("train", *options, f"data.path={file}", f"output={run}").to_row(f"`rul train`, {run}")
        for run, file in (("drives", path), ("tenfold", "tenfold.parquet"))
    ]

    import rul
    from rul.models import Auto  # noqa: F401  (so that imports are not timed)

    rng = np.random.default_rng(0)
    names = table.unit.unique()
    is_test = table.unit.isin(rng.choice(names, len(names) // 3, replace=False))
    counters = table.filter(like="smart")
    encoded = table.join((counters - counters.groupby(table.unit).transform("first")).add_suffix("_since"))
    encoded = encoded.assign(**{name: encoded[name].factorize()[0] for name in ("model", "manufacturer")})
    train, test = (_sample_landmarks(encoded[part], rng) for part in (~is_test, is_test))
    test = test[test.has_failure | (test.remaining_time >= HORIZON_HOURS)]
    fails_in_horizon = test.has_failure & (test.remaining_time <= HORIZON_HOURS)
    feature_names = [name for name in encoded if name not in ("unit", "failed")]

    start = time.perf_counter()
    fitted = rul.fit(table[~is_test], unit="unit", time="time", failed="failed", test=0)
    rul_seconds = time.perf_counter() - start
    fleet = fitted.read(table[is_test]).fleet
    landmark_ages = test.time.to_numpy()
    latest_rows = fleet.find_latest_rows(pd.Index(fleet.names).get_indexer(test.unit), landmark_ages)
    extended_fleet, landmark_rows = fleet.carry_rows_forward(latest_rows, landmark_ages - fleet.age[latest_rows])
    probability = fitted.model.predict(extended_fleet, landmark_rows).compute_cdf(HORIZON_HOURS)
    rows.append(
        {
            "operation": "`rul.fit`",
            "seconds": rul_seconds,
            "average precision": average_precision_score(fails_in_horizon, probability),
        }
    )

    start = time.perf_counter()
    bin_hours = HORIZON_HOURS / 4  # times are binned, because the cost grows with their count
    # Each tree gets a fifth of the landmarks, because all of them take 15 minutes.
    forest = RandomSurvivalForest(min_samples_leaf=20, max_samples=0.2, n_jobs=-1, random_state=0)
    forest.fit(train[feature_names], Surv.from_arrays(train.has_failure, np.ceil(train.remaining_time / bin_hours)))
    peer_seconds = time.perf_counter() - start
    column = np.searchsorted(forest.unique_times_, HORIZON_HOURS / bin_hours)
    probability = 1 - forest.predict_survival_function(test[feature_names], return_array=True)[:, column]
    return [
        *rows,
        {
            "operation": "scikit-survival's forest",
            "seconds": peer_seconds,
            "average precision": average_precision_score(fails_in_horizon, probability),
        },
    ]


if __name__ == "__main__":
    part = {"lifetimes": compare_lifetime_models, "drives": compare_drive_rankings}[sys.argv[1]]
    paths = [str(Path(path).resolve()) for path in sys.argv[2:]]
    with tempfile.TemporaryDirectory() as work_directory:
        os.chdir(work_directory)
        print(format_markdown_table(part(*paths)))
