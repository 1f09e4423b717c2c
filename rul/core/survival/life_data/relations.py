"""Life-stress relations: the transforms of a covariate in which log life is linear."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from rul.core.array_types import FloatArray, IntArray
from rul.core.errors import InputError

LINEAR = "linear"
_BOLTZMANN_EV_PER_KELVIN = 8.617333262e-5
_ABSOLUTE_ZERO_CELSIUS = -273.15

Covariates = Mapping[str, ArrayLike]  # values by name, in the user's units


class _Relation(NamedTuple):
    """log life = constant + effect * transform(value), for values above `lower_limit`."""

    transform: Callable[[FloatArray], FloatArray]
    lower_limit: float


_RELATIONS = {
    "arrhenius": _Relation(  # the effect is the activation energy in eV
        lambda celsius: 1 / (_BOLTZMANN_EV_PER_KELVIN * (celsius - _ABSOLUTE_ZERO_CELSIUS)), _ABSOLUTE_ZERO_CELSIUS
    ),
    "power": _Relation(lambda stress: -np.log(stress), 0.0),  # the effect is n in life ~ stress ** -n
    LINEAR: _Relation(lambda value: value, -np.inf),
}


@dataclass(frozen=True)
class RelationTerm:
    """A column of the design matrix: the transformed covariate `name`, less `center`, divided by `scale`."""

    name: str
    relation: str
    center: float = 0.0
    scale: float = 1.0

    @classmethod
    def from_values(cls, name: str, relation: str, values: ArrayLike, counts: IntArray) -> Self:
        """Return the term that standardizes `values`, each of which occurs `counts` times."""
        if relation not in _RELATIONS:
            raise InputError(f'The relation "{relation}" of "{name}" is not one of: {", ".join(_RELATIONS)}.')
        column = cls(name, relation).build_column(values)
        center = float(np.average(column, weights=counts))
        std = float(np.sqrt(np.average((column - center) ** 2, weights=counts)))
        return cls(name, relation, center, std or 1.0)

    def build_column(self, values: ArrayLike) -> FloatArray:
        """Return the column for `values`.

        Raises:
            InputError: If a value is missing, infinite or outside the domain of the relation.
        """
        transform, lower_limit = _RELATIONS[self.relation]
        numbers = np.atleast_1d(np.asarray(values, float))
        invalid = numbers[~(np.isfinite(numbers) & (numbers > lower_limit))]
        if len(invalid):
            domain = "finite values" if self.relation == LINEAR else f"finite values above {lower_limit:g}"
            raise InputError(
                f'"{self.name}" has the value {invalid[0]:g}. The {self.relation} relation needs {domain}.'
            )
        return (transform(numbers) - self.center) / self.scale


def build_design(terms: Sequence[RelationTerm], covariates: Covariates | None, row_count: int = 1) -> FloatArray:
    """Return the design matrix (rows, 1 + terms): the intercept, followed by the column of each term.

    Raises:
        InputError: If `covariates` lacks a term's name, or has an invalid value.
    """
    columns: list[FloatArray] = [np.ones(row_count)]
    for term in terms:
        if covariates is None or term.name not in covariates:
            raise InputError(f'The life distribution depends on "{term.name}", but no value of it was given.')
        columns.append(term.build_column(covariates[term.name]))
    return np.array(np.broadcast_arrays(*columns)).T
