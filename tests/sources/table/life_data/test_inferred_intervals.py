"""Censoring intervals that a grid of ages, an inspection schedule or a column's name implies. Simulated data."""

import numpy as np
import pandas as pd
import pytest

GENERATOR = np.random.default_rng(0)
LIFETIMES = 20 * GENERATOR.weibull(1.5, 300)
WINDOWS = GENERATOR.integers(6, 37, 300)
FAILED = LIFETIMES <= WINDOWS


def simulate_inspections(schedule, logs_exact_age=False, has_sensor=False):
    """Return histories of `LIFETIMES`, with rows at the ages that `schedule` returns for each unit."""
    generator = np.random.default_rng(1)
    rows = []
    for unit, (lifetime, window) in enumerate(zip(LIFETIMES, WINDOWS, strict=True)):
        for age in schedule(generator, unit):
            if age > window:
                break
            rows.append((unit, min(age, lifetime) if logs_exact_age else age, lifetime <= age))
            if lifetime <= age:
                break
    table = pd.DataFrame(rows, columns=["unit", "hours", "failed"])
    return table.assign(vibration=generator.normal(size=len(table))) if has_sensor else table


@pytest.mark.parametrize(("step", "decimals"), [(1, 6), (0.5, 6), (30.4, 6), (30.4375, 0), (1 / 12, 2), (730, 0)])
def test_ages_on_grid_end_their_step(read_lifetimes, step, decimals):
    months = np.minimum(np.ceil(LIFETIMES), WINDOWS)
    table = {"hours": (step * months).round(decimals), "failed": FAILED}
    fleet = read_lifetimes(table).fleet
    assert (fleet.interval_start[FAILED] < step * LIFETIMES[FAILED] + 0.05 * step).all()
    assert np.mean(np.abs(fleet.interval_start / step - (months - 1))[FAILED] < 0.05) > 0.95
    assert read_lifetimes(table, interval_censored=False).fleet.interval_start is None


def test_failures_at_zero_show_ages_rounded_down(read_lifetimes):
    fleet = read_lifetimes({"hours": np.where(FAILED, np.floor(LIFETIMES), WINDOWS), "failed": FAILED}).fleet
    np.testing.assert_array_equal(fleet.end_age, np.where(FAILED, np.ceil(LIFETIMES), WINDOWS))
    np.testing.assert_array_equal(fleet.interval_start[FAILED], np.floor(LIFETIMES[FAILED]))


def test_few_units_dead_on_arrival_do_not_shift_grid(read_lifetimes):
    table = {"hours": [0, 1, 2, 3, 3], "failed": [1, 1, 1, 1, 0], "count": [2, 100, 98, 95, 5000]}
    fleet = read_lifetimes(table).fleet
    assert fleet.end_age.tolist() == [1, 1, 2, 3, 3]
    assert fleet.interval_start.tolist() == [0, 0, 1, 2, 3]


@pytest.mark.parametrize("read_outs", [[168, 500, 1000], [250, 500, 1000], [48, 96, 168, 504, 1008]])
def test_read_outs_start_at_previous_one(read_lifetimes, read_outs):
    bounds = np.r_[0, read_outs]
    indices = np.searchsorted(read_outs, 50 * LIFETIMES)
    failed = indices < len(read_outs)
    fleet = read_lifetimes({"hours": bounds[(indices + 1).clip(max=len(read_outs))], "failed": failed}).fleet
    np.testing.assert_array_equal(fleet.interval_start, bounds[indices])


def test_dates_on_first_of_month_are_monthly_grid(read_lifetimes):
    installed = np.datetime64("2024-01") - WINDOWS
    ended = np.where(FAILED, installed + np.ceil(LIFETIMES).astype(int), np.datetime64("NaT", "M"))
    table = {"since": installed.astype("M8[s]"), "until": ended.astype("M8[s]")}
    fleet = read_lifetimes(table, time=None, failed=None, installed="since", ended="until").fleet
    assert np.median((fleet.end_age - fleet.interval_start)[FAILED]) == pytest.approx(30.4, abs=1.5)
    assert (fleet.interval_start < fleet.end_age)[FAILED].all()


def test_failures_dated_at_yearly_surveys_follow_previous_survey(read_lifetimes):
    installed = pd.Timestamp("2000-01-01") + pd.to_timedelta(np.arange(300), "D")
    years = (installed + pd.to_timedelta(100 * LIFETIMES, "D")).year + 1
    table = {"since": installed, "until": pd.to_datetime(years.astype(str)).where(years <= 2008)}
    fleet = read_lifetimes(table, time=None, failed=None, installed="since", ended="until").fleet
    assert set((fleet.end_age - fleet.interval_start)[fleet.failed & (years > 2001)].round()) == {365, 366}


@pytest.mark.parametrize("seed", range(10))
def test_exact_ages_stay_exact(read_lifetimes, seed):
    generator = np.random.default_rng(seed)
    unit_count = [6, 12, 40, 200, 1000][seed % 5]
    hours = (1000 * generator.weibull(generator.uniform(0.7, 12), unit_count)).round() + 1
    table = {"hours": hours, "failed": np.arange(unit_count) % 6 > 0}
    if seed >= 5:
        table["count"] = generator.integers(1, 20, unit_count)
    assert read_lifetimes(table).fleet.interval_start is None


SCHEDULES = {
    "regular": lambda generator, unit: np.arange(0, 40, 4),
    "uneven": lambda generator, unit: [0, 1, 2, 4, 8, 16, 32],
    "by unit": lambda generator, unit: np.arange(0, 40, 2 + unit % 4),
    "random": lambda generator, unit: np.r_[0, generator.uniform(1, 6, 40).cumsum()],
}


@pytest.mark.parametrize("has_sensor", [False, True])
@pytest.mark.parametrize("schedule", SCHEDULES)
def test_failure_found_at_inspection_follows_previous_row(read_lifetimes, schedule, has_sensor):
    fleet = read_lifetimes(simulate_inspections(SCHEDULES[schedule], has_sensor=has_sensor), unit="unit").fleet
    np.testing.assert_array_equal(fleet.interval_start[fleet.failed], fleet.age[fleet.last_row[fleet.failed] - 1])
    exact = simulate_inspections(SCHEDULES[schedule], logs_exact_age=True, has_sensor=has_sensor)
    assert read_lifetimes(exact, unit="unit").fleet.interval_start is None


def test_dense_histories_and_runs_to_failure_stay_exact(pumps, load_table, read_lifetimes):
    assert load_table(pumps).fleet.interval_start is None
    table = simulate_inspections(SCHEDULES["regular"])
    assert read_lifetimes(table, unit="unit", failed=True, ignore="failed").fleet.interval_start is None
    table["failed"] = table.groupby("unit")["failed"].transform("max")
    assert read_lifetimes(table, unit="unit").fleet.interval_start is None


def test_month_of_daily_readings_with_early_failures_is_dense(read_lifetimes):
    rows = [(unit, day, day == unit) for unit in range(2, 60) for day in range(31) if unit > 15 or day <= unit]
    table = pd.DataFrame(rows, columns=["unit", "hours", "failed"]).query("unit <= 15 or unit > 30")
    sensor = np.random.default_rng(0).normal(size=len(table))
    assert read_lifetimes(table.assign(vibration=sensor), unit="unit").fleet.interval_start is None
    assert read_lifetimes(table, unit="unit").fleet.interval_start is not None


@pytest.mark.parametrize(("time", "flag"), [("hours_at_inspection", "cracked"), ("hours", "found_cracked")])
def test_single_inspection_is_left_censored(read_lifetimes, time, flag):
    ages = np.random.default_rng(1).uniform(5, 30, 300)
    fleet = read_lifetimes({time: ages, flag: ages > LIFETIMES}, time=time, failed=flag).fleet
    np.testing.assert_array_equal(fleet.interval_start, np.where(ages > LIFETIMES, 0, ages))
    exact = {time: np.minimum(LIFETIMES, 25), flag: LIFETIMES < 25}
    assert read_lifetimes(exact, time=time, failed=flag).fleet.interval_start is None
