import json
import multiprocessing
import os
import shutil
import signal
import threading

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from rul.cli import worker
from rul.cli.sweep import build_directory_name


def list_directories(output):
    return sorted(path.name for path in output.iterdir() if path.is_dir())


@given(st.text("a/_ é", max_size=3), st.text("a/_ é", max_size=3), st.sampled_from(["", "é" * 300]))
def test_directory_names_are_short_and_distinct(first, second, prefix):
    names = [build_directory_name(f"key={prefix}{value}") for value in (first, second)]
    assert (names[0] == names[1]) == (first == second)
    assert all(len(name.encode()) < 255 and "/" not in name for name in names)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_killed_job_does_not_affect_other_jobs(run_rul, single_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(single_run, "good")
    (tmp_path / "stuck").mkdir()
    os.mkfifo("stuck/run.yaml")
    worker.get_executor.cache_clear()
    existing_children = set(multiprocessing.active_children())

    def kill_reading_worker():
        with (tmp_path / "stuck" / "run.yaml").open("w"):
            (reader,) = set(multiprocessing.active_children()) - existing_children
            os.kill(reader.pid, signal.SIGKILL)

    threading.Thread(target=kill_reading_worker, daemon=True).start()
    with pytest.raises(SystemExit, match=r"^Job input=stuck failed: Its process was killed[^\n]*$"):
        run_rul("compare", "-m", "input=stuck,good", "output=out")
    assert (tmp_path / "out" / "input=good" / "comparison.csv").exists()


@pytest.mark.slow
def test_failures_are_reported_and_rerun_reuses_finished_jobs(run_rul, tiny_arguments, single_run, tmp_path, capsys):
    huge_size = 10**15  # no machine has the memory, so torch raises
    with pytest.raises(SystemExit) as exit_info:
        run_rul("train", "-m", *tiny_arguments, f"model.hidden=0,{huge_size},4", f"output={tmp_path}")
    input_error, crash = exit_info.value.code.splitlines()
    assert input_error.startswith("Job model.hidden=0 failed: hidden=0 is not valid")
    assert crash.startswith(f"Job model.hidden={huge_size} failed: RuntimeError")
    assert "Traceback" in (tmp_path / f"model.hidden={huge_size}" / "error.txt").read_text()
    assert f"rul compare input={tmp_path}" in capsys.readouterr().out
    predictions = tmp_path / "model.hidden=4" / "predictions.csv"
    assert predictions.read_bytes() == (single_run / "predictions.csv").read_bytes()

    modification_time = predictions.stat().st_mtime_ns
    run_rul("train", "-m", *tiny_arguments, "model.hidden=4,4", f"output={tmp_path}")
    assert predictions.stat().st_mtime_ns == modification_time


def test_experiment_sweep_names_directories_after_swept_keys(run_rul, single_run, tmp_path):
    (tmp_path / "experiment").mkdir()
    params = {"input": f"'{single_run}'", "metrics": "last.rmse,all.rmse"}
    experiment = {"hydra": {"mode": "MULTIRUN", "sweeper": {"params": params}}}
    (tmp_path / "experiment" / "mine.yaml").write_text(f"# @package _global_\n{yaml.dump(experiment)}")
    run_rul("compare", "-cd", tmp_path, "+experiment=mine", f"output={tmp_path / 'out'}")
    assert list_directories(tmp_path / "out") == ["metrics=all.rmse", "metrics=last.rmse"]
    config = yaml.safe_load((tmp_path / "out/metrics=all.rmse/run.yaml").read_text())
    assert config["overrides"] == ["+experiment=mine", f"output={tmp_path / 'out'}", "metrics=all.rmse"]


def test_sweep_rejects_directory_of_single_run(run_rul, tiny_arguments, single_run):
    before = sorted(single_run.iterdir())
    with pytest.raises(SystemExit, match="holds a single run"):
        run_rul("train", "-m", *tiny_arguments, "seed=0,1", f"output={single_run}")
    assert sorted(single_run.iterdir()) == before


@pytest.mark.extra("hydra_plugins.hydra_optuna_sweeper")
def test_search_continues_after_failed_trial_and_selects_by_validation(run_rul, tiny_arguments, tmp_path, capsys):
    search_overrides = (
        "experiment=search",
        "hydra.sweeper.n_trials=12",
        "model.learning_rate=0.01",
        "model.hidden=0,2,4",
    )
    with pytest.raises(SystemExit, match=r"^Job model\.hidden=0 failed[^\n]*$"):
        run_rul("train", *tiny_arguments, *search_overrides, "objective=crps", f"output={tmp_path}")
    assert list_directories(tmp_path) == ["model.hidden=2", "model.hidden=4"]
    metrics = {hidden: (tmp_path / f"model.hidden={hidden}" / "metrics.json").read_text() for hidden in (2, 4)}
    crps, hidden = min((json.loads(text)["validation"]["crps"], hidden) for hidden, text in metrics.items())
    search_results = yaml.safe_load((tmp_path / "optimization_results.yaml").read_text())
    assert (search_results["best_value"], search_results["best_params"]) == (crps, {"model.hidden": hidden})
    assert f"is in {tmp_path / f'model.hidden={hidden}'}" in capsys.readouterr().out
