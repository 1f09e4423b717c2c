"""Detection of time-varying columns that leak the target, or only count time or rows."""

import re

import numpy as np
import pandas as pd

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.fleet import Fleet
from rul.sources.table.covariates.column_trajectory import (
    MAX_EXCEPTION_FRACTION,
    ColumnTrajectory,
    compute_absolute_correlation,
)
from rul.sources.table.covariates.exclusion_reasons import ExclusionReason
from rul.sources.table.parsing.names import split_words

# Patterns for a column name's lower-case words, joined by spaces.
_DURATION_PATTERN = "(life(time)?|time|(second|minute|hour|hr|day|week|month|year|cycle|mile|km)s?)"
REMAINING_LIFE_PATTERN = (
    rf"\b(rul|ttf|remaining (useful )?{_DURATION_PATTERN}|{_DURATION_PATTERN} (left|remaining|to go)"
    r"|(to|until|before) fail(ure)?)\b"
)
_ID_PATTERN = r"(.* )?(id|index|row|record|serial)( no| nr| number)?|unnamed \d+|index level \d+|"

MIN_OUTCOME_COUNT = 3  # failed or censored units that must show a pattern; fewer show it by chance
_MAX_SAMPLED_UNIT_COUNT = 100  # of the failed units, and of the censored ones; bounds the run time
_MIN_NAMED_TARGET_CORRELATION = 0.5  # low, since a column named as the remaining life may be a rough estimate
_INTEGER_SAMPLE_SIZE = 1000  # values that are checked for a fractional part
_MIN_KEY_COUNT = 30  # distinct integers; a sensor that has so many in a narrow range repeats some
_MAX_KEY_RANGE_RATIO = 3  # of the range to the count, for a row number from which rows were deleted


class LeakageDetector:
    """Checks columns against the outcomes of `fleet`. A column has one value for each row of the fleet."""

    def __init__(self, fleet: Fleet) -> None:
        is_sampled = np.zeros(len(fleet), bool)
        for units in (np.flatnonzero(fleet.failed), np.flatnonzero(~fleet.failed)):
            is_sampled[units[:: len(units) // _MAX_SAMPLED_UNIT_COUNT + 1]] = True
        self._fleet = fleet
        self._is_sampled_row = is_sampled[fleet.unit_index]
        sample = fleet.select_units(is_sampled)
        self._sample = sample
        self._remaining_row_count = (sample.lengths[sample.unit_index] - 1 - sample.row_in_unit).astype(float)

    def check_numeric_column(
        self, name: str, values: FloatArray, is_condition: bool, is_index: bool
    ) -> ExclusionReason | None:
        """Return the reason to exclude a column, or None. An operating condition is excluded only if it leaks."""
        reason = self._find_leakage(name, values)
        if reason or is_condition:
            return reason
        if is_index:
            return ExclusionReason.ROW_INDEX
        trajectory = self._build_trajectory(values, np.ones(len(self._sample), bool))
        return ExclusionReason.TIME_COUNTER if trajectory.is_time_counter else None

    def check_categorical_column(self, name: str, level_indices: FloatArray) -> ExclusionReason | None:
        """Return the reason to exclude a column, or None. A missing value counts as one more level."""
        is_missing = np.isnan(level_indices)
        levels = np.where(is_missing, -1, level_indices)
        failure_rows = self._fleet.last_row[self._fleet.failed]
        if len(failure_rows) >= MIN_OUTCOME_COUNT:
            occurs_elsewhere = np.isin(levels[failure_rows], np.delete(levels, failure_rows))
            if occurs_elsewhere.mean() < MAX_EXCEPTION_FRACTION:
                return ExclusionReason.MARKS_FAILURE
        reason = self._find_leakage(name, self._rank_levels(level_indices))
        if not reason and 0 < is_missing.sum() < len(is_missing):
            return self._find_leakage(name, is_missing.astype(float))
        return reason

    def is_noisy_target(self, values: FloatArray, is_categorical: bool) -> bool:
        """Return True if `values` looks like the remaining life with noise, as a sensor of steady wear also does."""
        if is_categorical:
            values = self._rank_levels(values)
        return self._build_trajectory(values, self._sample.failed).is_noisy_target

    def _rank_levels(self, level_indices: FloatArray) -> FloatArray:
        """Replace each row's level index by the level's rank in mean remaining life."""
        fleet = self._fleet
        levels = np.nan_to_num(level_indices, nan=-1)
        remaining_life = pd.Series(np.where(fleet.failed[fleet.unit_index], fleet.remaining_life, np.nan))
        return remaining_life.groupby(levels).mean().rank(method="first", na_option="bottom")[levels].to_numpy()

    def _find_leakage(self, name: str, values: FloatArray) -> ExclusionReason | None:
        fleet = self._fleet
        if self._is_constant_outside(fleet.last_row[fleet.failed], values):
            return ExclusionReason.MARKS_FAILURE
        if self._is_constant_outside(fleet.last_row, values):
            return ExclusionReason.ONLY_IN_LAST_ROW
        trajectory = self._build_trajectory(values, self._sample.failed)
        if re.search(REMAINING_LIFE_PATTERN, " ".join(split_words(name))):
            correlation = compute_absolute_correlation(trajectory.values, trajectory.remaining_life)
            if correlation > _MIN_NAMED_TARGET_CORRELATION:
                return ExclusionReason.REMAINING_LIFE
        if not trajectory.is_copy_of_age and (
            trajectory.is_function_of_remaining_life or trajectory.is_countdown or trajectory.is_horizon_label
        ):
            return ExclusionReason.FUNCTION_OF_REMAINING_LIFE
        has_values = np.logical_or.reduceat(~np.isnan(values), fleet.first_row)
        has_both_outcomes = min(fleet.failed.sum(), (~fleet.failed).sum()) >= MIN_OUTCOME_COUNT
        if has_both_outcomes and np.array_equal(has_values, fleet.failed):
            return ExclusionReason.ONLY_IN_FAILED_UNITS
        return None

    def _is_constant_outside(self, rows: IntArray, values: FloatArray) -> bool:
        """Return whether `values` has at most one distinct value outside `rows`."""
        other_values = np.delete(values, rows)
        return len(other_values) > len(self._fleet) and not np.fmin.reduce(other_values) < np.fmax.reduce(other_values)

    def _build_trajectory(self, values: FloatArray, sample_unit_mask: BoolArray) -> ColumnTrajectory:
        sample = self._sample
        values = values[self._is_sampled_row]
        row_mask = sample_unit_mask[sample.unit_index] & ~np.isnan(values)
        return ColumnTrajectory(
            unit_index=sample.unit_index[row_mask],
            values=values[row_mask],
            age=sample.age[row_mask],
            row_in_unit=sample.row_in_unit[row_mask].astype(float),
            remaining_life=sample.remaining_life[row_mask],
            remaining_row_count=self._remaining_row_count[row_mask],
        )


def has_id_name(name: str) -> bool:
    """Return True for a column name such as "record id" or "Unnamed: 0", or an empty one."""
    return bool(re.fullmatch(_ID_PATTERN, " ".join(split_words(name))))


def is_row_index(name: str, values: FloatArray, order: IntArray) -> bool:
    """Return whether a column holds integers that are named as an id, increase from row to row, or form a dense key.

    Args:
        name: The column's name.
        values: Its values, in the file's order of rows.
        order: The indices of the data rows, sorted by machine and time.
    """
    observed = values[~np.isnan(values)]
    if (observed[:_INTEGER_SAMPLE_SIZE] % 1).any():
        return False
    if has_id_name(name) or any((np.diff(values[rows]) > 0).all() for rows in (order, np.sort(order))):
        return True
    count = len(observed)
    is_dense = count >= _MIN_KEY_COUNT and count - 1 <= float(np.ptp(observed)) < _MAX_KEY_RANGE_RATIO * count
    return is_dense and pd.Index(observed).is_unique
