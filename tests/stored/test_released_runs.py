"""Run directories and Lightning checkpoints that an earlier release wrote. released_runs/generate.py made them."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import pytorch_lightning as pl
import torch

from rul import InputError, datamodules, models
from rul.monitoring.datasets import OwnBearings
from rul.sources.simulated_fleet import SimulatedFleet
from rul.sources.simulated_linings import lining_table

pytestmark = pytest.mark.filterwarnings("ignore:::pytorch_lightning")
RELEASED_DIRECTORY = Path(__file__).parent / "released_runs"
FLEET = SimulatedFleet(units=12, life=30)
BEARINGS = OwnBearings(path=str(RELEASED_DIRECTORY / "health"), failed=True)
CHECKPOINT_CASES = {
    "bigru_ivbi": (models.BiGRUIVBI, lambda: datamodules.FleetDataModule(FLEET, window=6)),
    "auto": (models.Auto, lambda: datamodules.FleetDataModule(FLEET, window=6)),
    "signal_lstm": (
        models.LSTM,
        lambda: datamodules.SignalDataModule(lining_table(8), unit="pad", time="day", signal="mm"),
    ),
    "hinn": (models.HINN, lambda: datamodules.HealthDataModule(BEARINGS, lookback=8, horizon=4)),
    "wear": (models.Wear, lambda: datamodules.SymptomDataModule(BEARINGS)),
}


def read_metrics(directory):
    return json.loads((directory / "metrics.json").read_text())


@pytest.fixture
def finished_run(tmp_path):
    return shutil.copytree(RELEASED_DIRECTORY / "finished", tmp_path / "runs/finished")


def test_finished_run_is_evaluated_and_compared(run_rul, finished_run, tmp_path):
    run_rul("evaluate", f"run={finished_run}", f"output={tmp_path}/evaluation")
    expected = read_metrics(finished_run)
    for protocol in ("last", "all", "validation"):
        assert read_metrics(tmp_path / "evaluation")[protocol] == pytest.approx(expected[protocol], rel=1e-4)
    run_rul("compare", f"input={tmp_path}/runs", f"output={tmp_path}/comparison")
    comparison = pd.read_csv(tmp_path / "comparison/comparison.csv")
    assert comparison["all.rmse_mean"].tolist() == pytest.approx([expected["all"]["rmse"]], rel=1e-4)


def test_finished_run_predicts(run_rul, finished_run, to_frame, tmp_path):
    fleet = FLEET.load().test
    to_frame(fleet).to_csv(tmp_path / "units.csv", index=False)
    run_rul("predict", f"run={finished_run}", f"input={tmp_path}/units.csv", "curves=0", f"output={tmp_path}/ranking")
    predicted = pd.read_csv(tmp_path / "ranking/predictions.csv", dtype={"unit": str}).set_index("unit").rul
    errors = predicted[fleet.names] - fleet.remaining_life[fleet.last_row]
    assert (errors**2).mean() ** 0.5 == pytest.approx(read_metrics(finished_run)["last"]["rmse"], rel=1e-2)


def test_interrupted_run_is_resumed_from_its_run_yaml(run_rul, finished_run, tmp_path, capsys):
    directory = shutil.copytree(RELEASED_DIRECTORY / "interrupted", tmp_path / "interrupted")
    run_rul("train", "-cd", directory, "-cn", "run", f"output={directory}")
    assert "Resuming after epoch 1" in capsys.readouterr().out
    assert read_metrics(directory)["all"]["rmse"] == pytest.approx(read_metrics(finished_run)["all"]["rmse"], rel=1e-3)


@pytest.mark.parametrize("name", CHECKPOINT_CASES)
def test_checkpoint_gives_its_recorded_test_metrics(name):
    model_class, build_datamodule = CHECKPOINT_CASES[name]
    path = RELEASED_DIRECTORY / f"checkpoints/{name}.ckpt"
    model = model_class.load_from_checkpoint(path)
    # An optimizer's state is stored by position, so resuming needs the parameters in their recorded order.
    checkpoint = torch.load(path)
    model.on_load_checkpoint(checkpoint)
    parameter_names = list(dict(model.named_parameters()))
    assert [key for key in checkpoint["state_dict"] if key in parameter_names] == parameter_names

    trainer = pl.Trainer(logger=False, enable_progress_bar=False, accelerator="cpu")
    [metrics] = trainer.test(model, build_datamodule(), verbose=False)
    expected = pd.read_csv(RELEASED_DIRECTORY / "checkpoints/metrics.csv").query("checkpoint == @name")
    assert [metrics[key] for key in expected.metric] == pytest.approx(expected.value.tolist(), rel=1e-3)


def test_checkpoint_of_later_format_is_rejected():
    with pytest.raises(InputError, match="format 99"):
        models.Weibull().on_load_checkpoint({"rul_format": 99, "state_dict": {}})
