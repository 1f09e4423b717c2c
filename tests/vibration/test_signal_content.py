import numpy as np
import pytest
from scipy.signal import butter, lfilter

from rul.vibration.signal_content import SignalContent, classify_signal_content

TIME = np.arange(6000) / 12_000


def make_tone(frequency):
    return np.sin(2 * np.pi * frequency * TIME)


def make_band_noise(noise, *edges):
    return 20 * lfilter(*butter(2, edges, "band"), np.roll(noise, int(10_000 * edges[0])))


@pytest.mark.parametrize(
    ("transform", "shaft_frequency", "expected"),
    [
        (lambda noise: noise, 25, SignalContent.NOISE),
        (np.cumsum, 25, SignalContent.NOISE),
        (lambda noise: lfilter(*butter(8, 0.8), noise), None, SignalContent.NOISE),
        (lambda noise: np.rint(0.4 * noise), 25, SignalContent.HUM),
        (lambda noise: noise + 100 * make_tone(50.05) + make_tone(3333), 25, SignalContent.HUM),
        (lambda noise: noise + 2 * make_tone(50), 49.6, SignalContent.NOISE),
        (lambda noise: noise + make_tone(37), 25, SignalContent.UNCLEAR),
        (lambda noise: noise + make_band_noise(noise, 0.3, 0.4), 25, SignalContent.UNCLEAR),
        (
            lambda noise: noise + make_band_noise(noise, 0.1, 0.2) + make_band_noise(noise, 0.6, 0.7),
            25,
            SignalContent.MACHINE,
        ),
        (lambda noise: noise + make_tone(25) + 3 * make_tone(50), 25, SignalContent.MACHINE),
        (lambda noise: noise + make_tone(777), None, SignalContent.MACHINE),
    ],
)
def test_content_is_independent_of_level(transform, shaft_frequency, expected):
    for seed, level in enumerate((1e-6, 1, 1e4)):
        signal = level * transform(np.random.default_rng(seed).normal(size=len(TIME)))
        assert classify_signal_content(signal - signal.mean(), 12_000, shaft_frequency, 0.025)[0] == expected


def test_noise_floor_ignores_spectral_lines():
    signal = np.random.default_rng(0).normal(0, 3, len(TIME)) + 50 * make_tone(400)
    assert classify_signal_content(signal, 12_000, None, 0.025)[1] == pytest.approx(3, rel=0.05)
