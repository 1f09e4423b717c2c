"""Faulty readings at prediction time, on simulated pumps whose true lives are known."""

import numpy as np
import pandas as pd
import pytest

import rul
from rul.sources.simulated_fleet import SENSORS, simulate_fleet

IMMINENT_LIFE = 4
HORIZON = 9
# Bounds on the mean width of the intervals, in days: about 15% above the measured 21, 23 to 25, and 36 to 37.
MAX_CLEAN_WIDTH = 24
MAX_FAULTY_WIDTH = 29
MAX_UNKNOWN_AGE_WIDTH = 43


@pytest.fixture(scope="module")
def predictor(to_frame):
    history = add_dates(to_frame(simulate_fleet(40, 60, np.random.default_rng(0))))
    return rul.fit(history, unit="unit", time="date", failed=True, members=2, test=0, trainer={"max_epochs": 5})


@pytest.fixture(scope="module")
def in_service(to_frame):
    """`rows_from_end` is 0 at each unit's last row. `true_life` is not an input."""
    rng = np.random.default_rng(1)
    fleet = simulate_fleet(150, 60, rng)
    fleet = fleet.select_rows(fleet.age <= np.ceil(fleet.end_age * rng.uniform(0.4, 0.99, 150))[fleet.unit_index])
    return add_dates(to_frame(fleet).assign(true_life=fleet.remaining_life))


def add_dates(frame):
    rows_from_end = frame.groupby("unit").cycle.transform("max") - frame.pop("cycle")
    return frame.assign(
        rows_from_end=rows_from_end, date=pd.Timestamp("2026-06-01") - pd.to_timedelta(rows_from_end, "D")
    ).drop(columns=[] if "true_life" in frame else "rows_from_end")


def predict_ranking(predictor, frame):
    ranking = predictor.predict(frame, horizon=HORIZON).set_index("unit")
    return ranking.assign(true_life=frame.groupby("unit").true_life.last())


def compute_coverage(ranking):
    return ranking.true_life.between(ranking.lower, ranking.upper).mean()


def compute_mean_width(ranking):
    return (ranking.upper - ranking.lower).mean()


def compute_recall(ranking):
    """Return the fraction of imminent failures that have a probability of failure above one half."""
    assert (ranking.true_life <= IMMINENT_LIFE).sum() >= 10
    return (ranking.failure_chance[ranking.true_life <= IMMINENT_LIFE] > 0.5).mean()


def replace_last_readings(frame, rows=1, **values):
    return frame.assign(**{name: frame[name].mask(frame.rows_from_end < rows, value) for name, value in values.items()})


def test_clean_readings_give_narrow_intervals_and_no_flags(predictor, in_service):
    ranking = predict_ranking(predictor, in_service)
    assert compute_coverage(ranking) > 0.9
    assert compute_recall(ranking) > 0.9
    assert compute_mean_width(ranking) < MAX_CLEAN_WIDTH
    assert not ranking.unreliable.any()
    assert (ranking.warning == "").all()


@pytest.mark.parametrize(
    ("sensor", "value", "message"),
    [
        *(("vibration", code, f"{code:g} is impossible") for code in (-9999, 999, 65535, -1, 0, 5000)),
        *(("flow", code, f"{code:g} is impossible") for code in (0, 999.9, -40)),
        ("bearing_temperature", 15, "where wear never leads"),
        ("ambient", 70, "where wear never leads"),
    ],
)
def test_invalid_last_value_is_masked_and_reported(predictor, in_service, sensor, value, message):
    ranking, with_missing_value = (
        predict_ranking(predictor, replace_last_readings(in_service, **{sensor: replacement}))
        for replacement in (value, np.nan)
    )
    pd.testing.assert_series_equal(ranking.rul, with_missing_value.rul)
    assert compute_recall(ranking) > 0.9
    assert ranking.unreliable.all()
    assert ranking.warning.str.contains(f"{sensor}: .*{message}").all()


@pytest.mark.parametrize("reading", [dict.fromkeys(SENSORS, 0), {"vibration": 0.02, "flow": 0.5, "current": 0.1}])
def test_standstill_row_keeps_the_ranking(predictor, in_service, reading):
    ranking = predict_ranking(predictor, replace_last_readings(in_service, **reading))
    assert compute_coverage(ranking) > 0.88
    assert compute_recall(ranking) > 0.9
    assert compute_mean_width(ranking) < MAX_FAULTY_WIDTH
    assert ranking.warning.str.contains("stopped machine").all()


def test_earlier_invalid_value_is_reported_but_not_critical(predictor, in_service):
    ranking = predict_ranking(
        predictor, in_service.assign(flow=in_service.flow.mask(in_service.rows_from_end == 8, -9999))
    )
    assert not ranking.unreliable.any()
    assert ranking.warning.str.contains("-9999").all()


@pytest.mark.parametrize(
    ("sensor", "change"),
    [
        ("vibration", lambda values: values / 25.4),
        ("vibration", lambda values: values * 1000),
        ("vibration", lambda values: values * 2),
        ("bearing_temperature", lambda values: values * 1.8 + 32),
        ("flow", lambda values: values * 0.06),
    ],
)
def test_rescaled_sensor_is_flagged_and_imputed(predictor, in_service, sensor, change):
    ranking = predict_ranking(predictor, in_service.assign(**{sensor: change(in_service[sensor])}))
    assert compute_coverage(ranking) > 0.9
    assert compute_recall(ranking) > 0.9
    assert compute_mean_width(ranking) < MAX_FAULTY_WIDTH
    assert ranking.unreliable.all()
    assert ranking.warning.str.contains(f"{sensor}: .*not relied on").all()


def test_interval_widens_to_age_only_baseline_as_sensors_drop_out(predictor, in_service):
    order = ["vibration", "bearing_temperature", "flow", "pressure", "current", "ambient"]
    network = rul.Predictor(predictor.model.ensemble)  # it predicts alone once a sensor is unavailable
    rankings = [
        predict_ranking(network, in_service.assign(**dict.fromkeys(order[:count], np.nan))) for count in (0, 1, 3, 6)
    ]
    assert (np.diff([compute_mean_width(ranking) for ranking in rankings]) > 0).all()
    assert min(map(compute_coverage, rankings)) > 0.9
    age = in_service.groupby("unit").rows_from_end.max()[rankings[-1].index].to_numpy()
    np.testing.assert_allclose(
        rankings[-1].upper, predictor.model.ensemble.weibull.predict(age).compute_interval()[1], rtol=1e-3
    )


def test_sensor_missing_in_some_training_units_is_optional(to_frame, in_service):
    history = add_dates(to_frame(simulate_fleet(12, 60, np.random.default_rng(0))))
    history["flow"] = history.flow.mask(history.unit.isin(list("2468")))
    model = rul.fit(history, unit="unit", time="date", failed=True, members=1, test=0, trainer={"max_epochs": 1})
    assert (
        not model.predict(in_service[in_service.rows_from_end < 30].assign(flow=np.nan))
        .warning.str.contains("no readings")
        .any()
    )


@pytest.mark.parametrize("rows", [1, 4])
def test_sudden_degradation_raises_failure_probability(predictor, in_service, rows):
    ranking = predict_ranking(predictor, replace_last_readings(in_service, rows, vibration=8 * in_service.vibration))
    assert (ranking.failure_chance > 0.5).mean() > 0.9
    assert ranking.unreliable.all()
    # A single outlier may be a sensor error, so the interval still includes the true life.
    assert compute_coverage(ranking) > 0.9 if rows == 1 else (ranking.upper < HORIZON).all()


def test_isolated_outlier_is_ignored(predictor, in_service):
    spiked, with_missing_value = (
        in_service.assign(vibration=in_service.vibration.mask(in_service.rows_from_end == 2, replacement))
        for replacement in (25, np.nan)
    )
    pd.testing.assert_series_equal(
        predict_ranking(predictor, spiked).rul, predict_ranking(predictor, with_missing_value).rul
    )


@pytest.mark.parametrize("rows", [1, 8])
def test_late_entry_is_flagged_and_covered(predictor, in_service, rows):
    ranking = predict_ranking(predictor, in_service[in_service.rows_from_end < rows])
    assert compute_coverage(ranking) > 0.93
    assert compute_mean_width(ranking) < MAX_UNKNOWN_AGE_WIDTH
    assert ranking.warning.str.contains("age: unknown").all()


def test_unlogged_repair_starts_a_new_life(predictor, in_service, to_frame):
    fleet = simulate_fleet(150, 60, np.random.default_rng(2))
    earlier = add_dates(to_frame(fleet.select_rows(fleet.remaining_life > 3)))
    earlier["date"] -= pd.to_timedelta(earlier.unit.map(in_service.groupby("unit").size()), "D")
    ranking = predict_ranking(predictor, pd.concat([earlier, in_service]))
    assert compute_mean_width(ranking) < MAX_FAULTY_WIDTH
    assert compute_coverage(ranking) > 0.9
    assert ranking.warning.str.contains("repair").mean() > 0.95


def test_age_beyond_training_domain_is_flagged_and_lengthens_upper_bound(predictor, in_service):
    now = in_service.date.max()
    ranking = predict_ranking(
        predictor, in_service.assign(date=now - 10 * (now - in_service.date), true_life=10 * in_service.true_life)
    )
    assert ranking.warning.str.contains("age: well beyond").all()
    assert (ranking.true_life <= ranking.upper).mean() > 0.85


def test_stale_unit_is_overdue_and_urgent(predictor, in_service):
    clean = predict_ranking(predictor, in_service)
    least_urgent = clean.index[-1]
    mistyped = clean.index[-2]
    days = np.select([in_service.unit == least_urgent, in_service.unit == mistyped], [-180, 3650], 0)
    ranking = predict_ranking(predictor, in_service.assign(date=in_service.date + pd.to_timedelta(days, "D")))
    assert ranking.index[ranking.unreliable == 1].tolist() == [least_urgent]
    assert ranking.failure_chance[least_urgent] > 0.99
    assert ranking.act_within[least_urgent] == 0
    assert "overdue" in ranking.warning[least_urgent]
    pd.testing.assert_series_equal(ranking.rul.sort_index(), clean.rul.sort_index())


def test_validation_is_independent_of_later_rows(predictor, in_service):
    rng = np.random.default_rng(0)
    frame = in_service[in_service.unit.isin(["1", "2"])].reset_index(drop=True)
    for value in (-9999, 0, 30, np.nan):
        frame[list(SENSORS)] = frame[list(SENSORS)].mask(rng.random((len(frame), len(SENSORS))) < 0.06, value)
    frame.loc[frame.rows_from_end.between(8, 14), list(SENSORS)] = 0
    full = predictor.curves(frame)
    for rows_from_end in (1, 5, 9, 12, 16):
        is_kept = frame.rows_from_end >= rows_from_end
        columns = ["rul", "lower", "upper"]
        np.testing.assert_allclose(
            predictor.curves(frame[is_kept])[columns], full[is_kept][columns], rtol=1e-3, atol=0.01
        )
