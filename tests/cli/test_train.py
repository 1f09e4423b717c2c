import json

import numpy as np
import pandas as pd
import pytest
from hydra import compose, initialize_config_dir
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rul.cli.job import resolve_config
from rul.core.settings import CONFIG_DIRECTORY, load_default_config
from rul.models import Model
from rul.workflows import catalog

SMALL_OVERRIDES = (
    "data=demo",
    "data.units=12",
    "data.life=30",
    "data.window=6",
    "model.members=1",
    "trainer.limit_train_batches=4",
)


def read_metrics(run):
    return json.loads((run / "metrics.json").read_text())


@pytest.mark.parametrize("model", ["bigru_ivbi", "history_rnn"])
@pytest.mark.slow
def test_metrics_match_predictions_and_are_reproduced_by_evaluate(run_rul, get_run_directory, model, tmp_path):
    run = get_run_directory(model)
    rows = pd.read_csv(run / "predictions.csv")
    scores = read_metrics(run)
    for protocol, protocol_rows in {"all": rows, "last": rows.groupby("unit").tail(1)}.items():
        assert scores[protocol]["rmse"] == pytest.approx(
            np.sqrt(((protocol_rows.rul - protocol_rows.true_rul) ** 2).mean())
        )
        assert scores[protocol]["coverage"] == pytest.approx(
            protocol_rows.true_rul.between(protocol_rows.lower, protocol_rows.upper).mean()
        )
    assert scores["all"]["rmse"] < scores["age_only"]["all"]["rmse"]
    assert scores["simulated"] and "Simulated data" in (run / "report.html").read_text()
    run_rul("evaluate", f"run={run}", f"output={tmp_path}", "failure_cost=10")
    evaluated_metrics = read_metrics(tmp_path)
    assert evaluated_metrics.pop("policy")["model"]["cost_rate"] > 0
    assert evaluated_metrics == scores


def test_tensorboard_has_loss_terms_figures_and_hparams(get_run_directory):
    events = EventAccumulator(str(get_run_directory("bigru_ivbi") / "tensorboard")).Reload()
    assert {"train/mse", "train/kl", "held_out/rmse", "validation/rmse", "last/rmse"} <= set(events.Tags()["scalars"])
    assert len(events.Tags()["images"]) >= 4
    assert b"model.rho" in b"".join(events.PluginTagToContent("hparams").values())


@pytest.mark.slow
def test_resumed_run_matches_uninterrupted_run(run_rul, tmp_path, monkeypatch, capsys):
    options = "train", *SMALL_OVERRIDES, "trainer.max_epochs=3"
    run_rul(*options, f"output={tmp_path / 'whole'}")
    training_step = Model.training_step
    with monkeypatch.context() as patch:
        patch.setattr(
            Model,
            "training_step",
            lambda self, *arguments: 1 / 0 if self.global_step == 9 else training_step(self, *arguments),
        )
        with pytest.raises(ZeroDivisionError):
            run_rul(*options, f"output={tmp_path / 'broken'}")
    with pytest.raises(SystemExit, match="another seed"):
        run_rul(*options, "seed=1", f"output={tmp_path / 'broken'}")
    run_rul(*options, f"output={tmp_path / 'broken'}")
    assert "Resuming after epoch 2" in capsys.readouterr().out
    assert read_metrics(tmp_path / "broken") == read_metrics(tmp_path / "whole")


def test_finished_run_is_not_overwritten(run_rul, get_run_directory):
    run = get_run_directory("history_rnn")
    before = {path: path.read_bytes() for path in run.iterdir() if path.is_file()}
    for command in (["train", *SMALL_OVERRIDES], ["evaluate", f"run={run}"], ["compare", f"input={run}"]):
        with pytest.raises(SystemExit, match="holds"):
            run_rul(*command, f"output={run}")
    assert before == {path: path.read_bytes() for path in before}


@pytest.mark.slow
def test_sweep_is_compared_and_finished_jobs_are_reused(run_rul, tmp_path):
    short_overrides = "trainer.max_epochs=1", "trainer.limit_train_batches=2", "model.samples=2"
    sweep_arguments = (
        "train",
        "-m",
        *SMALL_OVERRIDES,
        *short_overrides,
        "model.rho=0,1",
        "seed=0,1",
        f"output={tmp_path / 'sweep'}",
    )
    run_rul(*sweep_arguments)
    modification_times = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("model.pt")}
    run_rul(*sweep_arguments)
    assert len(modification_times) == 4 and all(
        path.stat().st_mtime_ns == time for path, time in modification_times.items()
    )
    run_rul("compare", f"input={tmp_path / 'sweep'}", f"output={tmp_path / 'table'}")
    table = pd.read_csv(tmp_path / "table" / "comparison.csv").set_index("setting")
    scores = [read_metrics(run)["all"]["rmse"] for run in (tmp_path / "sweep").glob("model.rho=1,*")]
    assert table.runs.to_dict() == {"model.rho=0": 2, "model.rho=1": 2}
    assert scores[0] != scores[1]
    assert table.loc["model.rho=1", ["all.rmse_mean", "all.rmse_std"]].tolist() == pytest.approx(
        [np.mean(scores), np.std(scores, ddof=1)]
    )


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("model.rho=2", "rho=2 is not valid"),
        ("model.rhoo=0.5", '"rho"'),
        ("model=bigru", "bigru_ivbi"),
        ("seed=-1", "seed=-1"),
        ("data.window=0", "window=0"),
        ("data.validation=0", "held-out units"),
        ("data.units=3", "Too few units"),
        ("trainer.accelerator=abacus", "abacus"),
    ],
)
def test_invalid_option_gives_one_line_and_no_directory(run_rul, tmp_path, option, message):
    with pytest.raises(SystemExit, match=message) as exit_info:
        run_rul("train", "data=demo", option, f"output={tmp_path / 'run'}")
    assert "\n" not in str(exit_info.value)
    assert not (tmp_path / "run").exists()


SEARCH_CASE = pytest.param("experiment=search", marks=pytest.mark.extra("hydra_plugins.hydra_optuna_sweeper"))


@pytest.mark.parametrize(
    "choice",
    [
        SEARCH_CASE if path.stem == "search" else f"{path.parent.name}={path.stem}"
        for group in ("model", "data", "experiment")
        for path in sorted((CONFIG_DIRECTORY / group).glob("[!_]*.yaml"))
        if path.stem not in ("custom", "bearing_indices")  # of `rul index`; the manual's test composes it
    ],
)
def test_every_config_holds_valid_options(choice):
    with initialize_config_dir(str(CONFIG_DIRECTORY), version_base="1.3"):
        config = resolve_config(compose("train", [choice, "output=unused"]))
    model = catalog.build_model(config["model"])
    source = catalog.build_source(config["data"])
    assert {"_target_", "name", *model.hparams} == config["model"].keys()
    assert {*type(source).model_fields} <= config["data"].keys()
    # A default in Python is the file's, or none at all.
    kind = model.predictor_class.kind
    assert type(model)().options == type(model.options).from_mapping(load_default_config(f"model/{kind}"))
    for name, field in type(source).model_fields.items():
        assert field.is_required() or not field.get_default(call_default_factory=True), name


@pytest.mark.slow
def test_run_without_test_units_reports_validation_metrics(run_rul, pumps, to_frame, tmp_path, capsys):
    to_frame(pumps.fleet).to_csv(tmp_path / "pumps.csv", index=False)
    table = "data=table", f"data.path={tmp_path}/pumps.csv", "data.unit=unit", "data.time=cycle", "data.failed=true"
    run_rul("train", "model=history_rnn", *table, "data.test=0", "trainer.max_epochs=1", f"output={tmp_path}/run")
    scores = read_metrics(tmp_path / "run")
    assert scores["validation_only"] and scores["all"]["count"] == len(pumps.fleet.age)
    assert scores["all"]["rmse"] == pytest.approx(scores["validation"]["rmse"])
    assert "test, " not in capsys.readouterr().out
