"""Encoders from windows (batch, window, channels) to (batch, features), and a regression head for any of them.

The constructors share the parameters of `build_encoder`.
"""

import math
from typing import Literal, get_args

import torch
from torch import Tensor, nn

from rul.core.errors import InputError
from rul.nn.modes import use_eval_mode

EncoderName = Literal["bigru", "gru", "lstm", "bilstm", "mlp", "tcn", "transformer"]

MIN_FUSED_BATCH_SIZE = 512  # torch predicts a smaller batch in less time than importing numba takes
MAX_FUSED_HIDDEN_SIZE = 128  # in wider layers matrix products dominate, and torch computes those equally fast
TCN_KERNEL_SIZE = 3  # covers 30 steps in four blocks
ATTENTION_HEAD_COUNT = 4  # 8 features per head at the default width
_ALLOCATOR_BLOCK_BYTES = 31 * 2**20  # just below glibc's maximum mmap threshold of 32 MiB


def build_encoder(
    name: EncoderName, channels: int, window: int, hidden: int, layers: int, dropout: float = 0.0
) -> nn.Module:
    """Return the built-in encoder `name`.

    Args:
        name: The architecture.
        channels: The number of input channels.
        window: The number of steps in a window.
        hidden: The width of each layer.
        layers: The number of layers; for a TCN, per residual block.
        dropout: The dropout probability.

    Raises:
        InputError: If `name` is unknown.
    """
    match name:
        case "gru" | "bigru":
            return RecurrentEncoder(channels, hidden, layers, nn.GRU, name == "bigru", dropout)
        case "lstm" | "bilstm":
            return RecurrentEncoder(channels, hidden, layers, nn.LSTM, name == "bilstm", dropout)
        case "mlp":
            return build_mlp_encoder(channels, window, hidden, layers, dropout)
        case "tcn":
            return TCNEncoder(channels, window, hidden, layers, dropout)
        case "transformer":
            return TransformerEncoder(channels, window, hidden, layers, dropout)
    raise InputError(f'There is no encoder "{name}". Choose from {", ".join(get_args(EncoderName))}.')


class RecurrentEncoder(nn.Module):
    """Outputs the final hidden state of the top layer of a GRU or an LSTM, for each of its directions."""

    def __init__(
        self,
        channels: int,
        hidden: int,
        layers: int,
        rnn_class: type[nn.GRU | nn.LSTM] = nn.GRU,
        bidirectional: bool = False,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        inner_dropout = dropout if layers > 1 else 0.0
        self.recurrent = rnn_class(
            channels, hidden, layers, batch_first=True, dropout=inner_dropout, bidirectional=bidirectional
        )
        self.dropout = nn.Dropout(dropout)  # torch applies none after the top layer

    def forward(self, windows: Tensor) -> Tensor:
        return self.dropout(self.compute_final_states(windows))

    def compute_final_states(self, windows: Tensor) -> Tensor:
        """Return the states (batch, directions * hidden) for `windows`, before the output dropout."""
        if isinstance(self.recurrent, nn.GRU) and should_use_fused_gru(self.recurrent, windows):
            from rul.nn.fused_gru import compute_final_states  # imports numba

            return compute_final_states(self.recurrent, windows)
        _, states = self.recurrent(windows)
        hidden_states = states[0] if isinstance(self.recurrent, nn.LSTM) else states
        return torch.cat(hidden_states[-1 - self.recurrent.bidirectional :].unbind(), dim=1)


def should_use_fused_gru(gru: nn.GRU, windows: Tensor) -> bool:
    """Return whether the numba kernel supports `gru` on `windows`, and is faster than torch."""
    return (
        not (torch.compiler.is_compiling() or torch.jit.is_tracing())  # an export requires torch's layer
        and windows.is_cpu
        and not torch.is_autocast_enabled("cpu")
        and windows.dtype == gru.weight_ih_l0.dtype == torch.float32
        and gru.bias
        and gru.hidden_size <= MAX_FUSED_HIDDEN_SIZE
        and (not gru.dropout if gru.training else len(windows) >= MIN_FUSED_BATCH_SIZE)
    )


def build_mlp_encoder(channels: int, window: int, hidden: int, layers: int, dropout: float = 0.0) -> nn.Module:
    """Return a multilayer perceptron on the flattened window."""
    mlp = nn.Sequential(nn.Flatten())
    for input_size in [window * channels] + [hidden] * (layers - 1):
        mlp.extend([nn.Linear(input_size, hidden), nn.Sequential(nn.ReLU(), nn.Dropout(dropout))])
    return mlp


class TCNEncoder(nn.Module):
    """A temporal convolutional network (Bai et al., 2018) that outputs the features of the window's last step.

    Each residual block has `layers` causal convolutions, and twice the dilation of the previous block. There are
    just enough blocks for the receptive field to cover the window.
    """

    def __init__(self, channels: int, window: int, hidden: int, layers: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.embedding = nn.Conv1d(channels, hidden, 1)
        # The receptive field of n blocks is 1 + layers * (TCN_KERNEL_SIZE - 1) * (2^n - 1) steps.
        block_count = max(1, math.ceil(math.log2(1 + (window - 1) / (layers * (TCN_KERNEL_SIZE - 1)))))
        self.blocks = nn.ModuleList(
            nn.Sequential(*(build_causal_convolution(hidden, 2**block_index, dropout) for _ in range(layers)))
            for block_index in range(block_count)
        )

    def forward(self, windows: Tensor) -> Tensor:
        features = self.embedding(windows.mT)  # (batch, hidden, window)
        for block in self.blocks:
            features = features + block(features)
        return features[:, :, -1]


def build_causal_convolution(channels: int, dilation: int, dropout: float) -> nn.Module:
    """Return a left-padded convolution that preserves (batch, `channels`, steps), with ReLU and dropout."""
    return nn.Sequential(
        nn.ZeroPad1d(((TCN_KERNEL_SIZE - 1) * dilation, 0)),
        nn.Conv1d(channels, channels, TCN_KERNEL_SIZE, dilation=dilation),
        nn.ReLU(),
        nn.Dropout(dropout),
    )


class TransformerEncoder(nn.Module):
    """A Transformer (Vaswani et al., 2017) with learned positions that outputs the features of the last step."""

    def __init__(self, channels: int, window: int, hidden: int, layers: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.embedding = nn.Linear(channels, hidden)
        self.positions = nn.Parameter(torch.randn(window, hidden) / math.sqrt(hidden))  # each has a norm of about 1
        head_count = math.gcd(hidden, ATTENTION_HEAD_COUNT)
        # nn.TransformerEncoder would give all layers the same initial weights. Pre-normalization needs no warm-up.
        self.layers = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(hidden, head_count, 2 * hidden, dropout, batch_first=True, norm_first=True)
                for _ in range(layers)
            )
        )
        self.norm = nn.LayerNorm(hidden)

    def forward(self, windows: Tensor) -> Tensor:
        return self.norm(self.layers(self.embedding(windows) + self.positions)[:, -1])


class WindowRegressor(nn.Module):
    """Maps windows (batch, window, channels) to (batch,) through `encoder` and a head with `hidden` units."""

    def __init__(self, encoder: nn.Module, channels: int, window: int, hidden: int) -> None:
        super().__init__()
        self.encoder = encoder
        feature_count = infer_feature_count(encoder, channels, window)
        self.head = nn.Sequential(nn.Linear(feature_count, hidden), nn.ReLU(), nn.Linear(hidden, 1))
        retain_freed_memory()

    def forward(self, windows: Tensor) -> Tensor:
        return self.head(self.encoder(windows)).squeeze(1)


def infer_feature_count(encoder: nn.Module, channels: int, window: int) -> int:
    """Return the output width of `encoder`, from a forward pass that changes no random state or running statistic.

    Raises:
        InputError: If the output does not have the shape (batch, features).
    """
    windows = torch.zeros(2, window, channels)  # an encoder might squeeze away a batch axis of size 1
    with torch.no_grad(), torch.random.fork_rng(devices=[]), use_eval_mode(encoder):
        features = encoder(windows)
    if not isinstance(features, Tensor) or features.shape[:-1] != (len(windows),):
        actual = tuple(features.shape) if isinstance(features, Tensor) else f"a {type(features).__name__}"
        raise InputError(
            f"An encoder must map (batch, window, channels) to (batch, features), "
            f"but {type(encoder).__name__} maps {tuple(windows.shape)} to {actual}."
        )
    return features.shape[1]


def retain_freed_memory() -> None:
    """Make glibc reuse the memory of activations. The page faults of remapping it take a third of a training step.

    Freeing a large block raises glibc's dynamic mmap threshold to that size, and its trim threshold to twice that.
    """
    torch.empty(_ALLOCATOR_BLOCK_BYTES, dtype=torch.uint8, device="cpu")
