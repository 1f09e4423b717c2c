"""`auto`, `trees` and `weibull` on simulated fleets in which most units are censored."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import rul as api
from rul.sources.simulated_field import START_DATE, field_table

OPTIONS = {"unit": "unit", "time": "date", "failed": "failed", "examples": 20_000, "backtest": False}
DAY_COUNT = 40


@pytest.fixture(scope="module")
def history():
    return field_table(1200, days=DAY_COUNT, failing=0.1)[0]


@pytest.fixture(scope="module")
def predictor(history):
    return api.fit(history, **OPTIONS)


@pytest.fixture(scope="module")
def in_service():
    """Other units that are in service after 30 days, and the remaining life of each in days."""
    table, lives = field_table(3000, days=DAY_COUNT, failing=0.1, seed=1)
    censored = table[(table.unit.map(lives) > 30) & (table.date <= get_date(30))]
    return censored.drop(columns="failed").assign(unit="S" + censored.unit), (lives - 30).add_prefix("S")


def get_date(day_index):
    return START_DATE + pd.Timedelta(days=day_index)


def test_auto_ranks_failures_with_precursors_and_predicts_their_count(predictor, in_service):
    table, true_life = in_service
    ranking = predictor.predict(table, horizon=[7, 200]).set_index("unit")
    assert predictor.verdict.name == "use"
    assert "trees" in repr(predictor)
    assert (true_life[ranking.index[:15]] <= 14).mean() > 0.85  # of all units, 4%
    assert ranking.failure_chance_7.sum() == pytest.approx((true_life[ranking.index] <= 7).sum(), rel=0.3)
    scale, shape = predictor.model.age_only_baseline.baseline_distribution
    # Far beyond the follow-up, only the Weibull tail remains.
    tail_probability = 1 - np.exp((30 / scale) ** shape - (230 / scale) ** shape)
    assert ranking.failure_chance_200.mean() == pytest.approx(tail_probability, rel=0.1)
    assert ranking.failure_chance.equals(ranking.failure_chance_7)
    assert ranking.upper[30:].isna().all()
    assert ranking.upper_date[30:].isna().all()
    assert ranking.lower.notna().all()


@pytest.mark.parametrize(
    ("model", "options"), [("auto", {}), ("history_rnn", {"members": 1, "trainer": {"max_epochs": 1}})]
)
def test_noise_sensors_do_not_beat_age_and_weibull_tail_extrapolates(model, options):
    table, lives = field_table(500, shape=1, failing=0.1, days=DAY_COUNT, warned=0, seed=3)
    predictor = api.fit(
        table.drop(columns="errors"), model=model, unit="unit", time="date", failed="failed", test=0, **options
    )
    ranking = predictor.predict(table[table.unit.map(lives) > DAY_COUNT], horizon=2 * DAY_COUNT)
    assert predictor.verdict.name != "use"
    assert model != "auto" or predictor.model.candidate_weights == {"age alone": 1}
    assert 0.19 / 1.5 < ranking.failure_chance.min() <= ranking.failure_chance.max() < 0.19 * 1.5


def test_prediction_is_independent_of_later_rows_and_other_units(predictor, history):
    failed_histories = history[history.unit.isin(history.unit[history.failed][:5])]
    full = predictor.curves(history.head(5000))
    truncated = predictor.curves(failed_histories[failed_histories.date <= get_date(12)])
    columns = ["rul", "lower", "median"]
    pd.testing.assert_frame_equal(truncated[columns], truncated[["unit", "time"]].merge(full)[columns], rtol=1e-4)


def test_faulty_readings_are_flagged_and_ignored(predictor, in_service):
    table = in_service[0][in_service[0].unit.isin(in_service[0].unit.unique()[:200])]
    clean = predictor.predict(table).set_index("unit")
    last = table.date == get_date(30)
    assert clean.unreliable.mean() < 0.02
    with_sentinel = predictor.predict(table.assign(errors=table.errors.mask(last, -9999))).set_index("unit")
    assert with_sentinel.warning.str.contains("-9999").all()
    assert with_sentinel.failure_chance.median() < 2 * clean.failure_chance.median()
    without_readings = predictor.predict(table.assign(errors=np.nan))
    assert without_readings.warning.str.contains("errors: no readings").all()
    assert without_readings.failure_chance.min() > 1.3 * clean.failure_chance.median()  # missing is not zero
    unknown_site = predictor.predict(table.assign(site="east"))
    assert unknown_site.warning.str.contains("site: missing, or not seen").all()


def test_as_of_conditions_on_survival_to_that_date(predictor, history, in_service):
    table = in_service[0][in_service[0].unit.isin(in_service[0].unit.unique()[:200])]
    truncated = predictor.predict(table[table.date <= get_date(20)], horizon=5)
    pd.testing.assert_frame_equal(predictor.predict(table, as_of=get_date(20), horizon=5), truncated)
    current, later = (
        predictor.predict(table, **options).set_index("unit").query("lower > 5").sort_index()
        for options in ({"horizon": [3, 8]}, {"horizon": 5, "as_of": "2025-02-03"})
    )
    conditional_probability = (current.failure_chance_8 - current.failure_chance_3) / (1 - current.failure_chance_3)
    np.testing.assert_allclose(later.failure_chance, conditional_probability[later.index], rtol=1e-3)
    assert (later.rul_date - get_date(33)).dt.total_seconds().to_numpy() / 86400 == pytest.approx(later.rul, abs=0.01)


@pytest.mark.slow
def test_spares_intervals_include_parameter_uncertainty():
    rng = np.random.default_rng(0)
    is_covered = []
    is_within_poisson_error = []
    in_service = pd.DataFrame({"fan": np.arange(5000), "hours": 40})
    for _ in range(12):
        lives = rng.exponential(400, 400)
        table = pd.DataFrame({"fan": np.arange(400), "hours": lives.clip(max=40), "failed": lives < 40})
        model = api.fit(table, model="weibull", unit="fan", time="hours", failed="failed", test=0)
        spares = model.spares(in_service, horizon=20, periods=3)
        observed_count = np.histogram(rng.exponential(400, 5000), [0, 20, 40, 60])[0]
        is_covered.append(
            (spares.lower <= observed_count)
            & (observed_count <= spares.upper)
            & (observed_count.cumsum() <= spares.spares)
        )
        is_within_poisson_error.append(abs(observed_count - spares.expected) < 2 * np.sqrt(spares.expected))
    assert np.mean(is_covered) > 0.85 > 0.6 > np.mean(is_within_poisson_error)
    rate = model.predict(in_service.assign(hours=20), horizon=1).failure_chance[0]  # constant under renewal
    assert spares.of_replacements.sum() == pytest.approx(5000 * (60 * rate) ** 2 / 2, rel=0.4)
    assert spares.expected.sum() == pytest.approx(model.predict(in_service, horizon=60).failure_chance.sum(), rel=1e-3)


def test_failed_units_are_flagged_and_need_no_spares(predictor, history):
    ranking = predictor.predict(history)
    failed_units = history.unit[history.failed]
    assert set(ranking.unit[ranking.warning.str.contains("failed already")]) == set(failed_units)
    expected = predictor.spares(history).expected[0]
    assert expected == pytest.approx(ranking.failure_chance[~ranking.unit.isin(failed_units)].sum(), rel=1e-4)


def test_recent_rows_restore_ages_from_training_data(predictor, history):
    censored = history[~history.unit.isin(history.unit[history.failed & (history.date <= get_date(35))])]
    full, recent_only = (
        predictor.predict(rows, as_of=get_date(35)) for rows in (censored, censored[censored.date > get_date(30)])
    )
    # The 12 riskiest units are nearly tied, at 74% to 80%, so only their set is meaningful.
    assert len(set(full.unit[:12]) & set(recent_only.unit[:12])) >= 11
    assert recent_only.failure_chance.sum() == pytest.approx(full.failure_chance.sum(), rel=0.25)
    ages = predictor.read(censored[censored.date > get_date(30)]).fleet
    assert np.median(ages.age[ages.first_row]) == 31


def test_horizon_beyond_extrapolation_limit_is_rejected(predictor, in_service):
    with pytest.raises(api.InputError, match="sees less than 800 days"):
        predictor.predict(in_service[0], horizon=1000)


def test_categories_are_matched_by_name():
    rng = np.random.default_rng(0)
    site = rng.choice(["dry", "mild", "wet"], 1500)
    lives = rng.exponential(np.where(site == "wet", 100, 1000))
    table = pd.DataFrame({"fan": np.arange(1500), "hours": lives.clip(max=rng.uniform(20, 90, 1500)), "site": site})
    table["failed"] = table.hours == lives
    model = api.fit(table[:1000], model="weibull", unit="fan", time="hours", failed="failed", test=0)
    ranking = model.predict(table[1000:].assign(hours=10), horizon=20).merge(
        table.astype({"fan": str}), left_on="unit", right_on="fan"
    )
    assert ranking.groupby("site").failure_chance.mean().tolist() == pytest.approx([0.02, 0.02, 0.18], rel=0.35)
    assert model.evaluate(table[1000:].query("site != 'dry'")).metrics["ranking"]["concordance"] > 0.65


@pytest.mark.slow
def test_event_logs_alone_identify_the_failing_part():
    rng = np.random.default_rng(0)
    rows = []
    for machine in range(40):
        for part, code in (("belt", "squeal"), ("motor", "heat")):
            times = rng.exponential(80, 20).cumsum() + 2
            rows += [(machine, get_date(0) + pd.Timedelta(hours=round(24 * t)), part, code) for t in times[times < 300]]
    failures = pd.DataFrame(rows, columns=["machine", "date", "part", "code"])
    codes = failures.drop(columns="part").assign(date=failures.date - pd.Timedelta(days=1))
    logs = {"failures": failures.drop(columns="code"), "codes": codes}
    model = api.fit(**logs, horizon=1, examples=20_000)
    assert model.evaluate(**logs).metrics["ranking"]["average_precision"] > 0.9
    warned = failures[failures.part == "motor"].iloc[20]
    ranking = model.predict(**logs, as_of=warned.date - pd.Timedelta(hours=15)).set_index(["unit", "part"])
    machine_ranking = ranking.loc[str(warned.machine)]
    assert list(machine_ranking.index) == ["motor", "belt"]
    assert (machine_ranking.likeliest_cause == "motor").all()
    assert machine_ranking.failure_chance["motor"] > 0.8 > 0.1 > machine_ranking.failure_chance["belt"]


@pytest.mark.slow
def test_cli_backtest_matches_api_and_reports_ranking_changes(run_rul, history, tmp_path, capsys):
    history.to_csv(tmp_path / "all.csv", index=False)
    history[history.date <= get_date(28)].to_csv(tmp_path / "known.csv", index=False)
    options = "data=table", "data.unit=unit", "data.time=date", "data.failed=failed", "model.examples=5000", "horizon=7"
    run_rul("train", *options, f"data.path={tmp_path}/all.csv", "data.backtest=2025-01-29", f"output={tmp_path}/run")
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    observed_count = history[history.failed].date.between(get_date(29), get_date(35)).sum()
    assert (metrics["verdict"], metrics["model"], metrics["ranking"]["observed"]) == ("use", "auto", observed_count)
    assert metrics["ranking"]["average_precision"] > 5 * metrics["age_only"]["ranking"]["average_precision"]
    reference = api.fit(tmp_path / "known.csv", **OPTIONS | {"examples": 5000}, test=0, horizon=7)
    pd.testing.assert_frame_equal(api.load(tmp_path / "run").predict(history), reference.predict(history))

    capsys.readouterr()
    arguments = "predict", f"run={tmp_path}/run", f"input={tmp_path}/all.csv", "curves=3"
    run_rul(*arguments, "as_of=2025-01-20", f"output={tmp_path}/before")
    run_rul(*arguments, "as_of=2025-01-27", "horizon=[3,30]", f"earlier={tmp_path}/before", f"output={tmp_path}/after")
    assert capsys.readouterr().out.startswith(f"Use this model. {metrics['verdict_reason']}")
    before, after = (pd.read_csv(tmp_path / name / "predictions.csv", index_col="unit") for name in ("before", "after"))
    current = reference.predict(history, as_of="2025-01-27").set_index("unit").failure_chance
    np.testing.assert_allclose(after.change, (current - before.failure_chance)[after.index], atol=1e-6)
    ranked = before.index[before.status == "in_service"]
    assert after.earlier_rank[ranked].tolist() == list(range(1, len(ranked) + 1))
    page = (tmp_path / "after/report.html").read_text()
    assert after.change[after.warning.isna()].idxmax() in page.split("What changed")[1]
    assert "unknown" in page
    assert not re.search(r"\bnan\b", page)
    assert len(pd.read_csv(tmp_path / "after/spares.csv")) == 4


@pytest.mark.slow
def test_batched_failure_dates_do_not_bias_predictions():
    table, lives = field_table(1500, shape=1, failing=0.2, days=60, warned=0.9, seed=2)
    recorded_lives = np.ceil(lives.clip(upper=70) / 10) * 10
    late = table[table.failed].loc[lambda rows: rows.index.repeat((recorded_lives - lives)[rows.unit].astype(int))]
    late = late.assign(date=late.date + pd.to_timedelta(late.groupby("unit").cumcount() + 1, "D"))
    table = pd.concat([table, late]).assign(
        failed=lambda rows: rows.date == rows.unit.map(recorded_lives.map(get_date))
    )
    metrics = api.fit(table, **OPTIONS | {"backtest": get_date(48)}, horizon=3).evaluate(table).metrics["ranking"]
    assert metrics["expected"] > 0.25 * metrics["observed"]
    assert metrics["average_precision"] > 0.5


def test_narrow_lifetime_distribution_gives_narrow_intervals():
    rng = np.random.default_rng(0)
    lives = np.ceil(300 * rng.weibull(90, 20)).astype(int)
    table = pd.concat(
        pd.DataFrame({"unit": unit, "day": np.arange(life + 1), "noise": rng.normal(50, 1, life + 1)})
        for unit, life in enumerate(lives)
    )
    fast_options = {"examples": 2000, "members": 2, "trainer": {"max_epochs": 1, "limit_train_batches": 2}}
    model = api.fit(table, unit="unit", time="day", failed=True, test=0, **fast_options)
    assert model.verdict.name == "no_better_than_age"
    in_service = table[table.unit == lives.argmax()].iloc[:280]
    curve = model.curves(in_service.assign(noise=in_service.noise.mask(in_service.day > 200)))  # a sensor dropout
    assert (curve.time + curve.rul).to_numpy() == pytest.approx(np.median(lives), rel=0.01)
    assert (curve.upper - curve.lower).max() < 2 * np.ptp(lives)
    too_old = model.predict(in_service.assign(day=in_service.day * 2)).iloc[0]  # an age that the Weibull rules out
    assert too_old.unreliable
    assert too_old.upper > 5 * np.ptp(lives)


def test_age_ruled_out_by_weibull_is_unreliable():
    lives = 100 * np.random.default_rng(0).weibull(25, 40)
    model = api.fit(pd.DataFrame({"unit": range(40), "day": lives}), unit="unit", time="day", failed=True)
    ranking = model.predict(pd.DataFrame({"unit": ["a", "b"], "day": lives.max() * np.array([0.98, 1.1])}))
    assert ranking.set_index("unit").unreliable.to_dict() == {"a": 0, "b": 1}


def test_baseline_levels_match_columns_when_network_adds_operating_condition(pumps, to_frame):
    table = to_frame(pumps.fleet.select_units(range(12)))
    table.insert(0, "duty", np.random.default_rng(0).uniform(5000, 6000, len(table)))
    options = {"sensors": ["flow", "vibration"], "conditions": ["duty"], "hidden": 4, "members": 2, "trees": 5}
    trainer = {"max_epochs": 1, "limit_train_batches": 2}
    model = api.fit(table, unit="unit", time="cycle", failed=True, test=0, trainer=trainer, **options).model

    assert list(model.columns) == ["duty", "flow", "vibration"]
    expected_levels = table.groupby("unit").head(3)[list(model.columns)].median()
    np.testing.assert_allclose(model.training_domain.column_statistics.baseline_levels, expected_levels, rtol=0.2)
