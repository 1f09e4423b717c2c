"""Config groups, fine-tuning, pooling, and code from outside the package."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rul import InputError
from rul.predictors.serialization import model_file as file
from rul.sources.cmapss import Cmapss
from rul.sources.simulated_fleet import simulate_fleet

TRAIN_DEMO = "train data=demo data.units=12 data.life=30 trainer.limit_train_batches=2".split()  # noqa: SIM905
TRAIN_RNN = (*TRAIN_DEMO, "model=history_rnn", "model.members=2")
CALLBACKS_MODULE = "pytorch_lightning.callbacks"


def read_metrics(run):
    return json.loads((run / "metrics.json").read_text())


@pytest.mark.slow
def test_custom_callbacks_and_loggers_are_added(run_rul, tmp_path):
    early_stopping_overrides = (
        "callbacks=early_stopping",
        "+callbacks.early_stopping.min_delta=99",
        "callbacks.early_stopping.patience=1",
    )
    checkpoint_overrides = (
        f"+callbacks.mine._target_={CALLBACKS_MODULE}.ModelCheckpoint",
        "+callbacks.mine.filename=best",
    )
    run_rul(
        *TRAIN_RNN, *early_stopping_overrides, *checkpoint_overrides, "logger=[tensorboard,csv]", f"output={tmp_path}"
    )
    logged = pd.read_csv(tmp_path / "csv_logs/metrics.csv")
    assert logged.epoch.max() == 1 and logged["last/rmse"].count() == 1 and logged["held_out/loss"].count() == 2
    assert {"lr-AdamW", "held_out/loss"} <= set(
        EventAccumulator(str(tmp_path / "tensorboard")).Reload().Tags()["scalars"]
    )
    assert {path.name for path in (tmp_path / "checkpoints").rglob("*.ckpt")} == {"last.ckpt", "best.ckpt"}
    run_rul(
        *TRAIN_RNN,
        *early_stopping_overrides,
        *checkpoint_overrides,
        "logger=none",
        "overwrite=true",
        f"output={tmp_path}",
    )
    assert torch.load(tmp_path / "checkpoints/last.ckpt")["epoch"] == 1  # it stopped early without a logger too
    assert not (tmp_path / "csv_logs").exists() and not (tmp_path / "tensorboard").exists()


def test_optimizer_and_scheduler_are_configurable(run_rul, tmp_path):
    scheduler_overrides = (
        "scheduler=none",
        "+scheduler._target_=torch.optim.lr_scheduler.ExponentialLR",
        "+scheduler.gamma=0.5",
    )
    run_rul(
        *TRAIN_RNN, "optimizer=sgd", *scheduler_overrides, "logger=csv", "trainer.max_epochs=3", f"output={tmp_path}"
    )
    assert pd.read_csv(tmp_path / "csv_logs/metrics.csv")["lr-SGD"].dropna().tolist() == pytest.approx(
        [0.02, 0.01, 0.005]
    )


@pytest.mark.slow
def test_fine_tuning_beats_training_from_scratch_and_excludes_earlier_units(
    run_rul, get_run_directory, pumps, tmp_path
):
    other_fleet_overrides = "data.simulation_seed=1", "trainer.max_epochs=1"
    run_rul(*TRAIN_DEMO, *other_fleet_overrides, f"init={get_run_directory('history_rnn')}", f"output={tmp_path}/tuned")
    run_rul(*TRAIN_RNN, *other_fleet_overrides, f"output={tmp_path}/scratch")
    fleet = simulate_fleet(100, 30, np.random.default_rng(2))
    tuned_errors, scratch_errors = (
        file.load_model(tmp_path / run).predict(fleet).point - fleet.remaining_life for run in ("tuned", "scratch")
    )
    assert np.abs(tuned_errors).mean() < np.abs(scratch_errors).mean()
    assert "rul.models.HistoryRNN" in (tmp_path / "tuned/run.yaml").read_text()
    assert not file.load_model(tmp_path / "tuned").find_unseen_units(pumps.fleet).any()
    for option, message in {
        "model=bgru": "Leave model",
        "data.pca=2": "cannot change",
        "model.hidden=3": "shape",
    }.items():
        with pytest.raises(SystemExit, match=message):
            run_rul(
                *TRAIN_DEMO,
                *other_fleet_overrides,
                f"init={get_run_directory('history_rnn')}",
                option,
                f"output={tmp_path}/no",
            )


@pytest.mark.slow
def test_evaluation_on_other_data_reports_shift_and_validation_source(
    run_rul, get_run_directory, pumps, to_frame, tmp_path, capsys
):
    table = to_frame(pumps.test).assign(flow=lambda rows: rows.flow * 0.06, unit=lambda rows: "new " + rows.unit)
    table.to_csv(tmp_path / "site.csv", index=False)
    table_overrides = f"data.path={tmp_path}/site.csv", "data.unit=unit", "data.time=cycle", "data.failed=true"
    run_rul(
        "evaluate", f"run={get_run_directory('history_rnn')}", "data=table", *table_overrides, f"output={tmp_path}/out"
    )
    for text in (capsys.readouterr().out, (tmp_path / "out/report.html").read_text()):
        assert "validation on simulated pumps" in text and "flow: outside the training range" in text
    assert read_metrics(tmp_path / "out")["flagged_units"] == len(pumps.test)


def test_cmapss_subsets_are_pooled(find_real_data):
    find_real_data("cmapss")
    pooled = Cmapss(subset=["FD001", "FD003"]).load()
    fd003 = Cmapss(subset="FD003").load()
    assert (pooled.name, len(set(pooled.fleet.names)), len(pooled.test)) == ("FD001+FD003", 200, 200)
    assert (pooled.test.select_units(range(100, 200)).remaining_life == fd003.test.remaining_life).all()


@pytest.mark.parametrize(
    ("target", "allow", "message"),
    [
        ("trap.Net", None, "add allow=trap"),
        ("trap.Net", "other", "add allow=trap"),
        ("json.decoder.re.Pattern", "json", "add allow=re"),
        ("os.system", "os", "not a subclass"),
    ],
)
def test_model_file_instantiates_only_allowed_classes(get_run_directory, tmp_path, monkeypatch, target, allow, message):
    (tmp_path / "trap.py").write_text("raise SystemError('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    content = torch.load(get_run_directory("bigru_ivbi") / "model.pt")
    content["options"]["encoder"] = {"_target_": target}
    torch.save(content, tmp_path / "model.pt")
    with pytest.raises(InputError, match=message):
        file.load_model(tmp_path, allow)
