import pandas as pd
import pytest

from rul.sources.datasets.simulated_bearing import SimulatedBearing

DEMO_ARGUMENTS = "index", "input=demo_bearing", "rig=demo"


@pytest.mark.slow
def test_index_sweep_is_compared_and_finished_jobs_are_reused(run_rul, tmp_path):
    sweep_arguments = (
        *DEMO_ARGUMENTS,
        "-m",
        "index=rms,acycbd_rms",
        "healthy=50",
        "smoothing=10",
        f"output={tmp_path}/runs",
    )
    run_rul(*sweep_arguments)
    modification_times = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("index.csv")}
    run_rul(*sweep_arguments)
    assert len(modification_times) == 2 and all(
        path.stat().st_mtime_ns == time for path, time in modification_times.items()
    )
    run_rul("compare", f"input={tmp_path}/runs", f"output={tmp_path}/table")
    table = pd.read_csv(tmp_path / "table/comparison.csv", index_col="setting")
    assert list(table.index) == ["acycbd_rms", "rms"]
    assert table.onset_mean["rms"] == pytest.approx(SimulatedBearing.from_seed(0).onset, abs=10)
    assert table.monotonicity_mean["rms"] != table.monotonicity_mean["acycbd_rms"]


@pytest.mark.parametrize(("option", "message"), [("channel=9", "no usable channel 9"), ("healthy=900", "Lower it")])
def test_unusable_channel_or_baseline_is_rejected(run_rul, tmp_path, option, message):
    with pytest.raises(SystemExit, match=message):
        run_rul(*DEMO_ARGUMENTS, option, f"output={tmp_path}")
