"""A summary of the observation scheme of a training fleet."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rul.core.fleet import Fleet
from rul.core.survival.weibull import WeibullDistribution

_RARE_FAILURE_FRACTION = 0.1  # below this fraction of failed units, a fleet is always heavily censored
_MINORITY_FAILURE_FRACTION = 0.5  # below this fraction, it depends on the follow-up and the sampling
_MAX_TIME_SCALE_FACTOR = 1.5  # relative to the longest follow-up
_MIN_STEP_COUNT = 100  # of `lead_time_step` within the maximum age, as for a fleet without readings
# Multiples of the maximum age in the training data.
_SUPPORTED_AGE_FACTOR = 1.2
_CENSORED_UPPER_BOUND_FACTOR = 5
_EXTRAPOLATION_FACTOR = 20


@dataclass(frozen=True)
class FollowUpSummary:
    """How the training fleet was observed, which limits how far a model of it can extrapolate.

    Attributes:
        time_step: See `Fleet.time_step`.
        is_regularly_sampled: See `Fleet.is_regularly_sampled`.
        max_age: The highest age at failure or censoring.
        time_scale: The median lifetime, limited to 1.5 times the longest follow-up.
        is_heavily_censored: Whether too few complete lives were observed to regress the remaining life directly.
        is_interval_censored: Whether failures were found at inspections. They then also occur between two rows.
        unit_count: The sum of the counts of the units, if they have counts.
        max_acceleration: The highest factor by which a life-stress relation may stretch the observed ages.
        gives_bounds_only: Whether too few units failed to estimate a life, so that only its lower bound is known.
    """

    time_step: float
    is_regularly_sampled: bool
    max_age: float
    time_scale: float
    is_heavily_censored: bool
    is_interval_censored: bool = False
    unit_count: int | None = None
    max_acceleration: float = 1.0
    gives_bounds_only: bool = False

    @classmethod
    def from_fleet(cls, fleet: Fleet, distribution: WeibullDistribution) -> Self:
        """Summarize `fleet`, whose lifetimes have the fitted `distribution`."""
        failed_fraction = np.average(fleet.failed, weights=fleet.unit_counts)
        is_follow_up_short = distribution.median > fleet.max_follow_up
        is_single_series = fleet.is_regularly_sampled and fleet.part_names is None
        is_heavily_censored = failed_fraction < _RARE_FAILURE_FRACTION or (
            failed_fraction < _MINORITY_FAILURE_FRACTION and (is_follow_up_short or not is_single_series)
        )
        return cls(
            time_step=fleet.time_step,
            is_regularly_sampled=fleet.is_regularly_sampled,
            max_age=float(fleet.end_age.max()),
            time_scale=min(distribution.median, _MAX_TIME_SCALE_FACTOR * fleet.max_follow_up),
            is_heavily_censored=bool(is_heavily_censored),
            is_interval_censored=bool(fleet.is_interval_censored.any()),
            unit_count=None if fleet.counts is None else int(fleet.counts.sum()),
        )

    @property
    def has_discrete_failure_times(self) -> bool:
        """Whether failures occur only at periodic readings, so at multiples of `time_step`."""
        return self.is_regularly_sampled and not self.is_interval_censored

    @property
    def lead_time_step(self) -> float:
        """The shortest lead time that predictions resolve, which is less than the time between two inspections."""
        return min(self.time_step, self.max_age / _MIN_STEP_COUNT) if self.is_interval_censored else self.time_step

    @property
    def max_supported_age(self) -> float:
        """The age above which a unit is outside the training domain."""
        return _SUPPORTED_AGE_FACTOR * self.max_age

    @property
    def max_equivalent_age(self) -> float:
        """`max_age` or, after an accelerated test, its equivalent at the mildest stress that is supported."""
        return self.max_acceleration * self.max_age

    @property
    def max_extrapolation(self) -> float:
        """The longest remaining life that is reported. A longer one would depend only on the parametric form."""
        return _EXTRAPOLATION_FACTOR * self.max_equivalent_age

    @property
    def max_upper_bound(self) -> float:
        """The highest upper bound of a prediction interval that is reported."""
        if self.is_heavily_censored:
            return _CENSORED_UPPER_BOUND_FACTOR * self.max_equivalent_age
        return self.max_extrapolation
