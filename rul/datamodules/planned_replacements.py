"""Planned replacements that a table labels as failures. They would teach a model that nothing outlives the plan."""

import numpy as np
import pandas as pd
from scipy.special import bdtrc, gammaincinv

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.errors import InputError
from rul.core.fleet import Dataset, Fleet

_SIGNIFICANCE_LEVEL = 0.005
_MIN_FAILURE_FRACTION = 0.1  # fewer planned replacements do little harm
_MAX_SHAPE = 10.0  # Weibull shape of the steepest wear-out that is accepted without a confirming signal
_SHAPE_CONFIDENCE = 0.9
_FINE_RESOLUTION = 1 / 30  # longest interval of a fine grid, as a fraction of the highest failure age
_LIMIT_TOLERANCE = 0.05  # fraction of a signal's initial distance to its limit


def reject_planned_replacements(dataset: Dataset) -> None:
    """Raise InputError if more failures fall at the highest age than wear-out and the inspection interval explain.

    A failure that the signal confirms, by reaching its limit, never counts as a planned replacement. Nor does one
    for which the table states an interval, as that says that the unit failed in it.
    """
    fleet = dataset.fleet
    failure_ages = fleet.end_age[fleet.failed]
    if not len(failure_ages) or dataset.table_schema.get("interval_start"):
        return
    max_age = failure_ages.max()
    interval = _estimate_inspection_interval(fleet)
    failure_counts = fleet.unit_counts[fleet.failed]
    failure_count = failure_counts.sum()
    is_confirmed = _find_confirmed_failures(dataset)[fleet.failed]
    step_count = np.clip(0.1 * max_age / interval, 1, 3)
    if fleet.is_interval_censored.any():  # a bin holds whole intervals
        step_count = np.ceil(step_count)
    for width in (interval, step_count * interval):
        is_in_last_bin = failure_ages > max_age - width + interval / 2e3
        suspect_count = int(failure_counts[is_in_last_bin & ~is_confirmed].sum())
        survivor_count = fleet.unit_counts[~fleet.failed & (fleet.end_age >= max_age)].sum()
        has_many_survivors = survivor_count > suspect_count  # a plan would have replaced them
        if has_many_survivors or suspect_count < _MIN_FAILURE_FRACTION * failure_count:
            continue
        window_count = failure_counts[failure_ages > max_age - 3 * width + interval / 2e3].sum()
        probability = 1 / 3  # on a fine grid, true failures thin out towards the highest age
        if interval > _FINE_RESOLUTION * max_age:
            earlier_ages = _estimate_failure_ages(fleet, interval)[~is_in_last_bin]
            probability = _compute_last_bin_probability(earlier_ages, failure_counts[~is_in_last_bin], max_age, width)
        if bdtrc(suspect_count - 1, window_count, probability) < _SIGNIFICANCE_LEVEL:
            raise InputError(
                f"{suspect_count} of the {failure_count} failures fall at one age, {max_age:g} {fleet.time_unit}, "
                "and none later. Those look like planned changes, or the end of the records. Mark only the units "
                "that really failed, with data.failed=COLUMN. If they reached a limit, give data.signal and data.limit."
            )


def _estimate_inspection_interval(fleet: Fleet) -> float:
    """Return the resolution of the highest failure age: the time since the inspection before it.

    An inspection is an age at which several units have a row. Those ages are a grid if most failures are on them.
    """
    max_age = fleet.end_age[fleet.failed].max()
    if (is_last_found := fleet.is_interval_censored & (fleet.end_age == max_age)).any():
        return float(max_age - fleet.last_working_age[is_last_found].min())
    if (
        np.mean(fleet.remaining_life[fleet.last_row[fleet.failed]] > 0) > 0.5
    ):  # a log gives the ages, not the inspections
        return min(fleet.time_step, float(_FINE_RESOLUTION * max_age))
    ages, unit_counts = np.unique(fleet.age, return_counts=True)
    inspection_ages = ages[(unit_counts > 1) & (ages > 0) & (ages < max_age)]
    earlier_ages = fleet.end_age[fleet.failed & (fleet.end_age < max_age)]
    if 2 * np.isin(earlier_ages, inspection_ages).sum() <= len(earlier_ages):
        return fleet.time_step
    previous_age = fleet.age[fleet.failed[fleet.unit_index] & (fleet.age < max_age)].max()
    return max(fleet.time_step, float(max_age - previous_age))


def _estimate_failure_ages(fleet: Fleet, interval: float) -> FloatArray:
    """Return an age for each failure: half of `interval` before it was found, unless its own interval is known.

    In a known interval it is the mean age under the steepest accepted wear-out, as a lower one would understate
    the shape.
    """
    relative_start = (fleet.last_working_age / fleet.end_age.clip(min=1e-300))[fleet.is_interval_censored]
    ages = fleet.end_age - interval / 2
    mean_fraction = (1 - relative_start ** (_MAX_SHAPE + 1)) / (1 - relative_start**_MAX_SHAPE) / (1 + 1 / _MAX_SHAPE)
    ages[fleet.is_interval_censored] = fleet.end_age[fleet.is_interval_censored] * mean_fraction
    return ages[fleet.failed]


def _compute_last_bin_probability(earlier_ages: FloatArray, counts: IntArray, max_age: float, width: float) -> float:
    """Return the probability that a true failure in the last three bins of `width` falls in the last one.

    Until most units have failed, a Weibull distribution function grows as age ** shape. The shape is the upper
    confidence bound from `earlier_ages`, the failures before the last bin, whose log ages are then exponential.
    """
    counts = counts[earlier_ages > 0]
    log_age_sum = np.log((max_age - width) / earlier_ages[earlier_ages > 0]) @ counts
    shape = gammaincinv(counts.sum() + 1, _SHAPE_CONFIDENCE) / log_age_sum if log_age_sum > 0 else _MAX_SHAPE
    last_bin, window = 1 - np.clip(1 - np.array([1, 3]) * width / max_age, 0, 1) ** np.clip(shape, 1, _MAX_SHAPE)
    return float(last_bin / window)


def _find_confirmed_failures(dataset: Dataset) -> BoolArray:
    """Return for each unit whether its last reading of the signal is at or past the limit."""
    fleet = dataset.fleet
    schema = dataset.table_schema
    if schema.get("limit") is None or schema["signal"] not in fleet.columns:
        return np.zeros(len(fleet), bool)
    distances = pd.Series(schema["limit"] - fleet.get_column(schema["signal"])).groupby(fleet.unit_index)
    initial = distances.first().to_numpy()
    sign = {"rising": 1, "falling": -1}.get(schema["direction"]) or np.sign(np.nanmedian(initial))
    return sign * distances.last().to_numpy() <= _LIMIT_TOLERANCE * np.abs(initial)
