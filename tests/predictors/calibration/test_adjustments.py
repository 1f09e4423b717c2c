"""The fixed adjustments of life quantiles."""

import pytest
import torch

from rul.core.prediction import LOWER_INDEX, MEDIAN_INDEX, QUANTILE_Z_SCORES, UPPER_INDEX
from rul.predictors.calibration import adjustments
from rul.predictors.calibration.location_scale import from_log_life

INTERVAL_INDICES = [LOWER_INDEX, MEDIAN_INDEX, UPPER_INDEX]


def build_quantiles(location, scale):
    return from_log_life(location + scale * torch.tensor(QUANTILE_Z_SCORES).float())[None]


QUANTILES = build_quantiles(-0.5, 0.1)


def test_outlier_sets_lower_quantiles_and_never_lengthens_life():
    shorter = build_quantiles(-1.5, 0.1)
    adjusted = adjustments.adjust_for_outlier(QUANTILES, shorter)
    torch.testing.assert_close(adjusted[:, : MEDIAN_INDEX + 1], shorter[:, : MEDIAN_INDEX + 1])
    torch.testing.assert_close(adjusted[:, UPPER_INDEX:], QUANTILES[:, UPPER_INDEX:])
    torch.testing.assert_close(adjustments.adjust_for_outlier(QUANTILES, QUANTILES + 1), QUANTILES)


def test_stale_data_lowers_lower_bound_fully_and_upper_bound_not_at_all():
    change = QUANTILES - adjustments.adjust_for_stale_data(QUANTILES, torch.tensor([0.2]))
    assert change[0, INTERVAL_INDICES].tolist() == pytest.approx([0.2, 0.1, 0], abs=1e-6)


def test_pooling_moves_from_baseline_to_model_with_model_weight():
    baseline = build_quantiles(0, 0.4)
    baseline_only, pooled, model_only = (
        adjustments.pool_with_baseline(QUANTILES, baseline, torch.tensor([weight])) for weight in (0.0, 0.5, 1.0)
    )
    torch.testing.assert_close(baseline_only, baseline)
    torch.testing.assert_close(model_only, QUANTILES)
    assert QUANTILES[0, MEDIAN_INDEX] < pooled[0, MEDIAN_INDEX] < baseline[0, MEDIAN_INDEX]


@pytest.mark.parametrize(("age_ratio", "upper_factor"), [(0.5, 1), (1, 1), (2, 8), (10, 27)])
def test_age_extrapolation_scales_only_upper_quantiles(age_ratio, upper_factor):
    factors = adjustments.adjust_for_age_extrapolation(QUANTILES, torch.tensor([float(age_ratio)])) / QUANTILES
    assert factors[0, INTERVAL_INDICES].tolist() == pytest.approx([1, 1, upper_factor])
