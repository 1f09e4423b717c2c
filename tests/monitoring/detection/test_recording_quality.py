from functools import partial

import pandas as pd
import pytest

from rul.monitoring.health import assess
from rul.monitoring.verdict import judge


def get_status_and_rejections(directory, rig):
    health = assess(directory, rig)
    return judge(health.table)[0], sorted(set(range(1, health.snapshot_count + 1)) - set(health.table["snapshot"]))


@pytest.mark.parametrize(("seed", "kind"), [(0, None), (1, None), (2, None), (3, "toneless")])
def test_rows_and_exclusions_are_causal(make_machine, rig, seed, kind):
    machine = make_machine(seed, kind)
    simulators = [
        machine.simulate_healthy,
        machine.simulate_broadband,
        machine.simulate_impacts,
        machine.simulate_noise_floor,
        machine.simulate_zeros,
    ]
    phases = [(int(machine.rng.integers(1, 7)), simulators[index]) for index in machine.rng.permutation(5)]
    directory = machine.write_recordings(
        (3 * (seed % 2), machine.simulate_noise_floor),
        (14 * (seed > 0), machine.simulate_healthy),
        (5, machine.simulate_impacts),
        (9, machine.simulate_healthy),
        *phases,
    )
    complete = assess(directory, rig)
    files = sorted(directory.iterdir())
    for last in range(len(files) - seed, 1, -4):
        for path in files[last:]:
            path.unlink(missing_ok=True)
        truncated = assess(directory, rig)
        rows = complete.table[complete.table["snapshot"] <= last]
        if rows.empty:  # the initial standstill, which only the start-up rejects
            assert judge(truncated.table)[0].status == "unknown"
            continue
        pd.testing.assert_frame_equal(truncated.table.drop(columns="issues"), rows.drop(columns="issues"))
        earlier = complete.exclusions[complete.exclusions["file"] <= files[last - 1].name]
        assert truncated.exclusions.to_csv() == earlier.to_csv()


@pytest.mark.parametrize(
    ("seed", "kind", "healthy_count", "simulator_name", "amplitude", "status"),
    [
        (0, None, 9, "simulate_broadband", 6, "degrading"),
        (1, None, 9, "simulate_broadband", 200, "degrading"),
        (2, None, 9, "simulate_impacts", 25, "degrading"),
        (3, None, 2, "simulate_broadband", 25, "suspect"),
        (4, "toneless", 6, "simulate_impacts", 200, "degrading"),
        (5, "toneless", 9, "simulate_broadband", 25, "suspect"),  # or a start-up
        (6, "toneless", 20, "simulate_broadband", 6, "degrading"),
    ],
)
def test_sudden_rise_keeps_baseline_and_is_not_healthy(
    make_machine, rig, seed, kind, healthy_count, simulator_name, amplitude, status
):
    machine = make_machine(seed, kind)
    verdict, rejected_snapshots = get_status_and_rejections(
        machine.write_recordings(
            (healthy_count, machine.simulate_healthy), (12, partial(getattr(machine, simulator_name), amplitude))
        ),
        rig,
    )
    assert (verdict.status, verdict.since, rejected_snapshots) == (status, healthy_count + 1, [])


@pytest.mark.parametrize(
    ("seed", "count", "simulator_name"),
    [(0, 2, "simulate_noise_floor"), (1, 6, "simulate_hum"), (2, 15, "simulate_noise_floor")],
)
def test_standstill_is_detected_at_any_position(make_machine, rig, seed, count, simulator_name):
    machine = make_machine(seed)
    standstill = count, getattr(machine, simulator_name)
    assert get_status_and_rejections(machine.write_recordings(standstill), rig)[0].status == "unknown"
    verdict, rejected_snapshots = get_status_and_rejections(
        machine.write_recordings((7, machine.simulate_healthy), standstill, (7, machine.simulate_healthy)), rig
    )
    assert (verdict.status, len(rejected_snapshots), rejected_snapshots[count - 1 : count + 1]) == (
        "healthy",
        2 * count,
        [count, count + 8],
    )
    verdict, _ = get_status_and_rejections(machine.write_recordings((3, standstill[1])), rig)
    assert (verdict.status, verdict.since) == ("unknown", 2 * count + 15)


def test_ims_standstill_before_startup_is_rejected(tmp_path, find_real_data, rig):
    files = sorted(find_real_data("ims/2nd_test").iterdir())
    for number, path in enumerate([*files[-2:], *files[:3]]):
        (tmp_path / f"{number}.txt").symlink_to(path)
    assert assess(tmp_path, rig.from_name("ims"), workers=1).exclusions["file"].tolist() == ["0.txt", "1.txt"]
