"""Tests of the calibration of sample paths."""

import pytest
import torch

from rul.predictors.calibration.sample_paths import SamplePathCalibrator


def test_calibration_matches_error_scale_and_preserves_ranks():
    torch.manual_seed(0)
    samples = torch.randn(1, 400, 2).expand(4000, -1, -1)
    calibrator = SamplePathCalibrator(2)
    calibrator.fit(samples, torch.randn(4000, 2) * torch.tensor([3.0, 0.5]))
    [calibrated] = calibrator(samples[:1])
    assert calibrated.std(0).tolist() == pytest.approx([3, 0.5], rel=0.1)
    assert calibrated.argsort(0).equal(samples[0].argsort(0))
