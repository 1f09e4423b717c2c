"""Tests of a forecaster's verdict."""

import pytest

from rul.evaluation.metrics.baseline_comparison import decide_forecast_verdict


@pytest.mark.parametrize(
    ("crps_ratio", "coverage", "unit_count", "expected"),
    [
        (0.7, 0.95, 9, "use"),
        (0.95, 0.95, 9, "no_better_than_baseline"),
        (1.3, 0.95, 9, "do_not_use"),
        (0.7, 0.8, 9, "do_not_use"),
        (0.7, 0.95, 2, "unchecked"),
    ],
)
def test_verdict_requires_significant_skill_and_coverage(crps_ratio, coverage, unit_count, expected):
    scores = {"crps_ratio": crps_ratio, "coverage": coverage, "units": unit_count, "baseline": "drift"}
    assert decide_forecast_verdict(scores | {"crps_ratio_margin": 0.1, "coverage_margin": 0.05}).name == expected
