"""The ranking of a fleet by probability of failure, with the time by which to act on each unit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, PositiveFloat

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.counts.effect import CalendarEffect
from rul.core.data_quality import DataQualityIssue, Severity
from rul.core.fleet import Fleet
from rul.core.prediction import LOWER_INDEX, Prediction
from rul.core.settings import RiskLevel, Settings
from rul.core.unit_issues import TableIssueCode, report_units, summarize_issues, tabulate_issues
from rul.core.verdict import Verdict
from rul.decisions.competing_risks import compute_cumulative_incidence
from rul.decisions.limit_state import LimitState
from rul.predictors.calibration.calendar_effect import apply_calendar_effects
from rul.predictors.life.base import LifePredictor
from rul.predictors.life.prediction_table import build_prediction_table
from rul.predictors.life.recent_rate import estimate_calendar_effects
from rul.sources.table import parse_time

PROBABILITY_DECIMALS = 7  # in predictions.csv; the precision of float32
_OVERDUE_INTERVAL_COUNT = 3  # median reading intervals without a row; one or two missed readings are common
_MIN_OVERDUE_LIFE_FRACTION = 0.02  # of a typical lifetime; a shorter delay hardly changes a prediction
_OVERDUE_FAILURE_PROBABILITY = 0.5  # above it, a unit has more likely failed since its last row than survived
_FLEET_TIME_QUANTILE = 0.9  # of the units' last timestamps, taken as the present; the maximum may be a typing error
_INCIDENCE_STEP_COUNT = 8  # integration steps for each lead time


def _convert_to_list(value: Any) -> list[Any]:
    return [] if value is None else np.ravel(value).tolist()


class PredictionOptions(Settings):
    """The options of `rul predict` that affect the ranking.

    Attributes:
        horizon: The lead times of the probabilities of failure. The first one orders the ranking.
        risk: The accepted probability of failure, which determines the time to act.
        as_of: The date or time from which all predictions count; by default each unit's last row.
        periods: The number of horizons that the spares table covers.
    """

    config_name = "predict"

    horizon: Annotated[list[PositiveFloat], BeforeValidator(_convert_to_list)]
    risk: RiskLevel
    as_of: Any  # validated by `parse_time`, which needs the fleet
    periods: int = Field(ge=1, le=120)


@dataclass(frozen=True, eq=False)
class FleetRiskRanking:
    """A model's predictions for the units of a fleet, as of each unit's last row or of `options.as_of`.

    Arrays have shape (units,) in the fleet's order, and times are in `fleet.time_unit`. `input_issues` are the
    data-quality issues that the reader found.
    """

    model: LifePredictor
    fleet: Fleet
    options: PredictionOptions
    input_issues: Sequence[DataQualityIssue] = ()

    @cached_property
    def horizons(self) -> list[float]:
        """The distinct requested horizons, or the model's default."""
        horizons = [self.model.resolve_horizon(horizon) for horizon in dict.fromkeys(self.options.horizon)]
        return horizons or [self.model.resolve_horizon()]

    @property
    def horizon(self) -> float:
        """The horizon that orders the ranking."""
        return self.horizons[0]

    @property
    def verdict(self) -> Verdict:
        return self.model.verdict

    @cached_property
    def as_of(self) -> np.datetime64 | float | None:
        """`options.as_of` as a timestamp or a number, like the fleet's times; or None."""
        if self.options.as_of is None:
            return None
        return parse_time(self.options.as_of, self.fleet.timestamps is not None, "as_of")

    @cached_property
    def _fleet_time(self) -> np.datetime64:
        """The present in a fleet with dates, judged by its last rows."""
        fleet = self.fleet
        last_times = np.sort(fleet.time[fleet.last_row[~fleet.is_retired | fleet.is_retired.all()]])
        return last_times[int(np.ceil(_FLEET_TIME_QUANTILE * (len(last_times) - 1)))]

    @cached_property
    def calendar_effects(self) -> dict[str, CalendarEffect]:
        """For each part, the factor on the hazard that the failure counts by date show. Empty without dates."""
        if self.fleet.timestamps is None:
            return {}
        origin = self.as_of if isinstance(self.as_of, np.datetime64) else self._fleet_time
        return estimate_calendar_effects(self.model, self.fleet, origin)

    @cached_property
    def _reading_lag(self) -> FloatArray:
        """The time from each unit's last row to the last rows of the other units."""
        fleet = self.fleet
        if fleet.timestamps is None:
            return np.zeros(len(fleet))
        return (fleet.compute_ages_at(self._fleet_time) - fleet.age[fleet.last_row]).clip(min=0)

    @cached_property
    def _is_lagging(self) -> BoolArray:
        follow_up = self.model.follow_up
        intervals = self.fleet.reading_intervals
        median_interval = np.median(intervals) if len(intervals) else follow_up.time_step
        max_lag = max(_OVERDUE_INTERVAL_COUNT * median_interval, _MIN_OVERDUE_LIFE_FRACTION * follow_up.time_scale)
        return (self._reading_lag > max_lag) & follow_up.is_regularly_sampled

    @cached_property
    def elapsed_time(self) -> FloatArray:
        """The time from each unit's last row to the origin of its probabilities of failure."""
        if self.as_of is not None:
            return (self.fleet.compute_ages_at(self.as_of) - self.fleet.age[self.fleet.last_row]).clip(min=0)
        return self._reading_lag * self._is_lagging

    @cached_property
    def _unobserved_time(self) -> FloatArray:
        """The part of `elapsed_time` without data. Rows that are written on a change stay valid until the next."""
        return self.elapsed_time * self.model.follow_up.is_regularly_sampled

    @cached_property
    def prediction(self) -> Prediction:
        """The remaining life at the latest time for which each unit's readings are valid."""
        carried_time = self.elapsed_time - self._unobserved_time
        prediction = self.model.predict(*self.fleet.carry_rows_forward(self.fleet.last_row, carried_time))
        return apply_calendar_effects(prediction, self.calendar_effects, self.fleet.parts, self._unobserved_time)

    @cached_property
    def is_overdue(self) -> BoolArray:
        """Whether a unit's readings are too old to assume that it has survived `elapsed_time`."""
        has_likely_failed = self._compute_cdf(self._unobserved_time) > _OVERDUE_FAILURE_PROBABILITY
        return self._is_lagging | ((self._unobserved_time > 0) & has_likely_failed)

    @cached_property
    def _survived_probability_mass(self) -> FloatArray:
        """The lower tail of `prediction` that is ruled out by survival through `_unobserved_time`."""
        return np.where(self.is_overdue | (self._unobserved_time == 0), 0, self._compute_cdf(self._unobserved_time))

    @cached_property
    def limit_state(self) -> LimitState:
        return LimitState(self.fleet, self.model.metadata.table_schema)

    @cached_property
    def _failed_probability(self) -> FloatArray:
        return self.limit_state.failed_probability[self.fleet.last_row]

    def compute_failure_probability(self, lead_time: float) -> FloatArray:
        """Return each unit's probability of failure within `lead_time`."""
        return self.compute_failure_probabilities(np.array([lead_time]))[0]

    def compute_failure_probabilities(self, lead_times: FloatArray) -> FloatArray:
        """Return (lead times, units) for increasing `lead_times`; with competing causes, the cumulative incidence."""
        if not self.model.metadata.table_schema.has_causes:
            return np.array([self._compute_marginal_probability(lead_time) for lead_time in lead_times])
        grid = np.linspace(np.r_[0, lead_times[:-1]], lead_times, _INCIDENCE_STEP_COUNT + 1)[1:].T.ravel()
        marginal = np.array([self._compute_marginal_probability(lead_time) for lead_time in grid])
        incidence = compute_cumulative_incidence(marginal, pd.factorize(self.fleet.machines)[0])
        return incidence[_INCIDENCE_STEP_COUNT - 1 :: _INCIDENCE_STEP_COUNT]

    def _compute_marginal_probability(self, lead_time: float) -> FloatArray:
        survived_mass = self._survived_probability_mass
        probability = (self._compute_cdf(self._unobserved_time + lead_time) - survived_mass) / (1 - survived_mass)
        return 1 - (1 - self._failed_probability) * (1 - probability)

    def _compute_cdf(self, lead_time: FloatArray) -> FloatArray:
        """Return the probability of failure, with the conservative value 1 beyond the model's cap."""
        return np.where(lead_time < self.prediction.cap, self.prediction.compute_cdf(lead_time), 1)

    @cached_property
    def status(self) -> NDArray[np.str_]:
        """`failed`, `ended`, `past_limit` or `in_service`."""
        conditions = [self.fleet.failed, self.fleet.is_retired, self.limit_state.is_past]
        return np.select(conditions, ["failed", "ended", "past_limit"], "in_service")

    @cached_property
    def issues(self) -> list[DataQualityIssue]:
        """All data-quality issues. A unit that is out of service gets no prediction, so only its status is listed."""
        fleet = self.fleet
        reference = "the others" if self.as_of is None else "as_of"
        issues = [
            DataQualityIssue(
                TableIssueCode.OVERDUE,
                Severity.CRITICAL,
                str(fleet.names[unit_index]),
                value=f"{self.elapsed_time[unit_index]:,.0f} {fleet.time_unit} before {reference}",
            )
            for unit_index in np.flatnonzero(self.is_overdue & ~self.limit_state.is_past)
        ]
        issues += [*self.input_issues, *self.limit_state.check_inputs(), *self.model.check_inputs(fleet)]
        active_names = set(fleet.names[~fleet.is_retired].tolist())
        return [
            *report_units(fleet, self.status == "failed", TableIssueCode.FAILED, Severity.INFO),
            *report_units(fleet, self.status == "ended", TableIssueCode.ENDED, Severity.INFO),
            *(issue for issue in issues if issue.unit in active_names),
        ]

    @cached_property
    def table(self) -> pd.DataFrame:
        """The rows of predictions.csv, by `rank` and then the units out of service, indexed as in the fleet."""
        fleet = self.fleet
        table = self._build_estimates()
        estimate_columns = table.columns.difference(["unit", "part", "count", "time", "at_cap"])
        table[estimate_columns] = table[estimate_columns].mask(pd.Series(fleet.is_retired), axis=0)
        table["at_cap"] *= ~fleet.is_retired
        table.insert(table.columns.get_loc("time") + 1, "status", self.status)
        for name, values in tabulate_issues(self.issues, fleet).items():
            table.insert(table.columns.get_loc("at_cap"), name, values)
        sort_keys = [fleet.is_retired, ~self.limit_state.is_past, -table.failure_chance.fillna(-1), table.act_within]
        table = table.assign(horizon=self.horizon).iloc[np.lexsort(sort_keys[::-1])]
        rank = pd.Series(np.arange(1, len(table) + 1), table.index, "Int64").mask(fleet.is_retired[table.index])
        table.insert(table.columns.get_loc("status") + 1, "rank", rank)
        if fleet.part_names is not None:
            probabilities = table.failure_chance
            table.insert(2, "likeliest_cause", table.groupby("unit").part.transform("first").where(rank.notna()))
            if self.model.metadata.table_schema.has_causes:
                any_probability = probabilities.groupby(table.unit).transform("sum")
            else:
                any_probability = 1 - (1 - probabilities).groupby(table.unit).transform("prod")
            table["unit_failure_chance"] = any_probability.round(PROBABILITY_DECIMALS).where(rank.notna())
        return table

    def _build_estimates(self) -> pd.DataFrame:
        """Return each unit's life, probabilities of failure and time to act, in the fleet's order."""
        fleet = self.fleet
        follow_up = self.model.follow_up
        has_as_of = self.as_of is not None
        life = self.prediction.truncate_lower_tail(self._survived_probability_mass)
        life = life.mix_with_zero(self._failed_probability)
        reported_life = life.subtract_elapsed_time(self._unobserved_time) if has_as_of else life
        table = build_prediction_table(fleet, reported_life, follow_up, fleet.last_row)

        is_unknown = np.isnan(life.quantiles[:, LOWER_INDEX])  # must not be reported as a probability of 0
        probabilities = [
            np.where(is_unknown, np.nan, self.compute_failure_probability(horizon).round(PROBABILITY_DECIMALS))
            for horizon in self.horizons
        ]
        columns = {"failure_chance": probabilities[0]}
        if len(self.horizons) > 1:
            for horizon, probability in zip(self.horizons, probabilities, strict=True):
                columns[f"failure_chance_{horizon:g}"] = probability

        time_to_act = life.compute_quantile(self.options.risk).astype(float)
        time_to_act[time_to_act > follow_up.max_extrapolation] = np.nan
        columns["act_within"] = (time_to_act - self._unobserved_time).clip(min=0).astype(np.float32)
        columns["act_by"] = self._add_to_last_time(time_to_act + self.elapsed_time - self._unobserved_time)
        if fleet.timestamps is not None:
            for name in ("rul", "lower", "upper"):
                duration = table[name].to_numpy(float) + self.elapsed_time * has_as_of
                columns[f"{name}_date"] = self._add_to_last_time(duration)
        return pd.concat([table.loc[:, :"upper"], pd.DataFrame(columns), table.loc[:, "at_cap":]], axis=1)

    @property
    def in_service_table(self) -> pd.DataFrame:
        """The rows of `table` that have a rank."""
        return self.table[self.table["rank"].notna()]

    def compute_weighted_sum(self, values: pd.Series) -> float:
        """Return the sum of `values`, which are indexed as `table`, with each row weighted by its unit's count."""
        return float((values * self.fleet.unit_counts[values.index]).sum())

    @property
    def notes(self) -> list[str]:
        """A summary of `issues`, a warning if the horizon extends beyond the follow-up, and any calendar factor."""
        fleet = self.fleet
        follow_up = self.model.follow_up
        notes = summarize_issues(self.issues, fleet)
        median_age = np.median(fleet.age[fleet.last_row])
        if follow_up.is_heavily_censored and median_age + max(self.horizons) > follow_up.max_equivalent_age:
            notes.append(
                f"No training unit was observed beyond an age of {follow_up.max_age:,.4g} {fleet.time_unit}. "
                "Later failures are extrapolated with the fitted life distribution."
            )
        for part, effect in self.calendar_effects.items():
            factor = effect.compute_mean_factor(np.linspace(0, self.horizon)).mean()
            if round(factor, 1) != 1:
                notes.append(f"The hazard of {part or 'each unit'} is multiplied by {factor:.2g}, for the recent rate.")
        return notes

    def compute_sensor_attributions(self, unit_indices: IntArray) -> pd.DataFrame:
        """Return (`unit_indices`, sensors): the gain in remaining life if a sensor had stayed at its healthy level."""
        attributions = dict(self.model.compute_ablation_attributions(self.fleet.select_units(unit_indices)))
        return pd.DataFrame(attributions, index=np.sort(unit_indices)).loc[unit_indices]

    def _add_to_last_time(self, durations: FloatArray) -> np.ndarray:
        """Return the time of each unit's last row plus `durations`, as a date if the input has dates."""
        last_time: np.ndarray = self.fleet.time[self.fleet.last_row]
        if self.fleet.timestamps is None:
            return last_time + durations.round(6)
        resolution = "M8[ms]" if self.fleet.time_unit == "seconds" else "M8[s]"
        return (last_time + self.fleet.to_timedelta(durations)).astype(resolution)
