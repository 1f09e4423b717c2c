"""Estimation of a cyclic frequency with the envelope harmonic product spectrum."""

from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from rul.core.errors import InputError
from rul.vibration.envelope import (
    Energy,
    Float32Array,
    compute_band_energies,
    compute_whitened_spectrum,
    estimate_noise_floor,
)
from rul.vibration.signals import Signal

FALSE_ALARM_PROBABILITY = 0.005  # that the filter bank search reports a frequency in pure noise
_HARMONIC_COUNTS = (1, 2, 4, 8, 16, 32)  # of a harmonic product
_BANDWIDTH_DIVISORS = (1, 4, 12)  # 31 half-overlapping bands; the narrow ones isolate lightly damped resonances
_EARLY_STOP_SCORE = 14.0  # twice the highest score in noise; above it, narrower bands are not searched
_MIN_PERIOD_COUNT = 5  # of the lowest candidate, in the recording
_DEFAULT_MAX_FREQUENCY_HZ = 500.0
_SPECTRUM_RANGE_FACTOR = 4  # the envelope spectrum extends to this multiple of the highest candidate
_MIN_CARRIER_POWER_FRACTION = 0.75  # of a comb's power; a multiple that holds more is a carrier with sidebands
_MAX_SUBHARMONIC_DIVISOR = 8
_FLOOR_BIN_COUNT = 256  # for each estimate of the noise floor
# Moments of log(1 + z), where z is a noise bin's normalized power, a unit exponential variable.
_NOISE_MEAN = 0.596347
_NOISE_STD = 0.419882


@dataclass(frozen=True)
class HarmonicComb:
    """A series of harmonics in an envelope spectrum."""

    frequency: float  # of the fundamental, in Hz
    harmonic_count: int
    score: float  # the z-score of the log harmonic product against noise


class _SearchResult(NamedTuple):
    comb: HarmonicComb
    log_spectrum: Float32Array  # that contains `comb`
    candidate_count: int


class CyclicFrequencySearch:
    """Searches envelope spectra for the harmonic comb of a periodic impact train.

    Bins are divided by the noise floor, so that products of 1 to 32 harmonics share one scale. Half the true
    frequency then scores lower: it has the same lines, and twice the noise. Candidates are spaced so that their
    last harmonic moves by half a bin.

    Args:
        sample_count: The length of the signal.
        sample_rate: In Hz.
        frequency_range: The lowest and highest candidate in Hz, or None for up to 500 Hz.

    Raises:
        InputError: The signal cannot resolve any frequency in `frequency_range`.
    """

    def __init__(self, sample_count: int, sample_rate: float, frequency_range: tuple[float, float] | None) -> None:
        low, high = frequency_range or (0.0, _DEFAULT_MAX_FREQUENCY_HZ)
        self._sample_rate = sample_rate
        self._min_frequency = max(low, _MIN_PERIOD_COUNT * sample_rate / sample_count)
        self._max_frequency = min(high, sample_rate / 4)
        if self._max_frequency - self._min_frequency < sample_rate / sample_count:
            raise InputError(
                f"No cyclic frequency from {low:g} to {high:g} Hz can be found in {sample_count} samples "
                f"at {sample_rate:g} Hz: it needs {_MIN_PERIOD_COUNT} periods, of 4 samples or more."
            )
        self._spectrum_limit = min(_SPECTRUM_RANGE_FACTOR * self._max_frequency, 0.45 * sample_rate)

    def find_strongest_comb(self, energy: Energy, max_harmonic_count: int) -> HarmonicComb:
        """Return the best comb in the squared signal `energy`, from products of up to `max_harmonic_count` lines."""
        decimation = max(1, int(self._sample_rate / (2.5 * self._spectrum_limit)))  # for a shorter FFT
        blocks = energy[: len(energy) // decimation * decimation].reshape(-1, decimation)
        decimated = blocks @ np.ones(decimation, energy.dtype)
        decimated = (decimated / decimated.mean()).astype(np.float32)
        fft_length = fft.next_fast_len(2 * len(decimated), real=True)
        bin_width = self._sample_rate / decimation / fft_length
        log_spectra = self._compute_log_spectra(decimated[None], fft_length, bin_width)
        comb, log_spectrum, _ = self._search_spectra(log_spectra, bin_width, max_harmonic_count)
        return self._select_carrier(self._select_fundamental(comb, log_spectrum, bin_width), log_spectrum, bin_width)

    def search_filter_bank(self, signal: Signal) -> tuple[HarmonicComb, bool]:
        """Return the best comb in any band of `signal`, and whether it is statistically significant.

        The test needs the unfiltered signal, because a filter tuned to a frequency creates lines there even in noise.
        """
        spectrum = compute_whitened_spectrum(signal)
        bin_width = self._sample_rate / (4 * len(spectrum))
        results = []
        for divisor in _BANDWIDTH_DIVISORS:
            bin_count = len(spectrum) // divisor
            if divisor == 1 or (bin_count >= _FLOOR_BIN_COUNT and bin_count * bin_width > self._min_frequency):
                energies = compute_band_energies(spectrum, divisor)
                log_spectra = self._compute_log_spectra(energies, 2 * energies.shape[1], bin_width)
                results.append(self._search_spectra(log_spectra, bin_width, _HARMONIC_COUNTS[-1]))
                if results[-1].comb.score > _EARLY_STOP_SCORE:
                    break
        comb, log_spectrum, _ = max(results, key=lambda result: result.comb.score)
        comb = self._select_fundamental(comb, log_spectrum, bin_width)
        # Lines that share an estimate of the floor share its error, which matters in short recordings.
        floor_estimate_count = max(1, comb.harmonic_count * comb.frequency / bin_width / _FLOOR_BIN_COUNT)
        lines_per_estimate = comb.harmonic_count / floor_estimate_count
        corrected_score = comb.score / np.sqrt(1 + 4 * lines_per_estimate / _FLOOR_BIN_COUNT)
        p_value = _compute_p_value(corrected_score, comb.harmonic_count)
        is_significant = p_value * sum(result.candidate_count for result in results) < FALSE_ALARM_PROBABILITY
        return self._select_carrier(comb, log_spectrum, bin_width), is_significant

    def _compute_log_spectra(self, energies: Float32Array, fft_length: int, bin_width: float) -> Float32Array:
        """Return log(1 + power / floor) less its mean in noise, for each row of `energies`."""
        bin_count = min(int(self._spectrum_limit / bin_width), int(0.45 * fft_length))
        power = np.abs(fft.rfft(energies - energies.mean(axis=1, keepdims=True), fft_length)[:, :bin_count]) ** 2
        floor = estimate_noise_floor(power, _FLOOR_BIN_COUNT)
        return np.log(1 + power * np.float32(np.log(2)) / floor) - np.float32(_NOISE_MEAN)

    def _search_spectra(self, log_spectra: Float32Array, bin_width: float, max_harmonic_count: int) -> _SearchResult:
        by_bin = np.ascontiguousarray(log_spectra.T)
        sums = np.zeros_like(by_bin)  # indexed by the bin of the last harmonic
        best_comb = HarmonicComb(self._min_frequency, 1, -np.inf)
        best_band = 0
        candidate_count = 0
        for harmonic_count, added_harmonics in zip(_HARMONIC_COUNTS, _get_odd_harmonic_bins(len(sums)), strict=True):
            if harmonic_count > max_harmonic_count:
                break
            for bins in added_harmonics:
                sums += by_bin.take(bins, axis=0, mode="clip")
            first_bin = int(np.ceil(self._min_frequency * harmonic_count / bin_width))
            candidates = sums[first_bin : int(self._max_frequency * harmonic_count / bin_width) + 1]
            if candidates.size:
                offset, band = divmod(int(candidates.argmax()), len(log_spectra))
                score = float(candidates[offset, band]) / (_NOISE_STD * harmonic_count**0.5)
                candidate_count += candidates.size
                if score > best_comb.score:
                    best_comb = HarmonicComb((first_bin + offset) * bin_width / harmonic_count, harmonic_count, score)
                    best_band = band
        return _SearchResult(best_comb, log_spectra[best_band], candidate_count)

    def _select_fundamental(self, comb: HarmonicComb, log_spectrum: Float32Array, bin_width: float) -> HarmonicComb:
        """Return the subharmonic with the best score. Sharp impacts have hundreds of harmonics."""
        max_divisor = max(1, min(int(comb.frequency / self._min_frequency), _MAX_SUBHARMONIC_DIVISOR))
        ratios, counts = _get_subharmonic_combs(comb.harmonic_count, max_divisor)
        levels = log_spectrum[np.rint(ratios * (comb.frequency / bin_width)).astype(np.intp)]
        scores = np.add.reduceat(levels, counts.cumsum() - counts) / (_NOISE_STD * np.sqrt(counts))
        index = int(scores.argmax())
        return HarmonicComb(comb.frequency / (index + 1), int(counts[index]), float(scores[index]))

    def _select_carrier(self, comb: HarmonicComb, log_spectrum: Float32Array, bin_width: float) -> HarmonicComb:
        """Return the highest multiple whose harmonics hold most of the power. The other lines are its sidebands."""
        harmonics = np.arange(1, comb.harmonic_count + 1)
        bins = np.rint(harmonics * (comb.frequency / bin_width)).astype(int)
        excess_power = np.maximum(np.exp(log_spectrum[bins] + _NOISE_MEAN) - 2, 0)
        multiples = harmonics[: min(32, int(self._max_frequency / comb.frequency))]
        carrier_power = (harmonics % multiples[:, None] == 0) @ excess_power
        multiple = multiples[carrier_power > _MIN_CARRIER_POWER_FRACTION * excess_power.sum()].max(initial=1)
        return replace(comb, frequency=comb.frequency * int(multiple))


@lru_cache(maxsize=8)
def _get_odd_harmonic_bins(bin_count: int) -> list[NDArray[np.intp]]:
    """Return, for each of _HARMONIC_COUNTS, the bins of the harmonics that the previous count lacks."""
    last_bins = np.arange(bin_count)
    return [(np.outer(np.arange(1, count + 1, 2), last_bins) + count // 2) // count for count in _HARMONIC_COUNTS]


@cache
def _get_subharmonic_combs(harmonic_count: int, max_divisor: int) -> tuple[Signal, NDArray[np.intp]]:
    """Return the concatenated lines of the combs f / 1 to f / `max_divisor` as ratios to f, and their line counts."""
    divisors = np.arange(1, max_divisor + 1)
    ratios = np.concatenate([np.arange(1, harmonic_count * divisor + 1) / divisor for divisor in divisors])
    return ratios, harmonic_count * divisors


def _compute_p_value(score: float, harmonic_count: int) -> float:
    """Return the probability that one given comb reaches `score` in noise (Bahadur and Rao's approximation)."""
    mean = _NOISE_MEAN + score * _NOISE_STD / harmonic_count**0.5
    means, rates, scales = _tabulate_tilted_noise()
    rate = np.interp(mean, means, rates)
    scale = np.interp(mean, means, scales)
    return float(np.exp(-harmonic_count * rate) / (scale * np.sqrt(2 * np.pi * harmonic_count)))


@cache
def _tabulate_tilted_noise() -> tuple[Signal, Signal, Signal]:
    """Return the mean, the rate function and tilt times standard deviation of log(1 + z), under exponential tilts."""
    nodes, weights = np.polynomial.laguerre.laggauss(48)
    values = np.log1p(nodes)
    tilts = np.geomspace(0.05, 60, 200)
    tilted_weights = weights * np.exp(np.outer(tilts, values))
    totals = tilted_weights.sum(axis=1)
    means = tilted_weights @ values / totals
    return means, tilts * means - np.log(totals), tilts * np.sqrt(tilted_weights @ values**2 / totals - means**2)
