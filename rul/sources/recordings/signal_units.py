"""The unit labels of recording files, and their agreement with `rig.unit`."""

import re
import unicodedata
from functools import lru_cache
from math import isclose
from typing import NamedTuple

from rul.core.errors import InputError
from rul.sources.recordings.recording import Quantity
from rul.vibration.severity import VELOCITY_CONVERSIONS, VibrationUnit


class StatedUnit(NamedTuple):
    """A recognised label. One of it is `factor` of `base`, or `factor` seconds if the quantity is time."""

    quantity: Quantity
    base: VibrationUnit | None = None
    factor: float = 1.0


def _define_units(
    labels: str, quantity: Quantity, base: VibrationUnit | None = None, factor: float = 1
) -> dict[str, StatedUnit]:
    return dict.fromkeys(labels.split(), StatedUnit(quantity, base, factor))


_VOLTAGES = _define_units("v volt volts mv", Quantity.VIBRATION)
_UNITS = {
    **_define_units("g gn gs g's", Quantity.VIBRATION, "g"),
    **_define_units("mg", Quantity.VIBRATION, "g", 1e-3),
    **_define_units("m/s2 ms2 mps2", Quantity.VIBRATION, "m/s2"),
    **_define_units("mm/s2", Quantity.VIBRATION, "m/s2", 1e-3),
    **_define_units("cm/s2", Quantity.VIBRATION, "m/s2", 1e-2),
    **_define_units("in/s2", Quantity.VIBRATION, "m/s2", 0.0254),
    **_define_units("ft/s2", Quantity.VIBRATION, "m/s2", 0.3048),
    **_define_units("mm/s mmps", Quantity.VIBRATION, "mm/s"),
    **_define_units("um/s", Quantity.VIBRATION, "mm/s", 1e-3),
    **_define_units("cm/s", Quantity.VIBRATION, "mm/s", 10),
    **_define_units("m/s", Quantity.VIBRATION, "mm/s", 1000),
    **_define_units("in/s ips", Quantity.VIBRATION, "in/s"),
    **_define_units("m mm um in mil mils", Quantity.VIBRATION),
    **_VOLTAGES,
    **_define_units("min", Quantity.TIME, factor=60),
    **_define_units("s", Quantity.TIME),
    **_define_units("ms millis", Quantity.TIME, factor=1e-3),
    **_define_units("us micros", Quantity.TIME, factor=1e-6),
    **_define_units("ns nanos", Quantity.TIME, factor=1e-9),
    **_define_units("rpm 1/min r/min rev/min u/min", Quantity.SPEED),
    **_define_units("pa hpa kpa mpa pascal pascals bar mbar psi db dba", Quantity.OTHER),
    **_define_units("°c °f degc degf celsius fahrenheit kelvin c k", Quantity.OTHER),
    **_define_units("n kn newton newtons lbf nm strain a amp amps w kw % hz ml l/min", Quantity.OTHER),
}
_NORMALIZATIONS = {
    r"[\s^*()\[\]]": "",
    "\N{GREEK SMALL LETTER MU}": "u",
    r"sec(ond)?s?": "s",
    r"_(per_)?": "/",
    r"/s/s$|[./]?s[-\N{MINUS SIGN}]2$": "/s2",
}
_BRACKETED = re.compile(r"[(\[]([^()\[\]]+)[)\]]")
_WORD_START = re.compile(r"^|(?<=[\s_,:/-])")


@lru_cache(maxsize=256)
def parse_unit(label: str) -> StatedUnit | None:
    """Return the unit that `label` denotes, or None if it is not recognised.

    >>> parse_unit("m/s^2").base, parse_unit("msec").factor
    ('m/s2', 0.001)
    """
    return _UNITS.get(_normalize_label(label))


def find_unit_label(name: str) -> str:
    """Return the unit in a channel's name, or "". It is in brackets or at the end.

    >>> [find_unit_label(name) for name in ("Mic [Pa]", "accel_g", "vel_mm_s", "DE (V)", "rotor_bar")]
    ['Pa', 'g', 'mm_s', '', '']
    """
    for label in _BRACKETED.findall(name):
        # Other single letters name a direction more often than a unit: H, V and A.
        if parse_unit(label) and (len(label) > 1 or label in "gGs"):
            return str(label)
    for match in _WORD_START.finditer(name):
        label = name[match.start() :]
        unit = parse_unit(label)
        if unit and (unit.base or unit.quantity is Quantity.TIME):
            return label
    return ""


def resolve_unit(
    name: str, label: str, rig_unit: VibrationUnit | None, sensitivity: float | None
) -> tuple[VibrationUnit | None, float]:
    """Return a channel's unit, and the stored value that equals one of that unit.

    Args:
        name: The channel's name, for the error.
        label: The unit that the file states, or "".
        rig_unit: `rig.unit`.
        sensitivity: The channel's value of `rig.sensitivity`.

    Raises:
        InputError: The file and the rig disagree.
    """
    stated = parse_unit(label)
    if stated is None or (sensitivity and _normalize_label(label) in _VOLTAGES):
        return rig_unit, sensitivity or 1.0
    if rig_unit is None:
        return stated.base, 1 / stated.factor
    if stated.base:
        stated_scale, stated_order = VELOCITY_CONVERSIONS[stated.base]
        rig_scale, rig_order = VELOCITY_CONVERSIONS[rig_unit]
        if stated_order == rig_order and isclose(
            stated_scale * stated.factor * (sensitivity or 1), rig_scale, rel_tol=0.01
        ):
            return rig_unit, sensitivity or 1.0
    options = f"rig.unit={rig_unit}" + (f" with rig.sensitivity={sensitivity:g}" if sensitivity else "")
    advice = (
        "Give rig.sensitivity too"
        if _normalize_label(label) in _VOLTAGES
        else "Remove the option to use the file's unit"
    )
    raise InputError(
        f'The file states the unit {label} for the channel "{name}", which conflicts with {options}. {advice}.'
    )


def _normalize_label(label: str) -> str:
    text = unicodedata.normalize("NFKC", label).casefold()
    for pattern, replacement in _NORMALIZATIONS.items():
        text = re.sub(pattern, replacement, text)
    return text
