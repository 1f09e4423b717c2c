import json
import subprocess
import sys

import numpy as np
import pytest
from scipy.io import wavfile

from rul import vibration
from rul.monitoring.measurement.inspection import inspect_recording
from rul.sources.rig import Bearing, Rig
from rul.vibration.simulation import simulate_background_vibration, simulate_defect_vibration

GEOMETRY = "rig.rpm=1800", "rig.rollers=9", "rig.roller_diameter=7.94", "rig.pitch_diameter=39.04"


@pytest.fixture
def recording(tmp_path):
    """Three channels: noise, an inner-race defect in noise, and a dead sensor."""
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(3, 16_000)) * [[1], [1], [0]]
    samples[1] += simulate_defect_vibration(
        rng, "inner_race", Rig.from_name("demo").compute_fault_orders(), 30.4, 16_000, 16_000
    )
    wavfile.write(path := tmp_path / "<b>pump (1).wav", 16_000, samples.T.astype("f4"))
    return path


def test_worst_channel_is_reported(run_rul, recording, tmp_path, capsys):
    run_rul(
        "diagnose",
        f"input={recording}",
        *GEOMETRY,
        "rig.sample_rate=8000",
        "filter_length=auto",
        f"output={tmp_path}/out",
    )
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert (summary["fault"], summary["channel"], summary["sample_rate"]) == ("inner_race", 2, 16_000)
    assert [channel["fault"] for channel in summary["channels"]] == ["none", "inner_race"]
    stdout = capsys.readouterr().out
    page = (tmp_path / "out/report.html").read_text()
    assert "Channel 3 was left out" in stdout
    assert "own 16000 Hz was used" in stdout
    assert "&lt;b&gt;pump" in page
    assert "Simulated data" not in page and "http" not in page
    assert '<div class="verdict bad"><b>Defect: inner race.' in page
    assert summary["found_rpm"] == pytest.approx(60 * 30.4, rel=0.003)


def test_bearings_use_own_geometry_and_shaft_ratio_with_one_tachometer(tmp_path):
    rng = np.random.default_rng(0)
    time_fraction = np.linspace(0, 1, 32_000)
    fan = Bearing(rollers=13, roller_diameter=3.5, pitch_diameter=25.6, shaft_ratio=0.6)
    warped_time = time_fraction * (0.8 + 0.2 * time_fraction)
    defects = (
        ("inner_race", Rig.from_name("demo").compute_fault_orders(), 30),
        ("outer_race", fan.compute_fault_orders(), 18),
    )
    channels = [
        np.interp(warped_time, time_fraction, simulate_defect_vibration(rng, *entry, 32_000, 16_000))
        for entry in defects
    ]
    np.save(tmp_path / "a.npy", [*(channels + rng.normal(size=(2, 32_000))), warped_time * 60 % 1 < 0.1])
    rig_options = {"sample_rate": 16_000, "tachometer": 3, "geometry": {"fan end": fan}}
    inspection = inspect_recording(tmp_path / "a.npy", Rig.from_name("demo").model_copy(update=rig_options))
    assert [(entry.bearing_name, entry.diagnosis.faults) for entry in inspection.channels] == [
        ("drive end", ("inner_race",)),
        ("fan end", ("outer_race",)),
    ]


def test_directory_is_sorted_worst_first_and_zone_d_is_abnormal(run_rul, tmp_path):
    (directory := tmp_path / "in").mkdir()
    (directory / "rig.yaml").write_text("sample_rate: 12000\nunit: g\nsensitivity: 0.1\nmachine_class: medium_rigid")
    (directory / "broken.wav").write_text("no sound")
    rng = np.random.default_rng(0)
    revolutions = np.arange(12_000) / 400
    for name, amplitude_g in (("calm", 0.02), ("shaking", 0.1)):
        np.save(
            directory / f"{name}.npy",
            0.1 * (amplitude_g * np.sqrt(2) * np.sin(2 * np.pi * revolutions) + rng.normal(0, 0.01, 12_000)),
        )
    run_rul("diagnose", f"input={directory}", "rig.rpm=1800", f"output={tmp_path}/out")
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert [(entry["file"], entry["condition"], entry["zone"]) for entry in summary["recordings"]] == [
        ("shaking.npy", "abnormal", "D"),
        ("calm.npy", "normal", "A"),
    ]
    assert summary["velocity"] == pytest.approx(0.1 * 9806.65 / (2 * np.pi * 30), rel=0.01)
    assert (summary["lines"][0]["sign"], summary["left_out"][0]["file"]) == ("unbalance", "broken.wav")
    assert "card good" not in (tmp_path / "out/report.html").read_text()


def test_healthy_channel_has_no_fault_and_torch_is_not_imported(recording, tmp_path):
    program = "import sys, rul.cli.main as c, rul.cli.commands.monitor; c.main(); assert 'torch' not in sys.modules"
    arguments = "diagnose", f"input={recording}", *GEOMETRY, "rig.channels=1", f"output={tmp_path}/out"
    subprocess.run([sys.executable, "-c", program, *arguments], check=True, capture_output=True)
    assert json.loads((tmp_path / "out/summary.json").read_text())["fault"] == "none"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((*GEOMETRY, "rig.machine_class=small"), "never guessed"),
        ((*GEOMETRY, "rig.unit=g", "rig.sensitivity=[1,2]"), "2 values for 3 channels"),
        ((*GEOMETRY, "rig.tachometer=1"), "no tachometer"),
        ((*GEOMETRY, "rig.geometry={fan:{outer_race:3}}"), 'names "fan"'),
        (GEOMETRY[1:], "rig.rpm"),
        ((*GEOMETRY, "rig.channels=3"), "constant"),
        ((*GEOMETRY, "rig.channels=9"), "no channel 9"),
        ((*GEOMETRY, "filter_length=1"), "filter_length"),
    ],
)
def test_invalid_option_is_named_and_nothing_is_written(run_rul, recording, tmp_path, options, message):
    with pytest.raises(SystemExit, match=message):
        run_rul("diagnose", f"input={recording}", *options, f"output={tmp_path}/out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("number", "fault"),
    [(97, "none"), (105, "inner_race"), (169, "inner_race"), (130, "outer_race"), (234, "outer_race"), (222, "ball")],
)
def test_cwru_faults_are_identified(find_real_data, number, fault):
    assert (
        inspect_recording(find_real_data(f"cwru/{number}.mat"), Rig.from_name("cwru")).worst_channel.diagnosis.fault
        == fault
    )


@pytest.mark.parametrize("dead", ["hum", "last bit"])
def test_dead_sensor_is_not_normal(assert_rejected, tmp_path, dead):
    rng = np.random.default_rng(0)
    time = np.arange(24_000) / 12_000
    hum = np.sin(2 * np.pi * 50 * time) + rng.normal(0, 0.1, time.size)
    np.save(tmp_path / "a.npy", hum if dead == "hum" else rng.integers(2, size=time.size))
    assert_rejected("dead sensor", "diagnose", f"input={tmp_path}/a.npy", "rig=demo", f"output={tmp_path}/out")
    assert vibration.diagnose(np.load(tmp_path / "a.npy"), 12_000, 30).condition == "abnormal"


@pytest.mark.parametrize(
    ("dead", "conditions", "code"),
    [("channel", ["unknown", "normal"], "unusable_channel"), ("file", ["normal"], "unreadable_file")],
)
def test_critical_issue_makes_directory_unknown_in_every_output(run_rul, tmp_path, capsys, dead, conditions, code):
    (directory := tmp_path / "in").mkdir()
    rng = np.random.default_rng(0)
    samples = np.array([simulate_background_vibration(rng, 30, 12_000, 12_000) for _ in range(2)])
    np.save(directory / "a.npy", samples)
    np.save(directory / "b.npy", samples * [[dead == "channel"], [0]])
    run_rul("diagnose", f"input={directory}", "rig=demo", f"output={tmp_path}/out")
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["condition"] == "unknown"
    assert [row["condition"] for row in summary["recordings"]] == conditions
    assert [(issue["code"], issue["severity"], issue["unit"]) for issue in summary["issues"]] == [
        (code, "critical", "b.npy")
    ]
    assert summary["left_out"][0]["file"].startswith("b.npy")
    assert "Condition: unknown." in capsys.readouterr().out
    page = (tmp_path / "out/report.html").read_text()
    assert '<div class="verdict warn"><b>Unknown.' in page
    assert "card good" not in page
