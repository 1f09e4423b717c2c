"""The benchmarks take too long for the test suite, which therefore checks only their references to the package."""

import importlib
import pkgutil
from pathlib import Path

import pytest

REPOSITORY_ROOT = Path(__file__).parents[1]
MODULE_NAMES = [module.name for module in pkgutil.iter_modules([str(REPOSITORY_ROOT / "benchmarks")])]


@pytest.fixture(autouse=True)
def importable_benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY_ROOT)


@pytest.mark.parametrize("name", MODULE_NAMES)
def test_module_imports_without_peer_packages(name):
    importlib.import_module(f"benchmarks.{name}")


def test_every_speed_part_resolves_and_has_a_caption():
    for reference in importlib.import_module("benchmarks.__main__").PARTS.values():
        assert pkgutil.resolve_name(reference).__doc__
