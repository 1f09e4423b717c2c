"""Conversion of a column of timestamps to evenly sampled segments. A gap never changes the sample rate."""

from itertools import pairwise
from math import nan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rul.core.errors import InputError
from rul.sources.recordings.recording import Segment
from rul.sources.recordings.segments import interpolate_missing
from rul.vibration.signals import Signal

_MIN_TICK_COUNT = 200  # a clock that is rounded to fewer ticks gives an imprecise sample rate
_MIN_PAUSE_TICKS = 10  # a longer step, forward or backward, starts a segment
_MAX_ROUNDING_TICKS = 1.5  # distance of a rounded clock from a straight line
_RATE_TOLERANCE = 0.01  # relative


class _Span(NamedTuple):
    """Rows between two pauses."""

    rows: slice
    indices: NDArray[np.intp] | None  # of the rows on the even grid, if samples were dropped
    period: float  # in the clock's unit
    tick_count: int


class TimeAxis:
    """The timestamps of one or more channels.

    Args:
        timestamps: One for each row. Missing ones are interpolated.
        seconds_per_unit: The clock's unit, or NaN if it is unknown. The clock then shows gaps, but no sample rate.

    Raises:
        InputError: The timestamps have a unit, but follow no constant sample rate.
    """

    def __init__(self, timestamps: Signal, seconds_per_unit: float) -> None:
        self._times = interpolate_missing(np.asarray(timestamps, np.float64))
        self._seconds_per_unit = seconds_per_unit
        steps = np.diff(self._times)
        # Clocks are rounded, and some stamp a whole buffer at once, so the tick is the largest regular step.
        self._tick = float(np.quantile(steps[steps > 0], 0.99)) if (steps > 0).any() else np.inf
        starts = np.flatnonzero(np.abs(steps) > _MIN_PAUSE_TICKS * self._tick) + 1
        self._spans = [self._fit_span(slice(*bounds)) for bounds in pairwise([0, *starts, len(self._times)])]

    def split_samples(self, samples: Signal, stated_rate: float = nan) -> tuple[Segment, ...]:
        """Return the segments of one channel, with NaN for dropped samples. `stated_rate`, in Hz, takes precedence."""
        longest = max(self._spans, key=lambda span: span.tick_count)
        segments = []
        for span in self._spans:
            values = samples[span.rows]
            if span.indices is not None:
                values = np.full(span.indices[-1] + 1, nan)
                values[span.indices] = samples[span.rows]
            has_own_rate = (
                span.tick_count >= _MIN_TICK_COUNT and abs(span.period / longest.period - 1) > _RATE_TOLERANCE
            )
            period = span.period if has_own_rate else longest.period
            sample_rate = stated_rate * (longest.period / period if has_own_rate else 1)
            if np.isnan(sample_rate) and longest.tick_count >= _MIN_TICK_COUNT:
                sample_rate = compute_sample_rate(period * self._seconds_per_unit)
            step = self._times[span.rows.start] - self._times[max(span.rows.start - 1, 0)]
            segments.append(Segment(values, sample_rate, float(np.fmax((step - period) * self._seconds_per_unit, 0))))
        return tuple(segments)

    def _fit_span(self, rows: slice) -> _Span:
        times = self._times[rows]
        steps = np.diff(times)
        tick_count = int(np.count_nonzero(steps))
        if not tick_count:
            return _Span(rows, None, nan, 0)
        duration = times[-1] - times[0]
        deviation = np.abs(times - np.linspace(times[0], times[-1], len(times))).max()
        if deviation > _MAX_ROUNDING_TICKS * self._tick and steps.min() > 0:
            multiples = np.rint(steps / np.median(steps)).astype(np.intp)
            if multiples.min() >= 1 and multiples.mean() < _MIN_PAUSE_TICKS:
                indices = np.r_[0, np.cumsum(multiples)]
                period = duration / indices[-1]
                if np.abs(times - times[0] - period * indices).max() <= _MAX_ROUNDING_TICKS * period:
                    return _Span(rows, indices, period, tick_count)
        is_irregular = deviation > max(_MAX_ROUNDING_TICKS * self._tick, _RATE_TOLERANCE * duration)
        if is_irregular and tick_count >= _MIN_TICK_COUNT and not np.isnan(self._seconds_per_unit):
            raise InputError(
                f"The timestamps follow no constant sample rate: they deviate from one by up to "
                f"{deviation * self._seconds_per_unit:.3g} s. Resample the signal, or remove the timestamps."
            )
        return _Span(rows, None, duration / len(steps), tick_count)


def compute_sample_rate(period: float) -> float:
    """Return the sample rate in Hz of a `period` in seconds, without the error of its rounding. NaN if invalid."""
    return float(f"{1 / period:.5g}") if period > 0 else nan
