"""Remaining life from a forecaster of a health index: the time at which its sample paths cross the failure level."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from rul.core.array_types import FloatArray
from rul.core.prediction import Prediction
from rul.predictors.calibration.bearing_life import bound_by_constant_hazard
from rul.predictors.forecast.forecaster import Forecaster
from rul.predictors.forecast.health_index import HealthIndexRepresentation
from rul.predictors.forecast.lookback import LookbackWindows
from rul.predictors.forecast.regular_series import RegularSeries

PATH_COUNT = 200  # puts five paths in each tail of the 95% interval
ROLLOUT_HORIZON_COUNT = 12  # consecutive forecasts that make one path
_ANTITHETIC_PAIR_COUNT = 8  # drawn for each path, because the calibrator needs the mean and scale of the samples
_PRIOR_LOG_LEVEL_STD = 0.35  # prior standard deviation of the logarithm of the failure level
_PRIOR_FAILURE_COUNT = 2  # weight of that prior
_RECENT_SNAPSHOT_COUNT = 3  # their median is the level that the bearing has survived


@dataclass(frozen=True, eq=False)
class SamplePaths:
    """Simulated futures of one bearing's health index."""

    times: FloatArray  # (steps,) seconds since the origin, starting at 0
    values: FloatArray  # (paths, steps)
    failure_levels: FloatArray | None  # (paths,); None if no failure level is known
    failure_rate: float  # failures per second among the training bearings

    @property
    def crossed_fraction(self) -> float:
        """The fraction of the paths that reach their failure level."""
        if self.failure_levels is None:
            return 0.0
        return float(np.mean(self.values.max(1) >= self.failure_levels))

    @property
    def life(self) -> Prediction | None:
        """The distribution (1,) of the first-passage time. Paths that never cross are censored at the last time."""
        if self.failure_levels is None:
            return None
        excess = self.values - self.failure_levels[:, None]
        path_indices = np.arange(len(excess))
        crossing_steps = (excess >= 0).argmax(1)
        previous_steps = (crossing_steps - 1).clip(min=0)
        before = excess[path_indices, previous_steps]
        after = excess[path_indices, crossing_steps]
        fraction = np.divide(before, before - after, out=np.zeros(len(excess)), where=crossing_steps > 0)
        times = self.times[previous_steps] + fraction * (self.times[crossing_steps] - self.times[previous_steps])
        life = Prediction.from_samples(np.where(after >= 0, times, np.inf)[None], float(self.times[-1]))
        return replace(life, quantiles=bound_by_constant_hazard(life.quantiles, self.failure_rate))


@torch.no_grad()
def sample_paths(
    model: Forecaster[HealthIndexRepresentation], series: RegularSeries, origin: int, failure_level: float | None = None
) -> SamplePaths:
    """Forecast autoregressively from the row `origin` of `series`.

    The stride doubles after each horizon, as far as the member's training and the length of the history allow.
    Without a `failure_level`, each path draws one from the failures that the member trained on.
    """
    fleet = series.fleet
    lookback = model.dimensions.lookback
    member = int(model.representation.select_members(series)[origin])
    fold = model.representation.metadata.folds[member]
    unit = fleet.unit_index[origin]
    log_history = np.log(series.values[fleet.first_row[unit] : origin + 1])
    healthy_log_level = series.healthy_log_levels[unit]

    generator = torch.Generator().manual_seed(0)
    context = torch.from_numpy(log_history[-lookback * fold.max_stride :]).expand(PATH_COUNT, -1)
    segments = [context[:, -1:]]
    strides = []
    stride = 1
    for _ in range(ROLLOUT_HORIZON_COUNT):
        windows = LookbackWindows(context[:, -lookback:], torch.full((PATH_COUNT,), healthy_log_level))
        segments.append(_sample_next_segment(model, member, windows, generator))
        strides.append(stride)
        context = torch.cat([context, segments[-1]], 1)
        if stride < fold.max_stride and context.shape[1] >= 2 * lookback:
            stride *= 2
            context = context[:, (context.shape[1] - 1) % 2 :: 2]

    snapshot_interval = np.median(np.diff(fleet.age[origin + 1 - lookback : origin + 1]))
    times = snapshot_interval * np.r_[0, np.repeat(strides, model.dimensions.step_count).cumsum()]
    failure_levels = None
    if failure_level:
        failure_levels = np.full(PATH_COUNT, failure_level)
    elif fold.failure_log_ratios:
        failure_levels = _sample_failure_levels(fold.failure_log_ratios, healthy_log_level, log_history)
    failure_rate = max(len(fold.failure_log_ratios), 1) / max(fold.exposure, fleet.age[origin])
    return SamplePaths(times, torch.cat(segments, 1).exp().numpy(), failure_levels, failure_rate)


def _sample_next_segment(
    model: Forecaster[HealthIndexRepresentation], member: int, windows: LookbackWindows, generator: torch.Generator
) -> Tensor:
    """Return one calibrated continuation (paths, steps) of the logarithm of each path."""
    latent = torch.randn(PATH_COUNT, _ANTITHETIC_PAIR_COUNT, model.dimensions.step_count, generator=generator)
    samples = model.sample_member(member, windows.inputs, torch.cat([latent, -latent], 1))
    calibrated = model.get_calibrator(member)(samples)
    return windows.log_values[:, -1:] + windows.compute_log_changes(calibrated[:, 0])


def _sample_failure_levels(log_ratios: list[float], healthy_log_level: float, log_history: FloatArray) -> FloatArray:
    """Return stratified samples of a log-Student-t failure level, truncated at the level survived so far."""
    from scipy.special import stdtr, stdtrit

    count = len(log_ratios)
    degrees_of_freedom = count - 1 + _PRIOR_FAILURE_COUNT
    sum_of_squares = count * np.var(log_ratios) + _PRIOR_FAILURE_COUNT * _PRIOR_LOG_LEVEL_STD**2
    scale = np.sqrt(sum_of_squares / degrees_of_freedom * (1 + 1 / count))
    location = healthy_log_level + np.mean(log_ratios)
    survived_log_level = np.median(log_history[-_RECENT_SNAPSHOT_COUNT:])
    survival_probability = stdtr(degrees_of_freedom, (location - survived_log_level) / scale)
    tail_probabilities = survival_probability * (np.arange(PATH_COUNT) + 0.5) / PATH_COUNT
    return np.exp(location - scale * stdtrit(degrees_of_freedom, tail_probabilities))
