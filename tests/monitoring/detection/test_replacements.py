from datetime import date, datetime
from functools import partial

import pandas as pd
import pytest

from rul.core.errors import InputError
from rul.monitoring.health import assess
from rul.monitoring.series.replacement_dates import resolve_replacement_snapshots
from rul.monitoring.series.snapshots import list_snapshots
from rul.monitoring.verdict import judge


def get_states(table):
    return [(status.status, status.changed) for status in judge(table)]


@pytest.mark.parametrize(
    ("seed", "kind", "healthy_count", "simulator_name"),
    [(0, None, 0, "simulate_impacts"), (1, None, 8, "simulate_broadband"), (2, "toneless", 8, "simulate_impacts")],
)
def test_replacement_is_detected_and_new_bearing_gets_own_baseline(
    make_machine, rig, seed, kind, healthy_count, simulator_name
):
    machine = make_machine(seed, kind)
    directory = machine.write_recordings(
        (healthy_count, machine.simulate_healthy),
        (6, getattr(machine, simulator_name)),
        (20, machine.simulate_healthy),
        (5, partial(machine.simulate_broadband, 3)),
    )
    table = assess(directory, rig).table
    assert get_states(table.head(healthy_count + 13)) == [("degrading", None)]
    assert get_states(table.head(healthy_count + 26)) == [
        ("unknown" if kind == "toneless" else "healthy", healthy_count + 7)
    ]
    assert (*get_states(table), judge(table)[0].onset) == (("degrading", healthy_count + 7), healthy_count + 27)

    for path in sorted(directory.iterdir())[: healthy_count + 6]:
        path.unlink()
    new_bearing_index = assess(directory, rig).table["health_index"]
    assert table["health_index"].tail(18).tolist() == new_bearing_index.tail(18).tolist()


@pytest.mark.parametrize("simulator_name", ["simulate_broadband", "simulate_impacts", "simulate_noise_floor"])
def test_weaker_damage_or_standstill_is_no_replacement(make_machine, rig, simulator_name):
    machine = make_machine()
    simulate_lower_level = (
        machine.simulate_noise_floor
        if simulator_name == "simulate_noise_floor"
        else partial(getattr(machine, simulator_name), 2)
    )
    assert get_states(
        assess(
            machine.write_recordings(
                (8, machine.simulate_healthy), (5, machine.simulate_impacts), (9, simulate_lower_level)
            ),
            rig,
        ).table
    ) == [("degrading", None)]


def test_cross_talk_receiver_stays_healthy_after_source_is_replaced(make_machine, rig):
    machine = make_machine()
    directory = machine.write_recordings(
        (12, machine.simulate_healthy, machine.simulate_healthy),
        (6, machine.simulate_impacts, partial(machine.simulate_impacts, 3)),
        (13, machine.simulate_healthy, machine.simulate_healthy),
    )
    assert get_states(assess(directory, rig).table) == [("healthy", 19), ("healthy", None)]
    declared_table = assess(directory, rig, changes={"drive end": 19}).table
    assert get_states(declared_table[declared_table["snapshot"] <= 20]) == [("unknown", 19), ("healthy", None)]
    with pytest.raises(InputError, match="the bearings are: drive end, fan end"):
        assess(directory, rig, changes={"drive": 19})


def test_declared_replacement_starts_new_baseline(make_machine, rig):
    machine = make_machine(0, "toneless")
    directory = machine.write_recordings((5, machine.simulate_impacts), (20, machine.simulate_healthy))
    assert get_states(assess(directory, rig).table) == [("degrading", None)]
    assert get_states(assess(directory, rig, changes=["2026-01-06"]).table) == [("unknown", 6)]  # it shows only noise
    assert get_states(assess(machine.write_recordings((1, machine.simulate_zeros)), rig, changes=[6, 26]).table) == [
        ("unknown", 26)
    ]


@pytest.fixture
def snapshots(tmp_path):
    for day in pd.date_range("2026-03-01 08:00", periods=5, freq="2D"):
        (tmp_path / f"pump {day:%Y-%m-%d %H-%M}.wav").touch()
    return list_snapshots(tmp_path, None)[0]


def test_replacement_accepts_date_number_or_file_name(snapshots):
    times = [3, "3", "2026-03-04", "2026-03-03T09:00", "5 Mar 2026", 20260305, "pump 2026-03-05 08-00.wav"]
    assert resolve_replacement_snapshots([*times, date(2026, 3, 5), datetime(2026, 3, 5, 8)], snapshots) == {
        None: [3] * 9
    }


@pytest.mark.parametrize("time", ["2026-03-10", "2025-03-05", "2026-02-30", "03/04/2026", "soon", 0, 6, True, 2.5])
def test_replacement_without_matching_snapshot_raises_input_error(snapshots, time):
    with pytest.raises(InputError, match="changes has"):
        resolve_replacement_snapshots([time], snapshots)
