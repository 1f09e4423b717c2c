"""Tests of the forecast models on a table's signal. All data is simulated."""

import json

import numpy as np
import pandas as pd
import pytest
import pytorch_lightning as pl

from rul import api
from rul.core.errors import InputError
from rul.datamodules import SignalDataModule
from rul.models import LSTM
from rul.sources.simulated_linings import lining_table

COLUMNS = {"unit": "pad", "time": "day", "signal": "mm"}
SHORT_TRAINING = {"max_epochs": 1, "limit_train_batches": 2}


@pytest.fixture(scope="module")
def pads():
    return lining_table(40)


@pytest.fixture(scope="module")
def new_pads():
    return lining_table(60, seed=1)


@pytest.fixture(scope="module")
def run(run_rul, pads, tmp_path_factory):
    path = tmp_path_factory.mktemp("pads") / "pads.csv"
    pads.to_csv(path, index=False)
    output = path.parent / "run"
    options = [f"data.{name}={value}" for name, value in (COLUMNS | {"limit": 4, "path": path}).items()]
    run_rul("train", "model=hinn", "data=table", *options, "trainer.max_epochs=2", "logger=none", f"output={output}")
    return output


@pytest.fixture(scope="module")
def hinn(run):
    return api.load(run)


def test_hinn_beats_baselines_on_new_units_and_is_calibrated(hinn, new_pads):
    metrics = hinn.evaluate(new_pads).metrics
    at_horizon = metrics["at_horizon"]
    assert at_horizon["crps_ratio"] == pytest.approx(at_horizon["crps"] / metrics["drift"]["at_horizon"]["crps"])
    assert at_horizon["crps_ratio"] < 0.8
    assert at_horizon["baseline"] == "drift"
    assert metrics["verdict"] == "use"
    baseline_scores = [metrics[baseline]["at_horizon"] for baseline in ("drift", "persistence")]
    for scores in (at_horizon, metrics["one_step"], *baseline_scores):
        assert 0.9 < scores["coverage"] < 0.99
    assert metrics["limit"]["foretold"] == pytest.approx(metrics["limit"]["came"], rel=0.15)


def test_train_outputs_match_input_table_and_evaluate(run_rul, run, pads, tmp_path):
    rows = pd.read_csv(run / "predictions.csv")
    metrics = json.loads((run / "metrics.json").read_text())
    readings = pads.set_index(["pad", "day"]).mm
    assert rows.truth.tolist() == readings[zip(rows.unit, rows.time, strict=True)].tolist()
    assert rows.current.tolist() == readings[zip(rows.unit, rows.origin, strict=True)].tolist()
    last = rows[rows.step == len(metrics["leads"])]
    assert metrics["at_horizon"]["mae"] == pytest.approx((last.forecast - last.truth).abs().mean())
    assert metrics["at_horizon"]["coverage"] == pytest.approx(last.truth.between(last.lower, last.upper).mean())
    assert metrics["leads"][-1] == pytest.approx(pads.groupby("pad").day.max().median() / 10, rel=0.25)
    assert rows.unit.nunique() == 8
    assert "that of calibrated drift" in (run / "report.html").read_text()
    run_rul("evaluate", f"run={run}", f"output={tmp_path}")
    assert json.loads((tmp_path / "metrics.json").read_text()) == metrics


def test_evaluation_excludes_training_units(hinn, run, pads):
    test_units = set(pd.read_csv(run / "predictions.csv").unit)
    assert set(hinn.evaluate(pads[pads.day < 200]).predictions.unit) == test_units
    with pytest.raises(InputError, match="nothing to test"):
        hinn.evaluate(pads[~pads.pad.isin(test_units)])


def test_forecasts_are_causal(hinn, new_pads):
    complete = hinn.evaluate(new_pads[:2000]).predictions
    truncated = hinn.evaluate(new_pads[:2000].query("day <= 90")).predictions
    truncated = truncated[truncated.origin + hinn.model.metadata.scaler.horizon <= 90]
    pairs = truncated.merge(complete, on=["unit", "origin", "step"])
    assert len(pairs) > 100
    np.testing.assert_allclose(pairs[["lower_x", "upper_x"]], pairs[["lower_y", "upper_y"]], rtol=1e-5)


def test_test_units_affect_neither_training_nor_calibration(pads, new_pads):
    model = api.fit(pads, model="lstm", trainer=SHORT_TRAINING, **COLUMNS)
    is_test = pads.pad.isin(model.evaluate(pads).predictions.unit)
    modified_pads = pads.assign(mm=pads.mm + 0.01 * pads.day * is_test)
    refitted = api.fit(modified_pads, model="lstm", trainer=SHORT_TRAINING, **COLUMNS)
    expected = model.predict(new_pads, as_of=60)
    pd.testing.assert_frame_equal(refitted.predict(new_pads, as_of=60), expected, check_exact=True)


def test_drift_extrapolates_through_zero_with_dates_and_no_failures():
    rng = np.random.default_rng(0)
    days = np.arange(100)
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    units = [
        pd.DataFrame({"pad": unit, "day": dates, "mm": 5 - (0.05 + unit / 100) * days + rng.normal(0, 0.01, 100)})
        for unit in range(8)
    ]
    model = api.fit(pd.concat(units), model="drift", limit=-50, horizon=20, test=0, **COLUMNS)
    last = model.predict(units[5][:45], horizon=15).iloc[-1]
    assert last.time == pd.Timestamp("2024-02-29")
    assert last.chance_past_limit == 0
    assert last.lower < 5 - 0.1 * 59 < last.upper < last.lower + 0.1
    assert model.verdict.name == "no_better_than_baseline"


def test_periodic_signal_continues_past_end_of_training_records():
    pad, day = np.indices((60, 111)).reshape(2, -1)
    noise = np.random.default_rng(0).normal(0, 0.05, len(day))
    table = pd.DataFrame({"pad": pad, "day": day, "mm": np.sin(day / 4 + pad) + noise})
    model = api.fit(table.query("pad < 12 and day <= 100"), model="cnn", trainer={"max_epochs": 3}, **COLUMNS)
    rows = model.predict(table.query("pad >= 12 and day <= 100")).query("time == 110")
    truth = np.sin(110 / 4 + rows.unit.astype(int))
    assert (rows.forecast - truth).abs().mean() < 0.15
    assert truth.between(rows.lower, rows.upper).mean() > 0.9


@pytest.mark.parametrize(
    ("kind", "options"), [("cnn", {"trainer": SHORT_TRAINING}), ("svm", {"examples": 50}), ("persistence", {})]
)
def test_saved_baseline_gives_same_forecasts(kind, options, pads, tmp_path):
    model = api.fit(pads[:1500], model=kind, **COLUMNS, **options)
    rows = api.load(model.save(tmp_path)).predict(pads, as_of=60)
    pd.testing.assert_frame_equal(rows, model.predict(pads, as_of=60), check_exact=True)
    assert np.allclose(rows.forecast.dropna(), rows.current[rows.forecast.notna()]) == (kind == "persistence")


def test_predict_ranks_units_and_flags_unreliable_ones(run_rul, run, new_pads, tmp_path):
    pad = new_pads[new_pads.pad == new_pads.pad[0]].reset_index(drop=True)
    half = pad[: len(pad) // 2]
    last_row = len(half) - 1
    cases = {
        "worn": pad[pad.mm.cummin() > 4.3],
        "healthy": half,
        "sentinel": half.assign(mm=half.mm.mask(half.index == last_row, -9999)),
        "spike": half.assign(mm=half.mm.mask(half.index == last_row, 5)),
        "dropout": half.assign(mm=half.mm.mask(half.index > last_row - 6)),
        "microns": half.assign(mm=half.mm * 1000),
        "new": pad[:2],
        "blank": half.assign(mm=np.nan),
        "failed": pad,
    }
    pd.concat([table.assign(pad=name) for name, table in cases.items()]).to_csv(tmp_path / "now.csv", index=False)
    run_rul(
        "predict", f"run={run}", f"input={tmp_path / 'now.csv'}", "curves=2", "units=[blank]", f"output={tmp_path}/out"
    )
    rows = pd.read_csv(tmp_path / "out/predictions.csv").groupby("unit", sort=False).tail(1).set_index("unit")
    assert rows.index[0] == "worn"
    assert rows.chance_past_limit["worn"] > 0.9
    assert rows.chance_past_limit["healthy"] < 0.01
    assert set(rows.index[rows.unreliable == 0]) == {"worn", "healthy"}
    assert rows.loc[["microns", "new", "blank", "failed"], ["forecast", "chance_past_limit"]].isna().all(axis=None)
    expected_origins = half.day[[last_row, last_row - 1, last_row - 6]].tolist()
    assert rows.origin[["healthy", "sentinel", "dropout"]].tolist() == expected_origins


@pytest.mark.parametrize(("age_ratio", "is_too_old"), [(1.1, False), (1.3, True)])
def test_predict_flags_unit_beyond_supported_age(hinn, age_ratio, is_too_old):
    days = np.linspace(0, age_ratio * hinn.model.metadata.training_domain.max_age, 100)
    rows = hinn.predict(pd.DataFrame({"pad": "old", "day": days, "mm": np.linspace(11, 7, 100)}))
    assert rows.warning.astype(str).str.contains("age: well beyond").all() == is_too_old


@pytest.mark.filterwarnings("ignore")
def test_checkpoint_of_custom_trainer_restores_model(pads, tmp_path):
    data = SignalDataModule(pads[:1500], **COLUMNS)
    model = LSTM()
    trainer = pl.Trainer(logger=False, enable_checkpointing=False, accelerator="cpu", **SHORT_TRAINING)
    trainer.fit(model, data)
    trainer.save_checkpoint(tmp_path / "model.ckpt")
    restored = api.load(LSTM.load_from_checkpoint(tmp_path / "model.ckpt").save(tmp_path))
    [scores] = trainer.test(model, data)
    restored_crps = restored.evaluate(pads[:1500], **COLUMNS).metrics["at_horizon"]["crps"]
    assert restored_crps == pytest.approx(scores["at_horizon/crps"])


@pytest.mark.parametrize(
    ("unit_count", "options", "message"),
    [
        (40, {"unit": "pad", "time": "day"}, "needs data.signal"),
        (40, COLUMNS | {"horizon": 5000}, "Too few readings to forecast"),
        (3, COLUMNS, "Too few units"),
        (40, COLUMNS | {"window": 5}, 'no option "window"'),
    ],
)
def test_fit_rejects_invalid_input(pads, unit_count, options, message):
    with pytest.raises(InputError, match=message):
        api.fit(pads[pads.pad.isin(pads.pad.unique()[:unit_count])], model="hinn", **options)


def test_predict_rejects_horizon_beyond_training(hinn, pads):
    with pytest.raises(InputError, match="Train it with horizon=5000"):
        hinn.predict(pads, horizon=5000)


def test_commands_reject_inapplicable_options(run_rul, run, tmp_path):
    arguments_by_message = {
        "risk does nothing": ["predict", f"run={run}", f"input={run.parent / 'pads.csv'}", "risk=0.2"],
        "horizon does nothing": ["evaluate", f"run={run}", "horizon=3"],
        "does not fit data=demo_bearing": ["train", "model=drift", "data=demo_bearing"],
        "data.horizon does nothing": ["train", "data=table", "data.horizon=12"],
    }
    for message, arguments in arguments_by_message.items():
        with pytest.raises(SystemExit, match=message):
            run_rul(*arguments, f"output={tmp_path}/out")
