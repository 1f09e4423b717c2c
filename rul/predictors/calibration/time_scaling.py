"""Prediction in rescaled time: a unit that degrades `factor` times as fast is an ordinary one on a stretched axis."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rul.core.array_types import BoolArray, IntArray
from rul.core.fleet import Fleet
from rul.core.prediction import MEDIAN_INDEX, QUANTILE_LEVELS, Prediction
from rul.core.survival.hazard_curves import HazardPrediction

_MAX_COPY_COUNT = 4  # rows from one reading; more equal values would count as a flatline


def scale_ages(fleet: Fleet, factor: float) -> Fleet:
    """Return `fleet` with all ages multiplied by `factor`."""
    interval_start = None if fleet.interval_start is None else fleet.interval_start * factor
    return replace(fleet, age=fleet.age * factor, end_age=fleet.end_age * factor, interval_start=interval_start)


def resample_readings(
    fleet: Fleet, rows: IntArray, time_step: float, is_faulty: BoolArray, interpolated_columns: Sequence[str]
) -> tuple[Fleet, IntArray]:
    """Give each unit one new reading in each `time_step`, as in training. No original row depends on a later one.

    The later rows of a step repeat its first. A step without a row gets one, with the next reading.

    Args:
        fleet: The records.
        rows: The rows to be predicted.
        time_step: To whose multiples the time since each unit's first row is rounded.
        is_faulty: (rows of `fleet`, columns) Values that are never copied, since a copy would confirm an outlier.
        interpolated_columns: Those that are linear between two readings.

    Returns:
        The new fleet, and the index in it of each of `rows`.
    """
    indices = np.arange(len(fleet.age))
    entry_age = fleet.age[fleet.first_row][fleet.unit_index]
    steps = ((fleet.age - entry_age) / time_step).round().astype(int)
    step_counts = np.where(fleet.row_in_unit > 0, np.diff(steps, prepend=0), 1)
    held_rows = indices - (indices - np.maximum.accumulate(indices * (step_counts > 0))) % _MAX_COPY_COUNT
    valid_readings = np.where(is_faulty, np.nan, fleet.readings)[held_rows]

    copy_counts = step_counts.clip(1, _MAX_COPY_COUNT)
    new_rows = copy_counts.cumsum() - 1
    source = indices.repeat(copy_counts)
    previous_weight = (new_rows[source] - np.arange(len(source))) / copy_counts[source]
    previous = valid_readings[source - (previous_weight > 0)]
    following = valid_readings[source]
    differences = np.nan_to_num(previous - following) * np.isin(fleet.columns, interpolated_columns)
    readings = np.where(np.isnan(following), previous, following + previous_weight[:, None] * differences)
    is_original = held_rows == indices
    readings[new_rows[is_original]] = fleet.readings[is_original]
    resampled = replace(
        fleet,
        lengths=np.add.reduceat(copy_counts, fleet.first_row),
        age=entry_age[source] + time_step * (steps[source] - previous_weight * step_counts[source]),
        readings=readings,
        timestamps=None if fleet.timestamps is None else fleet.timestamps[source],
        usage_counter=None if fleet.usage_counter is None else fleet.usage_counter[source],
    )
    return resampled, new_rows[rows]


def unscale_lives(prediction: Prediction, factor: float) -> Prediction:
    """Convert a `prediction` for the result of `scale_ages` back to the input's time, by dividing it by `factor`."""
    cap = prediction.cap
    # A life at the cap is only a lower bound, so it cannot shorten the upper quantiles.
    is_unbounded = (prediction.quantiles >= cap) & (np.arange(len(QUANTILE_LEVELS)) > MEDIAN_INDEX)
    prediction = replace(
        prediction,
        point=(prediction.point / factor).clip(max=cap),
        quantiles=np.where(is_unbounded, cap, prediction.quantiles / factor).clip(max=cap),
        model_sd=None if prediction.model_sd is None else prediction.model_sd / factor,
    )
    if not isinstance(prediction, HazardPrediction):
        return prediction
    lead_times = prediction.lead_times
    hazards = [np.interp(lead_times * factor, lead_times, hazard) for hazard in prediction.cumulative_hazard]
    return replace(prediction, cumulative_hazard=np.array(hazards, prediction.cumulative_hazard.dtype))
