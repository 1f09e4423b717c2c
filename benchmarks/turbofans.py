"""Further experiments on C-MAPSS: a boosting baseline, generic tables, delayed entry, and censored engines.

python -m benchmarks.turbofans boosting
python -m benchmarks.turbofans tables
python -m benchmarks.turbofans late RUN ...
python -m benchmarks.turbofans censored [cut_off|replaced] [SEEDS]
"""

import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

import rul
from rul.core.fleet import Fleet
from rul.core.prediction import Prediction
from rul.datamodules.fleet import FleetDataModule
from rul.evaluation.metrics.protocols import FleetScorer
from rul.evaluation.metrics.scores import compute_scores
from rul.models import HistoryRNN
from rul.predictors.features.sequences import FeatureSequences
from rul.predictors.serialization import model_file
from rul.sources.cmapss import Cmapss
from rul.training.runner import TrainerOptions, TrainingRunner

CAP = 125  # cycles; the conventional cap on remaining life
UNSCORED_ROW_COUNT = 30  # the first rows of each engine are excluded from validation
SUBSETS = ("FD001", "FD002", "FD003", "FD004")


def compute_history_features(histories: FeatureSequences) -> np.ndarray:
    """Return the age, the baseline, and the mean and slope of each feature over several spans, for each row."""
    first = histories.first_step[histories.unit_index]
    stop = first + histories.step_in_unit + 1
    baseline = histories.compute_mean(first, stop.minimum(first + histories.baseline_step_count))
    columns = [histories.age[:, None], baseline]
    for span in (5, 10, 20, 40, 80, 1000):
        start = first.maximum(stop - span)
        mean = histories.compute_mean(start, stop)
        columns += [mean - baseline, histories.compute_mean((start + stop) // 2, stop) - mean]
    return np.hstack(columns)


def score_boosting() -> None:
    """Score boosted trees on the features of `history_rnn`, with their size selected on the same validation engines."""
    for subset in SUBSETS:
        dataset = Cmapss(subset=subset).load()
        data = FleetDataModule(dataset, cap=CAP)
        data.prepare(members=5)
        features = compute_history_features(data.histories)
        targets = data.fleet.remaining_life.clip(max=CAP)
        trials = []
        for leaf_count, min_leaf_size in product((6, 15), (50, 300)):
            settings = {
                "max_leaf_nodes": leaf_count,
                "min_samples_leaf": min_leaf_size,
                "max_features": 0.3,
                "random_state": 0,
            }
            trees = []
            errors = np.zeros(len(targets))
            for held_out in data.holdout_masks[:, data.fleet.unit_index]:
                tree = HistGradientBoostingRegressor(max_iter=200, early_stopping=False, **settings)
                trees.append(tree.fit(features[~held_out], targets[~held_out]))
                errors[held_out] = tree.predict(features[held_out]).clip(0, CAP) - targets[held_out]
            trials.append((np.sqrt(np.mean(errors[data.fleet.row_in_unit >= UNSCORED_ROW_COUNT] ** 2)), trees))
        validation_rmse, trees = min(trials, key=lambda trial: trial[0])
        test = dataset.test.select_columns(data.fleet.columns)
        features = compute_history_features(FeatureSequences.from_fleet(test, data.preprocessor)[0])[test.last_row]
        point = np.mean([tree.predict(features) for tree in trees], axis=0).clip(0, CAP)
        scores = compute_scores(
            Prediction(point, point), test.remaining_life[test.last_row].clip(max=CAP), None, "rmse", "score"
        )
        print(
            f"{subset}: validation {validation_rmse:.2f}, RMSE {scores['rmse']:.2f}, Score {scores['score']:.0f}",
            flush=True,
        )


def to_table(fleet: Fleet) -> pd.DataFrame:
    return pd.DataFrame(fleet.readings, columns=list(fleet.columns)).assign(unit=fleet.unit_index, cycle=fleet.age)


def score_generic_tables(*subsets: str) -> None:
    """Score `auto` and `history_rnn` at the last test rows, with `subsets` given as generic tables without a cap."""
    for subset, model in product(subsets or SUBSETS, ("history_rnn", "auto")):
        dataset = Cmapss(subset=subset).load()
        fitted = rul.fit(to_table(dataset.fleet), model=model, unit="unit", time="cycle", failed=True, test=0)
        last_rows = fitted.curves(to_table(dataset.test)).groupby("unit", sort=False).last()
        truth = dataset.test.remaining_life[dataset.test.last_row]
        rmse, capped_rmse = (
            np.mean((last_rows.rul.clip(0, cap) - truth.clip(0, cap)) ** 2) ** 0.5 for cap in (np.inf, CAP)
        )
        coverage = ((last_rows.lower <= truth) & (truth <= last_rows.upper)).mean()
        print(f"{subset}, {model}: RMSE {rmse:.2f}, capped {capped_rmse:.2f}, coverage {coverage:.1%}", flush=True)


def score_delayed_entry(*runs: str) -> None:
    """Score the trained `runs` on FD001's test engines without the first half of each history."""
    test = Cmapss().load().test
    test = test.select_rows(test.row_in_unit >= test.lengths[test.unit_index] // 2)
    scores = [
        FleetScorer(test, model_file.load_model(run).predict(test), CAP).score_protocols("rmse", "coverage", "width")
        for run in runs
    ]
    print(pd.json_normalize(scores).mean().round(3).to_string())


def censor_randomly(fleet: Fleet, rng: np.random.Generator) -> Fleet:
    """Censor 70% of the engines at a uniformly random time in their life."""
    is_censored = rng.permutation(len(fleet)) < 0.7 * len(fleet)
    return fleet.censor_at(np.where(is_censored, np.ceil(rng.uniform(0, 1, len(fleet)) * (fleet.end_age - 1)), np.inf))


def censor_before_failure(fleet: Fleet, rng: np.random.Generator) -> Fleet:
    """Censor 70% of the engines 10 to 50 cycles before failure, as preventive replacement would."""
    is_censored = rng.permutation(len(fleet)) < 0.7 * len(fleet)
    return fleet.censor_at(np.where(is_censored, fleet.end_age - rng.integers(10, 51, len(fleet)), np.inf))


def score_censoring(scheme: str = "cut_off", seed_count: str = "5") -> None:
    """Compare three treatments of censored engines on FD002. `scheme` is "cut_off" or "replaced"."""
    dataset = Cmapss(subset="FD002").load()
    rows = []
    censor = {"cut_off": censor_randomly, "replaced": censor_before_failure}[scheme]
    for seed in range(int(seed_count)):
        censored_fleet = censor(dataset.fleet, np.random.default_rng(seed))
        treatments = {
            "used as censored": censored_fleet,
            "dropped": censored_fleet.select_units(censored_fleet.failed),
            "treated as failures": replace(censored_fleet, failed=np.ones(len(censored_fleet), bool)),
        }
        for treatment, fleet in treatments.items():
            model = TrainingRunner(TrainerOptions()).fit(
                HistoryRNN(), FleetDataModule(replace(dataset, fleet=fleet), seed, cap=CAP)
            )
            scorer = FleetScorer(dataset.test, model.predict(dataset.test), CAP)
            rows.append({"treatment": treatment} | scorer.score_protocols("rmse", "coverage", "width", "crps"))
    print(pd.json_normalize(rows).groupby("treatment", sort=False).agg(["mean", "std"]).round(3).T.to_string())


if __name__ == "__main__":
    parts = {
        "boosting": score_boosting,
        "tables": score_generic_tables,
        "late": score_delayed_entry,
        "censored": score_censoring,
    }
    parts[sys.argv[1]](*sys.argv[2:])
