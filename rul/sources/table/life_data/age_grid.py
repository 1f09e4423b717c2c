"""Detection of failure ages that were recorded on a coarse grid: whole months, or the read-out times of a test."""

from typing import NamedTuple

import numpy as np

from rul.core.array_types import BoolArray, FloatArray
from rul.core.fleet import Fleet

_MIN_RELATIVE_STEP = 1 / 50  # of the median failure age; a finer grid shifts the estimated life by under 1%
_MIN_FAILURE_COUNT = 5  # fewer round or equal ages occur by chance
_MIN_GRID_FRACTION = 0.9  # of the failures; the others were found between inspections, and are exact
_MIN_PARTIAL_GRID_POINT_COUNT = 5  # with fewer points, ages off the grid belong to an uneven schedule
_MIN_TIED_FRACTION = 0.5  # of the failures; with fewer ties, the rounding is small beside the sampling error
_MIN_READ_OUT_TIED_FRACTION = 0.75  # an uneven schedule shows only in its ties
_MAX_READ_OUT_COUNT = 12  # of a schedule that only the roundness of its ages confirms
_MIN_OCCUPIED_FRACTION = 0.5  # of the grid points among the central failures
_EXACT_TOLERANCE = 0.002  # of a step
_CALENDAR_TOLERANCE = 0.1  # of a step; calendar months deviate from mean months by up to 3 days
_MIN_INEXACT_AGE_COUNT = 8  # distinct ages that do not all fall within `_CALENDAR_TOLERANCE` by chance
_MIN_SKIP_EVIDENCE_COUNT = 3  # failures at a grid point, beside which an empty one has a probability of 5%
_GAP_QUANTILES = (0.9, 0.75, 0.5, 0.25, 0)  # of the gaps between distinct ages: the candidate steps
_HOURS_PER_DAY = 24


class AgeGrid(NamedTuple):
    """The interval of each unit's failure. The arrays have shape (units,)."""

    start_ages: FloatArray
    end_ages: FloatArray
    step: float | None  # None for an uneven schedule
    is_rounded_down: bool = False


def find_age_grid(fleet: Fleet) -> AgeGrid | None:
    """Return the intervals if the failure ages of `fleet`, or else their dates, lie on a coarse grid."""
    failure_counts = np.where(fleet.failed, fleet.unit_counts, 0)
    if failure_counts.sum() < _MIN_FAILURE_COUNT:
        return None
    median_age = np.quantile(fleet.end_age, 0.5, weights=failure_counts, method="inverted_cdf")
    min_step = _MIN_RELATIVE_STEP * float(median_age)
    grid = _find_regular_grid(fleet.end_age, fleet, min_step) or _find_read_outs(fleet.end_age, fleet, min_step)
    if grid or fleet.timestamps is None:
        return grid

    # Units that were installed on different days have different ages at a survey of the whole fleet.
    end_dates = fleet.timestamps[fleet.last_row]
    times = (end_dates - fleet.timestamps.min()) / fleet.to_timedelta(np.ones(1))
    grid = _find_read_outs(times, fleet, min_step)
    return grid and grid._replace(start_ages=fleet.end_age - (times - grid.start_ages), end_ages=fleet.end_age)


def _count_failures(ages: FloatArray, fleet: Fleet, unit_mask: BoolArray) -> tuple[FloatArray, FloatArray]:
    """Return the distinct `ages` of the failed units in `unit_mask`, and the number of machines at each."""
    distinct_ages, indices = np.unique(ages[fleet.failed & unit_mask], return_inverse=True)
    return distinct_ages, np.bincount(indices, fleet.unit_counts[fleet.failed & unit_mask]).astype(float)


def _compute_tied_fraction(counts: FloatArray) -> float:
    return float(counts[counts > 1].sum() / counts.sum())


def _find_regular_grid(ages: FloatArray, fleet: Fleet, min_step: float) -> AgeGrid | None:
    distinct_ages, counts = _count_failures(ages, fleet, ages > 0)
    if not len(distinct_ages):
        return None
    tolerance = _CALENDAR_TOLERANCE if len(distinct_ages) >= _MIN_INEXACT_AGE_COUNT else _EXACT_TOLERANCE
    gaps = np.diff(distinct_ages, prepend=0)
    for gap in np.quantile(gaps, _GAP_QUANTILES, method="lower"):
        multiples = np.cumsum(np.round(gaps / gap)).clip(min=1)
        step = float(np.quantile(distinct_ages / multiples, 0.5, weights=counts * multiples, method="inverted_cdf"))
        if step < min_step:
            continue
        points = np.round(ages / step)
        is_on_grid = (np.abs(ages / step - points) <= tolerance) & ((points > 0) | (ages == 0))
        if _is_populated_grid(points, is_on_grid, fleet):
            return _build_regular_grid(points, is_on_grid, step, fleet)
    return None


def _is_populated_grid(points: FloatArray, is_on_grid: BoolArray, fleet: Fleet) -> bool:
    """Return whether the failures are on the grid, share its points, and leave few of them empty."""
    occupied_points, counts = _count_failures(points, fleet, is_on_grid)
    min_fraction = _MIN_GRID_FRACTION if len(occupied_points) >= _MIN_PARTIAL_GRID_POINT_COUNT else 1
    if len(occupied_points) < 2 or counts.sum() < min_fraction * fleet.unit_counts[fleet.failed].sum():
        return False
    low, high = np.quantile(occupied_points, [0.05, 0.95], weights=counts, method="inverted_cdf")
    occupied_fraction = np.sum((occupied_points >= low) & (occupied_points <= high)) / (high - low + 1)
    return bool(occupied_fraction >= _MIN_OCCUPIED_FRACTION and _compute_tied_fraction(counts) >= _MIN_TIED_FRACTION)


def _build_regular_grid(points: FloatArray, is_on_grid: BoolArray, step: float, fleet: Fleet) -> AgeGrid:
    """Point k means (k - 1, k], or since the last occupied point if the schedule evidently skips some."""
    fails_on_grid = fleet.failed & is_on_grid
    occupied_points, counts = _count_failures(points, fleet, is_on_grid)
    if _is_rounded_down(occupied_points, counts):
        # Failures at the highest age show that the survivors, too, were observed for part of a further step.
        survivor_offset = step / 2 if occupied_points[-1] >= points[~fleet.failed].max(initial=0) else 0
        offsets = np.where(fleet.failed, step, survivor_offset) * is_on_grid
        return AgeGrid(fleet.end_age, fleet.end_age + offsets, step, is_rounded_down=True)
    known_points = np.unique(np.r_[0, points[is_on_grid]])
    previous_points = known_points[(np.searchsorted(known_points, points) - 1).clip(min=0)]
    follows_skip = np.isin(points, occupied_points[counts >= _MIN_SKIP_EVIDENCE_COUNT])
    start_ages = step * np.where(follows_skip, previous_points, points - 1)
    return AgeGrid(np.where(fails_on_grid, start_ages, fleet.end_age), fleet.end_age, step)


def _is_rounded_down(occupied_points: FloatArray, counts: FloatArray) -> bool:
    """Return whether point 0 has the failures of a whole step, and not only a few units that were dead on arrival."""
    at_zero, at_one, at_two = (counts[occupied_points == point].sum() for point in range(3))
    # For Weibull shapes from 0.5 to 3, this is within a third of the count in the first step.
    expected_count = at_one * min(at_one / max(at_two, 1), 1) ** 2
    return bool(at_zero > 0 and at_zero + 1 >= expected_count / 4)


def _find_read_outs(ages: FloatArray, fleet: Fleet, min_step: float) -> AgeGrid | None:
    """Ties alone may be rows with counts. At read-outs, survivors are removed too, or the ages are round numbers."""
    read_outs, counts = _count_failures(ages, fleet, ages > 0)
    if len(read_outs) < 2 or _compute_tied_fraction(counts) < _MIN_READ_OUT_TIED_FRACTION:
        return None
    ends_with_failures = np.isin(ages, read_outs) & ~fleet.failed
    is_confirmed = 2 * fleet.unit_counts[ends_with_failures].sum() > fleet.unit_counts[~fleet.failed].sum()
    is_round = (read_outs % _HOURS_PER_DAY == 0) | [float(f"{age:.2g}") == age for age in read_outs]
    if not is_confirmed and not (is_round.all() and len(read_outs) <= _MAX_READ_OUT_COUNT):
        return None
    is_exact = (counts == 1) & (~is_round | (len(read_outs) > _MAX_READ_OUT_COUNT))  # found between two read-outs
    known_ages = np.r_[0, read_outs[~is_exact]]
    if len(np.unique(ages[~fleet.failed])) <= _MAX_READ_OUT_COUNT:  # removals at a read-out without failures
        known_ages = np.union1d(known_ages, ages[~fleet.failed])
    if np.median(np.diff(known_ages)) < min_step:
        return None
    previous_ages = known_ages[(np.searchsorted(known_ages, ages) - 1).clip(min=0)]
    return AgeGrid(np.where(fleet.failed & np.isin(ages, known_ages), previous_ages, ages), ages, None)
