"""Speed of rul's Bayesian networks against the same networks built from blitz and bayesian-torch, on random windows.

pip install --no-deps blitz-bayesian-pytorch bayesian-torch
python -m benchmarks.bayesian
"""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from rul.nn.encoders import EncoderName, WindowRegressor, build_encoder, retain_freed_memory
from rul.nn.variational import GaussianMixture, VariationalNetwork

BATCH_SIZE = 256
WINDOW_LENGTH = 30
CHANNEL_COUNT = 30
HIDDEN_SIZE = 32
LAYER_COUNT = 2
MIXTURE = GaussianMixture(rho=0.25, means=(0.0, 0.0), scales=(1.0, 0.1))
BLITZ_PRIOR = {
    "prior_pi": MIXTURE.rho,
    "prior_sigma_1": MIXTURE.scales[0],
    "prior_sigma_2": MIXTURE.scales[1],
}
BLITZ_BATCH_SIZE = 1024
PASS_COUNT = 100

Clock = Callable[[], float]


class Timing(NamedTuple):
    """Seconds for one operation in rul and in another package."""

    operation: str
    peer: str
    rul_seconds: float
    peer_seconds: float


class BlitzBiGRU(nn.Module):
    """A bidirectional GRU from blitz, which has only unidirectional single layers."""

    def __init__(self, channel_count: int, hidden_size: int, layer_count: int) -> None:
        from blitz.modules import BayesianGRU, BayesianLinear

        super().__init__()
        widths = [channel_count] + [2 * hidden_size] * (layer_count - 1)
        self.forward_layers = nn.ModuleList(BayesianGRU(width, hidden_size, **BLITZ_PRIOR) for width in widths)
        self.backward_layers = nn.ModuleList(BayesianGRU(width, hidden_size, **BLITZ_PRIOR) for width in widths)
        self.head = nn.Sequential(
            BayesianLinear(2 * hidden_size, hidden_size, **BLITZ_PRIOR),
            nn.ReLU(),
            BayesianLinear(hidden_size, 1, **BLITZ_PRIOR),
        )

    def predict(self, x: Tensor) -> Tensor:
        for forward_layer, backward_layer in zip(self.forward_layers, self.backward_layers, strict=True):
            forward_outputs, last = forward_layer(x)
            backward_outputs, first = backward_layer(x.flip(1))
            if forward_layer is not self.forward_layers[-1]:
                x = torch.cat([forward_outputs, backward_outputs.flip(1)], dim=2)
        return self.head(torch.cat([last, first], dim=1)).squeeze(1)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        from blitz.losses import kl_divergence_from_nn

        return self.predict(x), kl_divergence_from_nn(self)


class BayesianTorchLSTM(nn.Module):
    def __init__(self, channel_count: int, hidden_size: int, layer_count: int) -> None:
        from bayesian_torch.layers import LinearReparameterization, LSTMReparameterization

        super().__init__()
        widths = [channel_count] + [hidden_size] * (layer_count - 1)
        self.layers = nn.ModuleList(LSTMReparameterization(width, hidden_size) for width in widths)
        self.hidden_layer = LinearReparameterization(hidden_size, hidden_size)
        self.output_layer = LinearReparameterization(hidden_size, 1)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        kl = 0
        for layer in self.layers:
            x, _, layer_kl = layer(x)
            kl = kl + layer_kl
        x, inner_kl = self.hidden_layer(x[:, -1])
        x, outer_kl = self.output_layer(x.relu())
        return x.squeeze(1), kl + inner_kl + outer_kl


def build_rul_network(encoder: EncoderName) -> VariationalNetwork:
    regressor = WindowRegressor(
        build_encoder(encoder, CHANNEL_COUNT, WINDOW_LENGTH, HIDDEN_SIZE, LAYER_COUNT),
        CHANNEL_COUNT,
        WINDOW_LENGTH,
        HIDDEN_SIZE,
    )
    return VariationalNetwork(regressor, MIXTURE, "prior", 0.01)


def measure_seconds(function: Callable[[], object], clock: Clock) -> float:
    start_time = clock()
    function()
    return clock() - start_time


def build_training_step(network: nn.Module, batch_size: int) -> Callable[[], None]:
    """Return a function that runs the forward pass, the KL term, the backward pass and Adam on random data."""
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    windows = torch.randn(batch_size, WINDOW_LENGTH, CHANNEL_COUNT)
    lives = torch.rand(batch_size)

    def run_step() -> None:
        optimizer.zero_grad()
        output, kl = network(windows)
        (nn.functional.mse_loss(output, lives) + 1e-6 * kl).backward()
        optimizer.step()

    return run_step


def compare_steps(operation: str, peer: str, networks: list[nn.Module], batch_size: int, clock: Clock) -> Timing:
    """Return the median step times of rul's network and the peer's. They alternate, so system load affects both."""
    steps = [build_training_step(network, batch_size) for network in networks]
    rounds = [[[measure_seconds(step, clock) for _ in range(10)] for step in steps] for _ in range(5)]
    rul_seconds, peer_seconds = (
        statistics.median(map(statistics.median, durations)) for durations in zip(*rounds, strict=True)
    )
    return Timing(f"{operation}, batch {batch_size}", peer, rul_seconds, peer_seconds)


def compare_bigru_step(batch_size: int = BATCH_SIZE, clock: Clock = time.perf_counter) -> Timing:
    networks = [build_rul_network("bigru"), BlitzBiGRU(CHANNEL_COUNT, HIDDEN_SIZE, LAYER_COUNT)]
    return compare_steps("BiGRU-IVBI training step", "blitz", networks, batch_size, clock)


def compare_lstm_step(batch_size: int = BATCH_SIZE, clock: Clock = time.perf_counter) -> Timing:
    networks = [build_rul_network("lstm"), BayesianTorchLSTM(CHANNEL_COUNT, HIDDEN_SIZE, LAYER_COUNT)]
    return compare_steps("Bayesian LSTM training step", "bayesian-torch", networks, batch_size, clock)


@torch.no_grad()
def measure_blitz_prediction(
    windows: Tensor, hidden_size: int = HIDDEN_SIZE, layer_count: int = LAYER_COUNT, clock: Clock = time.perf_counter
) -> float:
    """Return the seconds of PASS_COUNT Monte Carlo passes in blitz over `windows` (window, step, channel)."""
    retain_freed_memory()  # rul's networks do this, and it speeds up blitz too
    network = BlitzBiGRU(windows.shape[2], hidden_size, layer_count).eval()
    batches = windows.split(BLITZ_BATCH_SIZE)
    return measure_seconds(lambda: [network.predict(batch) for _ in range(PASS_COUNT) for batch in batches], clock)


def compare_bigru_sampling(window_count: int = 2048, clock: Clock = time.perf_counter) -> Timing:
    """Time the same number of passes in rul and in blitz, including the loading of rul's kernel."""
    windows = torch.randn(window_count, WINDOW_LENGTH, CHANNEL_COUNT)
    network = build_rul_network("bigru")
    rul_seconds = measure_seconds(lambda: network.sample_outputs(windows, PASS_COUNT, seed=0), clock)
    peer_seconds = measure_blitz_prediction(windows, clock=clock)
    return Timing(f"{PASS_COUNT} passes over {window_count} windows", "blitz", rul_seconds, peer_seconds)


def compare_all(clock: Clock = time.perf_counter) -> list[Timing]:
    torch.manual_seed(0)
    return [compare_bigru_step(clock=clock), compare_lstm_step(clock=clock), compare_bigru_sampling(clock=clock)]


if __name__ == "__main__":
    for timing in compare_all():
        print(
            f"{timing.operation}: {timing.rul_seconds * 1e3:.1f} ms, {timing.peer} {timing.peer_seconds * 1e3:.1f} ms, "
            f"{timing.peer_seconds / timing.rul_seconds:.1f}x"
        )
