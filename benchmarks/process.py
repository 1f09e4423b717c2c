"""Time and memory of a whole process, including its start-up. Files are written to the working directory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.reporting import Row


class ResourceUsage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_megabytes: float  # peak resident memory of the largest process

    def to_row(self, operation: str) -> Row:
        return {
            "operation": operation,
            "seconds": self.seconds,
            "CPU seconds": self.cpu_seconds,
            "peak MB": self.peak_megabytes,
        }


def run_python(*arguments: object) -> ResourceUsage:
    """Run Python with `arguments`, and raise `RuntimeError` with its stderr if it fails."""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    with tempfile.TemporaryFile("w+") as stderr:
        start_time = time.perf_counter()
        command = [sys.executable, *map(str, arguments)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=stderr, env=environment) as process:
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start_time
        if status:
            stderr.seek(0)
            raise RuntimeError(f"{' '.join(command[1:])}\n{stderr.read()}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return ResourceUsage(seconds, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6)


def run_rul(*arguments: object) -> ResourceUsage:
    """Run the `rul` command with `arguments`."""
    return run_python("-m", "rul", *arguments)


def train_once(run_directory: str, *options: str) -> ResourceUsage:
    """Run `rul train` with `options` into `run_directory`, or return the usage of an earlier call."""
    usage_path = Path(run_directory) / "cost.json"
    if not usage_path.exists():
        usage_path.write_text(json.dumps(run_rul("train", *options, f"output={run_directory}", "overwrite=true")))
    return ResourceUsage(*json.loads(usage_path.read_text()))


def train_fd001(model: str) -> ResourceUsage:
    """Train `model` on FD001 with the defaults, into a directory named after it."""
    return train_once(model, f"model={model}", "data=fd001")
