"""Variational weights against closed forms and against the underlying network."""

import copy
import io
from typing import get_args

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.distributions import Normal, kl_divergence

from rul.nn import variational
from rul.nn.encoders import EncoderName, WindowRegressor, build_encoder
from rul.nn.variational import GaussianMixture, VariationalNetwork

MIXTURE = GaussianMixture(rho=0.25, means=(0.1, -0.2), scales=(1.0, 0.5))
for_each_role = pytest.mark.parametrize("role", ["prior", "posterior"])


class WeightProbe(nn.Module):
    """A network whose output is its weights."""

    def __init__(self, count=200_000):
        super().__init__()
        self.weights = nn.Parameter(torch.linspace(-1, 1, count))

    def forward(self, x):
        return self.weights


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


def build_regressor(encoder, dropout=0.0):
    return WindowRegressor(build_encoder(encoder, 3, 6, 16, 2, dropout), 3, 6, 16)


def build_variational(encoder="bigru", role="prior", scale=0.05):
    return VariationalNetwork(build_regressor(encoder), MIXTURE, role, scale)


@given(st.floats(0, 1), st.floats(-2, 2), st.floats(0.05, 2))
def test_mixture_density_is_normalized_with_rho_on_first_component(rho, mean, scale):
    grid = torch.linspace(-20, 20, 8001, dtype=torch.float64)
    density = GaussianMixture(rho, (mean, 0.5), (scale, 1.0)).log_prob(grid).exp()
    assert torch.trapezoid(density, grid).item() == pytest.approx(1)
    assert torch.trapezoid(density * grid, grid).item() == pytest.approx(rho * mean + (1 - rho) / 2, abs=1e-6)


@pytest.mark.parametrize(
    ("role", "rho", "scale", "prior"),
    [
        ("prior", 1, 0.2, (0.1, 1.0)),
        ("prior", 0, 0.2, (-0.2, 0.5)),
        ("posterior", 1, 0.2, (0.1, 1.0)),
        ("posterior", 0, 0.1, (0.1, 1.0)),
    ],
)
def test_sampled_kl_and_gradient_match_closed_form(role, rho, scale, prior):
    network = WeightProbe()
    model = VariationalNetwork(network, MIXTURE._replace(rho=rho), role, 0.2)
    _, kl = model(torch.empty(1))
    log_scale = torch.tensor(scale).log().requires_grad_()
    exact = kl_divergence(Normal(network.weights, log_scale.exp()), Normal(*prior)).sum()
    (kl + exact).backward()
    assert kl.item() == pytest.approx(exact.item(), rel=0.01)
    assert model.log_scale.grad.sum().item() == pytest.approx(log_scale.grad.item(), rel=0.01)


def test_mixture_posterior_selects_components_in_proportion_rho():
    model = VariationalNetwork(WeightProbe(), MIXTURE, "posterior", 0.02)
    model.mean.data = torch.tensor([[1.0], [-1.0]]).expand_as(model.mean)
    weights, kl = model(torch.empty(1))
    for sample in weights, *model.sample_outputs(torch.empty(1), 2, seed=0):
        assert (sample > 0).float().mean().item() == pytest.approx(0.25, abs=0.005)
    proportions = torch.tensor([0.25, 0.75])
    component_kl = kl_divergence(Normal(torch.tensor([1.0, -1.0]), torch.tensor([0.02, 0.01])), Normal(0.1, 1.0))
    assert kl.item() / len(weights) == pytest.approx(
        (proportions @ (component_kl + proportions.log())).item(), rel=0.003
    )


@pytest.mark.parametrize("encoder", get_args(EncoderName))
def test_every_weight_receives_noise_and_gradient(encoder):
    network = build_regressor(encoder)
    for layer in network.modules():
        if isinstance(layer, nn.Linear | nn.Conv1d):
            nn.init.constant_(layer.bias, 3)  # so that no ReLU is off
            layer.weight.data /= 10
    model = VariationalNetwork(network, MIXTURE, "prior", 0.01)
    model(torch.randn(8, 6, 3))[0].sum().backward()
    assert [name for name, _ in model.named_parameters()] == ["mean", "log_scale"]
    assert model.mean.numel() == sum(weight.numel() for weight in network.parameters())
    # Softmax ignores the keys' bias in each layer of attention.
    unused_count = {"transformer": 2 * 16}.get(encoder, 0)
    assert (model.mean.grad == 0).sum() <= unused_count
    assert (model.log_scale.grad == 0).sum() <= unused_count


@pytest.mark.parametrize("encoder", get_args(EncoderName))
def test_zero_scale_reproduces_network_at_current_means(encoder):
    network = build_regressor(encoder)
    windows = torch.randn(8, 6, 3)
    model = VariationalNetwork(network, MIXTURE, "prior", 1e-12)
    for _ in range(2):
        torch.testing.assert_close(model(windows)[0], network(windows))
        torch.testing.assert_close(model.sample_outputs(windows, 1, seed=0)[0], network(windows))
        for weight in model.mean, *network.parameters():
            weight.data *= 2


@pytest.mark.parametrize("encoder", get_args(EncoderName))
def test_dropout_applies_in_training_but_not_in_sampling(encoder):
    model = VariationalNetwork(build_regressor(encoder, dropout=0.5), MIXTURE, "prior", 1e-12)
    windows = torch.randn(8, 6, 3)
    assert torch.equal(model.sample_outputs(windows, 2, seed=0), model.sample_outputs(windows, 2, seed=0))
    assert not torch.allclose(model(windows)[0], model(windows)[0])


def test_tied_and_reused_weights_are_sampled_once():
    first = nn.Linear(3, 3)
    second = nn.Linear(3, 3)
    second.weight = first.weight
    network = nn.Sequential(first, second, first)
    x = torch.randn(8, 3)
    model = VariationalNetwork(network, MIXTURE, "prior", 1e-12)
    for weight in model.mean, *network.parameters():
        weight.data *= 2
    (model(x)[0].sum() + network(x).sum()).backward()
    torch.testing.assert_close(
        model.mean.grad[0], torch.cat([weight.grad.flatten() for weight in network.parameters()])
    )


def test_buffers_and_frozen_weights_are_saved_and_not_sampled():
    def build_model():
        network = nn.Sequential(nn.BatchNorm1d(3), nn.Linear(3, 3).requires_grad_(False), nn.Linear(3, 1))
        return VariationalNetwork(network, MIXTURE, "prior", 0.1)

    model = build_model()
    loaded = build_model()
    x = torch.randn(64, 3) + 5
    (model(x)[0] + model(x)[0]).sum().backward()
    loaded.load_state_dict(model.state_dict())
    assert model.mean.shape == (1, 6 + 4)
    assert torch.equal(loaded.sample_outputs(x, 2, seed=0), model.sample_outputs(x, 2, seed=0))
    torch.testing.assert_close(loaded.network[0].running_mean, (1 - 0.9**2) * x.mean(0))


@for_each_role
def test_samples_depend_only_on_seed(role, monkeypatch):
    model = build_variational(role=role)
    windows = torch.randn(100, 6, 3)
    state = torch.get_rng_state()
    samples = model.sample_outputs(windows, 5, seed=1)
    assert torch.equal(state, torch.get_rng_state())
    assert samples.shape == (5, 100)
    assert not samples.requires_grad
    assert len(samples[:, 0].unique()) == 5
    assert not torch.allclose(samples, model.sample_outputs(windows, 5, seed=2))
    torch.manual_seed(7)
    monkeypatch.setattr(variational, "PREDICTION_CHUNK_SIZE", 3)
    torch.testing.assert_close(model.sample_outputs(windows[40:47], 5, seed=1), samples[:, 40:47])


def test_antithetic_samples_have_exact_mean_and_correct_std():
    network = WeightProbe()
    samples = VariationalNetwork(network, MIXTURE, "prior", 0.3).sample_outputs(torch.empty(1), 4, seed=0)
    torch.testing.assert_close(samples.mean(0), network.weights)
    assert (samples - network.weights).std().item() == pytest.approx(0.3, rel=0.01)


@for_each_role
def test_model_can_be_copied_and_saved_after_forward_pass(role):
    model = build_variational(role=role)
    windows = torch.randn(8, 6, 3)
    file = io.BytesIO()
    model(windows)
    torch.save(copy.deepcopy(model).state_dict(), file)
    file.seek(0)
    loaded = build_variational(role=role, scale=1)
    loaded.load_state_dict(torch.load(file, weights_only=True))
    assert torch.equal(loaded.sample_outputs(windows, 2, seed=0), model.sample_outputs(windows, 2, seed=0))


@for_each_role
def test_outputs_follow_model_device_and_dtype(role):
    model = build_variational(role=role).to("meta", torch.float64)
    windows = torch.empty(8, 6, 3, device="meta", dtype=torch.float64)
    for result in *model(windows), model.sample_outputs(windows, 1, seed=0):
        assert (result.device, result.dtype) == (windows.device, windows.dtype)
