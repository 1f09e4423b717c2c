"""Finding the runs below a directory, and reading their options and metrics."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from rul.core.errors import InputError
from rul.core.io.manifest import METADATA_DIRECTORY, RUN_CONFIG_NAME, read_run_config
from rul.workflows.runs.config import INCIDENTAL_KEYS, flatten_mapping
from rul.workflows.runs.directory import METRICS_FILE_NAME

FlatMapping = dict[str, Any]

# The `data.*` options that do not describe the test data: a model keeps those of its training.
_TRAINING_DATA_KEYS = {
    *("sensors", "scaling", "pca", "denoise", "window", "context", "pad", "augment", "validation", "batch_size"),
    *("test", "split_seed", "split", "lookback", "horizon", "shown", "backtest"),
}
_METRIC_BY_NAME_KEY = {"model.name": "model", "data.name": "trained_on", "tested.name": "tested_on"}


class RunCollection(NamedTuple):
    """`options` and `metrics` have one row for each finished run, and one column for each dotted key."""

    options: pd.DataFrame
    metrics: pd.DataFrame
    unfinished_directories: list[Path]


def read_runs(root: Path) -> RunCollection:
    """Read the trainings and evaluations at any depth below `root` or, if there are none, the runs of `rul index`.

    Raises:
        InputError: If no run is finished, or a run.yaml or metrics.json is damaged.
    """
    config_paths = [path for path in sorted(root.rglob(RUN_CONFIG_NAME)) if METADATA_DIRECTORY not in path.parts]
    configs = {path.parent: flatten_mapping(read_run_config(path.parent)) for path in config_paths}
    for directory, config in configs.items():
        if not config and (directory / "model.pt").exists():
            raise InputError(f"{directory / RUN_CONFIG_NAME} is damaged: it should hold the options of a run.")
    commands = {config.get("command") for config in configs.values()} & {"train", "evaluate"} or {"index"}
    directories = [directory for directory, config in configs.items() if config.get("command") in commands]
    finished_runs = {
        directory: (configs[directory], _read_metrics(directory))
        for directory in directories
        if (directory / METRICS_FILE_NAME).exists()
    }
    if not finished_runs:
        raise InputError(f"There is no finished run of `rul train` or `rul evaluate` in {root}.")
    if "evaluate" in commands:
        finished_runs = {directory: _to_evaluation(directory, *run) for directory, run in finished_runs.items()}
    return RunCollection(
        options=pd.DataFrame([options for options, _ in finished_runs.values()], dtype=object),
        metrics=pd.DataFrame([metrics for _, metrics in finished_runs.values()]),
        unfinished_directories=[directory for directory in directories if directory not in finished_runs],
    )


def _read_metrics(directory: Path) -> FlatMapping:
    path = directory / METRICS_FILE_NAME
    try:
        return flatten_mapping(json.loads(path.read_bytes()))
    except (ValueError, AttributeError):
        raise InputError(f"{path} is damaged: it should hold a JSON object.") from None


def _to_evaluation(directory: Path, config: FlatMapping, metrics: FlatMapping) -> tuple[FlatMapping, FlatMapping]:
    """Merge the options of the training, of the test data (`tested.*`) and of the evaluation (`evaluate.*`)."""
    if config["command"] == "train":
        training_config = config
    else:
        training_config = _find_training_config(directory, Path(str(config["run"])).expanduser())
    default_test_options = _get_test_data_options(training_config)
    test_options = _get_test_data_options(config)
    if test_options.get("tested.name") in (None, default_test_options.get("tested.name")):
        test_options = default_test_options | test_options

    options = training_config | test_options
    for key in sorted(config.keys() - training_config.keys() - INCIDENTAL_KEYS):
        if not key.startswith(("data.", "run")):
            options[f"evaluate.{key}"] = config[key]
    for key, metric_name in _METRIC_BY_NAME_KEY.items():
        options[key] = metrics.get(metric_name) or options.get(key, "unknown")
    if test_options != default_test_options or options["data.name"] != options["tested.name"]:
        metrics = {key: value for key, value in metrics.items() if not key.startswith("validation.")}
    return options, metrics


def _find_training_config(evaluation_directory: Path, run: Path) -> FlatMapping:
    """Resolve `run` against the evaluation's unknown working directory, usually a parent of its output."""
    for base_directory in (*evaluation_directory.resolve().parents, Path.cwd()):
        path = base_directory / run
        config = read_run_config(path.parent if path.is_file() else path)
        if config.get("command") == "train":
            return flatten_mapping(config)
    return {"command": "train", "run": str(run)}  # with unknown options, it must not be averaged with another run


def _get_test_data_options(config: FlatMapping) -> FlatMapping:
    options = {key.removeprefix("data."): value for key, value in config.items() if key.startswith("data.")}
    return {
        f"tested.{key}": value for key, value in options.items() if key not in _TRAINING_DATA_KEYS and value is not None
    }
