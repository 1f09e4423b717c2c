"""Newton's method with a line search, for log likelihoods with analytic derivatives."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rul.core.array_types import FloatArray

_MAX_ITERATION_COUNT = 100
_MAX_HALVING_COUNT = 40
_MIN_RELATIVE_EIGENVALUE = 1e-13  # of a matrix with a unit diagonal; smaller eigenvalues are rounding errors
_RELATIVE_ROUNDING_ERROR = 1e-12  # of a sum of many log probabilities


class Evaluation(NamedTuple):
    """A log likelihood at `parameters`, with its gradient and the observed information (the negative Hessian)."""

    parameters: FloatArray
    value: float
    gradient: FloatArray
    information: FloatArray

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.value) and np.isfinite(self.information).all())

    @property
    def covariance(self) -> FloatArray:
        """The inverse of the information, with its eigenvalues made positive where the function is not concave."""
        scale = np.sqrt(np.abs(self.information.diagonal()))
        scale[scale == 0] = 1
        eigenvalues, eigenvectors = np.linalg.eigh(self.information / scale / scale[:, None])
        factor = eigenvectors / scale[:, None] / np.sqrt(np.abs(eigenvalues).clip(min=_MIN_RELATIVE_EIGENVALUE))
        return factor @ factor.T


def find_maximum(evaluate: Callable[[FloatArray], Evaluation], start: FloatArray, tolerance: float) -> Evaluation:
    """Return the last iterate from `start`. The caller decides whether that is a proper maximum.

    Args:
        evaluate: The function to maximize. It returns a non-finite value outside its domain.
        start: The initial parameters.
        tolerance: The length of a Newton step, in standard errors, at which to stop.
    """
    with np.errstate(all="ignore"):  # a trial step may overflow, and is then rejected
        current = evaluate(start)
        for _ in range(_MAX_ITERATION_COUNT if current.is_finite else 0):
            step = current.covariance @ current.gradient
            if step @ current.gradient < tolerance**2:
                break
            min_value = current.value - _RELATIVE_ROUNDING_ERROR * abs(current.value)
            trials = (evaluate(current.parameters + step / 2**count) for count in range(_MAX_HALVING_COUNT))
            accepted = next((trial for trial in trials if trial.value >= min_value and trial.is_finite), None)
            if accepted is None:
                break
            current = accepted
    return current
