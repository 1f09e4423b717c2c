"""Simulated life data under each design, with known parameters."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rul.core.array_types import FloatArray
from rul.core.survival.lifetimes import Lifetimes

SCALE = 1000.0  # the Weibull scale or the lognormal median, at the use condition
SHAPE = 2.0  # the Weibull shape, or 1 / sigma
USE_CONDITION = {"celsius": 40.0, "volts": 10.0}
RELATIONS = {"celsius": "arrhenius", "volts": "power"}
EFFECTS = {"celsius": 0.7, "volts": 2.0}

Sampler = Callable[[np.random.Generator, int], FloatArray]  # draws lifetimes in multiples of SCALE
SAMPLERS: dict[str, Sampler] = {
    "weibull": lambda rng, count: rng.weibull(SHAPE, count),
    "lognormal": lambda rng, count: rng.lognormal(0, 1 / SHAPE, count),
    "exponential": lambda rng, count: rng.exponential(1, count),
}


class Sample(NamedTuple):
    """The arguments of `fit_life_distribution` that describe the data."""

    lifetimes: Lifetimes
    covariates: dict[str, FloatArray]
    relations: dict[str, str]


def simulate_design(design: str, sampler: Sampler, failure_count: int, rng: np.random.Generator) -> Sample:
    """Return a sample of the design named `design`, with about `failure_count` failures."""
    observe, failed_fraction, stress_names = DESIGNS[design]
    unit_count = round(failure_count / failed_fraction)
    index = np.arange(unit_count)
    stresses = {"celsius": 80.0 + 20 * (index % 3), "volts": 10.0 + 5 * (index % 2)}
    inverse_kelvin = 1 / (stresses["celsius"] + 273.15) - 1 / (USE_CONDITION["celsius"] + 273.15)
    log_factors = {
        "celsius": inverse_kelvin / 8.617333262e-5,
        "volts": np.log(USE_CONDITION["volts"] / stresses["volts"]),
    }
    factor = np.exp(sum(EFFECTS[name] * log_factors[name] for name in stress_names))
    return Sample(
        observe(SCALE * factor * sampler(rng, unit_count), rng),
        {name: stresses[name] for name in stress_names},
        {name: RELATIONS[name] for name in stress_names},
    )


def _censor(ages: FloatArray, limit: FloatArray | float) -> Lifetimes:
    return Lifetimes.from_arrays(np.minimum(ages, limit), ages <= limit)


def _group(ages: FloatArray, _: np.random.Generator) -> Lifetimes:
    limit = 0.4 * SCALE
    failures = ages[ages <= limit]
    counts = np.r_[np.ones(len(failures)), len(ages) - len(failures)]
    return Lifetimes.from_arrays(np.r_[failures, limit], np.arange(len(counts)) < len(failures), counts=counts)


def _truncate(ages: FloatArray, rng: np.random.Generator) -> Lifetimes:
    entry = rng.uniform(0, SCALE, len(ages))
    end = np.minimum(ages, entry + SCALE / 2)
    return Lifetimes.from_arrays(end, ages == end, entry_age=entry)[ages > entry]


def _inspect_once(ages: FloatArray, rng: np.random.Generator) -> Lifetimes:
    inspection = rng.uniform(0.1 * SCALE, 1.7 * SCALE, len(ages))
    return Lifetimes.from_arrays(inspection, ages <= inspection, interval_start=0)


def _inspect_periodically(ages: FloatArray, _: np.random.Generator) -> Lifetimes:
    step = SCALE / 4
    end = np.ceil(ages / step).clip(max=5) * step
    return Lifetimes.from_arrays(end, ages <= end, interval_start=end - step)


def _inspect_after_entry(ages: FloatArray, rng: np.random.Generator) -> Lifetimes:
    entry = rng.uniform(0, SCALE, len(ages))
    step = rng.uniform(0.1, 0.4, len(ages)) * SCALE
    end = entry + np.ceil((ages - entry) / step).clip(1, 3) * step
    return Lifetimes.from_arrays(end, ages <= end, entry_age=entry, interval_start=end - step)[ages > entry]


# The observation scheme, the approximate fraction of the Weibull units that is seen to fail, and the stresses.
DESIGNS: dict[str, tuple[Callable[[FloatArray, np.random.Generator], Lifetimes], float, list[str]]] = {
    "complete": (lambda ages, _: _censor(ages, np.inf), 1.0, []),
    "right-censored": (lambda ages, rng: _censor(ages, rng.uniform(0, 1.5 * SCALE, len(ages))), 0.43, []),
    "counts": (_group, 0.15, []),
    "truncated": (_truncate, 0.42, []),
    "one inspection": (_inspect_once, 0.5, []),
    "periodic inspections": (_inspect_periodically, 0.79, []),
    "truncated intervals": (_inspect_after_entry, 0.54, []),
    "one stress": (lambda ages, _: _censor(ages, 0.03 * SCALE), 0.75, ["celsius"]),
    "two stresses": (lambda ages, _: _censor(ages, 0.03 * SCALE), 0.83, ["celsius", "volts"]),
}
