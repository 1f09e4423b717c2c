"""The window encoders and the regression head."""

import subprocess
import sys
from typing import get_args
from unittest.mock import Mock

import pytest
import torch
from torch import nn

from rul.core.errors import InputError
from rul.nn import fused_gru
from rul.nn.encoders import (
    MAX_FUSED_HIDDEN_SIZE,
    MIN_FUSED_BATCH_SIZE,
    EncoderName,
    RecurrentEncoder,
    TCNEncoder,
    WindowRegressor,
    build_encoder,
    should_use_fused_gru,
)


def build_regressor(encoder):
    torch.manual_seed(0)
    return WindowRegressor(build_encoder(encoder, channels=3, window=6, hidden=16, layers=2), 3, 6, 16)


@pytest.mark.parametrize("encoder", get_args(EncoderName))
def test_output_depends_on_whole_own_window_only(encoder):
    network = build_regressor(encoder).double()
    windows = torch.randn(4, 6, 3).double().requires_grad_()
    output = network(windows)
    output[2].backward()
    assert output.shape == (4,)
    assert windows.grad[2].all()
    assert not windows.grad[[0, 1, 3]].any()


@pytest.mark.parametrize("encoder", ["bigru", "bilstm"])
@torch.no_grad()
def test_bidirectional_encoder_outputs_final_state_of_each_direction(encoder):
    module = build_regressor(encoder).encoder
    windows = torch.randn(4, 6, 3)
    states, _ = module.recurrent(windows)
    torch.testing.assert_close(module(windows), torch.cat([states[:, -1, :16], states[:, 0, 16:]], dim=1))


@pytest.mark.filterwarnings("ignore:The tensor attributes")
@torch.no_grad()
def test_export_uses_torch_layer_and_matches_kernel():
    network = build_regressor("bigru").eval()
    windows = torch.randn(MIN_FUSED_BATCH_SIZE, 6, 3)
    assert should_use_fused_gru(network.encoder.recurrent, windows)
    exported = torch.export.export(network, (torch.zeros_like(windows),))
    torch.testing.assert_close(exported.module()(windows), network(windows))


def test_small_prediction_does_not_import_numba():
    script = (
        "import sys, torch; from rul.nn.encoders import WindowRegressor, build_encoder;"
        "WindowRegressor(build_encoder('bigru', 3, 6, 16, 2), 3, 6, 16).eval()(torch.zeros(10, 6, 3));"
        "print('numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


@pytest.mark.parametrize(
    ("options", "expects_fused"),
    [
        ({}, True),
        ({"dropout": 0.5}, False),
        ({"bias": False}, False),
        ({"dtype": torch.float64}, False),
        ({"device": "meta"}, False),
        ({"hidden_size": MAX_FUSED_HIDDEN_SIZE + 1}, False),
    ],
)
def test_unsupported_configuration_uses_torch_layer(options, expects_fused, monkeypatch):
    kernel = Mock(wraps=fused_gru.compute_final_states)
    monkeypatch.setattr(fused_gru, "compute_final_states", kernel)
    encoder = RecurrentEncoder(3, 4, 2)
    encoder.recurrent = nn.GRU(3, **{"hidden_size": 4} | options, num_layers=2, batch_first=True)
    encoder(torch.zeros(5, 6, 3).to(encoder.recurrent.weight_ih_l0)).sum().backward()
    assert kernel.called == expects_fused


def test_mixed_precision_uses_torch_layer():
    network = build_regressor("bigru")
    windows = torch.randn(4, 6, 3)
    with torch.autocast("cpu"):
        low_precision = network(windows)
    torch.testing.assert_close(low_precision.float(), network(windows), rtol=0, atol=0.01)


@pytest.mark.parametrize("layers", [1, 2, 3])
@pytest.mark.parametrize("window", [1, 2, 5, 6, 15, 16, 29, 30, 100])
def test_tcn_receptive_field_covers_window(window, layers):
    torch.manual_seed(0)
    windows = torch.randn(8, window, 3, requires_grad=True)
    TCNEncoder(3, window, 16, layers)(windows).sum().backward()
    assert windows.grad.any(dim=0).all()


@pytest.mark.parametrize("encoder", get_args(EncoderName))
def test_output_depends_on_step_order(encoder):
    network = build_regressor(encoder).double()
    windows = torch.randn(4, 6, 3).double()
    assert not torch.allclose(network(windows), network(windows[:, [4, 3, 2, 1, 0, 5]]), rtol=0, atol=1e-9)


@pytest.mark.parametrize("encoder", get_args(EncoderName))
def test_single_layer_of_odd_width_applies_dropout(encoder):
    torch.manual_seed(0)
    module = build_encoder(encoder, 3, 6, hidden=7, layers=1, dropout=0.5)
    windows = torch.randn(4, 6, 3)
    assert not torch.equal(module(windows), module(windows))


class RandomNoise(nn.Module):
    """Draws random numbers even in evaluation."""

    def forward(self, x):
        return x + torch.randn_like(x)


def test_feature_count_inference_has_no_side_effects():
    encoder = nn.Sequential(nn.Flatten(), nn.Linear(18, 5), nn.BatchNorm1d(5), RandomNoise(), nn.Dropout().eval())
    torch.manual_seed(0)
    network = WindowRegressor(encoder, 3, 6, 16)
    torch.manual_seed(0)
    assert torch.equal(network.head[0].weight, nn.Linear(5, 16).weight)
    assert encoder[2].num_batches_tracked == 0
    assert [layer.training for layer in encoder] == [True, True, True, True, False]


@pytest.mark.parametrize(
    ("encoder", "description"),
    [(nn.Identity(), r"\(2, 6, 3\)"), (nn.Flatten(0), r"\(36,\)"), (nn.GRU(3, 4), "a tuple")],
)
def test_encoder_with_wrong_output_shape_raises(encoder, description):
    with pytest.raises(InputError, match=f"to {description}"):
        WindowRegressor(encoder, 3, 6, 16)


def test_unknown_encoder_name_raises():
    with pytest.raises(InputError, match="Choose from bigru"):
        build_encoder("rnn", 3, 6, 16, 2)
