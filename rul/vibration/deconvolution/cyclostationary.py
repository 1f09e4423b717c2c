"""Maximum second-order cyclostationarity blind deconvolution: CYCBD, ACYCBD and OACYCBD."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, isqrt, nan

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rul.core.errors import InputError
from rul.vibration.deconvolution.convolution import DEFAULT_FILTER_LENGTH, ConvolutionMatrix
from rul.vibration.deconvolution.cyclic_frequency import CyclicFrequencySearch
from rul.vibration.envelope import Energy
from rul.vibration.signals import Signal, validate_positive

CONVERGENCE_TOLERANCE = 1e-3  # relative change of kappa, as in the program of CYCBD's authors
MAX_ITERATIONS = 50  # as in the same program
_MAX_HARMONIC_COUNT = 100  # in the weights, as in ACYCBD's released program
_MAX_STABLE_ITERATIONS = 3  # without a change of frequency, after which the search stops

SparseWeights = tuple[NDArray[np.intp], Signal]  # the indices of the nonzero weights, and their values, which sum to 1
_Criterion = Callable[[Energy, float], tuple[Energy, float]]  # (output, kappa) -> (energy, convergence metric)


@dataclass(frozen=True)
class Deconvolution:
    """The result of a blind deconvolution."""

    signal: Signal  # the valid part of the input convolved with `filter`
    filter: Signal  # with unit norm
    cyclic_frequency: float  # Hz; NaN if there is none
    kappa: float  # the criterion that the method maximizes
    iterations: int


def cycbd(
    signal: ArrayLike,
    sample_rate: float,
    cyclic_frequency: float,
    harmonics: int | None = None,
    filter_length: int = DEFAULT_FILTER_LENGTH,
    *,
    tolerance: float = CONVERGENCE_TOLERANCE,
    max_iterations: int = MAX_ITERATIONS,
) -> Deconvolution:
    """Find the filter that maximizes the output's cyclostationarity at a known frequency.

    Args:
        signal: One channel without gaps.
        sample_rate: In Hz.
        cyclic_frequency: In Hz, below half of `sample_rate`.
        harmonics: The number of harmonics in the criterion; by default all below the Nyquist frequency, up to 100.
        filter_length: The number of taps.
        tolerance: The relative change of the criterion at which the iteration stops.
        max_iterations: The iteration limit.

    Raises:
        InputError: The signal is unusable or too short, or an argument is out of range.
    """
    validate_positive(sample_rate=sample_rate, cyclic_frequency=cyclic_frequency)
    if cyclic_frequency >= sample_rate / 2:
        raise InputError(f"cyclic_frequency must be below half the sample rate of {sample_rate:g}.")
    if harmonics is not None:
        validate_positive(harmonics=harmonics)
    matrix = ConvolutionMatrix(signal, filter_length)
    projector = _HarmonicProjector(matrix.row_count, sample_rate, cyclic_frequency, harmonics)
    return _deconvolve(matrix, projector, _compute_energy, tolerance, max_iterations)


def acycbd(
    signal: ArrayLike,
    sample_rate: float,
    filter_length: int = DEFAULT_FILTER_LENGTH,
    *,
    search: tuple[float, float] | None = None,
    tolerance: float = CONVERGENCE_TOLERANCE,
    max_iterations: int = MAX_ITERATIONS,
) -> Deconvolution:
    """Adaptive CYCBD, which estimates the cyclic frequency in each iteration until the estimate is stable.

    `search` is the lowest and the highest candidate in Hz, by default up to 500 Hz. The other arguments and the
    errors are those of `cycbd`. The result's `cyclic_frequency` is NaN if the signal has no significant one.
    """
    matrix = ConvolutionMatrix(signal, filter_length)
    projector = _AdaptiveProjector(matrix, sample_rate, search)
    return _deconvolve(matrix, projector, _compute_energy, tolerance, max_iterations)


def oacycbd(
    signal: ArrayLike,
    sample_rate: float,
    filter_length: int = DEFAULT_FILTER_LENGTH,
    *,
    search: tuple[float, float] | None = None,
    tolerance: float = CONVERGENCE_TOLERANCE,
    max_iterations: int = MAX_ITERATIONS,
) -> Deconvolution:
    """ACYCBD on samples weighted by p = 1 - exp(-s^2 / 2 var s), until the cross-entropy of p converges.

    The arguments, the result and the errors are those of `acycbd`.

    >>> time = np.arange(20_000) / 20_000
    >>> impacts = np.exp(-900 * (time % 0.08)) * np.sin(2 * np.pi * 3000 * time)
    >>> noise = np.random.default_rng(0).normal(0, 0.2, time.size)
    >>> round(oacycbd(impacts + noise, 20_000).cyclic_frequency, 1)
    12.5
    """
    matrix = ConvolutionMatrix(signal, filter_length)
    projector = _AdaptiveProjector(matrix, sample_rate, search)
    return _deconvolve(matrix, projector, _WeightedEnergyCriterion(), tolerance, max_iterations)


def _compute_energy(output: Energy, kappa: float) -> tuple[Energy, float]:
    return np.square(output), kappa


class _WeightedEnergyCriterion:
    """Equations 18 and 19 of the OACYCBD paper."""

    def __init__(self) -> None:
        self._previous_weights: Energy | None = None

    def __call__(self, output: Energy, kappa: float) -> tuple[Energy, float]:
        exponent = np.square(output) * (len(output) / (2 * (output @ output)))  # -log(1 - p), whose mean is 1/2
        weights = 1 - np.exp(-exponent)
        cross_entropy = nan
        if self._previous_weights is not None:
            logits = np.log(weights + np.float32(1e-7)) + exponent
            cross_entropy = 0.5 - float(self._previous_weights @ logits) / len(weights)
        self._previous_weights = weights
        return exponent * weights * weights, cross_entropy


class _HarmonicProjector:
    """Projects an energy on the harmonics of one frequency, which need not lie on an FFT bin.

    With the samples reshaped to a square matrix, each phasor is the product of a row phasor and a column phasor.
    Analysis and synthesis are then small matrix products.
    """

    real_dtype: type[np.floating] = np.float64
    complex_dtype: type[np.complexfloating] = np.complex128
    is_significant = True  # whether the signal is periodic at `frequency`

    def __init__(self, length: int, sample_rate: float, frequency: float, harmonic_count: int | None = None) -> None:
        self._length = length
        self._sample_rate = sample_rate
        self._harmonic_count = harmonic_count
        self._buffer = np.zeros((ceil(length / isqrt(length)), isqrt(length)), self.real_dtype)
        self._ones = np.ones(length, self.real_dtype)  # a dot product is faster than `sum`
        self._set_frequency(frequency)

    def compute_weights(self, energy: Energy) -> SparseWeights:
        """Return the periodic component of `energy` where it is two standard deviations above its mean."""
        self._buffer.ravel()[: self._length] = energy
        row_coefficients = (self._buffer @ self._column_phasors).view(self.complex_dtype)
        coefficients = (row_coefficients * self._row_phasors).sum(axis=0) * (2 / (energy @ self._ones))
        row_starts = (self._row_phasors.conj() * coefficients).view(self.real_dtype)
        periodic = (row_starts @ self._column_phasors.T).ravel()[: self._length]
        mean = periodic @ self._ones / self._length
        std = np.sqrt(max(periodic @ periodic - self._length * mean**2, 0) / (self._length - 1))
        indices = np.flatnonzero(periodic >= mean + 2 * std)
        if not indices.size:  # a single harmonic never reaches two standard deviations
            indices = np.flatnonzero(periodic >= min(mean, periodic.max()))
        weights = periodic[indices].astype(np.float64) + 1
        return indices, weights / weights.sum()

    def _set_frequency(self, frequency: float) -> None:
        self.frequency = frequency
        cycles_per_sample = frequency / self._sample_rate
        harmonic_count = self._harmonic_count or min(_MAX_HARMONIC_COUNT, ceil(0.5 / cycles_per_sample) - 1)
        row_count, column_count = self._buffer.shape
        offsets = np.concatenate([np.arange(row_count) * column_count, np.arange(column_count)])
        fundamental = np.exp(-2j * np.pi * cycles_per_sample * offsets)[:, None]
        phasors = np.broadcast_to(fundamental, (len(offsets), harmonic_count)).cumprod(1).astype(self.complex_dtype)
        self._row_phasors = phasors[:row_count]
        self._column_phasors = phasors[row_count:].view(self.real_dtype)


class _AdaptiveProjector(_HarmonicProjector):
    """Starts at the filter bank's best frequency, and moves to any that scores higher in the filter's output."""

    real_dtype = np.float32  # sufficient, as the frequency is only an estimate
    complex_dtype = np.complex64

    def __init__(self, matrix: ConvolutionMatrix, sample_rate: float, search: tuple[float, float] | None) -> None:
        validate_positive(sample_rate=sample_rate)
        self._search = CyclicFrequencySearch(matrix.row_count, sample_rate, search)
        self._stable_count = 0
        self._comb, self.is_significant = self._search.search_filter_bank(matrix.signal)
        super().__init__(matrix.row_count, sample_rate, self._comb.frequency)

    def compute_weights(self, energy: Energy) -> SparseWeights:
        if self._stable_count < _MAX_STABLE_ITERATIONS:
            comb = self._search.find_strongest_comb(energy, 2 * self._comb.harmonic_count)
            if comb.score > self._comb.score:
                self._comb = comb
            self._stable_count += 1
            if self._comb.frequency != self.frequency:
                self._set_frequency(self._comb.frequency)
                self._stable_count = 0
        return super().compute_weights(energy)


def _deconvolve(
    matrix: ConvolutionMatrix,
    projector: _HarmonicProjector,
    criterion: _Criterion,
    tolerance: float,
    max_iterations: int,
) -> Deconvolution:
    validate_positive(max_iterations=max_iterations)
    use_float32 = projector.real_dtype is np.float32
    apply_filter = matrix.apply_filter_float32 if use_float32 else matrix.apply_filter
    energy, previous_metric = criterion(apply_filter(matrix.compute_prediction_error_filter()), nan)
    iteration_count = 0
    has_converged = False
    while not has_converged and iteration_count < max_iterations:
        kappa, taps = matrix.solve_eigenproblem(*projector.compute_weights(energy), use_float32)
        energy, metric = criterion(apply_filter(taps), kappa)
        has_converged = abs(metric - previous_metric) < tolerance * abs(previous_metric)
        previous_metric = metric
        iteration_count += 1
    frequency = projector.frequency if projector.is_significant else nan
    return Deconvolution(matrix.apply_filter(taps), taps, frequency, kappa, iteration_count)
