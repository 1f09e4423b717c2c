import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rul.vibration.onset import Alarm, exceeds_baseline, find_active_alarm, find_recurring_alarm, find_threshold_onset

TIMES = 600.0 * np.arange(300)


def simulate_series(level=0.0, indicator=0.0, seed=0):
    """Return a healthy level and three indicators in dB, with `level` and `indicator` added."""
    rng = np.random.default_rng(seed)
    return rng.normal(0, 0.1, 300) + level, rng.normal(6, 0.7, (300, 3)) + np.outer(
        indicator + np.zeros(300), [0, 1, 0]
    )


def make_step(start, height_db, end=300):
    return height_db * (np.arange(300) >= start) * (np.arange(300) < end)


@given(st.integers(0, 10_000), st.integers(1, 300))
def test_noise_raises_no_alarm(seed, length):
    level, indicators = simulate_series(seed=seed)
    assert find_active_alarm(level[:length], indicators[:length], TIMES[:length]) is None


@pytest.mark.parametrize("onset", [10, 40, 290])
@pytest.mark.parametrize(("level", "indicator"), [(5, 0), (1, 6)])
def test_onset_is_exact_for_large_rise_or_small_rise_with_indicator(onset, level, indicator):
    alarm = find_active_alarm(*simulate_series(make_step(onset, level), make_step(onset, indicator)), TIMES)
    assert alarm == Alarm(onset, onset + 4)


def test_small_rise_without_indicator_raises_no_alarm():
    assert find_active_alarm(*simulate_series(make_step(100, 2)), TIMES) is None


def test_slow_rise_raises_alarm_with_early_onset():
    alarm = find_active_alarm(*simulate_series(0.05 * np.maximum(np.arange(300) - 100, 0)), TIMES)
    assert 100 <= alarm.onset <= 125 < 160 < alarm.raised


def test_transient_raises_no_alarm_and_temporary_rise_resets():
    assert find_active_alarm(*simulate_series(make_step(296, 20)), TIMES) is None
    level, indicators = simulate_series(make_step(100, 8, end=120) + make_step(250, 8))
    assert find_active_alarm(level[:130], indicators[:130], TIMES[:130]).onset == 100
    assert find_active_alarm(level[:200], indicators[:200], TIMES[:200]) is None
    assert find_active_alarm(level, indicators, TIMES).onset == 250


def test_restart_step_raises_no_alarm_and_masks_no_later_rise():
    paused_times = TIMES + make_step(100, 86_400)
    assert find_active_alarm(*simulate_series(make_step(100, 5)), paused_times) is None
    assert find_active_alarm(*simulate_series(make_step(100, 5) + make_step(200, 5)), paused_times).onset == 200
    assert find_active_alarm(*simulate_series(make_step(100, 15)), paused_times).onset == 100


@given(st.integers(0, 1000))
def test_alarm_is_causal(seed):
    level, indicators = simulate_series(0.08 * np.maximum(np.arange(300) - 60, 0), make_step(90, 3), seed)
    alarm = find_active_alarm(level, indicators, TIMES)
    truncated_alarms = [
        find_active_alarm(level[:end], indicators[:end], TIMES[:end]) for end in (alarm.raised, alarm.raised + 1)
    ]
    assert truncated_alarms == [None, alarm]


def test_accumulated_restart_steps_exceed_baseline():
    level, indicators = simulate_series(make_step(100, 4) + make_step(200, 4))
    assert find_active_alarm(level, indicators, TIMES + make_step(100, 86_400) + make_step(200, 86_400)) is None
    assert exceeds_baseline(level).tolist() == [False] * 200 + [True] * 100


def test_recurring_alarm_needs_no_baseline():
    assert find_recurring_alarm(np.ones(20, bool)) == Alarm(0, 4)
    assert find_recurring_alarm(np.arange(50) % 5 > 0) is None
    assert find_recurring_alarm(np.arange(50) < 10) is None


def test_threshold_onset_requires_five_consecutive_values():
    assert (
        find_threshold_onset(simulate_series(make_step(150, 2, end=154) + make_step(200, 2))[0], baseline_length=100)
        == 200
    )
    assert find_threshold_onset(simulate_series()[0], baseline_length=100) is None
