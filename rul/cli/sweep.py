"""Running a sweep: one directory for each job, named after the options that vary, and a summary of the failures."""

import hashlib
import math
import os
import re
import shlex
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from joblib import cpu_count
from omegaconf import DictConfig, OmegaConf

from rul.cli.arguments import quote_value, unquote_values
from rul.cli.job import Job
from rul.cli.worker import JobResult, SweepTask
from rul.core.errors import InputError
from rul.core.io.manifest import is_foreign_file, iter_existing_files, read_run_config
from rul.core.io.output_directory import lock_directory
from rul.core.workers import THREAD_COUNT_VARIABLES

_MAX_NAME_BYTES = 200  # file systems allow 255
_FORWARDED_VARIABLES = ("RUL_DATA_DIR", *THREAD_COUNT_VARIABLES)  # every job inherits these, on any machine
_SWEEPER_FILE_NAMES = ["multirun.yaml", "optimization_results.yaml"]


def run_sweep(config: DictConfig, overrides: list[Override], job: Job, run_hydra: Callable[..., None]) -> None:
    """Run `job` for each point of the sweep. `run_hydra` takes Hydra's task function and further overrides.

    Raises:
        InputError: If the output directory is in use, the launcher fails, or, after all jobs, any job failed.
    """
    output_directory = Path(str(config.hydra.sweep.dir)).expanduser()
    _validate_output_directory(output_directory)
    sweeper = config.hydra.sweeper
    declared_lines = [f"{key}={values}" for key, values in (sweeper.get("params") or {}).items()]
    all_overrides = [*OverridesParser.create().parse_overrides(declared_lines), *overrides]
    override_by_key = {override.key_or_group: override for override in all_overrides}
    swept_keys = {key for key, override in override_by_key.items() if override.is_sweep_override()}
    constant_keys = {"output", *override_by_key} - swept_keys
    hydra_overrides = [
        "hydra.mode=MULTIRUN",
        f"hydra.sweep.dir={quote_value(str(output_directory.resolve()))}",
        f"hydra.job.config.override_dirname.exclude_keys=[{','.join(map(quote_value, constant_keys))}]",
    ]
    if config.hydra.runtime.choices["hydra/launcher"] == "submitit_local" and sweeper.get("max_batch_size", 0) is None:
        hydra_overrides.append(f"hydra.sweeper.max_batch_size={cpu_count()}")  # it starts a whole batch at once
    failure_objective = None
    if direction := sweeper.get("direction"):
        failure_objective = -math.inf if "maximize" in str(direction) else math.inf
    environment = {name: os.environ[name] for name in _FORWARDED_VARIABLES if name in os.environ}

    with (
        lock_directory(output_directory),
        TemporaryDirectory(prefix=".jobs-", dir=output_directory.resolve(), ignore_cleanup_errors=True) as results_path,
    ):
        task = SweepTask(job, swept_keys, Path(results_path), Path.cwd(), environment, failure_objective)
        try:
            run_hydra(task, *hydra_overrides)
        except (RuntimeError, ValueError, ConnectionError) as error:  # such as no Slurm, or no Ray cluster
            cause = str(error).strip().partition("\n")[0]
            raise InputError(f"The launcher stopped: {cause} Finished jobs are kept in {output_directory}") from None
        _report_results(config, output_directory, task.read_results(), failure_objective)


def build_directory_name(swept_overrides: str) -> str:
    """Return a job's directory name: its `swept_overrides`, with a hash appended if they had to be altered."""
    text = unquote_values(swept_overrides)
    name = re.sub(r"[^\w=,.+-]", "_", text).encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
    if name != text:
        return f"{name}-{hashlib.blake2b(os.fsencode(text), digest_size=4).hexdigest()}"
    return name or "job"


OmegaConf.register_new_resolver("folder_name", build_directory_name, replace=True)  # used in conf/common.yaml


def _validate_output_directory(directory: Path) -> None:
    for name in iter_existing_files(directory, _SWEEPER_FILE_NAMES):
        if is_foreign_file(directory / name):
            raise InputError(f"{directory / name} is not a result of a sweep. Move it, or choose another output=...")
    if (directory / "model.pt").exists() or read_run_config(directory).get("command", "compare") != "compare":
        raise InputError(f"{directory} holds a single run, and a sweep needs its own. Choose another output=...")


def _report_results(
    config: DictConfig, directory: Path, results: list[JobResult], failure_objective: float | None
) -> None:
    successes = [result for result in results if not result.error]
    print(f"\n{len(successes)} of {len(results)} jobs finished, each in its own directory in {directory}", flush=True)
    if successes and failure_objective:
        select_best = min if failure_objective > 0 else max
        best = select_best(successes, key=lambda result: result.objective or 0)
        print(f"The best validation {config.objective}, {best.objective:.4g}, is in {directory / best.name}")
    if successes and config.command in ("train", "evaluate", "index"):
        print(f"Compare them with: rul compare input={shlex.quote(str(directory))}", flush=True)
    if failures := [result for result in results if result.error]:
        raise InputError("\n".join(f"Job {result.name} failed: {result.error}" for result in failures))
