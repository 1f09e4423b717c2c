"""The DataModule for forecasting one signal of a table."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch.utils.data import DataLoader, TensorDataset

from rul.core.array_types import IntArray
from rul.core.errors import InputError
from rul.core.fleet import Dataset
from rul.core.formatting import format_duration
from rul.datamodules.base import Source, Stage
from rul.datamodules.forecast import ForecastBatch, ForecastDataModule
from rul.datamodules.splits import sample_holdout_masks
from rul.predictors.forecast.irregular_series import MIN_READING_COUNT, IrregularSeries, subsample_rows
from rul.predictors.forecast.representation import HeldOutSet
from rul.predictors.forecast.signal import MEMBER_COUNT, SignalOptions, build_held_out_set, build_signal_metadata
from rul.predictors.forecast.signal_scaler import MAX_FIT_ORIGIN_COUNT, SignalScaler, SignalWindows
from rul.sources.table.forecasting import SignalTable

EXAMPLES_PER_HORIZON = 40
MAX_EXAMPLE_COUNT = 20_000
_MAX_VALIDATION_EXAMPLE_COUNT = 500
_HELD_OUT_ORIGINS_PER_BATCH = 8  # shortens the epoch on a small fleet, which a network would memorize
_TARGET_NOISE_STD = 0.1  # in typical errors; without it, a flow overfits the smoothness of interpolated targets


class SignalDataModule(ForecastDataModule):
    """One signal of a table, split by machine. `options` include those for reading it, such as `unit` and `signal`.

    Plain batches are those of the first member: inputs (batch, 16, 8) and scaled targets (batch, steps).
    """

    options_class = SignalOptions
    batches_per_epoch = 100
    member_count = MEMBER_COUNT
    validation_member = MEMBER_COUNT - 1

    def __init__(self, histories: pd.DataFrame | str | Path | Source | Dataset, seed: int = 0, **options: Any) -> None:
        if isinstance(histories, pd.DataFrame | str | Path):
            reader_options = {name: options.pop(name) for name in SignalTable.model_fields if name in options}
            histories = SignalTable.read(histories, reader_options)
        super().__init__(histories, seed, **options)

    def split_data(self) -> None:
        self.series, self.test_series = self._split_off_test_units()
        self.scaler = SignalScaler.fit(self.series, self.options.horizon)
        held_out_origins = self.scaler.select_origins(self.series, MAX_FIT_ORIGIN_COUNT)
        self.held_out_windows = SignalWindows(self.scaler, self.series, held_out_origins)
        self.batch_count = min(self.batch_count, math.ceil(len(held_out_origins) / _HELD_OUT_ORIGINS_PER_BATCH))
        origins = self._select_example_origins(self.series)
        self.inputs, self.targets = self._build_examples(self.series, origins)
        self.unit_folds = self._assign_folds(origins)
        self.example_folds = self.unit_folds[self.series.fleet.unit_index[origins]]

    def sample_examples(self, member: int, count: int, rng: np.random.Generator) -> ForecastBatch:
        indices = rng.choice(np.flatnonzero(self.example_folds != member), count)
        noise = torch.from_numpy(rng.standard_normal((count, self.targets.shape[1]), np.float32))
        return self.inputs[indices], self.targets[indices] + _TARGET_NOISE_STD * noise

    def build_metadata(self) -> dict[str, Any]:
        return {"data": self.options} | build_signal_metadata(self.dataset, self.held_out_windows, self.unit_folds)

    def build_calibration_sets(self) -> list[HeldOutSet]:
        return [self.build_validation_set()]

    def build_validation_set(self) -> HeldOutSet:
        return build_held_out_set(self.held_out_windows, self.unit_folds)

    def build_validation_batches(self) -> list[ForecastBatch]:
        indices = np.flatnonzero(self.example_folds == self.validation_member)
        indices = subsample_rows(indices, _MAX_VALIDATION_EXAMPLE_COUNT)
        return [(self.inputs[indices], self.targets[indices])]

    def build_plain_loader(self, stage: Stage) -> DataLoader:
        if not self.is_prepared:
            self.prepare()
        if stage == "test" and self.test_series:
            batch = self._build_examples(self.test_series, self._select_example_origins(self.test_series))
        else:
            is_selected = self.example_folds != 0 if stage == "train" else self.example_folds == 0
            batch = (self.inputs[is_selected], self.targets[is_selected])
        return DataLoader(TensorDataset(*batch), self.batch_size, shuffle=stage == "train")

    def _split_off_test_units(self) -> tuple[IrregularSeries, IrregularSeries | None]:
        """If every unit has enough readings, the test units are those of the remaining-life models."""
        signal = self.dataset.table_schema.get("signal")
        if not signal:
            raise InputError("A forecaster needs data.signal=COLUMN: the column to forecast.")
        fleet = IrregularSeries.from_fleet(self.dataset.fleet.select_columns([signal])).fleet
        fleet = fleet.select_units(fleet.lengths > MIN_READING_COUNT)
        is_test = np.zeros(len(fleet), bool)
        if self.options.test and len(fleet):
            is_test = sample_holdout_masks(fleet, self.options.test, 1, self.options.split_seed)[0]
        machine_count = len(set(fleet.machines[~is_test]))
        if machine_count < MEMBER_COUNT:
            raise InputError(
                f"Too few units to train on: {machine_count} besides the test units have over {MIN_READING_COUNT} "
                f'readings of "{signal}", and {MEMBER_COUNT} are required. With a limit, `rul predict` without a run '
                "needs only one."
            )
        test_series = IrregularSeries(fleet.select_units(is_test)) if is_test.any() else None
        return IrregularSeries(fleet.select_units(~is_test)), test_series

    def _assign_folds(self, example_origins: IntArray) -> IntArray:
        """Return the fold of each unit. Machines with examples are assigned first, so that every fold has some."""
        fleet = self.series.fleet
        machine_indices, machines = pd.factorize(fleet.machines)
        has_examples = np.bincount(machine_indices[fleet.unit_index[example_origins]], minlength=len(machines)) > 0
        if has_examples.sum() < MEMBER_COUNT:
            raise InputError(
                f"Too few units to train on: {has_examples.sum()} have readings for longer than the horizon of "
                f"{format_duration(self.scaler.horizon, fleet.time_unit)}, and {MEMBER_COUNT} are required. "
                "Lower data.horizon."
            )
        order = np.lexsort((np.random.default_rng(self.seed).random(len(machines)), ~has_examples))
        return order.argsort()[machine_indices] % MEMBER_COUNT

    def _select_example_origins(self, series: IrregularSeries) -> IntArray:
        """Return the origins whose targets are observed, or can be extrapolated past a failure."""
        fleet = series.fleet
        origins = series.select_spaced_origins(self.scaler.horizon / EXAMPLES_PER_HORIZON)
        has_targets = fleet.failed[fleet.unit_index[origins]] | series.has_follow_up(origins, self.scaler.horizon)
        return subsample_rows(origins[has_targets], MAX_EXAMPLE_COUNT)

    def _build_examples(self, series: IrregularSeries, origins: IntArray) -> ForecastBatch:
        windows = SignalWindows(self.scaler, series, origins)
        targets = series.build_targets(origins, windows.lead_times, np.random.default_rng(self.seed))
        return windows.inputs, windows.encode_targets(targets)
