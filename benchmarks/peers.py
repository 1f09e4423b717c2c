"""The same operations in rul and in other packages, in CPU time on one thread."""

import os
import shutil
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from unittest.mock import patch

import numpy as np
import torch
import yaml

from benchmarks import bayesian, deconvolution
from benchmarks.deconvolution import measure_cpu_seconds
from benchmarks.process import train_fd001
from benchmarks.reporting import Row
from rul.core.fleet import Fleet
from rul.core.settings import CONFIG_DIRECTORY
from rul.datamodules.fleet import FleetDataModule
from rul.nn.variational import VariationalNetwork
from rul.predictors.features.sequences import FeatureSequences
from rul.predictors.life.window import WindowPredictor
from rul.predictors.serialization import model_file
from rul.sources.cmapss import DOWNLOAD, Cmapss

BATCH_SIZE = 128
RESAMPLE_COUNT = 8


def build_comparison_row(
    operation: str, peer: str, rul_seconds: float, peer_seconds: float, target: float | str = ""
) -> Row:
    """Return a row with both times and their ratio. `target` is the ratio that rul should reach."""
    times = {"rul, ms": 1000 * rul_seconds, "peer, ms": 1000 * peer_seconds}
    return (
        {"operation": operation, "peer": peer} | times | {"times faster": peer_seconds / rul_seconds, "target": target}
    )


def compare_training_steps() -> list[Row]:
    """A training step of the same network: forward, KL, backward and Adam."""
    torch.manual_seed(0)
    timings = [compare(clock=process_time) for compare in (bayesian.compare_bigru_step, bayesian.compare_lstm_step)]
    return [build_comparison_row(*timing, target=3) for timing in timings]


def compare_prediction() -> list[Row]:
    """Calibrated prediction of all FD001 test rows, from raw readings. blitz gets its windows precomputed."""
    fleet = Cmapss().load().test
    models = {}
    for name in ("bigru_ivbi", "history_rnn"):
        train_fd001(name)
        models[name] = model_file.load_model(name)
    model = models["bigru_ivbi"]
    histories, _ = FeatureSequences.from_fleet(model.align_columns(fleet), model.preprocessor)
    windows = model.data.window_sampler.gather_windows(histories, torch.arange(len(histories.age)))
    # The times include compilation.
    rul_seconds = {name: measure_cpu_seconds(predictor.predict, fleet) for name, predictor in models.items()}
    blitz_seconds = bayesian.measure_blitz_prediction(windows, model.options.hidden, model.options.layers, process_time)
    errors = compute_monte_carlo_errors(model, fleet)
    error = {"Monte Carlo error, cycles": f"{np.sqrt(np.mean(errors**2)):.2f} RMS, {errors.max():.2f} at most"}
    return [
        build_comparison_row("bigru_ivbi", "100 passes in blitz", rul_seconds["bigru_ivbi"], blitz_seconds, 8) | error,
        build_comparison_row("history_rnn", "100 passes in blitz", rul_seconds["history_rnn"], blitz_seconds, 100),
    ]


def compute_monte_carlo_errors(model: WindowPredictor, fleet: Fleet) -> np.ndarray:
    """Return, for every tenth row, the standard deviation of the predicted life over weight samples."""
    sample_outputs = VariationalNetwork.sample_outputs
    rows = np.arange(0, len(fleet.age), 10)

    def predict_with_seed_offset(seed_offset: int) -> np.ndarray:
        with patch.object(
            VariationalNetwork,
            "sample_outputs",
            lambda self, x, count, seed: sample_outputs(self, x, count, seed + seed_offset),
        ):
            return model.predict(fleet, rows).point

    return np.std([predict_with_seed_offset(1000 * repeat) for repeat in range(RESAMPLE_COUNT)], axis=0, ddof=1)


def compare_data_loading() -> list[Row]:
    """FD001 from text files to one epoch of batches: 14 sensors, scaled, in windows of 30, with 20% held out."""
    paper_options = yaml.safe_load((CONFIG_DIRECTORY / "experiment" / "paper_engine.yaml").read_text())["data"]
    options = paper_options | {"pca": None, "validation": 0.2, "batch_size": BATCH_SIZE}

    def load_with_rul() -> None:
        data = FleetDataModule(Cmapss().load(), **options)
        data.prepare()
        sum(1 for _ in data.build_training_epoch())

    with TemporaryDirectory() as root:
        os.environ["RUL_DATASETS_DATA_ROOT"] = root  # read on import
        from rul_datasets import CmapssReader, RulDataModule

        def load_with_peer() -> None:
            data = RulDataModule(CmapssReader(fd=1), BATCH_SIZE)
            with warnings.catch_warnings(action="ignore"):
                data.prepare_data()
                data.setup()
                sum(1 for _ in data.train_dataloader())

        measure_first_load = partial(
            _measure_without_cache, Path(root) / "CMAPSS", partial(measure_cpu_seconds, load_with_peer)
        )
        first_seconds, cached_seconds, seconds = np.min(
            [
                (measure_first_load(), measure_cpu_seconds(load_with_peer), measure_cpu_seconds(load_with_rul))
                for _ in range(9)
            ],
            0,
        )
    return [
        build_comparison_row("the first time", "rul-datasets", seconds, first_seconds, 3),
        build_comparison_row(
            "once the peer has saved its split and scaler", "rul-datasets", seconds, cached_seconds, 3
        ),
    ]


def _measure_without_cache(directory: Path, measure: Callable[[], float]) -> float:
    """Call `measure` with only the raw files in `directory`. rul-datasets downloads nothing if that exists."""
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    for part in ("train", "test", "RUL"):
        shutil.copy(DOWNLOAD.fetch(f"{part}_FD001.txt"), directory)
    return measure()


def compare_vibration() -> list[Row]:
    """Deconvolving and reading the recordings of IMS test 2."""
    iteration_seconds = deconvolution.measure_speed()["ms per iteration"] / 1000
    reading_seconds = deconvolution.measure_reading()["seconds"]
    return [
        *(
            build_comparison_row(
                f"{method}, per iteration, {state}",
                "pysdkit",
                iteration_seconds[state, method],
                iteration_seconds[state, "pysdkit"],
                100,
            )
            for method in ("ACYCBD", "OACYCBD")
            for state in ("healthy", "damaged")
        ),
        build_comparison_row(
            "reading every file", "pandas.read_csv", reading_seconds["rul"], reading_seconds["pandas.read_csv"], 2
        ),
    ]
