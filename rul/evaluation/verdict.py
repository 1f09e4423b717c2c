"""The rule that turns held-out scores into a `Verdict`, for every kind of model."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from rul.core.verdict import DO_NOT_USE, NO_BETTER_THAN_AGE, USE, Verdict

MIN_COVERAGE = 0.9  # of the 95% prediction interval; below it, the miss rate is twice the nominal one
MIN_SKILL = 0.01  # a smaller difference from the baseline has no practical value, even if it is significant
_SUBSTANTIAL_SKILL = 0.05  # required of the short-term skill, which is a second test on the same data


class Estimate(NamedTuple):
    """A statistic with its 95% confidence bounds."""

    value: float
    lower: float
    upper: float

    @classmethod
    def from_margin(cls, value: float, margin: float) -> Self:
        """Return the estimate `value` ± `margin`."""
        return cls(value, value - margin, value + margin)


@dataclass(frozen=True)
class ShortTermEvidence:
    """Scores of the probability of failure within the planning horizon.

    Attributes:
        horizon: The horizon with its unit, such as "30 days".
        skill: As `Evidence.skill`, for the outcomes within the horizon.
        failure_count_ratio: Expected failures divided by observed failures.
        is_failure_count_biased: Whether that ratio is significantly outside its tolerance.
    """

    horizon: str
    skill: Estimate
    failure_count_ratio: float
    is_failure_count_biased: bool


@dataclass(frozen=True)
class Evidence:
    """Scores of a model against its baseline, on units that neither was trained on.

    Attributes:
        sample: The units, such as "12 held-out units".
        loss_name: The loss that `skill` refers to, such as "log loss".
        baseline_name: The baseline, such as "calibrated drift".
        skill: 1 - model loss / baseline loss.
        coverage: Coverage of the 95% prediction interval.
        tie_name: The verdict's name if the model is neither better nor worse than the baseline.
        advice: A sentence that is appended if the baseline is better.
        tie_explanation: A sentence that is appended if the two losses are about equal.
        short_term: Further scores of a model that gives probabilities of failure.
    """

    sample: str
    loss_name: str
    baseline_name: str
    skill: Estimate
    coverage: Estimate
    tie_name: str = NO_BETTER_THAN_AGE
    advice: str = ""
    tie_explanation: str = ""
    short_term: ShortTermEvidence | None = None


def decide_verdict(evidence: Evidence, validation_verdict: Verdict | None = None) -> Verdict:
    """Return whether to use a model. Every finding must be significant at 97.5%, one-sided.

    Args:
        evidence: The held-out scores.
        validation_verdict: The verdict of cross-validation, if `evidence` is from the test split of the same data.
            Cross-validation covers more units, so its verdict stands unless the test rejects the model.
    """
    if rejection := _find_rejection_reason(evidence):
        return Verdict(DO_NOT_USE, f"On {evidence.sample}, {rejection}")
    if validation_verdict:
        return validation_verdict
    if advantage := _find_advantage(evidence):
        coverage = f"The coverage of its 95% prediction interval was {evidence.coverage.value:.0%}."
        return Verdict(USE, f"On {evidence.sample}, {advantage}. {coverage}")
    reason = f"On {evidence.sample}, {_describe_skill(evidence, evidence.skill)}, which is not a significant gain."
    if evidence.skill.value <= _SUBSTANTIAL_SKILL:
        reason = f"{reason} {evidence.tie_explanation}".rstrip()
    return Verdict(evidence.tie_name, reason)


def describe_difference(skill: float) -> str:
    """Return how a loss with this `skill` compares with the baseline's, such as "12% below"."""
    direction = "below" if skill > 0 else "above"
    return f"{abs(skill):.0%} {direction}" if round(skill, 2) else "equal to"


def _find_rejection_reason(evidence: Evidence) -> str | None:
    short_term = evidence.short_term
    if short_term and short_term.is_failure_count_biased:
        ratio = short_term.failure_count_ratio
        return f"it predicted {ratio:.2g} times the observed number of failures within {short_term.horizon}."
    if evidence.coverage.upper < MIN_COVERAGE:
        return f"the coverage of its 95% prediction interval was only {evidence.coverage.value:.0%}."
    if evidence.skill.upper < -MIN_SKILL:
        return f"{_describe_skill(evidence, evidence.skill)}. {evidence.advice}".rstrip()
    return None


def _find_advantage(evidence: Evidence) -> str | None:
    if evidence.skill.lower > 0 and evidence.skill.value > MIN_SKILL:
        return _describe_skill(evidence, evidence.skill)
    # A model that detects degradation late has little skill over whole lives, and can still warn in time.
    short_term = evidence.short_term
    if short_term and short_term.skill.lower > 0 and short_term.skill.value > _SUBSTANTIAL_SKILL:
        return f"{_describe_skill(evidence, short_term.skill)}, for failures within {short_term.horizon}"
    return None


def _describe_skill(evidence: Evidence, skill: Estimate) -> str:
    return f"its {evidence.loss_name} was {describe_difference(skill.value)} that of {evidence.baseline_name}"
