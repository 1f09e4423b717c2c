"""Tests of the conditional normalizing flow."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rul.nn.coupling import Flow


def build_random_flow(feature_count, seed):
    """Return a flow with random weights, inputs and contexts. A new flow is the identity, which passes any test."""
    torch.manual_seed(seed)
    flow = Flow(feature_count, context_size=3, block_count=2, hidden_size=8).double()
    for weight in flow.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    return flow, torch.randn(4, feature_count).double(), torch.randn(4, 3).double()


@given(st.integers(2, 13), st.integers(0, 999))
def test_inverse_undoes_forward(feature_count, seed):
    flow, inputs, context = build_random_flow(feature_count, seed)
    latent, _ = flow(inputs, context)
    assert not torch.allclose(latent, inputs, atol=0.01)
    assert not torch.allclose(flow.inverse(latent, context + 1), inputs, atol=0.01)
    torch.testing.assert_close(flow.inverse(latent, context), inputs)


@pytest.mark.parametrize("feature_count", [2, 5, 12])
def test_log_determinant_matches_autograd(feature_count):
    flow, inputs, context = build_random_flow(feature_count, 0)
    jacobian = torch.autograd.functional.jacobian(lambda u: flow(u, context[0])[0], inputs[0])
    torch.testing.assert_close(flow(inputs, context)[1][0], jacobian.slogdet().logabsdet)


def test_flow_learns_bimodal_distribution_with_conditional_weights():
    def sample_examples(count):
        weight = torch.where(torch.rand(count, 1) < 0.5, 0.25, 0.75)
        return torch.where(torch.rand(count, 1) < weight, 1, -1) + 0.2 * torch.randn(count, 2), 4 * weight - 2

    torch.manual_seed(0)
    flow = Flow(2, context_size=1, block_count=2, hidden_size=16)
    optimizer = torch.optim.Adam(flow.parameters(), fused=True)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.03, total_steps=500)
    for _ in range(500):
        optimizer.zero_grad()
        flow.log_prob(*sample_examples(256)).mean().neg().backward()
        torch.nn.utils.clip_grad_norm_(flow.parameters(), 1)
        optimizer.step()
        scheduler.step()
    with torch.no_grad():
        for context, weight in ((-1.0, 0.25), (1.0, 0.75)):
            means = flow.inverse(torch.randn(4000, 2), torch.tensor([context])).mean(1)
            assert (means > 0).float().mean() == pytest.approx(weight, abs=0.06)
            assert (means.abs() < 0.5).float().mean() < 0.04  # a unimodal normal would put over 30% there
        entropy = math.log(2 * math.pi * math.e * 0.2**2) - 0.25 * math.log(0.25) - 0.75 * math.log(0.75)
        assert -flow.log_prob(*sample_examples(8000)).mean() == pytest.approx(entropy, abs=0.15)
