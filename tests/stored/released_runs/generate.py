"""Write the files of this directory. Run it here, with commit 39651ea on PYTHONPATH; never replace its output."""

import shutil
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytorch_lightning as pl
from rul.commands.cli import main

from rul import datamodules, models
from rul.monitoring.datasets import OwnBearings
from rul.sources.simulated_fleet import SimulatedFleet
from rul.sources.simulated_linings import lining_table

TRAIN_ARGUMENTS = (
    "train data=demo data.units=12 data.life=30 model=history_rnn model.members=2 model.hidden=4 logger=none "
    "trainer.max_epochs=2 trainer.limit_train_batches=2 trainer.accelerator=cpu"
)


def run_command(arguments):
    with patch.object(sys, "argv", ["rul", *arguments.split()]):
        main()


def interrupt_second_epoch(model, *_):
    if model.current_epoch:
        raise KeyboardInterrupt


def write_run_directories():
    run_command(f"{TRAIN_ARGUMENTS} output=finished")
    shutil.rmtree("finished/checkpoints")
    for name in ("report.html", "predictions.csv"):
        Path("finished", name).unlink()
    with patch.object(models.Model, "on_train_batch_start", interrupt_second_epoch):
        try:
            run_command(f"{TRAIN_ARGUMENTS} output=interrupted")
        except SystemExit:
            return


def write_health_tables():
    Path("health").mkdir()
    for seed, snapshot_count in enumerate((70, 90, 80)):
        snapshot = np.arange(1, snapshot_count + 1)
        degradation = 5 ** ((snapshot - snapshot_count + 30).clip(min=0) / 30)
        rms = 0.1 * degradation * np.random.default_rng(seed).lognormal(0, 0.03, snapshot_count)
        columns = {"snapshot": snapshot, "time": 600 * (snapshot - 1), "bearing": "b", "channel": 1}
        columns |= {"health_index": 1.1 * rms, "rms": rms, "kurtosis": 2 + degradation}
        pd.DataFrame(columns).round(3).to_csv(f"health/m{seed}.csv", index=False)


def write_checkpoints():
    fleet = datamodules.FleetDataModule(SimulatedFleet(units=12, life=30), window=6)
    signal = datamodules.SignalDataModule(lining_table(8), unit="pad", time="day", signal="mm")
    bearings = OwnBearings(path="health", failed=True)
    cases = {
        "bigru_ivbi": (models.BiGRUIVBI(hidden=2, members=2, samples=2), fleet),
        "auto": (models.Auto(trees=3, leaves=2, hidden=2, members=2), fleet),
        "signal_lstm": (models.LSTM(hidden=2), signal),
        "hinn": (models.HINN(hidden=2, blocks=1), datamodules.HealthDataModule(bearings, lookback=8, horizon=4)),
        "wear": (models.Wear(), datamodules.SymptomDataModule(bearings)),
    }
    Path("checkpoints").mkdir()
    expected_metrics = {}
    for name, (model, data) in cases.items():
        trainer = pl.Trainer(max_epochs=1, limit_train_batches=3, logger=False, enable_checkpointing=False)
        trainer.fit(model, data)
        trainer.save_checkpoint(f"checkpoints/{name}.ckpt", weights_only=True)
        metrics = trainer.test(model, data, verbose=False)[0]
        expected_metrics[name] = {key: value for key, value in metrics.items() if key.endswith(("/rmse", "/crps"))}
    rows = [(name, *item) for name, metrics in expected_metrics.items() for item in metrics.items()]
    pd.DataFrame(rows, columns=["checkpoint", "metric", "value"]).to_csv("checkpoints/metrics.csv", index=False)


if __name__ == "__main__":
    write_run_directories()
    write_health_tables()
    write_checkpoints()
