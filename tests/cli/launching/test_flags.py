"""Hydra's own flags, the record of a run, and the user's own code."""

import logging
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml

from rul.cli.main import COMMANDS, main


def read_config(directory):
    return yaml.safe_load((directory / "run.yaml").read_text())


@pytest.fixture
def capture_output(run_rul, capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])  # --info adds one, and sets the level
    monkeypatch.setattr(logging.root, "level", logging.root.level)

    def run_command(*arguments):
        try:
            run_rul(*arguments)
        except SystemExit as exit_request:
            assert exit_request.code == 0
        return capsys.readouterr().out

    return run_command


@pytest.mark.slow
def test_hydra_query_flags_are_answered(capture_output):
    assert capture_output("--version") == capture_output("train", "--version") == f"rul {version('rul')}\n"
    assert capture_output("train", "-m", "seed=0,1", "data=demo", "--cfg", "job", "-p", "data.name") == "demo\n"
    assert "--shell-completion" in capture_output("predict", "--hydra-help")
    assert "rig: ims" in capture_output("diagnose", "--info", "defaults-tree", "rig=ims")


@pytest.mark.parametrize("flag", ["-cd", "--config-path"])
def test_custom_primary_config_is_composed(capture_output, tmp_path, monkeypatch, flag):
    monkeypatch.chdir(tmp_path)
    Path("mine").mkdir()
    Path("mine/paper.yaml").write_text("defaults: [train, _self_, {override /model: history_rnn}]\nseed: 7")
    config = yaml.safe_load(capture_output("train", flag, "mine", "-cn", "paper", "data=demo", "--cfg", "job"))
    assert (config["seed"], config["model"]["name"], config["data"]["name"]) == (7, "history_rnn", "demo")


@pytest.mark.parametrize(
    ("line", "expected"),
    [("rul tr", list(COMMANDS)), ("rul train model=hist", ["model=history_rnn"]), ("rul compare me", ["metrics="])],
)
def test_completion_depends_on_command(capture_output, monkeypatch, line, expected):
    monkeypatch.setenv("COMP_LINE", line)
    assert capture_output("-sc", "query=bash").split() == expected


def test_completion_works_for_script(monkeypatch, capsys):
    monkeypatch.setenv("COMP_LINE", "python train.py data=demo data.wind")
    monkeypatch.setattr(sys, "argv", ["train.py", "-sc", "query=bash"])
    main("train")
    assert capsys.readouterr().out == "data.window=\n"


def test_completion_is_installed_for_rul(capture_output):
    assert capture_output("train", "-sc", "install=bash").endswith(" rul\n")


@pytest.mark.slow
def test_run_records_overrides_and_can_be_repeated(run_rul, tiny_arguments, single_run, tmp_path):
    assert read_config(single_run)["overrides"] == [*tiny_arguments, "model.hidden=4", f"output={single_run}"]
    assert read_config(single_run)["version"] == version("rul")
    arguments = ["+width=4", "model.hidden=${width}", f"output={tmp_path}/é (1)"]
    run_rul("train", "-cd", single_run, "-cn", "run", *arguments)
    assert read_config(tmp_path / "é (1)")["overrides"] == arguments
    assert (tmp_path / "é (1)/predictions.csv").read_bytes() == (single_run / "predictions.csv").read_bytes()


def test_single_run_applies_hydra_runtime_options(run_rul, single_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    run_rul("compare", "input=${oc.env:RUNS}", f"+hydra.job.env_set.RUNS={single_run}", "output=~/out")
    assert read_config(tmp_path / "out")["input"] == str(single_run)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_working_directory_is_last_on_import_path(run_rul, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    with pytest.raises(SystemExit):
        run_rul("compare")
    assert sys.path[-1] == str(tmp_path)
