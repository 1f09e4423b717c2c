"""Faulty readings of a signal with a threshold never give a reliable long life. All data is simulated."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rul

LIMIT = 7.1
OPTIONS = {"unit": "unit", "time": "day", "signal": "level", "limit": LIMIT}


def simulate_level(row_count, seed=0, life=100, noise=0.04):
    """Rise from 2 to the limit on day `life`."""
    return 2 + 5.1 * (np.arange(row_count) / life) ** 1.5 + np.random.default_rng(seed).normal(0, noise, row_count)


def build_table(**levels):
    return pd.concat(
        [pd.DataFrame({"unit": name, "day": np.arange(len(level)), "level": level}) for name, level in levels.items()],
        ignore_index=True,
    )


def predict(table, **options):
    return rul.trend(**OPTIONS | options).predict(table, horizon=10).set_index("unit")


def predict_one(level, **options):
    return predict(build_table(a=level), **options).loc["a"]


@pytest.fixture(scope="module")
def trained_model():
    lives = range(70, 140, 8)
    history = build_table(**{f"h{life}": simulate_level(life + 4, life, life) for life in lives})
    return rul.fit(history, **OPTIONS, test=0)


@pytest.mark.parametrize("standstill", [np.zeros(8), np.linspace(0.02, 0.05, 8)], ids=["zeros", "noise_floor"])
def test_standstill_is_treated_as_missing(standstill):
    row = predict_one(np.r_[simulate_level(93), standstill])
    assert row.rul < 8
    assert row.unreliable == 1
    assert "standstill" in row.issues


def test_standstill_of_a_falling_signal_is_no_crossing():
    row = predict_one(np.r_[2 * LIMIT - simulate_level(60), np.zeros(5)])
    assert row.status == "in_service"
    assert row.unreliable == 1
    assert row.lower < 36 < row.upper


def test_weekly_standstills_leave_the_life_reliable():
    level = simulate_level(82)
    row = predict_one(np.where(np.arange(82) % 7 >= 5, 0, level))
    assert row.rul == pytest.approx(predict_one(level).rul, rel=0.1)
    assert row.unreliable == 0
    assert row.issues == "earlier_gaps"


def test_signal_that_falls_steadily_to_a_limit_of_zero_has_crossed():
    assert predict_one(np.arange(40, -1, -1.0), limit=0).status == "past_limit"


@pytest.mark.parametrize("ceiling", [None, 5.5], ids=["stuck", "saturated"])
def test_flatline_is_unreliable_and_does_not_extend_the_life(ceiling):
    level = simulate_level(93)
    row = predict_one(np.minimum(level, ceiling) if ceiling else np.r_[level[:60], np.full(33, level[59])])
    assert row.unreliable == 1
    assert "flatline" in row.issues
    assert row.lower < 8
    assert row.rul < 30


def test_constant_signal_is_unreliable_unless_the_fleet_is_quantized():
    assert predict_one(np.full(50, 2.0)).unreliable == 1
    counters = predict(build_table(new=np.zeros(30), old=np.arange(200) // 40, older=np.arange(299) // 50))
    assert not counters.unreliable.any()


def test_signal_in_other_units_of_measure_is_unreliable():
    levels = {f"u{seed}": simulate_level(80, seed) for seed in range(5)}
    ranking = predict(build_table(**levels, inches=simulate_level(95) / 25.4))
    assert ranking.index[ranking.unreliable == 1].tolist() == ["inches"]


def test_two_readings_far_past_the_limit_count_as_a_crossing():
    row = predict_one(np.r_[np.random.default_rng(0).normal(2, 0.1, 60), 12, 13])
    assert row.status == "past_limit"
    assert row.failure_chance == 1
    assert row.rul == 0
    assert row.unreliable == 1


@pytest.mark.parametrize("sign", [1, -1], ids=["rising", "falling"])
def test_units_past_the_limit_throughout_rank_first(sign):
    noise = np.random.default_rng(0).normal(0, 0.04, 60)
    table = build_table(good=simulate_level(60), worse=np.linspace(9, 9.5, 60) + noise, flat=9 + noise)
    table["level"] = LIMIT + sign * (table.level - LIMIT)
    inferred = predict(table)
    stated = predict(table, direction="rising" if sign > 0 else "falling")
    for ranking in inferred, stated:
        assert ranking.status.tolist() == ["past_limit", "past_limit", "in_service"]
    assert inferred.unreliable.tolist() == [1, 1, 0]
    assert stated.unreliable.tolist() == [0, 0, 0]


@pytest.mark.parametrize("rise", [0, 0.5])
def test_lone_unit_that_may_be_past_the_limit_asks_for_the_direction(rise):
    level = np.linspace(9, 9 + rise, 60) + np.random.default_rng(0).normal(0, 0.04, 60)
    assert "unknown_direction" in predict_one(level).issues
    assert predict_one(level, direction="rising").status == "past_limit"
    assert predict_one(level, direction="falling").unreliable == 0


def test_lone_unit_that_approaches_from_the_other_side_is_unreliable():
    noise = np.random.default_rng(0).normal(0, 0.04, (4, 60))
    table = build_table(a=2 + noise[0], b=2 + noise[1], c=2 + noise[2], returning=np.linspace(9.5, 9, 60) + noise[3])
    assert predict(table).unreliable.all()


def test_missing_last_reading_is_unreliable_unless_missing_values_are_common():
    level = np.r_[simulate_level(60), np.nan]
    assert predict_one(level).issues == "no_recent_readings"
    level[::3] = np.nan
    assert predict_one(level).unreliable == 0


def test_reset_begins_a_new_life():
    level = 20 + 2 * (np.arange(266) % 30) + np.random.default_rng(0).normal(0, 0.5, 266)
    row = predict_one(level, limit=90)
    assert row.rul == pytest.approx(10, rel=0.15)
    assert row.unreliable == 1
    assert "reset 8 times" in row.warning


def test_replacement_after_a_crossing_begins_a_new_life():
    row = predict_one(np.r_[simulate_level(110), simulate_level(72, seed=1)])
    assert row.status == "in_service"
    assert row.unreliable == 1
    assert row.lower < 29 < row.upper


def test_top_up_over_several_readings_is_unreliable():
    row = predict_one(simulate_level(100) - (np.arange(100) - 85).clip(0, 6) * 0.6)
    assert row.unreliable == 1
    assert row.issues == "gradual_recovery"


def test_abrupt_dip_past_the_limit_does_not_affect_prediction():
    level = simulate_level(80)
    row = predict_one(level + 8 * np.isin(np.arange(80), [20, 21, 22, 50, 51, 52]))
    assert row.status == "in_service"
    assert row.unreliable == 0
    assert row.issues == "earlier_crossing"
    assert row.lower < 21 < row.upper


def test_screening_does_not_use_later_rows():
    level = np.r_[simulate_level(40), np.zeros(4), simulate_level(90)[44:], np.full(9, 6.0), simulate_level(20, 1)]
    model = rul.trend(**OPTIONS)
    whole = model.curves(build_table(a=level))[["rul", "lower", "upper"]]
    for row_count in 41, 46, 93, 98, 100, 101, 102, 110:
        truncated = model.curves(build_table(a=level[:row_count]))[whole.columns]
        np.testing.assert_allclose(truncated, whole[:row_count], rtol=1e-3)


def test_clean_noisy_signals_have_no_issues():
    levels = {f"u{seed}": simulate_level(30 + seed % 50, seed, noise=0.01 * (1 + seed % 20)) for seed in range(300)}
    assert not predict(build_table(**levels)).unreliable.any()


def test_trained_model_gives_zero_life_past_the_limit(trained_model):
    flat = np.random.default_rng(0).normal(2, 0.04, 30)
    table = build_table(good=simulate_level(60), jumped=np.r_[flat, 12, 13], throughout=flat + 7)
    ranking = trained_model.predict(table).set_index("unit")
    assert ranking.status.to_dict() == {"jumped": "past_limit", "throughout": "past_limit", "good": "in_service"}
    assert ranking.rul.tolist()[:2] == [0, 0]
    assert trained_model.spares(table, horizon=2).lower[0] == 2
    assert trained_model.curves(table).groupby("unit").rul.last()["throughout"] == 0


CORRUPTIONS = {
    "zeros": lambda level, count: np.zeros(count),
    "noise_floor": lambda level, count: np.random.default_rng(count).uniform(0, 0.1, count),
    "missing": lambda level, count: np.full(count, np.nan),
    "sentinel": lambda level, count: np.full(count, -9999),
    "stuck": lambda level, count: np.full(count, level[-count - 1]),
    "inches": lambda level, count: level[-count:] / 25.4,
    "offset": lambda level, count: level[-count:] - 2.5,
    "as_new": lambda level, count: simulate_level(count, count),
}


@settings(max_examples=60)
@given(st.sampled_from(sorted(CORRUPTIONS)), st.integers(1, 40), st.integers(0, 99), st.booleans())
def test_corrupted_recent_readings_never_give_a_reliable_long_life(trained_model, kind, count, seed, is_trained):
    level = simulate_level(95, seed)  # six days from the limit
    level[-count:] = CORRUPTIONS[kind](level, count)
    model = trained_model if is_trained else rul.trend(**OPTIONS)
    row = model.predict(build_table(a=level)).iloc[0]
    assert row.unreliable == 1 or (row.lower < 12 and row.rul < 25)
