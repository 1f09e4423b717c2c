"""An offset for failures that cluster by date, for example because they are booked once a week.

Without it, the trees would learn the calendar of the training period through features that advance with it, such as
the time under observation, and would extrapolate the last quiet or busy days. With it, they learn only which units
fail at a given date, as in a partial likelihood. `CalendarEffect` supplies the rate at prediction.
"""

import numpy as np

from rul.core.array_types import FloatArray
from rul.core.counts.calendar import FleetCalendar
from rul.core.counts.effect import MIN_FAILURE_COUNT, CalendarEffect
from rul.core.counts.history import CountHistory
from rul.core.fleet import Fleet
from rul.core.survival.weibull import WeibullDistribution
from rul.predictors.boosting.examples import BIN_EDGE_TOLERANCE, HazardExamples

_DATE_BIN_COUNT = 100  # roughly; the expected failure count is evaluated at their edges
_MIN_FACTOR = 0.01  # of a time without failures; its examples then have almost no gradient
_PSEUDO_COUNT = 1.0  # added to the observed and the expected count, to shrink their ratio towards 1
_MAX_FAILED_FRACTION = 0.5  # in a run-to-failure fleet, the dates reflect the ages


def compute_calendar_offset(
    fleet: Fleet, distribution: WeibullDistribution, examples: HazardExamples, bin_bounds: FloatArray
) -> FloatArray:
    """Return log(observed / expected) failures of the fleet during each example's time bin.

    The offset is added to the logits in training only. It is 0 without dates, and shrunk towards 0 without evidence
    of a calendar effect.

    Args:
        fleet: The training units.
        distribution: The lifetime distribution that gives the expected counts.
        examples: The examples, sampled from `fleet`.
        bin_bounds: (examples, 2) The lead times at which each example's time bin begins and ends.
    """
    counts = fleet.unit_counts
    failure_count = counts @ fleet.failed
    if fleet.timestamps is None or not MIN_FAILURE_COUNT <= failure_count <= _MAX_FAILED_FRACTION * counts.sum():
        return np.zeros(len(bin_bounds))
    calendar = FleetCalendar(fleet)
    duration = calendar.end - calendar.start
    step, step_count = calendar.choose_bins(duration / _DATE_BIN_COUNT, fleet.time_step * fleet.is_regularly_sampled)
    bin_width = step * step_count
    date_grid = calendar.end + bin_width * np.arange(-np.ceil(duration / bin_width - 1e-6), 1)
    entry_age = fleet.age[fleet.first_row]
    ages_by_date = ((date - calendar.installation_dates).clip(entry_age, fleet.end_age) for date in date_grid)
    total_hazard = np.array([counts @ distribution.compute_cumulative_hazard(ages) for ages in ages_by_date])
    expected_by_date = (total_hazard - total_hazard[0]) * failure_count / np.ptp(total_hazard)
    failure_dates = np.sort(calendar.exit_dates[fleet.failed].repeat(counts[fleet.failed])) - calendar.tolerance
    observed_counts = np.diff(np.searchsorted(failure_dates, date_grid)).astype(float)
    history = CountHistory.from_counts(date_grid[0], bin_width, observed_counts, np.diff(expected_by_date))
    evidence_weight = CalendarEffect(history, bin_width).evidence_weight

    example_units = examples.fleet.unit_index[examples.rows]
    origin_dates = calendar.installation_dates[example_units] + examples.fleet.age[examples.rows]
    bin_dates = origin_dates[:, None] + bin_bounds * (1 + BIN_EDGE_TOLERANCE)
    observed = np.maximum(np.diff(np.searchsorted(failure_dates, bin_dates))[:, 0], examples.failed)
    expected = np.diff(np.interp(bin_dates, date_grid, expected_by_date))[:, 0]
    factor = np.divide(observed, expected, out=np.ones(len(expected)), where=expected > 0)
    log_factor = np.log(factor.clip(_MIN_FACTOR, 1 / _MIN_FACTOR))
    # The trees would extrapolate chance clusters too. Shrinkage keeps the examples of times without failures in use.
    log_shrunken_factor = np.log((observed - examples.failed + _PSEUDO_COUNT) / (expected + _PSEUDO_COUNT))
    return evidence_weight * log_factor + (1 - evidence_weight) * log_shrunken_factor
