"""The metadata of every model of bearings: the kind of rig that it applies to, and the machines each member saw."""

from typing import Any

import numpy as np

from rul.core.array_types import IntArray
from rul.core.data_quality import DataQualityIssue, Severity
from rul.core.fleet import Dataset, Fleet
from rul.core.unit_issues import TableIssueCode, report_units
from rul.predictors.base import ModelMetadata
from rul.predictors.validation.training_domain import TrainingDomain, ValueRange
from rul.predictors.validation.unit_index import LegacyBearingIndex, TrainingUnitIndex
from rul.sources.bearing_dataset import BearingDataset

HEALTHY_ROW_COUNT = 30  # as many as define the reference level of the health index
MAX_RIG_RATIO = 3  # a larger ratio means another kind of rig; the bearings of one public rig differ by less


class BearingMetadata(ModelMetadata):
    """The fields that `wear` and the forecasters of a health index share."""

    training_domain: TrainingDomain
    unit_index: TrainingUnitIndex | LegacyBearingIndex
    held_out_members: list[int]  # for each entry of `unit_index`, the member that did not train on its machine

    def find_held_out_members(self, fleet: Fleet) -> IntArray:
        """Return for each bearing the member that did not train on its machine, or -1 if no member trained on it."""
        return np.array([*self.held_out_members, -1])[self.unit_index.find(fleet.select_columns(["rms"]))]

    def check_inputs(self, fleet: Fleet) -> list[DataQualityIssue]:
        """Report the bearings outside the training domain.

        Another kind of rig is critical, because a life in seconds does not transfer to it. A bearing that is only
        older than the training bearings is not, because the lives on one rig differ severalfold.
        """
        domain = self.training_domain
        issues = []
        for unit, name in enumerate(fleet.names.tolist()):
            bearing = fleet.select_units([unit])
            mismatches = {
                quantity: f"{value:.4g}, against {domain.value_ranges[quantity]}"
                for quantity, (value,) in _compute_rig_quantities(bearing).items()
                if domain.value_ranges[quantity].compute_ratio(value) > MAX_RIG_RATIO
            }
            if bearing.age[-1] > MAX_RIG_RATIO * domain.max_age:
                mismatches["age"] = f"{bearing.age[-1]:.4g}, against {ValueRange(0, domain.max_age)}"
            issues += [
                DataQualityIssue(TableIssueCode.RIG_MISMATCH, Severity.CRITICAL, name, quantity, comparison)
                for quantity, comparison in mismatches.items()
            ]
        is_too_old = domain.is_too_old(fleet.age[fleet.last_row])
        return issues + report_units(fleet, is_too_old, TableIssueCode.AGE_OUT_OF_RANGE, Severity.INFO)


def build_bearing_metadata(dataset: Dataset, held_out_members: IntArray) -> dict[str, Any]:
    """Return the fields of `BearingMetadata`, given the member that holds out each unit of `dataset.fleet`.

    That member also holds out the machine's other bearings and channels, since cross-talk carries the failure to them.
    """
    fleet = dataset.fleet
    member_by_machine = dict(zip(fleet.machines, held_out_members.tolist(), strict=True))
    related = Fleet.concatenate([fleet, *(dataset.related_fleets if isinstance(dataset, BearingDataset) else ())])
    related = related.select_units(np.isin(related.machines, fleet.machines))
    value_ranges = {
        quantity: ValueRange(min(values), max(values)) for quantity, values in _compute_rig_quantities(fleet).items()
    }
    return {
        "training_domain": TrainingDomain(max_age=float(fleet.age.max()), value_ranges=value_ranges),
        "unit_index": TrainingUnitIndex.from_fleet(related.select_columns(["rms"]), use_names=False),
        "held_out_members": [member_by_machine[machine] for machine in related.machines],
    }


def _compute_rig_quantities(fleet: Fleet) -> dict[str, list[float]]:
    """Return the quantities that characterize a rig, with a value for each bearing."""
    unit_ages = np.split(fleet.age, fleet.first_row[1:])
    unit_levels = np.split(fleet.get_column("rms"), fleet.first_row[1:])
    intervals = [float(np.median(np.diff(ages))) for ages in unit_ages if len(ages) > 1]
    return {
        "healthy RMS": [float(np.median(levels[:HEALTHY_ROW_COUNT])) for levels in unit_levels],
        "time between snapshots": intervals or [np.nan],
    }
