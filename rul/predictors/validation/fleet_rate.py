"""A test of whether the units of one input together degrade at another rate than the training units."""

import numpy as np
import pandas as pd
from scipy.special import pdtrc, stdtrit

from rul.core.array_types import FloatArray
from rul.core.data_quality import DataQualityIssue, Severity
from rul.core.fleet import Fleet
from rul.core.unit_issues import TableIssueCode, report_units
from rul.predictors.validation.degradation_rate import MAX_RATE_RATIO, MIN_LOG_RATE, RateEvidence, RateReference
from rul.predictors.validation.passage_ages import compute_normal_hazard

_MIN_UNIT_COUNT = 2
_MAX_UNIT_COUNT = 5000  # bounds the memory; with more, the error of the training sample dominates
_LOG_RATES = np.linspace(0, np.log(MAX_RATE_RATIO), 105)[:, None]  # the candidates for the estimate
# For a faster and for a slower input: the sign of its log rate, the probability of a false alarm, and an allowance for
# the choice of its units, in standard deviations. Choosing units that show no wear yet makes an input look slow.
_ALTERNATIVES = ((1, 0.015, 0.05), (-1, 0.01, 0.15))
_FALSE_DETECTION_PROBABILITY = 0.002  # that noise exceeds the detection limit of a change
_DETECTION_MARGIN = 5  # slight wear makes that this much more likely; a faster input needs more detections
_MAX_SURVIVAL_BIAS = 1.75  # standard deviations, as of the oldest 10%; survival does not explain a still older input


def estimate_fleet_ratio(reference: RateReference, evidence: RateEvidence, distinct_fraction: float = 1) -> float:
    """Return the relative rate that the `evidence` of all units shows, or 1 if it is not significantly different.

    This is a score test of a shift in a censored normal sample. Each unit's score is clipped at the limits for one
    unit, so that a few units cannot decide it. `distinct_fraction` of the units are independent.
    """
    known_rows = np.flatnonzero(~np.isnan(evidence.log_rate))
    if len(known_rows) < _MIN_UNIT_COUNT:
        return 1.0
    evidence = evidence.select_rows(known_rows[:: len(known_rows) // _MAX_UNIT_COUNT + 1])
    for sign, tail_probability, allowance in _ALTERNATIVES:
        scores, information = _compute_scores(evidence, sign * _LOG_RATES)
        remaining_information = information[0]
        if sign < 0:  # the fast units may have left the input
            bias, lost_information = _compute_survival_bias(reference, evidence, sign * _LOG_RATES)
            scores += bias
            remaining_information = (information - lost_information)[0].clip(min=0)
        total_scores = sign * scores.clip(*reference.z_limits).sum(1)
        if sign > 0:  # noise alone makes a few young units look very fast
            expected_count = _FALSE_DETECTION_PROBABILITY * evidence.is_upper_bound.sum()
            if pdtrc((~evidence.is_upper_bound).sum() - 1, _DETECTION_MARGIN * expected_count) > tail_probability:
                continue
            total_scores -= expected_count * reference.z_limits[1]
        total_information = remaining_information.sum() + 1e-9
        standard_error = np.sqrt(1 / (total_information * distinct_fraction) + 1 / reference.failure_count)
        limit = stdtrit(reference.failure_count - 1, 1 - tail_probability) * standard_error
        # A slow estimate is one standard error short of the root, which upper bounds alone would put at infinity.
        is_reached = total_scores[:-1] <= (sign < 0) * np.sqrt(total_information)
        log_rate = _LOG_RATES[np.append(is_reached, True).argmax(), 0]
        shift = (total_scores[0] - allowance * information[0].sum()) / total_information
        if shift > limit and log_rate > MIN_LOG_RATE:
            return float(np.exp(sign * log_rate))
    return 1.0


def compute_distinct_fraction(fleet: Fleet) -> float:
    """Return the fraction of units whose record is not the start of another's, as with snapshots of one machine."""
    row_hashes = pd.util.hash_array(np.nansum(fleet.readings, 1) + fleet.age)
    record_hashes = pd.Series(row_hashes).groupby(fleet.unit_index).cumsum().to_numpy()
    return len(np.setdiff1d(record_hashes[fleet.last_row], np.delete(record_hashes, fleet.last_row))) / len(fleet)


def report_rates(reference: RateReference, evidence: RateEvidence, fleet: Fleet) -> list[DataQualityIssue]:
    """Report the units whose `evidence` (units,) is outside the training rates, and all if `fleet.rate_ratio` is."""
    issues = []
    for unit in np.flatnonzero(reference.find_outliers(evidence)):
        rate = f"{'at most' if evidence.is_upper_bound[unit] else 'about'} {np.exp(evidence.log_rate[unit]):.2g}"
        code = TableIssueCode.UNUSUAL_DEGRADATION_RATE
        issues.append(DataQualityIssue(code, Severity.CRITICAL, str(fleet.names[unit]), value=rate))
    is_shifted = np.full(len(fleet), fleet.rate_ratio != 1)
    code = TableIssueCode.FLEET_DEGRADATION_RATE
    return issues + report_units(fleet, is_shifted, code, value=f"{fleet.rate_ratio:.2g}")


def _compute_scores(evidence: RateEvidence, log_rates: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return (log rates, units): each unit's score and information for a shift, in its own standard deviations."""
    z_scores = (evidence.log_rate - log_rates) / evidence.std
    hazard = compute_normal_hazard(-z_scores)
    scores = np.where(evidence.is_upper_bound, -hazard, z_scores)
    return scores, np.where(evidence.is_upper_bound, hazard * (hazard + z_scores), 1)


def _compute_survival_bias(
    reference: RateReference, evidence: RateEvidence, log_rates: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return (log rates, units): how much slower the survivors of each age are, and the information that this costs."""
    age_z_scores = (evidence.log_life_fraction + log_rates) / reference.passage_ages.log_std[0][-1]
    bias = compute_normal_hazard(age_z_scores)
    return bias.clip(max=_MAX_SURVIVAL_BIAS), bias * (bias - age_z_scores) * (bias < _MAX_SURVIVAL_BIAS)
