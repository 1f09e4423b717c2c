"""Time every command as a whole process, and other packages in the same run. Print Markdown tables.

pip install -e ".[joblib,onnx]" && pip install --no-deps -r benchmarks/requirements.txt
python -m benchmarks [PART ...]
"""

import argparse
import os
import platform
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from pkgutil import resolve_name

from benchmarks.reporting import format_markdown_table
from rul.cli.main import THREAD_COUNT_VARIABLES

PARTS = {
    "commands": "benchmarks.commands:measure_commands",
    "tables": "benchmarks.commands:measure_table_scaling",
    "shapes": "benchmarks.commands:measure_table_shapes",
    "kernel": "benchmarks.commands:measure_gru_kernel",
    "sweep": "benchmarks.commands:measure_sweep",
    "steps": "benchmarks.peers:compare_training_steps",
    "prediction": "benchmarks.peers:compare_prediction",
    "batches": "benchmarks.peers:compare_data_loading",
    "vibration": "benchmarks.peers:compare_vibration",
}


def run_part(name: str, work_directory: Path) -> str:
    """Run the part `name` in `work_directory`, and return its section of the report."""
    os.chdir(work_directory)
    measure = resolve_name(PARTS[name])
    return f"### {name.capitalize()}\n\n{measure.__doc__}\n\n{format_markdown_table(measure())}\n"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"by default all of: {', '.join(PARTS)}")
    parser.add_argument("--keep", metavar="DIR", help="keep the inputs and trained runs here, and reuse them")
    arguments = parser.parse_args()
    unknown_names = [name for name in arguments.parts if name not in PARTS]
    if unknown_names:
        parser.error(f"there is no part {unknown_names[0]}; choose from {', '.join(PARTS)}")
    os.environ.update(dict.fromkeys(THREAD_COUNT_VARIABLES, "1"))
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n", flush=True)
    start_time = time.perf_counter()
    failures = []
    with tempfile.TemporaryDirectory() as temporary_directory:
        work_directory = Path(arguments.keep or temporary_directory).resolve()
        work_directory.mkdir(parents=True, exist_ok=True)
        for name in arguments.parts or PARTS:
            # One process per part, because a child process inherits the peak memory of its parent.
            with ProcessPoolExecutor(1) as executor:
                try:
                    print(executor.submit(run_part, name, work_directory).result(), flush=True)
                except Exception as error:
                    failures.append(f"{name} failed: {error}")
    print(f"Measured in {(time.perf_counter() - start_time) / 60:.1f} minutes.")
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
