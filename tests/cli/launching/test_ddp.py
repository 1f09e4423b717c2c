"""DDP with two CPU processes. Forked workers run the same code as spawned ones, and save the time to import it."""

import os
import sys

import pandas as pd
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rul.models import HistoryRNN, Model
from rul.training.devices import build_device_arguments
from rul.training.options import TrainerOptions

FORK_OVERRIDES = "trainer.devices=2", "trainer.strategy=ddp_notebook"
requires_fork = pytest.mark.skipif(sys.platform != "linux", reason="needs fork")


def read_scalars(run, name):
    return [event.value for event in EventAccumulator(str(run / "tensorboard")).Reload().Scalars(name)]


@pytest.mark.slow
def test_ddp_writes_one_run_with_same_kl_term(run_rul, tiny_arguments, tmp_path):
    options = *tiny_arguments, "model=bigru_ivbi", "model.hidden=4", "model.samples=2", "trainer.log_every_n_steps=1"
    single_process_run = tmp_path / "one"
    ddp_run = tmp_path / "two"
    run_rul("train", *options, f"output={single_process_run}")
    run_rul("train", *options, "trainer.devices=2", "trainer.strategy=ddp", f"output={ddp_run}")
    assert sorted(tmp_path.iterdir()) == [single_process_run, ddp_run]
    assert sorted(path.name for path in ddp_run.iterdir()) == sorted(path.name for path in single_process_run.iterdir())
    assert read_scalars(ddp_run, "train/kl")[0] == pytest.approx(read_scalars(single_process_run, "train/kl")[0])
    assert len(read_scalars(ddp_run, "held_out/rmse")) == 1
    single, distributed = (pd.read_csv(run / "predictions.csv") for run in (single_process_run, ddp_run))
    assert distributed[["unit", "time"]].equals(single[["unit", "time"]])
    assert not distributed.rul.equals(single.rul)


@requires_fork
@pytest.mark.slow
def test_ddp_workers_split_validation_rows_and_agree_on_weights(run_rul, tiny_arguments, tmp_path, monkeypatch):
    def save_state(model):
        rows = model.metrics["rmse"].weight
        weights = torch.nn.utils.parameters_to_vector(model.parameters())
        torch.save((rows, weights), tmp_path / f"{model.global_rank} of {model.trainer.world_size}")

    monkeypatch.setattr(Model, "on_validation_epoch_end", save_state)
    run_rul("train", *tiny_arguments, f"output={tmp_path / 'one'}")
    run_rul("train", *tiny_arguments, *FORK_OVERRIDES, f"output={tmp_path / 'two'}")
    single, first, second = (torch.load(tmp_path / name) for name in ("0 of 1", "0 of 2", "1 of 2"))
    assert first[0] + second[0] == single[0] > 0
    assert first[1].equal(second[1])
    assert not first[1].equal(single[1])  # the second process saw batches of its own


@requires_fork
@pytest.mark.slow
def test_resumed_ddp_run_matches_uninterrupted_run(run_rul, tiny_arguments, tmp_path, monkeypatch, capsys):
    def fail_in_second_epoch(model, batch, index):
        if model.current_epoch == 1:
            raise RuntimeError("simulated crash")

    options = *tiny_arguments, *FORK_OVERRIDES, "trainer.max_epochs=2"
    run_rul("train", *options, f"output={tmp_path / 'whole'}")
    with monkeypatch.context() as patch:
        patch.setattr(Model, "on_train_batch_start", fail_in_second_epoch)
        with pytest.raises(Exception, match="simulated crash"):
            run_rul("train", *options, f"output={tmp_path / 'broken'}")
    run_rul("train", *options, f"output={tmp_path / 'broken'}")
    assert "Resuming after epoch 1" in capsys.readouterr().out
    uninterrupted, resumed = ((tmp_path / name / "predictions.csv").read_bytes() for name in ("whole", "broken"))
    assert resumed == uninterrupted


def test_gpu_without_kernels_selects_the_cpu(monkeypatch, capsys):
    def raise_missing_kernel(*arguments, **options):
        raise RuntimeError("CUDA error: no kernel image is available\nFor debugging consider ...")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", raise_missing_kernel)
    assert build_device_arguments(TrainerOptions(), print)["accelerator"] == "cpu"
    assert capsys.readouterr().out.endswith("this GPU: CUDA error: no kernel image is available\n")


def test_more_devices_than_gpus_selects_the_cpu(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert build_device_arguments(TrainerOptions(devices=2), print)["accelerator"] == "cpu"
    assert "needs 2 GPUs" in capsys.readouterr().out


@requires_fork
def test_gpu_probe_before_a_fork_runs_in_a_child_process(monkeypatch, tmp_path):
    def record_process_id(*arguments, **options):
        (tmp_path / "process_id").write_text(str(os.getpid()))
        return torch.zeros(1)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch, "ones", record_process_id)
    assert build_device_arguments(TrainerOptions(devices=2, strategy="ddp_notebook"), print)["accelerator"] == "cuda"
    assert int((tmp_path / "process_id").read_text()) != os.getpid()


@requires_fork
@pytest.mark.slow
def test_only_rank_zero_calibrates(run_rul, tiny_arguments, tmp_path, monkeypatch):
    calibrate = HistoryRNN.calibrate

    def record_rank(model, data):
        with (tmp_path / "ranks").open("a") as file:
            print(model.global_rank, file=file)
        return calibrate(model, data)

    monkeypatch.setattr(HistoryRNN, "calibrate", record_rank)
    run_rul("train", *tiny_arguments, *FORK_OVERRIDES, f"output={tmp_path / 'run'}")
    assert (tmp_path / "ranks").read_text() == "0\n"
