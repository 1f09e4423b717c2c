import json

import numpy as np
import pandas as pd
import pytest

from rul import api
from rul.core.verdict import DO_NOT_USE, USE

START = pd.Timestamp("2025-01-01")
OPTIONS = {"unit": "unit", "time": "date", "failed": "failed", "installed": "installed", "horizon": 7}
DAY_COUNT = 84


def get_date(day):
    return START + pd.to_timedelta(day, "D")


def simulate_fleet(daily_factors, reversal_day=np.inf, unit_count=1200):
    """Return a first and a last row for each unit. Make "b" fails five times as often as "a", until `reversal_day`."""
    rng = np.random.default_rng(0)
    makes = rng.choice(["a", "b"], unit_count)
    is_weak = (makes == "b")[:, None] == (np.arange(len(daily_factors)) < reversal_day)
    hazard = (np.where(is_weak, 0.004, 0.0008) * daily_factors).cumsum(1)
    lives = (hazard < rng.exponential(size=(unit_count, 1))).sum(1) + 1
    units = pd.DataFrame(
        {"unit": range(unit_count), "make": makes, "installed": get_date(-rng.integers(1, 900, unit_count))}
    )
    last_rows = units.assign(date=get_date(lives.clip(max=len(daily_factors))), failed=lives <= len(daily_factors))
    return pd.concat([units.assign(date=START, failed=False), last_rows])


def select_until(table, day):
    """Return `table` as it was known on `day`."""
    return table.assign(date=table.date.clip(upper=get_date(day)), failed=table.failed & (table.date <= get_date(day)))


def fit_weibull(table, **options):
    return api.fit(table, model="weibull", **OPTIONS | options)


@pytest.fixture(autouse=True)
def limit_landmarks(monkeypatch):
    """Cross-validation would otherwise take most of the time."""
    monkeypatch.setattr("rul.evaluation.metrics.landmarks._MAX_MEAN_LANDMARKS_PER_UNIT", 2)


@pytest.fixture(scope="module")
def stationary_table():
    return simulate_fleet(np.ones(DAY_COUNT))


@pytest.mark.slow
def test_train_and_fit_report_the_same_backtest(run_rul, stationary_table, tmp_path):
    stationary_table.to_csv(tmp_path / "fleet.csv", index=False)
    overrides = [f"data.{key}={value}" for key, value in OPTIONS.items() if key != "horizon"]
    overrides += [f"data.path={tmp_path}/fleet.csv", "horizon=7", "logger=none", f"output={tmp_path}/run"]
    run_rul("train", "model=weibull", "data=table", *overrides)
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    verdict = fit_weibull(stationary_table).verdict
    assert (metrics["verdict"], metrics["verdict_reason"]) == tuple(verdict)
    assert verdict.name == USE
    assert verdict.reason.startswith("In a rolling-origin backtest")

    periods = pd.DataFrame(metrics["backtest"]["periods"])
    origins = pd.to_datetime(periods.origin)
    assert origins.iloc[-1] == get_date(DAY_COUNT - 7)
    failure_dates = stationary_table.date[stationary_table.failed]
    observed = [failure_dates.between(origin, origin + pd.Timedelta(days=7), "right").sum() for origin in origins]
    assert periods.observed.tolist() == observed
    assert periods.expected.sum() == pytest.approx(sum(observed), rel=0.25)
    assert periods.origin.iloc[-1] in (tmp_path / "run/report.html").read_text()


def test_stationary_fleet_keeps_its_probabilities(stationary_table):
    model = fit_weibull(stationary_table, backtest=False)
    assert "backtest" not in model.verdict.reason
    ranking = model.predict(stationary_table)
    spares = model.spares(stationary_table)
    model.model.metadata.count_history = None
    pd.testing.assert_frame_equal(ranking, model.predict(stationary_table))
    poisson_spares = model.spares(stationary_table)
    assert (spares.upper - spares.lower).sum() < 1.25 * (poisson_spares.upper - poisson_spares.lower).sum()


@pytest.mark.slow
def test_backtest_knows_nothing_after_its_origins():
    factors = np.ones(DAY_COUNT)
    tables = [simulate_fleet(factors), simulate_fleet(np.r_[factors[:-7], 1.3 * factors[-7:]])]
    first, second = (pd.DataFrame(fit_weibull(table).model.metadata.backtest["periods"]) for table in tables)
    assert second.observed.iloc[-1] > first.observed.iloc[-1]
    pd.testing.assert_frame_equal(first.drop(columns="observed"), second.drop(columns="observed"))


@pytest.mark.slow
def test_relation_that_reverses_is_not_recommended():
    table = simulate_fleet(np.ones(DAY_COUNT), reversal_day=56)
    model = fit_weibull(table)
    assert model.model.metadata.backtest["skill"]["upper"] < 0
    assert model.verdict.name != USE


def test_unforeseen_failure_count_is_rejected():
    verdict = fit_weibull(simulate_fleet(np.repeat([1, 10], [DAY_COUNT - 7, 7]))).verdict
    assert verdict.name == DO_NOT_USE
    assert "did not hold over time" in verdict.reason


def test_short_record_is_said_to_be_untested(stationary_table):
    model = fit_weibull(stationary_table, horizon=60)
    assert model.verdict.name == USE
    assert "too short for a horizon of 60 days" in model.verdict.reason
    assert model.model.metadata.backtest is None


def test_cohort_that_runs_to_failure_is_not_rejected():
    lives = np.ceil(100 * np.random.default_rng(0).weibull(6, 60))
    table = pd.DataFrame({"unit": range(60), "installed": START, "ended": get_date(lives)})
    verdict = api.fit(table, model="weibull", unit="unit", installed="installed", ended="ended", test=0).verdict
    assert verdict.name != DO_NOT_USE
    assert "the units aged together" in verdict.reason


def test_later_failures_update_the_rate_only_in_a_complete_input():
    table = simulate_fleet(np.repeat([1, 3, 0.1], [DAY_COUNT, 21, 21]))
    model = fit_weibull(select_until(table, DAY_COUNT), backtest=False)
    known = select_until(table, DAY_COUNT + 21)
    failed_units = known.unit[known.failed]
    running = known[~known.unit.isin(failed_units)]

    def predict_probabilities(histories, **options):
        return model.predict(histories, **options).set_index("unit").failure_chance.dropna().sort_index()

    complete = predict_probabilities(known)
    without_update = predict_probabilities(running)
    assert 2 < complete.sum() / without_update.sum() < 3.5
    assert model.spares(known).expected[0] == pytest.approx(complete.sum(), rel=1e-4)
    some_failures = known[~known.unit.isin(failed_units[::2])]
    pd.testing.assert_series_equal(predict_probabilities(some_failures), without_update)


@pytest.mark.slow
def test_trees_do_not_extrapolate_the_last_quiet_days():
    rng = np.random.default_rng(0)
    daily_hazard = 0.006 * np.tile([0, 0, 5, 0, 0], 6) * (np.arange(30) < 25)
    lives = np.searchsorted(daily_hazard.cumsum(), rng.exponential(size=1000)) + 1
    unit, day = np.nonzero(np.arange(31) <= lives[:, None])
    table = pd.DataFrame({"unit": unit, "date": get_date(day), "failed": day == lives[unit]})
    table["installed"] = get_date(-rng.integers(1, 900, 1000)[unit])
    table["errors"] = pd.Series(rng.poisson(np.where(lives[unit] - day < 5, 0.3, 0.02))).groupby(unit).cumsum()
    model = api.fit(table, model="trees", backtest=False, **OPTIONS)
    assert model.spares(table).expected[0] > 0.6 * 7 * table.failed.sum() / 30
