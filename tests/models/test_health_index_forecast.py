"""Tests of the forecast models on the health index of bearings. All data is simulated."""

import json

import numpy as np
import pandas as pd
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

from rul.core.errors import InputError
from rul.datamodules.health import HealthDataModule
from rul.evaluation.forecasts import forecast_held_out
from rul.evaluation.health_index_forecasts import select_test_origins
from rul.evaluation.metrics.forecasts import score_forecasts
from rul.models import CNN, HINN, LSTM, SVM, Persistence
from rul.monitoring.fleet import build_bearing_dataset
from rul.predictors.forecast.representation import NO_MEMBER
from rul.predictors.forecast.sample_paths import sample_paths
from rul.predictors.serialization.model_file import load_model, save_model

MODEL_FACTORIES = {"hinn": HINN, "lstm": LSTM, "cnn": CNN, "svm": lambda: SVM(examples=100), "persistence": Persistence}
ROLLING_OPTIONS = {"lookback": 8, "horizon": 4, "start": 90, "refit": 30}


@pytest.fixture(scope="module")
def fit_kind(fit_model):
    def train(kind, dataset, epochs=1, batches=3, **data_options):
        return fit_model(MODEL_FACTORIES[kind](), dataset, epochs, batches, **data_options)

    return train


@pytest.fixture(scope="module")
def hinn(fit_kind, bearing_dataset):
    return fit_kind("hinn", bearing_dataset, epochs=2, batches=50, lookback=12, added_wear=0)


def forecast_test_origins(model, dataset, method="model"):
    series = model.representation.build_series(dataset.fleet)
    return forecast_held_out(model, select_test_origins(model.representation, series, model.metadata.data), method)


def build_forecast_frame(model, dataset):
    return forecast_test_origins(model, dataset).to_frame()


def build_single_machine(table, channel=1):
    return build_bearing_dataset("one", {"one": table}, False, channel)


@pytest.mark.parametrize("kind", MODEL_FACTORIES)
def test_rolling_forecasts_are_causal_and_survive_saving(fit_kind, kind, simulate_health_table, tmp_path):
    table = simulate_health_table(0)
    complete = build_single_machine(table)
    truncated = build_single_machine(table[table.snapshot <= 126])
    model = fit_kind(kind, complete, **ROLLING_OPTIONS)
    rows = build_forecast_frame(model, complete)
    truncated_rows = build_forecast_frame(fit_kind(kind, truncated, **ROLLING_OPTIONS), truncated)
    assert (truncated_rows.origin.min(), truncated_rows.origin.max()) == (90, 125)
    expected = rows[rows.origin + rows.step <= 126].reset_index(drop=True)
    pd.testing.assert_frame_equal(expected, truncated_rows, rtol=1e-5)
    save_model(model, tmp_path)
    pd.testing.assert_frame_equal(build_forecast_frame(load_model(tmp_path), complete), rows, check_exact=True)
    assert (rows.forecast == rows.current).all() == (kind == "persistence")


def test_held_out_future_does_not_leak_into_own_forecasts(fit_kind, health_tables, bearing_dataset):
    modified_table = health_tables["m1"].assign(
        health_index=lambda t: t.health_index * np.where(t.snapshot > 200, 3, 1)
    )
    modified = build_bearing_dataset("modified", health_tables | {"m1": modified_table}, True, None)
    before, after = (
        build_forecast_frame(fit_kind("lstm", dataset, lookback=8, horizon=4), dataset).drop(columns="truth")
        for dataset in (bearing_dataset, modified)
    )
    is_before_change = (before.unit == "m1") & (before.origin <= 200)
    pd.testing.assert_frame_equal(before[is_before_change], after[is_before_change], check_exact=True)
    assert not before[before.unit == "m0"].equals(after[after.unit == "m0"])


def test_other_channel_of_training_machine_is_not_treated_as_unseen(fit_kind, simulate_health_table):
    table = simulate_health_table(0, channels=2)
    model = fit_kind("persistence", build_single_machine(table), **ROLLING_OPTIONS)

    def select_members(table):
        series = model.representation.build_series(build_single_machine(table, channel=2).fleet)
        return model.representation.select_members(series)

    assert select_members(table)[[88, 89, 118, 119]].tolist() == [NO_MEMBER, 1, 1, 2]
    assert set(select_members(simulate_health_table(1, channels=2))[7:]) == {len(model.members) - 1}


def test_alternate_split_never_trains_on_test_target(fit_kind, simulate_health_table):
    dataset = build_single_machine(simulate_health_table(0))
    options = {"split": "alternate", "lookback": 8, "horizon": 3}
    data = HealthDataModule(dataset, **options)
    data.prepare()
    target_rows, _ = data.series.get_target_rows(data.examples[0].origins)
    training_targets = data.series.snapshots[target_rows]
    rows = build_forecast_frame(fit_kind("persistence", dataset, start=100, stop=140, **options), dataset)
    assert set(rows.origin + rows.step) == set(range(100, 141, 2))
    assert (training_targets % 2 == 1).all()
    assert training_targets.max() > 140


def test_hinn_beats_persistence_with_nominal_coverage(hinn, bearing_dataset):
    scores = score_forecasts(forecast_test_origins(hinn, bearing_dataset))
    baseline_scores = score_forecasts(forecast_test_origins(hinn, bearing_dataset, "persistence"))
    assert scores["crps"] < 0.7 * baseline_scores["crps"]
    assert 0.88 < scores["coverage"] < 0.995


def test_crossing_time_is_accurate_and_increases_with_failure_level(hinn, bearing_dataset):
    series = hinn.representation.build_series(bearing_dataset.fleet)
    origin = bearing_dataset.fleet.last_row[1] - 20
    true_life = 20 * 600
    lives = {level: sample_paths(hinn, series, origin, level).life for level in (None, 0.1, 0.4, 0.55)}
    assert lives[0.55].point == pytest.approx(true_life, rel=0.5)
    assert lives[0.1].point == 0 < lives[0.4].point < lives[0.55].point
    lower, upper = lives[None].compute_interval()
    assert lower < true_life < upper


def test_subclass_can_use_plain_module_as_network(fit_model, simulate_health_table):
    class Linear(LSTM):
        def network(self, channels):
            return nn.Sequential(nn.Flatten(), nn.Linear(8 * channels, 4))

    dataset = build_single_machine(simulate_health_table(0))
    model = fit_model(Linear(), dataset, 1, 3, **ROLLING_OPTIONS)
    rows = build_forecast_frame(model, dataset)
    assert isinstance(model.members[0].network, nn.Sequential)
    assert rows.forecast.between(rows.lower, rows.upper, inclusive="neither").all()


@pytest.mark.parametrize(
    ("life", "options", "message"),
    [
        (60, {}, "Too few snapshots to train on"),
        (150, {"start": 150}, "nothing to test"),
        (150, {"refit": 1}, "more than 30 fits"),
        (150, {"split": "bearings"}, "at least two machines"),
    ],
)
def test_infeasible_split_is_rejected(fit_kind, simulate_health_table, life, options, message):
    with pytest.raises(InputError, match=message):
        fit_kind("persistence", build_single_machine(simulate_health_table(0, life)), **options)


def test_train_metrics_match_predictions_and_evaluate(run_rul, health_directory, health_tables, tmp_path):
    run = tmp_path / "run"
    options = "data.lookback=8", "trainer.max_epochs=1", "trainer.limit_train_batches=2", "data.failure_level=0.5"
    run_rul(
        "train", "model=hinn", "data=bearings", f"data.path={health_directory / 'm2.csv'}", *options, f"output={run}"
    )
    rows = pd.read_csv(run / "predictions.csv")
    metrics = json.loads((run / "metrics.json").read_text())
    index = health_tables["m2"].set_index("snapshot").health_index
    assert rows.truth.to_numpy() == pytest.approx(index[rows.origin + rows.step].to_numpy())
    assert rows.current.to_numpy() == pytest.approx(index[rows.origin].to_numpy())
    for protocol, part in {"horizon": rows, "one_step": rows[rows.step == 1]}.items():
        assert metrics[protocol]["rmse"] == pytest.approx(np.sqrt(((part.forecast - part.truth) ** 2).mean()))
        assert metrics[protocol]["coverage"] == pytest.approx(part.truth.between(part.lower, part.upper).mean())
    tags = EventAccumulator(str(run / "tensorboard")).Reload().Tags()
    assert {"held_out/loss", "horizon/crps"} <= set(tags["scalars"])
    assert len(tags["images"]) == 2
    run_rul("evaluate", f"run={run}", f"output={tmp_path / 'evaluation'}")
    assert json.loads((tmp_path / "evaluation/metrics.json").read_text()) == metrics
