"""Scores of bearing lives at selected rows: at fixed ages, or late in life as in many publications."""

import numpy as np
from scipy.special import stdtrit

from rul.core.array_types import FloatArray, IntArray
from rul.core.fleet import Fleet
from rul.core.prediction import Prediction
from rul.core.verdict import Verdict
from rul.evaluation.metrics.prognostics import find_rows_at_life_fraction
from rul.evaluation.metrics.scores import compute_scores
from rul.evaluation.verdict import Estimate, Evidence, decide_verdict

LATE_LIFE_FRACTIONS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
FIXED_AGES_PER_LIFE = 20  # in a life of the median length
_MAX_COVERAGE_T_VALUE = 2  # few machines must not excuse a very low coverage


def select_late_life_rows(fleet: Fleet) -> IntArray:
    """Return the rows of the failed units of `fleet` at `LATE_LIFE_FRACTIONS` of their lives."""
    return np.unique(np.concatenate([find_rows_at_life_fraction(fleet, fraction) for fraction in LATE_LIFE_FRACTIONS]))


def select_fixed_age_rows(fleet: Fleet) -> IntArray:
    """Return each failed unit's first row after each age of a common grid, which does not reveal the unit's life."""
    grid_indices = fleet.age // (np.median(fleet.end_age[fleet.failed]) / FIXED_AGES_PER_LIFE)
    is_first_in_cell = (np.diff(grid_indices, prepend=0) > 0) & (fleet.row_in_unit > 0)
    return np.flatnonzero(is_first_in_cell & fleet.failed[fleet.unit_index] & (fleet.remaining_life > 0))


def compute_phm_2012_score(predicted: FloatArray, truth: FloatArray) -> FloatArray:
    """Return the score of the PHM 2012 challenge: 1 if exact, halved by every 5% too late or 20% too early."""
    percent_error = 100 * (truth - predicted) / truth
    return 0.5 ** np.maximum(-percent_error / 5, percent_error / 20)


def compute_life_scores(prediction: Prediction, truth: FloatArray) -> dict[str, float]:
    """Return the point, interval and PHM 2012 scores of `prediction` against the lives `truth`."""
    scores = compute_scores(prediction, truth, None, "rmse", "mae", "coverage", "width", "interval_score", "crps")
    return scores | {
        "phm_2012": float(compute_phm_2012_score(prediction.point, truth).mean()) if len(truth) else np.nan
    }


def decide_bearing_life_verdict(fleet: Fleet, prediction: Prediction, age_only_prediction: Prediction) -> Verdict:
    """Compare two predictions for every row of `fleet` at fixed ages, with each machine as one independent case."""
    rows = select_fixed_age_rows(fleet)
    machines = fleet.machines[fleet.unit_index[rows]]
    log_crps_ratios = []
    coverages = []
    for machine in np.unique(machines):
        machine_rows = rows[machines == machine]
        truth = fleet.remaining_life[machine_rows]
        scores = compute_scores(prediction[machine_rows], truth, None, "crps", "coverage")
        baseline_scores = compute_scores(age_only_prediction[machine_rows], truth, None, "crps")
        log_crps_ratios.append(np.log(scores["crps"] / baseline_scores["crps"]))
        coverages.append(scores["coverage"])
    machine_count = len(coverages)
    if machine_count < 2:
        return Verdict("", "A verdict requires failures on at least two machines.")

    t_value = stdtrit(machine_count - 1, 0.975)
    log_ratio = np.mean(log_crps_ratios)
    log_ratio_margin = t_value * np.std(log_crps_ratios, ddof=1) / machine_count**0.5
    coverage_margin = min(t_value, _MAX_COVERAGE_T_VALUE) * np.std(coverages, ddof=1) / machine_count**0.5
    evidence = Evidence(
        sample=f"{machine_count} held-out machines",
        loss_name="CRPS",
        baseline_name="age alone",
        skill=Estimate(*-np.expm1([log_ratio, log_ratio + log_ratio_margin, log_ratio - log_ratio_margin])),
        coverage=Estimate.from_margin(float(np.mean(coverages)), coverage_margin),
    )
    return decide_verdict(evidence)
