"""Characteristic fault frequencies of a rolling bearing."""

from math import cos, radians

from rul.core.errors import InputError

FAULT_LOCATIONS = ("outer_race", "inner_race", "ball", "cage")


def fault_orders(
    rollers: int, roller_diameter: float, pitch_diameter: float, contact_angle: float = 0.0
) -> dict[str, float]:
    """Return the fault frequency of each of FAULT_LOCATIONS in multiples of the shaft's, for a stationary outer race.

    A defect on a ball or roller strikes both races, so its frequency is twice the spin frequency.

    Args:
        rollers: The number of rolling elements in a row.
        roller_diameter: In any unit.
        pitch_diameter: In the same unit.
        contact_angle: In degrees.

    Raises:
        InputError: `roller_diameter` is not between 0 and `pitch_diameter`.

    >>> round(fault_orders(16, 0.331, 2.815, 15.17)["outer_race"] * 2000 / 60, 2)
    236.4
    """
    if not 0 < roller_diameter < pitch_diameter:
        raise InputError("roller_diameter must be less than pitch_diameter, and in the same unit.")
    ratio = roller_diameter / pitch_diameter * cos(radians(contact_angle))
    return {
        "outer_race": rollers * (1 - ratio) / 2,
        "inner_race": rollers * (1 + ratio) / 2,
        "ball": pitch_diameter / roller_diameter * (1 - ratio**2),
        "cage": (1 - ratio) / 2,
    }
