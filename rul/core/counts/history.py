"""Observed and expected failure counts in consecutive calendar bins."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rul.core.array_types import FloatArray

_MIN_BIN_COUNT = 16  # after merging; fewer bins say too little about the dispersion
MAX_BIN_COUNT = 500  # after merging; bounds the time of a fit
_SERIES_NAMES = ("observed", "expected", "age_only_expected", "risk_ratios")


@dataclass(frozen=True)
class CountHistory:
    """The failures of one part in bins (start + i * bin_width, start + (i + 1) * bin_width].

    Attributes:
        start: A date, as the time since 1970 in the fleet's time unit.
        bin_width: The duration of a bin.
        observed: The failures in each bin.
        expected: The failures that the model expected, from earlier readings and without a calendar effect.
        age_only_expected: The failures that the age-only baseline expected.
        risk_ratios: At the end of each bin, the ratio of those two expectations for the time that follows.
    """

    start: float
    bin_width: float
    observed: list[float]
    expected: list[float]
    age_only_expected: list[float]
    risk_ratios: list[float]

    @classmethod
    def from_counts(cls, start: float, bin_width: float, observed: FloatArray, expected: FloatArray) -> Self:
        """Return the history of a model that is its own age-only baseline."""
        return cls(start, bin_width, observed.tolist(), expected.tolist(), expected.tolist(), [1.0] * len(observed))

    @property
    def duration(self) -> float:
        return self.bin_width * len(self.observed)

    @property
    def end(self) -> float:
        return self.start + self.duration

    @property
    def age_only_history(self) -> Self:
        """The same failures, against the expectations of the age-only baseline."""
        return self.from_counts(self.start, self.bin_width, np.array(self.observed), np.array(self.age_only_expected))

    def truncate_at(self, date: float) -> Self:
        """Keep the bins that end at or before `date`."""
        bin_count = max(int((date - self.start) / self.bin_width + 1e-6), 0)
        return replace(self, **{name: getattr(self, name)[:bin_count] for name in _SERIES_NAMES})

    def append_bins(self, later: Self) -> Self:
        """Add the bins of `later`, which starts at `end` and has the same `bin_width`."""
        return replace(self, **{name: getattr(self, name) + getattr(later, name) for name in _SERIES_NAMES})

    def merge_bins(self, horizon: float) -> Self:
        """Widen the bins towards `horizon`, as far as enough of them remain.

        Variation that cancels within `horizon`, such as that between weekdays, then does not count as dispersion.
        """
        bin_count = len(self.observed)
        group_size = min(round(horizon / self.bin_width), bin_count // _MIN_BIN_COUNT)
        group_size = max(group_size, -(-bin_count // MAX_BIN_COUNT), 1)
        skipped_count = bin_count % group_size
        groups = {name: np.reshape(getattr(self, name)[skipped_count:], (-1, group_size)) for name in _SERIES_NAMES}
        return replace(
            self,
            start=self.start + skipped_count * self.bin_width,
            bin_width=group_size * self.bin_width,
            risk_ratios=groups.pop("risk_ratios")[:, -1].tolist(),
            **{name: values.sum(1).tolist() for name, values in groups.items()},
        )


@dataclass(frozen=True)
class FleetCountHistory:
    """The failure counts of a model's training data.

    Attributes:
        parts: The history of each part, by name. All have the same bins.
        risk_horizon: The lead time of their risk ratios.
        in_service_count: The number of units under observation at the start of the last bin.
    """

    parts: dict[str, CountHistory]
    risk_horizon: float
    in_service_count: int
