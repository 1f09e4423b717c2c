"""Envelope spectra: the standard one for display, and the whitened band envelopes that detection uses."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray
from scipy import fft

from rul.vibration.signals import Signal, remove_dc_offset, validate_positive

Float32Array = NDArray[np.float32]
Energy = NDArray[np.floating]  # a squared signal, in either precision

_DEFAULT_FLOOR_BIN_COUNT = 128  # independent bins for each estimate of a noise floor
_MAX_TONE_RATIO = 4.0  # amplitude over the noise floor; a lower limit also clips the lines of periodic impacts


@dataclass(frozen=True)
class Spectrum:
    """A one-sided amplitude spectrum."""

    frequency: Signal  # Hz
    amplitude: Signal


def envelope_spectrum(signal: ArrayLike, sample_rate: float) -> Spectrum:
    """Return the amplitude spectrum of the Hilbert envelope of `signal`, in its unit. `sample_rate` is in Hz."""
    validate_positive(sample_rate=sample_rate)
    samples = remove_dc_offset(signal)
    length = len(samples)
    one_sided = fft.rfft(samples)
    one_sided[1 : (length + 1) // 2] *= 2
    envelope = np.abs(fft.ifft(one_sided, length))
    amplitude = 2 * np.abs(fft.rfft(envelope - envelope.mean())) / length
    return Spectrum(fft.rfftfreq(length, 1 / sample_rate), amplitude)


def estimate_noise_floor(power: Float32Array, block_size: int = _DEFAULT_FLOOR_BIN_COUNT) -> Float32Array:
    """Return a running median along the last axis of `power`, which is robust to spectral lines.

    It is computed in blocks of `block_size` bins, and interpolated between their centers.
    """
    bin_count = power.shape[-1]
    block_size = min(block_size, bin_count)
    block_count = bin_count // block_size
    blocks = power[..., : block_count * block_size].reshape(*power.shape[:-1], block_count, block_size)
    medians = np.sort(blocks)[..., block_size // 2] + np.finfo(np.float32).tiny
    knots = np.concatenate([medians[..., :1], medians, medians[..., -1:], medians[..., -1:]], -1)
    ramp = np.arange(block_size, dtype=np.float32) / block_size
    interpolated = knots[..., :-1, None] * (1 - ramp) + knots[..., 1:, None] * ramp
    return np.asarray(interpolated.reshape(*power.shape[:-1], -1)[..., block_size // 2 :][..., :bin_count])


def compute_whitened_spectrum(signal: Signal | Float32Array) -> NDArray[np.complex64]:
    """Return the complex spectrum of `signal` without the DC bin, with a flat noise floor and clipped tones.

    Weak resonances then weigh as much as strong ones, and the tones of gears and motors do not beat in the envelope.
    """
    length = fft.prev_fast_len(len(signal), real=True)
    spectrum = fft.rfft((signal[:length] / signal.std()).astype(np.float32))[1:]
    magnitude = np.abs(spectrum)
    floor = estimate_noise_floor(magnitude) / np.float32(np.sqrt(np.log(2)))
    return np.asarray(spectrum * (1 / np.maximum(floor, magnitude / _MAX_TONE_RATIO)))


def compute_band_energies(spectrum: NDArray[np.complex64], divisor: int) -> Float32Array:
    """Return the squared envelopes of half-overlapping bands, each 1 / `divisor` of `spectrum` wide.

    The result has shape (band, time). A row spans the whole recording, with twice as many samples as its band has bins.
    """
    width = len(spectrum) // divisor
    bands = sliding_window_view(spectrum, width)[:: width // 2]
    return np.abs(fft.ifft(bands, fft.next_fast_len(2 * width, real=True))) ** 2
