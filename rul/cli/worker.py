"""Running a sweep's jobs in a worker process, so that even a killed job does not affect the others."""

import hashlib
import json
import multiprocessing
import os
import traceback
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import setup_globals
from joblib.externals.loky import ProcessPoolExecutor
from omegaconf import DictConfig, OmegaConf

from rul.cli.arguments import unquote_values
from rul.cli.errors import format_user_error
from rul.cli.job import Job, add_working_directory_to_path
from rul.core.io.manifest import is_foreign_file
from rul.core.io.output_directory import lock_directory
from rul.core.workers import start_parent_watchdog

_TRACEBACK_FILE_NAME = "error.txt"
_IDLE_TIMEOUT_SECONDS = 60  # a worker without a job then exits


class JobResult(NamedTuple):
    name: str  # of the job's directory
    objective: float | None = None
    error: str = ""  # empty on success


@dataclass(frozen=True)
class SweepTask:
    """The task function that a launcher calls. It never raises, because a launcher would then cancel the other jobs.

    Attributes:
        job: The command to run.
        swept_keys: The keys whose values vary between jobs.
        result_directory: Where each job writes its `JobResult`, possibly from another machine.
        working_directory: That of the command line.
        environment: Variables to set in the worker process.
        failure_objective: In a hyperparameter search, the objective of a failed trial. Otherwise None.
    """

    job: Job
    swept_keys: set[str]
    result_directory: Path
    working_directory: Path
    environment: dict[str, str]
    failure_objective: float | None

    def __call__(self, config: DictConfig) -> float | None:
        hydra_config = HydraConfig.get()
        directory = Path(hydra_config.runtime.output_dir)
        executor = get_executor(**self.environment | dict(hydra_config.job.env_set))
        digest = hashlib.blake2b(os.fsencode(directory), digest_size=16).hexdigest()
        path_stem = self.result_directory / f"{digest} {directory.name}"
        with FileLock(f"{path_stem}.lock"):  # a search may propose the same trial twice at once
            try:
                result = executor.submit(self._run_job, config, directory, HydraConfig.instance().cfg).result()
            except BrokenExecutor:
                get_executor.cache_clear()
                result = JobResult(directory.name, error="Its process was killed, perhaps for lack of memory.")
            if self.failure_objective and not result.error and result.objective is None:
                result = JobResult(directory.name, error=f"It has no validation metric {config.get('objective')}.")
            with suppress(OSError):  # a full disk leaves the file empty
                Path(f"{path_stem}.json").write_text(json.dumps(result))
            with suppress(OSError):
                directory.rmdir()  # succeeds only if the job wrote nothing
        return self.failure_objective if result.error else result.objective

    def read_results(self) -> list[JobResult]:
        """Return the result of each job that has run, sorted by name."""
        return sorted(map(_read_result, self.result_directory.glob("*.json")), key=lambda result: result.name)

    def _run_job(self, config: DictConfig, directory: Path, full_config: DictConfig) -> JobResult:
        job_overrides: Any = OmegaConf.to_container(full_config.hydra.overrides.task)
        overrides = [line for line in self.job.overrides if not self._is_swept(line)]
        overrides += [unquote_values(line) for line in job_overrides if self._is_swept(line)]
        traceback_path = directory / _TRACEBACK_FILE_NAME
        try:
            HydraConfig.instance().set_config(full_config)
            os.chdir(self.working_directory)
            add_working_directory_to_path()
            if not is_foreign_file(traceback_path):
                traceback_path.unlink(missing_ok=True)
            with lock_directory(directory):
                return JobResult(directory.name, replace(self.job, overrides=overrides).run(config, directory))
        except (Exception, SystemExit) as error:
            message = format_user_error(error)
            if message is None:
                message = f"{type(error).__name__}: {error}".splitlines()[0]
                with suppress(OSError), traceback_path.open("x", encoding="utf-8") as file:
                    file.write(traceback.format_exc())
                    message += f" (see {_TRACEBACK_FILE_NAME} in its directory)"
            return JobResult(directory.name, error=" ".join(message.split()))

    def _is_swept(self, override: str) -> bool:
        return override.partition("=")[0].lstrip("+") in self.swept_keys


@cache
def get_executor(**environment: str) -> ProcessPoolExecutor:
    """Return the worker process for `environment`. It is reused between jobs, so that torch is imported once."""
    return ProcessPoolExecutor(
        1, timeout=_IDLE_TIMEOUT_SECONDS, initializer=_initialize_worker, initargs=(os.getpid(),), env=environment
    )


def _initialize_worker(parent_process_id: int) -> None:
    start_parent_watchdog(parent_process_id)
    multiprocessing.set_start_method("spawn", force=True)  # DDP's processes do not know loky's start method
    setup_globals()


def _read_result(path: Path) -> JobResult:
    if text := path.read_text():
        return JobResult(*json.loads(text))
    return JobResult(path.stem.partition(" ")[2], error="The disk is full. Free disk space, and run again.")
