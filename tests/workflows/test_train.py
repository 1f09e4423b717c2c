"""The training workflow, and that both front ends get the same result from it."""

import json

import numpy as np
import pandas as pd
import pytest
import torch

from rul import InputError, api
from rul.core.io.output_directory import lock_directory
from rul.core.settings import load_default_config
from rul.core.verdict import DO_NOT_USE, LIFE_DISTRIBUTION, Verdict
from rul.sources.simulated_linings import lining_table
from rul.workflows.runs.directory import RunDirectory
from rul.workflows.train import TrainingOptions, train_model

LIFE_COLUMNS = {"unit": "unit", "time": "cycle", "failed": True}
SIGNAL_COLUMNS = {"unit": "pad", "time": "day", "signal": "mm"}
SHORT_TRAINER = {"max_epochs": 1, "limit_train_batches": 3}


@pytest.fixture(scope="module")
def histories(pumps, to_frame):
    return to_frame(pumps.fleet.select_units(range(12)))


@pytest.fixture
def weibull_config(histories, tmp_path):
    histories.to_csv(tmp_path / "histories.csv", index=False)
    data = load_default_config("data/table") | LIFE_COLUMNS | {"path": str(tmp_path / "histories.csv")}
    groups = {"model": load_default_config("model/weibull"), "data": data}
    return load_default_config("train") | groups | {"output": str(tmp_path / "run")}


@pytest.mark.parametrize(
    ("model_name", "model_options", "columns"),
    [
        ("history_rnn", {"hidden": 4, "members": 2}, LIFE_COLUMNS),
        ("trees", {"trees": 5}, LIFE_COLUMNS),
        ("lstm", {"hidden": 4}, SIGNAL_COLUMNS),
    ],
)
def test_fit_and_train_command_give_same_model_and_verdict(
    run_rul, histories, tmp_path, model_name, model_options, columns
):
    path = tmp_path / "histories.csv"
    (histories if columns is LIFE_COLUMNS else lining_table(8)).to_csv(path, index=False)
    groups = {"model": model_options, "data": columns | {"path": path}, "trainer": SHORT_TRAINER}
    overrides = [f"{group}.{key}={value}" for group, options in groups.items() for key, value in options.items()]
    run_rul("train", f"model={model_name}", "data=table", *overrides, "seed=3", "logger=none", f"output={tmp_path}/run")
    trained = api.load(tmp_path / "run")
    fitted = api.fit(path, model=model_name, trainer=SHORT_TRAINER, seed=3, **model_options, **columns)

    torch.testing.assert_close(fitted.model.state_dict(), trained.model.state_dict(), rtol=0, atol=0)
    pd.testing.assert_frame_equal(fitted.predict(path), trained.predict(path), check_exact=True)
    assert fitted.model.metadata.source_options == trained.model.metadata.source_options
    assert fitted.verdict == trained.verdict
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert (metrics["verdict"], metrics["verdict_reason"]) == tuple(fitted.verdict)


def test_backtest_overrules_cross_validation_in_fit_and_train(run_rul, tmp_path):
    rng = np.random.default_rng(0)
    lives = rng.exponential(400, 300)
    lives = np.where(lives < 100, lives, 100 + rng.exponential(20, 300))  # the hazard rises twentyfold on day 100
    start = pd.Timestamp("2025-01-01")
    dates = {"installed": start, "ended": start + pd.to_timedelta(np.ceil(lives), "D")}
    path = tmp_path / "lifetimes.csv"
    pd.DataFrame({"unit": range(300), **dates}).to_csv(path, index=False)
    options = {"unit": "unit", "installed": "installed", "ended": "ended", "backtest": "2025-04-10"}

    overrides = [f"data.{key}={value}" for key, value in (options | {"path": path}).items()]
    run_rul("train", "model=weibull", "data=table", *overrides, "logger=none", f"output={tmp_path}/run")
    fitted = api.fit(path, model="weibull", **options)
    assert fitted.verdict.name == DO_NOT_USE
    assert fitted.verdict == api.load(tmp_path / "run").verdict

    # With no failure after the date, nothing can overrule it.
    censored = pd.DataFrame({"unit": range(300), **dates}).assign(failed=lives < 98)
    assert api.fit(censored, model="weibull", failed="failed", **options).verdict.name == LIFE_DISTRIBUTION


def test_evaluation_at_new_horizon_can_overrule_cross_validation(histories, monkeypatch):
    model = api.fit(histories, model="weibull", test=0, horizon=10, **LIFE_COLUMNS)
    rejection = Verdict(DO_NOT_USE, "The failure count is biased.")
    monkeypatch.setattr("rul.evaluation.life.decide_verdict", lambda *_: rejection)
    assert model.evaluate(histories).verdict == model.verdict != rejection
    assert model.evaluate(histories, horizon=20).verdict == rejection


def test_evaluation_never_reads_a_subset_of_the_training_tables(run_rul, histories, tmp_path):
    path = tmp_path / "histories.csv"
    histories.to_csv(path, index=False)
    with pytest.raises(InputError, match=r"data\.path"):
        api.fit(path, model="weibull", **LIFE_COLUMNS).evaluate()

    attributes = pd.DataFrame({"unit": histories.unit.unique(), "site": ["north", "south"] * 6})
    api.fit(path, model="weibull", attributes=attributes, **LIFE_COLUMNS).save(tmp_path / "run")
    with pytest.raises(SystemExit, match=r"data\.path"):
        run_rul("evaluate", f"run={tmp_path}/run", f"output={tmp_path}/evaluation")


def test_train_model_without_directory_prints_and_writes_nothing(weibull_config, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    result = train_model(TrainingOptions.from_mapping(weibull_config))
    assert result.predictor.metadata.name == "weibull"
    assert capsys.readouterr().out == ""
    assert [path.name for path in tmp_path.iterdir()] == ["histories.csv"]


def test_finished_run_is_reused_only_with_same_data(weibull_config, histories, tmp_path):
    directory = RunDirectory(tmp_path / "run", weibull_config, reuses_finished=True)
    options = TrainingOptions.from_mapping(weibull_config)
    with lock_directory(directory.path):
        first = train_model(options, directory)
        config_path = directory.path / "run.yaml"
        config_path.write_text(config_path.read_text().replace("  augment: true\n", ""))  # as if the option were new
        modification_time = (directory.path / "model.pt").stat().st_mtime_ns

        second = train_model(options, directory)
        assert second.predictor is None
        assert second.metrics["last"]["rmse"] == pytest.approx(first.metrics["last"]["rmse"])

        histories.iloc[:-1].to_csv(tmp_path / "histories.csv", index=False)
        with pytest.raises(InputError, match="data has changed"):
            train_model(options, directory)
        assert (directory.path / "model.pt").stat().st_mtime_ns == modification_time
