"""`auto` on a signal with a threshold: simulated cracks, each with its own growth rate."""

import numpy as np
import pandas as pd
import pytest

import rul

COLUMN_OPTIONS = {"unit": "unit", "time": "day", "signal": "mm", "limit": 10}


def simulate_cracks(unit_count, seed):
    """`heat` reveals the degradation rate from the first row. `true_life` is not an input."""
    rng = np.random.default_rng(seed)
    tables = []
    for unit, life in enumerate(np.ceil(60 * rng.lognormal(0, 0.3, unit_count))):
        day = np.arange(life + 1)
        mm = 1 + 9.1 * (day / life) ** 3 + rng.normal(0, 0.03, len(day))
        heat = 3000 / life + rng.normal(0, 1, len(day))
        tables.append(
            pd.DataFrame({"unit": f"{seed}-{unit}", "day": day, "mm": mm, "heat": heat, "true_life": life - day})
        )
    return pd.concat(tables, ignore_index=True)


def fit_model(table, **options):
    return rul.fit(table.drop(columns="true_life"), test=0, **COLUMN_OPTIONS, **options)


def score_model(model, table):
    """Return the mean absolute error of the log life, and the coverage."""
    curves = model.curves(table.drop(columns="true_life"))[
        (table.true_life > 0).to_numpy() & (table.day >= 5).to_numpy()
    ]
    truth = table.true_life.to_numpy()[curves.index]
    error = np.log((curves.rul.fillna(600) + 3) / (truth + 3)).abs().mean()
    return error, ((curves.lower <= truth) & (truth <= curves.upper.fillna(np.inf))).mean()


@pytest.fixture(scope="module")
def model():
    return fit_model(simulate_cracks(24, 0))


@pytest.fixture(scope="module")
def in_service():
    return simulate_cracks(40, 1)


def test_error_falls_with_the_number_of_training_failures(model, in_service):
    pretrained_error, _ = score_model(rul.trend(**COLUMN_OPTIONS), in_service)
    small_fleet_error, small_fleet_coverage = score_model(fit_model(simulate_cracks(5, 2)), in_service)
    error, coverage = score_model(model, in_service)
    assert error < small_fleet_error < 0.7 * pretrained_error
    assert small_fleet_coverage > 0.88
    assert coverage > 0.9
    assert model.verdict.name == "use"
    assert model.model.candidate_weights["siblings"] > model.model.candidate_weights["trend"]  # only it reads `heat`


def test_censored_units_reduce_the_error(in_service):
    history = simulate_cracks(30, 3)
    history = history[history.day <= 52]  # so that only the shortest lives end
    failed_only = history[history.groupby("unit").true_life.transform("min") == 0]
    assert 4 <= failed_only.unit.nunique() <= 12
    error, coverage = score_model(fit_model(history), in_service)
    failed_only_error, _ = score_model(fit_model(failed_only), in_service)
    assert error < failed_only_error
    assert coverage > 0.85


def test_late_entry_keeps_error_and_coverage(model, in_service):
    late_entry = in_service[in_service.day >= in_service.true_life].reset_index(drop=True)
    error, coverage = score_model(model, late_entry)
    assert error < 0.2
    assert coverage > 0.9


def test_prediction_is_independent_of_later_rows_and_other_units(model, in_service, tmp_path):
    model.save(tmp_path)
    table = in_service.drop(columns="true_life")
    early = table[(table.unit == "1-7") & (table.day <= 25)]
    full = model.curves(table).loc[early.index]
    truncated = rul.load(tmp_path).curves(early)
    np.testing.assert_allclose(truncated[["rul", "lower", "upper"]], full[["rul", "lower", "upper"]], rtol=0.01)


def test_unavailable_sensor_falls_back_to_signal_and_unavailable_signal_to_age(model, in_service):
    table = in_service[in_service.true_life >= 6].drop(columns="true_life")
    rescaled, without_signal = (
        model.predict(each) for each in (table.assign(heat=table.heat * 100), table.assign(mm=np.nan))
    )
    assert rescaled.unreliable.all()
    assert rescaled.rul.between(3, 10).mean() > 0.9
    assert without_signal.unreliable.all()
    assert (without_signal.upper - without_signal.lower).median() > 4 * (rescaled.upper - rescaled.lower).median()
