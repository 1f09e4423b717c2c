"""Splits, fitted preprocessing and training batches. The DataModules import Lightning, so they load on first use."""

from importlib import import_module
from typing import Any

_MODULE_BY_CLASS = {
    "CMAPSSDataModule": "fleet",
    "TableDataModule": "fleet",
    "FleetDataModule": "fleet",
    "IMSDataModule": "health",
    "HealthDataModule": "health",
    "SignalDataModule": "signals",
    "SymptomDataModule": "symptoms",
}
__all__ = list(_MODULE_BY_CLASS)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_CLASS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_BY_CLASS[name]}"), name)
