"""Bayes by backprop (Blundell et al., 2015) for every weight of any network."""

import copy
import math
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.func import functional_call

from rul.core.locks import get_lock
from rul.nn.modes import use_eval_mode

PREDICTION_CHUNK_SIZE = 1024  # rows per forward pass; bounds the memory


class GaussianMixture(NamedTuple):
    """The distribution rho N(means[0], scales[0]^2) + (1 - rho) N(means[1], scales[1]^2)."""

    rho: float
    means: tuple[float, float]
    scales: tuple[float, float]

    def log_prob(self, weights: Tensor) -> Tensor:
        """Return the elementwise log density of `weights`."""
        first, second = (
            compute_normal_log_prob((weights - mean) / scale, math.log(scale))
            for mean, scale in zip(self.means, self.scales, strict=True)
        )
        return mix_log_probs(self.rho, first, second)


def compute_normal_log_prob(z_score: Tensor, log_scale: Tensor | float) -> Tensor:
    """Return the log density of a normal distribution with the scale exp(`log_scale`) at `z_score`."""
    return -0.5 * z_score.square() - (log_scale + 0.5 * math.log(2 * math.pi))


def mix_log_probs(rho: float, first: Tensor, second: Tensor) -> Tensor:
    """Return log(rho exp(first) + (1 - rho) exp(second))."""
    if rho in (0, 1):
        return first if rho else second
    return torch.logaddexp(first + math.log(rho), second + math.log1p(-rho))


class VariationalNetwork(nn.Module):
    """A network whose weights are sampled from a learned posterior in each forward pass.

    Tied weights stay tied. Frozen weights and buffers are not sampled.

    Args:
        network: The architecture, which is copied. Its weights are the initial posterior means.
        mixture: The Gaussian mixture, whose use depends on `role`.
        role: With "prior", `mixture` is the prior, and the posterior of each weight is one Gaussian.
            With "posterior", it is two Gaussians mixed in the proportion `mixture.rho`, whose scales start in the
            ratio of `mixture.scales`; the prior is then the wider component of `mixture`.
        initial_scale: The initial standard deviation of the posterior, or of its wider component.
    """

    def __init__(
        self, network: nn.Module, mixture: GaussianMixture, role: Literal["prior", "posterior"], initial_scale: float
    ) -> None:
        super().__init__()
        self.role = role
        self.rho = mixture.rho
        self.network = copy.deepcopy(network)
        names_by_weight = extract_parameters(self.network)
        self.shapes = [weight.shape for weight in names_by_weight]
        self.names = list(names_by_weight.values())
        if role == "prior":
            self.prior = mixture
            scales = [initial_scale]
        else:
            self.prior = mixture._replace(rho=float(mixture.scales[0] >= mixture.scales[1]))
            scales = [initial_scale * scale / max(mixture.scales) for scale in mixture.scales]
        initial_mean = torch.cat([weight.detach().flatten() for weight in names_by_weight])
        self.mean = nn.Parameter(initial_mean.repeat(len(scales), 1))  # (components, weights)
        self.log_scale = nn.Parameter(torch.stack([torch.full_like(initial_mean, math.log(scale)) for scale in scales]))

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return the output under one sample w of the weights, and the KL estimate log q(w) - log p(w)."""
        noise = torch.randn_like(self.mean[0])
        if self.role == "prior":
            weights = self.reparameterize_weights(noise)
            log_posterior = compute_normal_log_prob(noise, self.log_scale[0])
        else:
            weights = self.reparameterize_weights(noise, torch.rand_like(noise))
            components = compute_normal_log_prob((weights - self.mean) / self.log_scale.exp(), self.log_scale)
            log_posterior = mix_log_probs(self.rho, *components)
        return self.run_with_weights(weights, inputs), (log_posterior - self.prior.log_prob(weights)).sum()

    @torch.no_grad()
    def sample_outputs(self, inputs: Tensor, sample_count: int, seed: int) -> Tensor:
        """Return the outputs (sample_count, batch) in evaluation mode, under weights that depend only on `seed`.

        The samples are antithetic pairs, which cancels the first-order error of their mean.
        """
        generator = torch.Generator().manual_seed(seed)
        weight_count = self.mean.shape[1]
        outputs = []
        for sample_index in range(sample_count):
            if sample_index % 2 == 0:
                noise = torch.randn(weight_count, generator=generator, device="cpu").to(self.mean)
                selector = torch.rand(weight_count, generator=generator, device="cpu").to(self.mean)
            weights = self.reparameterize_weights(noise * (-1) ** sample_index, selector)
            # `functional_call` swaps the weights of the shared network, and `use_eval_mode` its mode.
            with get_lock(self.network), use_eval_mode(self.network):
                chunks = inputs.split(PREDICTION_CHUNK_SIZE)
                outputs.append(torch.cat([self.run_with_weights(weights, chunk) for chunk in chunks]))
        return torch.stack(outputs)

    def reparameterize_weights(self, noise: Tensor, selector: Tensor | None = None) -> Tensor:
        """Map standard normal `noise` to weights. `selector`, uniform on [0, 1), picks each weight's component."""
        components = torch.addcmul(self.mean, self.log_scale.exp(), noise)
        if selector is None or self.role == "prior":
            return components.squeeze(0)
        return torch.where(selector < self.rho, components[0], components[1])

    def run_with_weights(self, weights: Tensor, inputs: Tensor) -> Tensor:
        """Return the network's output for `inputs` under the flat vector `weights`."""
        segments = weights.split([shape.numel() for shape in self.shapes])
        # cuDNN moves a recurrent layer's weights in place, which autograd forbids for views.
        copies = [segment.view(shape).clone() for segment, shape in zip(segments, self.shapes, strict=True)]
        weight_by_name = {name: weight for weight, names in zip(copies, self.names, strict=True) for name in names}
        return functional_call(self.network, weight_by_name, (inputs,), tie_weights=False)


class DeterministicNetwork(nn.Module):
    """The interface of `VariationalNetwork` around a `network` with ordinary weights."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return the output, and a KL divergence of 0."""
        return self.network(inputs), inputs.new_zeros(())

    @torch.no_grad()
    def sample_outputs(self, inputs: Tensor, sample_count: int, seed: int) -> Tensor:
        """Return the output, repeated to (sample_count, batch). `seed` is unused."""
        outputs = torch.cat([self.network(chunk) for chunk in inputs.split(PREDICTION_CHUNK_SIZE)])
        return outputs.expand(sample_count, -1)


def extract_parameters(network: nn.Module) -> dict[Tensor, list[str]]:
    """Remove the trainable parameters of `network`, and return each with its qualified names.

    Non-persistent buffers replace them, so that optimizers, DDP and the `state_dict` do not see them.
    """
    names_by_weight: dict[Tensor, list[str]] = {}
    for path, module in network.named_modules():
        for name, weight in list(module.named_parameters(recurse=False, remove_duplicate=False)):
            if weight.requires_grad:
                names_by_weight.setdefault(weight, []).append(f"{path}.{name}".lstrip("."))
                delattr(module, name)
                module.register_buffer(name, weight.detach(), persistent=False)
    return names_by_weight
