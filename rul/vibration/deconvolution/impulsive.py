"""Blind deconvolutions that maximize impulsiveness instead of cyclostationarity: MED, MCKD and MOMEDA.

All use the valid part of the convolution, which avoids a spurious impulse at the signal's first sample.
"""

from collections.abc import Callable
from math import nan

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from rul.core.errors import InputError
from rul.vibration.deconvolution.convolution import DEFAULT_FILTER_LENGTH, ConvolutionMatrix, normalize_filter
from rul.vibration.deconvolution.cyclostationary import CONVERGENCE_TOLERANCE, MAX_ITERATIONS, Deconvolution
from rul.vibration.indices import kurtosis, root_mean_square
from rul.vibration.signals import Signal, validate_positive


def med(signal: ArrayLike, filter_length: int = DEFAULT_FILTER_LENGTH) -> Deconvolution:
    """Minimum entropy deconvolution of `signal` with `filter_length` taps. `kappa` is the output's kurtosis."""
    return _maximize_criterion(
        ConvolutionMatrix(signal, filter_length), lambda output: (kurtosis(output), output**3), nan
    )


def mckd(
    signal: ArrayLike,
    sample_rate: float,
    cyclic_frequency: float,
    shifts: int = 1,
    filter_length: int = DEFAULT_FILTER_LENGTH,
) -> Deconvolution:
    """Maximum correlated kurtosis deconvolution.

    `kappa` is the mean square of the product of `shifts` + 1 samples a period apart, which is 1 for white noise.
    The other arguments and the errors are those of `cycbd`.
    """
    validate_positive(shifts=shifts)
    matrix = ConvolutionMatrix(signal, filter_length)
    period = _compute_period(matrix, sample_rate, cyclic_frequency, min_period_count=shifts + 1)
    delays = np.rint(period * np.arange(shifts + 1)).astype(int)
    spans = [slice(delay, matrix.row_count - delays[-1] + delay) for delay in delays]

    def compute_correlated_kurtosis(output: Signal) -> tuple[float, Signal]:
        factors = np.array([output[span] for span in spans])
        product = factors.prod(axis=0)
        gradient = np.zeros(len(output))
        for index, span in enumerate(spans):
            gradient[span] += product * np.delete(factors, index, axis=0).prod(axis=0)
        return float(np.mean(product**2)), gradient

    return _maximize_criterion(matrix, compute_correlated_kurtosis, cyclic_frequency)


def momeda(
    signal: ArrayLike, sample_rate: float, cyclic_frequency: float, filter_length: int = DEFAULT_FILTER_LENGTH
) -> Deconvolution:
    """Multipoint optimal minimum entropy deconvolution adjusted: the least-squares fit to an impulse train.

    The train has the best-fitting phase, and `kappa` is its correlation with the output. The arguments and the errors
    are those of `cycbd`.
    """
    matrix = ConvolutionMatrix(signal, filter_length)
    period = _compute_period(matrix, sample_rate, cyclic_frequency, min_period_count=2)
    starts = np.rint(np.arange(0, matrix.row_count - period - 1, period)).astype(int)
    stacked = sliding_window_view(matrix.signal, int(period) + filter_length)[starts].sum(axis=0)
    targets = sliding_window_view(stacked, filter_length)[:, ::-1].T  # X' t, with a column for each phase
    filters = matrix.solve(targets)
    squared_correlations = (filters * targets).sum(axis=0) / (matrix.row_count * len(starts))
    taps = normalize_filter(filters[:, squared_correlations.argmax()])
    return Deconvolution(
        matrix.apply_filter(taps), taps, cyclic_frequency, float(np.sqrt(squared_correlations.max())), 1
    )


def _compute_period(
    matrix: ConvolutionMatrix, sample_rate: float, cyclic_frequency: float, min_period_count: int
) -> float:
    validate_positive(sample_rate=sample_rate, cyclic_frequency=cyclic_frequency)
    period = sample_rate / cyclic_frequency  # samples
    if not 2 <= period <= matrix.row_count / min_period_count:
        raise InputError(
            f"The signal must hold {min_period_count} periods of {cyclic_frequency:g} Hz, of 2 samples or more."
        )
    return period


def _maximize_criterion(
    matrix: ConvolutionMatrix, criterion: Callable[[Signal], tuple[float, Signal]], cyclic_frequency: float
) -> Deconvolution:
    """Run a fixed-point iteration. `criterion` maps an output of unit RMS to its value and its gradient."""
    taps = normalize_filter(matrix.compute_prediction_error_filter())
    iteration_count = 0
    previous_kappa = nan
    while True:
        output = matrix.apply_filter(taps)
        kappa, gradient = criterion(output / root_mean_square(output))
        if abs(kappa - previous_kappa) < CONVERGENCE_TOLERANCE * previous_kappa or iteration_count == MAX_ITERATIONS:
            return Deconvolution(output, taps, cyclic_frequency, kappa, iteration_count)
        taps = normalize_filter(matrix.solve(matrix.correlate(gradient)))
        iteration_count += 1
        previous_kappa = kappa
