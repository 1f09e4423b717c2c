"""Trees that are trained on simulated counted, truncated and interval-censored tables, against the truth."""

import numpy as np
import pandas as pd
import pytest

import rul as api
from rul.core.errors import InputError

OPTIONS = {"unit": "unit", "time": "months", "failed": "failed", "examples": 8000, "trees": 40}


def compute_true_probability(age, horizon, scale=60):
    return -np.expm1((age / scale) ** 2 - ((age + horizon) / scale) ** 2)


def simulate_inspections(unit_count):
    """Yearly inspections with a sensor of pure noise, which reads far higher once the unit has failed."""
    rng = np.random.default_rng(0)
    lifetimes = 60 * rng.weibull(2, unit_count)
    table = pd.DataFrame(
        {"unit": np.arange(unit_count).repeat(7), "months": np.resize(12 * np.arange(7), 7 * unit_count)}
    )
    table = table[table.months < lifetimes[table.unit] + 12]
    failed = table.months >= lifetimes[table.unit]
    return table.assign(failed=failed, noise=rng.normal(size=len(table)) + 3 * failed)


def test_trees_learn_neither_the_grid_nor_readings_after_failure():
    table = simulate_inspections(800)
    predictor = api.fit(table, model="trees", interval_censored=True, keep=["noise"], **OPTIONS)
    in_service = table[table.unit.isin(table.unit[(table.months == 36) & ~table.failed]) & (table.months <= 36)]
    ranking = predictor.predict(in_service, horizon=[3, 12])
    assert predictor.verdict.name == "no_better_than_age"
    for horizon in (3, 12):
        expected = compute_true_probability(36, horizon)
        assert ranking[f"failure_chance_{horizon}"].mean() == pytest.approx(expected, rel=0.12)
    assert (ranking.lower > 0).all()
    assert "true_rul" not in predictor.evaluate(table).predictions


@pytest.mark.slow
def test_trees_find_interaction_without_main_effects():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.choice(["a", "b"], (2000, 2)), columns=["make", "site"]).rename_axis("unit").reset_index()
    scales = np.where(table.make == table.site, 40, 90)
    lifetimes = scales * rng.weibull(2, len(table))
    training_table = table.assign(months=lifetimes.clip(max=60), failed=lifetimes <= 60)
    predictor = api.fit(training_table, unit="unit", time="months", failed="failed")
    ranking = predictor.predict(table.assign(months=24), horizon=12).astype({"unit": int}).sort_values("unit")
    expected = compute_true_probability(24, 12, scales)
    assert np.abs(ranking.failure_chance - expected).mean() < 0.12 * expected.mean()


@pytest.mark.slow
def test_trees_do_not_depend_on_the_first_row_of_a_unit_without_readings():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"unit": np.arange(1000), "make": np.resize(["a", "b"], 1000), "entry": rng.uniform(0, 40, 1000)}
    )
    lifetimes = 60 * rng.weibull(np.where(table.make == "a", 4, 1))
    table = table.assign(months=np.minimum(lifetimes, table.entry + 30), failed=lifetimes <= table.entry + 30)
    table = table[lifetimes > table.entry]
    predictor = api.fit(table, model="trees", entry="entry", **OPTIONS)
    assert "trees" in predictor.model.candidate_weights
    in_service = table[~table.failed]
    fleet = predictor.read(in_service.drop(columns="entry")).fleet
    longer_fleet, rows = fleet.shift_ages(-10).carry_rows_forward(fleet.last_row, np.full(len(fleet), 10.0))
    expected = predictor.model.predict(fleet, fleet.last_row).compute_cdf(12)
    assert predictor.model.predict(longer_fleet, rows).compute_cdf(12) == pytest.approx(expected, rel=1e-3)


@pytest.mark.slow
def test_millions_of_counted_units_with_rare_failures():
    scales = {"a": 2000, "b": 4000}
    rng = np.random.default_rng(0)
    rows = []
    for make, scale in scales.items():
        counts = rng.multinomial(2_000_000, [*np.diff(compute_true_probability(0, np.arange(0, 49, 6), scale)), 0])
        rows += [(make, 6 * index, 6 * index + 6, True, count) for index, count in enumerate(counts[:-1])]
        rows.append((make, 48, 48, False, counts[-1]))
    table = (
        pd.DataFrame(rows, columns=["make", "start", "months", "failed", "quantity"]).rename_axis("unit").reset_index()
    )
    predictor = api.fit(table, model="trees", count="quantity", interval_start="start", **OPTIONS)
    in_service = table[~table.failed].assign(months=24, start=24)
    expected = compute_true_probability(24, 12, in_service.make.map(scales)) @ in_service.quantity
    assert predictor.verdict.name == "use"
    assert predictor.spares(in_service, horizon=12).expected[0] == pytest.approx(expected, rel=0.1)


def test_network_refuses_counts_that_it_cannot_repeat():
    table = simulate_inspections(50).assign(quantity=1000)
    options = {"unit": "unit", "time": "months", "failed": "failed", "keep": ["noise"]}
    with pytest.raises(InputError, match=r"data\.count gives 50,000 histories"):
        api.fit(table, model="history_rnn", count="quantity", **options)
