"""Time and memory of the commands and the Python API.

This module imports nothing large, because a child process inherits the peak memory of its parent.
"""

import tempfile
from pathlib import Path

from benchmarks.process import ResourceUsage, run_python, run_rul, train_fd001, train_once
from benchmarks.reporting import Row

COLUMN_OPTIONS = "data.unit=unit", "data.time=cycle", "data.failed=true"
SWEEP_ARGUMENTS = "train", "-m", "model=bigru_ivbi", "data=fd001", "trainer.max_epochs=5", "model.rho=0,0.25,0.5,0.75,1"
WITHOUT_KERNEL_PROGRAM = """
from unittest.mock import patch
from rul.cli.main import main
with patch("rul.nn.encoders.MAX_FUSED_HIDDEN_SIZE", 0):
    main()
"""
ONE_STEP_PROGRAM = """
import os, sys, torch
os.environ["NUMBA_CACHE_DIR"] = sys.argv[1]
from rul.nn.encoders import RecurrentEncoder
RecurrentEncoder(3, 4, 1)(torch.zeros(2, 5, 3)).sum().backward()
"""


def write_table(unit_count: int) -> str:
    """Write a CSV file of `unit_count` simulated pumps unless it exists, and return its name."""
    name = f"pumps{unit_count}.csv"
    if not Path(name).exists():
        run_python("-m", "benchmarks.simulated_table", unit_count, name)
    return name


def train_table(unit_count: int) -> ResourceUsage:
    return train_once(
        f"table{unit_count}", "model=history_rnn", "data=table", f"data.path={write_table(unit_count)}", *COLUMN_OPTIONS
    )


def measure_commands() -> list[Row]:
    """Each command and the Python API, with default settings. The pumps are simulated, with 200 rows each."""
    options = "model='history_rnn', unit='unit', time='cycle', failed=True"
    fit_program = f"import rul; rul.fit('{write_table(30)}', {options}).save('pumps', overwrite=True)"
    format_predict_program = "import rul; rul.load('pumps').predict('{}')".format
    monitor = "monitor", "input=ims2", "rig=ims", f"cache={Path('cache').resolve()}"
    usages = {
        "`import torch`, for comparison": run_python("-c", "import torch"),
        "`rul --help`": run_rul("--help"),
        "`rul train --help`": run_rul("train", "--help"),
        "`rul train`, bigru_ivbi on FD001": train_fd001("bigru_ivbi"),
        "`rul train`, history_rnn on FD001": train_fd001("history_rnn"),
        "`rul evaluate`, bigru_ivbi on FD001": run_rul("evaluate", "run=bigru_ivbi"),
        "`rul compare`": run_rul("compare", "input=."),
        "`rul export`, history_rnn": run_rul("export", "run=history_rnn"),
        "`rul.fit`, 30 pumps": run_python("-c", fit_program),
        "`rul.load(run).predict`, 10 pumps": run_python("-c", format_predict_program(write_table(10))),
        "`rul.load(run).predict`, 10,000 pumps": run_python("-c", format_predict_program(write_table(10_000))),
        "`rul predict`, 10 pumps": run_rul("predict", "run=pumps", f"input={write_table(10)}"),
        "`rul diagnose`, CWRU 105": run_rul("diagnose", "input=cwru/105", "rig=cwru"),
        "`rul monitor`, IMS test 2": run_rul(*monitor),
        "`rul monitor`, IMS test 2 again": run_rul(*monitor),
    }
    return [usage.to_row(operation) for operation, usage in usages.items()]


def measure_table_scaling() -> list[Row]:
    """history_rnn on simulated pumps. Ten times the rows may cost twelve times the time and memory."""
    rows = []
    operations = {
        "`rul train data=table`": train_table,
        "`rul predict`": lambda unit_count: run_rul("predict", "run=table1000", f"input={write_table(unit_count)}"),
    }
    for operation, measure in operations.items():
        small = measure(1000)
        large = measure(10_000)
        growth = {
            "time ratio": large.seconds / small.seconds,
            "memory ratio": large.peak_megabytes / small.peak_megabytes,
        }
        rows += [
            small.to_row(f"{operation}, 1,000 units"),
            large.to_row(f"{operation}, 10,000 units (2 million rows)") | growth,
        ]
    return rows


def measure_table_shapes() -> list[Row]:
    """Simulated pumps in extreme table shapes. `auto` is trained on the long one, and `history_rnn` predicts."""
    run_python("-m", "benchmarks.table_shapes")
    rows = {
        "`rul train`, 15 pumps and one of 50,000 rows": train_once(
            "long", "data=table", "data.path=long.csv", *COLUMN_OPTIONS
        ),
    }
    for name in ("narrow", "wide"):
        train_once(
            name, "model=history_rnn", "trainer.max_epochs=1", "data=table", f"data.path={name}.csv", *COLUMN_OPTIONS
        )
    operations = {
        "3 pumps": ("narrow", "few.csv"),
        "the same with 500 more columns in the model": ("wide", "few.csv"),
        "20,000 pumps of 20 rows": ("narrow", "short.csv"),
        "2,000 files of 200 rows": ("narrow", "files"),
    }
    rows |= {
        f"`rul predict`, {operation}": run_rul("predict", f"run={run}", f"input={file}")
        for operation, (run, file) in operations.items()
    }
    return [usage.to_row(operation) for operation, usage in rows.items()]


def measure_gru_kernel() -> list[Row]:
    """All of `rul train`, bigru_ivbi on FD001, and numba's start-up. The compiled GRU must be 1.5 times faster."""
    with tempfile.TemporaryDirectory() as cache_directory:
        startup_rows = [
            run_python("-c", ONE_STEP_PROGRAM, cache_directory).to_row(f"one minimal step, {cache_state}")
            for cache_state in ("compiling", "from the cache")
        ]
    without_kernel = run_python("-c", WITHOUT_KERNEL_PROGRAM, "train", "model=bigru_ivbi", "data=fd001")
    return _compare_usage(without_kernel, "torch's GRU", train_fd001("bigru_ivbi"), "the compiled GRU") + startup_rows


def measure_sweep() -> list[Row]:
    """Five values of `model.rho`, for five epochs on FD001. The target on two cores is 1.5 times faster."""
    parallel = run_rul(*SWEEP_ARGUMENTS, "hydra/launcher=joblib", "hydra.launcher.n_jobs=2")
    rows = _compare_usage(run_rul(*SWEEP_ARGUMENTS), "sequential", parallel, "joblib, two at a time")
    return [{name: row[name] for name in ("operation", "seconds", "times faster") if name in row} for row in rows]


def _compare_usage(slow: ResourceUsage, slow_name: str, fast: ResourceUsage, fast_name: str) -> list[Row]:
    return [slow.to_row(slow_name), fast.to_row(fast_name) | {"times faster": slow.seconds / fast.seconds}]
