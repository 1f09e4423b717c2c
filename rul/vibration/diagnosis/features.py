"""Inputs of the fault classifier: candidate cyclic frequencies of a recording, and spectral features of each.

Frequencies are in orders of the stated shaft speed, and speeds are ratios to it.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rul.vibration.diagnosis.band_spectra import BandSpectra
from rul.vibration.envelope import Float32Array, Spectrum
from rul.vibration.geometry import FAULT_LOCATIONS
from rul.vibration.signals import MAINS_FREQUENCIES_HZ, Signal

CANDIDATE_CLASSES = (*FAULT_LOCATIONS, "generic", "shaft")  # a generic candidate needs no bearing geometry
GENERIC_CLASS_INDEX = CANDIDATE_CLASSES.index("generic")
SHAFT_CLASS_INDEX = CANDIDATE_CLASSES.index("shaft")
CANDIDATES_PER_CLASS = 3
HARMONIC_COUNT = 3  # in the harmonic product that selects the candidates
MAX_SLIP_FRACTION = 0.025  # of a fault frequency, from its kinematic value
TRIMMED_KURTOSIS_INDEX = 1  # of the recording feature that is the kurtosis without the two strongest time blocks
_BALL_CLASS_INDEX = CANDIDATE_CLASSES.index("ball")
_BROAD_PEAK_RATIOS = np.linspace(0.975, 1.025, 21)  # a skidding ball's lines are low but broad
_GENERIC_ORDER_RANGE = (1.3, 15.0)
_DEFAULT_CAGE_ORDER = 0.4  # without a bearing geometry
_DEFAULT_MAX_FAULT_ORDER = 8.0  # without a bearing geometry
_DEFAULT_SHAFT_FREQUENCY_HZ = 23.0  # neither mains frequency is a harmonic of it
_MAX_NOISE_PROMINENCE = 8.0  # noise seldom exceeds it

# The orders at which the envelope spectrum is sampled, as multiples of (candidate, shaft, cage).
_SAMPLING_LATTICE = np.array(
    [(harmonic, 0, 0) for harmonic in (1, 2, 3, 4, 5, 6, 7, 8, 1 / 3, 1 / 2, 2 / 3, 3 / 2, 5 / 2)]
    + [(harmonic, sideband, 0) for harmonic in (1, 2, 3) for sideband in (-3, -2, -1, 1, 2, 3)]
    + [(harmonic, 0, sideband) for harmonic in (1, 2) for sideband in (-2, -1, 1, 2)]
    + [(0, harmonic, 0) for harmonic in (0.5, 1, 2, 3, 4)]
    + [(0, 0, harmonic) for harmonic in (1, 2, 3)]
)


class CandidateFrequencies(NamedTuple):
    """CANDIDATES_PER_CLASS values for each of CANDIDATE_CLASSES, flattened."""

    frequency: Signal  # 0 for a fault location whose order is unknown
    speed: Signal  # the shaft speed that fits the candidate best
    band: NDArray[np.intp]  # the index of the band in which it is strongest


class FaultFeatureExtractor:
    """Selects the candidate frequencies of one signal, and computes the classifier's features.

    Args:
        signal: One channel without a DC offset.
        sample_rate: In Hz.
        shaft_frequency: In Hz. If it is None, a default sets the order scale, and a feature records that.
        orders: The fault order of each fault location whose geometry is known.
        speed_tolerance: The maximum relative error of `shaft_frequency`.
    """

    def __init__(
        self,
        signal: Signal,
        sample_rate: float,
        shaft_frequency: float | None,
        orders: Mapping[str, float],
        speed_tolerance: float,
    ) -> None:
        self._has_speed = shaft_frequency is not None
        default_frequency = min(max(_DEFAULT_SHAFT_FREQUENCY_HZ, 3 * sample_rate / len(signal)), sample_rate / 64)
        self.shaft_frequency = shaft_frequency or default_frequency
        self.cage_order = orders.get("cage", _DEFAULT_CAGE_ORDER)
        self._speed_tolerance = speed_tolerance
        class_orders = [*(orders.get(location, 0.0) for location in FAULT_LOCATIONS), 0, 1]
        self._nominal_orders = np.array(class_orders).repeat(CANDIDATES_PER_CLASS)
        max_fault_order = max(3.0, *orders.values()) if orders else _DEFAULT_MAX_FAULT_ORDER
        max_order = max(HARMONIC_COUNT * _GENERIC_ORDER_RANGE[1], 4.5 * max_fault_order)
        self.spectra = BandSpectra(signal, sample_rate / self.shaft_frequency, max_order, 2.5 * max_fault_order)
        self._log_prominence = np.log(1 + self.spectra.prominence)
        self._comb_scores = _score_combs(self._log_prominence)  # (band, bin of the last harmonic)
        self._best_comb_scores = self._comb_scores.max(axis=0)
        step_count = int(np.ceil(speed_tolerance / min(self.spectra.bin_width / 8, 0.002)))
        self._speed_grid = 1 + np.linspace(-speed_tolerance, speed_tolerance, 2 * step_count + 1)
        self._speed_scores = self._score_speeds()
        self.candidates = self._select_candidates()

    def find_strongest_combs(
        self, min_order: float, max_order: float, count: int = 1
    ) -> tuple[Signal, NDArray[np.intp]]:
        """Return the orders and band indices of the `count` strongest combs from `min_order` to `max_order`."""
        first, last = self.spectra.get_bin_indices([HARMONIC_COUNT * min_order, HARMONIC_COUNT * max_order])
        bins = first + _find_peaks(self._best_comb_scores[first : last + 1], count, HARMONIC_COUNT)
        orders = np.clip(bins * self.spectra.bin_width / HARMONIC_COUNT, min_order, max_order)
        return orders, self._comb_scores[:, bins].argmax(axis=0)

    def refine_speed(self, speed: float) -> float | None:
        """Return the least-squares fit to the interpolated peaks of the harmonics of `speed`, or None without peaks."""
        spectra = self.spectra
        harmonics = np.arange(1, 9)
        for _ in range(2):  # the first iteration may only reach the correct bins
            bins = spectra.get_bin_indices(speed * harmonics)[:, None] + np.arange(-1, 2)
            amplitudes = np.sqrt([spectra.tone_prominence[bins], spectra.prominence[:, bins].max(axis=0)])
            left, center, right = amplitudes.transpose(2, 0, 1)
            offsets = np.clip((right - left) / np.maximum(2 * (2 * center - left - right), 1e-6), -1, 1)  # parabolic
            weights = np.maximum(center**2 - _MAX_NOISE_PROMINENCE, 1e-9) * harmonics**2
            speed = float(np.average((bins[:, 1] + offsets) * spectra.bin_width / harmonics, weights=weights))
        return speed if center.max() ** 2 > 2 * _MAX_NOISE_PROMINENCE else None

    def get_envelope_spectrum(self, band: int) -> tuple[tuple[float, float], Spectrum]:
        """Return the edges of `band` in Hz, and its envelope spectrum in Hz and in multiples of the noise floor."""
        low, high = self.spectra.band_edges[band]
        amplitudes = np.sqrt(self.spectra.prominence[band], dtype=np.float64)
        frequencies = np.arange(len(amplitudes), dtype=np.float64) * self.spectra.bin_width * self.shaft_frequency
        return (low * self.shaft_frequency, high * self.shaft_frequency), Spectrum(frequencies, amplitudes)

    def compute_recording_features(self) -> Float32Array:
        """Return the features of the recording as a whole: its impulsiveness, its size and its speed information."""
        spectra = self.spectra
        by_band = spectra.band_features[:, :-2]
        impulsiveness = [spectra.full_band_impulsiveness, by_band[0], by_band.max(axis=0), np.median(by_band, axis=0)]
        sizes = [min(spectra.revolution_count, 400), min(spectra.segment_count, 6), min(spectra.band_edges[0][1], 2500)]
        speed_features = [self._has_speed, 20 * self._speed_tolerance, np.log(self._speed_scores.max())]
        features = [np.log1p(np.concatenate(impulsiveness).clip(0, 6)), np.log(sizes), speed_features]
        return np.concatenate(features, dtype=np.float32)

    def compute_candidate_features(self) -> Float32Array:
        """Return an array of shape (candidate, feature). The rows of a fault location without an order are 0."""
        spectra = self.spectra
        frequency, speed, band = self.candidates
        harmonics = np.outer(frequency, np.arange(1, HARMONIC_COUNT + 1))
        nearest_shaft_harmonics = np.rint(harmonics / speed[:, None]) * speed[:, None]
        lattice_orders = np.column_stack([frequency, speed, speed * self.cage_order]) @ _SAMPLING_LATTICE.T
        sampled_orders = np.hstack([lattice_orders, nearest_shaft_harmonics])
        narrow_bins = spectra.get_bin_indices(sampled_orders)[..., None] + np.arange(-1, 2)
        broad_bins = spectra.get_bin_indices(harmonics[..., None] * _BROAD_PEAK_RATIOS)
        harmonic_bins = spectra.get_bin_indices(harmonics)
        tone_bins = spectra.get_bin_indices(np.hstack([np.outer(speed, np.arange(1, 7)), harmonics]))
        band_rows = band[:, None, None]
        nominal_orders = np.where(self._nominal_orders > 0, self._nominal_orders, frequency + 1e-9)
        best_speed = self._speed_grid[self._speed_scores.argmax()]
        slips = [frequency / nominal_orders / reference - 1 for reference in (1, speed, best_speed)]
        features = [
            np.log(1 + spectra.prominence[band_rows, narrow_bins].max(axis=2)),
            np.log(0.02 + spectra.modulation_depth[band_rows, narrow_bins].max(axis=2)),
            self._log_prominence[band_rows, broad_bins].mean(axis=2),
            np.log(0.02 + spectra.modulation_depth[band_rows, broad_bins].mean(axis=2)),
            self._log_prominence[0, narrow_bins[:, :HARMONIC_COUNT]].max(axis=2),
            self._log_prominence[:, harmonic_bins].mean(axis=0),
            np.log(0.02 + spectra.modulation_depth[:, harmonic_bins].max(axis=0)),
            np.log(0.02 + spectra.modulation_depth[:, 2:].max(axis=1))[band],
            np.log(1 + spectra.tone_prominence[tone_bins]),
            np.log1p(spectra.band_features[band, :-2].clip(0, 6)),
            spectra.band_features[band, -2:],
            np.log1p(self._speed_scores.max() - np.interp(speed, self._speed_grid, self._speed_scores)),
            self._encode_distance(harmonics - nearest_shaft_harmonics),
            self._encode_distance(self._compute_mains_distance(frequency)),
            self._encode_distance(self._compute_mains_distance(2 * speed)),
            self._encode_distance(8 * (speed - best_speed)),
            *(np.arcsinh(200 * slip) for slip in slips),
            *(np.log1p(200 * np.abs(slip)) for slip in slips),
            np.log(nominal_orders),
            np.eye(len(CANDIDATE_CLASSES)).repeat(CANDIDATES_PER_CLASS, axis=0),
        ]
        return np.where(frequency[:, None] > 0, np.column_stack(features), 0).astype(np.float32)

    def _score_speeds(self) -> Signal:
        """Score each speed of the grid by its harmonics in the spectrum and in the envelope spectra."""
        harmonics = np.arange(1, 9)
        fractional_bins = np.outer(self._speed_grid, harmonics) / self.spectra.bin_width
        bins = np.arange(self._log_prominence.shape[1])
        tone_scores = np.interp(fractional_bins, bins, np.log(1 + self.spectra.tone_prominence))
        envelope_scores = np.interp(fractional_bins[:, :4], bins, self._log_prominence.max(axis=0))
        return np.asarray(tone_scores @ harmonics**-0.5 + envelope_scores @ harmonics[:4] ** -0.5)

    def _select_candidates(self) -> CandidateFrequencies:
        count = CANDIDATES_PER_CLASS
        frequency = np.zeros((len(CANDIDATE_CLASSES), count))
        band = np.zeros((len(CANDIDATE_CLASSES), count), int)
        margin = self._speed_tolerance + 0.8 * MAX_SLIP_FRACTION
        fault_orders = self._nominal_orders[: GENERIC_CLASS_INDEX * count : count]
        for index, order in enumerate(fault_orders):
            if order:
                order_range = (order * (1 - margin), order * (1 + margin))
                frequency[index], band[index] = self.find_strongest_combs(*order_range, count)
        if fault_orders[_BALL_CLASS_INDEX]:
            ball_orders = fault_orders[_BALL_CLASS_INDEX] * np.linspace(0.99 - margin, 1 + margin, 33)
            frequency[_BALL_CLASS_INDEX, -1], band[_BALL_CLASS_INDEX, -1] = self._find_broad_peak(ball_orders)
        generic_combs = self.find_strongest_combs(*_GENERIC_ORDER_RANGE, count)
        frequency[GENERIC_CLASS_INDEX], band[GENERIC_CLASS_INDEX] = generic_combs
        shaft_speeds = self._speed_grid[_find_peaks(self._speed_scores, count, min_distance=3)]
        frequency[SHAFT_CLASS_INDEX] = shaft_speeds
        shaft_bins = self.spectra.get_bin_indices(HARMONIC_COUNT * shaft_speeds)
        band[SHAFT_CLASS_INDEX] = self._comb_scores[:, shaft_bins].argmax(axis=0)
        speed = self._fit_speeds(frequency.ravel(), band.ravel())
        speed[-count:] = shaft_speeds
        return CandidateFrequencies(frequency.ravel(), speed, band.ravel())

    def _find_broad_peak(self, orders: Signal) -> tuple[float, int]:
        """Return the one of `orders`, and the band, whose first two harmonics have the highest broad peaks."""
        bins = self.spectra.get_bin_indices(np.multiply.outer(orders, np.outer([1, 2], _BROAD_PEAK_RATIOS)))
        band, index = divmod(int((self._log_prominence[:, bins].mean(axis=3) @ [2, 1]).argmax()), len(orders))
        return float(orders[index]), band

    def _fit_speeds(self, frequency: Signal, band: NDArray[np.intp]) -> Signal:
        """Return each candidate's best speed by shaft harmonics and sidebands, with a penalty on slip."""
        sideband_offsets = np.outer([-1, 1, -1, 1], self._speed_grid)
        sidebands = np.multiply.outer(frequency, [1, 1, 2, 2])[..., None] + sideband_offsets
        sideband_scores = self._log_prominence[band[:, None, None], self.spectra.get_bin_indices(sidebands)].sum(1) / 2
        has_order = self._nominal_orders[:, None] > 0
        slip = frequency[:, None] / np.where(has_order, np.outer(self._nominal_orders, self._speed_grid), 1) - 1
        resolution = self.spectra.bin_width / HARMONIC_COUNT / np.maximum(frequency[:, None], 0.1)
        slip_penalty = has_order * 4 * (slip / (MAX_SLIP_FRACTION + resolution)) ** 4
        return np.asarray(self._speed_grid[(self._speed_scores + sideband_scores - slip_penalty).argmax(axis=1)])

    def _compute_mains_distance(self, orders: Signal) -> Signal:
        """Return the distance from each of `orders` to the nearest of the first six harmonics of the mains."""
        mains_orders = MAINS_FREQUENCIES_HZ / self.shaft_frequency
        nearest_harmonics = np.rint(orders[:, None] / mains_orders).clip(1, 6) * mains_orders
        return np.asarray(np.abs(orders[:, None] - nearest_harmonics).min(axis=1))

    def _encode_distance(self, distance: Signal) -> Signal:
        return np.log1p(np.minimum(np.abs(distance) / self.spectra.bin_width, 20))


def _score_combs(log_prominence: Float32Array) -> Float32Array:
    """Sum the lines of each comb. The highest is discounted, as a single line may have any source."""
    last_bins = np.arange(log_prominence.shape[1])
    first, second = (log_prominence.take((last_bins * harmonic + 1) // HARMONIC_COUNT, axis=1) for harmonic in (1, 2))
    return np.asarray(first + second + log_prominence - 0.6 * np.maximum(np.maximum(first, second), log_prominence))


def _find_peaks(values: NDArray[np.floating], count: int, min_distance: int) -> NDArray[np.intp]:
    """Return the indices of the `count` highest local maxima, repeating the first if there are too few."""
    padded = np.concatenate([[-np.inf], values, [-np.inf]])
    peak_values = np.where((values >= padded[:-2]) & (values >= padded[2:]), values, -np.inf)
    indices: list[int] = []
    for _ in range(count):
        index = int(peak_values.argmax())
        indices.append(index if np.isfinite(peak_values[index]) else indices[0])
        peak_values[max(0, index - min_distance) : index + min_distance + 1] = -np.inf
    return np.array(indices)
