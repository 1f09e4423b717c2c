"""The distribution of the age by which the degradation index of a training unit has changed by a given amount."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import log_ndtr

from rul.core.array_types import BoolArray, FloatArray
from rul.core.fleet import Fleet
from rul.core.survival.design_matrix import CovariateTerm, build_design_matrix
from rul.predictors.validation.degradation_index import compute_index_change

CHANGE_LEVELS = np.geomspace(0.02, 1.5, 26)  # of the index; the last is reached only by failing
ENTRY_FRACTIONS = np.array([0, 0.1, 0.25, 0.4, 0.55, 0.7, 0.85])  # the age at a record's first row over its current age
_AGE_COUNT = 100  # at which each training unit's change is evaluated
_MIN_LOG_AGE_STD = 0.03  # the interpolation between levels is no more accurate
_EM_ITERATION_COUNT = 15
_RIDGE_PENALTIES = (1e9, 30, 10, 3, 1, 0.3, 0.1)  # the first ignores the covariates


@dataclass(frozen=True)
class PassageAges:
    """Lognormal ages, with an accelerated-failure-time effect of the static covariates.

    Attributes:
        log_mean: (entry fractions, levels)
        log_std: (entry fractions, levels), of the leave-one-out residuals.
        terms: The encoding of the static covariates.
        coefficients: Of their design matrix, on the log age.
    """

    log_mean: list[list[float]]
    log_std: list[list[float]]
    terms: list[CovariateTerm]
    coefficients: list[float]

    @classmethod
    def fit(cls, series: Fleet, covariates: Fleet) -> Self:
        """Fit to the index `series` of units that were recorded from new. `covariates` has the same units."""
        log_ages, is_censored = _measure_log_ages(series)
        mean, _, imputed = _fit_censored_normal(log_ages, is_censored)
        terms = CovariateTerm.list_from_fleet(covariates)
        design = build_design_matrix(terms, covariates).toarray()
        coefficients, held_out_effects = _fit_ridge(design, (imputed - mean)[:, 0, -1])
        mean, std, _ = _fit_censored_normal(log_ages - held_out_effects[:, None, None], is_censored)
        return cls(mean.tolist(), std.tolist(), terms, coefficients.tolist())

    def compute_covariate_effects(self, fleet: Fleet) -> FloatArray:
        """Return (units,): what the static covariates of `fleet` add to the log ages."""
        return build_design_matrix(self.terms, fleet) @ np.array(self.coefficients)

    def interpolate(self, entry_fraction: FloatArray, change: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the mean and the standard deviation of the log age, for arguments of shape (rows,)."""
        from scipy.ndimage import map_coordinates

        coordinates = [
            np.interp(entry_fraction, ENTRY_FRACTIONS, np.arange(len(ENTRY_FRACTIONS))),
            np.interp(change, CHANGE_LEVELS, np.arange(len(CHANGE_LEVELS))),
        ]
        mean, std = (
            map_coordinates(table, coordinates, order=1, mode="nearest") for table in (self.log_mean, self.log_std)
        )
        return mean, std


def compute_normal_hazard(z_score: FloatArray) -> FloatArray:
    """Return the mean of a standard normal variable, given that it exceeds `z_score`."""
    return np.exp(-(z_score**2) / 2 - log_ndtr(-z_score)) / np.sqrt(2 * np.pi)


def _measure_log_ages(series: Fleet) -> tuple[FloatArray, BoolArray]:
    """Return (units, entry fractions, levels): the log of the time spent below each level, and if it is censored.

    That time equals the first-passage age of a monotone change, and is insensitive to noise.
    """
    last_age = series.age[series.last_row]
    first_age = series.age[series.first_row, None]
    units = np.arange(len(series)).repeat(_AGE_COUNT)
    ages = last_age[:, None] * (np.arange(_AGE_COUNT) + 0.5) / _AGE_COUNT
    fractions_below = []
    for entry_fraction in ENTRY_FRACTIONS:
        start_age, end_age = (np.maximum(age, first_age).ravel() for age in (entry_fraction * ages, ages))
        changes = compute_index_change(series, units, start_age, end_age).reshape(ages.shape)
        fractions_below.append((changes[..., None] < CHANGE_LEVELS).mean(1))
    fraction_below = np.stack(fractions_below, 1).clip(min=1 / _AGE_COUNT)
    is_censored = (fraction_below == 1) & ~series.failed[:, None, None]
    return np.log(fraction_below * last_age[:, None, None]), is_censored


def _fit_censored_normal(values: FloatArray, is_censored: BoolArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the mean and the standard deviation over the first axis, and `values` with the censored ones imputed."""
    imputed = values
    conditional_variance = np.zeros_like(values)
    for _ in range(_EM_ITERATION_COUNT if is_censored.any() else 1):
        mean = imputed.mean(0)
        std = np.sqrt(imputed.var(0, ddof=1) + conditional_variance.mean(0)).clip(min=_MIN_LOG_AGE_STD)
        z_score = (values - mean) / std
        hazard = compute_normal_hazard(z_score)
        imputed = np.where(is_censored, mean + std * hazard, values)
        conditional_variance = is_censored * std**2 * (1 - hazard * (hazard - z_score))
    return mean, std, imputed


def _fit_ridge(design: FloatArray, target: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the coefficients and the leave-one-out predictions for the penalty with the least leave-one-out error."""
    fits = []
    for penalty in _RIDGE_PENALTIES:
        projection = np.linalg.solve(design.T @ design + penalty * np.eye(design.shape[1]), design.T)
        coefficients = projection @ target
        residuals = (target - design @ coefficients) / (1 - (design * projection.T).sum(1))
        fits.append((residuals @ residuals, coefficients, target - residuals))
    return min(fits, key=lambda fit: fit[0])[1:]
