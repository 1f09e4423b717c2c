"""The expected number of failures in each future period, and the stock of spares that covers them."""

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular, toeplitz

from rul.core.array_types import FloatArray, IntArray
from rul.core.counts.simulation import FailureCountSimulation, compute_count_interval
from rul.core.prediction import NOMINAL_COVERAGE
from rul.decisions.competing_risks import compute_cumulative_incidence
from rul.decisions.ranking import FleetRiskRanking

_MAX_RENEWAL_PROBABILITY = 0.99  # within one period; at 1 the renewal equation is singular


def build_spares_table(ranking: FleetRiskRanking) -> pd.DataFrame:
    """Return the rows of spares.csv: one for each part and period. Each period is `ranking.horizon` long.

    `expected`, `lower` and `upper` count the failures of the units now in service, and `of_replacements` those of
    the units that replace them. `spares` covers all failures up to the period's end with 95% probability.
    """
    fleet = ranking.fleet
    period_ends = ranking.horizon * np.arange(1, ranking.options.periods + 1)
    period_ends = period_ends[period_ends < (ranking.model.cap or ranking.model.follow_up.max_extrapolation)]
    probabilities = ranking.compute_failure_probabilities(period_ends)
    parts = np.unique(fleet.parts).tolist()
    unit_masks = [(fleet.parts == part) & ~fleet.is_retired for part in parts]
    expected_totals = probabilities * fleet.unit_counts
    first_failures = np.array([np.diff(expected_totals[:, mask].sum(1), prepend=0) for mask in unit_masks])
    replacement_failures = _compute_replacement_failures(ranking, parts, period_ends, first_failures)
    tables = []
    for index, part in enumerate(parts):
        lower, upper, total_bound = _simulate_failure_counts(ranking, part, period_ends, probabilities)
        renewal_factor = 1 + np.nancumsum(replacement_failures[index]) / first_failures[index].cumsum().clip(min=1e-12)
        columns = {
            "part": part,
            "from": period_ends - period_ends[0],
            "to": period_ends,
            "expected": first_failures[index],
            "lower": lower * (not ranking.model.follow_up.gives_bounds_only),
            "upper": upper,
            "of_replacements": replacement_failures[index],
            "spares": np.maximum.accumulate(np.round(total_bound * renewal_factor).astype(int)),
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables).drop(columns="part" if fleet.part_names is None else []).reset_index(drop=True)


def _simulate_failure_counts(
    ranking: FleetRiskRanking, part: str, period_ends: FloatArray, probabilities: FloatArray
) -> IntArray:
    """Return (3, periods): the 95% interval of each period's failures, and the 95% quantile of their running total."""
    fleet = ranking.fleet
    is_in_service = (fleet.parts == part) & ~fleet.is_retired
    is_certain = is_in_service & (probabilities[0] >= 1)
    is_uncertain = is_in_service & ~is_certain
    rows = fleet.last_row[is_uncertain]
    simulation = FailureCountSimulation(
        probabilities=probabilities[:, is_uncertain],
        log_hazard_stds=np.array([ranking.model.compute_log_hazard_std(fleet, rows, end) for end in period_ends]),
        unit_counts=fleet.unit_counts[is_uncertain],
        period=ranking.horizon,
        effect=ranking.calendar_effects.get(part),
    )
    bounds = [
        (*compute_count_interval(period_counts), np.quantile(total_counts, NOMINAL_COVERAGE, method="inverted_cdf"))
        for period_counts, total_counts in simulation.iter_samples(np.random.default_rng(0))
    ]
    counts = np.array(bounds, np.int64).T
    certain_count = fleet.unit_counts[is_certain].sum()
    counts[:2, 0] += certain_count
    counts[2] += certain_count
    return counts


def _compute_replacement_failures(
    ranking: FleetRiskRanking, parts: list[str], period_ends: FloatArray, first_failures: FloatArray
) -> FloatArray:
    """Solve the renewal equation for (parts, periods). A failure by any competing cause renews the whole unit."""
    fleet = ranking.fleet
    model = ranking.model
    ages = period_ends - period_ends[0] / 2  # on average, a replacement is installed in the middle of its period
    first_rows = [fleet.first_row[fleet.parts == part][:1] for part in parts]
    curves = [model.compute_new_unit_failure_probability(fleet, row, ages) for row in first_rows]
    if any(curve is None for curve in curves):
        return np.full(first_failures.shape, np.nan)
    groups = np.zeros(len(parts), np.int64) if model.metadata.table_schema.has_causes else np.arange(len(parts))
    lifetime_pmf = np.diff(compute_cumulative_incidence(np.array(curves).T, groups), axis=0, prepend=0).T
    failures = np.empty(first_failures.shape)
    for index, group in enumerate(groups):
        system_matrix = np.eye(len(period_ends)) - _build_convolution_matrix(lifetime_pmf[groups == group].sum(0))
        replacements = solve_triangular(system_matrix, first_failures[groups == group].sum(0), lower=True)
        failures[index] = _build_convolution_matrix(lifetime_pmf[index]) @ replacements
    return failures


def _build_convolution_matrix(lifetime_pmf: FloatArray) -> FloatArray:
    return np.tril(toeplitz(lifetime_pmf.clip(max=_MAX_RENEWAL_PROBABILITY)))
