"""Tests of the scores and the verdict of bearing lives."""

import numpy as np
import pytest

from rul.core.prediction import MEDIAN_INDEX, QUANTILE_Z_SCORES, Prediction
from rul.evaluation.metrics.bearing_life import (
    compute_phm_2012_score,
    decide_bearing_life_verdict,
    select_fixed_age_rows,
)


def test_fixed_ages_do_not_depend_on_life(bearing_dataset):
    fleet = bearing_dataset.fleet
    rows = select_fixed_age_rows(fleet)
    unit_ages = [fleet.age[rows[fleet.unit_index[rows] == unit]].tolist() for unit in range(4)]
    *shorter, longest = sorted(unit_ages, key=len)
    for ages in shorter:
        assert 10 < len(ages) < len(longest)
        assert ages == longest[: len(ages)]


@pytest.mark.parametrize(
    ("bias", "log_std", "expected"), [(1, 0.1, "use"), (1, 1, "no_better_than_age"), (2, 0.1, "do_not_use")]
)
def test_verdict_compares_model_with_age_alone(bearing_dataset, bias, log_std, expected):
    def build_prediction(bias, log_std):
        quantiles = bias * bearing_dataset.fleet.remaining_life[:, None] * np.exp(log_std * QUANTILE_Z_SCORES)
        return Prediction(quantiles[:, MEDIAN_INDEX], quantiles)

    verdict = decide_bearing_life_verdict(
        bearing_dataset.fleet, build_prediction(bias, log_std), build_prediction(1, 1)
    )
    assert verdict.name == expected


def test_phm_2012_score_halves_at_5_percent_late_and_20_percent_early():
    assert compute_phm_2012_score(np.array([100, 105, 80, 110]), np.full(4, 100)) == pytest.approx([1, 0.5, 0.5, 0.25])
