"""`rul train`: fit, calibrate and evaluate a model."""

from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.utils import instantiate

from rul.cli.output import print_evaluation, print_message, print_output_files
from rul.core.errors import InputError
from rul.core.instantiation import TARGET_KEY
from rul.workflows.runs.directory import RunDirectory
from rul.workflows.train import TrainingOptions, train_model


def run_command(directory: RunDirectory) -> float | None:
    """Return the validation metric that `objective` names, for a hyperparameter search to minimise."""
    objective = str(directory.config["objective"])
    if objective != "rmse" and HydraConfig.get().runtime.choices["hydra/sweeper"] == "basic":
        raise InputError("objective does nothing without a search. Add experiment=search.")
    result = train_model(_parse_options(directory.config), directory, print_message)
    if result.report is None or result.predictor is None:
        print_message(f"{directory.path} is finished already.")
    else:
        print_evaluation(result.report)
        for note in result.predictor.notes:
            print_message(note)
        print_output_files(directory)
    return (result.metrics.get("validation") or {}).get(objective)


def _parse_options(config: dict[str, Any]) -> TrainingOptions:
    values = config | {
        "trainer": _instantiate_arguments(config["trainer"]),
        "scheduler": config.get("scheduler"),
        "explicit_keys": {override.lstrip("+").partition("=")[0] for override in HydraConfig.get().overrides.task},
    }
    for group in ("callbacks", "logger"):
        values[group] = {name: _instantiate_arguments(spec) for name, spec in (config.get(group) or {}).items()}
    return TrainingOptions.from_mapping(values)


def _instantiate_arguments(spec: Any) -> Any:
    """Replace each argument in `spec` that has a `_target_` of its own with an instance."""
    if not isinstance(spec, dict):
        return spec
    nested_specs = {key: value for key, value in spec.items() if isinstance(value, dict) and TARGET_KEY in value}
    return spec | {key: instantiate(value, _convert_="all") for key, value in nested_specs.items()}
