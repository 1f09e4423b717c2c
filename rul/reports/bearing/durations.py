"""Formatting of durations that are given in seconds."""

_SECONDS_BY_UNIT = {"days": 86400, "hours": 3600, "minutes": 60}


def select_time_unit(seconds: float) -> tuple[str, int]:
    """Return the name and the length in seconds of the largest unit that fits twice into `seconds`."""
    for name, unit_seconds in _SECONDS_BY_UNIT.items():
        if seconds >= 2 * unit_seconds:
            return name, unit_seconds
    return "seconds", 1


def format_seconds(seconds: float) -> str:
    """Format `seconds` in a convenient unit.

    >>> format_seconds(90), format_seconds(9000)
    ('90 seconds', '2.5 hours')
    """
    name, unit_seconds = select_time_unit(seconds)
    value = seconds / unit_seconds
    decimal_count = 1 if unit_seconds > 1 and value < 100 else 0
    return f"{value:.{decimal_count}f} {name}"
