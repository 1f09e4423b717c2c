import numpy as np
import pytest
from scipy.stats import nbinom

from rul.core.counts.effect import CalendarEffect
from rul.core.counts.history import CountHistory
from rul.core.counts.simulation import FailureCountSimulation, compute_count_interval

WEEK = 7


def build_effect(daily_counts, delay=0.0):
    observed = np.array(daily_counts, float)
    history = CountHistory.from_counts(0, 1, observed, np.full(len(observed), observed.mean()))
    return CalendarEffect(history, WEEK, delay)


def predict_interval(daily_counts, period=WEEK, fleet_fraction=1.0):
    """The interval of the next period's count, for so many machines that their number does not limit it."""
    effect = build_effect(daily_counts)
    expected = np.mean(daily_counts) * period * effect.compute_mean_factor(np.linspace(0, period)).mean()
    machine_count = 1_000_000
    probabilities = np.full((1, 1), expected / machine_count)
    unit_counts = np.array([round(machine_count * fleet_fraction)])
    simulation = FailureCountSimulation(probabilities, np.zeros((1, 1)), unit_counts, period, effect)
    return compute_count_interval(next(simulation.iter_samples(np.random.default_rng(0)))[0])


@pytest.mark.parametrize("daily_mean", [0.5, 200])
def test_poisson_history_has_no_effect(daily_mean):
    counts = np.random.default_rng(0).poisson(daily_mean, 140)
    assert (build_effect(counts).compute_mean_factor(np.arange(100.0)) == 1).all()
    exact_bounds = nbinom.interval(0.95, counts.sum(), 140 / (140 + WEEK))
    assert np.ptp(predict_interval(counts)) == pytest.approx(np.ptp(exact_bounds), rel=0.15, abs=1)


@pytest.mark.parametrize(("period", "fleet_fraction"), [(1, 1), (WEEK, 1), (WEEK, 0.05), (28, 1)])
def test_daily_shocks_give_negative_binomial_intervals(period, fleet_fraction):
    rng = np.random.default_rng(1)
    counts = rng.poisson(20 * rng.exponential(size=450))
    exact_bounds = nbinom.interval(0.95, period, 1 / (1 + counts.mean() * fleet_fraction))
    np.testing.assert_allclose(predict_interval(counts, period, fleet_fraction), exact_bounds, rtol=0.25, atol=1)


def test_weekly_bookings_widen_only_periods_shorter_than_a_week():
    counts = np.random.default_rng(0).poisson(np.tile([140, 0, 0, 0, 0, 0, 0], 26))
    np.testing.assert_allclose(predict_interval(counts), [117, 164], rtol=0.05)
    lower, upper = predict_interval(counts, period=1)
    assert lower == 0
    assert upper > 120


def test_factor_follows_a_change_of_rate_and_fades():
    counts = np.random.default_rng(0).poisson(np.repeat([4, 12], [90, 21]))
    next_week, distant_future = counts.mean() * build_effect(counts).compute_mean_factor(np.array([3.5, 400]))
    assert next_week == pytest.approx(12, rel=0.2)
    assert distant_future == counts.mean()
    assert not build_effect(counts, delay=400).changes_mean


def test_uncertain_dispersion_widens_a_short_history():
    three_weeks = [0, 0, 9, 1, 0, 0, 2, 0, 0, 0, 12, 3, 0, 1, 0, 0, 0, 7, 0, 0, 1]
    long_history = np.random.default_rng(0).permutation(three_weeks * 5)
    assert predict_interval(three_weeks)[1] > 1.15 * predict_interval(long_history)[1]


def test_model_total_is_shrunk_only_if_the_counts_do_not_follow_it():
    rng = np.random.default_rng(0)
    ratios = np.r_[rng.uniform(0.5, 1.5, 29), 0.5]

    def estimate_factor(daily_means):
        observed = rng.poisson(daily_means).astype(float).tolist()
        history = CountHistory(0, 1, observed, (50 * ratios).tolist(), [50.0] * 30, ratios.tolist())
        return CalendarEffect(history, 1).compute_mean_factor(np.zeros(1))[0]

    assert estimate_factor(50 * ratios) == pytest.approx(1, rel=0.1)
    assert estimate_factor(np.full(30, 50)) == pytest.approx(2, rel=0.1)


def test_failures_only_in_a_bin_that_merging_drops():
    assert 0 <= predict_interval([6] + [0] * 112)[1] < 6


def test_merged_bins_end_with_the_history():
    history = CountHistory.from_counts(0, 1, np.arange(35.0), np.ones(35))
    merged = history.truncate_at(33.5).merge_bins(WEEK)
    assert (merged.start, merged.bin_width, merged.end) == (1, 2, 33)
    assert merged.observed[-1] == 31 + 32
