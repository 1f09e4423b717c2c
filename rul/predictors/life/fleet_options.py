"""The `data.*` options of the remaining-life models, which the model file stores."""

from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from rul.core.array_types import FloatArray
from rul.core.errors import InputError
from rul.core.fleet import Fleet
from rul.core.settings import Settings
from rul.predictors.features.samplers import WindowSampler
from rul.sources.table import parse_time

_DEFAULT_WINDOW_BATCH_SIZE = 128


class FleetOptions(Settings):
    """How a fleet is split, preprocessed and scored. conf/data/_life.yaml has the defaults and describes each."""

    config_name = "data/_life"

    sensors: list[str] | None
    scaling: Literal["standard", "minmax"]
    pca: PositiveFloat | None
    denoise: bool
    window: Annotated[int, Field(ge=1, le=1000)]
    context: bool
    pad: bool
    augment: bool
    cap: PositiveFloat | None
    validation: Annotated[float, Field(ge=0, le=0.5)]
    test: Annotated[float, Field(ge=0, lt=1)]
    split_seed: NonNegativeInt
    backtest: Literal[False] | Annotated[str, BeforeValidator(str)] | None
    horizon: PositiveFloat | None = None  # on the command line, without `data.`
    top: PositiveInt
    unscored: NonNegativeInt
    shown: list[str]
    batch_size: PositiveInt | None

    @property
    def backtest_date(self) -> str | None:
        """The date up to which the model is trained, if `backtest` is one."""
        return self.backtest or None

    @property
    def window_sampler(self) -> WindowSampler:
        """The sampler for `window`, `context`, `pad` and `batch_size`."""
        return WindowSampler(self.window, self.context, self.pad, self.batch_size or _DEFAULT_WINDOW_BATCH_SIZE)

    @field_validator("pca", mode="before")
    @classmethod
    def _parse_pca(cls, value: object) -> object:
        if value is False or value == "off":
            return None
        if value is True or (isinstance(value, float) and value >= 1 and (value % 1 or value == 1)):
            raise ValueError("give a whole count of components, a fraction of the variance below 1, or off")
        return value


def compute_backtest_ages(fleet: Fleet, date: str) -> FloatArray:
    """Return each unit's age on `date`, the value of `data.backtest`. It is negative for a unit installed later.

    Raises:
        InputError: If `fleet` has no dates, or `date` is outside its records.
    """
    if fleet.timestamps is None:
        raise InputError("data.backtest needs a table whose times are dates.")
    ages = fleet.compute_ages_at(parse_time(date, True, "data.backtest"))
    if not (ages >= fleet.age[fleet.first_row]).any() or not (ages < fleet.end_age).any():
        first, last = np.datetime_as_string([fleet.timestamps.min(), fleet.timestamps.max()], "D")
        raise InputError(f"data.backtest={date} must lie within the records, which run from {first} to {last}.")
    return ages
