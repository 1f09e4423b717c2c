"""Building models and data sources from the `model.*` and `data.*` options."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from rul.core.errors import InputError
from rul.core.fleet import Dataset
from rul.core.instantiation import TARGET_KEY, instantiate_class, resolve_class
from rul.core.settings import CONFIG_DIRECTORY, load_default_config
from rul.predictors.base import Task
from rul.sources.table import PATH_OPTIONS, Table
from rul.sources.table.forecasting import SignalTable

if TYPE_CHECKING:
    from rul.datamodules.base import Source
    from rul.models import Model

# A model file stores the short name of a built-in source, so that its class can move.
SOURCE_TARGETS = {
    "cmapss": "rul.sources.cmapss.Cmapss",
    "simulated_fleet": "rul.sources.simulated_fleet.SimulatedFleet",
    "table": "rul.sources.table.Table",
    "ims": "rul.monitoring.datasets.Ims",
    "femto": "rul.monitoring.datasets.Femto",
    "simulated_bearings": "rul.monitoring.datasets.SimulatedBearings",
    "own_bearings": "rul.monitoring.datasets.OwnBearings",
}
# The `data.*` options of the DataModules. All others belong to the source.
_DATAMODULE_DEFAULTS = load_default_config("data/_life") | load_default_config("data/_forecast")


@dataclass(frozen=True)
class _InMemoryTable:
    """A table source whose options hold DataFrames in place of some paths."""

    table_class: type[Table]
    options: dict[str, Any]

    def load(self) -> Dataset:
        return self.table_class.read(self.options.get("path"), self.options)


def build_model(options: Mapping[str, Any]) -> "Model":
    """Instantiate the model that the `model.*` `options` describe.

    A user's class gets only the options that differ from their defaults, as it may not accept the others.
    """
    from rul.models import Model  # imports Lightning, which evaluation does not need

    spec = {key: value for key, value in options.items() if key != "name"}
    if not spec[TARGET_KEY].startswith("rul."):
        defaults = find_default_config("model", options)
        spec = {key: value for key, value in spec.items() if key not in defaults or value != defaults[key]}
    return instantiate_class(spec, Model)


def build_source(options: Mapping[str, Any], task: Task = "life") -> "Source":
    """Instantiate the source that the `data.*` `options` describe: an object whose `load()` returns a Dataset.

    A table's paths may be DataFrames. For the `task` "signal", a table is read without failure labels.
    """
    if TARGET_KEY not in options:
        raise InputError("This model does not record its data source. Name one with data=...")
    target = options[TARGET_KEY]
    source_class = resolve_class(target)
    if source_class is Table and task == "signal":
        source_class = SignalTable
    if not hasattr(source_class, "load"):
        raise InputError(f"{target} is not a data source: it needs a method load() that returns a Dataset.")
    spec = {key: value for key, value in options.items() if key not in {"name", "tasks", *_DATAMODULE_DEFAULTS}}
    valid_keys = {TARGET_KEY, *getattr(source_class, "model_fields", spec)}
    if unknown_keys := [key for key in spec if key not in valid_keys]:
        raise InputError(f'There is no option "data.{unknown_keys[0]}". `rul train data=... --help` lists the options.')
    if any(isinstance(value, pd.DataFrame) for value in spec.values()):
        return _InMemoryTable(source_class, spec)
    return source_class.from_mapping(spec) if hasattr(source_class, "from_mapping") else instantiate_class(spec)


def serialize_source(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `data.*` `options` as a model file stores them, with absolute paths.

    If any table is a DataFrame, no path is stored: the remaining files alone would be read as different data.
    """
    stored = dict(options)
    path_keys = stored.keys() & PATH_OPTIONS
    has_dataframe = any(isinstance(stored[key], pd.DataFrame) for key in path_keys)
    for key in path_keys:
        if has_dataframe:
            stored[key] = None
        elif isinstance(stored[key], str | Path):
            stored[key] = str(Path(stored[key]).expanduser().resolve())
    for name, target in SOURCE_TARGETS.items():
        if target == options[TARGET_KEY]:
            del stored[TARGET_KEY]
            stored["source"] = name
    return stored


def deserialize_source(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `data.*` options for the output of `serialize_source`."""
    options = dict(stored)
    if "source" in options:
        options[TARGET_KEY] = SOURCE_TARGETS[options.pop("source")]
    return options


def validate_tasks(model_name: str, model_tasks: Collection[str], data_options: Mapping[str, Any]) -> None:
    """Raise InputError unless the source in `data_options` serves one of `model_tasks`."""
    tasks = set(model_tasks)
    if tasks.isdisjoint(data_options["tasks"]):
        names = [config["name"] for config in _load_group_configs("data") if not tasks.isdisjoint(config["tasks"])]
        raise InputError(f"model={model_name} does not fit data={data_options['name']}. It fits: {', '.join(names)}.")


def apply_horizon(task: Task, data_options: Mapping[str, Any], horizon: object) -> dict[str, Any]:
    """Return `data_options` with the top-level option `horizon` merged in.

    For a life model, `horizon` is that of the ranking. For a table's signal, it is the same as `data.horizon`. A
    bearing's forecast has only `data.horizon`, in snapshots.
    """
    if task == "life":
        return {**data_options, "horizon": horizon}
    if horizon is None:
        return dict(data_options)
    if task != "signal":
        raise InputError("horizon is for remaining-life models. A forecast has data.horizon.")
    if data_options.get("horizon") not in (None, horizon):
        raise InputError("horizon and data.horizon both say how far to forecast. Give one of them.")
    return {**data_options, "horizon": horizon}


def get_changed_data_options(data_options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the DataModule options in `data_options` that differ from the defaults of their source."""
    defaults = _DATAMODULE_DEFAULTS | find_default_config("data", data_options)
    return {key: value for key, value in data_options.items() if key in _DATAMODULE_DEFAULTS and value != defaults[key]}


def validate_options_used(changed_options: Mapping[str, Any], used_names: Collection[str], consumer: str) -> None:
    """Raise InputError, naming `consumer`, if one of the `data.*` `changed_options` is not in `used_names`."""
    defaults = _DATAMODULE_DEFAULTS | {"horizon": None}  # tables and bearings have different default horizons
    for name, value in changed_options.items():
        if name not in used_names and value != defaults[name]:
            raise InputError(f"data.{name} does nothing for {consumer}. Leave it out.")


def find_default_config(group: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the config in conf/`group` with the name, or else the `_target_`, of `options`; or an empty one."""
    configs = _load_group_configs(group)
    return next((config for key in ("name", TARGET_KEY) for config in configs if config[key] == options.get(key)), {})


def _load_group_configs(group: str) -> list[dict[str, Any]]:
    paths = sorted((CONFIG_DIRECTORY / group).glob("[!_]*.yaml"))
    return [load_default_config(f"{group}/{path.stem}") for path in paths]
