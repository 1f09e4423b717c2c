"""Formatting of quantities and lists for messages and reports."""

import re
from collections.abc import Iterable

_PLURAL_TIME_UNIT = re.compile(r"(cycle|second|minute|hour|day|week|month|year|mile|row|unit)s$")


def format_duration(value: float, unit: str) -> str:
    """Return `value` followed by `unit`, which is put in the singular if `value` is 1.

    >>> format_duration(7, "days"), format_duration(1, "days"), format_duration(1, "ms")
    ('7 days', '1 day', '1 ms')
    """
    if value == 1:
        unit = _PLURAL_TIME_UNIT.sub(r"\1", unit)
    return f"{value:g} {unit}"


def format_names(names: Iterable[object], max_count: int = 12) -> str:
    """Return the first `max_count` of `names`, separated by commas, and the count of the others."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:max_count]) + (f" and {len(texts) - max_count} more" if len(texts) > max_count else "")
