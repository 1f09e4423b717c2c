"""Every import path that a released manual shows, or that a stored run.yaml names, still resolves."""

import re
import runpy
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest

ROOT = Path(__file__).parents[2]
RELEASED_NAMES = {
    "rul": "InputError fit load trend vibration",
    "rul.core.fleet": "Dataset",
    "rul.datamodules": (
        "CMAPSSDataModule FleetDataModule HealthDataModule IMSDataModule SignalDataModule SymptomDataModule "
        "TableDataModule"
    ),
    "rul.models": "Auto BiGRUIVBI CNN Drift HINN HistoryRNN LSTM Persistence SVM Trees Wear Weibull",
    "rul.monitoring.datasets": "Femto Ims OwnBearings SimulatedBearings",
    "rul.monitoring.health": "assess",
    "rul.monitoring.verdict": "judge",
    "rul.sources.cmapss": "Cmapss",
    "rul.sources.rig": "Rig",
    "rul.sources.simulated_field": "field_table",
    "rul.sources.simulated_fleet": "SimulatedFleet example_tables",
    "rul.sources.simulated_linings": "lining_table",
    "rul.sources.table": "Table",
    "rul.vibration": (
        "acycbd best_filter_length crest_factor cycbd diagnose envelope_spectrum fault_orders kurtosis mckd med "
        "momeda monotonicity oacycbd peak_health_index prognosability root_mean_square trendability"
    ),
}


def find_documented_paths():
    """Return the dotted paths and the `from rul... import` names in the manual and in conf/."""
    files = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md"), *(ROOT / "conf").rglob("*.yaml")]
    text = "\n".join(file.read_text(encoding="utf-8") for file in files)
    paths = set(re.findall(r"(?<![\w./])rul(?:\.\w+)+", text))
    for module, names in re.findall(r"^from (rul[\w.]*) import (.+)", text, re.MULTILINE):
        paths |= {f"{module}.{name}" for name in names.split(", ")}
    return sorted(paths)


@pytest.mark.parametrize(("module", "names"), RELEASED_NAMES.items(), ids=RELEASED_NAMES)
def test_released_names_are_importable(module, names):
    assert [name for name in names.split() if not hasattr(resolve_name(module), name)] == []


def test_documented_paths_are_importable():
    paths = find_documented_paths()
    assert "rul.monitoring.health.assess" in paths
    for path in paths:
        resolve_name(path)


@pytest.mark.parametrize("module", ["rul.training.diagnosis", "rul.training.trend"])
def test_pretraining_command_prints_its_options(module, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [module, "--help"])
    monkeypatch.delitem(sys.modules, module, raising=False)
    with pytest.raises(SystemExit, match="0"):
        runpy.run_module(module, run_name="__main__")
    assert "--seed" in capsys.readouterr().out
