"""Life data analysis on simulated lifetimes: coverage of the bounds, the checks of fit, and speed against peers.

python -m benchmarks.life_data coverage|checks|peers [--repetitions N]
"""

import argparse
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from benchmarks.life_designs import (
    DESIGNS,
    EFFECTS,
    SAMPLERS,
    SCALE,
    SHAPE,
    USE_CONDITION,
    Sample,
    Sampler,
    simulate_design,
)
from benchmarks.reporting import Row, format_markdown_table
from rul.core.survival.life_data.fitting import NotEstimableError, compare_families, fit_life_distribution
from rul.core.survival.life_data.goodness_of_fit import assess_fit
from rul.core.survival.life_data.life_fit import LifeFit
from rul.core.survival.life_data.nonparametric import estimate_nonparametric_cdf

TRUE_DISTRIBUTIONS = {
    "weibull": stats.weibull_min(SHAPE, scale=SCALE),
    "lognormal": stats.lognorm(1 / SHAPE, scale=SCALE),
    "exponential": stats.expon(scale=SCALE),
}
TRUE_PARAMETERS = {"scale": SCALE, "median": SCALE, "shape": SHAPE, "sigma": 1 / SHAPE}
ALTERNATIVES: dict[str, Sampler] = {
    "Weibull": SAMPLERS["weibull"],
    "mixture": lambda rng, count: rng.weibull(4, count) * np.where(rng.random(count) < 0.3, 0.3, 1.2),
    "bathtub": lambda rng, count: np.minimum(20 * rng.weibull(0.5, count), rng.weibull(5, count)),
    "defective": lambda rng, count: rng.weibull(2, count) * np.where(rng.random(count) < 0.4, 0.3, 50),
}
TIMED_UNIT_COUNT = 10_000


def fit_samples(design: str, sampler: Sampler, family: str, failure_count: int, count: int) -> Iterator[LifeFit]:
    """Yield the fits of `count` seeded samples, without those that are not estimable."""
    rng = np.random.default_rng([failure_count, list(DESIGNS).index(design)])
    for _ in range(count):
        sample = simulate_design(design, sampler, failure_count, rng)
        try:
            yield fit_life_distribution(sample.lifetimes, family, sample.covariates, sample.relations)
        except NotEstimableError:
            continue


def compute_coverage(design: str, family: str, failure_count: int, repetition_count: int) -> dict[str, float]:
    """Return for each quantity the fraction of the estimable samples whose bounds hold its true value."""
    distribution = TRUE_DISTRIBUTIONS[family]
    expected = TRUE_PARAMETERS | EFFECTS | {"B10": distribution.ppf(0.1), "mean": distribution.mean()}
    is_covered = defaultdict(list)
    for fit in fit_samples(design, SAMPLERS[family], family, failure_count, repetition_count):
        estimates = fit.estimate_parameters(USE_CONDITION) | fit.estimate_effects()
        estimates |= {"B10": fit.estimate_quantile(0.1, USE_CONDITION), "mean": fit.estimate_mean(USE_CONDITION)}
        for name, estimate in estimates.items():
            is_covered[name].append(estimate.lower <= expected[name] <= estimate.upper)
    return {name: float(np.mean(values)) for name, values in is_covered.items()}


def measure_coverage(repetition_count: int) -> list[Row]:
    """Lowest and highest coverage in % of the 95% bounds of the parameters, stress effects, B10 and mean life."""
    rows = []
    for design in DESIGNS:
        row: Row = {"design": design}
        for family, failure_count in [("weibull", 10), ("weibull", 100), ("lognormal", 10), ("exponential", 10)]:
            coverages = compute_coverage(design, family, failure_count, repetition_count).values()
            row[f"{family}, {failure_count} failures"] = f"{100 * min(coverages):.1f} to {100 * max(coverages):.1f}"
        rows.append(row)
    return rows


def measure_checks(repetition_count: int) -> list[Row]:
    """Percentage of Weibull fits that any test rejects, by true distribution, with about 20 and 200 failures."""
    rows = []
    for design in DESIGNS:
        row: Row = {"design": design}
        for name, sampler in ALTERNATIVES.items():
            count = repetition_count if name == "Weibull" else repetition_count // 10
            percentages = []
            for failure_count in (20, 200):
                assessments = map(assess_fit, fit_samples(design, sampler, "weibull", failure_count, count))
                is_rejected = [any(test.is_rejected for test in result.tests.values()) for result in assessments]
                percentages.append(f"{100 * np.mean(is_rejected):.1f}" if is_rejected else "no fit")
            row[name] = ", ".join(percentages)
        rows.append(row)
    return rows


def analyze_sample(sample: Sample) -> None:
    """Compute all that a report shows."""
    fit = next(fit for fit in compare_families(*sample) if fit.family == "weibull")
    fit.estimate_parameters(USE_CONDITION)
    fit.estimate_effects()
    fit.estimate_quantile(0.1, USE_CONDITION)
    fit.estimate_quantile(0.5, USE_CONDITION)
    fit.estimate_mean(USE_CONDITION)
    fit.estimate_cdf(np.geomspace(SCALE / 100, 3 * SCALE, 200), USE_CONDITION)
    assess_fit(fit)
    estimate_nonparametric_cdf(sample.lifetimes)


def fit_with_rul(sample: Sample) -> tuple[float, float]:
    fit = fit_life_distribution(sample.lifetimes)
    intercept, shape = fit.distribution.parameters
    return fit.distribution.reference_age * np.exp(-intercept / shape), shape


def fit_with_lifelines(sample: Sample) -> tuple[float, float]:
    from lifelines import WeibullFitter

    lifetimes = sample.lifetimes
    options = {"entry": lifetimes.entry_age if lifetimes.entry_age.any() else None, "weights": lifetimes.counts}
    if lifetimes.is_interval.any():
        upper = np.where(lifetimes.failed, lifetimes.end_age, np.inf)
        fitter = WeibullFitter().fit_interval_censoring(lifetimes.interval_start, upper, **options)
    else:
        fitter = WeibullFitter().fit(lifetimes.end_age, lifetimes.failed, **options)
    return fitter.lambda_, fitter.rho_


def fit_with_surpyval(sample: Sample) -> tuple[float, float]:
    from surpyval import Weibull

    lifetimes = sample.lifetimes
    is_left_censored = lifetimes.interval_start == 0
    flags = np.select([is_left_censored, lifetimes.is_interval, lifetimes.failed], [-1, 2, 0], 1)
    ages = np.c_[np.where(is_left_censored, lifetimes.end_age, lifetimes.interval_start), lifetimes.end_age]
    entry = lifetimes.entry_age if lifetimes.entry_age.any() else None
    return tuple(Weibull.fit(ages if 2 in flags else lifetimes.end_age, flags, lifetimes.counts, tl=entry).params)


def fit_with_reliability(sample: Sample) -> tuple[float, float]:
    from reliability.Fitters import Fit_Weibull_2P

    lifetimes = sample.lifetimes
    if lifetimes.is_interval.any() or lifetimes.entry_age.any():
        raise NotImplementedError
    failures, survivors = (
        lifetimes.end_age.repeat(lifetimes.counts * mask) for mask in (lifetimes.failed, ~lifetimes.failed)
    )
    fit = Fit_Weibull_2P(failures, survivors, show_probability_plot=False, print_results=False)
    return fit.alpha, fit.beta


def measure_cpu_time(function: Callable[[], Any]) -> tuple[float, Any]:
    """Return the least CPU time in ms of three calls, and the result."""
    times = []
    for _ in range(3):
        start_time = time.process_time()
        result = function()
        times.append(time.process_time() - start_time)
    return 1000 * min(times), result


def compare_peers() -> list[Row]:
    """CPU time in ms of a Weibull fit of 10,000 units, and the largest relative difference from a peer's parameters."""
    peers = {"lifelines": fit_with_lifelines, "surpyval": fit_with_surpyval, "reliability": fit_with_reliability}
    rows = []
    for design, (_, failed_fraction, stress_names) in DESIGNS.items():
        failure_count = round(TIMED_UNIT_COUNT * failed_fraction)
        sample = simulate_design(design, SAMPLERS["weibull"], failure_count, np.random.default_rng(0))
        row: Row = {"design": design, "whole analysis": measure_cpu_time(partial(analyze_sample, sample))[0]}
        rows.append(row)
        if stress_names:
            continue
        row["rul"], expected = measure_cpu_time(partial(fit_with_rul, sample))
        differences = []
        for name, fit_with_peer in peers.items():
            try:
                with warnings.catch_warnings(action="ignore"):
                    row[name], actual = measure_cpu_time(partial(fit_with_peer, sample))
            except NotImplementedError:
                continue
            differences.append(np.abs(np.divide(actual, expected) - 1).max())
        row["difference"] = f"{max(differences):.0e}"
    return rows


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.life_data", description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["coverage", "checks", "peers"])
    parser.add_argument("--repetitions", type=int, default=1000, help="simulated samples for each figure")
    arguments = parser.parse_args()
    measure = {"coverage": measure_coverage, "checks": measure_checks, "peers": compare_peers}[arguments.part]
    rows = compare_peers() if measure is compare_peers else measure(arguments.repetitions)
    print(f"{measure.__doc__}\n\n{format_markdown_table(rows)}")


if __name__ == "__main__":
    main()
