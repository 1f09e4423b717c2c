import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import rul as api
from rul.sources.simulated_fleet import SENSORS, SimulatedFleet

SPECIAL_UNIT_NAMES = ["=1+1", "<script>alert(1)</script>", "007"]


@pytest.fixture(scope="module")
def in_service(pumps, to_frame):
    return to_frame(pumps.test)


@pytest.fixture(scope="module")
def predictor(get_run_directory):
    return api.load(get_run_directory("history_rnn"))


@pytest.mark.parametrize("model", ["bigru_ivbi", "history_rnn"])
def test_ranking_matches_last_test_rows_and_is_sorted_by_risk(run_rul, get_run_directory, model, in_service, tmp_path):
    in_service.sample(frac=1, random_state=0).to_csv(tmp_path / "fleet.csv", sep=";", decimal=",", index=False)
    run_rul(
        "predict",
        f"run={get_run_directory(model)}",
        f"input={tmp_path / 'fleet.csv'}",
        "horizon=20",
        f"output={tmp_path}",
    )
    ranking = pd.read_csv(tmp_path / "predictions.csv", index_col="unit")
    test_rows = pd.read_csv(get_run_directory(model) / "predictions.csv").groupby("unit").last().loc[ranking.index]
    columns = ["time", "rul", "lower", "upper"]
    np.testing.assert_allclose(ranking[columns], test_rows[columns], rtol=1e-3, atol=0.01)
    assert ranking.failure_chance.is_monotonic_decreasing
    assert ((ranking.failure_chance > 0.5) == (ranking["median"] < 20)).all()
    assert ranking.act_within.between(ranking.lower, ranking["median"]).all()
    assert not ranking.unreliable.any()


def test_unit_names_are_escaped_in_csv_and_html(run_rul, get_run_directory, in_service, tmp_path):
    in_service.replace({"unit": dict(zip("123", SPECIAL_UNIT_NAMES, strict=True))}).to_csv(
        tmp_path / "fleet.csv", index=False
    )
    run_rul(
        "predict", f"run={get_run_directory('history_rnn')}", f"input={tmp_path / 'fleet.csv'}", f"output={tmp_path}"
    )
    assert {"'=1+1", *SPECIAL_UNIT_NAMES[1:]} <= set(pd.read_csv(tmp_path / "predictions.csv", dtype=str).unit)
    page = (tmp_path / "report.html").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page


@pytest.mark.parametrize(
    ("corrupt", "reason"),
    [
        (lambda values: values * 1.8 + 32, "outside the training range"),
        (lambda values: values.where(np.arange(len(values)) < 8, 61.0), "stuck"),
        (lambda values: values * np.nan, "no readings"),
    ],
)
def test_faulty_sensor_is_flagged_only_for_its_unit(predictor, in_service, corrupt, reason):
    frame = in_service.copy()
    rows = in_service.unit == "2"
    frame.loc[rows, "bearing_temperature"] = corrupt(frame.bearing_temperature[rows])
    flagged = predictor.predict(frame).query("unreliable == 1")
    assert flagged.unit.tolist() == ["2"]
    assert f"bearing_temperature: {reason}" in flagged.warning.item()


def test_attributions_favor_degrading_sensors(predictor, pumps):
    from rul.decisions.ranking import FleetRiskRanking, PredictionOptions

    ranking = FleetRiskRanking(predictor.model, pumps.test, PredictionOptions.from_mapping({}))
    effects = ranking.compute_sensor_attributions(ranking.table.index[:4].to_numpy()).mean()
    assert effects.vibration > 5 * abs(effects.ambient)


def test_attribution_screening_keeps_largest_effects(predictor, pumps, monkeypatch):
    from rul.predictors.life import ensemble

    def compute_effects():
        return pd.DataFrame(dict(predictor.model.ensemble.compute_ablation_attributions(pumps.test)))

    all_effects = compute_effects()
    monkeypatch.setattr(ensemble, "_MAX_EXHAUSTIVE_SENSOR_COUNT", 2)
    screened_effects = compute_effects()
    degraded_units = all_effects.max(axis=1).nlargest(3).index
    assert ((screened_effects != 0).sum(axis=1) <= 4).all() and (all_effects != 0).sum(axis=1).max() > 4
    np.testing.assert_allclose(
        screened_effects.max(axis=1)[degraded_units], all_effects.max(axis=1)[degraded_units], rtol=1e-3
    )


@pytest.fixture(scope="module")
def plant(to_frame):
    """Dated histories with gaps, three speeds that move the sensors, and some units still running."""
    fleet = SimulatedFleet(units=24, life=50).load().fleet
    rng = np.random.default_rng(0)
    fleet = fleet.censor_at(np.where(np.arange(24) % 4, np.inf, 25))
    frame = to_frame(fleet)
    speed = rng.choice([900.0, 1200, 1800], len(fleet.age))
    frame[["flow", "current"]] *= speed[:, None] / 1200
    frame.loc[rng.random(len(frame)) < 0.1, "vibration"] = np.nan
    date = pd.Timestamp("2024-01-01") + pd.to_timedelta(frame.pop("cycle"), "D")
    return frame.assign(date=date, speed=speed, broke=fleet.failed[fleet.unit_index], days_left=fleet.remaining_life)


@pytest.fixture(scope="module")
def plant_run(run_rul, plant, tmp_path_factory):
    directory = tmp_path_factory.mktemp("plant")
    plant.to_csv(directory / "history.csv", index=False)
    table = f"data.path={directory / 'history.csv'}", "data.unit=unit", "data.time=date", "data.failed=broke"
    run_rul(
        "train",
        "model=history_rnn",
        "data=table",
        *table,
        "model.members=2",
        "trainer.max_epochs=1",
        f"output={directory}",
    )
    return directory


def test_table_model_excludes_leak_and_is_tested_on_unseen_units(run_rul, plant_run, tmp_path):
    model = api.load(plant_run).model
    assert "days_left" not in model.columns
    assert pd.read_csv(plant_run / "predictions.csv").unit.nunique() + len(model.metadata.unit_index) == 24
    run_rul(
        "evaluate", f"run={plant_run}", "data=table", f"data.path={plant_run / 'history.csv'}", f"output={tmp_path}"
    )
    assert (tmp_path / "metrics.json").read_text() == (plant_run / "metrics.json").read_text()


def test_rounded_training_table_is_scored_on_same_units(plant, plant_run):
    scored = api.load(plant_run).evaluate(plant.round(dict.fromkeys(SENSORS, 1))).predictions.unit
    assert set(scored) == set(pd.read_csv(plant_run / "predictions.csv", dtype=str).unit)


def test_dated_input_gives_dates_and_unseen_speed_is_flagged(plant, plant_run):
    ranking = api.load(plant_run).predict(plant.assign(speed=plant.speed.where(plant.unit != "5", 1500)))
    assert ((ranking.rul_date - ranking.time).dt.total_seconds() / 86_400 - ranking.rul).abs().max() < 1e-3
    assert ranking.unit[ranking.warning.str.contains("new operating condition")].tolist() == ["5"]


def test_onnx_matches_predictor_curves(run_rul, plant, plant_run, tmp_path):
    run_rul("export", f"run={plant_run}", f"output={tmp_path}")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    columns = json.loads(session.get_modelmeta().custom_metadata_map["columns"])
    unit = plant[plant.unit == "2"]
    unit = unit.assign(date=unit.date.iloc[0] + (unit.date - unit.date.iloc[0]) * 0.6)  # rows between steps
    row_index = np.arange(len(unit))
    corrupted_unit = unit.assign(
        vibration=unit.vibration.mask(row_index == 9, -9999).mask(row_index == 12, 20),
        bearing_temperature=unit.bearing_temperature * 1.8 + 32,
        pressure=unit.pressure.mask(row_index > 15),
    )
    corrupted_unit.loc[row_index > len(unit) - 8, columns] = 0
    for rows in (unit, unit.iloc[:1], corrupted_unit):
        age = (rows.date - rows.date.iloc[0]).dt.total_seconds().to_numpy() / 86_400
        outputs = np.transpose(session.run(None, {"age": age, "readings": rows[columns].to_numpy(float)}))
        np.testing.assert_allclose(outputs, api.load(plant_run).curves(rows)[["rul", "lower", "upper"]], 1e-3, 1e-3)


def test_export_rejects_window_model(run_rul, get_run_directory, tmp_path):
    with pytest.raises(SystemExit, match="Only history_rnn"):
        run_rul("export", f"run={get_run_directory('bigru_ivbi')}", f"output={tmp_path}")
