"""Comparison of a forecaster with its best baseline at the last step, and the verdict that follows from it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from rul.core.array_types import FloatArray
from rul.core.verdict import NO_BETTER_THAN_BASELINE, UNCHECKED, Verdict
from rul.evaluation.metrics.scores import CRPS, Coverage, WeightedMean
from rul.evaluation.verdict import Estimate, Evidence, decide_verdict
from rul.predictors.forecast.forecast_table import ForecastTable

MIN_UNIT_COUNT = 3  # for a verdict
_MAX_COVERAGE_MARGIN = 0.1  # few units must not excuse a very low coverage


def compare_with_baselines(forecasts: ForecastTable, baselines: Mapping[str, ForecastTable]) -> dict[str, Any]:
    """Return the baseline with the lowest CRPS at the last step, and the ratio of the CRPS of `forecasts` to it.

    The margins are half-widths of 95% confidence intervals, from the variation between units.
    """
    baseline_crps = {name: _sum_by_unit(CRPS(), table)[0] for name, table in baselines.items()}
    best_baseline = min(baseline_crps, key=lambda name: baseline_crps[name].sum())
    crps, _ = _sum_by_unit(CRPS(), forecasts)
    covered_counts, counts = _sum_by_unit(Coverage(), forecasts)
    crps_ratio, crps_ratio_margin = _estimate_ratio(crps, baseline_crps[best_baseline])
    _, coverage_margin = _estimate_ratio(covered_counts, counts)
    return {
        "baseline": best_baseline,
        "crps_ratio": crps_ratio,
        "crps_ratio_margin": crps_ratio_margin,
        "coverage_margin": coverage_margin,
        "units": len(counts),
    }


def decide_forecast_verdict(scores: Mapping[str, Any]) -> Verdict:
    """Return the verdict for `scores`: the "coverage" at the last step, and the result of `compare_with_baselines`."""
    unit_count = scores["units"]
    if unit_count < MIN_UNIT_COUNT:
        return Verdict(UNCHECKED, f"A verdict requires {MIN_UNIT_COUNT} held-out units, and there were {unit_count}.")
    evidence = Evidence(
        sample=f"{unit_count:,} held-out units",
        loss_name="CRPS at the horizon",
        baseline_name=f"calibrated {scores['baseline']}",
        skill=Estimate.from_margin(1 - scores["crps_ratio"], scores["crps_ratio_margin"]),
        coverage=Estimate.from_margin(scores["coverage"], min(scores["coverage_margin"], _MAX_COVERAGE_MARGIN)),
        tie_name=NO_BETTER_THAN_BASELINE,
        advice=f"Train with model={scores['baseline']} instead.",
    )
    return decide_verdict(evidence)


def _sum_by_unit(metric: WeightedMean, forecasts: ForecastTable) -> tuple[FloatArray, FloatArray]:
    """Return each unit's sum of the terms of `metric` at the last step, and the number of terms."""
    is_observed = np.isfinite(forecasts.observed[:, -1])
    terms = metric.compute_terms(forecasts.prediction[is_observed, -1], forecasts.observed[is_observed, -1])
    unit_indices, _ = pd.factorize(forecasts.units[is_observed])
    return np.bincount(unit_indices, terms).astype(float), np.bincount(unit_indices).astype(float)


def _estimate_ratio(numerators: FloatArray, denominators: FloatArray) -> tuple[float, float]:
    """Return the ratio of the two sums, and its 95% margin by the delta method."""
    count = len(numerators)
    if not count:
        return np.nan, np.nan
    ratio = float(numerators.sum() / denominators.sum())
    if count == 1:
        return ratio, np.nan
    standard_error = np.std(numerators - ratio * denominators, ddof=1) * count**0.5 / denominators.sum()
    return ratio, float(stdtrit(count - 1, 0.975) * standard_error)
