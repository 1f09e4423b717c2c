from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg

from rul.core.errors import InputError
from rul.vibration import acycbd, best_filter_length, cycbd, envelope_spectrum, kurtosis, mckd, med, momeda, oacycbd
from rul.vibration.deconvolution.convolution import ConvolutionMatrix

FOR_ADAPTIVE_METHODS = pytest.mark.parametrize("method", [acycbd, oacycbd])


def build_dense_matrix(signal, filter_length):
    return linalg.convolution_matrix(signal - signal.mean(), filter_length, "valid")


@given(st.integers(2, 70), st.integers(0, 100))
def test_fast_products_match_dense_matrix(filter_length, extra_length):
    rng = np.random.default_rng(extra_length)
    signal = rng.normal(3, 1, 4 * filter_length + extra_length)
    taps = rng.normal(size=filter_length)
    convolution = ConvolutionMatrix(signal, filter_length)
    matrix = build_dense_matrix(signal, filter_length)
    np.testing.assert_allclose(convolution.apply_filter(taps), matrix @ taps, atol=1e-9)
    np.testing.assert_allclose(convolution.correlate(matrix @ taps), matrix.T @ matrix @ taps, atol=1e-7)
    np.testing.assert_allclose(convolution.covariance, matrix.T @ matrix / len(matrix), atol=1e-9)


def test_cycbd_iteration_matches_dense_solution_between_bins(simulate_impulse_train):
    signal = simulate_impulse_train(87.3, 0.3)[:5001]
    matrix = build_dense_matrix(signal, 16)
    energy = (matrix @ ConvolutionMatrix(signal, 16).compute_prediction_error_filter()) ** 2
    phasors = np.exp(2j * np.pi * np.outer(np.arange(len(matrix)), np.arange(1, 13)) * 87.3 / 20_000)
    weight = energy.mean() + 2 * (phasors @ (energy @ phasors.conj() / len(matrix))).real
    weight[weight < weight.mean() + 2 * weight.std(ddof=1)] = 0
    values, vectors = linalg.eigh(matrix.T * (weight / weight.mean()) @ matrix, matrix.T @ matrix)

    result = cycbd(signal, 20_000, 87.3, harmonics=12, filter_length=16, max_iterations=1)
    assert result.kappa == pytest.approx(values[-1], rel=1e-8)
    assert abs(np.corrcoef(result.filter, vectors[:, -1])[0, 1]) > 1 - 1e-9
    np.testing.assert_allclose(result.signal, matrix @ result.filter, atol=1e-9)


@pytest.mark.parametrize(
    ("file", "channel", "filter_length", "harmonics", "iterations", "kappa"),
    [("2004.02.16.04.22.39", 1, 40, 40, 7, 2.40040039), ("2004.02.18.16.22.39", 4, 30, 10, 11, 3.81794221)],
)
def test_cycbd_matches_reference_implementation(
    find_real_data, file, channel, filter_length, harmonics, iterations, kappa
):
    signal = np.loadtxt(find_real_data(f"ims/2nd_test/{file}"))[:, channel - 1]
    result = cycbd(signal, 20_480, 236.0, harmonics=harmonics, filter_length=filter_length)
    assert (result.iterations, result.kappa) == (iterations, pytest.approx(kappa, rel=1e-6))


@FOR_ADAPTIVE_METHODS
@pytest.mark.parametrize("frequency", [12.5, 31.37, 236.4, 410.0])
def test_cyclic_frequency_is_estimated_between_bins_in_noise(simulate_impulse_train, method, frequency):
    signal = simulate_impulse_train(frequency, 0.4)
    result = method(signal, 20_000)
    assert result.cyclic_frequency == pytest.approx(frequency, abs=0.15)
    assert kurtosis(result.signal) > kurtosis(signal)


@FOR_ADAPTIVE_METHODS
def test_sharp_impulses_give_fundamental_frequency(method):
    for seed in range(5):
        signal = np.random.default_rng(seed).normal(0, 0.27, 8000)
        signal[100::320] += 1
        assert method(signal, 4000).cyclic_frequency == pytest.approx(12.5, abs=0.05)


def test_noise_has_no_cyclic_frequency():
    rng = np.random.default_rng(0)
    frequencies = [oacycbd(rng.normal(size=6000), 12_000, max_iterations=2).cyclic_frequency for _ in range(200)]
    assert np.isfinite(frequencies).sum() <= 2


@FOR_ADAPTIVE_METHODS
@given(scale=st.sampled_from([1e-12, 1e-3, 1e4, 1e15]))
def test_result_is_invariant_to_scale_and_offset(simulate_impulse_train, method, scale):
    signal = simulate_impulse_train(50, 0.2)
    reference = method(signal, 20_000)
    scaled = method((signal + 40) * scale, 20_000)
    assert scaled.cyclic_frequency == pytest.approx(reference.cyclic_frequency)
    assert scaled.kappa == pytest.approx(reference.kappa, rel=1e-3)


def test_oacycbd_reaches_higher_kappa_than_acycbd(simulate_impulse_train):
    signal = simulate_impulse_train(12.5, 0.3)
    assert oacycbd(signal, 20_000).kappa > acycbd(signal, 20_000).kappa


def test_search_range_selects_one_of_two_frequencies(simulate_impulse_train):
    signal = simulate_impulse_train(37, 0.1) + 0.7 * simulate_impulse_train(163, 0.1, seed=1)
    assert oacycbd(signal, 20_000, search=(20, 60)).cyclic_frequency == pytest.approx(37, abs=0.2)
    assert oacycbd(signal, 20_000, search=(150, 180)).cyclic_frequency == pytest.approx(163, abs=0.2)


@FOR_ADAPTIVE_METHODS
@pytest.mark.parametrize(
    "signal", [np.sin(np.arange(3000.0)), np.arange(3000.0), np.eye(1, 3000, 900)[0], [1, -1] * 900]
)
def test_degenerate_signals_give_finite_filters(method, signal):
    assert np.isfinite(method(signal, 10_000).filter).all()


@pytest.mark.parametrize(
    ("signal", "message"),
    [(np.ones(999), "constant"), ([np.nan, 1] * 500, "missing"), ([1, 2], "2 samples"), (np.eye(200), "one channel")],
)
def test_unusable_signal_raises_input_error(signal, message):
    with pytest.raises(InputError, match=message):
        oacycbd(signal, 1000)


@pytest.mark.parametrize(
    "deconvolve",
    [med, *(partial(method, sample_rate=20_000, cyclic_frequency=100) for method in (mckd, momeda, cycbd))],
    ids=["med", "mckd", "momeda", "cycbd"],
)
def test_method_recovers_impulses_from_resonance_and_hum(simulate_impulse_train, deconvolve):
    signal = simulate_impulse_train(100, 0.02, decay=300) + np.sin(0.1 * np.arange(20_000))
    output = deconvolve(signal).signal
    assert kurtosis(signal) < 3 < 20 < kurtosis(output)
    assert np.ptp(np.sort(np.abs(output).argsort()[-50:] % 200)[5:-5]) <= 4  # all at one phase


def test_mckd_is_more_robust_to_isolated_impulse_than_med(simulate_impulse_train):
    signal = simulate_impulse_train(100, 0.1)
    signal[9000] += 8
    amplitudes = [
        envelope_spectrum(result.signal / result.signal.std(), 1).amplitude[100]
        for result in (med(signal), mckd(signal, 20_000, 100))
    ]
    assert amplitudes[1] > 1.5 * amplitudes[0]


def test_best_filter_length_is_shortest_that_covers_echo():
    rng = np.random.default_rng(0)
    source = rng.normal(0, 0.1, 20_000)
    source[::400] += 3
    reverberant = linalg.solve_banded((30, 0), np.array([[1.0], *[[0.0]] * 29, [-0.95]]).repeat(20_000, 1), source)
    assert best_filter_length(source, 20_000, 50) == 10
    assert best_filter_length(reverberant, 20_000, 50) == 40
