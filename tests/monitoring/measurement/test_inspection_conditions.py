"""`normal` needs input that was checked in full, and good input stays `normal`."""

import gzip

import numpy as np
import pandas as pd
import pytest

from rul import vibration
from rul.monitoring.measurement.directory_inspection import inspect_directory
from rul.monitoring.measurement.file_measurement import CHANNEL_DTYPE, measure_file
from rul.monitoring.measurement.inspection import inspect_recording
from rul.sources.recordings import segments
from rul.sources.rig import Rig
from rul.vibration.diagnosis.pipeline import CONDITIONS
from rul.vibration.simulation import simulate_background_vibration, simulate_defect_vibration

SAMPLE_RATE = 12_000
OPTIONS = {"sample_rate": SAMPLE_RATE, "rpm": 1800, "rollers": 9, "roller_diameter": 7.94, "pitch_diameter": 39.04}
RIG = Rig(**OPTIONS)


def simulate_healthy(rng, length=12_000):
    return simulate_background_vibration(rng, 30, length, SAMPLE_RATE)


def simulate_damaged(rng, length=12_000, onset=0):
    defect = simulate_defect_vibration(rng, "inner_race", RIG.compute_fault_orders(), 30, length, SAMPLE_RATE)
    return simulate_healthy(rng, length) + defect * (np.arange(length) >= onset)


def save_array(path, samples):
    np.save(path, samples)
    return path


def list_critical_codes(result):
    return [issue.code.name for issue in result.issues if issue.is_critical]


def hide_in_samples(rng, table, onset):
    """Corrupt the column DE of `table`, whose defect begins at the row `onset`."""
    length = len(table)
    is_late = table.index >= onset
    match rng.integers(8):
        case 0:
            table.loc[is_late, "DE"] = np.nan
        case 1:
            table.loc[is_late, "DE"] = 0.0
        case 2:
            table.loc[is_late, "DE"] = rng.normal(0, 0.003, is_late.sum())
        case 3:
            table.loc[rng.random(length) < 10 ** rng.uniform(-4, -0.3), "DE"] = np.nan
        case 4:
            table.loc[table["DE"].abs() > 2.5, "DE"] = np.nan
        case 5:
            table["DE"] = rng.choice([0, 0.003]) * rng.normal(size=length)
        case 6:
            start = rng.integers(1, length // 3)
            table = table.drop(table.index[start : start + rng.integers(1, length // 3)])
        case 7:
            table = table.iloc[:: rng.integers(3, 9)]
    return table


def hide_in_file(rng, directory, table):
    """Write `table` in a random format below `directory`, and perhaps corrupt the file."""
    content = table.to_csv(index=False, float_format="%.6f").encode()
    path = directory / str(rng.choice(["", "2024", "old/b"])) / "z.csv"
    match rng.integers(6):
        case 0:
            content = content[: content.index(b"\n", rng.integers(len(content) // 2)) + 4]
        case 1:
            content = gzip.compress(content, 1)[: rng.choice([5000, len(content)])]
            path = path.with_name("z.csv.gz")
        case 2:
            path = path.with_name(str(rng.choice(["z.csv.bak", ".z.csv", "z.wav"])))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


@pytest.mark.parametrize("seed", range(24))
def test_hidden_defect_is_never_normal(tmp_path, seed):
    rng = np.random.default_rng(seed)
    length = 12_000
    onset = rng.choice([0, rng.integers(0.3 * length, 0.85 * length)])
    columns = {"NDE": simulate_healthy(rng), "DE": simulate_damaged(rng, onset=onset)}
    table = pd.DataFrame({"Time (s)": np.arange(length) / SAMPLE_RATE} | columns)
    np.save(tmp_path / "a.npy", simulate_healthy(rng, 4000))
    hide_in_file(rng, tmp_path, hide_in_samples(rng, table, onset))
    result = inspect_directory(tmp_path, OPTIONS)
    assert result.condition != "normal"
    assert "normal" not in [row["condition"] for row in result.recordings if row["file"] != "a.npy"]


def test_healthy_directory_with_harmless_extras_is_normal(tmp_path):
    rng = np.random.default_rng(0)
    time = np.arange(12_000) / SAMPLE_RATE
    signal = simulate_healthy(rng)
    signal[100] = np.nan
    extras = {"Oil temp": 60 + rng.normal(size=12_000), "speed": 5.0 * (time * 30 % 1 < 0.05)}
    (tmp_path / "2024").mkdir()
    table = pd.DataFrame({"t_s": time + (time >= 0.5), "DE": signal} | extras)
    table.to_csv(tmp_path / "2024/a.csv.gz", index=False)
    (tmp_path / "README.md").write_text("Pump 3")
    result = inspect_directory(tmp_path, OPTIONS)
    assert (result.condition, [row["file"] for row in result.recordings]) == ("normal", ["2024/a.csv.gz"])
    assert [issue.unit for issue in result.exclusions] == ["README.md"]
    assert {issue.code.name for issue in result.issues} >= {"MISSING_SAMPLES", "NOT_VIBRATION", "PULSE_CHANNEL"}


def test_subdirectory_uses_own_rig_file(tmp_path):
    (tmp_path / "fan").mkdir()
    (tmp_path / "rig.yaml").write_text("sample_rate: 12000\nrpm: 900")
    (tmp_path / "fan/rig.yaml").write_text("rpm: 1800")
    np.save(tmp_path / "fan/a.npy", simulate_healthy(np.random.default_rng(0)))
    assert inspect_directory(tmp_path, {}).worst_file.rpm == 1800


@pytest.mark.parametrize("onset", [0, 60_000, 118_000])
def test_defect_is_found_beside_missing_sample_and_in_last_segment(tmp_path, monkeypatch, onset):
    monkeypatch.setattr(segments, "MAX_SEGMENT_LENGTH", 60_000)
    samples = simulate_damaged(np.random.default_rng(0), 120_000, onset)
    samples[100] = np.nan
    path = save_array(tmp_path / "a.npy", samples)
    inspection = inspect_recording(path, RIG)
    assert (inspection.condition, inspection.worst_channel.diagnosis.fault) == ("defect", "inner_race")
    (row,) = np.frombuffer(measure_file(path, RIG, None).rows, CHANNEL_DTYPE)
    assert (CONDITIONS[row["condition"]], row["samples"]) == ("defect", 120_000)
    assert row["rms"] == pytest.approx(np.nanstd(samples), rel=1e-3)


def test_sensor_noise_is_unknown_in_file_and_normal_as_signal(tmp_path):
    noise = np.random.default_rng(0).normal(size=12_000)
    inspection = inspect_recording(save_array(tmp_path / "a.npy", noise), RIG)
    assert (inspection.condition, list_critical_codes(inspection)) == ("unknown", ["NO_MACHINE_SIGNAL"])
    assert vibration.diagnose(noise, SAMPLE_RATE, 30).condition == "normal"


def test_low_sample_rate_is_unknown_unless_defect_is_found(tmp_path):
    rng = np.random.default_rng(0)
    healthy = simulate_background_vibration(rng, 30, 8000, 2000)
    rig = Rig(**OPTIONS | {"sample_rate": 2000})
    path = save_array(tmp_path / "a.npy", healthy)
    assert vibration.diagnose(healthy, 2000, 30).condition == inspect_recording(path, rig).condition == "unknown"
    assert list_critical_codes(measure_file(path, rig, None)) == ["LOW_SAMPLE_RATE"]
    damaged = healthy + simulate_defect_vibration(rng, "outer_race", rig.compute_fault_orders(), 30, 8000, 2000)
    assert inspect_recording(save_array(path, damaged), rig).condition == "defect"


@pytest.mark.parametrize(
    ("velocity", "rpm", "machine_class", "condition", "critical_codes"),
    [
        (3, 1800, None, "normal", []),
        (6, 1800, None, "unknown", ["MACHINE_CLASS_REQUIRED"]),
        (6, 1800, "large_flexible", "normal", []),
        (20, 1800, None, "abnormal", []),
        (1, 500, "medium_rigid", "unknown", ["VELOCITY_NOT_MEASURED"]),
        (20, 500, "medium_rigid", "abnormal", ["VELOCITY_NOT_MEASURED"]),
        (20, 500, None, "abnormal", ["VELOCITY_NOT_MEASURED"]),
    ],
)
def test_velocity_decides_condition(tmp_path, velocity, rpm, machine_class, condition, critical_codes):
    shaft_line = velocity * np.sqrt(2) * np.sin(2 * np.pi * rpm / 60 * np.arange(12_000) / SAMPLE_RATE)
    path = save_array(tmp_path / "a.npy", shaft_line + np.random.default_rng(0).normal(0, 0.3, 12_000))
    rig = Rig(**OPTIONS | {"rpm": rpm, "unit": "mm/s", "machine_class": machine_class})
    inspection = inspect_recording(path, rig)
    assert (inspection.condition, list_critical_codes(inspection)) == (condition, critical_codes)
    is_unmeasured = rpm == 500
    expected = [("VELOCITY_NOT_MEASURED", False)] * is_unmeasured
    expected += [("HIGH_VELOCITY_BOUND", True)] * (is_unmeasured and velocity == 20)
    assert [(issue.code.name, issue.is_critical) for issue in measure_file(path, rig, None).issues] == expected
