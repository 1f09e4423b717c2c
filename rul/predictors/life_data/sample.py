"""The lifetimes of a training fleet, as the model file stores them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
import torch
from torch import Tensor

from rul.core.array_types import FloatArray
from rul.core.fleet import Fleet
from rul.core.survival.lifetimes import Lifetimes
from rul.predictors.life_data.covariates import Covariate

FamilyOption = Literal["auto", "weibull", "lognormal", "exponential"]


@dataclass(frozen=True)
class LifeSample:
    """The lifetimes of one part or cause of failure, and the assumptions under which they are analyzed.

    Attributes:
        lifetime_fields: The arrays (observations,) of `Lifetimes`, by field name.
        covariates: The stresses, followed by the attributes that the distribution depends on.
        covariate_values: (observations, covariates) Their values.
        relations: The life-stress relation of each stress.
        use_condition: The value of each stress in service. It is empty if none was stated.
        family: The distribution family, or "auto" to select it.
        shape: The Weibull shape, if it was stated.
    """

    lifetime_fields: dict[str, Tensor]
    covariates: list[Covariate]
    covariate_values: Tensor
    relations: dict[str, str] = field(default_factory=dict)
    use_condition: dict[str, float] = field(default_factory=dict)
    family: FamilyOption = "auto"
    shape: float | None = None

    @classmethod
    def from_fleet(cls, fleet: Fleet, covariates: Sequence[Covariate] = ()) -> Self:
        """Collect the lifetimes of `fleet`, which has one part. Equal observations are merged, which speeds up fits."""
        lifetimes = Lifetimes.from_fleet(fleet)
        columns = [lifetimes.entry_age, lifetimes.end_age, lifetimes.failed, lifetimes.interval_start]
        rows = np.column_stack([*columns, *(covariate.encode_units(fleet) for covariate in covariates)])
        _, first_indices, row_indices = np.unique(rows, axis=0, return_index=True, return_inverse=True)
        counts = np.bincount(row_indices.ravel(), lifetimes.counts).astype(np.int64)
        merged = replace(lifetimes[first_indices], counts=counts)
        arrays = {name: torch.tensor(values) for name, values in vars(merged).items()}
        return cls(arrays, list(covariates), torch.tensor(rows[first_indices, len(columns) :]))

    @property
    def lifetimes(self) -> Lifetimes:
        return Lifetimes(**{name: values.numpy() for name, values in self.lifetime_fields.items()})

    @property
    def values_by_covariate(self) -> dict[str, FloatArray]:
        names = [covariate.name for covariate in self.covariates]
        return dict(zip(names, self.covariate_values.numpy().T, strict=True))

    def select_covariates(self, names: Collection[str]) -> Self:
        """Keep the covariates in `names`."""
        indices = [index for index, covariate in enumerate(self.covariates) if covariate.name in names]
        covariates = [self.covariates[index] for index in indices]
        return replace(self, covariates=covariates, covariate_values=self.covariate_values[:, indices])


def split_by_part(fleet: Fleet) -> dict[str, Fleet]:
    """Return the units of each part or cause of failure. The only key is "" if machines have one."""
    if fleet.part_names is None:
        return {"": fleet}
    return {part: fleet.select_units(fleet.parts == part) for part in np.unique(fleet.parts).tolist()}
