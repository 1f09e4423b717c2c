import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rul.core.errors import InputError
from rul.vibration import diagnose, fault_orders
from rul.vibration.geometry import FAULT_LOCATIONS
from rul.vibration.simulation import simulate_background_vibration, simulate_defect_vibration, simulate_impacts

ORDERS = fault_orders(16, 0.331, 2.815, 15.17)  # the outer race's is within 1.3% of 7, and the inner race's of 9
SHAFT_FREQUENCY = 100 / 3
SAMPLE_RATE = 20_000


@pytest.mark.parametrize("speed_ratio", [0.955, 1.0, 1.02])
@pytest.mark.parametrize("fault", FAULT_LOCATIONS)
def test_fault_is_located_despite_noise_and_speed_error(fault, speed_ratio):
    rng = np.random.default_rng(0)
    acquisition = (SHAFT_FREQUENCY * speed_ratio, 2 * SAMPLE_RATE, SAMPLE_RATE)
    signal = simulate_background_vibration(rng, *acquisition) + 0.4 * simulate_defect_vibration(
        rng, fault, ORDERS, *acquisition
    )
    diagnosis = diagnose(signal, SAMPLE_RATE, SHAFT_FREQUENCY, ORDERS)
    assert (diagnosis.condition, diagnosis.faults) == ("defect", (fault,))
    assert diagnosis.shaft_frequency == pytest.approx(SHAFT_FREQUENCY * speed_ratio, rel=0.004)
    assert diagnosis.leading.frequency == pytest.approx(ORDERS[fault] * SHAFT_FREQUENCY * speed_ratio, rel=0.004)
    assert diagnosis.leading.band[0] < 0.27 * SAMPLE_RATE < diagnosis.leading.band[1]


@pytest.mark.parametrize("sample_count", [2000, 20_000])
def test_healthy_machine_is_normal(sample_count):
    rng = np.random.default_rng(0)
    signals = [
        simulate_background_vibration(rng, SHAFT_FREQUENCY, sample_count, SAMPLE_RATE) for _ in range(100)
    ] + list(rng.normal(size=(50, sample_count)))
    assert [diagnose(signal, SAMPLE_RATE, SHAFT_FREQUENCY, ORDERS).condition for signal in signals].count(
        "normal"
    ) >= 149


def simulate_signal(*faults, orders=ORDERS, level=0.5):
    rng = np.random.default_rng(1)
    acquisition = (SHAFT_FREQUENCY, 2 * SAMPLE_RATE, SAMPLE_RATE)
    return simulate_background_vibration(rng, *acquisition) + sum(
        level * simulate_defect_vibration(rng, fault, orders, *acquisition) for fault in faults
    )


def test_two_faults_are_both_located():
    assert set(diagnose(simulate_signal("outer_race", "inner_race"), SAMPLE_RATE, SHAFT_FREQUENCY, ORDERS).faults) == {
        "outer_race",
        "inner_race",
    }


@pytest.mark.parametrize("fault", ["outer_race", "inner_race"])
def test_strong_fault_near_integer_order_is_located(fault):
    orders = fault_orders(8, 6.75, 28.5)  # 3.05 and 4.95
    assert diagnose(simulate_signal(fault, orders=orders, level=8), SAMPLE_RATE, SHAFT_FREQUENCY, orders).faults == (
        fault,
    )


def test_condition_and_order_are_reported_without_geometry():
    diagnosis = diagnose(simulate_signal("outer_race"), SAMPLE_RATE, SHAFT_FREQUENCY * 1.035)
    assert (diagnosis.condition, diagnosis.fault, diagnosis.evidence) == ("abnormal", "none", {})
    assert diagnosis.repeats[0].order == pytest.approx(ORDERS["outer_race"], rel=0.005)
    assert diagnose(simulate_signal(), SAMPLE_RATE, SHAFT_FREQUENCY).condition == "normal"


def test_order_tracking_locates_fault_during_run_up():
    time_fraction = np.linspace(0, 1, 2 * SAMPLE_RATE)
    signal = np.interp(
        time_fraction + 0.3 * (time_fraction**2 - time_fraction),
        time_fraction,
        simulate_signal("inner_race", level=0.8),
    )
    diagnosis = diagnose(signal, SAMPLE_RATE, SHAFT_FREQUENCY * (0.7 + 0.6 * time_fraction), ORDERS)
    assert diagnosis.faults == ("inner_race",)
    assert (
        diagnosis.leading.strength
        > 5 + diagnose(signal, SAMPLE_RATE, SHAFT_FREQUENCY, ORDERS).evidence["inner_race"].strength
    )


@given(st.floats(-9, 9), st.floats(0.1, 10))
def test_diagnosis_is_invariant_to_scale_and_offset(exponent, offset):
    signal = simulate_signal("ball", level=0.25)[:5000]
    reference, scaled = (
        diagnose(samples, SAMPLE_RATE, SHAFT_FREQUENCY, ORDERS)
        for samples in (signal, -(signal + offset) * 10**exponent)
    )
    assert (scaled.faults, scaled.probability) == (reference.faults, pytest.approx(reference.probability, abs=1e-3))


@pytest.mark.parametrize("noise_std", [0.03, 0.2])
@pytest.mark.parametrize("frequency", [SHAFT_FREQUENCY, 120, 12.5], ids=["rub", "mains", "other"])
def test_impacts_at_other_frequencies_give_no_fault(simulate_impulse_train, frequency, noise_std):
    assert diagnose(simulate_impulse_train(frequency, noise_std), SAMPLE_RATE, SHAFT_FREQUENCY, ORDERS).fault == "none"


@pytest.mark.parametrize("seed", range(8))
def test_frequent_transients_are_abnormal_but_two_are_normal(seed):
    rng = np.random.default_rng(seed)
    background = simulate_background_vibration(rng, SHAFT_FREQUENCY, SAMPLE_RATE, SAMPLE_RATE)

    def add_transients(count, amplitude):
        times = np.sort(rng.uniform(0, 0.98, count))
        return background + simulate_impacts(
            times, amplitude * rng.uniform(0.7, 1, count), SAMPLE_RATE, SAMPLE_RATE, 3000, 1500
        )

    assert diagnose(add_transients(25, 14), SAMPLE_RATE, SHAFT_FREQUENCY, ORDERS).condition != "normal"
    assert diagnose(add_transients(2, 8), SAMPLE_RATE, SHAFT_FREQUENCY, ORDERS).condition == "normal"


def test_beat_at_fault_frequency_gives_no_fault():
    time = np.arange(2 * SAMPLE_RATE) / SAMPLE_RATE
    tones = np.sin(2 * np.pi * 3000 * time) + np.sin(2 * np.pi * 3236.4 * time)
    assert (
        diagnose(tones + np.random.default_rng(0).normal(0, 0.3, time.size), SAMPLE_RATE, SHAFT_FREQUENCY, ORDERS).fault
        == "none"
    )


@pytest.mark.parametrize(("shaft_frequency", "message"), [(0.5, "revolutions of the shaft"), (2000, "too high")])
def test_speed_in_wrong_unit_raises_input_error(simulate_impulse_train, shaft_frequency, message):
    with pytest.raises(InputError, match=message):
        diagnose(simulate_impulse_train(100, 1), SAMPLE_RATE, shaft_frequency, ORDERS)
