"""Probabilities of failure by cause, where the first cause to occur ends the life."""

import numpy as np

from rul.core.array_types import FloatArray, IntArray


def compute_cumulative_incidence(marginal_probabilities: FloatArray, groups: IntArray) -> FloatArray:
    """Return the probability that each cause is the first of its group to occur, by each time.

    Args:
        marginal_probabilities: (times, causes), at increasing times, as if each cause acted alone. The ratios of the
            hazards are taken as constant between two times.
        groups: (causes,), the index of the unit that each cause belongs to.
    """
    cumulative_hazards = -np.log1p(-marginal_probabilities.clip(0, 1 - 1e-12))
    increments = np.diff(cumulative_hazards, axis=0, prepend=0).clip(min=0)
    totals = np.array([np.bincount(groups, row) for row in increments])[:, groups]
    survival_before = np.exp(totals - totals.cumsum(0))
    return np.cumsum(survival_before * -np.expm1(-totals) * increments / totals.clip(min=1e-300), axis=0)
