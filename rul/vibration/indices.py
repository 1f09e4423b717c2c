"""Condition indices of one recording. All but the peak index require a signal without a DC offset."""

import numpy as np

from rul.vibration.deconvolution.convolution import compute_autocorrelation
from rul.vibration.signals import Signal

_REFERENCE_RECORDING_COUNT = 30  # a bearing's first recordings; the OACYCBD paper defines no scale
_POOLED_FILTER_COUNT = 20  # the latest filters, whose median smooths the level


def root_mean_square(signal: Signal) -> float:
    """Return the RMS of `signal`, in its unit."""
    return float(np.sqrt(np.mean(np.square(signal))))


def kurtosis(signal: Signal) -> float:
    """Return the fourth standardized moment of `signal`: 3 for Gaussian noise, more for impacts."""
    return float(np.mean(np.square(np.square(signal / root_mean_square(signal)))))


def crest_factor(signal: Signal) -> float:
    """Return the largest absolute value of `signal` over its RMS."""
    return float(np.abs(signal).max()) / root_mean_square(signal)


def peak_health_index(signal: Signal) -> float:
    """Return the RMS distance of `signal` from the mean of its local maxima (equation 20 of the OACYCBD paper)."""
    values = signal[np.diff(signal, prepend=np.nan) != 0]  # a flat top is one peak
    interior = values[1:-1]
    peaks = interior[(interior > values[:-2]) & (interior > values[2:])]
    return root_mean_square(signal - (peaks.mean() if peaks.size else signal.max()))


def compute_gaussian_peak_index(signal: Signal) -> float:
    """Return the expected peak index of Gaussian noise with the spectrum of `signal`."""
    power, lag_1, lag_2 = compute_autocorrelation(signal, 3)
    semivariance = power - lag_1  # half the variance of the difference between adjacent samples
    peak_fraction = 0.25 + np.arcsin(np.clip((semivariance - lag_1 + lag_2) / (2 * semivariance), -0.999, 1)) / (
        2 * np.pi
    )
    return float(np.sqrt(power + semivariance / (4 * np.pi * peak_fraction**2)))


def compute_filtered_level(autocorrelations: Signal, filters: Signal) -> Signal:
    """Return the RMS level of a channel's successive recordings, measured through their deconvolution filters.

    Deconvolution loses the signal's scale. To restore it, each recording is compared with the first ones through
    the same filter: the level is their RMS times the gain in the filter's output. The median over the latest filters
    smooths it, and it is never below the recording's own RMS. No level depends on a later recording.

    Args:
        autocorrelations: Of each recording, with shape (recording, lag).
        filters: Of each recording, with shape (recording, tap) and as many taps as lags.
    """
    recording_count, filter_length = filters.shape
    # The power that h passes is the dot product of its autocorrelation with the signal's.
    spectra = np.abs(np.fft.rfft(filters, 2 * filter_length)) ** 2
    responses = np.fft.irfft(spectra)[:, :filter_length] * np.r_[1, np.full(filter_length - 1, 2)]
    rms = np.sqrt(autocorrelations[:, 0])
    level = np.empty(recording_count)
    for index in range(recording_count):
        if index < _REFERENCE_RECORDING_COUNT:
            reference = _compute_reference_autocorrelation(autocorrelations[: index + 1])
        recent_responses = responses[max(0, index + 1 - _POOLED_FILTER_COUNT) : index + 1]
        power_ratio = np.median((recent_responses @ autocorrelations[index]) / (recent_responses @ reference))
        level[index] = np.sqrt(max(power_ratio, 0) * reference[0])
    return np.maximum(level, rms)


def _compute_reference_autocorrelation(autocorrelations: Signal) -> Signal:
    """Return the mean shape at the median power, so that one transient does not set the reference."""
    power = autocorrelations[:, :1]
    return np.asarray((autocorrelations / power).mean(axis=0) * np.median(power))
