"""The networks of HINN and its baselines.

All take inputs (origins, lookback, channels). `Hinn` samples paths of the scaled future; the others return one point
forecast (origins, steps).
"""

import torch
from torch import Tensor, nn

from rul.nn.coupling import Flow


class LstmEncoder(nn.Module):
    """Encodes a window as the last hidden state of an LSTM."""

    def __init__(self, channel_count: int, hidden_size: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(channel_count, hidden_size, batch_first=True)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.lstm(inputs)[0][:, -1]


class Hinn(nn.Module):
    """The hybrid invertible network: the state of an LSTM conditions a normalizing flow over the whole future path."""

    def __init__(self, channel_count: int, step_count: int, hidden_size: int, block_count: int) -> None:
        super().__init__()
        if step_count == 1:  # a coupling block needs two halves
            block_count = 0
        self.encoder = LstmEncoder(channel_count, hidden_size)
        self.flow = Flow(step_count, hidden_size, block_count, hidden_size)

    def sample(self, inputs: Tensor, latent: Tensor) -> Tensor:
        """Return paths (origins, samples, steps), from standard normal `latent` that broadcasts to that shape."""
        return self.flow.inverse(latent.expand(len(inputs), -1, -1), self.encoder(inputs)[:, None])

    def log_prob(self, inputs: Tensor, targets: Tensor) -> Tensor:
        """Return the log density (origins,) of the paths `targets` (origins, steps)."""
        return self.flow.log_prob(targets, self.encoder(inputs))


class Lstm(nn.Module):
    """HINN's encoder with a linear head."""

    def __init__(self, channel_count: int, step_count: int, hidden_size: int) -> None:
        super().__init__()
        self.encoder = LstmEncoder(channel_count, hidden_size)
        self.head = nn.Linear(hidden_size, step_count)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.head(self.encoder(inputs))


class Cnn(nn.Module):
    """Two convolutions over time with a linear head."""

    def __init__(self, channel_count: int, lookback: int, step_count: int, hidden_size: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv1d(channel_count, hidden_size, 3, padding=1),
            nn.SiLU(),
            nn.Conv1d(hidden_size, hidden_size, 4, stride=2, padding=1),
            nn.SiLU(),
            nn.Flatten(),
            nn.Linear(hidden_size * (lookback // 2), step_count),
        )

    def forward(self, inputs: Tensor) -> Tensor:
        return self.layers(inputs.mT)


class SupportVectorRegression(nn.Module):
    """A regression with an RBF kernel for each step, fitted by scikit-learn and stored as tensors."""

    vectors: Tensor  # (examples, input_size)
    coefficients: Tensor  # (examples, steps), zero where an example is not a support vector of that step
    intercept: Tensor  # (steps,)

    def __init__(self, input_size: int, step_count: int, example_count: int, gamma: float) -> None:
        super().__init__()
        self.gamma = gamma / input_size
        self.register_buffer("vectors", torch.zeros(example_count, input_size))
        self.register_buffer("coefficients", torch.zeros(example_count, step_count))
        self.register_buffer("intercept", torch.zeros(step_count))

    def forward(self, inputs: Tensor) -> Tensor:
        return self._compute_kernel(inputs) @ self.coefficients + self.intercept

    def fit(self, inputs: Tensor, targets: Tensor, penalty: float, epsilon: float) -> None:
        """Fit to `example_count` inputs and their `targets` (examples, steps). `penalty` is scikit-learn's C."""
        from sklearn.svm import SVR

        self.vectors.copy_(inputs.flatten(1))
        self.coefficients.zero_()
        gram_matrix = self._compute_kernel(inputs).double().cpu().numpy()
        for step, step_targets in enumerate(targets.T.cpu().numpy()):
            regression = SVR(kernel="precomputed", C=penalty, epsilon=epsilon).fit(gram_matrix, step_targets)
            self.coefficients[regression.support_, step] = self.intercept.new_tensor(regression.dual_coef_[0])
            self.intercept[step] = regression.intercept_[0]

    def _compute_kernel(self, inputs: Tensor) -> Tensor:
        return (-self.gamma * torch.cdist(inputs.flatten(1), self.vectors).square()).exp()


class ZeroResidual(nn.Module):
    """Forecasts zero at every step, which leaves the baseline (persistence or drift) unchanged."""

    def __init__(self, step_count: int) -> None:
        super().__init__()
        self.step_count = step_count

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs.new_zeros(len(inputs), self.step_count)
