"""Detection of static covariates that are known only after the outcome, such as the lifetime or the failure mode.

A defective batch also separates failed from censored units. Unlike a leak, its units fail sooner than the other
failed units do. Covariates have shape (units,), with NaN where they are missing.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from rul.core.array_types import BoolArray, FloatArray, IntArray
from rul.core.fleet import Fleet
from rul.sources.table.covariates.column_trajectory import compute_absolute_correlation, is_monotonic
from rul.sources.table.covariates.exclusion_reasons import ExclusionReason
from rul.sources.table.covariates.time_varying_leakage import MIN_OUTCOME_COUNT, REMAINING_LIFE_PATTERN
from rul.sources.table.parsing.names import split_words

_OUTCOME_PATTERN = (
    r"\b(fail(s|ed|ures?)?|fault|causes?|reasons?|remov(ed|al)|retire(d|ment)|scrap(ped)?|decommission\w*|replaced"
    r"|dispos(ed|al)|dead|death|died|broken?|breakdown|outcome|status|censor\w*|surviv\w+|final|eol|end of life"
    r"|downtime|repair cost|teardown|post ?mortem)\b"
)
_KNOWN_IN_ADVANCE_PATTERN = r"\b(prior|previous|prev|past|earlier|initial|rated|design)\b"
_PLACEHOLDER_VALUES = (-1, 0, 1)  # what a flag or a cost holds for censored units, unlike a temperature or a load

_COPY_CORRELATION = 0.999  # with the lifetime; allows for rounding, but not for the scatter of real lifetimes
_MIN_DURATION_CORRELATION = 0.85  # with the follow-up time, for a total over the life
_MIN_STRESS_CORRELATION = 0.5  # with the failure age; a stress may then have a range in which all units fail
_MIN_SAMPLE_SIZE = 10  # units, for a rank order or a correlation that does not arise by chance
_MIN_ORDERED_LEVEL_COUNT = 5  # fewer levels can be in the order of the lifetimes in any accelerated test
_MAX_STRESS_LEVEL_COUNT = 20  # of a designed experiment
_TREND_SIGNIFICANCE_LEVEL = 0.01
_MAX_EXPANDED_UNIT_COUNT = 20_000  # bounds the cost of the checks for rows with counts

_MIN_GROUP_SIZE = 5  # units that share a value, or failures that are expected of them
_MIN_GROUP_FAILURE_FRACTION = 0.2  # group size over failure count; a smaller group explains too few failures
_MIN_FAILED_FRACTION = 0.9  # of a group with at least twice its expected failures
_STRICT_MIN_FAILED_FRACTION = 0.99  # where most units fail, so that no group can fail twice as often
_POISSON_Z_THRESHOLD = 4  # high, since several groups of every column are tested
_MAX_SURVIVOR_GROUP_FAILURE_FRACTION = 0.01  # of all failures; allows for typing errors
_SURVIVOR_HAZARD_QUANTILE = 0.9  # the longest-observed survivors are the most informative
_MIN_RANK_EFFECT = 0.17  # above 0.5: the probability that a group's failure precedes another, if those are rare
_RANK_Z_THRESHOLD = 2  # standard errors of the Mann-Whitney statistic


def find_static_leakage(values: FloatArray, fleet: Fleet, is_numeric: bool) -> ExclusionReason | None:
    """Return the way in which `values` copies the outcomes of `fleet`, or None if it does not.

    Args:
        values: The covariate of each unit.
        fleet: The units and their outcomes.
        is_numeric: False if `values` are level indices, which have no order.
    """
    is_setting = is_numeric and not np.isin(np.nan_to_num(values[~fleet.failed]), _PLACEHOLDER_VALUES).all()
    if _is_perfect_separator(values, fleet) and not is_setting:
        return ExclusionReason.SEPARATES_OUTCOMES
    if not is_numeric:
        return None
    failed_values = values[fleet.failed]
    if np.isfinite(failed_values).sum() >= MIN_OUTCOME_COUNT:
        for outcome in (fleet.end_age, fleet.lengths.astype(float), fleet.time[fleet.last_row].astype(float)):
            if compute_absolute_correlation(failed_values, outcome[fleet.failed]) > _COPY_CORRELATION:
                return ExclusionReason.LIFETIME
    return ExclusionReason.FUNCTION_OF_LIFETIME if _is_function_of_lifetime(values, fleet) else None


def has_outcome_name(name: str) -> bool:
    """Return True for a column name such as "failure mode" or "removed", but not for "prior failures"."""
    words = " ".join(split_words(name))
    names_outcome = re.search(f"{_OUTCOME_PATTERN}|{REMAINING_LIFE_PATTERN}", words)
    return bool(names_outcome) and not re.search(_KNOWN_IN_ADVANCE_PATTERN, words)


def find_leakage_evidence(values: FloatArray, fleet: Fleet, is_numeric: bool) -> str | None:
    """Describe a pattern that a leak and a strong predictor can both produce, or return None if there is none.

    The parameters are those of `find_static_leakage`.
    """
    if _is_assigned_in_blocks(values, fleet):
        return None
    if fleet.counts is not None:  # a row of survivors weighs as much as its machines
        scale = min(1, _MAX_EXPANDED_UNIT_COUNT / fleet.counts.sum())
        units = np.repeat(np.arange(len(fleet)), np.ceil(scale * fleet.counts).astype(int))
        values = values[units]
        fleet = replace(fleet.take_units(units), counts=None)
    failed_values = values[fleet.failed]
    lifetimes = fleet.end_age[fleet.failed]
    if is_numeric:
        if _is_monotonic_in_lifetime(failed_values, lifetimes):
            return "the failure ages are in the order of its values"
        correlation = _compute_duration_correlation(values, fleet)
        if correlation > _MIN_DURATION_CORRELATION:
            return f"its correlation with the time observed is {correlation:.2f} or more, in failed and censored units"
    if fleet.failed.all() or not fleet.failed.any() or (is_numeric and _has_dose_response(values, fleet)):
        return None
    if _is_perfect_separator(values, fleet):
        return _describe_group(fleet.failed, fleet)

    codes = pd.factorize(values, use_na_sentinel=False)[0]
    cumulative_hazard = _estimate_cumulative_hazard(fleet, np.ones(len(fleet), bool))
    extreme_groups = []  # the units beyond each end of the censored units' range
    if is_numeric and compute_absolute_correlation(failed_values, lifetimes) <= _MIN_STRESS_CORRELATION:
        censored_values = values[~fleet.failed]
        extreme_groups = [values > np.fmax.reduce(censored_values), values < np.fmin.reduce(censored_values)]
    for group_mask in _iter_high_risk_groups(codes, extreme_groups, fleet.failed):
        if _has_excess_failures(group_mask, fleet, cumulative_hazard):
            return _describe_group(group_mask, fleet)
    has_modal_censored_value = codes == np.bincount(codes[~fleet.failed]).argmax()
    for group_mask in (has_modal_censored_value, *(~mask for mask in extreme_groups)):
        if _has_excess_survivors(group_mask, fleet, cumulative_hazard):
            return _describe_group(~group_mask, fleet)
    return None


def _is_assigned_in_blocks(values: FloatArray, fleet: Fleet) -> bool:
    """Return True if each of a few levels covers one run of unit names, within which the outcomes alternate.

    Such levels were assigned together with the names, as the lots or the groups of a test are.
    """
    run_count = np.count_nonzero(np.diff(values)) + 1
    has_blocks = run_count == len(np.unique(values)) <= _MAX_STRESS_LEVEL_COUNT and not np.isnan(values).any()
    return bool(has_blocks and np.count_nonzero(np.diff(fleet.failed)) > run_count)


def _describe_group(group_mask: BoolArray, fleet: Fleet) -> str:
    return (
        f"{fleet.failed[group_mask].sum():,} of the {group_mask.sum():,} units with some of its values failed, "
        f"and {fleet.failed[~group_mask].sum():,} of the other {(~group_mask).sum():,}"
    )


def _is_perfect_separator(values: FloatArray, fleet: Fleet) -> bool:
    """Return True if all censored units share one value, which no failed unit has."""
    failed = pd.Series(values[fleet.failed])
    censored = pd.Series(values[~fleet.failed])
    has_enough_units = len(censored) >= MIN_OUTCOME_COUNT or censored.isna().all() or failed.nunique() == 1
    return bool(censored.nunique(dropna=False) == 1 and has_enough_units and not failed.isin(censored).any())


def _is_monotonic_in_lifetime(values: FloatArray, lifetimes: FloatArray) -> bool:
    ordered = values[np.argsort(lifetimes, kind="stable")]
    ordered = ordered[~np.isnan(ordered)]
    has_enough_values = len(ordered) >= _MIN_SAMPLE_SIZE and len(np.unique(ordered)) >= _MIN_ORDERED_LEVEL_COUNT
    return has_enough_values and is_monotonic(np.diff(ordered))


def _is_function_of_lifetime(values: FloatArray, fleet: Fleet) -> bool:
    """Return True for a rounded or transformed lifetime. A few stress levels can order the failures too."""
    is_failed = fleet.failed & ~np.isnan(values)
    is_censored = ~fleet.failed & ~np.isnan(values)
    failed_values = values[is_failed]
    lifetimes = fleet.end_age[is_failed]
    if not _is_monotonic_in_lifetime(failed_values, lifetimes):
        return False
    levels = np.unique(failed_values)
    residuals = failed_values - lifetimes * failed_values.sum() / lifetimes.sum()
    is_rounded = np.abs(residuals).max() <= np.diff(levels).min()
    varies_among_censored = len(np.unique(values[is_censored])) >= MIN_OUTCOME_COUNT
    follows_censoring = varies_among_censored and _is_monotonic_in_lifetime(values, fleet.end_age)
    return bool(is_rounded or follows_censoring or len(levels) > _MAX_STRESS_LEVEL_COUNT)


def _compute_duration_correlation(values: FloatArray, fleet: Fleet) -> float:
    """Return the lesser, over failed and censored units, of the correlation with the last age, given the entry age.

    A total over the life has a high one in both. The year of manufacture only determines the entry age.
    """
    correlations = []
    for is_in_group in (fleet.failed & ~np.isnan(values), ~fleet.failed & ~np.isnan(values)):
        if is_in_group.sum() < _MIN_SAMPLE_SIZE:
            return 0.0
        design = np.column_stack([np.ones(len(fleet)), fleet.age[fleet.first_row]])[is_in_group]
        targets = np.column_stack([values, fleet.end_age])[is_in_group]
        residuals = targets - design @ np.linalg.lstsq(design, targets, rcond=None)[0]
        has_variation = (residuals.std(0) > 1e-9 * np.abs(targets).max(0)).all()
        correlations.append(compute_absolute_correlation(*residuals.T) if has_variation else 0.0)
    return min(correlations)


def _has_dose_response(values: FloatArray, fleet: Fleet) -> bool:
    """Return True if, from level to level, more units fail and they also fail sooner, as in an accelerated test.

    A copy of the outcome orders the fractions failed, but not the ages of the units that failed.
    """
    by_level = pd.Series(fleet.failed).groupby(values)
    fractions = by_level.mean().to_numpy()
    is_designed = 3 <= len(fractions) <= _MAX_STRESS_LEVEL_COUNT and by_level.size().min() >= _MIN_GROUP_SIZE
    if not is_designed or not is_monotonic(np.diff(fractions)) or not ((fractions > 0) & (fractions < 1)).any():
        return False
    from scipy.stats import kendalltau  # slow to import, and rarely needed

    is_failed = fleet.failed & ~np.isnan(values)
    stress = values[is_failed] * np.sign(fractions[-1] - fractions[0])
    if len(np.unique(stress)) < 2:
        return False
    return bool(kendalltau(stress, fleet.end_age[is_failed], alternative="less").pvalue < _TREND_SIGNIFICANCE_LEVEL)


def _iter_high_risk_groups(codes: IntArray, extreme_groups: list[BoolArray], failed: BoolArray) -> Iterator[BoolArray]:
    """Yield the units without the modal value of censored units, then large groups that may all have failed."""
    unit_counts = np.bincount(codes)
    failure_counts = np.bincount(codes, failed)
    yield codes != (unit_counts - failure_counts).argmax()
    is_failing_level = (unit_counts >= _MIN_GROUP_SIZE) & (failure_counts >= _MIN_FAILED_FRACTION * unit_counts)
    for group_mask in (is_failing_level[codes], *extreme_groups):
        if group_mask.sum() / failed.sum() >= _MIN_GROUP_FAILURE_FRACTION:
            yield group_mask


def _has_excess_failures(group_mask: BoolArray, fleet: Fleet, cumulative_hazard: FloatArray) -> bool:
    """Return True if nearly all of the group failed, far more than expected, but no sooner than other failures."""
    observed_count = fleet.failed[group_mask].sum()
    expected_count = cumulative_hazard[group_mask].sum()
    min_fraction = _MIN_FAILED_FRACTION if observed_count >= 2 * expected_count else _STRICT_MIN_FAILED_FRACTION
    poisson_limit = expected_count + _POISSON_Z_THRESHOLD * expected_count**0.5
    is_excess = observed_count >= max(_MIN_GROUP_SIZE, min_fraction * group_mask.sum(), poisson_limit)
    return bool(is_excess) and not _has_earlier_failures(group_mask, fleet)


def _has_excess_survivors(group_mask: BoolArray, fleet: Fleet, cumulative_hazard: FloatArray) -> bool:
    """Return True if the group has most censored units and hardly a failure, at ages by which most others fail."""
    failed = fleet.failed
    if (
        group_mask[~failed].mean() <= 0.5
        or group_mask[failed].mean() > _MAX_SURVIVOR_GROUP_FAILURE_FRACTION
        or cumulative_hazard[group_mask].sum() < _MIN_GROUP_SIZE
    ):
        return False
    hazard_of_others = _estimate_cumulative_hazard(fleet, ~group_mask)[group_mask]
    failure_probability = 1 - np.exp(-np.quantile(hazard_of_others, _SURVIVOR_HAZARD_QUANTILE))
    do_most_others_fail = max(failed[~group_mask].mean(), failure_probability) > 0.5
    return bool(do_most_others_fail) and not _has_earlier_failures(~group_mask, fleet)


def _has_earlier_failures(group_mask: BoolArray, fleet: Fleet) -> bool:
    """Apply the Mann-Whitney test to the failed units, by age and by follow-up time."""
    is_in_group = group_mask[fleet.failed]
    group_count = is_in_group.sum()
    other_count = (~is_in_group).sum()
    if not group_count or not other_count:
        return False
    standard_error = np.sqrt((group_count + other_count + 1) / (12 * group_count * other_count))
    min_effect = max(_MIN_RANK_EFFECT * np.mean(~fleet.failed[~group_mask]), _RANK_Z_THRESHOLD * standard_error)
    for durations in (fleet.end_age, fleet.end_age - fleet.age[fleet.first_row]):
        ranks = pd.Series(durations[fleet.failed]).rank().to_numpy()
        precedence_probability = (ranks[~is_in_group].mean() - (other_count + 1) / 2) / group_count
        if precedence_probability > 0.5 + min_effect:
            return True
    return False


def _estimate_cumulative_hazard(fleet: Fleet, reference_mask: BoolArray) -> FloatArray:
    """Return each unit's cumulative hazard over its follow-up, by the Nelson-Aalen estimate from `reference_mask`."""
    entry_age = fleet.age[fleet.first_row]
    failure_ages = np.sort(fleet.end_age[reference_mask & fleet.failed])
    entered_count = np.searchsorted(np.sort(entry_age[reference_mask]), failure_ages, "right")
    exited_count = np.searchsorted(np.sort(fleet.end_age[reference_mask]), failure_ages)
    cumulative_hazard = np.r_[0, np.cumsum(1 / (entered_count - exited_count))]
    at_end = cumulative_hazard[np.searchsorted(failure_ages, fleet.end_age, "right")]
    return at_end - cumulative_hazard[np.searchsorted(failure_ages, entry_age)]
