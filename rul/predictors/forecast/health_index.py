"""The representation of a bearing's health index: a regular series, with a calibrated member for each fold."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

import numpy as np

from rul.core.array_types import IntArray
from rul.core.fleet import Fleet
from rul.predictors.base import Task
from rul.predictors.bearing.metadata import BearingMetadata
from rul.predictors.forecast.lookback import CHANNEL_COUNT
from rul.predictors.forecast.regular_series import RegularSeries, SeriesOptions
from rul.predictors.forecast.representation import NO_MEMBER, Dimensions


@dataclass(frozen=True)
class SplitPlan:
    """How the training series were split into folds."""

    kind: Literal["bearings", "rolling", "alternate"]
    start: int = 0  # the first test snapshot
    cuts: list[int] = field(default_factory=list)  # of a rolling split: the last training snapshot of each member

    def find_rolling_members(self, series: RegularSeries) -> IntArray:
        """Return for each row the member with the latest cut that is not after it, or `NO_MEMBER`."""
        return np.searchsorted(self.cuts, series.snapshots, "right") - 1


@dataclass(frozen=True)
class ForecastFold:
    """What one member saw in training."""

    max_stride: int
    failure_log_ratios: list[float]  # log(index at failure / healthy index) of each failed bearing
    exposure: float  # total operating time in seconds


class HealthIndexMetadata(BearingMetadata):
    """The metadata of a forecaster of a health index."""

    data: SeriesOptions
    split: SplitPlan
    folds: list[ForecastFold]

    def build_representation(self) -> "HealthIndexRepresentation":
        return HealthIndexRepresentation(self)


@dataclass(frozen=True)
class HealthIndexRepresentation:
    """The `Representation` of a health index."""

    task: ClassVar[Task] = "forecast"
    baselines: ClassVar[tuple[str, ...]] = ("persistence",)
    is_calibrated_per_member: ClassVar[bool] = True

    metadata: HealthIndexMetadata

    @property
    def dimensions(self) -> Dimensions:
        options = self.metadata.data
        return Dimensions(options.lookback, CHANNEL_COUNT, options.horizon, len(self.metadata.folds))

    @property
    def default_members(self) -> list[int]:
        """The last member, which trained on all the data."""
        return [len(self.metadata.folds) - 1]

    def build_series(self, fleet: Fleet) -> RegularSeries:
        """Return the index of `fleet` that the model was trained on."""
        return RegularSeries.from_fleet(fleet, self.metadata.data)

    def select_members(self, series: RegularSeries) -> IntArray:
        """Return for each row a member that did not train on its future, or `NO_MEMBER` if none can forecast it."""
        fleet = series.fleet
        split = self.metadata.split
        members = self.metadata.find_held_out_members(fleet)[fleet.unit_index]
        is_unseen = members < 0
        if split.kind == "rolling":
            members = np.where(series.snapshots < split.start, NO_MEMBER, split.find_rolling_members(series))
        elif split.kind == "alternate":
            members = np.where(fleet.row_in_unit % 2 == 0, 0, NO_MEMBER)
        members = np.where(is_unseen, self.default_members[0], members)
        return np.where(series.has_full_window, members, NO_MEMBER)
