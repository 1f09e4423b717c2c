import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rul.core.errors import InputError
from rul.vibration.speed import compute_tachometer_speeds, resample_by_angle

SAMPLE_RATE = 10_000


@settings(max_examples=10)
@given(st.floats(15, 40), st.floats(15, 40), st.sampled_from([1, 4]), st.sampled_from([5, -5]))
def test_tachometer_tracks_ramp_and_resampling_gives_constant_frequency(start, end, pulses_per_turn, amplitude):
    speeds = np.linspace(start, end, 2 * SAMPLE_RATE)
    revolutions = np.cumsum(speeds) / SAMPLE_RATE
    signal = amplitude * (revolutions * pulses_per_turn % 1 < 0.2) + np.random.default_rng(0).normal(
        0, 0.1, len(revolutions)
    )
    assert compute_tachometer_speeds(signal, SAMPLE_RATE, pulses_per_turn)[2000:-2000] == pytest.approx(
        speeds[2000:-2000], rel=0.005
    )
    resampled = resample_by_angle(np.sin(2 * np.pi * 20 * revolutions), speeds)
    assert (
        np.corrcoef(resampled, np.sin(2 * np.pi * 20 * np.linspace(revolutions[0], revolutions[-1], len(revolutions))))[
            0, 1
        ]
        > 0.99
    )


@pytest.mark.parametrize(
    ("pulses", "message"),
    [
        (np.zeros(SAMPLE_RATE), "stopped"),
        (np.random.default_rng(0).normal(size=SAMPLE_RATE), "no tachometer"),
        ((np.arange(SAMPLE_RATE) % 400 < 20) & (np.arange(SAMPLE_RATE) // 400 != 9), "missing"),
    ],
)
def test_unusable_pulses_raise_input_error(pulses, message):
    with pytest.raises(InputError, match=message):
        compute_tachometer_speeds(pulses, SAMPLE_RATE)


@pytest.mark.parametrize("speeds", [np.ones(99), np.full(100, np.nan), np.linspace(-1, 1, 100)])
def test_unusable_speeds_raise_input_error(speeds):
    with pytest.raises(InputError, match="speeds"):
        resample_by_angle(np.arange(100.0), speeds)
