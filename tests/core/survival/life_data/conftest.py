"""The simulated designs of the benchmarks."""

import importlib

import numpy as np
import pytest

DESIGN_NAMES = [
    "complete",
    "right-censored",
    "counts",
    "truncated",
    "one inspection",
    "periodic inspections",
    "truncated intervals",
    "one stress",
    "two stresses",
]


@pytest.fixture(params=DESIGN_NAMES)
def design(request):
    return request.param


@pytest.fixture
def benchmark_module(monkeypatch, pytestconfig):
    monkeypatch.syspath_prepend(pytestconfig.rootpath)
    return importlib.import_module("benchmarks.life_data")


@pytest.fixture
def simulate_sample(benchmark_module):
    """A factory of seeded samples, from a family or from one of the benchmark's alternatives."""
    samplers = benchmark_module.SAMPLERS | benchmark_module.ALTERNATIVES

    def simulate_sample(design, distribution="weibull", failure_count=60):
        return benchmark_module.simulate_design(design, samplers[distribution], failure_count, np.random.default_rng(0))

    return simulate_sample
