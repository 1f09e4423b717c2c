"""No command loses data: not an earlier run, not a user's file, and not its own results to a concurrent writer."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import pandas as pd
import pytest
import torch
from pytorch_lightning.utilities import rank_zero_only
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rul import InputError, api
from rul.models import Model


def read_files(directory):
    return {str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture
def run_directory(trained_run, tmp_path):
    return shutil.copytree(trained_run, tmp_path / "run")


@pytest.fixture
def predict_arguments(trained_run, table_path):
    return "predict", f"run={trained_run}", f"input={table_path}", "curves=0"


@contextmanager
def call_in_second_epoch(action):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Model, "on_train_batch_start", lambda self, *_: action() if self.current_epoch else None)
        yield


def raise_interrupt():
    raise KeyboardInterrupt


@contextmanager
def expect_interruption():
    with pytest.MonkeyPatch.context() as patch, call_in_second_epoch(raise_interrupt), pytest.raises(SystemExit):
        patch.setattr(signal, "signal", lambda *_: None)  # Lightning would make this process ignore SIGINT
        yield


@contextmanager
def limit_file_size(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.slow
def test_existing_run_is_kept_until_replacement_is_complete(
    run_rul, assert_rejected, training_arguments, run_directory
):
    run_rul("export", f"run={run_directory}", f"output={run_directory}")
    (run_directory / "notes.txt").write_text("mine")
    before = read_files(run_directory)
    retraining_arguments = (*training_arguments, "seed=1", "overwrite=true", f"output={run_directory}")
    assert_rejected("no sensor", *retraining_arguments, "data.sensors=[vibraton]")
    with expect_interruption():
        run_rul(*retraining_arguments)
    assert read_files(run_directory) == before

    with call_in_second_epoch(
        lambda: shutil.copytree(run_directory, run_directory.parent / "killed", dirs_exist_ok=True)
    ):
        run_rul(*retraining_arguments)
    assert before.items() <= read_files(run_directory.parent / "killed").items()
    assert dict(before.items() & read_files(run_directory).items()).keys() == {"notes.txt", "tensorboard/hparams.yaml"}
    assert "model.onnx" not in read_files(run_directory)
    assert len(list(run_directory.glob("tensorboard/events*"))) == 2  # of training, and of its results
    shutil.rmtree(run_directory)
    run_rul("compare", f"input={run_directory.parent}", f"output={run_directory.parent / 'table'}")
    assert "not finished" not in (run_directory.parent / "table/report.html").read_text()


# The sizes, in bytes, make writing fail at run.yaml, at a checkpoint, and at TensorBoard's figures.
@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("size", [100, 5000, 100_000])
def test_full_disk_gives_one_line_and_keeps_existing_run(
    assert_rejected, training_arguments, run_directory, size, capsys
):
    before = read_files(run_directory)
    with limit_file_size(size):
        assert_rejected(
            "Cannot write .*File too large", *training_arguments, "overwrite=true", f"output={run_directory}"
        )
    assert read_files(run_directory) == before


def test_full_disk_keeps_earlier_predictions(run_rul, assert_rejected, predict_arguments, tmp_path, capsys):
    run_rul(*predict_arguments, f"output={tmp_path}")
    before = read_files(tmp_path)
    with limit_file_size(len(before["report.html"]) // 2):
        assert_rejected("Cannot write .*report.html", *predict_arguments, "risk=0.2", f"output={tmp_path}")
    assert read_files(tmp_path) == before
    assert_rejected("Cannot write to", *predict_arguments, f"output={tmp_path}/report.html/beneath")


@pytest.mark.parametrize(
    "name", ["model.pt", "run.yaml", "metrics.json", "report.html", "checkpoints/last.ckpt", "tensorboard/mine"]
)
def test_training_does_not_replace_user_file(assert_rejected, training_arguments, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("command: train")
    assert_rejected(
        f"{name} is not a result", *training_arguments, "data.path=not read yet", "overwrite=true", f"output={tmp_path}"
    )
    assert read_files(tmp_path) == {name: b"command: train"}


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ("predict run=a input=b", "predictions.csv"),
        ("evaluate run=a", "metrics.json"),
        ("compare input=a", "comparison.png"),
        ("diagnose input=a", "summary.json"),
        ("monitor input=a", "health.csv"),
        ("index input=demo_bearing rig=demo", "index.csv"),
        ("export run={run}", "model.onnx"),
        ("compare -m input=a,b", "multirun.yaml"),
    ],
)
def test_no_command_replaces_user_file(assert_rejected, trained_run, tmp_path, arguments, name):
    (tmp_path / name).write_text("mine")
    assert_rejected(f"{name} is not a", *arguments.format(run=trained_run).split(), f"output={tmp_path}")
    assert read_files(tmp_path) == {name: b"mine"}


def test_only_unmodified_results_are_replaced(run_rul, assert_rejected, predict_arguments, tmp_path):
    output = tmp_path / "out"
    for risk in (0.1, 0.2):
        run_rul(*predict_arguments, f"risk={risk}", f"output={output}")
    assert "risk: 0.2" in (output / "run.yaml").read_text()
    (tmp_path / "link.csv").symlink_to(result := output / "predictions.csv")
    assert_rejected("this command's input", *predict_arguments, f"input={tmp_path}/link.csv", f"output={output}")

    result.write_text(edited := result.read_text() + "a remark")
    assert_rejected("predictions.csv has changed", *predict_arguments, f"output={output}")
    assert result.read_text() == edited
    result.unlink()
    (output / "report.html").rename(tmp_path / "kept.html")
    (output / "report.html").symlink_to(tmp_path / "kept.html")
    assert_rejected("report.html has changed", *predict_arguments, f"output={output}")


def test_run_without_manifest_opens_but_is_not_overwritten(
    run_rul, assert_rejected, training_arguments, predict_arguments, run_directory, tmp_path
):
    shutil.rmtree(run_directory / ".rul")
    before = read_files(run_directory)
    assert_rejected("manifest .* not overwritten", *training_arguments, "overwrite=true", f"output={run_directory}")
    with pytest.raises(InputError, match="holds a run"):
        api.load(run_directory).save(run_directory, overwrite=True)
    run_rul(*predict_arguments, f"run={run_directory}", f"output={tmp_path}/prediction")
    run_rul("compare", f"input={run_directory}", f"output={tmp_path}/comparison")
    assert len(pd.read_csv(tmp_path / "comparison/comparison.csv")) == 1
    assert read_files(run_directory) == before


def test_save_replaces_only_saved_model(run_directory, tmp_path):
    model = api.load(run_directory)
    before = read_files(run_directory)
    torch.save({"my": "weights"}, tmp_path / "mine.pt")
    for target in (run_directory, run_directory / "report.html", tmp_path / "mine.pt"):
        with pytest.raises(InputError):
            model.save(target, overwrite=True)
    assert read_files(run_directory) == before and torch.load(tmp_path / "mine.pt") == {"my": "weights"}
    assert model.save(tmp_path / "new") == model.save(tmp_path / "new", overwrite=True)
    assert list(read_files(tmp_path / "new")) == ["model.pt"]


def test_second_writer_is_rejected_until_first_is_killed(
    run_rul, assert_rejected, training_arguments, predict_arguments, tmp_path
):
    lock_program = (
        "import sys, pathlib; from rul.core.io.output_directory import lock_directory\n"
        "with lock_directory(pathlib.Path(sys.argv[1])): print(flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", lock_program, tmp_path], stdin=-1, stdout=-1) as lock_holder:
        lock_holder.stdout.readline()
        for arguments in (
            training_arguments,
            (*training_arguments, "overwrite=true"),
            (*training_arguments, "-m", "seed=0,1"),
            predict_arguments,
        ):
            assert_rejected("Another command is writing", *arguments, f"output={tmp_path}")
        lock_holder.kill()
    run_rul(*predict_arguments, f"output={tmp_path}")


def test_resuming_requires_same_data_and_intact_checkpoint(
    run_rul, assert_rejected, training_arguments, table_path, tmp_path
):
    frame = pd.read_csv(table_path)
    arguments = (*training_arguments, f"data.path={tmp_path}/t.csv", f"output={tmp_path}/run")
    frame.to_csv(tmp_path / "t.csv", index=False)
    with expect_interruption():
        run_rul(*arguments)
    before = read_files(tmp_path / "run")
    for changed in (frame.drop(columns="flow"), frame.assign(flow=frame.flow + (frame.index == 99))):
        changed.to_csv(tmp_path / "t.csv", index=False)
        assert_rejected("data has changed.*overwrite=true", *arguments)
    assert read_files(tmp_path / "run") == before
    frame.to_csv(tmp_path / "t.csv", index=False, sep=";")
    (tmp_path / "run/checkpoints/last.ckpt").write_bytes(before["checkpoints/last.ckpt"][:999])
    assert_rejected("last.ckpt is damaged.*overwrite=true", *arguments)


@pytest.mark.slow
def test_rank_environment_does_not_affect_run(run_rul, training_arguments, trained_run, tmp_path, monkeypatch):
    ranks = dict.fromkeys(["SLURM_PROCID", "RANK", "LOCAL_RANK", "NODE_RANK", "JSM_NAMESPACE_RANK"], "1")
    for name, value in (ranks := ranks | {"SLURM_NTASKS": "2", "WORLD_SIZE": "2"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(rank_zero_only, "rank", 1)  # as Lightning's import leaves it there
    run_rul(*training_arguments, f"output={tmp_path}")
    assert read_files(tmp_path)["predictions.csv"] == read_files(trained_run)["predictions.csv"]
    assert "checkpoints/last.ckpt" in read_files(tmp_path)
    assert {"held_out/rmse", "last/rmse"} <= {
        *EventAccumulator(str(tmp_path / "tensorboard")).Reload().Tags()["scalars"]
    }
    assert ranks.items() <= os.environ.items()
