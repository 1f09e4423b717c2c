"""The fitted calibration of the log life."""

import pytest
import torch

from rul.core.prediction import LOWER_INDEX, UPPER_INDEX
from rul.predictors.calibration.location_scale import LocationScaleCalibrator, LogLifeEstimate, from_log_life


def test_overconfident_estimate_is_widened_to_nominal_coverage_from_censored_lives():
    generator = torch.Generator().manual_seed(0)
    location = -1.5 * torch.rand(8000, generator=generator)
    life = from_log_life(location + 0.2 * torch.randn(8000, generator=generator))
    follow_up = 1.2 * torch.rand(8000, generator=generator)
    estimate = LogLifeEstimate(location, *(torch.full_like(location, value) for value in (0.03, 0.01, 0, 1)))
    calibrator = LocationScaleCalibrator(None)
    calibrator.fit(estimate, life.minimum(follow_up), life <= follow_up, unit_count=500, failure_count=250)
    quantiles = calibrator(estimate)
    is_covered = (quantiles[:, LOWER_INDEX] <= life) & (life <= quantiles[:, UPPER_INDEX])
    assert is_covered.float().mean() == pytest.approx(0.95, abs=0.012)
