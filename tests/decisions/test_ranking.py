"""Which units are in service, their ranks, and the failures to expect of them. All data is simulated."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import rul as package
from rul.decisions.ranking import FleetRiskRanking
from rul.decisions.spares import build_spares_table
from rul.reports.life.ranking import build_ranking_page
from rul.workflows.predict import PredictionRequest, read_lives

TODAY = pd.Timestamp("2023-01-01")
TREND = {"unit": "unit", "time": "day", "signal": "wear", "limit": 10}


@pytest.fixture(scope="module")
def asset_table():
    """Weibull lives of shape 3 and scale 1,000 days, as known on `TODAY`."""
    rng = np.random.default_rng(0)
    installed = TODAY - pd.to_timedelta(rng.integers(1, 1800, 400), "D")
    failure_date = installed + pd.to_timedelta(np.ceil(1000 * rng.weibull(3, 400)), "D")
    table = pd.DataFrame({"unit": np.arange(400).astype(str), "installed": installed})
    return table.assign(ended=failure_date.where(failure_date <= TODAY))


@pytest.fixture(scope="module")
def flagged_table(asset_table):
    return asset_table.drop(columns="ended").assign(
        date=asset_table.ended.fillna(TODAY), failed=asset_table.ended.notna()
    )


@pytest.fixture(scope="module")
def flag_model(flagged_table):
    return package.fit(flagged_table, model="weibull", unit="unit", installed="installed", time="date", failed="failed")


def compute_true_failure_count(asset_table, date, horizon):
    is_in_service = (asset_table.installed <= date) & ~(asset_table.ended <= date)
    age = (date - asset_table.installed[is_in_service]).dt.days
    return (1 - np.exp((age / 1000) ** 3 - ((age + horizon) / 1000) ** 3)).sum(), set(asset_table.unit[is_in_service])


def simulate_wear(**row_counts):
    """Each unit reaches the limit on day 100."""
    rng = np.random.default_rng(0)
    return pd.concat(
        pd.DataFrame(
            {"unit": name, "day": np.arange(count), "wear": np.arange(count) / 10 + rng.normal(0, 0.03, count)}
        )
        for name, count in row_counts.items()
    )


def test_failed_units_come_last_with_no_rank_and_no_life(flag_model, flagged_table):
    ranking = flag_model.predict(flagged_table)
    in_service_count = (~flagged_table.failed).sum()
    in_service = ranking[:in_service_count]
    failed = ranking[in_service_count:]
    assert in_service["rank"].tolist() == list(range(1, in_service_count + 1))
    assert in_service.failure_chance.is_monotonic_decreasing
    assert (set(in_service.status), set(failed.status)) == ({"in_service"}, {"failed"})
    assert failed[["rank", "rul", "lower", "upper", "median", "failure_chance", "act_by"]].isna().all(axis=None)


@pytest.mark.parametrize("as_of", [None, TODAY, TODAY - pd.Timedelta(days=400)], ids=str)
@pytest.mark.parametrize("outcome", ["failed", "ended", "censored"])
def test_spares_count_only_units_in_service_at_as_of(asset_table, flagged_table, outcome, as_of):
    table = asset_table if outcome == "ended" else flagged_table.assign(censored=~flagged_table.failed)
    table = table.drop(columns={"failed": "censored", "censored": "failed", "ended": []}[outcome])
    options = {outcome: outcome} | ({} if outcome == "ended" else {"time": "date"})
    model = package.fit(table, model="weibull", unit="unit", installed="installed", **options)
    expected_count, in_service_units = compute_true_failure_count(asset_table, as_of or TODAY, 180)
    ranking = model.predict(table, as_of=as_of)
    assert set(ranking.unit[ranking.status == "in_service"]) == in_service_units
    assert model.spares(table, horizon=180, as_of=as_of).expected[0] == pytest.approx(expected_count, rel=0.15)


def test_counted_rows_need_the_spares_of_as_many_repeated_rows(flag_model, flagged_table):
    table = flagged_table[:40]
    counts = np.arange(1, 41)
    repeated = table.loc[table.index.repeat(counts)].assign(unit=np.arange(counts.sum()).astype(str))
    request = PredictionRequest.from_mapping(table, {"horizon": 180})
    dataset = read_lives(flag_model.model, request)
    fleet = replace(dataset.fleet, counts=dataset.fleet.names.astype(int) + 1)
    ranking = FleetRiskRanking(flag_model.model, fleet, request.options)
    spares = build_spares_table(ranking)
    pd.testing.assert_frame_equal(spares, flag_model.spares(repeated, horizon=180), rtol=1e-3, atol=1)
    assert ranking.table["count"].tolist() == (ranking.table.unit.astype(int) + 1).tolist()
    cards = build_ranking_page(ranking, dataset, np.zeros(0, int), spares, None).cards
    assert f"{spares.expected[0]:,.1f}" in [card.value for card in cards]


def test_flag_in_every_row_does_not_fail_a_unit_before_its_last_row():
    history = simulate_wear(**{f"u{count}": count for count in range(80, 140, 6)}).assign(failed=True)
    model = package.fit(history, model="weibull", unit="unit", time="day", failed="failed", ignore="wear")
    ranking = model.predict(history, as_of=90)
    assert set(ranking.unit[ranking.status == "failed"]) == {"u80", "u86"}


def test_earlier_rank_is_the_earlier_rankings_rank(flag_model, flagged_table):
    earlier = flag_model.predict(flagged_table, as_of="2022-06-01")
    ranking = flag_model.predict(flagged_table, earlier=earlier).set_index("unit")
    assert ranking.earlier_rank[earlier.unit].tolist() == earlier["rank"].tolist()
    without_ranks = earlier.drop(columns="rank").fillna({"failure_chance": 1})
    assert (
        flag_model.predict(flagged_table, earlier=without_ranks).earlier_rank.tolist() == ranking.earlier_rank.tolist()
    )


def test_command_accepts_a_fleet_in_which_every_unit_has_failed(run_rul, flag_model, flagged_table, tmp_path):
    flagged_table[flagged_table.failed].to_csv(tmp_path / "input.csv", index=False)
    run = flag_model.save(tmp_path / "run").parent
    run_rul("predict", f"run={run}", f"input={tmp_path / 'input.csv'}", f"output={tmp_path / 'output'}")
    assert set(pd.read_csv(tmp_path / "output" / "predictions.csv").status) == {"failed"}
    assert not pd.read_csv(tmp_path / "output" / "spares.csv").spares.any()


def test_failure_interval_starts_at_the_number_past_the_limit():
    table = simulate_wear(**{f"past{index}": 110 for index in range(40)}, young=30)
    first_period = package.trend(**TREND).spares(table, horizon=5).iloc[0]
    assert (first_period.lower, first_period.spares) == (40, 40)


@pytest.mark.parametrize(("other_row_count", "unreliable"), [(40, 0), (150, 1)])
def test_future_change_leaves_the_unit_in_the_ranking(other_row_count, unreliable):
    table = simulate_wear(a=93, b=other_row_count)
    table["wear"] = table.wear.where(table.unit == "a", table.wear / 3)
    changes = pd.DataFrame({"unit": ["a"], "day": [120]})
    first = package.trend(**TREND).predict(table, changes=changes).iloc[0]
    assert (first.unit, first.issues, first.unreliable) == ("a", "pending_change", unreliable)
    assert first.rul == pytest.approx(8, abs=2)


def test_unit_without_readings_since_its_change_is_listed_as_unreliable():
    table = simulate_wear(a=60, b=70).assign(day=lambda rows: TODAY + pd.to_timedelta(rows.day, "D"))
    changes = pd.DataFrame({"unit": ["a"], "day": [TODAY + pd.Timedelta(days=68)]})
    row = package.trend(**TREND).predict(table, changes=changes).set_index("unit").loc["a"]
    assert (row.status, row.unreliable, np.isnan(row.rul)) == ("in_service", 1, True)


def test_unit_whose_counter_restarts_is_unreliable():
    table = simulate_wear(**{f"u{index}": 50 for index in range(40)})
    table = pd.concat([table, simulate_wear(restarted=60), simulate_wear(restarted=20).eval("day = day + 0.5")])
    ranking = package.trend(**TREND).predict(table).set_index("unit")
    assert ranking.issues[ranking.unreliable == 1].to_dict() == {"restarted": "counter_restart"}


def test_unit_without_a_meter_reading_is_unreliable():
    table = simulate_wear(a=60, b=60).assign(date=lambda rows: TODAY + pd.to_timedelta(rows.day, "D"))
    table["day"] = table.day.where(table.unit == "a")
    model = package.trend(**TREND | {"time": "date", "age": "day"}, time_unit="days")
    assert model.predict(table).set_index("unit").issues.to_dict() == {"a": "", "b": "missing_age"}


def test_changes_as_a_list_is_an_input_error():
    with pytest.raises(package.InputError, match="changes"):
        package.trend(**TREND).predict(simulate_wear(a=60), changes=[100])
