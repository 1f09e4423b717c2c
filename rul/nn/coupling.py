"""A conditional normalizing flow of affine coupling blocks.

Each layer maps (..., features) towards the latent normal distribution in `forward`, which also returns the
log-determinant of the Jacobian, and back in `inverse`. The context broadcasts, so that many samples can share one.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn

MAX_LOG_SCALE = 2.0  # soft bound on the log-scale of each layer, which keeps training stable


def _build_zero_linear(input_size: int, output_size: int) -> nn.Linear:
    """Return a zero-initialized linear layer, so that a new flow is the identity."""
    layer = nn.Linear(input_size, output_size)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def _split_log_scale_and_shift(parameters: Tensor) -> tuple[Tensor, Tensor]:
    log_scale, shift = parameters.chunk(2, -1)
    return MAX_LOG_SCALE * torch.tanh(log_scale / MAX_LOG_SCALE), shift


class Conditioner(nn.Module):
    """Computes the log-scale s and the shift t of one half of the features from the other half and the context."""

    def __init__(self, input_size: int, output_size: int, context_size: int, hidden_size: int) -> None:
        super().__init__()
        self.input_layer = nn.Linear(input_size, hidden_size, bias=False)
        self.context_layer = nn.Linear(context_size, hidden_size)
        self.output_layer = _build_zero_linear(hidden_size, 2 * output_size)

    def forward(self, inputs: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        hidden = torch.tanh(self.input_layer(inputs) + self.context_layer(context))
        return _split_log_scale_and_shift(self.output_layer(hidden))


class AffineCoupling(nn.Module):
    """v1 = u1 exp(s1(u2, h)) + t1(u2, h), then v2 = u2 exp(s2(v1, h)) + t2(v1, h), for the context h.

    u1 and u2 are the halves of a fixed random permutation of the features, which the output undoes.
    """

    permutation: Tensor

    def __init__(self, feature_count: int, context_size: int, hidden_size: int) -> None:
        super().__init__()
        first_size = feature_count // 2
        second_size = feature_count - first_size
        self.half_sizes = [first_size, second_size]
        self.register_buffer("permutation", torch.randperm(feature_count))
        self.first_conditioner = Conditioner(second_size, first_size, context_size, hidden_size)
        self.second_conditioner = Conditioner(first_size, second_size, context_size, hidden_size)

    def forward(self, u: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        u1, u2 = self._split_halves(u)
        s1, t1 = self.first_conditioner(u2, context)
        v1 = u1 * s1.exp() + t1
        s2, t2 = self.second_conditioner(v1, context)
        return self._join_halves(v1, u2 * s2.exp() + t2), s1.sum(-1) + s2.sum(-1)

    def inverse(self, v: Tensor, context: Tensor) -> Tensor:
        v1, v2 = self._split_halves(v)
        s2, t2 = self.second_conditioner(v1, context)
        u2 = (v2 - t2) / s2.exp()
        s1, t1 = self.first_conditioner(u2, context)
        return self._join_halves((v1 - t1) / s1.exp(), u2)

    def _split_halves(self, features: Tensor) -> list[Tensor]:
        return features[..., self.permutation].split(self.half_sizes, -1)

    def _join_halves(self, first: Tensor, second: Tensor) -> Tensor:
        return torch.cat([first, second], -1)[..., self.permutation.argsort()]


class Whitening(nn.Module):
    """v = L (u - t(h)) exp(s(h)), with L lower triangular.

    A flow of this layer alone is a multivariate normal distribution, so the coupling blocks only have to model the
    departure from normality.
    """

    def __init__(self, feature_count: int, context_size: int) -> None:
        super().__init__()
        self.affine = _build_zero_linear(context_size, 2 * feature_count)
        self.raw_matrix = nn.Parameter(torch.zeros(feature_count, feature_count))

    @property
    def triangular_matrix(self) -> Tensor:
        """L. `raw_matrix` holds the logarithm of its diagonal, which keeps it invertible."""
        return self.raw_matrix.tril(-1) + self.raw_matrix.diagonal().exp().diag()

    def forward(self, u: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        s, t = _split_log_scale_and_shift(self.affine(context))
        return ((u - t) * s.exp()) @ self.triangular_matrix.T, s.sum(-1) + self.raw_matrix.trace()

    def inverse(self, v: Tensor, context: Tensor) -> Tensor:
        s, t = _split_log_scale_and_shift(self.affine(context))
        return v @ self.triangular_matrix.inverse().T / s.exp() + t


class Flow(nn.Module):
    """log p(u | h) = log N(F(u; h)) + log |det dF/du| (Dinh et al., 2017; Ardizzone et al., 2019).

    >>> flow = Flow(feature_count=12, context_size=8, block_count=2, hidden_size=16)
    >>> flow.inverse(torch.randn(5, 100, 12), torch.zeros(5, 1, 8)).shape
    torch.Size([5, 100, 12])
    """

    def __init__(self, feature_count: int, context_size: int, block_count: int, hidden_size: int) -> None:
        super().__init__()
        couplings = [AffineCoupling(feature_count, context_size, hidden_size) for _ in range(block_count)]
        self.layers: Any = nn.ModuleList([Whitening(feature_count, context_size), *couplings])

    def forward(self, u: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        """Return the latent vector of `u` (..., features) and the log-determinant (...)."""
        total = u.new_zeros(())
        for layer in self.layers:
            u, log_determinant = layer(u, context)
            total = total + log_determinant
        return u, total

    def inverse(self, z: Tensor, context: Tensor) -> Tensor:
        """Map the latent vectors `z` (..., features) back to the data space."""
        for layer in reversed(self.layers):
            z = layer.inverse(z, context)
        return z

    def log_prob(self, u: Tensor, context: Tensor) -> Tensor:
        """Return the log density (...) of `u` (..., features), given `context`."""
        z, log_determinant = self(u, context)
        return log_determinant - (z.square() + math.log(2 * math.pi)).sum(-1) / 2
