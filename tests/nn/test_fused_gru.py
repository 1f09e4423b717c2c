"""The numba GRU against `torch.nn.GRU`."""

import copy

import pytest
import torch
from torch import nn

from rul.nn.fused_gru import TILE_SIZE, compute_final_states


def compute_reference_states(gru, windows):
    return torch.cat(gru(windows)[1][-1 - gru.bidirectional :].unbind(), dim=1)


def compute_states_and_gradients(compute_states, gru, windows):
    states = compute_states(gru, windows)
    output_weights = torch.arange(states.numel()).cos().view_as(states)
    leaves = [*gru.parameters(), windows] if windows.requires_grad else list(gru.parameters())
    return states, *torch.autograd.grad((states * output_weights).sum(), leaves)


def assert_matches_torch(gru, windows):
    fused = compute_states_and_gradients(compute_final_states, gru, windows)
    reference = compute_states_and_gradients(compute_reference_states, copy.deepcopy(gru).double(), windows.double())
    for actual, expected in zip(fused, reference, strict=True):
        torch.testing.assert_close(actual.double(), expected, rtol=0, atol=2e-5 * expected.abs().max().item())


@pytest.fixture
def gru():
    torch.manual_seed(0)
    return nn.GRU(30, 32, 2, batch_first=True, bidirectional=True)


@pytest.mark.parametrize(
    ("batch", "steps", "channels", "hidden", "layers", "bidirectional"),
    [
        (1, 1, 1, 1, 1, False),
        (33, 2, 3, 5, 3, True),
        (64, 7, 16, 24, 3, False),
        (5, 200, 45, 19, 1, True),
        (40, 3, 70, 256, 1, False),
    ],
)
def test_states_and_gradients_match_torch(batch, steps, channels, hidden, layers, bidirectional):
    torch.manual_seed(0)
    gru = nn.GRU(channels, hidden, layers, batch_first=True, bidirectional=bidirectional)
    assert_matches_torch(gru, torch.randn(batch, channels, steps).mT.requires_grad_())


@pytest.mark.parametrize("batch", [1, 31, TILE_SIZE, 2 * TILE_SIZE + 1])
def test_every_batch_size_matches_torch(gru, batch):
    assert_matches_torch(gru, torch.randn(batch, 30, 30))


def test_tanh_is_accurate_to_float32_rounding():
    gru = nn.GRU(1, 1, batch_first=True).requires_grad_(False)
    for weight in gru.parameters():
        weight.zero_()
    gru.weight_ih_l0[2] = 1
    gru.bias_ih_l0[1] = -100  # z = 0, so that the state is tanh(x)
    x = torch.cat([torch.linspace(-12, 12, 5001), torch.logspace(-15, 38, 200), -torch.logspace(-15, 38, 200)])
    torch.testing.assert_close(
        compute_final_states(gru, x.view(-1, 1, 1))[:, 0].double(), x.double().tanh(), rtol=5e-7, atol=0
    )


def test_saturated_gates_match_torch_and_nan_stays_in_its_row(gru):
    windows = torch.randn(4, 30, 30)
    windows[0, :, 0] = 1e30
    windows[1, :, 0] = -200
    windows[2, 9, 3] = torch.nan
    with torch.no_grad():
        states = compute_final_states(gru, windows)
        torch.testing.assert_close(states, compute_reference_states(gru, windows), equal_nan=True)
    assert states.isnan().any(dim=1).tolist() == [False, False, True, False]


def test_row_is_independent_of_rest_of_batch(gru):
    windows = torch.randn(TILE_SIZE + 6, 30, 30)
    rows = slice(TILE_SIZE - 3, TILE_SIZE + 2)
    torch.testing.assert_close(
        compute_final_states(gru, windows)[rows], compute_final_states(gru, windows[rows]), rtol=0, atol=1e-6
    )


def test_second_backward_pass_gives_same_gradients(gru):
    total = compute_final_states(gru, torch.randn(4, 30, 30)).sum()
    first, second = (torch.autograd.grad(total, list(gru.parameters()), retain_graph=True) for _ in range(2))
    assert all(map(torch.equal, first, second))


def test_empty_batch_gives_no_rows(gru):
    assert compute_final_states(gru, torch.empty(0, 30, 30)).shape == (0, 64)


def test_vanishing_gradients_are_flushed_before_denormal():
    torch.manual_seed(0)
    gru = nn.GRU(1, 1, batch_first=True)
    gradient = compute_states_and_gradients(compute_final_states, gru, torch.randn(1, 400, 1, requires_grad=True))[-1]
    assert gradient[0, 0] == 0
    assert gradient[gradient != 0].abs().min() > torch.finfo().tiny


def test_wrong_channel_count_raises(gru):
    with pytest.raises(RuntimeError, match="Expected 30, got 29"):
        compute_final_states(gru, torch.randn(4, 30, 29))
