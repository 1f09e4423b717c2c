"""The sections of a life data analysis, which the page of any life model on a table includes."""

from rul.predictors.life_data.description import list_selection_notes
from rul.predictors.life_data.tables import LifeDataAnalysis
from rul.reports.life_data.curves import plot_life_stress, plot_survival_and_hazard
from rul.reports.life_data.probability_plot import plot_probability
from rul.reports.life_data.tables import build_life_data_tables
from rul.reports.page import Section

_ESTIMATES_CAPTION = (
    "Maximum-likelihood estimates, with 95% likelihood-ratio bounds in parentheses. B10 is the age by which 10% have "
    "failed. A lower AICc is a better fit. A life beyond the observed ages is extrapolated, and its bounds hold only "
    "if the family is right: compare the columns."
)
_BOUND_CAPTION = (
    "One-sided bounds, which hold only if the stated shape is right. B10 is the age by which 10% have failed."
)
_CAUSES_CAPTION = "Each cause is analyzed as if it were the only one: a failure by another cause censors the unit."
_PROBABILITY_CAPTION = (
    "The points are the Kaplan-Meier estimate or, with interval-censored failures, the Turnbull estimate. They lie on "
    "a straight line if the family fits. A bend suggests several failure modes."
)


def build_distribution_sections(life_data: LifeDataAnalysis, has_causes: bool) -> list[Section]:
    """Return the estimates and all figures of `life_data`."""
    has_bound = any(analysis.bound for analysis in life_data.estimable_parts.values())
    captions = [_BOUND_CAPTION if has_bound else _ESTIMATES_CAPTION, *[_CAUSES_CAPTION] * has_causes]
    blocks = [*build_life_data_tables(life_data), " ".join([*list_selection_notes(life_data), *captions])]
    sections = [
        Section("Life distribution", blocks),
        Section("Probability plot", [*[_PROBABILITY_CAPTION] * (not has_bound), plot_probability(life_data)]),
    ]
    if life_data.level_records:
        caption = "The extrapolation holds only while the failure mechanism is that of the test."
        sections.append(Section("Life-stress relation", [caption, plot_life_stress(life_data)]))
    return [*sections, Section("Survival and hazard", [plot_survival_and_hazard(life_data)])]


def build_pooled_sections(life_data: LifeDataAnalysis, has_causes: bool) -> list[Section]:
    """Return the section on the lifetimes of all units, for a model that predicts from more than age."""
    if not life_data.estimable_parts:
        return []
    introduction = "The lifetimes of all units, pooled over attributes and sensors. The model does not use this fit."
    caption = " ".join([*list_selection_notes(life_data), _ESTIMATES_CAPTION, *[_CAUSES_CAPTION] * has_causes])
    blocks = [introduction, *build_life_data_tables(life_data), caption, plot_probability(life_data)]
    return [Section("Life data", blocks)]
