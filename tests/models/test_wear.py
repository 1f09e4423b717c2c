"""Tests of `model=wear` and of its prognoses. All data is simulated, with snapshots 600 seconds apart."""

import json

import numpy as np
import pandas as pd
import pytest
import torch

from rul.core.errors import InputError
from rul.datamodules.symptoms import WearBatch
from rul.decisions.prognosis import compute_prognoses
from rul.evaluation import evaluate_model
from rul.models import Wear
from rul.monitoring import datasets
from rul.monitoring.datasets import Femto, OwnBearings
from rul.monitoring.fleet import build_bearing_dataset
from rul.monitoring.verdict import BearingStatus
from rul.predictors.bearing.wear import RELATIVE_LIFE_OFFSET
from rul.predictors.serialization.model_file import load_model


@pytest.fixture(scope="module")
def run(run_rul, health_directory, tmp_path_factory):
    output = tmp_path_factory.mktemp("life")
    data_options = "data=bearings", f"data.path={health_directory}", "data.failed=true"
    run_rul("train", "experiment=bearing_life", *data_options, "trainer.max_epochs=2", f"output={output}")
    return output


@pytest.fixture(scope="module")
def model(run):
    return load_model(run)


def compute_prognosis(model, table, status=None, simulated=False):
    [prognosis] = compute_prognoses(model, table, [status or BearingStatus("b1")], simulated)
    return prognosis


def test_metrics_match_predictions_and_beat_age_alone(run, model, bearing_dataset):
    rows = pd.read_csv(run / "predictions.csv")
    metrics = json.loads((run / "metrics.json").read_text())
    lives = dict(zip(bearing_dataset.fleet.names, bearing_dataset.fleet.end_age, strict=True))
    assert rows.groupby("unit").true_rul.max().to_dict() == lives
    assert metrics["all"]["rmse"] == pytest.approx(np.sqrt(((rows.rul - rows.true_rul) ** 2).mean()))
    assert metrics["late"]["count"] == 24
    assert metrics["late"]["coverage"] >= 0.85
    for protocol, metric in (("late", "mae"), ("late", "interval_score"), ("fixed_ages", "mae")):
        assert metrics[protocol][metric] < metrics["age_only"][protocol][metric]
    assert f'class="verdict {metrics["verdict"]}"' in (run / "report.html").read_text()
    assert model.predict(bearing_dataset.fleet).point == pytest.approx(rows.rul.to_numpy())


def test_failure_time_does_not_leak_into_own_predictions(fit_model, health_tables, bearing_dataset):
    shortened = build_bearing_dataset("shortened", health_tables | {"m1": health_tables["m1"].head(230)}, True, None)
    before = fit_model(Wear(), bearing_dataset).predict(shortened.fleet).quantiles
    after = fit_model(Wear(), shortened).predict(shortened.fleet).quantiles
    is_shortened = shortened.fleet.unit_index == 1
    np.testing.assert_allclose(before[is_shortened], after[is_shortened], rtol=1e-5)
    assert not np.allclose(before[~is_shortened], after[~is_shortened], rtol=1e-3)


def test_predictions_are_causal(model, bearing_dataset):
    is_kept = bearing_dataset.fleet.row_in_unit < 100
    truncated = model.predict(bearing_dataset.fleet.select_rows(is_kept))
    np.testing.assert_allclose(model.predict(bearing_dataset.fleet).quantiles[is_kept], truncated.quantiles, rtol=1e-5)


@torch.no_grad()
def test_censored_likelihood_is_integral_of_density(model):
    member = model.members[-1]
    module = Wear()
    penalty = member.options.shrinkage / member.fold.failure_count * member.weights.square().sum() / 2

    def compute_likelihood(remaining_life, failed):
        batch = WearBatch(torch.zeros(1, 5), torch.zeros(1), torch.tensor([remaining_life]), torch.tensor([failed]))
        return float((penalty - module.loss(member, batch)["loss"]).exp())

    lives = np.geomspace(3e4, 1e7, 300)
    density = [compute_likelihood(float(life), True) for life in lives]
    survival_probability = np.trapezoid(density, np.log(lives + RELATIVE_LIFE_OFFSET * member.fold.typical_life))
    assert compute_likelihood(3e4, False) == pytest.approx(survival_probability, rel=0.01)
    assert 0.01 < survival_probability < 0.99


def test_too_few_failures_are_rejected(fit_model, health_tables):
    with pytest.raises(InputError, match="failed on 2 of the 4 machines"):
        fit_model(Wear(), build_bearing_dataset("few", health_tables, ["m0", "m1"], None))


def test_healthy_bearing_gets_wide_interval_with_reason(model, simulate_health_table):
    table = simulate_health_table(9)
    healthy = compute_prognosis(model, table.head(60), BearingStatus("b1", "healthy")).summary
    degrading = compute_prognosis(model, table.head(140), BearingStatus("b1", "degrading")).summary
    assert degrading["lower"] < 10 * 600 < degrading["upper"] < healthy["upper"] / 3
    assert "no damage yet" in healthy["reason"]
    assert "only 4 failures" in degrading["reason"]


@pytest.mark.parametrize(
    ("modify", "status", "reason"),
    [
        (lambda table: table, BearingStatus("b1", "cross_talk", source="b2"), "cross-talk from b2"),
        (lambda table: table.assign(time=table.time / 60), BearingStatus("b1"), "time between snapshots is 10"),
        (lambda table: table.assign(rms=table.rms * 9.81), BearingStatus("b1"), "healthy RMS"),
        (lambda table: table.assign(time=table.time + 5e5 * (table.snapshot > 9)), BearingStatus("b1"), "age is"),
        (lambda table: table.assign(time=np.nan), BearingStatus("b1"), "rig.interval"),
        (lambda table: table, BearingStatus("b1", "unknown"), "state is unknown"),
        (lambda table: table, BearingStatus("not in the table", "unknown"), "state is unknown"),
        (lambda table: table.head(3), BearingStatus("b1"), "3 usable snapshots"),
    ],
)
def test_unsupported_bearing_gets_reason_and_no_life(model, simulate_health_table, modify, status, reason):
    summary = compute_prognosis(model, modify(simulate_health_table(9)), status).summary
    assert summary["rul"] is None
    assert summary["lower"] is None
    assert reason in summary["reason"]


@pytest.mark.parametrize(("snapshot_count", "is_too_old"), [(300, False), (330, True)])
def test_bearing_beyond_supported_age_gets_life_with_reason(model, simulate_health_table, snapshot_count, is_too_old):
    summary = compute_prognosis(
        model, simulate_health_table(9, snapshot_count)
    ).summary  # the longest training life has 260
    assert summary["rul"] is not None
    assert ("beyond the age" in summary["reason"]) == is_too_old


def test_age_restarts_at_bearing_replacement(model, simulate_health_table, tmp_path):
    old = simulate_health_table(8).assign(fitted=1)
    new = simulate_health_table(9).head(60)
    combined = pd.concat([old, new.assign(snapshot=new.snapshot + 150, time=new.time + 150 * 600, fitted=151)])
    prognosis = compute_prognosis(model, combined)
    assert prognosis.summary == compute_prognosis(model, new).summary
    assert prognosis.age[0] == 0
    combined.to_csv(tmp_path / "health.csv", index=False)
    assert OwnBearings(path=str(tmp_path)).load().fleet.age.tolist() == new.time.tolist()


def test_challenge_bearings_are_truncated_as_published_and_scored(model, simulate_health_table, tmp_path, monkeypatch):
    def simulate_table(directory, rig):
        snapshot_count = {"Bearing2_7": 172, "Bearing3_3": 434}.get(directory.name, 60)
        return simulate_health_table(0, snapshot_count).assign(time=lambda rows: rows.time / 60)

    for directory in ("Test_set/Bearing2_7", "Full_Test_Set/Bearing3_3"):
        (tmp_path / "femto" / directory).mkdir(parents=True)
    monkeypatch.setenv("RUL_DATA_DIR", str(tmp_path))
    monkeypatch.setattr(datasets.femto, "fetch_directory", lambda name: tmp_path / name)
    monkeypatch.setattr(datasets, "_measure_directory", simulate_table)
    dataset = Femto().load()
    assert dataset.test.lengths.tolist() == [172, 352]
    assert dataset.test.remaining_life[dataset.test.last_row].tolist() == [580, 820]
    errors = model.predict(dataset.test).point[dataset.test.last_row] - [580, 820]
    assert evaluate_model(model, dataset, None).metrics["challenge"]["mae"] == pytest.approx(np.abs(errors).mean())


def test_simulated_model_gives_real_bearing_no_life(run, simulate_health_table):
    model = load_model(run)
    model.metadata.simulated = True
    assert compute_prognosis(model, simulate_health_table(9), simulated=False).life is None
    assert compute_prognosis(model, simulate_health_table(9), simulated=True).life is not None


@pytest.mark.parametrize("kind", ["wear", "hinn"])
@pytest.mark.slow
def test_monitor_reports_life_and_figure(run_rul, kind, tmp_path):
    options = "data=demo_bearing", "data.machines=3", "trainer.max_epochs=1"
    run_rul("train", f"model={kind}", *options, f"output={tmp_path}/run")
    run_rul("monitor", "input=demo_bearing", "rig=demo", f"run={tmp_path}/run", f"output={tmp_path}/out")
    drive_end, fan_end = json.loads((tmp_path / "out/summary.json").read_text())["bearings"]
    assert drive_end["lower"] <= drive_end["rul"] < 30 * 600  # the recordings end at its failure
    assert fan_end["rul"] is None
    assert "cross-talk from drive end" in fan_end["reason"]
    assert (tmp_path / "out/report.html").read_text().count("<img") == 3  # two trends and one prognosis


@pytest.mark.slow
def test_monitor_rejects_model_of_other_machines(run_rul, get_run_directory, tmp_path):
    with pytest.raises(SystemExit, match="not from bearings"):
        run_rul(
            "monitor", "input=demo_bearing", "rig=demo", f"run={get_run_directory('history_rnn')}", f"output={tmp_path}"
        )
