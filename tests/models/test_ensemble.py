"""The ensembles of life networks, trained briefly on simulated pumps."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rul.models import BiGRUIVBI, HistoryRNN
from rul.predictors.serialization import model_file
from rul.sources.simulated_fleet import SimulatedFleet, simulate_fleet

MODEL_NAMES = ["bigru_ivbi", "history_rnn"]


@pytest.fixture(scope="module")
def train_single_member(fit_model):
    return lambda model_class, dataset, epochs=3, **options: fit_model(
        model_class(members=1, **options), dataset, epochs, 40, window=8
    )


@pytest.fixture(scope="module", params=["history_rnn", "bigru", "gru", "lstm", "bilstm", "mlp", "tcn", "transformer"])
def model(request, train_single_member, pumps):
    if request.param == "history_rnn":
        return train_single_member(HistoryRNN, pumps, 1)
    return train_single_member(BiGRUIVBI, pumps, 1, encoder=request.param, hidden=16, samples=2)


@settings(max_examples=4)
@given(st.integers(0, 1000))
def test_prediction_is_independent_of_later_rows_and_other_units(model, pumps, seed):
    rng = np.random.default_rng(seed)
    fleet = pumps.test.select_units(range(5))
    readings = np.where(rng.random(fleet.readings.shape) < 0.2, np.nan, fleet.readings)
    fleet = replace(fleet, readings=readings, age=fleet.age * 0.4 + rng.uniform(0, 0.3, len(fleet.age)))
    is_kept = (fleet.unit_index == 3) & (fleet.row_in_unit <= rng.integers(fleet.lengths[3]))
    isolated = model.predict(fleet.select_rows(is_kept))
    in_fleet = model.predict(fleet)[is_kept]
    assert np.isfinite(isolated.quantiles).all()
    np.testing.assert_allclose(isolated.quantiles, in_fleet.quantiles, rtol=1e-3, atol=1e-2)


def test_saved_model_predicts_identically(model, pumps, tmp_path):
    loaded = model_file.load_model(model_file.save_model(model, tmp_path))
    assert np.array_equal(loaded.predict(pumps.test).quantiles, model.predict(pumps.test).quantiles)


def test_point_lies_in_interval_and_variance_decomposes(model, pumps):
    prediction = model.predict(pumps.test)
    lower, upper = prediction.compute_interval()
    assert ((lower >= 0) & (lower <= prediction.point) & (prediction.point <= upper)).all()
    np.testing.assert_allclose(np.hypot(prediction.model_sd, prediction.noise_sd), prediction.sd, rtol=1e-4)


@pytest.mark.parametrize("model_class", [pytest.param(BiGRUIVBI, marks=pytest.mark.slow), HistoryRNN])
def test_censored_units_are_not_treated_as_failures(train_single_member, model_class):
    dataset = SimulatedFleet(units=160, life=40).load()
    rng = np.random.default_rng(0)
    censored = dataset.fleet.censor_at(np.where(rng.random(160) < 0.8, rng.uniform(1, 45, 160), np.inf))
    fleet = simulate_fleet(100, 40, rng)
    censored_prediction, naive_prediction = (
        train_single_member(model_class, replace(dataset, fleet=training)).predict(fleet)
        for training in (censored, replace(censored, failed=np.ones(len(censored), bool)))
    )
    lower, upper = censored_prediction.compute_interval()
    assert (
        abs((censored_prediction.point - fleet.remaining_life).mean())
        < 2.5
        < (fleet.remaining_life - naive_prediction.point).mean()
    )
    assert ((lower <= fleet.remaining_life) & (fleet.remaining_life <= upper)).mean() > 0.88


@pytest.mark.parametrize("name", MODEL_NAMES)
@pytest.mark.slow
def test_intervals_cover_complete_and_late_entry_histories(get_run_directory, name):
    model = model_file.load_model(get_run_directory(name))
    complete = simulate_fleet(150, 60, np.random.default_rng(5))
    for fleet in (complete, complete.select_rows(complete.row_in_unit >= complete.lengths[complete.unit_index] // 2)):
        lower, upper = model.predict(fleet).compute_interval()
        assert 0.89 < ((lower <= fleet.remaining_life) & (fleet.remaining_life <= upper)).mean() < 0.999


@pytest.mark.parametrize("origin", [0, 1])
def test_prediction_is_invariant_to_time_unit_and_network_to_origin(origin, train_single_member, pumps):
    def convert_to_hours(fleet):
        return replace(fleet, age=24 * (fleet.age - origin), end_age=24 * (fleet.end_age - origin))

    def predict(training_fleet, test_fleet):
        predictor = train_single_member(HistoryRNN, replace(pumps, fleet=training_fleet), 1)
        if origin:  # a degradation rate is by definition measured from age 0
            predictor.metadata.rate_reference = None
        return predictor.predict(test_fleet)

    cycles = predict(pumps.fleet, pumps.test)
    hours = predict(convert_to_hours(pumps.fleet), convert_to_hours(pumps.test))
    np.testing.assert_allclose(hours.quantiles / 24, cycles.quantiles, rtol=1e-3, atol=0.01)


def test_short_records_of_old_units_keep_their_time_resolution(train_single_member, pumps):
    aged = replace(pumps, fleet=pumps.fleet.shift_ages(50_000))
    fleet = pumps.test.shift_ages(50_000)
    errors = train_single_member(HistoryRNN, aged, 6).predict(fleet).point - fleet.remaining_life
    assert np.abs(errors[fleet.remaining_life < 20]).mean() < 6


@pytest.mark.parametrize(
    ("model_class", "epochs"), [(HistoryRNN, 3), pytest.param(BiGRUIVBI, BiGRUIVBI.epochs, marks=pytest.mark.slow)]
)
def test_informative_censoring_biases_less_than_treating_it_as_failure(train_single_member, model_class, epochs):
    dataset = SimulatedFleet(units=60, life=40).load()
    rng = np.random.default_rng(0)
    censoring_ages = dataset.fleet.end_age - rng.integers(2, 8, 60)
    censored = dataset.fleet.censor_at(np.where(np.arange(60) % 6, censoring_ages, np.inf))
    fleet = simulate_fleet(100, 40, rng)
    bias, naive_bias = (
        (
            train_single_member(model_class, replace(dataset, fleet=training), epochs).predict(fleet).point
            - fleet.remaining_life
        ).mean()
        for training in (censored, replace(censored, failed=np.ones(len(censored), bool)))
    )
    assert abs(bias) < -naive_bias / 2
