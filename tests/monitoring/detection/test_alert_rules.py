from functools import partial

import numpy as np
import pytest
from scipy.io import wavfile

from rul.monitoring.health import assess
from rul.monitoring.verdict import judge
from rul.sources.rig import Rig

RIG_WITHOUT_GEOMETRY = Rig(sample_rate=12_000)


def get_states(directory, rig):
    return [(verdict.status, verdict.since) for verdict in judge(assess(directory, rig).table)]


@pytest.mark.parametrize("seed", range(3))
def test_status_is_unknown_until_baseline_is_complete(make_machine, rig, seed):
    machine = make_machine(seed)
    table = assess(machine.write_recordings((18, machine.simulate_healthy)), rig).table
    assert [judge(table.head(count))[0].status for count in (1, 12, 13, 18)] == ["unknown"] * 2 + ["healthy"] * 2


@pytest.mark.parametrize("simulator_name", ["simulate_impacts", "simulate_broadband"])
def test_fewer_than_five_high_snapshots_are_suspect(make_machine, simulator_name):
    machine = make_machine(1)
    table = assess(
        machine.write_recordings((14, machine.simulate_healthy), (5, getattr(machine, simulator_name))),
        RIG_WITHOUT_GEOMETRY,
    ).table
    verdicts = [judge(table.head(count))[0] for count in range(15, 20)]
    assert [(verdict.status, verdict.since) for verdict in verdicts] == [("suspect", 15)] * 4 + [("degrading", 15)]


def test_intermittent_damage_is_suspect(make_machine):
    machine = make_machine()
    assert get_states(
        machine.write_recordings(
            (8, machine.simulate_healthy), *[(1, machine.simulate_broadband), (1, machine.simulate_healthy)] * 12
        ),
        RIG_WITHOUT_GEOMETRY,
    ) == [("suspect", 9)]


def test_dead_sensor_is_unknown_in_each_failure_mode(make_machine, rig):
    machine = make_machine()
    directory = machine.write_recordings(
        (
            13,
            machine.simulate_healthy,
            machine.simulate_healthy,
            machine.simulate_healthy,
            machine.simulate_zeros,
            machine.simulate_noise_floor,
        ),
        (
            3,
            machine.simulate_healthy,
            machine.simulate_zeros,
            machine.simulate_noise,
            machine.simulate_zeros,
            machine.simulate_noise_floor,
        ),
    )
    rig_without_names = rig.model_copy(update={"bearings": None})
    assert get_states(directory, rig_without_names) == [
        ("healthy", None),
        *[("unknown", 14)] * 2,
        *[("unknown", 1)] * 2,
    ]
    shared = judge(assess(directory, rig.model_copy(update={"bearings": tuple("aabbb")})).table)
    assert [verdict.status for verdict in shared] == ["unknown", "unknown"]
    assert "Channel 2 has no usable recording from snapshot 14" in shared[0].reason


def test_sensor_dropout_is_reported_only_for_complete_health_table(make_machine, rig):
    machine = make_machine()
    table = assess(machine.write_recordings((14, machine.simulate_healthy), (4, machine.simulate_zeros)), rig).table
    assert [judge(rows)[0].status for rows in (table, table.head(13))] == ["unknown", "healthy"]


def test_alarm_stays_active_during_standstill(make_machine, rig):
    machine = make_machine(2)
    assert get_states(
        machine.write_recordings(
            (8, machine.simulate_healthy), (5, machine.simulate_broadband), (32, machine.simulate_noise_floor)
        ),
        rig,
    ) == [("degrading", 9)]


@pytest.mark.parametrize(
    ("rpm", "simulator_name", "statuses"),
    [
        (2400, "simulate_healthy", ["unknown", "healthy"]),
        (2400, "simulate_broadband", ["suspect"] * 2),
        (1200, "simulate_impacts", ["suspect"] * 2),
    ],
)
def test_new_speed_requires_undamaged_baseline(make_machine, rpm, simulator_name, statuses):
    machine = make_machine()
    machine.write_recordings((13, machine.simulate_healthy), name="_1800rpm")
    simulate = partial(getattr(machine, simulator_name), rpm=rpm)
    table = assess(
        machine.write_recordings((13, lambda: (rpm / 1800) ** 2 * simulate()), name=f"_{rpm}rpm"), RIG_WITHOUT_GEOMETRY
    ).table
    verdicts = [judge(table.head(count))[0] for count in (17, 26)]
    assert ([verdict.status for verdict in verdicts], verdicts[0].since) == (statuses, 14)


@pytest.mark.parametrize(("gain", "status"), [(1.7, "unknown"), (8, "suspect")])
def test_new_sample_rate_requires_baseline(make_machine, tmp_path, gain, status):
    machine = make_machine(1)
    for number in range(1, 20):
        sample_rate, level = (12_000, 1) if number < 14 else (24_000, gain)
        wavfile.write(tmp_path / f"{number}.wav", sample_rate, np.float32(level * machine.simulate_healthy()))
    assert get_states(tmp_path, Rig()) == [(status, 14)]


def test_initial_damage_is_suspect_without_geometry(make_machine):
    machine = make_machine()
    assert get_states(machine.write_recordings((14, machine.simulate_impacts)), RIG_WITHOUT_GEOMETRY) == [
        ("suspect", 1)
    ]


@pytest.mark.parametrize("has_geometry", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_initial_damage_with_low_kurtosis_is_not_healthy(make_machine, rig, seed, has_geometry):
    machine = make_machine(seed)
    table = assess(
        machine.write_recordings((14, partial(machine.simulate_impacts, amplitude=0.65))),
        rig if has_geometry else RIG_WITHOUT_GEOMETRY,
    ).table
    assert table["kurtosis"].median() < 5
    assert judge(table)[0].status == ("degrading" if has_geometry else "suspect")


def test_level_above_alarm_limit_is_suspect(make_machine):
    machine = make_machine()
    directory = machine.write_recordings((14, machine.simulate_healthy))
    assert [
        get_states(directory, Rig(sample_rate=12_000, rms_alarm=machine.scale * limit))[0][0] for limit in (0.9, 1.1)
    ] == [
        "suspect",
        "healthy",
    ]
