"""Envelope spectra of a filter bank, normalized by their noise floors."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft

from rul.vibration.envelope import Float32Array, compute_band_energies, compute_whitened_spectrum, estimate_noise_floor
from rul.vibration.signals import Signal, get_hann_window

# For each level: the spectrum's width over the bandwidth, and the number of bandwidths that it covers from 0 Hz.
# The narrowest levels cover only the low end, which holds all of a machine's resonances at a high sample rate.
FILTER_BANK = ((1, 1), (2, 2), (4, 4), (8, 8), (16, 16), (32, 8), (64, 8))
_SEGMENT_REVOLUTIONS = 64  # slip smears the lines of longer segments
_BLOCK_COUNT = 32  # time blocks of a recording, which separate an isolated transient from repeated impacts
_COMPRESSION_KNEE = 12.0  # times the median energy; above it, compression keeps a transient from masking the lines
_TAPER_LENGTH = 128  # samples at each end, where the FFT's wrap-around would add a transient
_MAX_ENVELOPE_BANDWIDTH = 0.8  # highest envelope frequency, as a fraction of the band's width


class BandSpectra:
    """Squared envelope spectra, averaged over segments. Frequencies are orders, in cycles per revolution.

    Args:
        signal: One channel without a DC offset.
        samples_per_revolution: The sample rate over the shaft frequency.
        max_order: The highest order of the envelope spectra.
        min_bandwidth: The lower limit of a band's width, in orders.

    Attributes:
        bin_width: The spacing of the bins, in orders.
        band_edges: The lower and upper edge of each band.
        prominence: (band, bin), the power over the noise floor.
        modulation_depth: (band, bin), the amplitude over the envelope's mean. It is at most 1 for sinusoidal
            modulation, and up to 2 for impacts.
        tone_prominence: (bin,), the prominence in the spectrum of the signal itself.
        band_features: (band, feature), the impulsiveness measures, the log relative power and the log bank level.
        full_band_impulsiveness: The impulsiveness measures of the unfiltered signal.
    """

    def __init__(self, signal: Signal, samples_per_revolution: float, max_order: float, min_bandwidth: float) -> None:
        segment_count = max(1, round(len(signal) / samples_per_revolution / _SEGMENT_REVOLUTIONS))
        self.segment_count = fft.prev_fast_len(segment_count, real=True)
        segment_length = 64 * fft.prev_fast_len(len(signal) // (64 * self.segment_count), real=True)
        signal = (signal[: segment_length * self.segment_count] / signal.std()).astype(np.float32)
        self.revolution_count = len(signal) / samples_per_revolution
        self.bin_width = samples_per_revolution / segment_length / 2
        self._bin_count = max(int(max_order / self.bin_width), 96)
        signal_power = self._compute_power(signal[None], get_hann_window(segment_length).astype(np.float32))
        self.tone_prominence = self._normalize_by_floor(signal_power, floor_orders=1)[0][0]
        self.full_band_impulsiveness = compute_impulsiveness(np.square(signal[None]))[0]

        spectrum = compute_whitened_spectrum(_taper_ends(signal))
        relative_power = _compute_relative_power(signal)
        self.band_edges: list[tuple[float, float]] = []
        powers = []
        features = []
        for divisor, width_count in FILTER_BANK:
            bandwidth = samples_per_revolution / 2 / divisor
            if divisor == 1 or (bandwidth > min_bandwidth and len(spectrum) >= 64 * divisor):
                energies = compute_band_energies(spectrum[: width_count * (len(spectrum) // divisor)], width_count)
                bands = range(len(energies))
                span = len(relative_power) // divisor
                band_power = [relative_power[band * span // 2 :][:span].mean() for band in bands]
                log_divisors = np.full(len(bands), np.log(divisor))
                features.append(np.column_stack([compute_impulsiveness(energies), np.log10(band_power), log_divisors]))
                powers.append(self._compute_power(_compress_energies(energies)))
                self.band_edges += [(band * bandwidth / 2, (band + 2) * bandwidth / 2) for band in bands]
        self.band_features = np.vstack(features)
        self.prominence, self.modulation_depth = self._normalize_by_floor(np.vstack(powers), floor_orders=2)
        bin_orders = np.arange(self._bin_count) * self.bin_width
        is_out_of_band = bin_orders > _MAX_ENVELOPE_BANDWIDTH * np.diff(self.band_edges)
        self.prominence[is_out_of_band] = 1
        self.modulation_depth[is_out_of_band] = 0

    def get_bin_indices(self, orders: ArrayLike) -> NDArray[np.intp]:
        """Return the bin nearest to each of `orders`, clipped so that the next bin exists too."""
        return np.minimum(np.rint(np.abs(orders) / self.bin_width).astype(np.intp), self._bin_count - 2)

    def _compute_power(self, rows: Float32Array, window: Float32Array | float = 1.0) -> Float32Array:
        segments = rows.reshape(len(rows), self.segment_count, -1)
        length = segments.shape[2]
        windowed = (segments - segments.mean(axis=2, keepdims=True)) * window
        spectra = fft.rfft(windowed, 2 * length)[..., : self._bin_count]
        power = np.full((len(rows), self._bin_count), 1e-20, np.float32)
        power[:, : spectra.shape[2]] += np.mean(np.abs(spectra) ** 2, axis=1) * (2 / length) ** 2
        return power

    def _normalize_by_floor(self, power: Float32Array, floor_orders: float) -> tuple[Float32Array, Float32Array]:
        """Return the prominence and the modulation depth, against a running median `floor_orders` wide."""
        noise_median = (1 - 1 / (9 * self.segment_count)) ** 3  # of a gamma variable of mean 1 (Wilson and Hilferty)
        block_size = max(int(48 * floor_orders), int(floor_orders / self.bin_width))
        floor = estimate_noise_floor(power, block_size) / np.float32(noise_median)
        return power / floor, np.sqrt(np.maximum(power - floor, 0))


def compute_impulsiveness(energies: Float32Array) -> Signal:
    """Return the logarithms of six impulsiveness measures for each row of `energies`, with shape (row, 6).

    The first three are the kurtosis overall, without the two strongest time blocks, and within the median block.
    The others are ratios of block levels: upper to lower quartile, and highest and fourth highest to median.
    """
    blocks = energies[:, : energies.shape[1] // _BLOCK_COUNT * _BLOCK_COUNT].reshape(len(energies), _BLOCK_COUNT, -1)
    blocks = blocks / energies.mean(axis=1)[:, None, None]
    levels = blocks.mean(axis=2).astype(np.float64) + 1e-9
    squares = np.einsum("rsn,rsn->rs", blocks, blocks).astype(np.float64) / blocks.shape[2] + 1e-18
    sorted_levels = np.sort(levels)
    sorted_squares = np.sort(squares)
    median_index = _BLOCK_COUNT // 2
    measures = [
        sorted_squares.mean(axis=1) / sorted_levels.mean(axis=1) ** 2,
        sorted_squares[:, :-2].mean(axis=1) / sorted_levels[:, :-2].mean(axis=1) ** 2,
        np.sort(squares / levels**2)[:, median_index],
        sorted_levels[:, -8] / sorted_levels[:, 7],
        sorted_levels[:, -1] / sorted_levels[:, median_index],
        sorted_levels[:, -4] / sorted_levels[:, median_index],
    ]
    return np.log(np.column_stack(measures))


def _taper_ends(signal: Float32Array) -> Float32Array:
    length = min(_TAPER_LENGTH, len(signal) // 64)
    window = np.hanning(2 * length).astype(np.float32)
    tapered = signal.copy()
    tapered[:length] *= window[:length]
    tapered[-length:] *= window[length:]
    return tapered if tapered.any() else signal


def _compute_relative_power(signal: Float32Array) -> Float32Array:
    """Return the power in 64 bands over its mean."""
    frames = signal[: len(signal) // 128 * 128].reshape(-1, 128)
    power = (np.abs(fft.rfft(frames * np.hanning(128).astype(np.float32))) ** 2).mean(axis=0)[1:]
    return np.asarray(power / (power.mean() + 1e-20) + 1e-8)


def _compress_energies(energies: Float32Array) -> Float32Array:
    """Compress each row logarithmically above its knee, and scale it to a mean of 1."""
    subsample = np.sort(energies[:, :: energies.shape[1] // 256 | 1])
    knee = _COMPRESSION_KNEE * subsample[:, [subsample.shape[1] // 2]] + 1e-4 * energies.mean(axis=1, keepdims=True)
    compressed = np.log(1 + energies * (1 / knee))
    return np.asarray(compressed * (1 / compressed.mean(axis=1, keepdims=True)))
