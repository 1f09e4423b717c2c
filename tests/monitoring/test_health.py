import numpy as np
import pandas as pd
import pytest

from rul.core.errors import InputError
from rul.monitoring.health import assess
from rul.monitoring.measurement import batch
from rul.monitoring.measurement.inspection import inspect_recording
from rul.monitoring.verdict import judge
from rul.sources.rig import Rig


def test_health_table_is_causal(tmp_path, write_recordings, rig):
    directory = write_recordings(tmp_path, 45, lambda number: [("outer_race", [number / 30])] * (number > 15))
    complete = assess(directory, rig).table
    for last in (35, 20, 10):
        for path in sorted(directory.iterdir())[last:]:
            path.unlink()
        pd.testing.assert_frame_equal(assess(directory, rig).table, complete[complete["snapshot"] <= last])


def test_only_new_or_changed_files_are_measured(tmp_path, write_recordings, rig):
    directory = write_recordings(tmp_path, 6)
    first = assess(directory, rig)
    second = assess(directory, rig)
    assert (first.processed_count, second.processed_count) == (6, 0)
    pd.testing.assert_frame_equal(first.table, second.table)

    np.save(directory / "003.npy", 2 * np.load(directory / "003.npy"))
    np.save(directory / "007.npy", np.load(directory / "001.npy"))
    changed = assess(directory, rig)
    assert changed.processed_count == 2
    assert changed.table["rms"][2] == pytest.approx(2 * first.table["rms"][2])
    assert assess(directory, rig.model_copy(update={"rpm": 1700.0})).processed_count == 7
    assert len(list(directory.iterdir())) == 7


def test_interrupted_run_resumes_from_cache(tmp_path, write_recordings, rig, monkeypatch):
    directory = write_recordings(tmp_path, 8)
    measure_file = batch.measure_file

    def measure_until_interrupt(path, *arguments):
        if path.name == "006.npy":
            raise KeyboardInterrupt
        return measure_file(path, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(batch, "measure_file", measure_until_interrupt)
        assess(directory, rig)
    assert assess(directory, rig).processed_count == 3


def test_parallel_result_equals_serial_result(tmp_path, write_recordings, rig, monkeypatch):
    directory = write_recordings(tmp_path / "in", 12, channel_count=2)
    serial = assess(directory, rig, workers=1, cache=tmp_path / "a")
    monkeypatch.setattr(batch, "_MIN_PARALLEL_BYTES", 0)
    pd.testing.assert_frame_equal(assess(directory, rig, workers=2, cache=tmp_path / "b").table, serial.table)


def test_unusable_files_are_reported_and_raise_no_alarm(tmp_path, write_recordings, rig):
    directory = write_recordings(tmp_path, 60, channel_count=2)
    corruptions = {
        **dict.fromkeys(
            range(1, 13), (lambda samples: np.random.default_rng(0).normal(0, 0.01, samples.shape), "stopped")
        ),
        **dict.fromkeys(range(30, 40), (lambda samples: samples / 100, "stopped")),
        20: (lambda samples: samples[:, :1500], "truncated"),
        21: (lambda samples: 0 * samples, "constant"),
        22: (lambda samples: samples * [[1], [np.nan]], "missing"),
        23: (lambda samples: samples[:1], "1 channels"),
        **dict.fromkeys(range(45, 60), (lambda samples: samples + 50, None)),
    }
    for number, (corrupt, _) in corruptions.items():
        np.save(directory / f"{number:03}.npy", corrupt(np.load(directory / f"{number:03}.npy")))
    (directory / "024.npy").write_bytes(b"")
    (directory / "025.npy").unlink()
    (directory / "025.npy").symlink_to("gone")
    (directory / "notes.txt").write_text("Greased on 3 March")
    expected_reasons = {
        f"{number:03}.npy": expected_reason for number, (_, expected_reason) in corruptions.items() if expected_reason
    }
    expected_reasons |= {"024.npy": "empty", "025.npy": "could not be read", "notes.txt": "not a recording"}

    health = assess(directory, rig)
    assert sorted(health.exclusions["file"]) == sorted(expected_reasons)
    assert all(expected_reasons[file] in reason for file, _, reason in health.exclusions.to_numpy())
    assert health.table.query("snapshot == 22")[["channel", "file"]].to_numpy().tolist() == [[1, "022.npy"]]
    assert health.table["rms"].between(0.9, 1.1).all()
    assert [verdict.status for verdict in judge(health.table)] == ["healthy", "healthy"]


def test_sudden_severe_fault_is_no_startup(tmp_path, write_recordings, rig):
    health = assess(write_recordings(tmp_path, 30, lambda number: [("outer_race", [8])] * (number > 15)), rig)
    assert health.exclusions.empty
    assert judge(health.table)[0].onset == 16


def test_first_recordings_define_channel_layout(tmp_path, make_machine, rig):
    machine = make_machine()
    table = assess(
        machine.write_recordings(
            (5, machine.simulate_healthy), (7, machine.simulate_healthy, machine.simulate_healthy)
        ),
        rig,
    ).table
    assert (table["snapshot"].max(), judge(table)[0].since) == (5, 6)


def test_speed_table_raises_without_match_and_notes_partial_match(tmp_path, write_recordings, rig):
    directory = write_recordings(tmp_path / "in", 3)
    speeds = tmp_path / "speeds.csv"
    rig = rig.model_copy(update={"speeds": speeds})
    speeds.write_text("file,rpm\n1.npy,1800\n")
    with pytest.raises(InputError, match=r'no speed for 001\.npy or any other recording.*"1\.npy"'):
        assess(directory, rig)
    speeds.write_text("file,rpm\n001,1800\n003.npy,1800\n")
    assert "no speed for 1 of the 3 recordings, such as 002.npy" in assess(directory, rig).notes[0]
    with pytest.raises(InputError, match=r"no speed for 002\.npy"):
        inspect_recording(directory / "002.npy", rig)


def test_directory_without_usable_recording_reports_cause(tmp_path, write_recordings):
    with pytest.raises(InputError, match=r"001\.npy: The file does not state the sample rate"):
        assess(write_recordings(tmp_path, 3), Rig())
