import re
import subprocess
import sys
from pathlib import Path

import pytest

from rul import cli
from rul.sources.simulated_fleet import SimulatedFleet


def list_imported_modules(*arguments):
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "rul", *arguments], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr[-2000:]
    return {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}


def test_help_imports_no_heavy_library():
    modules = list_imported_modules("--help")
    assert "rul.cli.main" in modules
    assert not modules & {"torch", "hydra", "numpy"}


def test_cli_imports_no_private_name():
    sources = Path(cli.__file__).parent.rglob("*.py")
    imports = [line for path in sources for line in re.findall(r"^ *(?:from|import) .*", path.read_text(), re.M)]
    assert imports and not [line for line in imports if re.search(r"\b_", line)]


def test_diagnose_does_not_import_torch(tmp_path):
    assert "torch" not in list_imported_modules("diagnose", "input=demo_bearing", "rig=demo", f"output={tmp_path}")


@pytest.mark.slow
def test_monitor_does_not_import_torch(tmp_path):
    assert "torch" not in list_imported_modules(
        "monitor", "input=demo_bearing", "rig=demo", "workers=1", f"output={tmp_path}"
    )


def test_predict_does_not_import_lightning_or_matplotlib(single_run, tmp_path):
    fleet = SimulatedFleet(units=2, life=40).load().test
    rows = [
        ["unit", "cycle", *fleet.columns],
        *([1, age, *row] for age, row in zip(fleet.age, fleet.readings, strict=True)),
    ]
    (tmp_path / "units.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    modules = list_imported_modules(
        "predict", f"run={single_run}", f"input={tmp_path / 'units.csv'}", f"output={tmp_path / 'out'}"
    )
    assert "torch" in modules
    assert not modules & {"pytorch_lightning", "torchmetrics", "matplotlib"}
