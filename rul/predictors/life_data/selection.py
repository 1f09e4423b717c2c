"""Selection of the distribution family, and of the attributes that the distribution depends on."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from rul.core.survival.life_data.fitting import LifeFit, NotEstimableError, compare_families, fit_life_distribution
from rul.core.survival.life_data.goodness_of_fit import FitAssessment, assess_fit, refine_piecewise_fit
from rul.predictors.life_data.sample import LifeSample

# A likelihood ratio of 20. The lognormal hazard falls at high ages, so on weaker evidence the Weibull is the safer one.
DECISIVE_AICC_DIFFERENCE = 6.0
_MIN_COVARIATE_AICC_GAIN = 2.0  # a covariate without effect reaches it with a probability of 5%


@dataclass(frozen=True, eq=False)
class FitSelection:
    """The fitted families of one sample, and the fit that predicts.

    Attributes:
        families: The estimable families, by ascending AICc.
        parametric: The selected one of `families`.
        assessment: Its goodness-of-fit tests.
        selected: `parametric` or, if every family is rejected and none was prescribed, its flexible extension.
    """

    families: list[LifeFit]
    parametric: LifeFit
    assessment: FitAssessment
    selected: LifeFit

    @property
    def is_flexible(self) -> bool:
        return self.selected is not self.parametric

    @property
    def rejected_assumptions(self) -> list[str]:
        """The names of the failed tests that apply to `selected`."""
        names = [name for name, test in self.assessment.tests.items() if test.is_rejected]
        return [name for name in names if name != "family" or not self.is_flexible]


def select_fit(sample: LifeSample) -> FitSelection:
    """Fit the families to `sample`, and select the Weibull unless the data or `sample.family` speak for another.

    Raises:
        NotEstimableError: If the prescribed family, or else the Weibull, has no maximum-likelihood estimate.
    """
    fit_by_family = {}
    if sample.shape is None:
        with suppress(NotEstimableError):  # the prescribed family can be estimable although the Weibull is not
            families = compare_families(sample.lifetimes, sample.values_by_covariate, sample.relations)
            fit_by_family = {fit.family: fit for fit in families}
    default = fit_by_family.get(_get_default_family(sample)) or _fit_default_family(sample)
    families = list(fit_by_family.values()) or [default]
    is_prescribed = sample.family != "auto" or sample.shape is not None
    candidates = [default]
    lognormal = fit_by_family.get("lognormal")
    if not is_prescribed and lognormal and lognormal.aicc < default.aicc:
        is_decisive = lognormal.aicc < default.aicc - DECISIVE_AICC_DIFFERENCE
        candidates = [lognormal] if is_decisive else [default, lognormal]
    for fit in candidates:
        assessment = assess_fit(fit)
        if sample.shape is not None and not _is_shape_estimable(sample):  # then the data cannot contradict it
            tests = {name: test for name, test in assessment.tests.items() if name != "family"}
            assessment = replace(assessment, tests=tests)
        family_test = assessment.tests.get("family")
        if is_prescribed or family_test is None or not family_test.is_rejected:
            return FitSelection(families, fit, assessment, fit)
    assert assessment.flexible_fit  # the family was tested against it
    return FitSelection(families, fit, assessment, refine_piecewise_fit(fit, assessment.flexible_fit))


def select_covariates(sample: LifeSample, candidate_names: Sequence[str]) -> LifeSample:
    """Return `sample` with only those of the covariates `candidate_names` that lower the AICc, by forward selection.

    A candidate that the stress level determines is never selected: it would absorb the life-stress relation.
    """

    def compute_aicc(names: list[str]) -> float:
        with suppress(NotEstimableError):
            return _fit_default_family(sample.select_covariates(names)).aicc
        return np.inf

    selected_names = [covariate.name for covariate in sample.covariates if covariate.name not in candidate_names]
    candidate_names = [name for name in candidate_names if not _is_determined_by_stresses(sample, name)]
    if candidate_names:
        best_aicc = compute_aicc(selected_names)
        # The strongest comes first, so that a proxy of it is not selected in its place.
        for name in sorted(candidate_names, key=lambda name: compute_aicc([*selected_names, name])):
            if (aicc := compute_aicc([*selected_names, name])) < best_aicc - _MIN_COVARIATE_AICC_GAIN:
                best_aicc = aicc
                selected_names.append(name)
    return sample.select_covariates(selected_names)


def _is_shape_estimable(sample: LifeSample) -> bool:
    try:
        _fit_default_family(replace(sample, shape=None))
    except NotEstimableError:
        return False
    return True


def _is_determined_by_stresses(sample: LifeSample, name: str) -> bool:
    """Return whether the covariate `name` is constant within each stress level. Continuous stresses have no levels."""
    values = sample.values_by_covariate
    columns = np.column_stack([values[name], *(values[stress] for stress in sample.relations)])
    level_count = len(np.unique(columns[:, 1:], axis=0))
    return 2 * level_count <= len(columns) and len(np.unique(columns, axis=0)) == level_count


def _get_default_family(sample: LifeSample) -> str:
    return "weibull" if sample.family == "auto" else sample.family


def _fit_default_family(sample: LifeSample) -> LifeFit:
    family = _get_default_family(sample)
    return fit_life_distribution(sample.lifetimes, family, sample.values_by_covariate, sample.relations, sample.shape)
