"""Cross-validation folds of bearings: the rows on which each member trains and is calibrated."""

import math
from dataclasses import dataclass

import numpy as np

from rul.core.array_types import BoolArray, IntArray
from rul.core.errors import InputError
from rul.core.fleet import Fleet
from rul.predictors.forecast.health_index import SplitPlan
from rul.predictors.forecast.regular_series import RegularSeries
from rul.predictors.forecast.representation import NO_MEMBER

MAX_FOLD_COUNT = 8  # with more machines, several share a fold
MAX_REFIT_COUNT = 30  # each refit is a member, so this bounds the training time and the file size
_DEFAULT_START_FRACTION = 0.6  # of the snapshots, after which the test of a single machine starts
_DEFAULT_REFIT_COUNT = 4
# One block of consecutive origins in every `_BLOCK_PERIOD` is held out for calibration.
_BLOCK_LENGTH = 16
_BLOCK_PERIOD = 5


@dataclass(frozen=True, eq=False)
class Fold:
    """The data of one member. Each array has an element for each row."""

    is_available: BoolArray  # training may depend on this row
    is_training_origin: BoolArray
    calibration_members: IntArray  # whose forecast from this origin calibrates the member, or `NO_MEMBER`
    is_available_for_calibration: BoolArray

    def find_failed_units(self, fleet: Fleet) -> BoolArray:
        """Return whether each unit has a failure within the member's training data."""
        return fleet.failed & self.is_available[fleet.last_row]


def assign_machine_folds(fleet: Fleet) -> IntArray:
    """Return the fold (units,) in which each unit is held out. Failed machines are spread evenly over the folds."""
    _, machine_indices = np.unique(fleet.machines, return_inverse=True)
    failed_first = np.argsort(np.bincount(machine_indices, fleet.failed) == 0, kind="stable")
    return failed_first.argsort()[machine_indices] % MAX_FOLD_COUNT


def split_series(series: RegularSeries) -> tuple[list[Fold], SplitPlan]:
    """Return a fold for each member and the plan of the split, according to `data.split`.

    Raises:
        InputError: If the data cannot be split with these `data.split`, `data.start` and `data.refit`.
    """
    options = series.options
    has_several_machines = len(set(series.fleet.machines)) > 1
    if options.split == "bearings" and not has_several_machines:
        raise InputError("data.split=bearings requires the bearings of at least two machines.")
    if options.split in ("bearings", "auto") and has_several_machines:
        return _split_by_machine(series), SplitPlan("bearings")

    last_snapshot = int(series.snapshots.max())
    start = options.start or round(_DEFAULT_START_FRACTION * last_snapshot)
    if start >= last_snapshot:
        raise InputError(f"data.start={start} leaves nothing to test: the last snapshot is {last_snapshot}. Lower it.")
    if options.split == "alternate":
        return [_split_alternately(series)], SplitPlan("alternate", start)

    refit_interval = options.refit or math.ceil((last_snapshot - start) / _DEFAULT_REFIT_COUNT)
    refit_cuts = range(start, last_snapshot, refit_interval)
    if len(refit_cuts) > MAX_REFIT_COUNT:
        raise InputError(f"data.refit={refit_interval} requires more than {MAX_REFIT_COUNT} fits. Raise it.")
    validation_cut = start - min(max(refit_interval, _BLOCK_LENGTH), start // 3)
    plan = SplitPlan("rolling", start, [validation_cut, *refit_cuts, last_snapshot])
    return _split_rolling(series, plan), plan


def _split_by_machine(series: RegularSeries) -> list[Fold]:
    """Hold out each fold of machines in turn. One more member, the last, trains on all of them."""
    row_folds = assign_machine_folds(series.fleet)[series.fleet.unit_index]
    is_calibration_origin = _select_calibration_blocks(series.fleet)
    folds = []
    for member in range(row_folds.max() + 2):
        is_available = row_folds != member
        calibration_members = np.where(is_available & is_calibration_origin, member, NO_MEMBER)
        folds.append(Fold(is_available, is_available & ~is_calibration_origin, calibration_members, is_available))
    return folds


def _split_rolling(series: RegularSeries, plan: SplitPlan) -> list[Fold]:
    """Train each member up to its cut, and calibrate it on the errors of its predecessors until then.

    The first member is cut before the test starts and never forecasts there. Its errors up to the second cut calibrate
    it and the others, and give the validation metrics.
    """
    row_members = plan.find_rolling_members(series)
    folds = []
    for member, cut in enumerate(plan.cuts):
        is_available = series.snapshots <= cut
        cut_index = max(member, 1)
        calibration_members = np.where(row_members < cut_index, row_members, NO_MEMBER)
        folds.append(Fold(is_available, is_available, calibration_members, series.snapshots <= plan.cuts[cut_index]))
    return folds


def _split_alternately(series: RegularSeries) -> Fold:
    """Split as the HINN paper does: the 1st, 3rd, ... snapshots are training targets, and the others test targets."""
    is_origin = series.fleet.row_in_unit % 2 == 1
    is_calibration_origin = _select_calibration_blocks(series.fleet)
    all_rows = np.ones(len(is_origin), bool)
    calibration_members = np.where(is_origin & is_calibration_origin, 0, NO_MEMBER)
    return Fold(all_rows, is_origin & ~is_calibration_origin, calibration_members, all_rows)


def _select_calibration_blocks(fleet: Fleet) -> BoolArray:
    """Select whole blocks, because neighboring origins share their targets, and at a different age in each bearing."""
    return (fleet.row_in_unit // _BLOCK_LENGTH + 2 * fleet.unit_index) % _BLOCK_PERIOD == _BLOCK_PERIOD - 1
