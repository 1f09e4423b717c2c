"""Vibration severity: conversion to velocity, and the zones of ISO 20816."""

from typing import Literal

import numpy as np

from rul.vibration.envelope import Spectrum

VibrationUnit = Literal["g", "m/s2", "mm/s", "in/s"]
MachineClass = Literal["small", "medium_rigid", "medium_flexible", "large_rigid", "large_flexible"]

# The lower limits of zones B, C and D. ISO 20816-3 omits small machines, so they use class I of ISO 10816-1.
ZONE_BOUNDARIES_MM_S: dict[MachineClass, tuple[float, float, float]] = {
    "small": (0.71, 1.8, 4.5),
    "medium_rigid": (1.4, 2.8, 4.5),
    "medium_flexible": (2.3, 4.5, 7.1),
    "large_rigid": (2.3, 4.5, 7.1),
    "large_flexible": (3.5, 7.1, 11.0),
}
ZONE_DESCRIPTIONS = {
    "A": "typical of a new machine",
    "B": "acceptable for long-term operation",
    "C": "acceptable for a limited time",
    "D": "severe enough to cause damage",
}
VELOCITY_CAVEAT = "A damaged bearing may fail before the velocity rises significantly."
# In mm/s. Above the first, every class is in zone C or D. Above the second, some class is in zone D.
DEFAULT_VELOCITY_LIMIT = max(boundaries[1] for boundaries in ZONE_BOUNDARIES_MM_S.values())
MIN_ZONE_D_VELOCITY = min(boundaries[2] for boundaries in ZONE_BOUNDARIES_MM_S.values())
# For each unit: its scale factor to millimeters, and the number of integrations that give a velocity.
VELOCITY_CONVERSIONS = {"g": (9806.65, 1), "m/s2": (1000, 1), "mm/s": (1, 0), "in/s": (25.4, 0)}


def convert_to_velocity_spectrum(spectrum: Spectrum, unit: VibrationUnit) -> Spectrum:
    """Convert an amplitude `spectrum` in `unit` to mm/s."""
    scale, integration_count = VELOCITY_CONVERSIONS[unit]
    return Spectrum(
        spectrum.frequency, scale * spectrum.amplitude / (2 * np.pi * spectrum.frequency) ** integration_count
    )


def get_severity_zone(velocity: float, machine_class: MachineClass | None) -> str | None:
    """Return the zone, "A" to "D", of an RMS `velocity` in mm/s, or None if it or `machine_class` is unknown.

    >>> get_severity_zone(3.0, "medium_rigid")
    'C'
    """
    if not machine_class or np.isnan(velocity):
        return None
    return "ABCD"[np.searchsorted(ZONE_BOUNDARIES_MM_S[machine_class], velocity)]
