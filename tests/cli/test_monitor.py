import json

import numpy as np
import pandas as pd
import pytest

from rul.sources.datasets.simulated_bearing import SimulatedBearing
from rul.vibration.simulation import simulate_background_vibration


@pytest.mark.slow
def test_simulated_fault_and_onset_are_detected(run_rul, tmp_path):
    simulated_bearing = SimulatedBearing.from_seed(0)
    summaries = []
    for output in (tmp_path / "first", tmp_path / "again"):
        run_rul("monitor", "input=demo_bearing", "rig=demo", "workers=1", f"output={output}")
        summaries.append(json.loads((output / "summary.json").read_text()))
    drive, fan = summaries[0]["bearings"]
    assert (drive["name"], drive["status"], drive["fault"], drive["rul"]) == (
        "drive end",
        "degrading",
        simulated_bearing.fault,
        None,
    )
    assert drive["onset"] == pytest.approx(simulated_bearing.onset, abs=2)
    assert (fan["status"], fan["source"]) == ("cross_talk", "drive end")
    assert (summaries[1]["processed"], summaries[1]["bearings"]) == (0, [drive, fan])
    assert summaries[0]["simulated"]
    assert "Simulated data" in (output / "report.html").read_text()

    health = pd.read_csv(output / "health.csv").query("channel == 1")
    assert health["time"].tolist() == [600 * index for index in range(simulated_bearing.life)]
    assert health["health_index"].iloc[-1] > 3 * health["health_index"].iloc[: simulated_bearing.onset - 1].max()


def test_single_recording_with_minimal_rig_reports_limitations(run_rul, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.csv").write_text("=cmd\n" + "".join(f"{n * n % 97}\n" for n in range(2000)))
    run_rul("monitor", f"input={tmp_path}/in", "rig.sample_rate=8000", f"output={tmp_path}/out")
    assert len(json.loads((tmp_path / "out/summary.json").read_text())["notes"]) == 3
    assert pd.read_csv(tmp_path / "out/health.csv")["bearing"].tolist() == ["'=cmd"]


def test_every_output_reports_dead_sensor_and_replacement(run_rul, tmp_path, capsys):
    (tmp_path / "in").mkdir()
    for day, snapshot in enumerate(SimulatedBearing.from_seed(0).simulate_snapshots()[:16], 1):
        np.save(tmp_path / f"in/2026-01-{day:02}.npy", snapshot * [[1], [0]])
    arguments = "monitor", f"input={tmp_path}/in", "rig=demo", f"output={tmp_path}/out"
    run_rul(*arguments, "changes={drive end:[2026-01-03]}")
    drive, fan = json.loads((tmp_path / "out/summary.json").read_text())["bearings"]
    assert (drive["status"], drive["changed"], fan["status"], fan["since"]) == ("healthy", 3, "unknown", 1)
    page = (tmp_path / "out/report.html").read_text()
    assert "Unknown: fan end" in page and "No bearing is degrading" not in page and page.count("card good") == 1
    for text in (page, capsys.readouterr().out):
        assert fan["reason"] in text and "changed before snapshot 3" in text
    with pytest.raises(SystemExit, match="outside the recordings"):
        run_rul(*arguments, "changes=[2026-01-03,2027-01-01]")


def test_machine_list_reports_unread_files_and_gives_them_no_life(run_rul, tmp_path):
    for day, snapshot in enumerate(SimulatedBearing.from_seed(0).simulate_snapshots()[:13], 1):
        (tmp_path / "in/pump/2026").mkdir(parents=True, exist_ok=True)
        np.save(tmp_path / f"in/pump/2026/01-{day:02}-26.npy", snapshot[0])
    (tmp_path / "in/pump/2026/01-14-26.npy").write_bytes(b"")
    np.save(tmp_path / "in/fan.npy", snapshot[0])
    run_rul("monitor", f"input={tmp_path}/in", "rig=demo", "date_order=mdy", "limit=5", f"output={tmp_path}/out")
    machines = pd.read_csv(tmp_path / "out/machines.csv").set_index("machine")
    assert machines["status"].to_dict() == {"pump": "unknown", "(other files)": "unknown"}
    assert machines["issues"].tolist() == ["channel_dropout unreadable_file", "file_outside_machines"]
    assert machines["rul"].isna().all()
    summary = json.loads((tmp_path / "out/machines/pump/summary.json").read_text())
    assert summary["issues"] == summary["bearings"][0]["issues"]
    assert (summary["issues"][1]["unit"], summary["issues"][1]["severity"]) == ("2026/01-14-26.npy", "critical")
    assert "2026/01-14-26.npy" in (tmp_path / "out/report.html").read_text()


def test_empty_subdirectory_error_suggests_subdirectory(run_rul, tmp_path):
    (tmp_path / "pump").mkdir()
    with pytest.raises(SystemExit, match=r"Choose one of its subdirectories, such as .*pump"):
        run_rul("monitor", f"input={tmp_path}", f"output={tmp_path}/out")


def write_route_recordings(directory, get_level):
    """45 weekly readings in g. `get_level(week)` is a multiple of a healthy machine's 1.2 mm/s."""
    directory.mkdir(parents=True)
    rng = np.random.default_rng(0)
    for week, day in enumerate(pd.date_range("2025-01-06", periods=45, freq="7D")):
        level = 0.06 * get_level(week) * rng.lognormal(0, 0.02)
        np.save(directory / f"{day:%Y-%m-%d}.npy", level * simulate_background_vibration(rng, 30, 1024, 3000))
    (directory / "rig.yaml").write_text("sample_rate: 3000\nrpm: 1800")


def test_limit_gives_remaining_life_from_45_route_readings(run_rul, assert_rejected, tmp_path):
    write_route_recordings(tmp_path / "in", lambda week: np.exp(0.06 * max(week - 25, 0)))
    arguments = "monitor", f"input={tmp_path}/in", f"output={tmp_path}/out"
    run_rul(*arguments, f"limit={0.06 * np.exp(0.06 * 30)}")  # reached in week 55
    [bearing] = json.loads((tmp_path / "out/summary.json").read_text())["bearings"]
    assert bearing["lower"] < 11 * 604_800 < bearing["upper"]
    assert bearing["rul"] == pytest.approx(11 * 604_800, rel=0.3)
    assert_rejected("either limit", *arguments, "limit=1", "run=any")


def test_rise_below_alarm_is_extrapolated_to_limit(run_rul, tmp_path):
    write_route_recordings(tmp_path / "in", lambda week: 1 + week / 120)
    run_rul("monitor", f"input={tmp_path}/in", f"output={tmp_path}/out", f"limit={0.06 * (1 + 59 / 120)}")
    [bearing] = json.loads((tmp_path / "out/summary.json").read_text())["bearings"]
    assert bearing["rul"] == pytest.approx(15 * 604_800, rel=0.4)


@pytest.mark.slow
def test_machines_are_listed_worst_first(run_rul, assert_rejected, tmp_path):
    write_route_recordings(tmp_path / "in/a <fan>", lambda week: 1)
    write_route_recordings(tmp_path / "in/b pump", lambda week: np.exp(0.04 * max(week - 25, 0)))
    (tmp_path / "in/c empty").mkdir()
    arguments = (
        "monitor",
        f"input={tmp_path}/in",
        "rig.unit=g",
        "rig.machine_class=medium_rigid",
        f"output={tmp_path}/out",
    )
    run_rul(*arguments)
    machines = pd.read_csv(tmp_path / "out/machines.csv").set_index("machine")
    assert machines["status"].to_dict() == {"b pump": "degrading", "c empty": "unknown", "a <fan>": "healthy"}
    assert machines.index[0] == "b pump" and machines["rul"].notna().tolist() == [True, False, False]
    weeks = np.log(4.5 / machines["velocity"].iloc[0]) / 0.04  # until zone D
    assert machines["lower"].iloc[0] < weeks * 604_800 < machines["upper"].iloc[0]
    page = (tmp_path / "out/report.html").read_text()
    assert "See to b pump first" in page and "<fan>" not in page and 'href="machines/b%20pump/report.html"' in page
    assert "verdict bad" in (tmp_path / "out/machines/b pump/report.html").read_text()
    assert_rejected("changes by machine", *arguments, "changes=[2025-03-01]")
