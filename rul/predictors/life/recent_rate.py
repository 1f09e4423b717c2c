"""The failure counts of a model's dated training data, their continuation in its input, and their calendar effects."""

from dataclasses import replace

import numpy as np

from rul.core.counts.calendar import FleetCalendar
from rul.core.counts.effect import MIN_FAILURE_COUNT, CalendarEffect
from rul.core.counts.history import MAX_BIN_COUNT, CountHistory, FleetCountHistory
from rul.core.fleet import Fleet
from rul.predictors.life.base import LifePredictor
from rul.predictors.life.rolling_origins import RollingForecast, build_calendar, choose_origin_spacing

# An input continues the history only if it has the units that were in service when the history ended.
_MAX_MISSING_UNITS_PER_FAILURE = 0.1  # of the later failures; bounds the bias if all the missing units have failed
_MAX_EXTRA_UNIT_FRACTION = 0.05  # a unit can return after a gap in its readings


def build_count_history(model: LifePredictor, fleet: Fleet) -> FleetCountHistory | None:
    """Count the failures of the dated `fleet` on which `model` was trained. Return None if there are too few."""
    if fleet.unit_counts @ fleet.failed < MIN_FAILURE_COUNT:
        return None
    calendar = build_calendar(model.align_columns(fleet))
    horizon = model.resolve_horizon()
    period = horizon * max(np.ceil((calendar.end - calendar.start) / horizon / MAX_BIN_COUNT), 1)
    bin_width, period_bin_count = choose_model_bins(model, calendar, period)
    if calendar.end - calendar.start <= bin_width:
        return None
    history = count_training_failures(model, calendar, calendar.end, bin_width, period_bin_count, MAX_BIN_COUNT)
    # `calendar` may have only a sample of the units.
    return replace(history, in_service_count=FleetCalendar(fleet).count_units_in_service(calendar.end - bin_width))


def choose_model_bins(model: LifePredictor, calendar: FleetCalendar, period: float) -> tuple[float, int]:
    """Return the result of `calendar.choose_bins`, at the reading interval of `model`."""
    return calendar.choose_bins(period, model.follow_up.time_step * model.follow_up.is_regularly_sampled)


def count_training_failures(
    model: LifePredictor,
    calendar: FleetCalendar,
    end: float,
    bin_width: float,
    period_bin_count: int,
    max_bin_count: int,
) -> FleetCountHistory:
    """Return the counts in the bins up to the date `end`, with expected counts from out-of-fold models."""
    bin_count = min(int(np.ceil((end - calendar.start) / bin_width - 1e-6)), max_bin_count)
    bin_edges = end + bin_width * np.arange(-bin_count, 1)
    spacing = choose_origin_spacing(calendar, bin_edges, period_bin_count)
    forecast = RollingForecast.from_calendar(model, calendar, bin_edges, spacing, is_training=True)
    # The history tests the model's total only at the lead times between its origins, so only that total is shrunk.
    risk_horizon = min(spacing * bin_width, model.cap or np.inf)
    histories = forecast.build_histories(risk_horizon)
    return FleetCountHistory(histories, risk_horizon, calendar.count_units_in_service(end - bin_width))


def estimate_calendar_effects(model: LifePredictor, fleet: Fleet, origin: np.datetime64) -> dict[str, CalendarEffect]:
    """Return the effect of each part at `origin`, from the failures up to then. `fleet` has the units to predict."""
    stored = model.metadata.count_history
    if stored is None:
        return {}
    date = float(FleetCalendar(fleet).convert_timestamps(origin))
    later_histories = _count_later_failures(model, stored, fleet, date)
    return build_calendar_effects(stored.parts, later_histories, date, model.resolve_horizon())


def build_calendar_effects(
    histories: dict[str, CountHistory], later_histories: dict[str, CountHistory], date: float, horizon: float
) -> dict[str, CalendarEffect]:
    """Join each part's two histories, and return the effects at `date` of the parts with enough failures by then."""
    effects = {}
    for part, history in histories.items():
        if part in later_histories:
            history = history.append_bins(later_histories[part])
        history = history.truncate_at(date)
        if sum(history.observed) >= MIN_FAILURE_COUNT:
            effects[part] = CalendarEffect(history, horizon, max(date - history.end, 0))
    return effects


def _count_later_failures(
    model: LifePredictor, stored: FleetCountHistory, fleet: Fleet, date: float
) -> dict[str, CountHistory]:
    """Return the counts in `fleet` from the end of `stored` to `date`, or nothing unless `fleet` is complete.

    A subset may have been selected by its outcome, as a list of the running units is.
    """
    history = next(iter(stored.parts.values()))
    if not model.follow_up.is_regularly_sampled:  # a row holds until the next
        elapsed_time = (date - FleetCalendar(fleet).exit_dates).clip(min=0)
        fleet = replace(fleet, end_age=fleet.end_age + elapsed_time * ~fleet.is_retired)
    calendar = FleetCalendar(fleet)
    bin_count = int((min(date, calendar.end) - history.end) / history.bin_width + 1e-6)
    failure_count = fleet.unit_counts @ (fleet.failed & (calendar.exit_dates > history.end + calendar.tolerance))
    missing_count = stored.in_service_count - calendar.count_units_in_service(history.end - history.bin_width)
    max_extra_count = _MAX_EXTRA_UNIT_FRACTION * stored.in_service_count
    is_complete = -max_extra_count <= missing_count < _MAX_MISSING_UNITS_PER_FAILURE * failure_count
    if not (bin_count > 0 and failure_count and is_complete):
        return {}
    calendar = build_calendar(fleet)
    horizon = model.resolve_horizon()
    bin_edges = history.end + history.bin_width * np.arange(bin_count + 1)
    spacing = choose_origin_spacing(calendar, bin_edges, max(round(horizon / history.bin_width), 1))
    forecast = RollingForecast.from_calendar(model, calendar, bin_edges, spacing, is_training=False)
    return forecast.build_histories(stored.risk_horizon)
