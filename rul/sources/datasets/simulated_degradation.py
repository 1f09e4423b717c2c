"""Simulated degradation paths of many shapes: the training data of the network of `rul.trend`.

Time runs from 0 to 1, and degradation from about 0 to the failure threshold at 1. The literals are the parameters of
the prior, and none was fitted to real data. A network exploits any leak of the elapsed fraction of life, so nothing
but the degradation may reveal it: not the reading count, a fixed time scale of a disturbance, or a coarse grid.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.fleet import Fleet

_GRID_EXPONENT = 1.5  # the grid is finer near 0, where a short history must span many cells
_GRID = np.linspace(0, 1, 257) ** _GRID_EXPONENT
_CELL_WIDTHS = np.diff(_GRID, prepend=0)
MAX_READING_COUNT = 400


@dataclass(frozen=True)
class _Sampler:
    """Random draws with one row for each of `unit_count` units."""

    rng: np.random.Generator
    unit_count: int

    def draw_uniform(self, low: float, high: float) -> FloatArray:
        return self.rng.uniform(low, high, (self.unit_count, 1))

    def draw_log_uniform(self, low: float, high: float) -> FloatArray:
        return np.exp(self.draw_uniform(np.log(low), np.log(high)))

    def draw_bernoulli(self, probability: float) -> BoolArray:
        return self.draw_uniform(0, 1) < probability

    def draw_gaussian_process(self, min_time_scale: float, max_time_scale: float) -> FloatArray:
        """Return a stationary process of unit variance and shape (unit, grid), with a time scale in the range."""
        ar_coefficient = np.exp(-_CELL_WIDTHS / self.draw_log_uniform(min_time_scale, max_time_scale))
        ar_coefficient[:, 0] = 0
        return _apply_recursive_filter(
            np.sqrt(1 - ar_coefficient**2) * self.rng.standard_normal(ar_coefficient.shape), ar_coefficient
        )

    def draw_shocks(self, min_count: float, max_count: float) -> FloatArray:
        """Return exponential jumps of shape (unit, grid), zero between events, with a mean count in the range."""
        rate = self.draw_log_uniform(min_count, max_count) * _CELL_WIDTHS
        return np.log((rate / (1 - self.rng.random(rate.shape))).clip(min=1))


@dataclass(frozen=True, eq=False)
class DegradationSample:
    """Simulated histories, and the true paths that continue them."""

    fleet: Fleet  # histories up to an inspection, whose only column is the measured margin to the threshold
    running_maxima: FloatArray  # (path, grid) running maximum of the true degradation
    path_index: IntArray  # (unit,) the path that each unit follows

    def compute_passage_times(self, fractions: FloatArray) -> FloatArray:
        """Return the time from the inspection until each of `fractions` of the margin is consumed.

        The result has shape (unit, fraction), and is infinite where that never happens.
        """
        age = self.fleet.age[self.fleet.last_row]
        current_level = _interpolate_paths(self.running_maxima, self.path_index, age)[:, None]
        passage_ages = _find_passage_times(
            self.running_maxima, self.path_index[:, None], current_level + fractions * (1 - current_level)
        )
        return np.where(fractions < 1, passage_ages, self.fleet.end_age[:, None]) - age[:, None]


def simulate_degradation(path_count: int, inspection_count: int, rng: np.random.Generator) -> DegradationSample:
    """Draw `path_count` paths, and `inspection_count` histories of each, which end at random ages.

    Each history is a unit of the fleet, with its own schedule of readings and its own measurement errors.
    """
    trend, degradation = _draw_paths(_Sampler(rng, path_count))
    running_maxima = _compute_running_maxima(degradation)
    path_index = np.repeat(np.arange(path_count), inspection_count)
    sampler = _Sampler(rng, len(path_index))
    end_age = _find_passage_times(running_maxima, path_index, np.ones(len(path_index)))
    fraction = sampler.draw_uniform(0.005, 1)[:, 0]
    never_fails = np.isinf(end_age)[:, None]
    # Units that never fail get more readings and more noise: stability shows only in many readings, despite noise.
    reading_counts = np.where(
        never_fails & sampler.draw_bernoulli(0.7),
        sampler.draw_log_uniform(10, MAX_READING_COUNT),
        sampler.draw_log_uniform(2, MAX_READING_COUNT),
    )
    noise_std = np.where(
        never_fails & sampler.draw_bernoulli(0.6), sampler.draw_log_uniform(0.015, 0.2), _draw_noise_std(sampler)
    )
    inspection_age = fraction * end_age.clip(max=1)
    reading_counts = np.maximum(reading_counts[:, 0], 1 + 3 * fraction)
    lengths = reading_counts.astype(int)
    unit_index = np.repeat(np.arange(len(path_index)), lengths)
    age = inspection_age[unit_index] * _draw_schedule(sampler, lengths)
    # A crack is often recorded at fixed lengths.
    has_fixed_levels = sampler.draw_bernoulli(0.06)[:, 0] & np.isfinite(end_age)
    increasing_paths = _compute_running_maxima(trend + 0.01 * _GRID)
    rows = has_fixed_levels[unit_index]
    levels = _interpolate_paths(increasing_paths, path_index, inspection_age)[unit_index[rows]] * _concatenate_ramps(
        lengths[has_fixed_levels]
    )
    age[rows] = _find_passage_times(increasing_paths, path_index[unit_index[rows]], levels).clip(
        max=inspection_age[unit_index[rows]]
    )
    # Some failures are dated at the next reading.
    step = inspection_age / (lengths - 1)
    end_age = np.where(
        sampler.draw_bernoulli(0.4)[:, 0] & ~has_fixed_levels,
        inspection_age + np.ceil((end_age - inspection_age) / step) * step,
        end_age,
    )
    margin = 1 - _add_measurement_error(
        sampler,
        _interpolate_paths(degradation, path_index[unit_index], age),
        noise_std,
        unit_index,
        age / inspection_age[unit_index],
    )
    names = np.arange(len(path_index)).astype(str)
    return DegradationSample(
        Fleet(names, lengths, end_age, np.isfinite(end_age), age, margin[:, None], ("gap",)), running_maxima, path_index
    )


def _draw_paths(sampler: _Sampler) -> tuple[FloatArray, FloatArray]:
    """Return the trend and the true signal, of shape (unit, grid). The signal reaches 1 by time 1, or is stable."""
    trend = _draw_trend(sampler)
    disturbances = _draw_disturbances(sampler).clip(-0.6, 0.6)
    disturbances -= disturbances[:, :1].clip(-0.2, 0.2)
    failing_paths = (trend + disturbances) / (1 + disturbances[:, -1:] - 1e-6)
    return trend, np.where(
        sampler.draw_bernoulli(0.09),
        _draw_stable_path(sampler) + sampler.draw_bernoulli(0.5) * disturbances,
        failing_paths,
    )


def _draw_trend(sampler: _Sampler) -> FloatArray:
    """Return paths from 0 to 1: run-in, linear degradation and one wear-out shape, as functions of usage."""
    initial_usage = sampler.draw_bernoulli(0.1) * sampler.draw_uniform(0, 0.6)  # the history begins in mid-life
    usage = initial_usage + (1 - initial_usage) * _draw_usage(sampler)
    probability_by_shape = {
        _draw_exponential: 0.24,
        _draw_power: 0.13,
        _draw_crack_growth: 0.18,
        _draw_knee: 0.28,
        _draw_sudden_onset: 0.04,
        _draw_sigmoid: 0.06,
        _draw_concave: 0.07,
    }
    chosen_indices = sampler.rng.choice(
        len(probability_by_shape), sampler.unit_count, p=list(probability_by_shape.values())
    )
    trend: FloatArray = np.empty_like(usage)
    for index, draw_shape in enumerate(probability_by_shape):
        is_chosen = chosen_indices == index
        trend[is_chosen] = draw_shape(_Sampler(sampler.rng, int(is_chosen.sum())), usage[is_chosen])
    trend = _normalize_paths(np.where(sampler.draw_bernoulli(0.08), usage, trend))
    return _normalize_paths(trend + _draw_run_in(sampler, usage))


def _draw_usage(sampler: _Sampler) -> FloatArray:
    """Return the cumulative usage. Its rate drifts, changes with the duty, and has idle periods."""
    log_rate = (
        sampler.draw_bernoulli(0.7) * sampler.draw_log_uniform(0.03, 0.5) * sampler.draw_gaussian_process(0.005, 1)
    )
    log_rate += sampler.draw_bernoulli(0.08) * sampler.draw_uniform(-1, 1) * (sampler.draw_uniform(0, 1) < _GRID)
    is_idle = sampler.draw_bernoulli(0.06) & (sampler.draw_gaussian_process(0.05, 1) > 0.6)
    increments = np.exp(log_rate) * np.where(is_idle, 0.05, 1) * _CELL_WIDTHS
    increments += (
        sampler.draw_bernoulli(0.08) * sampler.draw_log_uniform(0.01, 1) * sampler.draw_shocks(5, 300)
    )  # shock damage
    return _normalize_paths(increments.cumsum(1))


def _mix_with_linear(sampler: _Sampler, usage: FloatArray, degradation: FloatArray, probability: float) -> FloatArray:
    """With `probability`, make a fraction of the degradation linear in `usage`."""
    linear_weight = sampler.draw_bernoulli(probability) * sampler.draw_uniform(0.03, 0.85)
    return linear_weight * usage + (1 - linear_weight) * _normalize_paths(degradation)


def _draw_exponential(sampler: _Sampler, usage: FloatArray) -> FloatArray:
    return _mix_with_linear(sampler, usage, np.exp(sampler.draw_log_uniform(1, 8) * usage), 0.5)


def _draw_power(sampler: _Sampler, usage: FloatArray) -> FloatArray:
    return _mix_with_linear(sampler, usage, usage ** sampler.draw_log_uniform(1.2, 5), 0.7)


def _draw_crack_growth(sampler: _Sampler, usage: FloatArray) -> FloatArray:
    """Paris-Erdogan crack growth: a power of the stress intensity, with the secant correction for finite width."""
    length = sampler.draw_log_uniform(2, 20) ** (_GRID - 1)
    intensity = np.sqrt(length / np.cos(np.pi / 2 * sampler.draw_uniform(0, 0.9) * length))
    cycles = _normalize_paths((_CELL_WIDTHS * length / intensity ** sampler.draw_uniform(2, 4)).cumsum(1))
    path_index = np.arange(sampler.unit_count)[:, None]
    return _normalize_paths(
        _interpolate_paths(length, path_index, _find_passage_times(cycles, path_index, usage.clip(max=1)))
    )


def _draw_knee(sampler: _Sampler, usage: FloatArray) -> FloatArray:
    softplus = np.logaddexp(0, (usage - sampler.draw_uniform(0.35, 0.95)) / sampler.draw_log_uniform(0.015, 0.15))
    return _mix_with_linear(sampler, usage, softplus ** sampler.draw_uniform(1, 2), 1)


def _draw_sudden_onset(sampler: _Sampler, usage: FloatArray) -> FloatArray:
    """Little or no degradation until a defect begins, as in a bearing."""
    defect = (1 + (usage - 1) / sampler.draw_log_uniform(0.02, 0.7)).clip(min=0) ** sampler.draw_log_uniform(0.7, 3)
    return defect + sampler.draw_bernoulli(0.6) * sampler.draw_log_uniform(0.01, 0.15) * usage


def _draw_sigmoid(sampler: _Sampler, usage: FloatArray) -> FloatArray:
    return _mix_with_linear(
        sampler, usage, expit((usage - sampler.draw_uniform(0.3, 1)) / sampler.draw_log_uniform(0.08, 0.3)), 0.5
    )


def _draw_concave(sampler: _Sampler, usage: FloatArray) -> FloatArray:
    """A layer that inhibits its own growth, as in corrosion."""
    return _mix_with_linear(
        sampler, usage, (usage + sampler.draw_log_uniform(0.001, 0.2)) ** sampler.draw_uniform(0.35, 0.9), 0.4
    )


def _draw_run_in(sampler: _Sampler, usage: FloatArray) -> FloatArray:
    """Fast initial degradation or, in some units, an improvement."""
    increase = sampler.draw_log_uniform(0.01, 0.9)
    decrease = -sampler.draw_log_uniform(0.01, 0.35)
    size = sampler.draw_bernoulli(0.55) * np.where(sampler.draw_bernoulli(0.6), increase, decrease)
    progress = -np.expm1(-((usage / sampler.draw_log_uniform(0.002, 0.25)) ** sampler.draw_uniform(0.6, 1.1)))
    return np.asarray(size * progress, np.float64)


def _draw_stable_path(sampler: _Sampler) -> FloatArray:
    """A unit that never fails: constant, possibly after a run-in, or moving away from the threshold."""
    recession = (
        sampler.draw_bernoulli(0.08) * sampler.draw_log_uniform(0.2, 5) * _GRID ** sampler.draw_log_uniform(0.8, 2)
    )
    return 0.5 * sampler.draw_bernoulli(0.2) * _draw_run_in(sampler, _GRID) - recession


def _draw_disturbances(sampler: _Sampler) -> FloatArray:
    """Changes of the true signal other than degradation: seasons, steps, recoveries after rest, and drift."""
    phase = 2 * np.pi * (_GRID / sampler.draw_log_uniform(0.03, 1) + sampler.draw_uniform(0, 1))
    season = sampler.draw_bernoulli(0.08) * sampler.draw_log_uniform(0.005, 0.15) * np.sin(phase)
    signs = np.where(sampler.rng.random((sampler.unit_count, len(_GRID))) < 0.65, 1, -1)
    steps = (
        sampler.draw_bernoulli(0.15)
        * sampler.draw_log_uniform(0.003, 0.1)
        * (signs * sampler.draw_shocks(1, 15)).cumsum(1)
    )
    recovery_sizes = sampler.draw_bernoulli(0.2) * sampler.draw_log_uniform(0.003, 0.08) * sampler.draw_shocks(2, 50)
    recoveries = _apply_recursive_filter(recovery_sizes, np.exp(-_CELL_WIDTHS / sampler.draw_log_uniform(0.002, 0.1)))
    return (
        season
        + steps
        - recoveries
        + sampler.draw_bernoulli(0.3)
        * sampler.draw_log_uniform(0.001, 0.05)
        * sampler.draw_gaussian_process(0.003, 0.5)
    )


def _draw_schedule(sampler: _Sampler, lengths: IntArray) -> FloatArray:
    """Return each reading's fraction of its history: regular, jittered, paused, or with a changing interval."""
    unit_index = np.repeat(np.arange(sampler.unit_count), lengths)
    first_rows = np.cumsum(lengths) - lengths
    jitter = sampler.draw_bernoulli(0.35) * sampler.draw_log_uniform(0.05, 1.2)
    steps = np.exp(jitter[unit_index, 0] * sampler.rng.standard_normal(len(unit_index)))
    is_paused = sampler.draw_bernoulli(0.1)[unit_index, 0] & (
        sampler.rng.random(len(unit_index)) < 1.5 / lengths[unit_index]
    )
    total = np.cumsum(steps * (1 + is_paused * sampler.rng.random(len(unit_index)) * lengths[unit_index] / 4))
    total -= total[first_rows][unit_index]
    exponent = np.where(sampler.draw_bernoulli(0.1), sampler.draw_log_uniform(0.7, 2), 1)
    return (total / total[first_rows + lengths - 1][unit_index]) ** exponent[unit_index, 0]


def _draw_noise_std(sampler: _Sampler) -> FloatArray:
    has_noise = sampler.draw_bernoulli(0.95)
    noise_std = np.where(
        sampler.draw_bernoulli(0.65), sampler.draw_log_uniform(0.002, 0.12), sampler.draw_log_uniform(1e-4, 0.02)
    )
    return np.where(has_noise, noise_std, 0.0)


def _add_measurement_error(
    sampler: _Sampler, degradation: FloatArray, noise_std: FloatArray, unit_index: IntArray, fraction: FloatArray
) -> FloatArray:
    """Add correlated or growing noise, a short cycle, outliers (single, in bursts or at the start) and rounding."""
    from scipy.signal import lfilter  # slow to import, and every prediction imports this module

    rng = sampler.rng
    row_count = len(degradation)
    white = rng.standard_normal(row_count) * np.where(
        sampler.draw_bernoulli(0.3)[unit_index, 0], rng.exponential(0.7, row_count), 1
    )
    correlated = [
        lfilter([np.sqrt(1 - ar_coefficient**2)], [1, -ar_coefficient], rng.standard_normal(row_count))
        for ar_coefficient in (0.6, 0.93)
    ]
    noise = white + sum(
        (sampler.draw_bernoulli(0.2) * sampler.draw_log_uniform(0.3, 3))[unit_index, 0] * component
        for component in correlated
    )
    phase = (
        2
        * np.pi
        * (fraction * sampler.draw_log_uniform(2, 40)[unit_index, 0] + sampler.draw_uniform(0, 1)[unit_index, 0])
    )
    noise += (sampler.draw_bernoulli(0.08) * sampler.draw_log_uniform(0.5, 4))[unit_index, 0] * np.sin(phase)
    growth = np.where(sampler.draw_bernoulli(0.25)[unit_index, 0], 0.3 + 1.5 * degradation.clip(min=0), 1)
    is_outlier = (
        rng.random(row_count) < (sampler.draw_bernoulli(0.25) * sampler.draw_log_uniform(0.003, 0.06))[unit_index, 0]
    )
    is_outlier |= np.roll(is_outlier, 1) & sampler.draw_bernoulli(0.3)[unit_index, 0]
    is_initial = fraction <= sampler.draw_log_uniform(1e-3, 0.05)[unit_index, 0]
    is_outlier |= is_initial & sampler.draw_bernoulli(0.06)[unit_index, 0]
    outlier_size = (sampler.draw_log_uniform(0.01, 3) * np.where(sampler.draw_bernoulli(0.5), 1, -1))[unit_index, 0]
    measured = (
        degradation
        + noise_std[unit_index, 0] * growth * noise
        + is_outlier * outlier_size * (1 + 0.7 * rng.standard_normal(row_count))
    )
    resolution = np.where(sampler.draw_bernoulli(0.2), sampler.draw_log_uniform(0.001, 0.06), 1e-9)[unit_index, 0]
    return (measured / resolution).round() * resolution


def _concatenate_ramps(lengths: IntArray) -> FloatArray:
    """Return evenly spaced values from 0 to 1 for each of `lengths`."""
    indices = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    return indices / np.repeat(lengths - 1, lengths)


def _apply_recursive_filter(inputs: FloatArray, ar_coefficient: FloatArray) -> FloatArray:
    """An AR(1) filter along the grid: each value is its input plus `ar_coefficient` times the previous value."""
    values = inputs.T.copy()
    ar_coefficient = ar_coefficient.T.copy()
    for cell in range(1, len(_GRID)):
        values[cell] += ar_coefficient[cell] * values[cell - 1]
    return values.T


def _normalize_paths(paths: FloatArray) -> FloatArray:
    return (paths - paths[:, :1]) / (paths[:, -1:] - paths[:, :1])


def _compute_running_maxima(paths: FloatArray) -> FloatArray:
    return np.maximum.accumulate(paths.clip(-1, 1.5), 1) + 1e-9 * _GRID


def _interpolate_paths(paths: FloatArray, path_index: IntArray, age: FloatArray) -> FloatArray:
    cell = (age ** (1 / _GRID_EXPONENT) * (len(_GRID) - 1)).astype(int).clip(max=len(_GRID) - 2)
    low = paths[path_index, cell]
    high = paths[path_index, cell + 1]
    return low + (age - _GRID[cell]) / _CELL_WIDTHS[cell + 1] * (high - low)


def _find_passage_times(increasing_paths: FloatArray, path_index: IntArray, level: FloatArray) -> FloatArray:
    """Return when each indexed path first reaches `level`, or infinity. The paths lie between -1 and 2."""
    # An offset for each path makes the concatenation of all paths increasing, so one interpolation serves all.
    keys = increasing_paths + 4 * np.arange(len(increasing_paths))[:, None]
    times = np.interp(level + 4 * path_index, keys.ravel(), np.tile(_GRID, len(increasing_paths)))
    return np.where(level <= increasing_paths[path_index, -1], times, np.inf)
