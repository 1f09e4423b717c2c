import pytest

from rul.monitoring.health import assess
from rul.monitoring.verdict import judge
from rul.sources.rig import Rig


def get_statuses(directory, rig):
    return [(verdict.status, verdict.onset, verdict.fault) for verdict in judge(assess(directory, rig).table)]


def test_adjacent_bearing_with_weaker_copy_of_fault_is_cross_talk(tmp_path, write_recordings, rig):
    directory = write_recordings(
        tmp_path, 40, lambda number: [("inner_race", [1, 2])] * (number >= 25), channel_count=2
    )
    assert get_statuses(directory, rig) == [("cross_talk", None, None), ("degrading", 25, "inner_race")]


@pytest.mark.parametrize(
    ("fault", "onset"), [("ball", 35), ("outer_race", 15)], ids=["other location", "earlier onset"]
)
def test_weaker_bearing_with_independent_fault_is_degrading(tmp_path, write_recordings, rig, fault, onset):
    def get_defects(number):
        return [("outer_race", [3, 0])] * (number >= 30) + [(fault, [0, 1])] * (number >= onset)

    assert get_statuses(write_recordings(tmp_path, 45, get_defects, channel_count=2), rig) == [
        ("degrading", 30, "outer_race"),
        ("degrading", onset, fault),
    ]


def test_weaker_bearing_with_independent_impacts_is_degrading(tmp_path, write_recordings, rig):
    def get_defects(number):
        return [("outer_race", [6, 0.2])] * (number >= 15) + [("outer_race", [0, 3])] * (number >= 30)

    assert [
        status for status, *_ in get_statuses(write_recordings(tmp_path, 40, get_defects, channel_count=2), rig)
    ] == ["degrading"] * 2


@pytest.mark.parametrize("count", [3, 20])
def test_fault_from_first_snapshot_is_degrading_without_onset(tmp_path, write_recordings, rig, count):
    directory = write_recordings(tmp_path, count, lambda number: [("outer_race", [1])])
    assert get_statuses(directory, rig) == [("degrading", None, "outer_race")]


def test_speed_change_raises_no_alarm_and_masks_no_fault(tmp_path, write_recordings, rig):
    def get_rpm(number):
        return 2400 if number > 20 else 1200 + 100 * (number % 2)

    assert get_statuses(write_recordings(tmp_path / "healthy", 40, rpm=get_rpm), rig) == [("healthy", None, None)]
    directory = write_recordings(
        tmp_path / "worn", 40, lambda number: [("inner_race", [1])] * (number >= 12), rpm=get_rpm
    )
    assert get_statuses(directory, rig) == [("degrading", 12, "inner_race")]


def test_onset_is_detected_without_geometry(tmp_path, write_recordings):
    directory = write_recordings(tmp_path, 40, lambda number: [("outer_race", [0.8])] * (number >= 25))
    assert get_statuses(directory, Rig(sample_rate=12_000)) == [("degrading", 25, None)]


@pytest.mark.slow
def test_ims_test_2_onset_and_fault_location(tmp_path, find_real_data):
    for path in sorted(find_real_data("ims/2nd_test").iterdir())[480:545]:
        (tmp_path / path.name).symlink_to(path)
    table = assess(tmp_path, Rig.from_name("ims"), workers=1).table
    assert [verdict.status for verdict in judge(table[table["snapshot"] <= 40])] == ["healthy"] * 4
    first, *others = judge(table)
    assert (first.status, first.fault) == ("degrading", "outer_race")
    assert 525 <= 480 + first.onset <= 535
    assert [verdict.status for verdict in others] == ["healthy"] * 3
