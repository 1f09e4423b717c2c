"""The rolling-origin backtest of a life model on dated data.

One model is trained on the records up to the first origin. It predicts a period from each origin, with the readings
and the calendar effect known at that origin, as a model in service does between two trainings.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.counts.calendar import FleetCalendar
from rul.core.counts.effect import SAMPLE_COUNT, CalendarEffect
from rul.core.counts.history import MAX_BIN_COUNT
from rul.core.counts.simulation import FailureCountSimulation, compute_count_interval
from rul.core.fleet import Fleet
from rul.core.formatting import format_duration
from rul.evaluation.verdict import Estimate
from rul.predictors.life.base import LifePredictor
from rul.predictors.life.recent_rate import build_calendar_effects, choose_model_bins, count_training_failures
from rul.predictors.life.rolling_origins import RollingForecast, build_calendar

_MIN_PERIOD_COUNT = 2
_PREFERRED_PERIOD_COUNT = 3
_MAX_PERIOD_COUNT = 12
_TESTED_FAILURE_FRACTION = 1 / 3  # the periods hold about this fraction of the failures, if they are enough
_SUFFICIENT_FAILURE_COUNT = 40  # periods are lengthened beyond the horizon only until they hold so many failures
_MIN_TRAINING_FAILURE_COUNT = 10
_MIN_TRAINING_FAILURE_FRACTION = 0.25
_MIN_TRAINING_DATE_COUNT = 3  # of distinct failure dates; one or two bursts look like a wear-out at that age
_SHORTENED_PERIOD_FRACTIONS = (0.75, 0.5)  # tried if two whole periods leave too little for training
_MAX_HISTORY_PERIOD_COUNT = 64  # earlier periods hardly affect the next one
_BASELINE_MIXTURE_WEIGHT = 0.01  # as in `LandmarkSet.estimate_skill`


class UntestableError(Exception):
    """No backtest is possible. The message completes the sentence "No backtest was possible, because ..."."""


@dataclass(frozen=True)
class BacktestPlan:
    """The last `period_count` periods of `calendar`, each of `period_bin_count` bins of `bin_width`."""

    calendar: FleetCalendar
    bin_width: float
    period_bin_count: int
    period_count: int

    @classmethod
    def from_fleet(cls, model: LifePredictor, fleet: Fleet) -> Self:
        """Choose the periods for the dated `fleet`, on which `model` was trained.

        Raises:
            UntestableError: If too little precedes the first origin.
        """
        if fleet.unit_counts @ fleet.failed <= _MIN_TRAINING_FAILURE_COUNT:
            raise UntestableError(f"it requires more than {_MIN_TRAINING_FAILURE_COUNT} failures")
        calendar = build_calendar(fleet)
        fleet = calendar.fleet
        times_to_end = np.sort(calendar.end - calendar.exit_dates[fleet.failed]) + calendar.tolerance
        tested_count = int(_TESTED_FAILURE_FRACTION * len(times_to_end))
        min_duration = times_to_end[min(tested_count, _SUFFICIENT_FAILURE_COUNT)]
        horizon = model.resolve_horizon()
        period = horizon * np.ceil(min_duration / horizon / _MAX_PERIOD_COUNT)
        period_count = np.clip(round(times_to_end[tested_count] / period), _PREFERRED_PERIOD_COUNT, _MAX_PERIOD_COUNT)
        candidates = [(period, count) for count in range(period_count, _MIN_PERIOD_COUNT - 1, -1)]
        candidates += [(period * fraction, _MIN_PERIOD_COUNT) for fraction in _SHORTENED_PERIOD_FRACTIONS]
        for duration, count in candidates:
            plan = cls(calendar, *choose_model_bins(model, calendar, duration), count)
            if plan._has_enough_training_data():
                return plan
        raise UntestableError(f"the record is too short for a horizon of {format_duration(horizon, fleet.time_unit)}")

    @property
    def period(self) -> float:
        return self.bin_width * self.period_bin_count

    @property
    def bin_edges(self) -> FloatArray:
        """The dates from the first origin to the end of the records."""
        return self.calendar.end + self.bin_width * np.arange(-self.period_count * self.period_bin_count, 1)

    @property
    def first_origin(self) -> str:
        """The date up to which the tested model may be trained."""
        return self.calendar.format_date(self.bin_edges[0])

    def find_max_testable_age(self, model: LifePredictor) -> float:
        """Return the highest age at which the backtest says something about `model`, which knows all the records.

        Where whole lives are observed, `model` does not extrapolate in age, so the tested model must not have to.

        Raises:
            UntestableError: If too few periods have a unit that stays below that age.
        """
        if model.follow_up.is_heavily_censored:
            return np.inf
        calendar = self.calendar
        origins = self.bin_edges[: -1 : self.period_bin_count]
        ages = origins[:, None] - calendar.installation_dates
        max_age = float(np.minimum(ages[0], calendar.fleet.end_age)[calendar.entry_dates <= origins[0]].max())
        is_in_service = (calendar.entry_dates <= origins[:, None]) & (origins[:, None] < calendar.exit_dates)
        if (is_in_service & (ages + self.period <= max_age)).any(1).sum() < _MIN_PERIOD_COUNT:
            raise UntestableError("the units aged together, so no earlier record shows the ages of a later period")
        return max_age

    def _has_enough_training_data(self) -> bool:
        calendar = self.calendar
        origin = self.bin_edges[0] + calendar.tolerance
        failure_dates = calendar.exit_dates[calendar.fleet.failed & (calendar.exit_dates > calendar.entry_dates)]
        known_dates = failure_dates[failure_dates <= origin]
        min_fraction = 0.5 if self.period_count > _MIN_PERIOD_COUNT else _MIN_TRAINING_FAILURE_FRACTION
        return bool(
            origin >= (calendar.start + calendar.end) / 2
            and len(known_dates) >= max(min_fraction * len(failure_dates), _MIN_TRAINING_FAILURE_COUNT)
            and len(np.unique(((origin - known_dates) / self.bin_width).astype(int))) >= _MIN_TRAINING_DATE_COUNT
        )


class _PeriodForecast(NamedTuple):
    probabilities: FloatArray  # of each scored landmark
    count_samples: IntArray


def run_backtest(model: LifePredictor, plan: BacktestPlan, max_age: float) -> dict[str, Any]:
    """Return the `backtest` entry of metrics.json for `model`, which was trained up to `plan.first_origin`.

    A unit is scored in the periods in which it cannot exceed `max_age`.

    Raises:
        InputError: If the later records have a part that `model` does not know.
    """
    calendar = FleetCalendar(model.align_columns(plan.calendar.fleet))
    bin_edges = plan.bin_edges
    max_bin_count = min(_MAX_HISTORY_PERIOD_COUNT * plan.period_bin_count, MAX_BIN_COUNT)
    history = count_training_failures(
        model, calendar, bin_edges[0], plan.bin_width, plan.period_bin_count, max_bin_count
    )
    forecast = RollingForecast.from_calendar(model, calendar, bin_edges, plan.period_bin_count, is_training=False)
    later_histories = forecast.build_histories(history.risk_horizon)

    lead_times, has_failed, _ = forecast.find_outcomes(forecast.end_edges)
    is_scored = (lead_times > 0) & (lead_times < forecast.prediction.cap)
    is_scored &= calendar.entry_dates[forecast.unit_indices] <= bin_edges[forecast.origin_edges] + calendar.tolerance
    is_scored &= forecast.landmark_fleet.age[forecast.rows] + plan.period <= max_age
    is_scored &= forecast.origin_edges < forecast.end_edges
    if len(np.unique(forecast.origin_edges[is_scored])) < _MIN_PERIOD_COUNT:
        raise UntestableError(f"fewer than {_MIN_PERIOD_COUNT} of the last periods have units to score")
    probabilities = forecast.prediction.compute_cdf(lead_times).astype(float)
    baseline_probabilities = forecast.age_only_prediction.compute_cdf(lead_times).astype(float)
    rng = np.random.default_rng(0)
    periods = []
    total_samples = np.zeros(SAMPLE_COUNT, np.int64)
    for origin_edge in np.unique(forecast.origin_edges[is_scored]):
        mask = is_scored & (forecast.origin_edges == origin_edge)
        effects = build_calendar_effects(history.parts, later_histories, bin_edges[origin_edge], plan.period)
        probabilities[mask], samples = _forecast_period(forecast, mask, probabilities[mask], effects, plan.period, rng)
        expected = float(forecast.weights[mask] @ probabilities[mask])
        # The baseline gets the model's total, so that the skill measures only which units fail.
        baseline_expected = forecast.weights[mask] @ baseline_probabilities[mask]
        baseline_probabilities[mask] = _scale_hazard(baseline_probabilities[mask], expected / (baseline_expected or 1))
        observed = int(forecast.weights[mask] @ has_failed[mask])
        periods.append(
            {"origin": calendar.format_date(bin_edges[origin_edge])} | _summarize(expected, samples, observed)
        )
        total_samples += samples

    totals = pd.DataFrame(periods)[["expected", "observed"]].sum()
    return {
        "trained_until": plan.first_origin,
        "period": float(f"{plan.period:.9g}"),
        "periods": periods,
        "total": _summarize(float(totals.expected), total_samples, int(totals.observed)),
        "skill": _estimate_skill(forecast, is_scored, has_failed, probabilities, baseline_probabilities)._asdict(),
    }


def _summarize(expected: float, count_samples: IntArray, observed: int) -> dict[str, Any]:
    lower, upper = compute_count_interval(count_samples)
    return {"expected": expected, "lower": lower, "upper": upper, "observed": observed}


def _forecast_period(
    forecast: RollingForecast,
    mask: BoolArray,
    probabilities: FloatArray,
    effects: dict[str, CalendarEffect],
    period: float,
    rng: np.random.Generator,
) -> _PeriodForecast:
    """Apply `effects` to the `probabilities` of the landmarks in `mask`, and simulate their total failure count."""
    parts = forecast.parts[mask]
    log_hazard_stds = forecast.model.compute_log_hazard_std(forecast.landmark_fleet, forecast.rows[mask], period)
    probabilities = probabilities.copy()
    samples_by_part = []
    for part in np.unique(parts).tolist():
        in_part = parts == part
        if effect := effects.get(part):
            mean_factor = effect.compute_mean_factor(np.linspace(0, period)).mean()
            probabilities[in_part] = _scale_hazard(probabilities[in_part], mean_factor)
        weights = forecast.weights[mask][in_part]
        simulation = FailureCountSimulation(
            probabilities[None, in_part], log_hazard_stds[None, in_part], weights, period, effect
        )
        samples_by_part.append(next(simulation.iter_samples(rng))[0])
    # Samples with the same index are of the same scenario, so the parts' errors add up as those of a common shock do.
    return _PeriodForecast(probabilities, rng.permutation(np.sum(samples_by_part, 0)))


def _scale_hazard(probabilities: FloatArray, factor: float) -> FloatArray:
    return 1 - (1 - probabilities) ** factor


def _estimate_skill(
    forecast: RollingForecast,
    is_scored: BoolArray,
    has_failed: BoolArray,
    probabilities: FloatArray,
    baseline_probabilities: FloatArray,
) -> Estimate:
    """Return the relative reduction of the baseline's log loss, with bounds clustered by machine and by period."""
    likelihood, baseline_likelihood = (
        np.where(has_failed, values, 1 - values)[is_scored].clip(min=1e-9)
        for values in (probabilities, baseline_probabilities)
    )
    weights = forecast.weights[is_scored]
    gains = np.log((1 - _BASELINE_MIXTURE_WEIGHT) * likelihood / baseline_likelihood + _BASELINE_MIXTURE_WEIGHT)
    baseline_losses = -np.log(baseline_likelihood)
    total_loss = max(weights @ baseline_losses, 1e-12)
    skill = float(weights @ gains / total_loss)
    residuals = weights * (gains - skill * baseline_losses) / total_loss
    machines = pd.factorize(forecast.calendar.fleet.machines)[0][forecast.unit_indices[is_scored]]
    periods = forecast.origin_edges[is_scored]
    machine_variance, period_variance, cell_variance = (
        _compute_clustered_variance(residuals, clusters) for clusters in (machines, periods, machines + 1j * periods)
    )
    # Two-way clustering. With few periods the difference is noisy, so it is never below either one-way variance.
    variance = max(machine_variance + period_variance - cell_variance, machine_variance, period_variance)
    cluster_count = min(len(np.unique(periods)), len(np.unique(machines[has_failed[is_scored]])))
    margin = float(stdtrit(max(cluster_count - 1, 1), 0.975) * variance**0.5)
    return Estimate(skill, skill - margin, min(skill + margin, 1))


def _compute_clustered_variance(residuals: FloatArray, clusters: np.ndarray) -> float:
    sums = np.bincount(np.unique(clusters, return_inverse=True)[1], residuals)
    return float(sums @ sums * len(sums) / max(len(sums) - 1, 1))
