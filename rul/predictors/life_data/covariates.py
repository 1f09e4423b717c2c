"""Encoding of stresses and other static covariates as the numeric covariates of a life distribution."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from rul.core.array_types import FloatArray
from rul.core.errors import InputError
from rul.core.fleet import Fleet

_MAX_INDICATOR_COUNT = 10  # for one categorical column; each costs a fit, and rarer levels have too few failures


@dataclass(frozen=True)
class Covariate:
    """One numeric covariate.

    Attributes:
        name: The column's name or, for an indicator, "column=level".
        column: The static covariate of the fleet from which it is computed.
        level_index: The category that it indicates, or None for a numeric column.
        default: The value of a unit that has none: the training mean. A stress has no default.
    """

    name: str
    column: str
    level_index: int | None = None
    default: float | None = None

    def encode_units(self, fleet: Fleet) -> FloatArray:
        """Return the value (units,) for each unit of `fleet`.

        Raises:
            InputError: If a unit has no value of a stress.
        """
        values = fleet.get_static_covariate(self.column)
        is_missing = np.isnan(values)
        if self.default is None and is_missing.any():
            raise InputError(f'Unit "{fleet.machines[is_missing][0]}" has no value of the stress "{self.column}".')
        if self.level_index is not None:
            values = (values == self.level_index).astype(float)
        return np.where(is_missing, self.default or 0.0, values)


def list_attribute_covariates(fleet: Fleet, columns: Iterable[str]) -> list[Covariate]:
    """Return a covariate for each numeric one of `columns`, and indicators of the levels of the categorical ones.

    The level with the most failures is the reference, which has no indicator.
    """
    covariates = []
    for column in columns:
        values = fleet.get_static_covariate(column)
        is_observed = ~np.isnan(values)
        values = values[is_observed]
        counts = fleet.unit_counts[is_observed]
        if len(np.unique(values)) < 2:
            continue
        if column not in fleet.category_levels:
            covariates.append(Covariate(column, column, default=float(np.average(values, weights=counts))))
            continue
        level_indices = values.astype(int)
        fractions = np.bincount(level_indices, counts) / counts.sum()
        failure_counts = np.bincount(level_indices, counts * fleet.failed[is_observed])
        for index in np.argsort(-failure_counts, kind="stable")[1 : _MAX_INDICATOR_COUNT + 1].tolist():
            name = f"{column}={fleet.category_levels[column][index]}"
            covariates.append(Covariate(name, column, index, float(fractions[index])))
    return covariates
