"""The result of a life data analysis in sentences, and the verdict of a life distribution."""

import math
from collections.abc import Mapping

from rul.core.survival.life_data.bounds import Estimate
from rul.core.verdict import DO_NOT_USE, LIFE_BOUND, LIFE_DISTRIBUTION, Verdict
from rul.predictors.life_data.analysis import PROBABILITY_BY_LIFE, PartAnalysis, list_bound_estimates
from rul.predictors.life_data.selection import DECISIVE_AICC_DIFFERENCE
from rul.predictors.life_data.tables import LifeDataAnalysis

_SIGNIFICANT_DIGIT_COUNT = 3
_MIN_SHOWN_P_VALUE = 0.001
_SIGNIFICANCE_LEVEL = 0.05
_DURATION_PARAMETERS = ("scale", "median")
_ASSUMPTION_BY_TEST = {
    "family": "{family}",
    "relation": "the life-stress relation",
    "common_shape": "a common shape at all stress levels",
}
_ADVICE_BY_TEST = {
    "family": "model=auto without data.shape fits a flexible hazard where no family fits.",
    "relation": "Try the other relation in data.stress, or omit the stress levels with another failure mechanism.",
    "common_shape": "Omit the stress levels with another failure mechanism, or name the mechanisms with data.cause.",
}


def format_number(value: float) -> str:
    """Return `value` with three significant digits.

    >>> format_number(26_296.8), format_number(1.0584), format_number(4.2e12), format_number(math.inf)
    ('26,300', '1.06', '4.2e+12', 'infinity')
    """
    if math.isinf(value):
        return "infinity" if value > 0 else "-infinity"
    if not 1e-4 <= abs(value) < 1e9:
        return f"{value:.3g}"
    rounded = float(f"{value:.{_SIGNIFICANT_DIGIT_COUNT}g}")
    decimal_count = _SIGNIFICANT_DIGIT_COUNT - 1 - math.floor(math.log10(abs(rounded)))
    return f"{rounded:,.{max(decimal_count, 0)}f}"


def format_estimate(estimate: Estimate, unit: str = "") -> str:
    """Return the value with its `unit` and bounds; only the lower bound if there is no value."""
    value, lower, upper = map(float, estimate)
    if math.isnan(value):
        return f"at least {format_number(lower)} {unit}".rstrip()
    text = f"{format_number(value)} {unit}".rstrip()
    return text if lower == upper else f"{text} ({format_number(lower)} to {format_number(upper)})"


def format_family(family: str) -> str:
    """Capitalize a family that is named after a person."""
    return family.capitalize() if family.startswith("weib") else family


def format_stresses(stresses: Mapping[str, float]) -> str:
    """Return `stresses` as "name=value, ..."."""
    return ", ".join(f"{name}={value:.4g}" for name, value in stresses.items())


def decide_distribution_verdict(life_data: LifeDataAnalysis) -> Verdict:
    """Return `DO_NOT_USE` if the data rejects an assumption of the distribution that predicts, and else its summary."""
    parts = life_data.estimable_parts
    rejections = [
        _label_part(part, text) for part, analysis in parts.items() if (text := _describe_rejection(analysis))
    ]
    if rejections:
        return Verdict(DO_NOT_USE, " ".join(rejections))
    reason = " ".join(_label_part(part, _describe_estimates(each, life_data.time_unit)) for part, each in parts.items())
    return Verdict(LIFE_BOUND if any(analysis.bound for analysis in parts.values()) else LIFE_DISTRIBUTION, reason)


def list_selection_notes(life_data: LifeDataAnalysis) -> list[str]:
    """Return for each part that has fits a sentence on why its family was selected."""
    parts = life_data.estimable_parts.items()
    return [_label_part(part, _describe_selection(analysis)) for part, analysis in parts if not analysis.bound]


def _label_part(part: str, text: str) -> str:
    return f"[{part}] {text}" if part else text


def _describe_estimates(analysis: PartAnalysis, time_unit: str) -> str:
    lifetimes = analysis.lifetimes
    sample = f"{lifetimes.failure_count:,} of {lifetimes.unit_count:,} units failed"
    if bound := analysis.bound:
        estimates = list_bound_estimates(bound)
        return (
            f"{sample}. For the stated Weibull shape {bound.shape:g}, at {bound.confidence:.0%} confidence, the scale "
            f"is {format_estimate(estimates['scale'], time_unit)} and B10 is "
            f"{format_estimate(estimates['b10'], time_unit)}. Each predicted probability of failure is an upper "
            "bound, and each life a lower bound."
        )
    selection = analysis.selection
    fit = selection.selected
    terms = []
    if not selection.is_flexible:
        terms = [
            f"{name} {format_estimate(estimate, time_unit if name in _DURATION_PARAMETERS else '')}"
            for name, estimate in sorted(analysis.estimate_parameters(fit).items(), reverse=True)
        ]
    b10 = fit.estimate_quantile(PROBABILITY_BY_LIFE["b10"], analysis.build_condition(analysis.reference_stresses))
    terms.append(f"B10 {format_estimate(b10, time_unit)}")
    sentences = [_describe_goodness_of_fit(analysis)]
    for (name, kind), estimate in analysis.estimate_effects(selection.parametric).items():
        unit = "eV" if kind == "activation_energy" else ""
        terms.append(f"{kind.replace('_', ' ')} of {name} {format_estimate(estimate, unit)}")
        if name in analysis.sample.relations and estimate.lower <= 0:
            sentences.append(f'The data does not show that a higher "{name}" shortens life.')
    name = fit.family.capitalize()
    if selection.is_flexible:
        name = f"Piecewise {format_family(fit.family)} of {len(fit.distribution.knots) + 1} segments"
    condition = f" at {format_stresses(analysis.reference_stresses)}" if analysis.sample.relations else ""
    return f"{sample}. {name}{condition}, with 95% bounds: {', '.join(terms)}. {' '.join(sentences)}"


def _describe_goodness_of_fit(analysis: PartAnalysis) -> str:
    selection = analysis.selection
    tests = selection.assessment.tests
    sentences = []
    if "family" not in tests:
        sentences.append("The data does not suffice to test the fit.")
    elif selection.is_flexible:
        sentences.append(f"It fits better than any standard family ({_format_p_value(tests['family'].p_value)}).")
    elif tests["family"].p_value < _SIGNIFICANCE_LEVEL:
        sentences.append(f"It deviates from the data ({_format_p_value(tests['family'].p_value)}), within tolerance.")
    else:
        sentences.append(f"The fit is not rejected ({_format_p_value(tests['family'].p_value)}).")
    if "relation" in tests:
        sentences.append(f"The life-stress relation is not rejected ({_format_p_value(tests['relation'].p_value)}).")
    elif analysis.sample.relations:
        sentences.append("The life-stress relation is assumed: these stress levels cannot test it.")
    return " ".join(sentences)


def _describe_rejection(analysis: PartAnalysis) -> str:
    if analysis.bound:
        return ""
    selection = analysis.selection
    family = f"the {format_family(selection.parametric.family)} distribution"
    if analysis.sample.shape is not None:
        family += f" with shape {analysis.sample.shape:g}"
    return " ".join(
        f"The data rejects {_ASSUMPTION_BY_TEST[name].format(family=family)} "
        f"({_format_p_value(selection.assessment.tests[name].p_value)}). {_ADVICE_BY_TEST[name]}"
        for name in selection.rejected_assumptions
    )


def _describe_selection(analysis: PartAnalysis) -> str:
    selection = analysis.selection
    family = format_family(selection.parametric.family)
    if analysis.sample.shape is not None:
        return f"The Weibull shape is fixed by data.shape={analysis.sample.shape:g}."
    if analysis.sample.family != "auto":
        return f"The model prescribes the {family} distribution."
    if selection.is_flexible:
        return f"The data rejects every family, so the selected fit is a piecewise extension of the {family}."
    if selection.parametric.family == "weibull":
        return f"The Weibull is selected, as no other family has an AICc that is lower by {DECISIVE_AICC_DIFFERENCE:g}."
    weibull = next(fit for fit in selection.families if fit.family == "weibull")
    difference = weibull.aicc - selection.parametric.aicc
    rejection = "" if difference > DECISIVE_AICC_DIFFERENCE else ", which the data rejects"
    return f"The {family} is selected: its AICc is {difference:,.1f} below that of the Weibull{rejection}."


def _format_p_value(p_value: float) -> str:
    return f"p < {_MIN_SHOWN_P_VALUE}" if p_value < _MIN_SHOWN_P_VALUE else f"p = {p_value:.2g}"
