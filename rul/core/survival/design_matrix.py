"""Encoding of static covariates as the design matrix of a regression."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from rul.core.array_types import FloatArray, IntArray
from rul.core.fleet import Fleet

# A numeric covariate with this few distinct values may be a label, such as a slot number, so it also gets indicators.
MAX_DISCRETE_VALUE_COUNT = 30
_MIN_UNITS_PER_VALUE = 4
_KNOT_LEVELS = np.linspace(0.025, 0.975, 20)  # quantile levels of the knots of the rank transform


@dataclass(frozen=True)
class CovariateTerm:
    """The columns of the design matrix that one covariate contributes. A missing value is encoded as zeros.

    Attributes:
        column: The name of the static covariate.
        values: The values that each have an indicator column or, with `scores`, the knots of a transform.
        scores: The normal score at each knot. The term is then one column, interpolated between the knots.
    """

    column: str
    values: list[float]
    scores: list[float] | None = None

    @classmethod
    def list_from_fleet(cls, fleet: Fleet) -> list[Self]:
        """Return the terms of all static covariates of `fleet`.

        Numeric covariates are transformed to normal scores, which makes the fit robust to scale and heavy tails.
        """
        terms = []
        for name in fleet.static_covariates:
            covariate = fleet.get_static_covariate(name)
            observed = covariate[~np.isnan(covariate)]
            counts = fleet.unit_counts[~np.isnan(covariate)]
            distinct = np.unique(observed)
            is_categorical = name in fleet.category_levels
            if len(distinct) > 1 and not is_categorical:
                knots, knot_index = np.unique(_compute_quantiles(observed, counts, _KNOT_LEVELS), return_inverse=True)
                scores = np.bincount(knot_index, ndtri(_KNOT_LEVELS)) / np.bincount(knot_index)
                terms.append(cls(name, knots.tolist(), scores.tolist()))
            max_value_count = min(MAX_DISCRETE_VALUE_COUNT, counts.sum() // _MIN_UNITS_PER_VALUE)
            if is_categorical or 2 < len(distinct) <= max_value_count:
                terms.append(cls(name, distinct.tolist()))
        return [term for term in terms if term.values]

    @property
    def column_count(self) -> int:
        return len(self.values) if self.scores is None else 1

    def encode_units(self, fleet: Fleet) -> tuple[IntArray, FloatArray]:
        """Return each unit's only entry in the term's columns: its column index and its value, which may be 0."""
        covariate = fleet.get_static_covariate(self.column)
        if self.scores is None:
            is_match = covariate[:, None] == self.values
            return is_match.argmax(1), is_match.any(1).astype(float)
        return np.zeros(len(fleet), int), np.nan_to_num(np.interp(covariate, self.values, self.scores))


def build_design_matrix(terms: list[CovariateTerm], fleet: Fleet) -> sparse.csr_array:
    """Return a row for each unit of `fleet`: the intercept, followed by the columns of `terms`."""
    intercept = np.zeros(len(fleet), int), np.ones(len(fleet))
    indices, values = map(np.column_stack, zip(intercept, *(term.encode_units(fleet) for term in terms), strict=True))
    offsets = np.cumsum([0, 1, *(term.column_count for term in terms)])
    row_starts = np.arange(len(fleet) + 1) * (len(terms) + 1)
    design = sparse.csr_array((values.ravel(), (indices + offsets[:-1]).ravel(), row_starts), (len(fleet), offsets[-1]))
    design.eliminate_zeros()
    return design


def _compute_quantiles(values: FloatArray, counts: IntArray, levels: FloatArray) -> FloatArray:
    """Return `np.quantile(values.repeat(counts), levels)` without the repetition."""
    order = np.argsort(values)
    cumulative_counts = counts[order].cumsum()
    ranks = levels * (cumulative_counts[-1] - 1)
    below, above = values[order][np.searchsorted(cumulative_counts, [np.floor(ranks), np.ceil(ranks)], "right")]
    return below + (ranks % 1) * (above - below)
