"""The verdict of a life model on dated data, from its rolling-origin backtest and its cross-validation."""

from collections.abc import Mapping
from typing import Any

from scipy.special import bdtrc, pdtr, pdtrc

from rul.core.formatting import format_duration
from rul.core.verdict import DO_NOT_USE, NO_BETTER_THAN_AGE, UNCHECKED, USE, Verdict
from rul.evaluation.metrics.life_evidence import MAX_FAILURE_COUNT_RATIO
from rul.evaluation.verdict import MIN_COVERAGE, MIN_SKILL, Estimate, describe_difference

_SIGNIFICANCE_LEVEL = 0.025
_MIN_SKILL_FAILURE_COUNT = 5  # in the backtest; with fewer, the sign of the skill is chance


def decide_backtest_verdict(
    backtest: Mapping[str, Any], validation_verdict: Verdict, tested_verdict: Verdict, time_unit: str
) -> Verdict:
    """Return the verdict of cross-validation, unless the backtest rejects the model or does not confirm it.

    Args:
        backtest: The result of `run_backtest`.
        validation_verdict: The verdict of the final model's cross-validation.
        tested_verdict: That of the model in the backtest. If it differs, the earlier records did not suffice to learn
            what the final model knows, and a lack of skill is no evidence against the final model.
        time_unit: The unit of the backtest's period.
    """
    total = backtest["total"]
    skill = Estimate(**backtest["skill"])
    periods = backtest["periods"]
    miss_count = sum(not period["lower"] <= period["observed"] <= period["upper"] for period in periods)
    sentences = [
        f"In a rolling-origin backtest of {len(periods)} periods of {format_duration(backtest['period'], time_unit)}, "
        f"it expected {total['expected']:,.0f} failures and {total['observed']:,} occurred; the 95% interval held the "
        f"count in {len(periods) - miss_count} of them."
    ]
    is_biased = not total["lower"] / MAX_FAILURE_COUNT_RATIO <= total["observed"]
    is_biased |= total["observed"] > MAX_FAILURE_COUNT_RATIO * max(total["upper"], 1)
    if is_biased or bdtrc(miss_count - 1, len(periods), 1 - MIN_COVERAGE) < _SIGNIFICANCE_LEVEL:
        return Verdict(DO_NOT_USE, f"{sentences[0]} Its probabilities did not hold over time.")

    if not 1 / MAX_FAILURE_COUNT_RATIO <= total["observed"] / max(total["expected"], 1e-9) <= MAX_FAILURE_COUNT_RATIO:
        sentences[0] += " The counts vary too much to tell a bias from chance, so plan by the intervals."

    name = validation_verdict.name
    is_skill_tested = tested_verdict.name == name and total["observed"] >= _MIN_SKILL_FAILURE_COUNT
    comparison = f"Its log loss there was {describe_difference(skill.value)} that of a Weibull model of age alone"
    if is_skill_tested and skill.upper < -MIN_SKILL:
        return Verdict(DO_NOT_USE, f"{sentences[0]} {comparison}.")
    if name == USE and skill.lower > 0:
        sentences.append(f"{comparison}.")
    elif name == USE and not is_skill_tested:
        sentences.append("The record is too short to confirm over time that it ranks units better than their age.")
    elif name == USE and skill.value > 0:
        sentences.append(f"{comparison}, which so few periods cannot show to be significant.")
    elif name == USE:
        return Verdict(NO_BETTER_THAN_AGE, f"{sentences[0]} {comparison}, so its gain on held-out units did not last.")
    sentences.insert(len(sentences) if name == USE else 0, validation_verdict.reason)  # the deciding evidence is first
    if name == USE and _is_beyond_tolerance(total["observed"], total["expected"]):
        name = UNCHECKED
    return Verdict(name, " ".join(sentences))


def _is_beyond_tolerance(observed_count: int, expected_count: float) -> bool:
    """Return whether independent failures would show the counts to differ by more than the tolerated ratio."""
    low_p_value = pdtr(observed_count, expected_count / MAX_FAILURE_COUNT_RATIO)
    high_p_value = pdtrc(observed_count - 1, expected_count * MAX_FAILURE_COUNT_RATIO) if observed_count else 1
    return bool(min(low_p_value, high_p_value) < _SIGNIFICANCE_LEVEL)


def build_untested_verdict(validation_verdict: Verdict, cause: str) -> Verdict:
    """Add to the verdict of cross-validation that no backtest was possible, because of `cause`."""
    return validation_verdict._replace(
        reason=f"{validation_verdict.reason} No backtest was possible, because {cause}. "
        "Whether its probabilities hold over time is unknown."
    )
