"""Simulated daily factors on a fleet's failure rate. Each function returns (days,) with a mean of about 1."""

from collections.abc import Callable

import numpy as np

from rul.core.array_types import FloatArray


def simulate_constant(day_count: int, rng: np.random.Generator) -> FloatArray:
    return np.ones(day_count)


def simulate_daily_shocks(day_count: int, rng: np.random.Generator) -> FloatArray:
    variance = np.exp(rng.uniform(np.log(0.3), np.log(5)))
    return rng.gamma(1 / variance, variance, day_count)


def simulate_rare_bursts(day_count: int, rng: np.random.Generator) -> FloatArray:
    probability = rng.uniform(0.03, 0.15)
    size = rng.uniform(5, 20)
    return (1 + size * (rng.random(day_count) < probability)) / (1 + size * probability)


def simulate_weekly_shocks(day_count: int, rng: np.random.Generator) -> FloatArray:
    variance = rng.uniform(0.1, 0.8)
    return rng.gamma(1 / variance, variance, day_count)[(np.arange(day_count) + rng.integers(7)) // 7]


def simulate_regimes(day_count: int, rng: np.random.Generator) -> FloatArray:
    regime_index = np.cumsum(rng.random(day_count) < 1 / rng.uniform(10, 40))
    log_std = rng.uniform(0.3, 0.8)
    return rng.lognormal(-(log_std**2) / 2, log_std, day_count + 1)[regime_index]


def simulate_batch_bookings(day_count: int, rng: np.random.Generator) -> FloatArray:
    booking_days = np.flatnonzero(rng.random(day_count) < 1 / rng.uniform(2, 8))
    return np.bincount(booking_days, np.diff(booking_days, prepend=-1), day_count).astype(float)


def simulate_weekday_bookings(day_count: int, rng: np.random.Generator) -> FloatArray:
    return np.array([3.0, 1, 1, 1, 1, 0, 0])[(np.arange(day_count) + rng.integers(7)) % 7]


def simulate_trend(day_count: int, rng: np.random.Generator) -> FloatArray:
    return np.exp(rng.uniform(-1.5, 1.5) * np.linspace(-0.5, 0.5, day_count))


def simulate_season(day_count: int, rng: np.random.Generator) -> FloatArray:
    phase = 2 * np.pi * (np.arange(day_count) / rng.choice([90, 365]) + rng.random())
    return 1 + rng.uniform(0.3, 0.8) * np.sin(phase)


def simulate_mixture(day_count: int, rng: np.random.Generator) -> FloatArray:
    return simulate_daily_shocks(day_count, rng) * simulate_regimes(day_count, rng) * simulate_trend(day_count, rng)


SIMULATORS: dict[str, Callable[[int, np.random.Generator], FloatArray]] = {
    "stationary": simulate_constant,
    "daily shocks": simulate_daily_shocks,
    "rare bursts": simulate_rare_bursts,
    "weekly shocks": simulate_weekly_shocks,
    "regimes": simulate_regimes,
    "batch bookings": simulate_batch_bookings,
    "weekday bookings": simulate_weekday_bookings,
    "trend": simulate_trend,
    "season": simulate_season,
    "shocks, regimes and trend": simulate_mixture,
}
