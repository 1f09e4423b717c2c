"""`rul compare`. The tests write the run directories themselves, so that each mean is known."""

import json
import shutil

import pandas as pd
import pytest
import yaml


@pytest.fixture
def write_run(tmp_path):
    def write_directory(name, rmse, labels=(), **options):
        (path := tmp_path / name).mkdir(parents=True)
        (path / "run.yaml").write_text(yaml.dump({"output": name} | options))
        scores = {"last": {"rmse": rmse}, "validation": {"rmse": 1.0}}
        (path / "metrics.json").write_text(json.dumps(scores | dict(labels)))

    return write_directory


@pytest.fixture
def write_training(write_run):
    def write_directory(name, rmse, data, seed=0, hidden=8, window=20, **extra_options):
        model = {"name": "gru", "hidden": hidden}
        data = {"name": data, "window": window, "cap": 125}
        write_run(name, rmse, command="train", seed=seed, model=model, data=data, **extra_options)

    return write_directory


@pytest.fixture
def write_evaluation(write_run):
    def write_directory(name, rmse, run, data, labels=(), cap=125, failure_cost=None):
        data = {"name": data, "window": 30, "cap": cap}
        write_run(name, rmse, labels, command="evaluate", run=run, data=data, failure_cost=failure_cost)

    return write_directory


@pytest.fixture
def run_comparison(run_rul, tmp_path):
    def compare_directory(subdirectory=""):
        run_rul("compare", f"input={tmp_path / subdirectory}", f"output={tmp_path / 'out'}")
        return pd.read_csv(tmp_path / "out/comparison.csv").set_index("setting")

    return compare_directory


@pytest.mark.parametrize("subdirectory", ["tests", ""], ids=["evaluations only", "with trainings"])
def test_transfer_matrix_averages_seeds(
    write_training, write_evaluation, run_comparison, tmp_path, capsys, subdirectory
):
    rmse_by_pair = {("b", "b"): 40, ("b", "a"): 30, ("a", "b"): 20, ("a", "a"): 10}
    for seed in (0, 1):
        for (trained_on, tested_on), rmse in rmse_by_pair.items():
            if trained_on == tested_on:
                write_training(f"{trained_on}{seed}", rmse + seed, trained_on, seed)
            write_evaluation(f"tests/{rmse}{seed}", rmse + seed, f"{trained_on}{seed}", tested_on)
    table = run_comparison(subdirectory)
    assert table.runs.tolist() == [2] * 4
    assert table["validation.rmse_mean"].dropna().index.tolist() == [
        f"gru, trained on {x}, tested on {x}" for x in "ab"
    ]
    assert (tmp_path / "out/matrix.csv").read_text() == "model,trained_on,a,b\ngru,a,10.5,20.5\ngru,b,30.5,40.5\n"
    assert "30.50" in capsys.readouterr().out.partition("each test set")[2]
    assert "each test set" in (tmp_path / "out/report.html").read_text()
    run_comparison("a0")
    assert not (tmp_path / "out/matrix.csv").exists()


def test_evaluations_with_different_options_are_not_averaged(write_training, write_evaluation, run_comparison):
    write_training("narrow", 1, "a")
    write_training("wide", 1, "a", hidden=16)
    write_evaluation("tests/1", 1, "narrow", "b")
    write_evaluation("tests/2", 2, "wide/../wide", "b")
    write_evaluation("tests/3", 3, "wide", "b", cap=100)
    write_evaluation("tests/4", 4, "wide", "b", failure_cost=5)
    means = run_comparison("tests")["last.rmse_mean"]
    assert sorted(means) == [1, 2, 3, 4]
    assert means["gru model.hidden=16, trained on a, tested on b tested.cap=100 evaluate.failure_cost=null"] == 3


def test_evaluations_of_deleted_runs_keep_labels_and_are_not_averaged(write_evaluation, run_comparison):
    for rmse, run in enumerate(["one", "two"]):
        write_evaluation(f"tests/{run}s", rmse, run, "b", {"model": "tcn", "trained_on": "A", "tested_on": "B"})
    assert run_comparison().index.tolist() == [f"tcn run={run}, trained on A, tested on B" for run in ("one", "two")]


def test_overrides_and_version_are_not_part_of_setting(write_training, run_comparison):
    write_training("old", 1, "a")
    write_training("new", 3, "a", seed=1, overrides=["seed=1"], version="9")
    assert run_comparison()["last.rmse_mean"].to_dict() == {"gru a": 2}


def test_evaluation_on_training_data_is_not_counted_twice(run_rul, trained_run, run_comparison, tmp_path):
    shutil.copytree(trained_run, tmp_path / "run")
    run_rul("evaluate", f"run={tmp_path}/run/model.pt", f"output={tmp_path}/again")
    assert run_comparison().runs.tolist() == [1]
