"""The amplitude spectrum of a signal, and its shaft, mains and gear mesh lines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from rul.vibration.envelope import Spectrum
from rul.vibration.signals import MAINS_FREQUENCIES_HZ, Signal, get_hann_window

BAND_EDGES_HZ = np.geomspace(4, 65_536, 14 * 24 + 1)  # of the waterfall plot, 24 bands per octave
_SEGMENT_SECONDS = 4
_HANN_BANDWIDTH_BINS = 1.5  # the window's equivalent noise bandwidth
_MIN_PROMINENCE_DB = 15.0  # over the noise floor; the highest of a hundred bins of noise reaches about 10
_FREQUENCY_TOLERANCE = 0.002  # relative
_SHAFT_HARMONICS = np.arange(1, 13)
_MIN_LOOSENESS_HARMONIC_COUNT = 6  # above the second
_SIDEBAND_ORDERS = np.array([-3, -2, -1, 1, 2, 3])
_MIN_GEAR_FAULT_SIDEBAND_COUNT = 4


@dataclass(frozen=True)
class SpectralLine:
    """A significant peak of an amplitude spectrum."""

    name: str
    frequency: float  # Hz
    amplitude: float  # RMS, in the spectrum's unit
    height: float  # dB over the noise floor
    sign: str = ""  # the machine fault that it may indicate


def compute_amplitude_spectrum(signal: Signal, sample_rate: float) -> Spectrum:
    """Return Welch's spectrum of `signal` without the DC bin, scaled to a tone's RMS. `sample_rate` is in Hz."""
    length = fft.prev_fast_len(min(len(signal), max(round(_SEGMENT_SECONDS * sample_rate), 512)), real=True)
    starts = np.linspace(0, len(signal) - length, round(2 * len(signal) / length) - 1).astype(int)
    segments = sliding_window_view(signal, length)[starts]
    window = get_hann_window(length + 1)[:-1]
    power = (np.abs(fft.rfft((segments - segments.mean(axis=1, keepdims=True)) * window)) ** 2).mean(axis=0)
    return Spectrum(fft.rfftfreq(length, 1 / sample_rate)[1:], np.sqrt(2 * power[1:]) / window.sum())


def compute_band_rms(spectrum: Spectrum, edges: Signal) -> Signal:
    """Return the RMS of an amplitude `spectrum` between consecutive `edges`, which are in Hz."""
    cumulative_power = np.cumsum(np.r_[0, spectrum.amplitude**2]) / _HANN_BANDWIDTH_BINS
    bin_edges = np.r_[0, spectrum.frequency] + spectrum.frequency[0] / 2
    return np.sqrt(np.diff(np.interp(edges, bin_edges, cumulative_power)))


def find_spectral_lines(
    spectrum: Spectrum, shaft_frequency: float, speed_tolerance: float, teeth: Sequence[int] = ()
) -> list[SpectralLine]:
    """Return the significant lines of the shaft, the mains and the gears.

    Args:
        spectrum: As from `compute_amplitude_spectrum`.
        shaft_frequency: In Hz. The result is empty if `spectrum` does not resolve its harmonics.
        speed_tolerance: The maximum relative error of `shaft_frequency`.
        teeth: The tooth count of each gear on the shaft.
    """
    if shaft_frequency < 4 * spectrum.frequency[0]:
        return []
    finder = _PeakFinder(spectrum)
    speeds = shaft_frequency * (1 + np.linspace(-speed_tolerance, speed_tolerance, 241))
    prominences = finder.interpolate_prominence(np.outer(speeds, _SHAFT_HARMONICS))
    speed = float(speeds[prominences.clip(min=_MIN_PROMINENCE_DB / 2).sum(axis=1).argmax()])
    return [
        *_iter_shaft_lines(finder, speed),
        *_iter_mains_lines(finder, speed),
        *_iter_gear_lines(finder, speed, teeth),
    ]


class _PeakFinder:
    def __init__(self, spectrum: Spectrum) -> None:
        self.spectrum = spectrum
        self._bin_width = float(spectrum.frequency[0])
        amplitude = spectrum.amplitude + 1e-6 * spectrum.amplitude.max()  # masks rounding errors
        self._prominence_db = 20 * np.log10(amplitude / ndimage.median_filter(amplitude, 61, mode="mirror"))
        self._peak_bins = np.flatnonzero(amplitude == ndimage.maximum_filter1d(amplitude, 3))

    def interpolate_prominence(self, frequencies: Signal) -> Signal:
        return np.asarray(np.interp(frequencies, self.spectrum.frequency, self._prominence_db, right=0))

    def find_line(self, frequency: float, name: str = "", indication: str = "") -> SpectralLine | None:
        """Return the highest peak at `frequency`, if it is significant."""
        distances = np.abs(self.spectrum.frequency[self._peak_bins] - frequency)
        bins = self._peak_bins[distances <= _FREQUENCY_TOLERANCE * frequency + self._bin_width]
        if not bins.size:
            return None
        peak_bin = bins[self._prominence_db[bins].argmax()]
        prominence_db = float(self._prominence_db[peak_bin])
        if prominence_db < _MIN_PROMINENCE_DB:
            return None
        peak_frequency = float(self.spectrum.frequency[peak_bin])
        return SpectralLine(name, peak_frequency, self.compute_line_rms(peak_frequency), prominence_db, indication)

    def compute_line_rms(self, frequency: float) -> float:
        """Return the RMS of the five bins around `frequency`."""
        index = round(frequency / self._bin_width) - 1
        return float(
            np.sqrt(np.sum(self.spectrum.amplitude[max(index - 2, 0) : index + 3] ** 2) / _HANN_BANDWIDTH_BINS)
        )

    def is_unresolved(self, frequency: float, other_frequency: float) -> bool:
        return abs(frequency - other_frequency) < _FREQUENCY_TOLERANCE * frequency + 1.5 * self._bin_width


def _iter_shaft_lines(finder: _PeakFinder, shaft_frequency: float) -> Iterator[SpectralLine]:
    rms_1x = finder.compute_line_rms(shaft_frequency)
    rms_2x = finder.compute_line_rms(2 * shaft_frequency)
    total_rms = compute_band_rms(finder.spectrum, shaft_frequency * np.array([0.5, _SHAFT_HARMONICS[-1] + 0.5])).item()
    indications = {
        1: "unbalance" if rms_1x**2 > total_rms**2 / 2 else "",
        2: "misalignment" if rms_2x > rms_1x / 2 else "",
    }
    hum_frequencies = (*MAINS_FREQUENCIES_HZ, *2 * MAINS_FREQUENCIES_HZ)
    for harmonic, indication in indications.items():
        may_be_hum = any(finder.is_unresolved(harmonic * shaft_frequency, hum) for hum in hum_frequencies)
        name = f"{harmonic}x, or the mains" if may_be_hum else f"{harmonic}x"
        if line := finder.find_line(harmonic * shaft_frequency, name, indication):
            yield line
    lines = list(filter(None, map(finder.find_line, _SHAFT_HARMONICS[2:] * shaft_frequency)))
    if len(lines) >= _MIN_LOOSENESS_HARMONIC_COUNT:
        strongest = max(lines, key=lambda line: line.amplitude)
        yield replace(strongest, name=f"{len(lines)} harmonics from 3x to 12x", sign="looseness")


def _iter_mains_lines(finder: _PeakFinder, shaft_frequency: float) -> Iterator[SpectralLine]:
    descriptions = ((1, "mains", "hum in the cable"), (2, "twice the mains", "a motor's magnetic pull"))
    for mains_frequency in MAINS_FREQUENCIES_HZ:
        for harmonic, name, indication in descriptions:
            frequency = harmonic * mains_frequency
            order = round(frequency / shaft_frequency)
            is_shaft_harmonic = finder.is_unresolved(frequency, order * shaft_frequency)
            if is_shaft_harmonic and (order <= 2 or finder.find_line(shaft_frequency)):
                continue
            if line := finder.find_line(frequency, name, indication):
                yield line


def _iter_gear_lines(finder: _PeakFinder, shaft_frequency: float, teeth: Sequence[int]) -> Iterator[SpectralLine]:
    for tooth_count in teeth:
        mesh = finder.find_line(tooth_count * shaft_frequency)
        if mesh is None:
            continue
        sideband_frequencies = mesh.frequency + _SIDEBAND_ORDERS * shaft_frequency
        sideband_count = sum(finder.find_line(frequency) is not None for frequency in sideband_frequencies)
        name = f"mesh of {tooth_count} teeth"
        if sideband_count:
            name += f", with {sideband_count} sideband{'s' if sideband_count > 1 else ''}"
        indication = "a worn or eccentric gear" if sideband_count >= _MIN_GEAR_FAULT_SIDEBAND_COUNT else ""
        yield replace(mesh, name=name, sign=indication)
