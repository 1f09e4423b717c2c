"""Detection of failures that an inspection found, and that therefore happened at some time before it."""

import re

import numpy as np

from rul.core.fleet import Fleet
from rul.sources.table.parsing.names import split_words

_INSPECTION_TIME_PATTERN = r"\b(inspect\w*|insp|survey\w*|examin\w+|check(ed)?)\b"
_FINDING_PATTERN = rf"\b(found|finding|discovered)\b|{_INSPECTION_TIME_PATTERN}"
_REPETITION_PATTERN = r"\b(last|latest|final|previous|next|since|periodic|annual)\b"
_MIN_RELATIVE_SENSOR_INTERVAL = 1 / 20  # of a typical end age; denser readings are condition monitoring
# A failure that is logged when it happens ends, on average, half of an interval. One that is found ends a whole one.
_MIN_FINAL_INTERVAL_RATIO = 0.75


def has_inspection_name(column: str, is_flag: bool) -> bool:
    """Return whether the name of a time column, or of a failure flag, describes a unit's only inspection."""
    words = " ".join(split_words(column))
    pattern = _FINDING_PATTERN if is_flag else _INSPECTION_TIME_PATTERN
    return bool(re.search(pattern, words)) and not re.search(_REPETITION_PATTERN, words)


def is_failure_rising_with_age(fleet: Fleet) -> bool:
    """Return whether failed units are older than the others, as they are if each unit is inspected once."""
    if fleet.failed.all() or not fleet.failed.any():
        return False
    failed_age, censored_age = (
        np.average(fleet.end_age[mask], weights=fleet.unit_counts[mask]) for mask in (fleet.failed, ~fleet.failed)
    )
    return bool(failed_age > censored_age)


def is_failure_found_at_reading(fleet: Fleet) -> bool:
    """Return whether the failures of histories fall on the schedule of the readings, unless sensors are read densely.

    The last interval of each failed unit is compared with the intervals of other units at the same age, so the
    schedule may be uneven, and may differ by unit.
    """
    is_later_row = fleet.row_in_unit > 0
    final_rows = fleet.last_row[fleet.failed & (fleet.lengths > 1)]
    is_later_row[fleet.last_row] = False  # a censored unit's record may end between two inspections
    scheduled_rows = np.flatnonzero(is_later_row)
    if not len(final_rows) or not len(scheduled_rows):
        return False
    final_intervals = fleet.age[final_rows] - fleet.age[final_rows - 1]
    typical_age = max(np.median(fleet.age[final_rows]), np.median(fleet.end_age))  # few failures are early ones
    if fleet.sensors and np.median(final_intervals) < _MIN_RELATIVE_SENSOR_INTERVAL * typical_age:
        return False

    midpoints = fleet.age[final_rows] - final_intervals / 2
    starts = fleet.age[scheduled_rows - 1]
    ends = fleet.age[scheduled_rows]
    covering_count = np.zeros(len(midpoints))
    covering_length = np.zeros(len(midpoints))
    for bounds, sign in ((starts, 1), (ends, -1)):
        order = np.argsort(bounds)
        passed_count = np.searchsorted(bounds[order], midpoints)
        covering_count += sign * passed_count
        covering_length += sign * np.r_[0, np.cumsum((ends - starts)[order])][passed_count]
    is_covered = covering_count > 0
    if not is_covered.any():
        return False
    ratios = final_intervals[is_covered] * covering_count[is_covered] / covering_length[is_covered]
    return bool(ratios.mean() > _MIN_FINAL_INTERVAL_RATIO)
