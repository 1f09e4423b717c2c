"""Every model and DataModule under a user's own Trainer."""

import numpy as np
import pandas as pd
import pytest
import pytorch_lightning as pl
import torch
from torch.utils.data import DataLoader

import rul
from rul import models
from rul.datamodules import FleetDataModule, HealthDataModule, SignalDataModule, SymptomDataModule, TableDataModule
from rul.monitoring.datasets import OwnBearings
from rul.sources.simulated_fleet import SimulatedFleet
from rul.sources.simulated_linings import lining_table

pytestmark = pytest.mark.filterwarnings("ignore:::pytorch_lightning")
SMALL_FLEET = SimulatedFleet(units=12, life=30)
OTHER_FLEET = SimulatedFleet(units=13, life=30)


def build_trainer(**options):
    disabled = dict.fromkeys(("logger", "enable_progress_bar", "enable_model_summary", "enable_checkpointing"), False)
    return pl.Trainer(**disabled | {"max_epochs": 1, "limit_train_batches": 3} | options)


@pytest.fixture
def build_datamodule(bearing_dataset):
    def build_for_model(model):
        match model.select_task(["life", "forecast", "bearing_life"]):
            case "life":
                return FleetDataModule(SMALL_FLEET, window=6)
            case "forecast":
                return HealthDataModule(bearing_dataset, lookback=8, horizon=4)
            case "bearing_life":
                return SymptomDataModule(bearing_dataset)
        return SignalDataModule(lining_table(8), unit="pad", time="day", signal="mm")

    return build_for_model


@pytest.mark.parametrize("name", sorted(set(models.__all__) - {"Model"}))
def test_model_supports_every_trainer_stage_and_checkpoints(name, build_datamodule, tmp_path):
    model = getattr(models, name)(**{"SVM": {"examples": 20}}.get(name, {}))
    data = build_datamodule(model)
    trainer = build_trainer()
    trainer.fit(model, data)
    if name != "LifeDistribution":  # it has no validation units
        assert model.predictor.metadata.validation_metrics["coverage"] > 0.8
    if name not in ("LifeDistribution", "Trees", "Weibull"):  # these have no epochs to monitor
        assert np.isfinite(trainer.validate(model, data, verbose=False)[0]["held_out/loss"])

    [metrics] = trainer.test(model, data, verbose=False)
    [rows] = trainer.predict(model, data)
    errors = rows.forecast - rows.truth if "forecast" in rows else rows.rul - rows.true_rul
    assert metrics.get("all/rmse", metrics.get("horizon/rmse")) == pytest.approx(np.sqrt((errors**2).mean()), rel=1e-4)
    assert (rows.lower <= rows.upper).all()

    trainer.save_checkpoint(tmp_path / "model.ckpt")
    restored = type(model).load_from_checkpoint(tmp_path / "model.ckpt")
    pd.testing.assert_frame_equal(build_trainer().predict(restored, build_datamodule(model))[0], rows)


def test_mid_fit_checkpoint_is_calibrated_on_first_test(tmp_path):
    model = models.BiGRUIVBI(encoder="mlp", members=2)
    data = FleetDataModule(SMALL_FLEET, window=6)
    checkpoint = pl.callbacks.ModelCheckpoint(tmp_path, monitor="held_out/rmse")
    build_trainer(callbacks=[checkpoint], enable_checkpointing=True).fit(model, data)
    restored = models.BiGRUIVBI.load_from_checkpoint(checkpoint.best_model_path)
    with pytest.raises(rul.InputError, match="not calibrated"):
        restored.save(tmp_path)
    with pytest.raises(rul.InputError, match="not calibrated"):
        build_trainer().test(restored, FleetDataModule(OTHER_FLEET, window=6))
    expected = build_trainer().test(model, data, verbose=False)
    assert build_trainer().test(restored, FleetDataModule(SMALL_FLEET, window=6), verbose=False) == expected


def test_estimators_are_fitted_once_and_before_calibration():
    calls = []

    class RecordingWeibull(models.Weibull):
        def fit_estimators(self, data):
            calls.append("fit_estimators")
            super().fit_estimators(data)

        def calibrate(self, data):
            calls.append("calibrate")
            return super().calibrate(data)

    model = RecordingWeibull()
    data = FleetDataModule(SMALL_FLEET)
    build_trainer().fit(model, data)
    assert calls == ["fit_estimators", "calibrate"]
    build_trainer().test(model, data, verbose=False)
    assert len(calls) == 2


def test_second_fit_on_other_data_follows_refit_policy(bearing_dataset):
    weibull = models.Weibull()
    build_trainer().fit(weibull, FleetDataModule(SMALL_FLEET))
    build_trainer().fit(weibull, FleetDataModule(OTHER_FLEET))
    expected = models.Weibull()
    build_trainer().fit(expected, FleetDataModule(OTHER_FLEET))
    assert weibull.predictor.metadata.validation_metrics == expected.predictor.metadata.validation_metrics

    persistence = models.Persistence()
    build_trainer().fit(persistence, HealthDataModule(bearing_dataset, lookback=8, horizon=4))
    with pytest.raises(rul.InputError, match="cannot be fine-tuned"):
        build_trainer().fit(persistence, HealthDataModule(bearing_dataset, lookback=8, horizon=2))


def test_models_share_datamodule_and_continue_from_checkpoint(tmp_path):
    data = FleetDataModule(SMALL_FLEET)
    model = models.HistoryRNN(members=2)
    trainer = build_trainer()
    trainer.fit(model, data)
    trainer.save_checkpoint(tmp_path / "model.ckpt")
    expected = trainer.validate(model, data, verbose=False)
    build_trainer().fit(models.BiGRUIVBI(encoder="mlp", members=3), data)
    restored = models.HistoryRNN.load_from_checkpoint(tmp_path / "model.ckpt")
    assert build_trainer().validate(model, data, verbose=False) == expected
    assert build_trainer().validate(restored, FleetDataModule(SMALL_FLEET, seed=5), verbose=False) == expected

    build_trainer().fit(restored, FleetDataModule(SMALL_FLEET, seed=5))
    original, continued = (each_model.predictor.metadata for each_model in (model, restored))
    assert continued.held_out_indices == original.held_out_indices
    assert continued.validation_metrics["rmse"] < original.validation_metrics["rmse"]


def test_saved_table_model_predicts_like_trained_model_and_beats_constant(pumps, to_frame, tmp_path):
    torch.manual_seed(0)
    model = models.HistoryRNN(members=2)
    data = TableDataModule(to_frame(pumps.fleet), unit="unit", time="cycle", failed=True, test=0)
    build_trainer(max_epochs=6, limit_train_batches=None).fit(model, data)
    histories = to_frame(pumps.test)
    ranking = rul.load(model.save(tmp_path)).predict(histories)
    pd.testing.assert_frame_equal(ranking, rul.Predictor(model.predictor).predict(histories))

    assert sorted(ranking.unit) == sorted(pumps.test.names)
    rows = ranking.set_index("unit").loc[pumps.test.names]
    true_lives = pumps.test.remaining_life[pumps.test.last_row]
    assert np.sqrt(((rows.rul - true_lives) ** 2).mean()) < 0.85 * true_lives.std()
    assert ((rows.lower <= true_lives) & (true_lives <= rows.upper)).mean() >= 0.8


def test_plain_batches_hold_windows_and_capped_lives(pumps):
    data = FleetDataModule(pumps, window=5, cap=40, batch_size=10_000)
    loaders = data.train_dataloader(), data.val_dataloader(), data.test_dataloader(), data.predict_dataloader()
    assert all(isinstance(loader, DataLoader) for loader in loaders)
    train_windows, _ = next(iter(loaders[0]))
    validation_windows, validation_lives = next(iter(loaders[1]))
    test_windows, test_lives = next(iter(loaders[2]))
    assert train_windows.shape[1:] == test_windows.shape[1:] == (5, data.channels)
    assert len(train_windows) + len(validation_windows) == len(pumps.fleet.age)
    validation_values = validation_windows[:, -1, 0]
    assert not torch.isin(validation_values[validation_values != 0], train_windows[:, -1, 0]).any()
    validation_fleet = pumps.fleet.select_units(data.holdout_masks[0])
    np.testing.assert_allclose(validation_lives, validation_fleet.remaining_life.clip(max=40), atol=1e-3)
    np.testing.assert_allclose(test_lives, pumps.test.remaining_life[pumps.test.last_row].clip(max=40), atol=1e-3)


def test_window_model_called_on_plain_batch_matches_predictor():
    model = models.BiGRUIVBI(encoder="mlp", members=2, bayesian=False, calibrate=False)
    data = FleetDataModule(SMALL_FLEET)
    build_trainer(limit_train_batches=20).fit(model, data)
    windows, _ = next(iter(data.test_dataloader()))
    fleet = data.dataset.test
    expected = model.predictor.predict(fleet, fleet.last_row).point
    np.testing.assert_allclose(model(windows), expected, rtol=1e-3, atol=1e-3)


def test_plain_health_batches_are_split_in_time(health_directory):
    data = HealthDataModule(
        OwnBearings(path=str(health_directory / "m2.csv")), lookback=8, horizon=4, start=90, refit=30
    )
    loaders = data.train_dataloader(), data.val_dataloader(), data.test_dataloader()
    assert [len(loader.dataset) for loader in loaders] == [60 - 7 - 4, 90 - 60 - 3, 150 - 90 - 4]
    # Degradation begins at snapshot 100, so only the test targets may rise.
    train_level, validation_level, test_level = (
        np.mean([float(future.mean()) for _, future in loader.dataset]) for loader in loaders
    )
    assert test_level > 3 * max(abs(train_level), abs(validation_level))


def test_model_rejects_datamodule_of_other_task(bearing_dataset):
    with pytest.raises(rul.InputError, match="takes a FleetDataModule"):
        build_trainer().fit(models.HistoryRNN(), SymptomDataModule(bearing_dataset))
