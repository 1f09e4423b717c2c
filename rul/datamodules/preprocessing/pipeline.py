"""Selection of a model's input columns, and fitting of all steps of its preprocessor."""

from dataclasses import replace
from itertools import compress

import numpy as np
import torch

from rul.core.errors import InputError
from rul.core.fleet import Fleet
from rul.datamodules.preprocessing.conditions import detect_operating_conditions
from rul.datamodules.preprocessing.projections import fit_projection
from rul.datamodules.preprocessing.scaling import fit_scaling
from rul.predictors.features.preprocessor import Preprocessor
from rul.predictors.features.sequences import FeatureSequences
from rul.predictors.life.fleet_options import FleetOptions
from rul.sources.datasets.cmapss_text import SENSORS

FittedPreprocessing = tuple[list[str], Preprocessor]  # a model's input columns, and the preprocessor of those columns


def fit_preprocessing(
    fleet: Fleet, options: FleetOptions, named_conditions: list[str], pretrained: FittedPreprocessing | None
) -> FittedPreprocessing:
    """Fit the operating conditions, the scaling and the projection.

    Args:
        fleet: The training units.
        options: Selects the sensors, the scaling and the projection.
        named_conditions: The columns of `data.conditions`. If empty, conditions are detected.
        pretrained: The preprocessing of a model that is fine-tuned. Its sensors and projection are kept.

    Raises:
        InputError: If `fleet` has no usable sensor, or lacks a requested one.
    """
    pretrained_columns, pretrained_preprocessor = pretrained or ([], None)
    pretrained_sensors = []
    if pretrained_preprocessor:
        pretrained_sensors = [pretrained_columns[index] for index in pretrained_preprocessor.sensor_indices]
    excluded_columns = {*fleet.static_covariates, *fleet.category_levels} - set(named_conditions)
    fleet = fleet.select_columns([name for name in fleet.columns if name not in excluded_columns])
    if not fleet.sensors:
        raise InputError("This model reads sensors, and the table has none. Use model=auto, or model=weibull.")
    sensors = _resolve_sensors(fleet, pretrained_sensors or options.sensors)
    conditions, setting_columns = detect_operating_conditions(fleet, named_conditions)
    condition_columns = [fleet.columns[index] for index in conditions.column_indices] if conditions else []
    columns = [name for name in fleet.columns if name in {*sensors, *condition_columns, *pretrained_columns}]
    if conditions:
        column_indices = torch.tensor([columns.index(name) for name in condition_columns])
        conditions = replace(conditions, column_indices=column_indices)
    fleet = fleet.select_columns(columns)
    preprocessor = fit_scaling(fleet, sensors, conditions, setting_columns, options.scaling)
    if pretrained_preprocessor:
        component_rows = [pretrained_sensors.index(columns[index]) for index in preprocessor.sensor_indices]
        components = pretrained_preprocessor.components.mean(0)[component_rows]  # the regimes may differ
        sequences, _ = FeatureSequences.from_fleet(fleet, preprocessor)
        center = sequences.features.mean(0).double() * pretrained_preprocessor.center.any()
        preprocessor = replace(preprocessor, center=center, components=components[None])
    elif options.pca or options.denoise:
        preprocessor = fit_projection(fleet, preprocessor, options.pca)
    return columns, preprocessor


def select_columns(fleet: Fleet, requested_sensors: list[str] | None) -> list[str]:
    """Return the static covariates of `fleet` and `requested_sensors`, by default all sensors."""
    sensors = _resolve_sensors(fleet, requested_sensors) if requested_sensors else fleet.sensors
    return [name for name in fleet.columns if name in sensors or name in fleet.static_covariates]


def _resolve_sensors(fleet: Fleet, requested_sensors: list[str] | None) -> list[str]:
    """Return column names, accepting C-MAPSS sensor numbers. The default is every column that varies."""
    if not requested_sensors:
        is_varying = np.fmax.reduce(fleet.readings) > np.fmin.reduce(fleet.readings)
        return list(compress(fleet.columns, is_varying)) or list(fleet.columns)
    column_by_number = {f"{prefix}{number}": name for number, name in enumerate(SENSORS, 1) for prefix in ("", "s")}
    columns = []
    for name in requested_sensors:
        column = name if name in fleet.columns else column_by_number.get(name, name)
        if column not in fleet.columns:
            raise InputError(f'There is no sensor "{name}". data.sensors can name: {", ".join(fleet.columns)}.')
        columns.append(column)
    return list(dict.fromkeys(columns))
