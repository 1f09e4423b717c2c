"""Comparison of the models of bearing life, by leave-one-bearing-out cross-validation.

python -m benchmarks.bearing_life [SEEDS] [DATA]

With 0 seeds, the networks are skipped.
"""

import json
import sys
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from hydra import compose, initialize_config_dir

from rul.cli.job import resolve_config
from rul.core.fleet import Dataset, Fleet
from rul.core.prediction import MEDIAN_INDEX, QUANTILE_LEVELS, Prediction
from rul.core.settings import CONFIG_DIRECTORY
from rul.evaluation.metrics.bearing_life import compute_life_scores, select_fixed_age_rows
from rul.training.runner import TrainerOptions, TrainingRunner
from rul.workflows import catalog


def compose_config(*overrides: str) -> dict[str, Any]:
    with initialize_config_dir(str(CONFIG_DIRECTORY), version_base="1.3"):
        return resolve_config(compose("train", ["output=unused", *overrides]))


@cache
def load_dataset(data_json: str) -> Dataset:
    return catalog.build_source(json.loads(data_json)).load()


def fit_model(seed: int, *overrides: str, dataset: Dataset | None = None) -> tuple[Any, Dataset]:
    """Train as `rul train` does with `overrides`, without writing files. Return the predictor and the data set."""
    config = compose_config(*overrides)
    model = catalog.build_model(config["model"])
    dataset = dataset or load_dataset(json.dumps(config["data"]))
    datamodule_class = model.datamodule_classes[model.select_task(config["data"]["tasks"])]
    data = datamodule_class(dataset, seed, **datamodule_class.options_class.from_mapping(config["data"]).model_dump())
    return TrainingRunner(TrainerOptions()).fit(model, data), dataset


def cross_validate(seed: int, model: str, dataset: Dataset, *overrides: str) -> dict[str, float]:
    """Train the life model `model` once without each bearing, and score the held-out predictions."""
    fleet = dataset.fleet
    predictions = []
    for unit in range(len(fleet)):
        fold = replace(
            dataset, fleet=fleet.select_units(np.arange(len(fleet)) != unit), test=fleet.select_units([unit])
        )
        predictions.append(fit_model(seed, f"model={model}", *overrides, dataset=fold)[0].predict(fold.test))
    return score_at_fixed_ages(Prediction.concatenate(predictions), fleet)


def predict_from_other_lives(fleet: Fleet) -> Prediction:
    """Predict the median of the other lives that exceed the age, with an interval from 0 to the longest life."""
    quantiles = np.zeros((len(fleet.age), len(QUANTILE_LEVELS)))
    for row, (unit, age) in enumerate(zip(fleet.unit_index, fleet.age, strict=True)):
        other_lives = np.delete(fleet.end_age, unit)
        quantiles[row, MEDIAN_INDEX] = np.median(other_lives[other_lives > age]) - age if other_lives.max() > age else 0
        quantiles[row, MEDIAN_INDEX + 1 :] = other_lives.max()
    return Prediction(quantiles[:, MEDIAN_INDEX], quantiles)


def score_at_fixed_ages(prediction: Prediction, fleet: Fleet) -> dict[str, float]:
    """Score `prediction` at fixed ages, also on the scale log(life + median life / 20), which weights the end."""
    rows = select_fixed_age_rows(fleet)
    offset = np.median(fleet.end_age) / 20
    selected = prediction[rows]
    truth = fleet.remaining_life[rows]
    log_scores = compute_life_scores(
        Prediction(np.log(selected.point + offset), np.log(selected.quantiles + offset)), np.log(truth + offset)
    )
    scores = compute_life_scores(selected, truth) | {
        f"log {name}": log_scores[name] for name in ("mae", "interval_score")
    }
    return {name: value for name, value in scores.items() if name not in ("rmse", "crps")}


def main(seed_count: str = "3", name: str = "femto") -> None:
    data = f"data={name}"
    wear, dataset = fit_model(0, "experiment=bearing_life", data)  # it is deterministic
    predictions = {
        "age only: the other lives": predict_from_other_lives(dataset.fleet),
        "age only: a Weibull": wear.predict(dataset.fleet, age_only=True),
        "wear": wear.predict(dataset.fleet),
    }
    for option in ("model.prior=0", "model.symptoms=false"):
        predictions[f"wear, {option}"] = fit_model(0, "experiment=bearing_life", data, option)[0].predict(dataset.fleet)
    runs = [
        {"model": model} | score_at_fixed_ages(prediction, dataset.fleet) for model, prediction in predictions.items()
    ]
    for seed in range(int(seed_count)):
        runs += [
            {"model": model} | cross_validate(seed, model, dataset, data) for model in ("history_rnn", "bigru_ivbi")
        ]
    print(pd.DataFrame(runs).groupby("model", sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
