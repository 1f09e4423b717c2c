import numpy as np
import pytest

from rul.vibration.severity import get_severity_zone
from rul.vibration.spectrum import BAND_EDGES_HZ, compute_amplitude_spectrum, compute_band_rms, find_spectral_lines

SAMPLE_RATE = 8000
SHAFT_FREQUENCY = 24.2
TIME = np.arange(2 * SAMPLE_RATE) / SAMPLE_RATE


def make_tones(rms_by_frequency):
    return sum(
        rms * np.sqrt(2) * np.sin(2 * np.pi * frequency * TIME + frequency)
        for frequency, rms in rms_by_frequency.items()
    )


def test_severity_zone_boundaries():
    assert [get_severity_zone(rms, "medium_rigid") for rms in (1.3, 1.5, 2.8, 2.9, 4.6)] == list("ABBCD")


def test_band_rms_conserves_total_power():
    noise = np.random.default_rng(0).normal(0, 3, 20 * SAMPLE_RATE)
    assert np.linalg.norm(
        compute_band_rms(compute_amplitude_spectrum(noise, SAMPLE_RATE), BAND_EDGES_HZ)
    ) == pytest.approx(3, rel=0.01)


@pytest.mark.parametrize(
    ("orders", "expected"),
    [
        ({}, {}),
        ({1: 5, 2: 0.5}, {"1x": "unbalance", "2x": ""}),
        ({1: 1, 2: 2}, {"1x": "", "2x": "misalignment"}),
        (dict.fromkeys([1, *range(3, 11)], 1), {"1x": "", "8 harmonics from 3x to 12x": "looseness"}),
        ({100 / SHAFT_FREQUENCY: 1}, {"twice the mains": "a motor's magnetic pull"}),
        ({3: 1, 31: 1}, {"mesh of 31 teeth": ""}),
        (dict.fromkeys([3, *range(28, 35)], 1), {"mesh of 31 teeth, with 6 sidebands": "a worn or eccentric gear"}),
    ],
)
def test_spectral_lines_are_found_from_nominal_speed(orders, expected):
    signal = make_tones({SHAFT_FREQUENCY * order: rms for order, rms in orders.items()})
    spectrum = compute_amplitude_spectrum(signal + np.random.default_rng(0).normal(0, 0.3, len(TIME)), SAMPLE_RATE)
    assert {line.name: line.sign for line in find_spectral_lines(spectrum, 25, 0.06, teeth=[31])} == expected
