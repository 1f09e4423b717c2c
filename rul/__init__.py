"""Remaining useful life of machines, with calibrated prediction intervals."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rul.core.errors import InputError

if TYPE_CHECKING:
    from rul.api import Forecaster, Predictor, fit, load, trend

__all__ = ["Forecaster", "InputError", "Predictor", "fit", "load", "trend"]


def __getattr__(name: str) -> Any:
    """Import `name` on first use, so that `import rul` does not wait for torch."""
    if name in __all__:
        return getattr(import_module("rul.api"), name)
    if name == "vibration":
        return import_module("rul.vibration")
    raise AttributeError(f"module 'rul' has no attribute {name!r}")
