"""The network that maps features of a signal's trajectory to the time at which it first reaches a threshold."""

from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from rul.core.prediction import MEDIAN_INDEX, QUANTILE_Z_SCORES

PRETRAINED_WEIGHTS_PATH = Path(__file__).with_name("passage.pt")  # written by `python -m rul.training.trend`
MARGIN_FRACTIONS = np.array([0.15, 0.4, 0.7, 1])  # of the current margin to the threshold; 1 is the threshold itself
_INCREMENT_BIAS = -1.5  # starts neighbouring quantiles about 0.2 apart


class FirstPassageNetwork(nn.Module):
    """A residual MLP for the quantiles of log(time until a fraction of the margin is covered / follow-up so far).

    Args:
        feature_count: The number of inputs.
        width: The number of hidden units.
        depth: The number of residual blocks.
    """

    def __init__(self, feature_count: int, width: int = 160, depth: int = 3) -> None:
        super().__init__()
        # `entry`, `blocks` and `exit` are keys of the weights file.
        self.entry = nn.Linear(feature_count, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
            for _ in range(depth)
        )
        self.exit = nn.Linear(width, len(MARGIN_FRACTIONS) * len(QUANTILE_Z_SCORES))

    @classmethod
    def load(cls, path: Path = PRETRAINED_WEIGHTS_PATH) -> Self:
        """Return the network with the weights in `path`, in evaluation mode."""
        weights = torch.load(path, weights_only=True)
        with torch.random.fork_rng([]):  # initializing the weights must not advance the caller's random state
            network = cls(weights["entry.weight"].shape[1])
        network.load_state_dict(weights)
        return network.eval()

    def forward(self, features: Tensor) -> Tensor:
        """Map `features` (rows, features) to quantiles (rows, fractions, levels) that increase with the level."""
        hidden = self.entry(features)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        outputs = self.exit(hidden).unflatten(1, (len(MARGIN_FRACTIONS), len(QUANTILE_Z_SCORES)))
        increments = nn.functional.softplus(outputs[..., 1:] + _INCREMENT_BIAS)
        offsets = nn.functional.pad(increments.cumsum(-1), (1, 0))
        return outputs[..., :1] + offsets - offsets[..., MEDIAN_INDEX, None]
