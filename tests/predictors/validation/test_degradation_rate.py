"""Units and fleets that degrade at another rate than the training units, on simulated pumps."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import rul
from rul.predictors.validation.degradation_rate import RateReference
from rul.predictors.validation.fleet_rate import compute_distinct_fraction, estimate_fleet_ratio
from rul.sources.simulated_fleet import simulate_fleet

MEDIAN_LIFE = 60
LOG_LIFE_STD = 0.2


def simulate_lives(unit_count, rate=1, seed=1):
    return simulate_fleet(unit_count, MEDIAN_LIFE / rate, np.random.default_rng(seed), LOG_LIFE_STD)


def truncate_lives(fleet, low=0.3, high=0.97):
    """Keep a random fraction of each life. `remaining_life` stays the true one."""
    last_ages = fleet.end_age * np.random.default_rng(2).uniform(low, high, len(fleet))
    return fleet.select_rows(fleet.age <= last_ages[fleet.unit_index])


def estimate_ratio(reference, fleet):
    return estimate_fleet_ratio(reference, reference.measure_rates(fleet, fleet).select_rows(fleet.last_row))


@pytest.fixture(scope="module")
def reference():
    fleet = simulate_lives(30, seed=0)
    return RateReference.fit(fleet, fleet)


@pytest.fixture(
    scope="module",
    params=["threshold", *(pytest.param(name, marks=pytest.mark.slow) for name in ("trees", "history_rnn"))],
)
def predictor(request, to_frame):
    options = {
        "threshold": {"signal": "vibration", "limit": 4.5},
        "trees": {"model": "trees"},
        "history_rnn": {"model": "history_rnn", "members": 2, "trainer": {"max_epochs": 5}},
    }[request.param]
    return rul.fit(to_frame(simulate_lives(30, seed=0)), unit="unit", time="cycle", failed=True, test=0, **options)


@pytest.mark.parametrize("rate", [1 / 3, 1, 3])
def test_other_rate_is_covered_and_flagged(predictor, to_frame, rate):
    fleet = truncate_lives(simulate_lives(80, rate))
    ranking = predictor.predict(to_frame(fleet)).set_index("unit").loc[fleet.names]
    true_life = pd.Series(fleet.remaining_life[fleet.last_row], fleet.names)
    assert true_life.between(ranking.lower, ranking.upper).mean() >= 0.85
    if rate == 1:
        assert ranking.unreliable.mean() <= 0.03
    else:
        assert ranking.unreliable.all()
        assert ranking.warning.str.contains("degradation rate").all()


def test_single_fast_unit_is_rescaled_and_flagged_alone(predictor, to_frame):
    fast = to_frame(truncate_lives(simulate_lives(1, rate=4), 0.8, 0.8)).assign(unit="fast")
    ordinary = to_frame(truncate_lives(simulate_lives(20)))
    ranking = predictor.predict(pd.concat([fast, ordinary])).set_index("unit")
    assert ranking.index[ranking.unreliable == 1].tolist() == ["fast"]
    assert ranking.issues["fast"] == "unusual_degradation_rate"
    assert ranking.rul["fast"] == pytest.approx(len(fast) / 4, rel=0.5)


@pytest.mark.parametrize("rate", [1 / 3, 3])
def test_curves_ignore_later_rows_and_other_units(predictor, to_frame, rate):
    fleet = simulate_lives(6, rate)
    is_kept = (fleet.unit_index == 0) & (fleet.age < 0.8 * fleet.end_age[0])
    assert (predictor.model.select_time_factors(predictor.model.align_columns(fleet))[is_kept] != 1).any()
    expected = predictor.curves(to_frame(fleet))[is_kept]
    actual = predictor.curves(to_frame(fleet.select_rows(is_kept)))
    np.testing.assert_allclose(actual[["rul", "lower", "upper"]], expected[["rul", "lower", "upper"]], atol=1e-3)


@pytest.mark.parametrize("rate", [1 / 3, 1 / 2, 2 / 3, 1.5, 2, 3])
@pytest.mark.parametrize("entry_fraction", [0, 0.5])
def test_fleet_ratio_is_the_true_rate(reference, rate, entry_fraction):
    fleet = truncate_lives(simulate_lives(100, rate))
    fleet = fleet.select_rows(fleet.age >= entry_fraction * fleet.age[fleet.last_row][fleet.unit_index])
    assert estimate_ratio(reference, fleet) == pytest.approx(rate, rel=0.2)


@pytest.mark.parametrize("age", [5, 20, 45, 60, 75])
def test_survivors_of_one_age_have_the_training_rate(reference, age):
    fleet = simulate_lives(400)
    assert (
        estimate_ratio(reference, fleet.select_rows((fleet.age <= age) & (fleet.end_age > age)[fleet.unit_index])) == 1
    )


@pytest.mark.parametrize("fraction", [0.2, 0.5, 0.95])
def test_units_at_one_fraction_of_their_life_have_the_training_rate(reference, fraction):
    assert estimate_ratio(reference, truncate_lives(simulate_lives(100), fraction, fraction)) == 1


def test_snapshots_of_one_unit_count_once():
    fleet = simulate_lives(10)
    snapshots = fleet.concatenate([fleet.select_rows(fleet.age <= age) for age in (10, 20, 30, 30)])
    assert compute_distinct_fraction(fleet) == 1
    assert compute_distinct_fraction(snapshots) == 1 / 4


def test_false_alarms_are_rare_with_five_training_units():
    flagged_fractions = []
    for seed in range(40):
        training = simulate_lives(5, seed=100 + seed)
        reference = RateReference.fit(training, training)
        fleet = truncate_lives(simulate_lives(30, seed=200 + seed))
        is_outlier = reference.find_outliers(reference.measure_rates(fleet, fleet))[fleet.last_row]
        flagged_fractions.append(np.mean(is_outlier | (estimate_ratio(reference, fleet) != 1)))
    assert np.mean(flagged_fractions) <= 0.03


def test_censored_training_units_do_not_bias_the_rate():
    training = simulate_lives(100, seed=0).censor_at(np.full(100, 0.95 * MEDIAN_LIFE))
    fleet = simulate_lives(100)
    evidence = RateReference.fit(training, training).measure_rates(fleet, fleet)
    assert abs(evidence.log_rate[fleet.last_row].mean()) < 0.07  # the failed units alone give -0.2


def test_rate_is_relative_to_units_with_the_same_attribute():
    def simulate_loaded_lives(unit_count, load, rate):
        fleet = simulate_lives(unit_count, rate, seed=unit_count + load)
        readings = np.c_[fleet.readings, np.full(len(fleet.age), load)]
        return replace(fleet, readings=readings, columns=(*fleet.columns, "load"), static_covariates=("load",))

    parts = [simulate_loaded_lives(20, load, rate=load) for load in (1, 3)]
    training = parts[0].concatenate(parts)
    reference = RateReference.fit(training.select_columns(training.sensors), training)
    ratios = []
    for load in (3, 1):
        fleet = truncate_lives(simulate_loaded_lives(60, load, rate=3))
        evidence = reference.measure_rates(fleet.select_columns(fleet.sensors), fleet)
        ratios.append(estimate_fleet_ratio(reference, evidence.select_rows(fleet.last_row)))
    assert ratios == [1, pytest.approx(3, rel=0.2)]


def test_sensors_without_degradation_give_no_reference():
    fleet = simulate_lives(30).select_columns(["ambient"])
    assert RateReference.fit(fleet, fleet) is None


def test_sensor_that_counts_time_does_not_hide_the_rate():
    def add_counter(fleet):
        return replace(fleet, readings=np.c_[fleet.get_column("current"), 7 * fleet.age], columns=("current", "energy"))

    training = add_counter(simulate_lives(30, seed=0))
    fleet = add_counter(truncate_lives(simulate_lives(100, rate=2), low=0.8))
    assert estimate_ratio(RateReference.fit(training, training), fleet) == pytest.approx(2, rel=0.2)


def test_sensors_that_are_never_read_together_give_no_reference():
    fleet = simulate_lives(30)
    is_read = fleet.row_in_unit[:, None] % len(fleet.columns) == np.arange(len(fleet.columns))
    fleet = replace(fleet, readings=np.where(is_read, fleet.readings, np.nan))
    assert RateReference.fit(fleet, fleet) is None


def test_noise_in_many_young_units_is_no_fleet_rate(reference):
    fleet = simulate_lives(3000)
    assert [estimate_ratio(reference, fleet.select_rows(fleet.age <= age)) for age in (3, 4, 6, 8)] == [1] * 4
