"""Life distributions through `rul.fit` and the commands. All data is simulated."""

import json

import numpy as np
import pandas as pd
import pytest
from pytorch_lightning import Trainer
from scipy import stats

import rul
from rul.core.errors import InputError
from rul.datamodules import TableDataModule
from rul.models import Auto

COLUMNS = {"unit": "unit", "time": "hours", "failed": "failed"}
STRESS = {"stress": {"celsius": "arrhenius"}}
ACTIVATION_ENERGY = 0.7  # eV


def build_table(lifetimes, censoring_ages=np.inf, **attributes):
    units = [f"U{index}" for index in range(len(lifetimes))]
    hours = np.minimum(lifetimes, censoring_ages)
    return pd.DataFrame({"unit": units, "hours": hours, "failed": lifetimes <= censoring_ages, **attributes})


def build_units(hours, **attributes):
    return build_table(np.full(len(hours), np.inf), np.array(hours), **attributes)


def compute_arrhenius_scale(celsius):
    return 1000 * np.exp(ACTIVATION_ENERGY * 11_604.5 * (1 / (celsius + 273.15) - 1 / 393.15))


def predict_by_unit(model, table, **options):
    return model.predict(table, **options).sort_values("unit", ignore_index=True)


@pytest.fixture(scope="module")
def lifetimes():
    rng = np.random.default_rng(0)
    return build_table(1000 * rng.weibull(2, 150), rng.uniform(200, 1500, 150))


@pytest.fixture(scope="module")
def accelerated_test():
    rng = np.random.default_rng(1)
    celsius = np.repeat([100, 120, 140], 50)
    return build_table(compute_arrhenius_scale(celsius) * rng.weibull(2, 150), 3000, celsius=celsius)


@pytest.mark.parametrize("model_name", ["auto", "weibull", "life_distribution"])
def test_bare_lifetimes_give_maximum_likelihood_fit_of_all_units(lifetimes, model_name):
    model = rul.fit(lifetimes, model=model_name, **COLUMNS)
    shape, _, scale = stats.weibull_min.fit(
        stats.CensoredData.right_censored(lifetimes.hours, ~lifetimes.failed), floc=0
    )
    selected = model.distributions.iloc[0]
    assert (selected.family, selected.selected) == ("weibull", True)
    np.testing.assert_allclose([selected["shape"], selected.scale], [shape, scale], rtol=1e-3)
    assert selected.b10_lower < scale * (-np.log(0.9)) ** (1 / shape) < selected.b10_upper
    assert model.verdict.name == "life_distribution"
    assert f"shape {shape:.2f} (" in model.verdict.reason

    ages = np.array([100, 500, 1000])
    expected = -np.expm1((ages / scale) ** shape - ((ages + 100) / scale) ** shape)
    np.testing.assert_allclose(
        predict_by_unit(model, build_units(ages), horizon=100).failure_chance, expected, rtol=0.05
    )


def test_few_failures_widen_prediction_and_spares_intervals():
    rng = np.random.default_rng(2)
    tables = (build_table(1000 * rng.weibull(2, count)) for count in (8, 1000))
    units = build_units(np.full(500, 0.001))
    models = [rul.fit(table, model="weibull", **COLUMNS) for table in tables]
    few, many = (model.predict(units[:1]).iloc[0] for model in models)
    for model, unit, expected_range in zip(models, (few, many), [(1.3, np.inf), (0.97, 1.03)], strict=True):
        fit = model.distributions.iloc[0]
        lower, upper = stats.weibull_min.ppf([0.025, 0.975], fit["shape"], scale=fit.scale)
        assert expected_range[0] < (unit.upper / unit.lower) / (upper / lower) < expected_range[1]
    few, many = (model.spares(units, horizon=500).iloc[0] for model in models)
    assert few.upper - few.lower > 3 * (many.upper - many.lower)


def test_test_split_is_made_only_on_request(lifetimes):
    default, explicit = (
        rul.fit(lifetimes, **COLUMNS, **options).evaluate(lifetimes) for options in ({}, {"test": 0.2})
    )
    assert (default.metrics["life_data"]["all"]["units"], default.metrics["in_sample"]) == (150, True)
    assert (explicit.metrics["life_data"]["all"]["units"], explicit.metrics["in_sample"]) == (120, False)
    assert explicit.predictions.unit.nunique() == 30


def test_evaluation_rejects_distribution_only_on_different_population(lifetimes):
    model = rul.fit(lifetimes, **COLUMNS)
    rng = np.random.default_rng(3)
    tables = (build_table(scale * rng.weibull(2, 100)).assign(unit=range(100)) for scale in (1000, 300))
    assert [model.evaluate(table).verdict.name for table in tables] == ["life_distribution", "do_not_use"]


def test_bathtub_is_predicted_by_flexible_fit_and_rejects_prescribed_weibull():
    rng = np.random.default_rng(4)
    table = build_table(np.minimum(3000 * rng.weibull(0.5, 3000), 100 * rng.weibull(5, 3000)))
    model = rul.fit(table, **COLUMNS)
    ages = np.array([1, 30, 100])
    hazard = np.sqrt(np.c_[ages, ages + 10] / 3000) + (np.c_[ages, ages + 10] / 100) ** 5
    predicted = predict_by_unit(model, build_units(ages), horizon=10).failure_chance
    expected = -np.expm1(hazard[:, 0] - hazard[:, 1])
    assert (model.verdict.name, model.distributions.family[0]) == ("life_distribution", "flexible")
    prescribed = rul.fit(table, model="weibull", **COLUMNS)
    weibull_predicted = predict_by_unit(prescribed, build_units(ages), horizon=10).failure_chance
    assert np.abs(np.log(predicted / expected)).max() < 0.5 * np.abs(np.log(weibull_predicted / expected)).max()
    assert (prescribed.verdict.name, prescribed.distributions.family[0]) == ("do_not_use", "weibull")


def test_each_cause_has_own_distribution_and_rare_cause_is_still_predicted():
    rng = np.random.default_rng(5)
    lives = np.array([1000 * rng.weibull(4, 300), 2000 * rng.weibull(1, 300)])
    causes = np.array(["wear", "shock"])[lives.argmin(0)]
    causes[0] = "fire"
    model = rul.fit(build_table(lives.min(0), mode=causes), cause="mode", **COLUMNS)
    shapes = model.distributions.query("family == 'weibull'").set_index("part")["shape"]
    assert shapes.to_dict() == pytest.approx({"wear": 4, "shock": 1}, rel=0.2)
    probabilities = model.predict(build_units([800]), horizon=100).set_index("part").failure_chance
    assert probabilities.wear > probabilities.shock > probabilities.fire > 0


@pytest.mark.parametrize(("scale_ratio", "kind"), [(1, "life_distribution"), (3, "weibull")])
def test_attribute_without_effect_leaves_distribution_as_result(scale_ratio, kind):
    rng = np.random.default_rng(6)
    lots = np.tile(["a", "b"], 40)
    table = build_table(1000 * np.where(lots == "a", 1, scale_ratio) * rng.weibull(2, 80), lot=lots)
    model = rul.fit(table, model="weibull", **COLUMNS)
    assert model.model.kind == kind
    assert model.estimate_lives().units.tolist() == [80]


def test_accelerated_test_extrapolates_beyond_its_duration(accelerated_test):
    model = rul.fit(accelerated_test, **STRESS, **COLUMNS)
    fit = model.distributions.iloc[0]
    assert fit.celsius_activation_energy_lower < ACTIVATION_ENERGY < fit.celsius_activation_energy_upper
    lives = model.estimate_lives(use={"celsius": 40}).set_index("celsius")
    assert lives.index.tolist() == [40, 100, 120, 140]
    median = compute_arrhenius_scale(40) * np.log(2) ** 0.5
    assert lives.median_lower[40] < median < lives.median_upper[40]
    assert lives.acceleration_factor[120] == pytest.approx(lives["median"][40] / lives["median"][120])

    units = predict_by_unit(model, build_units([1, 50_000, 1, 50_000], celsius=[40, 40, 120, 120]), horizon=100_000)
    assert units.rul[0] == pytest.approx(lives["median"][40], rel=0.05)
    assert units.upper[0] / units.lower[0] > 1.05 * units.upper[2] / units.lower[2]
    assert units.unreliable.tolist() == [0, 0, 0, 1]


def test_accelerated_test_uses_informative_attribute_only(accelerated_test):
    rng = np.random.default_rng(7)
    lots = np.tile(["a", "b"], 75)
    table = accelerated_test.assign(hours=accelerated_test.hours * np.where(lots == "a", 1, 2), lot=lots)
    table = table.assign(chamber=table.celsius.map({100: "x", 120: "y", 140: "z"}), mass=rng.normal(size=150))
    model = rul.fit(table, **STRESS, **COLUMNS)
    assert set(model.model.columns) == {"celsius", "lot"}
    lives = predict_by_unit(model, build_units([1, 1], celsius=60, lot=["a", "b"])).rul
    assert lives[1] / lives[0] == pytest.approx(2, rel=0.2)


def test_wrong_life_stress_relation_is_rejected(accelerated_test):
    table = accelerated_test.assign(hours=accelerated_test.hours * np.where(accelerated_test.celsius == 120, 3, 1))
    verdict = rul.fit(table, **STRESS, **COLUMNS).verdict
    assert verdict.name == "do_not_use"
    assert "life-stress relation" in verdict.reason


def test_stress_without_established_effect_is_stated():
    table = build_table(1000 * np.random.default_rng(9).weibull(2, 40), celsius=np.tile([100, 120], 20))
    assert 'does not show that a higher "celsius" shortens life' in rul.fit(table, **STRESS, **COLUMNS).verdict.reason


def test_single_inspection_age_requires_shape_and_does_not_confirm_it():
    table = pd.DataFrame({"unit": range(100), "hours": 50, "failed": np.arange(100) < 20})
    with pytest.raises(InputError, match=r"no maximum.*data\.shape"):
        rul.fit(table, interval_censored=True, **COLUMNS)
    model = rul.fit(table, interval_censored=True, shape=2, **COLUMNS)
    assert model.distributions.scale[0] == pytest.approx(50 / np.sqrt(-np.log(0.8)))
    assert "does not suffice to test the fit" in model.verdict.reason


def test_stress_takes_precedence_over_sensors_with_note(accelerated_test):
    rows = accelerated_test.loc[accelerated_test.index.repeat(5)].assign(fraction=np.tile(np.arange(5) / 4, 150))
    noise = np.random.default_rng(8).normal(size=len(rows))
    table = rows.assign(hours=rows.hours * rows.fraction, failed=rows.failed & (rows.fraction == 1), current=noise)
    model = rul.fit(table.drop(columns="fraction"), **STRESS, **COLUMNS)
    assert model.model.columns == ["celsius"]
    assert "Sensors that a life distribution does not use: current" in repr(model)


def test_stress_model_marks_unit_past_its_limit(accelerated_test):
    rows = accelerated_test.loc[accelerated_test.index.repeat(41)].assign(fraction=np.tile(np.arange(41) / 40, 150))
    drift = rows.fraction * np.where(rows.failed, 10.5, 5)
    table = rows.assign(hours=rows.hours * rows.fraction, drift=drift).drop(columns=["fraction", "failed"])
    model = rul.fit(table, unit="unit", time="hours", signal="drift", limit=10, **STRESS)
    hours = np.arange(20.0)
    units = [
        pd.DataFrame({"unit": name, "hours": hours, "drift": rate * hours}) for name, rate in (("A", 1), ("B", 0.01))
    ]
    ranking = predict_by_unit(model, pd.concat(units).assign(celsius=100), horizon=10)
    assert ranking.status.tolist() == ["past_limit", "in_service"]
    assert ranking.failure_chance.round(1).tolist() == [1, 0]


@pytest.mark.parametrize("failure_ages", [[], [400, 900]])
def test_weibayes_predicts_bounds_only(failure_ages):
    table = build_table(np.r_[failure_ages, np.full(20, np.inf)], 1000)
    model = rul.fit(table, shape=2, **COLUMNS)
    scale = np.sqrt(2 * (table.hours**2).sum() / stats.chi2.ppf(0.95, 2 * len(failure_ages) + 2))
    assert model.verdict.name == "life_bound"
    assert model.distributions.scale_lower[0] == pytest.approx(scale)
    unit = model.predict(build_units([500]), horizon=500).iloc[0]
    assert unit.failure_chance == pytest.approx(-np.expm1((500**2 - 1000**2) / scale**2), rel=0.005)
    assert unit[["rul", "median", "upper"]].isna().all()
    assert unit.lower > 0
    assert unit.issues == "weibayes_bound"
    assert (model.spares(build_units(np.full(500, 900))).lower == 0).all()
    with pytest.raises(InputError, match=r"data\.shape"):
        rul.fit(table, **COLUMNS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "trees", **STRESS}, "data.stress requires model=auto"),
        ({"model": "history_rnn", "shape": 2}, "data.shape requires model=auto"),
        ({"use": {"celsius": 25}}, "data.use names celsius"),
        ({"use": {"celsius": -300}, **STRESS}, "-300"),
        ({"model": "life_distribution", "family": "lognormal", "shape": 2}, "Weibull shape"),
    ],
)
def test_inapplicable_assumption_is_rejected(accelerated_test, options, message):
    with pytest.raises(InputError, match=message):
        rul.fit(accelerated_test, **options, **COLUMNS)


@pytest.mark.parametrize("use", [{"volts": 5}, {"celsius": "hot"}, {"celsius": np.nan}, 25])
def test_invalid_use_condition_is_rejected(accelerated_test, use):
    with pytest.raises(InputError, match="celsius"):
        rul.fit(accelerated_test, **STRESS, **COLUMNS).estimate_lives(use)


@pytest.mark.filterwarnings("ignore")
def test_checkpoint_of_auto_restores_distribution(lifetimes, tmp_path):
    model = Auto()
    trainer = Trainer(max_epochs=1, logger=False, enable_checkpointing=False, enable_progress_bar=False)
    trainer.fit(model, TableDataModule(lifetimes, **COLUMNS))
    trainer.save_checkpoint(tmp_path / "last.ckpt")
    restored = Auto.load_from_checkpoint(tmp_path / "last.ckpt").predictor
    assert restored.metadata.distributions == model.predictor.metadata.distributions


@pytest.mark.slow
def test_commands_report_accelerated_test(accelerated_test, run_rul, tmp_path, capsys):
    accelerated_test.to_csv(tmp_path / "test.csv", index=False)
    run = tmp_path / "runs" / "accelerated"
    options = [f"data.{name}={value}" for name, value in COLUMNS.items()]
    options += ["data.stress={celsius: arrhenius}", "data.use={celsius: 40}", "logger=none"]
    run_rul("train", "data=table", f"data.path={tmp_path / 'test.csv'}", *options, f"output={run}")
    assert "acceleration factor" in capsys.readouterr().out
    metrics = json.loads((run / "metrics.json").read_text())
    summary = metrics["life_data"]["all"]
    assert summary["families"].keys() == {"weibull", "lognormal", "exponential"}
    assert metrics["weibull"]["all"] == {"shape": summary["shape"], "scale": summary["scale"]}
    assert summary["b10"] == summary["levels"][0]["b10"] == pytest.approx(rul.load(run).estimate_lives().b10[0])
    assert summary["condition"] == {"celsius": 40}
    assert metrics["ranking"]["concordance"] > 0.7
    assert (run / "report.html").read_text().count("<img") == 3
