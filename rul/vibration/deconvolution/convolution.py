"""The convolution matrix of a signal, and the matrix products that deconvolution requires."""

from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import lapack, solve_toeplitz, toeplitz

from rul.core.errors import InputError
from rul.vibration.envelope import Float32Array
from rul.vibration.signals import Signal, remove_dc_offset

DEFAULT_FILTER_LENGTH = 40  # taps, as in ACYCBD's released program
_BLOCK_SIZE = 32  # outputs per row, when filtering is computed as one matrix product
_MAX_FLOAT32_GAIN = 30.0  # of the whitening matrix at unit RMS; more would amplify float32 rounding errors too much
_RIDGE = 1e-12  # keeps the covariance of a pure tone invertible


def compute_autocorrelation(signal: Signal, lag_count: int) -> Signal:
    """Return the biased autocorrelation of `signal` at the lags 0 to `lag_count` - 1."""
    return np.correlate(np.pad(signal, (0, lag_count - 1)), signal, "valid") / len(signal)


def normalize_filter(taps: Signal) -> Signal:
    """Return `taps` with unit norm and the largest tap positive, as a filter's scale and sign are arbitrary."""
    return np.asarray(taps / np.copysign(np.linalg.norm(taps), taps[np.abs(taps).argmax()]))


class ConvolutionMatrix:
    """The M x L matrix X whose row n is (x[n + L - 1], ..., x[n]), so that X h is the valid part of x * h.

    X is only a view of the signal, and is never materialized.

    Args:
        samples: The signal x. Its DC offset is removed.
        filter_length: L, at least 2 and at most a quarter of the signal's length.
    """

    def __init__(self, samples: ArrayLike, filter_length: int) -> None:
        if filter_length < 2:
            raise InputError(f"filter_length must be at least 2, not {filter_length}.")
        self.signal = remove_dc_offset(samples, min_length=4 * filter_length)
        self.filter_length = filter_length
        self._windows = sliding_window_view(self.signal, filter_length)  # X with reversed columns, for faster indexing
        self.row_count = len(self._windows)
        self.autocorrelation = compute_autocorrelation(self.signal, filter_length)
        self.autocorrelation[0] *= 1 + _RIDGE
        self._toeplitz_indices = np.add.outer(np.arange(_BLOCK_SIZE + filter_length - 1), np.arange(_BLOCK_SIZE)[::-1])

    @cached_property
    def covariance(self) -> Signal:
        """X' X / M: the autocorrelation's Toeplitz matrix, less the rows that extend beyond the signal's ends."""
        margin = self.filter_length - 1
        padded_ends = [np.pad(self.signal[:margin], (margin, 0)), np.pad(self.signal[-margin:], (0, margin))]
        edge_rows = np.vstack([sliding_window_view(end, self.filter_length)[:, ::-1] for end in padded_ends])
        full_product = toeplitz(self.autocorrelation) * len(self.signal)
        return np.asarray((full_product - edge_rows.T @ edge_rows) / self.row_count)

    def apply_filter(self, taps: Signal) -> Signal:
        """Return X h, where h is `taps`."""
        return np.asarray(self._filter_blocks(self._blocks, taps))

    def apply_filter_float32(self, taps: Signal) -> Float32Array:
        """Return X h in single precision, for the signal scaled to unit RMS. h is `taps`."""
        return np.asarray(self._filter_blocks(self._float32_blocks, taps))

    def correlate(self, output: Signal) -> Signal:
        """Return X' y, where y is `output`."""
        return np.correlate(self.signal, output, "valid")[::-1]

    def solve(self, vector: Signal) -> Signal:
        """Return the h for which (X' X / M) h is `vector`."""
        return self._whitener.T @ (self._whitener @ vector)

    def compute_prediction_error_filter(self) -> Signal:
        """Return the filter that whitens the signal."""
        lags = self.autocorrelation
        return np.concatenate([[1.0], -solve_toeplitz(lags[:-1], lags[1:], check_finite=False)])

    def solve_eigenproblem(
        self, row_indices: NDArray[np.intp], weights: Signal, use_float32: bool = False
    ) -> tuple[float, Signal]:
        """Return the largest generalized eigenvalue of X' W X against X' X / M, and its normalized filter.

        Args:
            row_indices: The nonzero entries of the diagonal matrix W.
            weights: Their values.
            use_float32: Whether to form X' W X in single precision, where that is accurate enough.
        """
        windows, whitener = self._float32_operands if use_float32 else self._float64_operands
        rows = windows[row_indices]
        rows *= np.sqrt(weights, dtype=rows.dtype)[:, None]
        whitened = whitener @ (rows.T @ rows).astype(np.float64) @ whitener.T
        values, vectors, *_ = lapack.dsyevr(whitened, range="I", il=self.filter_length, iu=self.filter_length)
        return float(values[0]), normalize_filter(self._whitener.T @ vectors[:, 0])

    def _filter_blocks(self, blocks: NDArray[np.floating], taps: Signal) -> NDArray[np.floating]:
        padded_taps = np.zeros(self.filter_length + 2 * (_BLOCK_SIZE - 1), blocks.dtype)
        padded_taps[_BLOCK_SIZE - 1 : 1 - _BLOCK_SIZE] = taps[::-1]
        return (blocks @ padded_taps.take(self._toeplitz_indices)).ravel()[: self.row_count]

    @cached_property
    def _blocks(self) -> Signal:
        padded = np.r_[self.signal, np.zeros(_BLOCK_SIZE)]
        return sliding_window_view(padded, _BLOCK_SIZE + self.filter_length - 1)[::_BLOCK_SIZE].copy()

    @cached_property
    def _float32_blocks(self) -> Float32Array:
        return (self._blocks * self.autocorrelation[0] ** -0.5).astype(np.float32)

    @cached_property
    def _whitener(self) -> Signal:
        return np.asarray(lapack.dtrtri(np.linalg.cholesky(self.covariance), lower=True)[0])

    @cached_property
    def _float64_operands(self) -> tuple[NDArray[np.floating], Signal]:
        """X and its whitening matrix, both with reversed columns."""
        return self._windows, self._whitener[:, ::-1].copy()

    @cached_property
    def _float32_operands(self) -> tuple[NDArray[np.floating], Signal]:
        """The same with X in single precision, unless the whitening gain is too high."""
        rms = np.sqrt(self.autocorrelation[0])
        whitener = rms * self._float64_operands[1]
        if np.abs(whitener).max() > _MAX_FLOAT32_GAIN:
            return self._float64_operands
        return sliding_window_view((self.signal / rms).astype(np.float32), self.filter_length), whitener
