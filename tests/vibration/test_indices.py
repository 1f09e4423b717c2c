import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal as scipy_signal

from rul import vibration
from rul.vibration.deconvolution.convolution import compute_autocorrelation
from rul.vibration.indices import compute_filtered_level, compute_gaussian_peak_index


def test_indices_of_sine_match_closed_form():
    sine = 2 * np.sin(2 * np.pi * np.arange(4000) / 40)
    assert vibration.root_mean_square(sine) == pytest.approx(2**0.5)
    assert vibration.kurtosis(sine) == pytest.approx(1.5)
    assert vibration.crest_factor(sine) == pytest.approx(2**0.5)
    assert vibration.peak_health_index(sine) == pytest.approx(6**0.5)


@given(st.lists(st.integers(-3, 3), max_size=40))
def test_peak_index_matches_scipy_on_plateaus(values):
    signal = np.array([0, 5, 5, 0, *values], float)
    peaks, _ = scipy_signal.find_peaks(signal)
    assert vibration.peak_health_index(signal) == pytest.approx(np.sqrt(np.mean((signal - signal[peaks].mean()) ** 2)))


@pytest.mark.parametrize("noise_filter", [[1], [1, 1, 1, 1], [1, -1], [1, 0, -1, 0, 1]])
def test_gaussian_peak_index_matches_colored_noise(noise_filter):
    noise = np.convolve(np.random.default_rng(0).normal(size=100_000), noise_filter)
    assert vibration.peak_health_index(noise) == pytest.approx(compute_gaussian_peak_index(noise), rel=0.005)


def test_filtered_level_detects_in_band_rise_that_rms_misses():
    rng = np.random.default_rng(0)
    time = np.arange(20_000)
    signals = [10 * np.sin(0.05 * time) + rng.normal(0, 1 if index < 40 else 2, time.size) for index in range(50)]
    autocorrelations = np.array([compute_autocorrelation(signal, 3) for signal in signals])
    notch_filters = np.outer(rng.uniform(1, 9, 50), [1, -2 * np.cos(0.05), 1])  # their scale must not matter
    level = compute_filtered_level(autocorrelations, notch_filters)
    rms = np.sqrt(autocorrelations[:, 0])
    assert level[:40] == pytest.approx(rms[:40], rel=0.03)
    assert level[45] / level[35] == pytest.approx(2, rel=0.05)
    assert rms[45] / rms[35] < 1.05


def test_envelope_spectrum_gives_modulation_amplitude():
    time = np.arange(8000) / 4000
    spectrum = vibration.envelope_spectrum(
        7 + (1 + 0.3 * np.cos(2 * np.pi * 12.5 * time)) * np.sin(2 * np.pi * 900 * time), 4000
    )
    assert spectrum.frequency[spectrum.amplitude.argmax()] == 12.5
    assert spectrum.amplitude.max() == pytest.approx(0.3)


def test_fault_orders_match_published_ims_frequencies():
    ims = {fault: order * 2000 / 60 for fault, order in vibration.fault_orders(16, 0.331, 2.815, 15.17).items()}
    assert ims == pytest.approx({"outer_race": 236.40, "inner_race": 296.93, "ball": 279.83, "cage": 14.78}, abs=0.01)


def test_trend_metrics_match_closed_form():
    rising = np.arange(11.0)
    zigzag = np.array([0, 2, 1, 3, 2, 4, 3.0])
    assert vibration.monotonicity(rising) == vibration.monotonicity(-rising) == 1
    assert (vibration.monotonicity(zigzag), vibration.monotonicity(zigzag, smoothing=2)) == (0, 1)
    assert vibration.trendability([rising, 5 - np.arange(30.0)]) == pytest.approx(1)
    assert vibration.trendability([rising, rising, (rising - 5) ** 2]) == pytest.approx(0, abs=1e-9)
    assert vibration.prognosability([rising, np.array([3.0, 10])]) == 1
    assert vibration.prognosability([np.array([0.0, 1]), np.array([0.0, 3])]) == pytest.approx(np.exp(-(0.5**0.5)))
