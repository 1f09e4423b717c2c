"""Composing a command's config and starting it, as a single run or as a sweep.

The config is composed and checked first, because Hydra writes to the output directory before a job can reject it.
"""

import argparse
import os
import re
import secrets
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import hydra
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.plugins.search_path_plugin import SearchPathPlugin
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, read_write

from rul.cli.arguments import CommandParser, parse_overrides, quote_value
from rul.cli.errors import exit_on_user_error
from rul.cli.help_text import iter_help_lines
from rul.cli.job import REPEAT_CONFIG_NAME, Job, add_working_directory_to_path, list_interpolated_keys
from rul.core.errors import InputError
from rul.core.io.output_directory import lock_directory
from rul.core.settings import CONFIG_DIRECTORY

# Keys under `hydra` that take effect only if Hydra itself runs the job.
_HYDRA_RUNTIME_KEYS = ("callbacks", "verbose", "output_subdir", "job.env_set", "job_logging.root", "hydra_logging.root")
_SWEEP_ONLY_PATTERN = re.compile(r"\+*hydra[./](launcher|sweep|job\.chdir)[^=]*=(?!basic$|false$)")


class ExtraSearchPaths(SearchPathPlugin):
    """Config directories after the primary one. Hydra's own --config-path would hide the built-in configs."""

    directories: ClassVar[list[Path]] = []

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for directory in self.directories:
            search_path.append("rul", f"file://{directory}")


@exit_on_user_error()
def launch_command(command: str, arguments: list[str], description: str) -> None:
    """Run `command` with its flags and overrides in `arguments`. `description` heads its --help."""
    parser = CommandParser(command, description)
    flags = parser.parse_intermixed_args(arguments)
    add_working_directory_to_path()
    config_directories = [path for path in (flags.config_path, CONFIG_DIRECTORY, flags.config_dir) if path]
    primary_directory = config_directories[0]
    ExtraSearchPaths.directories = config_directories[1:]
    Plugins.instance().register(ExtraSearchPaths)
    if (flags.resolve or flags.package) and not flags.cfg:
        parser.error("--resolve and --package go with --cfg")
    if flags.hydra_help or flags.shell_completion:
        query = ["--hydra-help"] if flags.hydra_help else ["-sc", *flags.overrides]
        return _query_hydra(primary_directory, flags.config_name, query)

    overrides = parse_overrides(flags.overrides, flags.multirun, flags.config_name)
    override_lines = [str(override.input_line) for override in overrides]
    sweep_lines = [str(override.input_line) for override in overrides if override.is_sweep_override()]
    with hydra.initialize_config_dir(str(primary_directory), version_base="1.3"):
        config, job = _compose_job(command, flags.config_name, override_lines, flags.overrides)
        if flags.help:
            return print(parser.format_help(), *iter_help_lines(config), sep="\n")
    config_name = config.hydra.job.config_name
    override_lines.append(f"hydra/ready={config.hydra.runtime.choices['hydra/launcher']}")
    if query := _list_query_flags(flags):
        return _query_hydra(
            primary_directory, config_name, query + [line for line in override_lines if line not in sweep_lines]
        )

    if not OmegaConf.select(config, "output"):
        config.output = f"runs/{command}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
    override_lines.append(f"++output={quote_value(str(config.output))}")
    override_lines.append("hydra.job.chdir=false")  # chdir breaks relative paths
    run_hydra = partial(_run_hydra, primary_directory, config_name, override_lines)
    if flags.multirun or config.hydra.mode == RunMode.MULTIRUN:
        from rul.cli.sweep import run_sweep  # imports joblib

        return run_sweep(config, overrides, job, run_hydra)
    if sweep_lines:
        raise InputError(f"{sweep_lines[0]} has several values: add -m to run each, or write a list as [a,b].")
    if unused_lines := [line for line in override_lines if _SWEEP_ONLY_PATTERN.match(line)]:
        raise InputError(f"{unused_lines[0]} does nothing in a single run. Leave it out, or add -m for a sweep.")
    return _run_single_job(config, job, run_hydra)


def _list_query_flags(flags: argparse.Namespace) -> list[str]:
    """Return the flags that make Hydra print the config or its origin."""
    query = [f"--{name}={value}" for name in ("cfg", "package", "info") if (value := getattr(flags, name))]
    return [*query, "--resolve"] if flags.resolve else query


def _run_single_job(config: DictConfig, job: Job, run_hydra: Callable[..., None]) -> None:
    output_directory = Path(str(config.hydra.run.dir)).expanduser()

    @exit_on_user_error()  # here too, because Hydra would add a message of its own
    def run_job(job_config: DictConfig) -> float | None:
        return job.run(job_config, output_directory)

    with lock_directory(output_directory):
        if any(OmegaConf.select(config.hydra, key) for key in _HYDRA_RUNTIME_KEYS):
            run_hydra(run_job, f"hydra.run.dir={quote_value(str(output_directory))}")
            return
        # Hydra would only compose the config twice more, which takes a tenth of the time of `rul predict`.
        hydra_config: Any = HydraConfig.get()
        with read_write(hydra_config):
            hydra_config.runtime.output_dir = str(output_directory.resolve())
        run_job(OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"]))


def _compose_config(config_name: str, override_lines: list[str]) -> DictConfig:
    """Compose the config, with the settings in conf/hydra/ready for the launcher that `override_lines` choose."""
    launcher_lines = [line for line in override_lines if re.fullmatch(r"hydra/launcher=\w+", line)]
    override_lines = override_lines + [line.replace("launcher", "ready", 1) for line in launcher_lines]
    try:
        return GlobalHydra.instance().config_loader().load_configuration(config_name, override_lines, RunMode.MULTIRUN)
    except ValueError:  # as for model=3
        raise InputError("A choice must be a name. --help lists them.") from None


def _compose_job(
    command: str, config_name: str, override_lines: list[str], typed_overrides: list[str]
) -> tuple[DictConfig, Job]:
    """Compose the config. Its job allows the command's default keys, and those that interpolations read."""
    default_config = _compose_config(command, [])
    default_keys = set(map(str, default_config)) - {"hydra"}
    group_names = set(default_config.hydra.runtime.choices)
    allowed_keys = default_keys | group_names
    if config_name != command:
        user_config = _compose_config(config_name, [])
        is_stored_run = "hydra/ready" not in user_config.hydra.runtime.choices  # run.yaml has no defaults list
        if is_stored_run:
            defaults = ["common", f"{config_name}@_global_", "_self_"]
            ConfigStore.instance().store(REPEAT_CONFIG_NAME, {"defaults": defaults})
            config_name = REPEAT_CONFIG_NAME
            allowed_keys |= set(map(str, user_config))
    config = _compose_config(config_name, override_lines)
    if config.get("command") != command:
        raise InputError(f"command cannot be set: it is {command}. A config of your own needs it among its defaults.")
    experiment_path = CONFIG_DIRECTORY / "experiment" / f"{config.hydra.runtime.choices.get('experiment')}.yaml"
    if experiment_path.exists():
        allowed_keys.update(list_interpolated_keys(experiment_path.read_text(encoding="utf-8")))
    HydraConfig.instance().set_config(config)
    return config, Job(typed_overrides, default_keys - group_names, allowed_keys)


def _query_hydra(config_directory: Path, config_name: str, arguments: list[str]) -> None:
    """Pass on the flags that Hydra answers without running a job."""
    try:
        _run_hydra(config_directory, config_name, arguments, lambda _: None)
    except ValueError as error:  # as for a shell that Hydra does not know
        raise InputError(" ".join(str(error).split())) from None


def _run_hydra(
    config_directory: Path,
    config_name: str,
    arguments: list[str],
    task: Callable[[DictConfig], object],
    *extra_arguments: str,
) -> None:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # makes Hydra raise its errors instead of printing them
    original_argv = sys.argv
    sys.argv = [sys.argv[0], *arguments, *extra_arguments]
    try:
        hydra.main(str(config_directory), config_name, version_base="1.3")(task)()
    finally:
        sys.argv = original_argv
