"""Model files of every format load, and predict what they did when they were written. All data is simulated."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rul.api import Forecaster, Predictor
from rul.core.settings import CONFIG_DIRECTORY
from rul.monitoring.datasets import OwnBearings
from rul.predictors.forecast.regular_series import HealthIndexWindows
from rul.predictors.serialization import model_file
from rul.sources.simulated_fleet import SimulatedFleet

DIRECTORY = Path(__file__).parent


def predict_stored_table(model):
    """Return the predictions of `model` for the simulated table of its task, with the columns of expected.csv."""
    if model.task == "life":
        schema = model.metadata.table_schema
        table = DIRECTORY / ("linings.csv" if schema.signal else "capacitors.csv" if schema.stress else "pumps.csv")
        return Predictor(model).curves(table)[["rul", "lower", "upper"]][::4].reset_index(drop=True)
    if model.task == "signal":
        return Forecaster(model).predict(DIRECTORY / "linings.csv", as_of=60)[["forecast", "lower", "upper"]]
    fleet = OwnBearings(path=str(DIRECTORY / "health.csv")).load().fleet
    rows = np.arange(10, len(fleet.age), 8)
    if model.task == "forecast":
        series = model.representation.build_series(fleet)
        members = model.representation.select_members(series)[rows]
        prediction = model.forecast(HealthIndexWindows(series, rows), members)
    else:
        prediction = model.predict(fleet)[rows]
    values = map(np.ravel, (prediction.point, *prediction.compute_interval()))
    return pd.DataFrame(dict(zip(("point", "lower", "upper"), values, strict=True)))


@pytest.mark.parametrize("run", sorted(DIRECTORY.glob("format*/*")), ids=lambda run: f"{run.parent.name}-{run.name}")
def test_stored_model_predicts_expected_values(run):
    expected = pd.read_csv(run / "expected.csv")
    assert expected.nunique().min() > 5
    np.testing.assert_allclose(
        predict_stored_table(model_file.load_model(run)), expected, rtol=1e-3, atol=1e-5 * expected.max(axis=None)
    )


@pytest.mark.parametrize("run", sorted(DIRECTORY.glob("format*/history_rnn")), ids=lambda run: run.parent.name)
def test_stored_model_validates_readings_and_recognizes_training_units(run):
    predictor = Predictor(model_file.load_model(run))
    pumps = pd.read_csv(DIRECTORY / "pumps.csv")
    last = ~pumps.unit.duplicated(keep="last")
    with_sentinel, with_missing_value = (
        predictor.predict(pumps.assign(flow=pumps.flow.mask(last, value))) for value in (-9999, np.nan)
    )
    assert with_sentinel.rul.tolist() == with_missing_value.rul.tolist()
    assert with_sentinel.unreliable.all()
    assert predictor.predict(pumps.assign(vibration=pumps.vibration * 25.4)).unreliable.all()
    dataset = SimulatedFleet(units=30, life=60).load()
    assert not predictor.model.find_unseen_units(dataset.fleet).any()
    assert predictor.model.find_unseen_units(dataset.test).all()


def test_every_model_is_stored_in_current_format():
    stored = {run.name for run in (DIRECTORY / f"format{model_file.FORMAT_VERSION}").iterdir()}
    assert stored == {"signal_hinn", "signal_auto"} | {
        path.stem for path in (CONFIG_DIRECTORY / "model").glob("[!_]*.yaml")
    }
