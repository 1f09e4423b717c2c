import functools
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

from rul.cli.main import THREAD_COUNT_VARIABLES, main
from rul.monitoring.fleet import build_bearing_dataset
from rul.sources.simulated_fleet import SimulatedFleet

settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

os.environ.update(dict.fromkeys(THREAD_COUNT_VARIABLES, "1"))  # as the commands do, before anything imports torch
REAL_DATA_DIRECTORY = os.environ.get("RUL_DATA_DIR")


def pytest_runtest_setup(item):
    if item.config.option.markexpr != "extra":
        for mark in item.iter_markers("extra"):
            pytest.importorskip(*mark.args)


@pytest.fixture(scope="session", autouse=True)
def isolated_directories(tmp_path_factory):
    """Keep tests out of the user's own data and cache directories."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RUL_DATA_DIR", REAL_DATA_DIRECTORY or str(tmp_path_factory.mktemp("data")))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def find_real_data():
    """A function that returns the path of a public file or directory, or skips the test if it is absent."""

    def find_path(name):
        if not REAL_DATA_DIRECTORY or not (Path(REAL_DATA_DIRECTORY) / name).exists():
            pytest.skip(f"RUL_DATA_DIR has no {name}")
        return Path(REAL_DATA_DIRECTORY) / name

    return find_path


@pytest.fixture(scope="session")
def run_rul():
    """A function that runs a command in this process. Invalid input raises SystemExit with its message."""

    def run_command(*arguments):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "argv", ["rul", *map(str, arguments)])
            main()

    return run_command


@pytest.fixture(scope="session")
def pumps():
    """A small simulated data set."""
    return SimulatedFleet(units=30, life=60).load()


@pytest.fixture(scope="session")
def to_frame():
    def convert_fleet(fleet):
        frame = pd.DataFrame(fleet.readings, columns=list(fleet.columns))
        return frame.assign(unit=fleet.names[fleet.unit_index], cycle=fleet.age)

    return convert_fleet


@pytest.fixture(scope="session")
def fit_model():
    """A function that trains a model briefly on a data set, and returns its predictor."""
    from rul.training.runner import TrainerOptions, TrainingRunner

    def train(model, dataset, epochs=1, batches=None, **options):
        run = TrainingRunner(TrainerOptions(max_epochs=epochs, limit_train_batches=batches))
        task = model.select_task(["life", "forecast", "bearing_life"])
        return run.fit(model, model.datamodule_classes[task](dataset, **options))

    return train


@pytest.fixture(scope="session")
def get_run_directory(run_rul, tmp_path_factory):
    """A function that returns the directory of a short, cached `rul train` of a model on simulated pumps."""

    @functools.cache
    def train(model):
        output = tmp_path_factory.mktemp(model)
        overrides = "data.units=30", "data.life=60", "trainer.max_epochs=3", "model.members=2"
        run_rul("train", f"model={model}", "data=demo", *overrides, f"output={output}")
        return output

    return train


@pytest.fixture(scope="session")
def simulate_health_table():
    """A function that simulates a health table whose level rises fivefold over the last 50 snapshots."""

    def simulate_table(seed, life=150, channels=1):
        rng = np.random.default_rng(seed)
        snapshot = np.arange(1, life + 1)
        wear = 5 ** ((snapshot - life + 50).clip(min=0) / 50)
        tables = []
        for channel in range(1, channels + 1):
            level = 0.1 * wear ** (1 / channel) * np.exp(0.03 * rng.standard_normal(life))
            keys = {"snapshot": snapshot, "time": 600.0 * (snapshot - 1), "bearing": f"b{channel}", "channel": channel}
            tables.append(pd.DataFrame(keys | {"health_index": 1.1 * level, "rms": level, "kurtosis": 2 + wear}))
        return pd.concat(tables).sort_values(["snapshot", "channel"], ignore_index=True)

    return simulate_table


@pytest.fixture(scope="session")
def health_tables(simulate_health_table):
    return {f"m{seed}": simulate_health_table(seed, life) for seed, life in enumerate((110, 260, 150, 190))}


@pytest.fixture(scope="session")
def bearing_dataset(health_tables):
    return build_bearing_dataset("simulated", health_tables, True, None)


@pytest.fixture(scope="session")
def health_directory(health_tables, tmp_path_factory):
    directory = tmp_path_factory.mktemp("machines")
    for name, table in health_tables.items():
        table.to_csv(directory / f"{name}.csv", index=False)
    return directory
