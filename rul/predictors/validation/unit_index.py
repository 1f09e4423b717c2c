"""Fingerprints of the training units, which detect an overlap between training and test data.

A unit is recognized also if its readings were rounded, if it was renamed, or if its record begins later.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.fleet import SECONDS_PER_TIME_UNIT, AgeOrigin, Fleet
from rul.sources.table.parsing.reader import ROW_NAME_PREFIX

_EVEN_SAMPLE_COUNT = 16  # rows in a fingerprint that are evenly spaced over the record
_EARLY_SAMPLE_COUNT = 6  # and those that directly follow the first row, for records that are cut short
_MAX_COLUMN_COUNT = 3  # in a sample's weighted sum; with more, more samples would be NaN
_TOLERANCE_STD = 0.2  # of the noise; the median difference between two units is at least 0.95
_MIN_AGREEING_FRACTION = 0.6  # of the compared samples
_MIN_UNNAMED_SAMPLE_COUNT = 6  # samples that must be compared to match a unit without its name
_MAX_CANDIDATE_COUNT = 300  # training units of one final age with which a renamed unit is compared
_MAX_NOISE_ROW_COUNT = 20_000  # from which noise and rounding are estimated
_MEDIAN_STEP_STD = 0.95  # the median absolute difference between two draws of white noise


class _UnitSeries(NamedTuple):
    """The weighted sum of one unit's readings at each of its rows."""

    times: FloatArray
    values: FloatArray
    tolerance: float

    def compare(self, times: FloatArray, values: FloatArray) -> tuple[IntArray, BoolArray]:
        """For fingerprints (candidates, samples), return how many samples have a row here, and whether they agree."""
        nearest = np.searchsorted((self.times[1:] + self.times[:-1]) / 2, times)
        time_step = np.median(np.diff(self.times)) if len(self.times) > 1 else 0
        differences = np.abs(self.values[nearest] - values)
        is_distinct = np.diff(times, prepend=-np.inf) > 0
        is_compared = is_distinct & (np.abs(self.times[nearest] - times) <= time_step / 4) & ~np.isnan(differences)
        compared_count = is_compared.sum(1)
        agreeing_count = (is_compared & (differences <= self.tolerance)).sum(1)
        return compared_count, agreeing_count > _MIN_AGREEING_FRACTION * compared_count


@dataclass(frozen=True)
class TrainingUnitIndex:
    """For each training unit, a hash of its name and a few samples of a noise-weighted sum of its readings."""

    name_hashes: list[str]  # empty where names do not identify units, as with bearings
    failed: Tensor  # (units,)
    final_ages: Tensor  # (units,) at the last row
    sample_times: Tensor  # (units, samples), on the input's clock
    sample_values: Tensor  # (units, samples)
    column_weights: dict[str, float]  # scale the sum to a noise of 1
    rounding_std: float  # the standard deviation that the table's rounding adds to the sum

    @classmethod
    def from_fleet(cls, fleet: Fleet, use_names: bool = True) -> Self:
        """Fingerprint each unit of `fleet`. Without `use_names`, units are matched by their readings only."""
        even_rows = np.linspace(fleet.first_row, fleet.last_row, _EVEN_SAMPLE_COUNT, axis=1).round().astype(int)
        early_rows = fleet.first_row[:, None] + np.arange(1, _EARLY_SAMPLE_COUNT + 1)
        rows = np.sort(np.c_[even_rows, np.minimum(early_rows, fleet.last_row[:, None])])
        column_weights = _fit_column_weights(fleet)
        return cls(
            name_hashes=_hash_names(fleet) if use_names else [],
            failed=torch.tensor(fleet.failed),
            final_ages=torch.tensor(fleet.age[fleet.last_row]),
            sample_times=torch.tensor(fleet.time[rows].astype(float)),
            sample_values=torch.tensor(_sum_columns(fleet, column_weights)[rows].astype(np.float32)),
            column_weights=column_weights,
            rounding_std=_estimate_rounding_std(fleet, column_weights),
        )

    def __len__(self) -> int:
        return len(self.final_ages)

    def find(self, fleet: Fleet) -> IntArray:
        """Return the index of the training unit that matches each unit of `fleet`, or -1."""
        times = fleet.time.astype(float)
        values = _sum_columns(fleet, self.column_weights)
        tolerance = _TOLERANCE_STD + 1.5 * max(self.rounding_std, _estimate_rounding_std(fleet, self.column_weights))
        indices_by_name = defaultdict(list)
        indices_by_age = defaultdict(list)
        for index, (name, final_age) in enumerate(zip(self.name_hashes, self.final_ages.tolist(), strict=False)):
            indices_by_name[name].append(index)
            indices_by_age[f"{final_age:.4g}"].append(index)

        matches = np.full(len(fleet), -1)
        for unit, name in enumerate(_hash_names(fleet)):
            rows = slice(fleet.first_row[unit], fleet.last_row[unit] + 1)
            series = _UnitSeries(times[rows], values[rows], tolerance)
            if self.name_hashes:
                same_age = indices_by_age[f"{fleet.age[fleet.last_row[unit]]:.4g}"][:_MAX_CANDIDATE_COUNT]
                searches = [(indices_by_name[name], self._score_same_name), (same_age, self._score_renamed)]
            else:
                searches = [(list(range(len(self))), self._score_unnamed)]
            for candidates, score in searches:
                if candidates and (scores := score(candidates, series)).any():
                    matches[unit] = candidates[scores.argmax()]
                    break
        return matches

    def find_by_name(self, fleet: Fleet) -> IntArray:
        """Like `find`, but by name only, which is exact in the table from which the index was built."""
        return _find_hashes(self.name_hashes, _hash_names(fleet))

    def find_entry_ages(self, fleet: Fleet) -> FloatArray:
        """Return (units,): the age at the first row of each unit of `fleet` that was in service in training, or 0.

        A dated record otherwise counts its age from its first row, although the training data may go back further.
        """
        if fleet.age_origin is None or fleet.timestamps is None or fleet.part_names is not None:
            return np.zeros(len(fleet))
        indices = self.find_by_name(fleet)
        microseconds = fleet.timestamps[fleet.first_row].astype(float) - self.sample_times.numpy()[indices, -1]
        time_since_training = microseconds / 1e6 / SECONDS_PER_TIME_UNIT[fleet.time_unit]
        entry_ages = (self.final_ages.numpy()[indices] + time_since_training).round(6)
        was_in_service = (indices >= 0) & ~self.failed.numpy()[indices]
        return np.where(was_in_service & (fleet.age_origin == AgeOrigin.ASSUMED) & (entry_ages > 0), entry_ages, 0)

    def _score_same_name(self, candidates: list[int], series: _UnitSeries) -> IntArray:
        """A unit matches unless its readings differ or, with none to compare, the two lives cannot overlap."""
        times = self.sample_times.numpy()[candidates]
        compared_count, agrees = series.compare(times, self.sample_values.numpy()[candidates])
        starts_after_failure = self.failed.numpy()[candidates] & (series.times[0] > times[:, -1])
        is_disjoint = starts_after_failure | (series.times[-1] < times[:, 0])
        return np.where(compared_count > 0, agrees * (1 + compared_count), ~is_disjoint)

    def _score_unnamed(self, candidates: list[int], series: _UnitSeries) -> IntArray:
        times = self.sample_times.numpy()[candidates]
        compared_count, agrees = series.compare(times, self.sample_values.numpy()[candidates])
        return compared_count * (agrees & (compared_count >= min(_MIN_UNNAMED_SAMPLE_COUNT, len(series.times))))

    def _score_renamed(self, candidates: list[int], series: _UnitSeries) -> IntArray:
        """Align the last rows, since the clock may be shifted too. A flat or coarsely rounded series never matches."""
        times = self.sample_times.numpy()[candidates]
        values = self.sample_values.numpy()[candidates]
        compared_count, agrees = series.compare(times - times[:, -1:] + series.times[-1], values)
        varies = np.fmax.reduce(values, 1) - np.fmin.reduce(values, 1) > 5 * series.tolerance
        is_precise = series.tolerance < 3 * _TOLERANCE_STD
        return compared_count * (agrees & varies & is_precise & (compared_count >= _MIN_UNNAMED_SAMPLE_COUNT))


@dataclass(frozen=True)
class LegacyUnitIndex:
    """The unit index of model format 1: a hash of each unit's name and first readings."""

    hashes: list[str]
    columns: list[str]

    def __len__(self) -> int:
        return len(self.hashes)

    def find(self, fleet: Fleet) -> IntArray:
        """Return the index of the training unit that matches each unit of `fleet`, or -1."""
        readings = np.nan_to_num(fleet.select_columns(self.columns).readings[fleet.first_row]).astype(np.float32)
        contents = (name.encode() + row.tobytes() for name, row in zip(fleet.machines, readings, strict=True))
        return _find_hashes(self.hashes, map(_compute_hash, contents))


@dataclass(frozen=True)
class LegacyBearingIndex:
    """The bearing index of model format 1: a hash of each bearing's first three RMS values."""

    hashes: list[str]

    def find(self, fleet: Fleet) -> IntArray:
        """Return the index of the training bearing that matches each unit of `fleet`, whose column is RMS, or -1."""
        series = np.split(fleet.readings[:, 0], fleet.first_row[1:])
        contents = (" ".join(f"{value:.4g}" for value in rms[:3]).encode() for rms in series)
        return _find_hashes(self.hashes, map(_compute_hash, contents))


def _fit_column_weights(fleet: Fleet) -> dict[str, float]:
    """Weight the columns that most often change between rows by the inverse of their noise."""
    rows = np.flatnonzero(fleet.row_in_unit > 0)[:: len(fleet.age) // _MAX_NOISE_ROW_COUNT + 1]
    steps = np.abs(fleet.readings[rows] - fleet.readings[rows - 1])
    has_changed = steps > 0
    column_count = min(_MAX_COLUMN_COUNT, int(has_changed.any(0).sum()))
    weights = {}
    for column in np.argsort(-has_changed.sum(0), kind="stable")[:column_count]:
        median_step = np.median(steps[has_changed[:, column], column])
        weights[fleet.columns[column]] = float(_MEDIAN_STEP_STD / median_step / column_count**0.5)
    return weights


def _sum_columns(fleet: Fleet, weights: dict[str, float]) -> FloatArray:
    return fleet.select_columns(list(weights)).readings @ np.array(list(weights.values()))


def _estimate_rounding_std(fleet: Fleet, weights: dict[str, float]) -> float:
    """Rounding to a resolution r adds a variance of r ** 2 / 12."""
    columns = fleet.select_columns(list(weights)).readings[:: len(fleet.age) // _MAX_NOISE_ROW_COUNT + 1].T
    spacings = [np.diff(np.unique(column[~np.isnan(column)])) for column in columns]
    resolutions = np.array([np.median(spacing) if len(spacing) else 0 for spacing in spacings])
    return float(np.linalg.norm(resolutions * list(weights.values())) / 12**0.5)


def _hash_names(fleet: Fleet) -> list[str]:
    """Every table has a first row, so a unit that is named by its row is identified together with its end age."""
    keys = (
        f"{name} {end_age:.9g}" if name.startswith(ROW_NAME_PREFIX) else name
        for name, end_age in zip(fleet.machines.tolist(), fleet.end_age.tolist(), strict=True)
    )
    return [_compute_hash(key.casefold().encode()) for key in keys]


def _compute_hash(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=8).hexdigest()


def _find_hashes(stored_hashes: list[str], hashes: Iterable[str]) -> IntArray:
    index_by_hash = {digest: index for index, digest in enumerate(stored_hashes)}
    return np.array([index_by_hash.get(digest, -1) for digest in hashes])
