"""Splitting of segments with missing samples into contiguous segments of bounded length."""

from collections.abc import Iterable, Iterator
from math import ceil

import numpy as np
from numpy.typing import NDArray

from rul.core.array_types import BoolArray
from rul.sources.recordings.recording import Segment
from rul.vibration.signals import Signal

MAX_SEGMENT_LENGTH = 2**22  # samples; bounds the memory of one diagnosis
_MAX_INTERPOLATED_LENGTH = 16  # consecutive missing samples; a longer run ends the segment
# A run of one value is a stuck sensor or padding if it is this long, and lasts this fraction of the segment or 1 s.
_MIN_STUCK_LENGTH = 256
_MIN_STUCK_FRACTION = 0.05


def split_at_gaps(segments: Iterable[Segment]) -> tuple[list[Segment], int]:
    """Return contiguous segments with only finite samples, and the count of the samples that were missing or stuck."""
    contiguous: list[Segment] = []
    missing_count = 0
    for segment in segments:
        samples = segment.samples
        is_valid = np.isfinite(samples)
        for start, stop in _find_stuck_runs(segment):
            is_valid[start:stop] = False
        bounds = [(0, len(samples))]
        invalid_count = len(samples) - int(np.count_nonzero(is_valid))
        if invalid_count:
            missing_count += invalid_count
            samples = interpolate_missing(np.where(is_valid, samples, np.nan))
            starts, stops = _find_runs(is_valid).T
            is_long_gap = starts[1:] - stops[:-1] > _MAX_INTERPOLATED_LENGTH
            bounds = list(
                zip([*starts[:1], *starts[1:][is_long_gap]], [*stops[:-1][is_long_gap], *stops[-1:]], strict=True)
            )
        for rows in _iter_slices(bounds):
            speeds = None if segment.speeds is None else segment.speeds[rows]
            contiguous.append(Segment(samples[rows], segment.sample_rate, speeds=speeds))
    return contiguous, missing_count


def interpolate_missing(samples: Signal) -> Signal:
    """Return `samples` with linear interpolation for those that are not finite, unless all are."""
    is_finite = np.isfinite(samples)
    if is_finite.all() or not is_finite.any():
        return samples
    return np.interp(np.arange(len(samples)), np.flatnonzero(is_finite), samples[is_finite])


def _find_stuck_runs(segment: Segment) -> list[tuple[int, int]]:
    """Return the (start, stop) of each run. A segment that is constant throughout has none: it has its own error."""
    min_length = max(_MIN_STUCK_LENGTH, min(_MIN_STUCK_FRACTION * len(segment.samples), segment.sample_rate))
    is_repeat = segment.samples[1:] == segment.samples[:-1]
    if not min_length <= np.count_nonzero(is_repeat) < len(is_repeat):
        return []
    runs = _find_runs(is_repeat)
    return [(start, stop + 1) for start, stop in runs[runs[:, 1] - runs[:, 0] >= min_length].tolist()]


def _find_runs(mask: BoolArray) -> NDArray[np.intp]:
    """Return the (start, stop) of each run of True."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def _iter_slices(bounds: Iterable[tuple[int, int]]) -> Iterator[slice]:
    """Divide each (start, stop) into equal parts of at most MAX_SEGMENT_LENGTH."""
    for start, stop in bounds:
        part_count = ceil((stop - start) / MAX_SEGMENT_LENGTH)
        for index in range(part_count):
            yield slice(*(start + (stop - start) * edge // part_count for edge in (index, index + 1)))
