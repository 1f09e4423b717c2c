"""Running one command with one set of options, alone or as part of a sweep."""

import gc
import re
import sys
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict

from rul.core.errors import InputError
from rul.workflows.runs.directory import RunDirectory

REPEAT_CONFIG_NAME = "_repeat"  # the generated config that repeats a stored run.yaml
_SINGLE_CHOICE_GROUPS = ("model", "data", "rig", "trainer", "optimizer", "scheduler")


@dataclass(frozen=True)
class Job:
    """Validates a composed config, and passes it to its module in `rul.cli.commands`.

    Attributes:
        overrides: The overrides as the user typed them.
        required_keys: The top-level keys that the config must have.
        allowed_keys: Those that it may have.
    """

    overrides: list[str]
    required_keys: set[str]
    allowed_keys: set[str]

    def run(self, config: DictConfig, output_directory: Path) -> float | None:
        """Run the command, and return its objective for a hyperparameter search, if it has one."""
        with open_dict(config):
            config.overrides = []  # those of a repeated run may hold interpolations that no longer resolve
        self._validate_config(config)
        options = resolve_config(config) | {"overrides": self.overrides, "version": version("rul")}
        is_sweep = HydraConfig.get().mode == RunMode.MULTIRUN
        return _import_command(config.command).run_command(RunDirectory(output_directory, options, is_sweep))

    def _validate_config(self, config: DictConfig) -> None:
        if missing_keys := sorted(OmegaConf.missing_keys(config) | self.required_keys - set(config)):
            raise InputError(f"rul {config.command} needs {', '.join(f'{key}=...' for key in missing_keys)}")
        referenced_keys = list_interpolated_keys(OmegaConf.to_yaml(config))
        if unknown_keys := set(config) - self.allowed_keys - {"overrides", *referenced_keys}:
            raise InputError(f'There is no option "{min(map(str, unknown_keys))}". --help lists the options.')
        hydra_config = HydraConfig.get()
        if hydra_config.job.config_name == REPEAT_CONFIG_NAME:
            return
        for group in _SINGLE_CHOICE_GROUPS:
            if group in config and group not in hydra_config.runtime.choices:  # Hydra records no choice for a list
                raise InputError(f"{group} takes one name, not a list. To run each in turn, write -m {group}=a,b")


def resolve_config(config: DictConfig) -> dict[str, Any]:
    """Return `config` as plain containers, with its interpolations resolved."""
    return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))


def list_interpolated_keys(yaml_text: str) -> list[str]:
    """Return the top-level keys that the interpolations in `yaml_text` read.

    >>> list_interpolated_keys("${paper.stop} ${oc.select:width,null}")
    ['paper', 'width']
    """
    return re.findall(r"\$\{(?:[\w.]+:)?\s*\.*(\w+)", yaml_text)


def add_working_directory_to_path() -> None:
    """Make the user's modules importable. They come last, so that none shadows a library."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def _import_command(command: str) -> ModuleType:
    """Import with the garbage collector off, which otherwise takes a quarter of torch's import time."""
    gc.disable()
    try:
        return import_module(f"rul.cli.commands.{command}")
    finally:
        gc.freeze()
        gc.enable()
