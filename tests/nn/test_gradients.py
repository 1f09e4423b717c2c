"""The parallel backward pass of an ensemble."""

import pytest
import torch
from torch import nn

from rul.nn import gradients
from rul.training.devices import use_single_thread


@pytest.mark.parametrize("worker_count", [1, 5])
def test_gradients_equal_serial_mean_for_any_worker_count(monkeypatch, worker_count):
    monkeypatch.setattr(gradients, "_MAX_WORKER_COUNT", worker_count)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    torch.manual_seed(0)
    members = nn.ModuleList(nn.Sequential(nn.Linear(3, 8), nn.Dropout(), nn.Linear(8, 1)) for _ in range(4))
    members[3].requires_grad_(False)
    weights = [weight for weight in members.parameters() if weight.requires_grad]

    def iter_losses():
        torch.manual_seed(1)
        return ({"loss": member(torch.randn(20, 3)).square().mean()} for member in members)

    with use_single_thread():
        expected = torch.stack([losses["loss"] for losses in iter_losses()]).mean()
        actual = gradients.average_member_losses(iter_losses(), 4, weights)["loss"]
    assert actual == expected
    assert type(actual.grad_fn) is not type(expected.grad_fn)
    assert all(map(torch.equal, torch.autograd.grad(2 * actual, weights), torch.autograd.grad(2 * expected, weights)))
