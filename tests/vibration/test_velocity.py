import numpy as np
import pytest

from rul.vibration.velocity import compute_band_velocity

SAMPLE_RATE = 8000
SHAFT_FREQUENCY = 24.2


def make_tones(rms_by_frequency, duration=2.0, phase=0.0):
    time = np.arange(round(duration * SAMPLE_RATE)) / SAMPLE_RATE
    tones = (
        rms * np.sqrt(2) * np.sin(2 * np.pi * frequency * time + frequency + phase)
        for frequency, rms in rms_by_frequency.items()
    )
    signal = sum(tones)
    return signal - signal.mean()


@pytest.mark.parametrize(("unit", "millimeters"), [("g", 9806.65), ("m/s2", 1000)])
@pytest.mark.parametrize("frequency", [15, 15.13, 24.2, 99.9, 203.3, 617.7, 950])
def test_velocity_of_tone_excludes_tones_outside_band(frequency, unit, millimeters):
    signal = make_tones({frequency: 0.3, 2.5: 0.3, 1500: 5})
    velocity = compute_band_velocity(signal, SAMPLE_RATE, unit, SHAFT_FREQUENCY)
    assert velocity == (pytest.approx(0.3 * millimeters / (2 * np.pi * frequency), rel=0.01), True)


def test_velocity_signal_is_not_integrated_and_slow_shaft_lowers_band():
    signal = make_tones({5: 0.3, 100: 0.4})
    assert compute_band_velocity(signal, SAMPLE_RATE, "mm/s", 25).rms == pytest.approx(0.4, rel=0.01)
    assert compute_band_velocity(signal, SAMPLE_RATE, "in/s", 5).rms == pytest.approx(0.5 * 25.4, rel=0.01)


@pytest.mark.parametrize("start", [0.0, 0.7, 1.8, 3.6])
def test_velocity_of_burst_is_independent_of_position(start):
    time = np.arange(4 * SAMPLE_RATE) / SAMPLE_RATE
    is_active = (time >= start) & (time < start + 0.4)
    acceleration = is_active * 0.02 * np.sqrt(2) * 2 * np.pi * 100 * np.cos(2 * np.pi * 100 * time)
    velocity = compute_band_velocity(acceleration, SAMPLE_RATE, "m/s2", SHAFT_FREQUENCY)
    assert velocity.rms == pytest.approx(20 * np.sqrt(0.1), rel=0.01)


@pytest.mark.parametrize("phase", [0, 1, 2])
@pytest.mark.parametrize(("rpm", "duration"), [(100, 8), (125, 4), (500, 1.6), (665, 1), (720, 1), (1480, 0.5)])
def test_velocity_includes_shaft_frequency_near_band_edge(rpm, duration, phase):
    signal = make_tones({rpm / 60: 0.005 * 2 * np.pi * rpm / 60}, duration, phase)
    assert compute_band_velocity(signal, SAMPLE_RATE, "m/s2", rpm / 60) == (pytest.approx(5, rel=0.02), True)


@pytest.mark.parametrize(("rpm", "duration"), [(665, 0.32), (125, 1.6), (500, 1), (1480, 0.1)])
def test_short_signal_does_not_cover_band(rpm, duration):
    assert not compute_band_velocity(make_tones({rpm / 60: 1}, duration), SAMPLE_RATE, "g", rpm / 60).covers_band


def test_low_sample_rate_gives_lower_bound():
    signal = make_tones({50: 3})[::8]
    assert compute_band_velocity(signal, 1000, "mm/s", SHAFT_FREQUENCY) == (pytest.approx(3, rel=0.01), False)


def test_sensor_settling_does_not_count_as_velocity():
    signal = make_tones({50: 0.001 * 2 * np.pi * 50}) + np.exp(-np.arange(2 * SAMPLE_RATE) / SAMPLE_RATE)
    velocity = compute_band_velocity(signal - signal.mean(), SAMPLE_RATE, "m/s2", SHAFT_FREQUENCY)
    assert velocity.rms == pytest.approx(1, rel=0.02)
